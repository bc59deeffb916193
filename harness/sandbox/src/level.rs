//! How much of the sandbox a machine allows, and how well a run kept to it.

use serde::{Deserialize, Serialize};
use std::fmt;

/// The environment variable that caps the level: `full`, `reduced` or `none`.
pub const LEVEL_VARIABLE: &str = "LOCKSTRIDE_SANDBOX";

/// How much isolation guests get.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Level {
    /// No virtual time.
    None,
    /// Virtual time, but the machine's own process ids and network: servers must pick free ports.
    Reduced,
    /// Virtual time in private namespaces, where process ids and ports repeat and only loopback exists.
    Full,
}

impl fmt::Display for Level {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Level::None => "none",
            Level::Reduced => "reduced",
            Level::Full => "full",
        })
    }
}

/// What [`probe`] found.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Probe {
    /// The highest level that works.
    pub level: Level,
    /// Why no higher one does, and what else keeps runs from repeating. Empty if nothing does.
    pub reasons: Vec<String>,
}

impl Probe {
    /// What a user of this machine has to do without, and why.
    pub fn shortfall(&self) -> Option<String> {
        let why = self.reasons.join("; ");
        match self.level {
            Level::Full => Some(why).filter(|why| !why.is_empty()),
            Level::Reduced => Some(format!("the sandbox is reduced, so process ids and ports vary: {why}")),
            Level::None => Some(format!("no sandbox ({why})")),
        }
    }
}

/// Tries each level in a child process, from the highest that [`LEVEL_VARIABLE`] allows. Any thread may call it.
///
/// Fails only if that variable holds something other than a level's name.
pub fn probe() -> Result<Probe, String> {
    let cap = match std::env::var_os(LEVEL_VARIABLE).filter(|name| !name.is_empty()) {
        None => Level::Full,
        Some(name) => [Level::Full, Level::Reduced, Level::None]
            .into_iter()
            .find(|level| name == *level.to_string())
            .ok_or_else(|| format!("{LEVEL_VARIABLE} must be full, reduced or none, not {name:?}"))?,
    };
    let mut reasons = Vec::new();
    if cap < Level::Full {
        reasons.push(format!("{LEVEL_VARIABLE} is set to {cap}"));
    }
    for level in [Level::Full, Level::Reduced].into_iter().filter(|&level| level <= cap) {
        match try_level(level) {
            Ok(()) => {
                reasons.extend(try_fixed_addresses().err());
                return Ok(Probe { level, reasons });
            }
            Err(reason) if reasons.contains(&reason) => {}
            Err(reason) => reasons.push(reason),
        }
    }
    Ok(Probe { level: Level::None, reasons })
}

#[cfg(all(target_os = "linux", target_arch = "x86_64"))]
use crate::linux::{try_fixed_addresses, try_level};

#[cfg(not(all(target_os = "linux", target_arch = "x86_64")))]
fn try_level(_: Level) -> Result<(), String> {
    Err("the sandbox needs Linux on x86_64".into())
}

#[cfg(not(all(target_os = "linux", target_arch = "x86_64")))]
fn try_fixed_addresses() -> Result<(), String> {
    Ok(())
}

/// The times that real time got into a run. A run that counts any may not replay; zero does not prove that it will.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Escapes {
    /// Threads that the watchdog took off the CPU.
    pub preemptions: u64,
    /// Threads found asleep in a system call that the supervisor does not know.
    pub unknown_waits: u64,
    /// Timers that were left to run on real CPU time.
    pub real_timers: u64,
}

impl Escapes {
    /// All kinds together.
    pub fn total(&self) -> u64 {
        self.preemptions + self.unknown_waits + self.real_timers
    }
}
