//! Runs unmodified Linux x86_64 programs (*guests*) on a virtual clock, one thread at a time, so that a run replays.
//!
//! [`probe`] says what this machine allows, and is all that exists on other systems. On Linux x86_64, a process with
//! one thread calls `enter`, makes a `Supervisor`, spawns guests and drives them with `Supervisor::run_until`.

mod level;
#[cfg(all(target_os = "linux", target_arch = "x86_64"))]
mod linux;

pub use level::{Escapes, LEVEL_VARIABLE, Level, Probe, probe};
#[cfg(all(target_os = "linux", target_arch = "x86_64"))]
pub use linux::*;
