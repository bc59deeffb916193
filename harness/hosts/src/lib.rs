//! Lockstride's hosts for real programs.
//!
//! One set of sockets, pipes and home folders runs under either of two clocks: real time, or the sandbox's virtual
//! time. Each job keeps a [`Hosts`], which gives it a fresh [`lockstride_engine::Host`] for every run.

mod clock;
mod collect;
mod front;
mod homes;
mod hosts;
mod local;
mod outbox;
mod programs;
mod real_time;
mod sockets;
mod temporary;
mod warm;
#[cfg(all(target_os = "linux", target_arch = "x86_64"))]
mod worker;

pub use front::Front;
pub use homes::{copy_folder, give_away};
pub use hosts::{Hosts, RunSettings, level};
pub use lockstride_sandbox::{Level, ORDINARY_ID, Probe};
pub use temporary::{SERVER_GROUP, TemporaryFolder, remove_abandoned_folders};
pub use warm::{WarmStart, WarmUp};

use lockstride_engine::host::HostError;

/// Says what the host was doing when a call of its own failed.
trait Doing<T> {
    fn doing(self, action: &str) -> Result<T, HostError>;
}

impl<T, E: std::fmt::Display> Doing<T> for Result<T, E> {
    fn doing(self, action: &str) -> Result<T, HostError> {
        self.map_err(|error| HostError::Harness(format!("cannot {action}: {error}")))
    }
}
