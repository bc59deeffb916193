//! The worlds of the journal-ordering suite.
//!
//! Each role has its own. [`WriterWorld`] loads a cluster, simulated or real, and collects its archives.
//! [`ReaderWorld`] has the simulated cluster write a journal for a reader. [`ConsumerWorld`] feeds entries to a
//! consumer directly.

mod cluster;
mod consumer;
mod habits;
mod mutant;
mod op;
mod protocol;
mod reader;
mod real;
mod workload;
mod worlds;

pub use consumer::{Consumer, in_process};
pub use mutant::mutants;
pub use real::{adapter_protocol, lacks};
pub use worlds::{ConsumerWorld, ReaderWorld, WriterWorld};

type Sim<'h> = lockstride_engine::Sim<'h, protocol::Journaling>;
type Input = lockstride_engine::Input<protocol::Journaling>;
