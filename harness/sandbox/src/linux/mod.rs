//! The sandbox proper.
//!
//! One guest thread runs at a time, for a *turn*. A seccomp filter stops it at each call that could wait, read a clock
//! or draw random bytes. A wait is *parked*: the thread is held at its call, and answered in a later turn. When no
//! thread can run, the clock jumps to the next timer.

mod api;
mod calls;
mod clock;
mod datagrams;
mod exec;
mod filter;
mod go;
mod hold;
mod image;
mod isolation;
mod launch;
mod lifecycle;
mod loopback;
mod shortcuts;
mod signals;
mod sites;
mod snapshot;
mod supervisor;
mod sys;
mod tracee;
mod turn;
mod wait;

pub use api::{Config, Error, GuestId, Outcome, Program, START_UNIX_SECONDS, Watch};
pub use exec::exec;
pub use isolation::{Child, Sandbox, enter, enter_as_ordinary_user, fork};
pub(crate) use isolation::{try_fixed_addresses, try_level};
pub use nix::sys::signal::Signal;
pub use snapshot::{LENT_FOLDER, Snapshot};
pub use supervisor::Supervisor;
