//! The journal-ordering suite: a settlement journal that each node of an Aeron Cluster records, and those who read it.

pub mod audit;
pub mod codec;
mod entry;
pub mod history;
mod rules;

pub use entry::{Identity, JournalEntry, Status, Terminal, Trade};
pub use rules::*;
