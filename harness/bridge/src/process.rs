//! One node's adapter, from each launch to its end.

use std::future::poll_fn;
use std::pin::pin;
use std::sync::{Arc, Mutex};
use std::task::Poll;

use lockstride_engine::contain;

use crate::Harness;
use crate::mailbox::lock;

/// What an adapter's future gives. It is meant to run until it is dropped, so any end is a crash.
pub type Exit = Result<(), Box<dyn std::error::Error>>;

/// What a simulator runs on a client's node, anew at each restart.
#[derive(Clone, Default)]
pub struct Process(Arc<Mutex<Option<Harness>>>);

impl Process {
    /// It never ends, so the simulator has no say in what an adapter's end means.
    pub async fn run<F: Future<Output = Exit>>(self, adapter: impl FnOnce(Harness) -> F) {
        if let Some(harness) = self.harness() {
            let mut adapter = pin!(async { adapter(harness.clone()).await });
            let contained = poll_fn(|context| match contain(|| adapter.as_mut().poll(context)) {
                Ok(poll) => {
                    poll.map(|exit| exit.map_or_else(|error| format!("the error: {error}"), |()| "a return".into()))
                }
                Err(message) => Poll::Ready(format!("a panic: {message}")),
            });
            harness.end(Some(contained.await));
        }
        std::future::pending().await
    }

    pub(crate) fn harness(&self) -> Option<Harness> {
        lock(&self.0).clone()
    }

    pub(crate) fn prepare(&self, harness: Harness) {
        *lock(&self.0) = Some(harness);
    }
}
