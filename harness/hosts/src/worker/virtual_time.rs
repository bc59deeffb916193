//! The sandbox's clock, with programs as its guests.

use std::collections::{BTreeMap, VecDeque};
use std::fs::File;
use std::time::Duration;

use lockstride_engine::host::{HostError, HostReport};
use lockstride_engine::random::{self, Stream};
use lockstride_models::{Misconduct, NodeName, Time};
use lockstride_sandbox::{self as sandbox, Config, Error, GuestId, Outcome, Sandbox, Signal, Snapshot, Supervisor};

use crate::clock::{Clock, Command, Control, Wake, Watch};
use crate::{Doing, RunSettings};

/// Runtimes seed their generators from the clock, so two that start together would draw the same ids and delays.
const START_GAP: (Time, Time) = (Time::millis(3), Time::millis(7));
/// The world's wall clock does not move with it, so this is also the most by which the two differ.
const LATEST_START: Time = Time::secs(1);
/// `EX_TEMPFAIL`. With it, a copy says that it cannot do what it is asked as a cold process would.
const NEEDS_COLD_START: i32 = 75;

pub struct VirtualTime {
    /// With its memory, the process of which warm programs are copies.
    pub saved: Option<(Snapshot, File)>,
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
    is_copy: bool,
}

impl VirtualTime {
    pub fn new(sandbox: Sandbox, settings: RunSettings, head_start: Time) -> Result<VirtualTime, HostError> {
        let RunSettings { seed, vary_schedule, .. } = settings;
        let latest = if vary_schedule { LATEST_START } else { Time::ZERO };
        let start_offset = random::time_between(&mut random::stream(seed, "start-time"), Time::ZERO, latest).into();
        let config = Config {
            seed,
            start_offset,
            head_start: head_start.into(),
            shuffle_threads: vary_schedule,
            ..Config::default()
        };
        Ok(VirtualTime {
            saved: None,
            supervisor: Supervisor::new(sandbox, config).doing("start the sandbox's supervisor")?,
            guests: BTreeMap::new(),
            starts: VecDeque::new(),
            next_start: Time::ZERO,
            start_gaps: random::stream(seed, "start-gaps"),
            datagram_cuts: vec![],
        })
    }

    /// Ends the node's program. Warm programs are copies of it from now on.
    pub fn save(&mut self, node: NodeName, memory: &File) -> Result<Snapshot, HostError> {
        let guest = self.guests.remove(&node).ok_or("it has ended").doing("save the process")?;
        let snapshot = self.supervisor.save(guest.id, memory).map_err(|error| self.explain(error))?;
        self.saved = Some((snapshot.clone(), memory.try_clone().doing("keep the saved process")?));
        Ok(snapshot)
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
        let Command { program, args, env, folder, stdio, hide_root, warm_home } = command;
        let program = sandbox::Program {
            command: [program.into()].into_iter().chain(args.into_iter().map(Into::into)).collect(),
            env: env.into_iter().map(|(name, value)| (name.into(), value.into())).collect(),
            cwd: Some(folder),
            stdio: stdio.map(Some),
            ..sandbox::Program::default()
        };
        let original = self.saved.as_ref().filter(|_| warm_home.is_some());
        let started = match original {
            Some((snapshot, memory)) => self.supervisor.restore(snapshot, memory, program),
            None if hide_root => self.supervisor.spawn_hiding_root(program),
            None => self.supervisor.spawn(program),
        };
        let id = started.map_err(|error| self.explain(error))?;
        self.guests.insert(node, Guest { id, paused: false, is_copy: original.is_some() });
        if let Some(home) = warm_home {
            self.supervisor.lend_folder(id, &home).map_err(|error| self.explain(error))?;
        }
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
                Outcome::Exited(id, status) => {
                    let node = self.node_of(id);
                    let is_copy = self.guests.get(&node).is_some_and(|guest| guest.is_copy);
                    if is_copy && status.code() == Some(NEEDS_COLD_START) {
                        return Err(HostError::Harness(format!("{node} asks for a cold start")));
                    }
                    return Ok(Wake::Exited(node, status));
                }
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
