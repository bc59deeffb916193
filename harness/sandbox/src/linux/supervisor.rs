//! The supervisor's state, and the loop that alternates between running guests and moving the clock.

use super::api::{Config, Doing, Error, GuestId, Outcome, Program, Watch};
use super::calls::{FileTimes, FutexWaiter, TimerSource};
use super::clock::{BOOT, Clock, YEAR};
use super::isolation::Sandbox;
use super::lifecycle::{Deaths, Guest, Process, Thread};
use super::tracee::Tid;
use super::{filter, launch, sys};
use crate::{Escapes, Level};
use nix::sys::resource::{UsageWho, getrusage};
use nix::sys::signal::{SigSet, Signal, kill};
use nix::sys::signalfd::{SfdFlags, SignalFd};
use nix::sys::time::TimeValLike;
use rand::{Rng, SeedableRng};
use rand_chacha::ChaCha8Rng;
use rustix::thread::{CapabilitySet, CapabilitySets, set_capabilities};
use std::collections::{BTreeMap, VecDeque};
use std::io;
use std::process::ExitStatus;
use std::time::Duration;

/// A deadline further off than this means "forever".
const FOREVER: u64 = 10 * YEAR;
/// Threads that keep waking each other may take this many turns before those that wait for input are considered.
const TURNS_BETWEEN_POLLS: u32 = 64;

/// A deadline, and a count that orders equal ones.
pub(super) type TimerKey = (u64, u64);

#[derive(Clone, Copy)]
pub(super) enum Timer {
    /// Ends this thread's wait.
    Wait(Tid),
    /// A timer that this process has set.
    Process(Tid, TimerSource),
}

/// Runs guests on a virtual clock that starts at zero. It reaps every child of this process and blocks SIGCHLD.
/// Dropping it kills all guests.
pub struct Supervisor {
    pub(super) config: Config,
    pub(super) level: Level,
    pub(super) clock: Clock,
    /// The guests' clock at virtual time zero.
    origin: u64,
    pub(super) random: ChaCha8Rng,
    shuffle: ChaCha8Rng,
    pub(super) child_signals: SignalFd,

    pub(super) guests: Vec<Guest>,
    pub(super) processes: BTreeMap<Tid, Process>,
    pub(super) threads: BTreeMap<Tid, Thread>,
    /// Ptrace stops that were reported before anybody asked for them.
    pub(super) early_stops: BTreeMap<Tid, i32>,
    pub(super) exits: BTreeMap<GuestId, ExitStatus>,
    pub(super) unannounced: Deaths,
    /// A signal may have been left pending by the thread that we expected to take it.
    pub(super) signals_in_flight: bool,

    pub(super) running: Option<Tid>,
    pub(super) queue: VecDeque<Tid>,
    /// Threads whose turn came while they were paused or stopped.
    pub(super) benched: Vec<Tid>,
    pub(super) timers: BTreeMap<TimerKey, Timer>,
    timers_set: u64,
    pub(super) futex_waiters: Vec<FutexWaiter>,
    /// Parked threads that anybody's doings might wake, in the order in which they parked.
    pub(super) pollers: Vec<Tid>,
    /// Counts the occasions on which something may have changed for them.
    pub(super) changes: u64,

    pub(super) ports_assigned: u32,
    /// Senders and receivers between which UDP is dropped.
    pub(super) datagram_cuts: Vec<(GuestId, GuestId)>,
    pub(super) file_times: FileTimes,
    /// The device and inode of each of our own streams that a guest shares.
    pub(super) outside_files: Vec<(u64, u64)>,
    /// Makes the watchdog pause a thread rather than end the run.
    pub(super) preempt: bool,
    pub(super) stops: u64,
    /// The virtual second in which stops are being counted, and their count with that of the shortcuts.
    pub(super) stops_this_second: (u64, u64),
    pub(super) escapes: Escapes,
}

