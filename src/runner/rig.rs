//! Jobs, and what each needs to run a case.

use std::collections::BTreeSet;
use std::sync::{Mutex, PoisonError};
use std::time::{Duration, SystemTime};

use lockstride_engine::host::HostError;
use lockstride_engine::{Case, Ending, EventQueueHost, Host, Outcome, Setting, Suite, contain};
use lockstride_hosts::{Hosts, RunSettings};
use lockstride_models::Misconduct;
use rustix::time::{ClockId, clock_gettime};

use super::Entrant;
use super::entrant::HostKind;

const MOST_JOBS: usize = 1024;

/// The seats of the rigs that exist. Each seat has its own CPU as far as they go, also across tests run side by side.
static SEATS: Mutex<BTreeSet<usize>> = Mutex::new(BTreeSet::new());

pub(crate) struct Rig {
    hosts: Hosts,
    seat: usize,
}

/// Calls `work` in this many threads, or in one for each CPU, and waits for them all.
pub(crate) fn side_by_side(jobs: Option<usize>, work: impl Fn(&mut Rig) + Sync) {
    let jobs = jobs.unwrap_or_else(|| std::thread::available_parallelism().map_or(1, usize::from)).min(MOST_JOBS);
    let job = || work(&mut Rig::new());
    std::thread::scope(|scope| {
        (1..jobs).for_each(|_| drop(scope.spawn(job)));
        job();
    });
}

impl Drop for Rig {
    fn drop(&mut self) {
        SEATS.lock().unwrap_or_else(PoisonError::into_inner).remove(&self.seat);
    }
}

impl Rig {
    fn new() -> Rig {
        let mut seats = SEATS.lock().unwrap_or_else(PoisonError::into_inner);
        let seat = (0..seats.len()).find(|seat| !seats.contains(seat)).unwrap_or(seats.len());
        seats.insert(seat);
        // Processes that run side by side should not all start on the first CPU.
        Rig { hosts: Hosts::new(std::process::id() as usize + seat), seat }
    }

    /// The outcome's CPU time includes the engine's and the model's.
    pub fn run(&mut self, entrant: &Entrant, suite: &dyn Suite, case: &Case) -> Outcome {
        self.run_keeping(None, entrant, suite, case)
    }

    /// See [`Setting::events_kept`].
    pub fn run_keeping(&mut self, events: Option<usize>, entrant: &Entrant, suite: &dyn Suite, case: &Case) -> Outcome {
        let _run =
            tracing::debug_span!("run", of = entrant.target.name, case.suite, case.scenario, case.seed).entered();
        tracing::debug!(steps = case.steps.len(), "begins");
        let before = thread_cpu();
        let setting = Setting { events_kept: events, ..entrant.setting.clone() };
        let mut outcome = contain(|| self.on_host(entrant, setting, suite, case))
            .unwrap_or_else(|message| Outcome::not_run(Ending::Harness(format!("Lockstride panicked: {message}"))));
        if let Ending::Target(Misconduct::Junk, details) = &mut outcome.ending
            && suite.adapter_protocol().is_some()
        {
            *details +=
                &format!("\nread      docs/protocols/{0}.md, which `lockstride protocol {0}` prints", suite.name());
        }
        outcome.host.cpu_seconds += (thread_cpu() - before).as_secs_f64();
        let Outcome { ending, elapsed, hash, host, .. } = &outcome;
        tracing::debug!(?ending, %elapsed, host.cpu_seconds, hash = format_args!("{hash:016x}"), "ends");
        outcome
    }

    fn on_host(&mut self, entrant: &Entrant, setting: Setting, suite: &dyn Suite, case: &Case) -> Outcome {
        if let Some(code) = entrant.target.own_code() {
            return code.play(suite, case, &setting);
        }
        if entrant.host == HostKind::EventQueue {
            return suite.run(case, &entrant.subject, &setting, &mut EventQueueHost);
        }
        if let Some(missing) = suite.missing(case) {
            return Outcome::not_run(Ending::Skipped(missing));
        }
        let real_time = entrant.host == HostKind::RealTime;
        let now = SystemTime::UNIX_EPOCH.elapsed().ok().filter(|_| real_time);
        let setting = Setting {
            epoch_millis: now.map(|now| now.as_millis() as i64),
            peer: entrant.companion_in(case).map(|companion| companion.peer.clone()),
            ..setting
        };
        let play = |host: Result<Box<dyn Host + '_>, HostError>| match host {
            Ok(mut host) => suite.run(case, &entrant.subject, &setting, &mut *host),
            Err(error) => Outcome::not_run(error.into()),
        };
        let (settings, mut cpu_seconds) = (RunSettings::new(case, real_time), 0.0);
        let warming = entrant.warming.as_ref().filter(|_| case.warm_start);
        let start = warming.and_then(|warming| warming.start(&mut self.hosts, &mut cpu_seconds));
        let mut outcome = match start.map(|start| play(self.hosts.warm_host(settings, start))) {
            Some(warm) if !matches!(warm.ending, Ending::Harness(_)) => warm,
            failed => {
                if let Some(Outcome { ending, host, .. }) = failed {
                    tracing::info!(?ending, "starts again, cold");
                    cpu_seconds += host.cpu_seconds;
                }
                play(self.hosts.host(settings))
            }
        };
        outcome.host.cpu_seconds += cpu_seconds;
        outcome
    }
}

fn thread_cpu() -> Duration {
    clock_gettime(ClockId::ThreadCPUTime).try_into().unwrap_or_default()
}
