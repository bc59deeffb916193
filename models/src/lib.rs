//! Lockstride's reference models and rule catalogue. No I/O, clock, thread or async.

mod fault;
mod hash;
mod history;
mod keyed_by;
mod kind;
mod ledger;
mod node;
mod rule;
mod time;

pub mod dlq_redirect;
pub mod journal_ordering;
pub mod notifier_routing;
pub mod orderly_retry;
pub mod rocketmq;
pub mod unique_keys;
pub mod wire;

pub use fault::{Fault, Links, Requests};
pub use hash::{StableHasher, stable_hash};
pub use history::{Closing, ConnId, Entry, Event, EventId, Hop, Line, LineKind, Misconduct, Note};
pub use keyed_by::KeyedBy;
pub use kind::Kind;
pub use ledger::{Breach, BreachKind, Ledger, Model, Tally, Violation};
pub use node::NodeName;
pub use rule::{Level, Rule};
pub use time::Time;
