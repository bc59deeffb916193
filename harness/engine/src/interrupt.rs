//! The request to stop, as after Ctrl-C.

use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, LazyLock};

static FLAG: LazyLock<Arc<AtomicBool>> = LazyLock::new(Arc::default);

/// For a signal handler to set.
pub fn flag() -> Arc<AtomicBool> {
    FLAG.clone()
}

pub fn requested() -> bool {
    FLAG.load(Ordering::Relaxed)
}
