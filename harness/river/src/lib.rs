//! The worlds of the `unique-keys` suite.
//!
//! One director plays a case's operations and writes the history. It acts on a [`Stage`], which is a table with its
//! clients: simulated ones, or real adapters on PostgreSQL.

pub mod real;
mod stage;

pub use stage::{Report, Stage, Tick, Timer};
