//! Lockstride's event queue, network, faults, cases and scenario files.
//!
//! A [`scenario::Scenario`] and a seed make a [`Case`]. [`simulate`] plays its steps on a suite's [`World`], which acts
//! on a [`Sim`]. The `Sim` carries frames, injects faults and feeds the history to the suite's model. Real programs
//! take part through a [`Host`], which only moves bytes and time.

mod case;
pub mod describe;
mod gist;
pub mod host;
pub mod interrupt;
mod outcome;
mod own_code;
mod plan;
mod protocol;
mod queue;
pub mod random;
pub mod rpc;
mod run;
pub mod scenario;
mod sim;
pub mod source;
mod suite;
pub mod template;
mod variant;
mod world;

pub use case::{Case, Step, Trigger};
pub use gist::{Gist, Happening};
pub use host::{EventQueueHost, Host, Launch, Program};
pub use outcome::{Ending, History, Outcome};
pub use own_code::{OwnCode, contain};
pub use plan::{Mistake, check};
pub use protocol::{AddressMap, Codec, Label, NoCodec, Protocol, Role};
pub use run::{judge, simulate};
pub use sim::Sim;
pub use suite::{ForeignTarget, Mutant, Peer, Programs, Setting, Subject, Suite};
pub use variant::{Leeway, Variant};
pub use world::{Input, World};
// A suite needs their types, for its codec and its files.
pub use {bytes, include_dir};
