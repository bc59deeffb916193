//! What a test does when this machine lacks something. The tests of the other crates include this file by its path.

use std::io::Write;

/// Says so visibly, or fails if `LOCKSTRIDE_REQUIRED=1`.
pub fn skip<T>(name: &str, lack: &str) -> Option<T> {
    assert_ne!(std::env::var("LOCKSTRIDE_REQUIRED").as_deref(), Ok("1"), "{name}: {lack}");
    // Unlike `eprintln!`, this is not captured.
    writeln!(std::io::stderr(), "skipped {name}: {lack}").ok();
    None
}
