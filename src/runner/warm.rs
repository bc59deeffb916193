//! A target's warm-up. It is made once, when a case first needs it, and serves all jobs.

use std::sync::{Arc, Mutex, OnceLock, PoisonError, Weak};

use lockstride_engine::host::HostError;
use lockstride_engine::{Program, Programs, Subject};
use lockstride_hosts::{Hosts, Level, WarmStart};
use lockstride_targets::{MAIN_PROGRAM, WARM_UP_PROGRAM};

use super::Observer;
use super::entrant::HostKind;
use crate::{Run, Target};

/// Set to 1, it makes every process start cold.
const COLD_VARIABLE: &str = "LOCKSTRIDE_COLD";

/// Added to what was observed in a run whose cold twin went well.
pub(super) const ONLY_WHEN_WARM: &str = " (only after the target's warm-up: not in a cold process)";

/// Empty until the warm-up has been tried, and then with nothing if that failed.
type Slot = Arc<OnceLock<Option<WarmStart>>>;

/// One for each build that is still in use, so that the tests of one target share a warm-up as they share the build.
static SLOTS: Mutex<Vec<(Weak<Programs>, Slot)>> = Mutex::new(vec![]);

fn slot_of(build: &Arc<Programs>) -> Slot {
    let mut slots = SLOTS.lock().unwrap_or_else(PoisonError::into_inner);
    slots.retain(|(build, _)| build.strong_count() > 0);
    let shared = slots.iter().find(|(other, _)| other.as_ptr() == Arc::as_ptr(build)).map(|(_, slot)| slot.clone());
    shared.unwrap_or_else(|| {
        let slot = Slot::default();
        slots.push((Arc::downgrade(build), slot.clone()));
        slot
    })
}

pub(crate) struct Warming {
    adapter: Program,
    /// The adapter, with what the target file adds to warm it up.
    warming: Program,
    name: String,
    observer: Arc<dyn Observer>,
    start: Slot,
}

impl Warming {
    /// Nothing if the target has no warm-up, or cannot use it on this host.
    pub fn of(run: &Run, target: &Target, subject: &Subject, host: HostKind) -> Option<Warming> {
        let stays_cold = std::env::var_os(COLD_VARIABLE).is_some_and(|value| value == "1");
        let (Subject::Real(programs), HostKind::Sandbox(Level::Full), false) = (subject, host, stays_cold) else {
            return None;
        };
        Some(Warming {
            adapter: programs.get(MAIN_PROGRAM)?.clone(),
            warming: programs.get(WARM_UP_PROGRAM)?.clone(),
            name: target.name.clone(),
            observer: run.observer.clone(),
            start: slot_of(programs),
        })
    }

    /// Nothing if the warm-up has failed. The one caller who makes it has its cost added to `cpu_seconds`.
    pub fn start(&self, hosts: &mut Hosts, cpu_seconds: &mut f64) -> Option<&WarmStart> {
        let make = || {
            let warm_up = hosts.warm_up(&self.adapter, &self.warming);
            tracing::info!(name = self.name, warm_up.cpu_seconds, saved = warm_up.start.is_ok(), "warmed up");
            *cpu_seconds += warm_up.cpu_seconds;
            if let Err(HostError::Harness(why)) = &warm_up.start {
                self.observer.notice(&format!("{} starts cold, since its warm-up cannot be used: {why}", self.name));
            }
            warm_up.start.ok()
        };
        self.start.get_or_init(make).as_ref()
    }

    /// What the warm-up adds to the command of the adapter.
    pub fn describe(&self) -> String {
        let added = self.warming.env.iter().filter(|&(name, value)| self.adapter.env.get(name) != Some(value));
        let env = added.map(|(name, value)| format!("{name}={value:?}"));
        let args = self.warming.args.iter().skip(self.adapter.args.len()).cloned();
        env.chain(["ADAPTER".into()]).chain(args).collect::<Vec<_>>().join(" ")
    }
}
