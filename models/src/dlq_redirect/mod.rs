//! The dlq-redirect suite: retry topics, the dead-letter queue, and what becomes of both in a failover.

mod broker;
mod concurrent;
mod rules;

pub use broker::{BrokerChecker, Deployment, REGROUPING, WARM_UP};
pub use concurrent::{ConcurrentChecker, Headings, PATIENCE};
pub use rules::*;
