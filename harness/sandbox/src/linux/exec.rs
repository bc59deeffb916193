//! Runs one command on virtual time, connected to our own streams.

use super::api::{Config, Error, Outcome, Program};
use super::isolation::{enter, exit_code};
use super::supervisor::Supervisor;
use super::wait::is_ready;
use crate::Level;
use rustix::event::PollFlags;
use std::ffi::OsString;
use std::io::{self, IsTerminal};
use std::time::Duration;

/// How long the clock stands still for a pipe that a guest reads and that brings nothing.
const PIPE_PATIENCE: Duration = Duration::from_secs(1);
/// How often we look for news from outside while the guests have nothing to do.
const IDLE_POLL: Duration = Duration::from_millis(10);
/// The CPU time after which a thread that never stops is paused, in case it waits for another.
const TIME_SLICE: Duration = Duration::from_secs(2);

/// Runs one command on virtual time with our stdio, environment and directory, and returns its exit code (128 plus
/// the signal if one ended it). Escapes are noted on stderr. It calls [`enter`], so the process must have one thread,
/// and should exit with the code once this returns.
pub fn exec(level: Level, command: Vec<OsString>, seed: u64) -> Result<u8, Error> {
    let config = Config {
        seed,
        virtual_file_times: true,
        max_stops_per_second: u64::MAX,
        watchdog: TIME_SLICE,
        ..Config::default()
    };
    let mut supervisor = Supervisor::new(enter(level, None)?, config)?;
    supervisor.preempt = true;
    supervisor.spawn(Program { command, env: std::env::vars_os().collect(), ..Program::default() })?;

    let mut input = Input { patient: true, readable_at: None };
    let status = loop {
        let deadline = input.next_deadline(&supervisor);
        match supervisor.run_until(deadline, &[])? {
            Outcome::Exited(_, status) => break status,
            Outcome::Idle => {
                std::thread::sleep(IDLE_POLL);
                supervisor.notice_signals();
            }
            Outcome::Deadline | Outcome::Ready(_) => {}
        }
    };
    let escapes = supervisor.escapes();
    if escapes.total() > 0 {
        eprintln!(
            "lockstride: this run may not repeat: {} pre-emptions, {} unknown waits and {} timers on real time",
            escapes.preemptions, escapes.unknown_waits, escapes.real_timers
        );
    }
    Ok(exit_code(status))
}

/// Holds the clock back for stdin, which arrives in real time.
struct Input {
    /// False once a pipe has kept us waiting in vain, or nothing more can come.
    patient: bool,
    /// The virtual time at which we last found input, and the stops up to then.
    readable_at: Option<(Duration, u64)>,
}

impl Input {
    /// How far the clock may go next. This waits, in real time, while a guest waits for stdin.
    fn next_deadline(&mut self, supervisor: &Supervisor) -> Option<Duration> {
        let (stdin, now) = (io::stdin(), supervisor.now());
        let file = rustix::fs::fstat(&stdin).ok().filter(|_| self.patient)?;
        let is_stream = matches!(file.st_mode & libc::S_IFMT, libc::S_IFIFO | libc::S_IFSOCK);
        let is_complete = is_ready(&stdin, PollFlags::RDHUP, Duration::ZERO);
        if !(is_stream || stdin.is_terminal()) || is_complete {
            self.patient = false;
            return None;
        }
        // Guests that have not run yet have no timers, and must not be run past their first wait.
        let Some(next) = supervisor.next_deadline() else {
            if supervisor.stops() > 0 {
                std::thread::sleep(IDLE_POLL);
            }
            return Some(now);
        };
        if next == now || !supervisor.waits_for_file(&file) {
            return Some(next);
        }
        if !is_ready(&stdin, PollFlags::IN, if is_stream { PIPE_PATIENCE } else { next - now }) {
            self.patient = !is_stream;
            return Some(next);
        }
        // Input that nobody took at the last offer must not hold the clock for ever.
        let offer = Some((now, supervisor.stops()));
        Some(if std::mem::replace(&mut self.readable_at, offer) == offer { next } else { now })
    }
}
