//! Lockstride's suites and their scenario files.

use lockstride_engine::Suite;

/// Every bundled suite.
pub fn suites() -> Vec<Box<dyn Suite>> {
    vec![]
}
