//! The `notifier-routing` suite: what a router, its transport and the subscriptions on top of them must do.

pub mod adapter;
mod checker;
mod envelope;
mod judge;
mod note;
mod producers;
mod routes;
mod rules;
mod shutdown;
mod store;
mod subscriptions;
mod transport;

pub use checker::Checker;
pub use note::{Happened, Note};
pub use rules::*;
