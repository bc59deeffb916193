//! Lockstride's result format and its renderers. Every report is made from a [`Results`] alone.

pub mod badge;
pub mod command;
pub mod diff;
mod draft;
mod finding;
pub mod html;
mod journals;
pub mod junit;
pub mod markdown;
mod merge;
mod results;
mod status;
pub mod store;
pub mod terminal;
pub mod text;
mod view;

pub use finding::{Finding, Replay, ShownEvent};
pub use journals::{Journals, NodeJournal, Stretch};
pub use lockstride_models::Kind;
pub use merge::{MergeError, add_counts, merge};
pub use results::{
    Digest, FORMAT, KnownCase, LeftOut, Problem, Results, RuleResult, RuleText, Shard, TargetResult, Verdict,
};
pub use status::Status;