impl Supervisor {
    pub fn new(sandbox: Sandbox, config: Config) -> Result<Self, Error> {
        let Sandbox { level } = sandbox;
        let offset = nanoseconds(config.start_offset);
        if offset > YEAR {
            return Err(io::ErrorKind::InvalidInput).doing("start the clock more than a year late");
        }
        let origin = (BOOT + offset).checked_sub(nanoseconds(config.head_start)).filter(|&origin| origin > 0);
        let origin = origin.ok_or(io::ErrorKind::InvalidInput).doing("start the clock before the machine")?;
        // Guests open the clock through /proc, which they may only do if we have no capability that they lack.
        if !nix::unistd::geteuid().is_root() {
            let none = CapabilitySet::empty();
            set_capabilities(None, CapabilitySets { effective: none, permitted: none, inheritable: none })
                .doing("drop capabilities")?;
        }
        nix::sys::prctl::set_child_subreaper(true).doing("adopt orphaned guests")?;
        let child_signal = SigSet::from(Signal::SIGCHLD);
        child_signal.thread_block().doing("block SIGCHLD")?;
        let stream = |number| {
            let mut stream = ChaCha8Rng::seed_from_u64(config.seed);
            stream.set_stream(number);
            stream
        };
        Ok(Supervisor {
            level,
            clock: Clock::starting_at(origin)?,
            origin,
            random: stream(0),
            shuffle: stream(1),
            child_signals: SignalFd::with_flags(&child_signal, SfdFlags::SFD_NONBLOCK | SfdFlags::SFD_CLOEXEC)
                .doing("create a signalfd")?,
            guests: Vec::new(),
            processes: BTreeMap::new(),
            threads: BTreeMap::new(),
            early_stops: BTreeMap::new(),
            exits: BTreeMap::new(),
            unannounced: Deaths::default(),
            signals_in_flight: false,
            running: None,
            queue: VecDeque::new(),
            benched: Vec::new(),
            timers: BTreeMap::new(),
            timers_set: 0,
            futex_waiters: Vec::new(),
            pollers: Vec::new(),
            changes: 1,
            ports_assigned: 0,
            datagram_cuts: Vec::new(),
            file_times: FileTimes::from_now_on(),
            outside_files: Vec::new(),
            preempt: false,
            stops: 0,
            stops_this_second: (0, 0),
            escapes: Escapes::default(),
            config,
        })
    }

    /// The virtual time.
    pub fn now(&self) -> Duration {
        Duration::from_nanos(self.clock.now() - self.origin)
    }

    /// Starts a program, which first runs in the next `run_until`.
    pub fn spawn(&mut self, program: Program) -> Result<GuestId, Error> {
        self.start(program, false)
    }

    /// As [`Supervisor::spawn`], for a program that refuses to run as root: it is told that its user id is
    /// [`crate::ORDINARY_ID`]. We could not supervise a process that really was another user's without privileges
    /// that containers withhold.
    pub fn spawn_hiding_root(&mut self, program: Program) -> Result<GuestId, Error> {
        self.start(program, true)
    }

    fn start(&mut self, program: Program, hide_root: bool) -> Result<GuestId, Error> {
        let us = Tid(std::process::id() as i32);
        let shared = (0..).zip(&program.stdio).filter(|(_, own)| own.is_none());
        let files = shared.filter_map(|(fd, _)| us.stat_descriptor(fd));
        self.outside_files.extend(files.map(|file| (file.st_dev, file.st_ino)));

        let (address, clock_reads) = (program.address, program.clock_reads()?);
        let filter = filter::build(self.level == Level::Full, self.config.virtual_file_times, hide_root);
        let (root, listener) = launch::launch(program, &filter, self.level == Level::Full)?;
        listener.iter().for_each(sys::prefer_direct_switches);
        let guest = GuestId(self.guests.len());
        self.guests.push(Guest { root: Some(root), listener, address, paused: false, clock_reads });
        self.add_process(root, guest);

        let stop = self.await_stop(root).ok_or(io::ErrorKind::Interrupted).doing("follow a guest into its program");
        if let Err(error) = stop.and_then(|_| self.on_exec(root, root)) {
            self.kill(guest)?;
            return Err(error);
        }
        self.enqueue(root);
        Ok(guest)
    }

    /// Ends all of a guest's processes before it returns. No `Outcome::Exited` follows.
    pub fn kill(&mut self, guest: GuestId) -> Result<(), Error> {
        for (pid, process) in self.processes.iter_mut().filter(|(_, process)| process.guest == guest) {
            process.dying = true;
            kill(pid.pid(), Signal::SIGKILL).doing("kill a guest")?;
        }
        self.settle_deaths();
        self.exits.remove(&guest);
        Ok(())
    }

    /// Sends a signal to a guest's first process.
    pub fn signal(&mut self, guest: GuestId, signal: Signal) {
        if let Some(root) = self.guests.get(guest.0).and_then(|guest| guest.root) {
            let _ = kill(root.pid(), signal);
            self.notice_signals();
        }
    }

    /// Keeps a guest's threads from running while time passes.
    pub fn pause(&mut self, guest: GuestId) {
        self.guests.get_mut(guest.0).into_iter().for_each(|guest| guest.paused = true);
    }

    /// Lets a paused guest catch up with whatever has come due.
    pub fn resume(&mut self, guest: GuestId) {
        self.guests.get_mut(guest.0).into_iter().for_each(|guest| guest.paused = false);
        self.queue.extend(self.benched.drain(..));
    }

