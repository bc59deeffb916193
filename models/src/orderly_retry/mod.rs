//! The orderly-retry suite: how a RocketMQ push consumer keeps queue order through failed calls and failing brokers.

mod rules;

pub use rules::*;
