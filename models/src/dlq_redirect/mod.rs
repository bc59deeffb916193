//! The dlq-redirect suite: retry topics, the dead-letter queue, and what becomes of both in a failover.

mod rules;

pub use rules::*;