    /// Runs the guests and moves the clock, never past `deadline`. Whenever all guests are quiet, and before the
    /// clock moves, it returns if anything in `watched` is ready or a guest has exited. Readiness is level-triggered.
    /// Set `TCP_NODELAY` on your own sockets, and at the reduced level the congestion control `reno`, and `TCP_QUICKACK`
    /// after each read.
    pub fn run_until(&mut self, deadline: Option<Duration>, watched: &[Watch<'_>]) -> Result<Outcome, Error> {
        let limit = deadline.map(|deadline| self.origin.saturating_add(nanoseconds(deadline)));
        self.changes += 1;
        loop {
            let ready = self.run_until_quiet(watched)?;
            if !ready.is_empty() {
                return Ok(Outcome::Ready(ready));
            }
            if let Some((guest, status)) = self.exits.pop_first() {
                return Ok(Outcome::Exited(guest, status));
            }
            match (self.next_timer(), limit) {
                (Some(due), _) if limit.is_none_or(|limit| due <= limit) => self.fire_timer(limit)?,
                (_, Some(limit)) => {
                    self.clock.advance_to(limit);
                    return Ok(Outcome::Deadline);
                }
                (_, None) => return Ok(Outcome::Idle),
            }
        }
    }

    /// When the next guest timer is due.
    pub fn next_deadline(&self) -> Option<Duration> {
        self.next_timer().map(|due| Duration::from_nanos(due - self.origin))
    }

    /// The CPU time of this process and of all guests, live or not.
    pub fn cpu_time(&self) -> Duration {
        let usages = [UsageWho::RUSAGE_SELF, UsageWho::RUSAGE_CHILDREN].into_iter().flat_map(getrusage);
        let micros: i64 = usages.map(|usage| (usage.user_time() + usage.system_time()).num_microseconds()).sum();
        Duration::from_micros(micros as u64) + self.processes.keys().map(|pid| pid.cpu_time()).sum()
    }

    pub fn escapes(&self) -> Escapes {
        self.escapes
    }

    /// How often guests have stopped for the supervisor.
    pub fn stops(&self) -> u64 {
        self.stops
    }

    /// Gives turns until no thread can run, and then says which of `watched` are ready.
    fn run_until_quiet(&mut self, watched: &[Watch<'_>]) -> Result<Vec<usize>, Error> {
        loop {
            for _ in 0..TURNS_BETWEEN_POLLS {
                let Some(tid) = self.pick_thread() else { break };
                self.give_turn(tid)?;
            }
            if self.signals_in_flight {
                self.notice_signals();
            }
            let ready = self.poll_waits(watched)?;
            if self.queue.is_empty() {
                return Ok(ready);
            }
        }
    }

    fn pick_thread(&mut self) -> Option<Tid> {
        let choices = self.queue.len();
        let index = if self.config.shuffle_threads && choices > 1 { self.shuffle.random_range(0..choices) } else { 0 };
        self.queue.swap_remove_front(index)
    }

    pub(super) fn add_timer(&mut self, deadline: u64, timer: Timer) -> TimerKey {
        self.timers_set += 1;
        let key = (deadline.max(self.clock.now()), self.timers_set);
        self.timers.insert(key, timer);
        key
    }

    fn next_timer(&self) -> Option<u64> {
        self.timers.first_key_value().map(|(key, _)| key.0).filter(|&due| due < self.clock.after(FOREVER))
    }

    fn fire_timer(&mut self, limit: Option<u64>) -> Result<(), Error> {
        let Some(((due, _), timer)) = self.timers.pop_first() else { return Ok(()) };
        self.clock.advance_to(due);
        match timer {
            Timer::Process(pid, source) => {
                self.count_stop(pid)?;
                self.fire_process_timer(pid, source);
            }
            Timer::Wait(tid) => {
                let Some(wait) = self.wait_of(tid) else { return Ok(()) };
                wait.expired = true;
                let (call, end) = (wait.call, limit.map_or(u64::MAX, |limit| limit.saturating_add(1)));
                self.offer_horizon(tid, call, self.next_timer().map_or(end, |next| next.min(end)));
                self.enqueue(tid);
            }
        }
        Ok(())
    }
}

impl Drop for Supervisor {
    fn drop(&mut self) {
        for guest in 0..self.guests.len() {
            let _ = self.kill(GuestId(guest));
        }
    }
}

fn nanoseconds(span: Duration) -> u64 {
    span.as_nanos().try_into().unwrap_or(u64::MAX)
}
