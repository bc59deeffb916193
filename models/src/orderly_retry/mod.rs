//! The orderly-retry suite: how a RocketMQ push consumer keeps queue order through failed calls and failing brokers.
//!
//! [`Checker`] hands each event to the `consumer` that it concerns. A consumer is a `client`, which has what is true of
//! the whole process, and a `hold` for each queue that it has dealt with. The other files each judge a few rules.
//!
//! A MUST check accuses only where no lawful client could have acted so. A COMPAT check compares with the Java client,
//! and one that depends on timing is left out while faults could have held that client up.

mod assignment;
mod buffer;
mod calls;
mod checker;
mod client;
mod commits;
mod consumer;
mod content;
mod handover;
mod hold;
mod locks;
mod log;
mod progress;
mod publication;
mod pulls;
mod release;
mod retry;
mod routes;
mod rules;
mod scene;
mod shutdown;
mod start;

pub use checker::Checker;
pub use rules::*;
