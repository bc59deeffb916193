//! The API is final; the bodies follow in the next commit.
#![allow(unused)]
mod api;
use crate::{Escapes, Level};
pub use api::*;
pub use nix::sys::signal::Signal;
use std::{ffi::OsString, io, process::ExitStatus, time::Duration};

/// Runs `$hook`, a `fn()`, before `main` in every executable that links the calling crate.
/// SIGPIPE is not yet ignored at that point.
#[macro_export]
macro_rules! before_main {
    ($hook:path) => {
        const _: () = {
            extern "C" fn run() {
                $hook()
            }
            #[used]
            #[allow(unsafe_code)]
            #[unsafe(link_section = ".init_array")]
            static HOOK: extern "C" fn() = run;
        };
    };
}

pub(crate) fn try_level(_: Level) -> Result<(), String> {
    Err("the supervisor is not built yet".into())
}

/// A process made by [`fork`].
pub struct Child(i32);
impl Child {
    pub fn id(&self) -> u32 {
        todo!()
    }
    /// Kills it, and with it any sandbox that it entered. It must still be waited for.
    pub fn kill(&self) {
        todo!()
    }
    /// Waits for its end.
    pub fn wait(self) -> io::Result<ExitStatus> {
        todo!()
    }
}

/// Runs `body` in a child process, which exits with the code that it returns and is killed if this process dies.
/// Fails if this process has more than one thread.
pub fn fork(body: impl FnOnce() -> i32) -> io::Result<Child> {
    todo!()
}

/// Proof that this process has entered the sandbox.
pub struct Sandbox(Level);

/// Pins this process to the `cpu`th of the CPUs that it may use (counting round), or with `None` to the one it is on.
/// At the full level it then enters fresh namespaces and **returns in a new process**, their pid 1, while the caller's
/// process waits and exits as that one does. Open sockets after this call. The process must have one thread.
pub fn enter(level: Level, cpu: Option<usize>) -> Result<Sandbox, Error> {
    todo!()
}

/// Runs guests on a virtual clock that starts at zero. It reaps every child of this process and blocks SIGCHLD.
/// Dropping it kills all guests.
pub struct Supervisor(());
impl Supervisor {
    pub fn new(sandbox: Sandbox, config: Config) -> Result<Self, Error> {
        todo!()
    }
    /// The virtual time.
    pub fn now(&self) -> Duration {
        todo!()
    }
    /// Starts a program, which first runs in the next `run_until`.
    pub fn spawn(&mut self, program: Program) -> Result<GuestId, Error> {
        todo!()
    }
    /// Ends all of a guest's processes before it returns. No `Outcome::Exited` follows.
    pub fn kill(&mut self, guest: GuestId) -> Result<(), Error> {
        todo!()
    }
    /// Sends a signal to a guest's first process.
    pub fn signal(&mut self, guest: GuestId, signal: Signal) {
        todo!()
    }
    /// Keeps a guest's threads from running while time passes.
    pub fn pause(&mut self, guest: GuestId) {
        todo!()
    }
    pub fn resume(&mut self, guest: GuestId) {
        todo!()
    }
    /// Runs the guests and moves the clock, never past `deadline`. Whenever all guests are quiet, and before the
    /// clock moves, it returns if anything in `watched` is ready or a guest has exited. Readiness is level-triggered.
    /// Set `TCP_NODELAY` on your own sockets, and at the reduced level `TCP_QUICKACK` after each read.
    pub fn run_until(&mut self, deadline: Option<Duration>, watched: &[Watch<'_>]) -> Result<Outcome, Error> {
        todo!()
    }
    /// When the next guest timer is due.
    pub fn next_deadline(&self) -> Option<Duration> {
        todo!()
    }
    /// The CPU time of this process and of all guests, live or not.
    pub fn cpu_time(&self) -> Duration {
        todo!()
    }
    pub fn escapes(&self) -> Escapes {
        todo!()
    }
    /// How often guests have stopped for the supervisor.
    pub fn stops(&self) -> u64 {
        todo!()
    }
}

/// Runs one command on virtual time with our stdio, environment and directory, and returns its exit code (128 plus
/// the signal if one ended it). Escapes are noted on stderr. It calls [`enter`], so the process must have one thread,
/// and should exit with the code once this returns.
pub fn exec(level: Level, command: Vec<OsString>, seed: u64) -> Result<u8, Error> {
    todo!()
}
