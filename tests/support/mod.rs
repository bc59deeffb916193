//! Real targets for tests, or a visible skip.

mod skip;

use lockstride::engine::Programs;
use lockstride_targets::{BuildError, Target};

pub use self::skip::skip;

pub fn build(name: &str) -> Option<Programs> {
    match Target::resolve(name, &[]).unwrap().build() {
        Err(BuildError::Skip(lack)) => skip(name, &lack.to_string()),
        built => Some(built.unwrap()),
    }
}
