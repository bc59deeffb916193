//! The dlq-redirect suite: retry topics, the dead-letter queue, and what becomes of both in a failover.

mod concurrent;
mod rules;

pub use concurrent::{ConcurrentChecker, Headings, PATIENCE};
pub use rules::*;
