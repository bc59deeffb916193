//! The worlds of the `unique-keys` suite.
//!
//! One director plays a case's operations and writes the history. It acts on a [`Stage`], which is a table with its
//! clients: simulated ones, or real adapters on PostgreSQL.

mod director;
mod generate;
pub mod real;
mod simulated;
mod stage;

pub use director::{Director, Tick, narrowed_case};
pub use simulated::{Hasher, ProducerMutant, SimulatedStage, in_process};
pub use stage::{Report, Stage, Timer};
