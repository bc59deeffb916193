//! Lockstride's search for failures, and their shrinking.

mod shrink;

pub use shrink::{CaseTree, shrink};
