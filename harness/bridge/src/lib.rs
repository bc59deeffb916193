//! What Lockstride's turmoil and madsim hosts share.
//!
//! The engine stays outside the simulator, and steps it. Inside, one node of ours, the *front*, holds the servers'
//! sockets, and each client process is a node that runs the user's async adapter with a [`Harness`].

mod front;
mod harness;
mod host;
mod mailbox;
mod process;

pub use front::{Front, Network};
pub use harness::{Error, Harness, Request};
pub use host::{Simulator, play};
pub use mailbox::Mailbox;
pub use process::{Exit, Process};
