//! What callers give to a supervisor, and what they get back.

use std::ffi::OsString;
use std::io;
use std::net::Ipv4Addr;
use std::os::fd::{BorrowedFd, OwnedFd};
use std::path::PathBuf;
use std::process::ExitStatus;
use std::time::Duration;

/// The guests' wall clock at virtual time zero, in seconds since 1970: 2030-01-01T00:00:00Z.
pub const START_UNIX_SECONDS: u64 = 1_893_456_000;

/// The settings of one run.
#[derive(Clone, Debug)]
pub struct Config {
    /// Seeds the guests' random bytes and, with `shuffle_threads`, the order of their threads.
    pub seed: u64,
    /// Added to the guests' clocks, but not to the supervisor's. At most a year.
    pub start_offset: Duration,
    /// Taken off the guests' clocks, for a process that is saved before the runs of its copies begin. Under 1,000 s.
    pub head_start: Duration,
    /// Lets the seed pick the next thread among those that can run. Otherwise the one that has waited longest runs.
    pub shuffle_threads: bool,
    /// Gives files that change during the run virtual times. It costs a stop for each `stat`.
    pub virtual_file_times: bool,
    /// Lets guests finish calls whose result is certain without a stop. That changes nothing but the cost of a run.
    pub shortcuts: bool,
    /// The stops within one virtual second after which a run ends with [`Error::Loops`].
    pub max_stops_per_second: u64,
    /// The CPU time without a stop after which a run ends with [`Error::Computes`].
    pub watchdog: Duration,
}

impl Default for Config {
    fn default() -> Self {
        Config {
            seed: 0,
            start_offset: Duration::ZERO,
            head_start: Duration::ZERO,
            shuffle_threads: false,
            virtual_file_times: false,
            shortcuts: true,
            max_stops_per_second: 500_000,
            watchdog: Duration::from_secs(10),
        }
    }
}

/// A program to start.
#[derive(Debug, Default)]
pub struct Program {
    /// The program and its arguments. A name without a slash is looked up in the `PATH` of `env`.
    pub command: Vec<OsString>,
    /// Its whole environment: nothing is inherited.
    pub env: Vec<(OsString, OsString)>,
    /// Its working directory, if not ours.
    pub cwd: Option<PathBuf>,
    /// Its stdin, stdout and stderr; `None` passes ours on. Our copies are closed once it has started.
    pub stdio: [Option<OwnedFd>; 3],
    /// The 127.x.y.z address that it connects from, and listens on when it asks for any address.
    pub address: Option<Ipv4Addr>,
}

impl Program {
    /// The guest's own limit on clock readings in one turn, from its environment.
    pub(super) fn clock_reads(&self) -> Result<Option<u64>, Error> {
        const VARIABLE: &str = "LOCKSTRIDE_CLOCK_READS";
        let Some((_, value)) = self.env.iter().find(|(name, _)| name == VARIABLE) else { return Ok(None) };
        let reads = value.to_str().and_then(|text| text.parse().ok()).filter(|reads| (2..=1000).contains(reads));
        reads.map(Some).ok_or_else(|| Error::Spawn {
            program: self.command.first().cloned().unwrap_or_default(),
            source: io::Error::other(format!("{VARIABLE} must be a number from 2 to 1000")),
        })
    }
}

/// A spawned program with all of its descendants. Guests are numbered from 0 in the order of their start.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct GuestId(pub usize);

/// One of the caller's descriptors, and what it is waiting for. An error or a hang-up always counts as ready.
#[derive(Clone, Copy, Debug)]
pub struct Watch<'a> {
    pub fd: BorrowedFd<'a>,
    pub read: bool,
    pub write: bool,
}

/// Why `run_until` returned. In each case no guest thread is running.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Outcome {
    /// The clock is at the deadline, every guest timer up to and including it has fired, and nothing watched is ready.
    Deadline,
    /// The watched descriptors at these indices are ready.
    Ready(Vec<usize>),
    /// A guest's first process has ended. Its descendants run on until the guest is killed. Reported once, and only
    /// when nothing watched is ready, so that its last output is read first.
    Exited(GuestId, ExitStatus),
    /// There was no deadline, and no guest has a timer.
    Idle,
}

/// Why a run cannot go on.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    /// The program is missing or cannot be executed.
    #[error("cannot start {program:?}: {source}")]
    Spawn { program: OsString, source: io::Error },
    /// The guest reached [`Config::max_stops_per_second`]. This replays.
    #[error("loops without letting time pass: thread {thread:?} was running after {stops} stops in one virtual second")]
    Loops { guest: GuestId, thread: String, stops: u64 },
    /// The guest reached [`Config::watchdog`]. This depends on the machine's speed.
    #[error("computes without a system call that waits: thread {thread:?} used {limit:?} of CPU time in one go")]
    Computes { guest: GuestId, thread: String, limit: Duration },
    /// The sandbox itself failed, which is no fault of a guest.
    #[error("cannot {action}: {source}")]
    System { action: &'static str, source: io::Error },
}

/// Says what the sandbox was doing when a call of its own failed.
pub(super) trait Doing<T> {
    fn doing(self, action: &'static str) -> Result<T, Error>;
}

impl<T, E: Into<io::Error>> Doing<T> for Result<T, E> {
    fn doing(self, action: &'static str) -> Result<T, Error> {
        self.map_err(|source| Error::System { action, source: source.into() })
    }
}
