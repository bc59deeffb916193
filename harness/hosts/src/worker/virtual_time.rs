//! The sandbox's clock, with programs as its guests.

use std::collections::{BTreeMap, VecDeque};
use std::time::Duration;

use lockstride_engine::host::{HostError, HostReport};
use lockstride_engine::random::{self, Stream};
use lockstride_models::{Misconduct, NodeName, Time};
use lockstride_sandbox::{self as sandbox, Config, Error, GuestId, Outcome, Sandbox, Signal, Supervisor};

use crate::clock::{Clock, Command, Control, Wake, Watch};
use crate::{Doing, RunSettings};

/// Runtimes seed their generators from the clock, so two that start together would draw the same ids and delays.
const START_GAP: (Time, Time) = (Time::millis(3), Time::millis(7));
/// The world's wall clock does not move with it, so this is also the most by which the two differ.
const LATEST_START: Time = Time::secs(1);

pub struct VirtualTime {
    supervisor: Supervisor,
    guests: BTreeMap<NodeName, Guest>,
    /// Guests that are held back until their turn to start.
    starts: VecDeque<(Time, GuestId)>,
    next_start: Time,
    start_gaps: Stream,
    datagram_cuts: Vec<(NodeName, NodeName)>,
}

struct Guest {
    id: GuestId,
    paused: bool,
}

impl VirtualTime {
    pub fn new(sandbox: Sandbox, settings: RunSettings) -> Result<VirtualTime, HostError> {
        let RunSettings { seed, vary_schedule, .. } = settings;
        let latest = if vary_schedule { LATEST_START } else { Time::ZERO };
        let start_offset = random::time_between(&mut random::stream(seed, "start-time"), Time::ZERO, latest).into();
        let config = Config { seed, start_offset, shuffle_threads: vary_schedule, ..Config::default() };
        Ok(VirtualTime {
            supervisor: Supervisor::new(sandbox, config).doing("start the sandbox's supervisor")?,
            guests: BTreeMap::new(),
            starts: VecDeque::new(),
            next_start: Time::ZERO,
            start_gaps: random::stream(seed, "start-gaps"),
            datagram_cuts: vec![],
        })
    }

    /// When a guest next runs of its own accord.
    pub fn next_due(&self) -> Time {
        self.supervisor.next_deadline().map_or(Time::NEVER, Time::from).min(self.next_held_start())
    }

    fn next_held_start(&self) -> Time {
        self.starts.front().map_or(Time::NEVER, |&(at, _)| at)
    }

    fn resume_if_free(&mut self, id: GuestId) {
        let held = self.starts.iter().any(|&(_, held)| held == id);
        if !held && self.guests.values().any(|guest| guest.id == id && !guest.paused) {
            self.supervisor.resume(id);
        }
    }

    fn node_of(&self, id: GuestId) -> NodeName {
        self.guests.iter().find(|(_, guest)| guest.id == id).map_or(NodeName::HARNESS, |(&node, _)| node)
    }

    fn explain(&self, error: Error) -> HostError {
        let (misconduct, guest) = match error {
            Error::Loops { guest, .. } => (Misconduct::Spin, guest),
            Error::Computes { guest, .. } => (Misconduct::Hang, guest),
            _ => return HostError::Harness(error.to_string()),
        };
        HostError::Target(misconduct, format!("{} {error}", self.node_of(guest)))
    }
}

impl Clock for VirtualTime {
    fn now(&self) -> Time {
        self.supervisor.now().into()
    }

    fn spawn(&mut self, node: NodeName, command: Command) -> Result<(), HostError> {
        let Command { program, args, env, folder, stdio, hide_root } = command;
        let program = sandbox::Program {
            command: [program.into()].into_iter().chain(args.into_iter().map(Into::into)).collect(),
            env: env.into_iter().map(|(name, value)| (name.into(), value.into())).collect(),
            cwd: Some(folder),
            stdio: stdio.map(Some),
            ..sandbox::Program::default()
        };
        let spawn = if hide_root { Supervisor::spawn_hiding_root } else { Supervisor::spawn };
        let id = spawn(&mut self.supervisor, program).map_err(|error| self.explain(error))?;
        self.guests.insert(node, Guest { id, paused: false });
        let start = self.next_start.max(self.now());
        if start > self.now() {
            self.supervisor.pause(id);
            self.starts.push_back((start, id));
        }
        self.next_start = start + random::time_between(&mut self.start_gaps, START_GAP.0, START_GAP.1);
        self.cut_datagrams(self.datagram_cuts.clone())
    }

    fn cut_datagrams(&mut self, cuts: Vec<(NodeName, NodeName)>) -> Result<(), HostError> {
        let id = |node| self.guests.get(node).map(|guest: &Guest| guest.id);
        let guests = cuts.iter().filter_map(|(from, to)| id(from).zip(id(to))).collect();
        self.datagram_cuts = cuts;
        self.supervisor.cut_datagrams(guests).doing("filter datagrams")
    }

    fn control(&mut self, node: NodeName, control: Control) -> Result<(), HostError> {
        let Some(guest) = self.guests.get_mut(&node) else { return Ok(()) };
        let id = guest.id;
        match control {
            Control::Terminate => self.supervisor.signal(id, Signal::SIGTERM),
            Control::Interrupt => self.supervisor.signal(id, Signal::SIGINT),
            Control::Kill => {
                self.guests.remove(&node);
                self.supervisor.kill(id).map_err(|error| self.explain(error))?;
            }
            Control::Pause => {
                guest.paused = true;
                self.supervisor.pause(id);
            }
            Control::Resume => {
                guest.paused = false;
                self.resume_if_free(id);
            }
        }
        Ok(())
    }

    fn wait(&mut self, deadline: Time, watched: &[Watch]) -> Result<Wake, HostError> {
        let watched: Vec<_> =
            watched.iter().map(|&Watch { fd, read, write }| sandbox::Watch { fd, read, write }).collect();
        loop {
            let stop = deadline.min(self.next_held_start());
            let outcome = self.supervisor.run_until((stop != Time::NEVER).then(|| Duration::from(stop)), &watched);
            match outcome.map_err(|error| self.explain(error))? {
                Outcome::Ready(indices) => return Ok(Wake::Ready(indices)),
                Outcome::Exited(id, status) => return Ok(Wake::Exited(self.node_of(id), status)),
                Outcome::Idle => return Err(HostError::Harness("nothing is left that could happen".into())),
                Outcome::Deadline if stop < self.next_held_start() => return Ok(Wake::Deadline),
                Outcome::Deadline => self.starts.pop_front().into_iter().for_each(|(_, id)| self.resume_if_free(id)),
            }
        }
    }

    fn finish(&mut self) -> HostReport {
        for guest in std::mem::take(&mut self.guests).into_values() {
            // Whatever survives dies with this process.
            let _ = self.supervisor.kill(guest.id);
        }
        let sandbox::Escapes { preemptions, unknown_waits, real_timers } = self.supervisor.escapes();
        let escapes = [("pre-emptions", preemptions), ("unknown waits", unknown_waits), ("real timers", real_timers)];
        HostReport {
            cpu_seconds: self.supervisor.cpu_time().as_secs_f64(),
            escapes: escapes.into_iter().filter(|&(_, count)| count > 0).map(|(kind, n)| (kind.into(), n)).collect(),
            logs: BTreeMap::new(),
        }
    }
}
