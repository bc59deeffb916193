//! Picks the host for a run.

use std::sync::LazyLock;
use std::time::Duration;

use lockstride_engine::host::HostError;
use lockstride_engine::{Case, Host, Program};
use lockstride_sandbox::{Level, Probe};
use serde::{Deserialize, Serialize};

use crate::Doing;
use crate::local::LocalHost;
use crate::real_time::RealTime;
use crate::sockets::{Ports, Sockets};
use crate::temporary::TemporaryFolder;
use crate::warm::{WarmStart, WarmUp};

const LEAST_WALL_LIMIT: Duration = Duration::from_secs(20 * 60);

/// How much of the sandbox this machine allows, and why no more. It is probed once.
///
/// Fails only if `LOCKSTRIDE_SANDBOX` holds something other than a level's name.
pub fn level() -> Result<&'static Probe, &'static str> {
    static PROBE: LazyLock<Result<Probe, String>> = LazyLock::new(lockstride_sandbox::probe);
    PROBE.as_ref().map_err(String::as_str)
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct RunSettings {
    /// Seeds the programs' randomness.
    pub seed: u64,
    /// Whether the seed also picks the start time, and each next thread.
    pub vary_schedule: bool,
    /// Must be set at [`Level::None`].
    pub real_time: bool,
    /// A run that takes longer ends as a harness fault.
    pub wall_limit: Duration,
}

impl RunSettings {
    /// With the case's seed, and a wall-clock limit that a loaded machine will not reach.
    pub fn new(case: &Case, real_time: bool) -> RunSettings {
        let slowest_speed = if real_time { 1 } else { 5 };
        let wall_limit = LEAST_WALL_LIMIT + Duration::from(case.duration / slowest_speed);
        RunSettings { seed: case.seed, vary_schedule: case.vary_schedule, real_time, wall_limit }
    }

    pub(crate) fn overran(&self) -> HostError {
        HostError::Harness(format!("the run has reached its wall-clock limit of {:.0?}", self.wall_limit))
    }
}

/// The hosts of one job, which makes its runs one after another.
pub struct Hosts {
    #[cfg(all(target_os = "linux", target_arch = "x86_64"))]
    worker: crate::worker::Worker,
}

impl Hosts {
    /// Jobs with different numbers use different CPUs, as far as there are enough. Nothing starts until a run needs it.
    #[cfg_attr(not(all(target_os = "linux", target_arch = "x86_64")), expect(unused_variables))]
    pub fn new(job: usize) -> Hosts {
        Hosts {
            #[cfg(all(target_os = "linux", target_arch = "x86_64"))]
            worker: crate::worker::Worker::new(job),
        }
    }

    /// A fresh host. At [`Level::Full`], runs in real time get private namespaces too.
    pub fn host(&mut self, settings: RunSettings) -> Result<Box<dyn Host + '_>, HostError> {
        self.host_at(level().doing("probe the sandbox")?.level, settings)
    }

    /// As [`Hosts::host`], at a level that is not above the machine's.
    pub fn host_at(&mut self, level: Level, settings: RunSettings) -> Result<Box<dyn Host + '_>, HostError> {
        match (level, settings.real_time) {
            (Level::None | Level::Reduced, true) => {
                let homes = TemporaryFolder::new()?;
                Ok(Box::new(LocalHost::new(RealTime::limited(settings), Sockets::new(Ports::Free), homes)))
            }
            #[cfg(all(target_os = "linux", target_arch = "x86_64"))]
            (Level::Full | Level::Reduced, _) => Ok(Box::new(self.worker.start(level, settings, None)?)),
            _ => Err(HostError::Harness("virtual time needs the sandbox, which this machine does not allow".into())),
        }
    }

    /// Runs `warming` until it waits for its stdin, and saves it to stand in for the adapter `program`.
    #[cfg_attr(not(all(target_os = "linux", target_arch = "x86_64")), expect(unused_variables))]
    pub fn warm_up(&mut self, program: &Program, warming: &Program) -> WarmUp {
        let settings = RunSettings { seed: 0, vary_schedule: false, real_time: false, wall_limit: LEAST_WALL_LIMIT };
        #[cfg(all(target_os = "linux", target_arch = "x86_64"))]
        if level().is_ok_and(|probe| probe.level == Level::Full) {
            return self.worker.warm_up(settings, program, warming);
        }
        WarmUp { start: Err(HostError::Harness("that needs the full sandbox".into())), cpu_seconds: 0.0 }
    }

    /// As [`Hosts::host`] on virtual time, but each launch of the program that was warmed up is a copy of `warm`.
    #[cfg_attr(not(all(target_os = "linux", target_arch = "x86_64")), expect(unused_variables))]
    pub fn warm_host(&mut self, settings: RunSettings, warm: &WarmStart) -> Result<Box<dyn Host + '_>, HostError> {
        #[cfg(all(target_os = "linux", target_arch = "x86_64"))]
        if !settings.real_time {
            return Ok(Box::new(self.worker.start(Level::Full, settings, Some(warm))?));
        }
        self.host(settings)
    }
}
