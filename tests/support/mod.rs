//! Real targets for tests, or a visible skip.

use std::io::Write;

use lockstride::engine::Programs;
use lockstride_targets::{BuildError, Target};

pub fn build(name: &str) -> Option<Programs> {
    match Target::resolve(name, &[]).unwrap().build() {
        Err(BuildError::Skip(lack)) => skip(name, &lack.to_string()),
        built => Some(built.unwrap()),
    }
}

pub fn skip<T>(name: &str, lack: &str) -> Option<T> {
    assert_ne!(std::env::var("LOCKSTRIDE_REQUIRED").as_deref(), Ok("1"), "{name}: {lack}");
    // Unlike `eprintln!`, this is not captured.
    writeln!(std::io::stderr(), "skipped {name}: {lack}").ok();
    None
}
