//! Runs unmodified Linux x86_64 programs (*guests*) on a virtual clock, one thread at a time, so that a run replays.
//!
//! [`probe`] says what this machine allows, and is the only function on other systems. On Linux x86_64, a process with
//! one thread calls `enter`, makes a `Supervisor`, spawns guests and drives them with `Supervisor::run_until`.

mod before_main;
mod level;
#[cfg(all(target_os = "linux", target_arch = "x86_64"))]
mod linux;

pub use level::{Escapes, LEVEL_VARIABLE, Level, Probe, probe};
#[cfg(all(target_os = "linux", target_arch = "x86_64"))]
pub use linux::*;

/// The user and group id that stands in for root's where a program refuses that. By custom it is `nobody`'s.
pub const ORDINARY_ID: u32 = 65_534;
