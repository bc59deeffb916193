//! Lockstride's search for failures, and their shrinking.
//!
//! A [`Search`] hands out cases and learns from their outcomes; whoever holds it runs them, on any host and with any
//! number of threads. It knows no suite: it draws from a suite's search files, and reads histories through
//! [`lockstride_engine::Gist`]. [`shrink`] then reduces a case that failed.

mod chain;
mod corpus;
mod coverage;
mod guided;
mod repeats;
mod search;
mod shrink;
mod siege;
mod space;
mod spot;
mod storm;
mod swarm;
mod sweep;

pub use search::{EVENTS_READ, Memory, Options, Search, Strategy};
pub use shrink::{CaseTree, shrink};
pub use space::Space;
