//! Saves a process whose threads all wait, so that any number of guests, in any sandbox, can start as copies of it.
//!
//! Its private memory goes into a file, each page at the offset that equals its address. A copy executes the same
//! program and, before the first instruction, maps that file copy-on-write over itself and makes the other threads.
//! Each thread then repeats the call in which it was waiting. Unlike the children of a `fork`, copies share no
//! namespace, descriptor or supervisor with the original, so one leaves nothing behind for the next.

mod descriptors;
mod memory;
mod script;
mod threads;

use self::script::Script;
use self::threads::SavedThread;
use super::api::{Doing, Error, GuestId, Program};
use super::clock::SCRATCH_ADDRESS;
use super::supervisor::Supervisor;
use super::tracee::{Call, Tid, field};
use serde::{Deserialize, Serialize};
use std::fs::File;
use std::io;
use std::os::fd::AsRawFd;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

/// The path of the folder that [`Supervisor::lend_folder`] gave a process. Each copy may have its own.
pub const LENT_FOLDER: &str = "/proc/self/fd/60";
const LENT_FOLDER_FD: u64 = 60;
/// What a process that has only its three streams gets when it opens a file.
const FIRST_FD: u64 = 3;

/// With its memory file, all that is needed to make a copy of a process.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Snapshot {
    executable: PathBuf,
    /// Where the kernel put the stack and the vDSO, which a copy cannot move.
    landmarks: Vec<u64>,
    script_length: u64,
    /// The first is the one whose id is the process's.
    threads: Vec<SavedThread>,
}

impl Supervisor {
    /// Writes the guest's memory into the empty file `memory`, and ends the guest. It must be a single process that is
    /// waiting for its stdin, and holds nothing that its copies would share. Only the full level can do this.
    pub fn save(&mut self, guest: GuestId, memory: &File) -> Result<Snapshot, Error> {
        let saved = self.sole_process(guest).and_then(|pid| self.save_process(pid, memory));
        self.kill(guest)?;
        saved.doing("save the process")
    }

    /// Starts a copy, as [`Supervisor::spawn`] starts a program. The command of `program` is not used.
    pub fn restore(&mut self, snapshot: &Snapshot, memory: &File, program: Program) -> Result<GuestId, Error> {
        let guest = self.spawn(Program { command: vec![snapshot.executable.clone().into()], ..program })?;
        let restored = self.sole_process(guest).and_then(|pid| self.restore_process(pid, snapshot, memory));
        if restored.is_err() {
            self.kill(guest)?;
        }
        restored.map(|()| guest).doing("start a copy of the saved process")
    }

    /// Lets a guest that has not run yet reach `folder` as [`LENT_FOLDER`].
    pub fn lend_folder(&mut self, guest: GuestId, folder: &Path) -> Result<(), Error> {
        let mut lend = || {
            let pid = self.sole_process(guest)?;
            let fd = self.open_in(pid, folder)?;
            self.make_call(pid, libc::SYS_dup2, [fd, LENT_FOLDER_FD])?;
            self.make_call(pid, libc::SYS_close, [fd]).map(drop)
        };
        lend().doing("lend a folder to a guest")
    }

    fn sole_process(&self, guest: GuestId) -> io::Result<Tid> {
        let mut own = self.processes.iter().filter(|(_, process)| process.guest == guest);
        match (own.next(), own.next()) {
            (Some((&pid, _)), None) if self.guests[guest.0].root == Some(pid) => Ok(pid),
            _ => Err(refusal("it is not a single process")),
        }
    }

    fn save_process(&mut self, pid: Tid, memory: &File) -> io::Result<Snapshot> {
        if !self.processes[&pid].timers.is_empty() {
            return Err(refusal("it has set a timer"));
        }
        let threads = self.save_threads(pid)?;
        let mut script = Script::default();
        script.call(libc::SYS_brk, [self.make_call(pid, libc::SYS_brk, [0])?]);
        memory::save(pid, memory, &mut script)?;
        script.call(libc::SYS_close, [FIRST_FD]);
        self.save_settings(pid, &mut script)?;
        descriptors::save(pid, &mut script)?;
        Ok(Snapshot {
            executable: std::fs::read_link(format!("/proc/{}/exe", pid.0))?,
            landmarks: memory::landmarks(pid),
            script_length: script.write_to(memory)?,
            threads,
        })
    }

    /// The actions for signals, and the limit on descriptors, which runtimes raise.
    fn save_settings(&mut self, pid: Tid, script: &mut Script) -> io::Result<()> {
        let status = pid.proc_text("status");
        let set = |name| field(&status, name).and_then(|digits| u64::from_str_radix(digits, 16).ok()).unwrap_or(0);
        let changed = set("SigCgt") | set("SigIgn");
        for signal in (1..=64).filter(|signal| changed >> (signal - 1) & 1 == 1) {
            self.make_call(pid, libc::SYS_rt_sigaction, [signal, 0, SCRATCH_ADDRESS, 8])?;
            let action = script.data(&pid.read_bytes::<32>(SCRATCH_ADDRESS)?);
            script.call(libc::SYS_rt_sigaction, [signal, action, 0, 8]);
        }
        let resource = u64::from(libc::RLIMIT_NOFILE);
        self.make_call(pid, libc::SYS_getrlimit, [resource, SCRATCH_ADDRESS])?;
        let limit = script.data(&pid.read_bytes::<16>(SCRATCH_ADDRESS)?);
        script.call(libc::SYS_setrlimit, [resource, limit]);
        Ok(())
    }

    fn restore_process(&mut self, pid: Tid, snapshot: &Snapshot, memory: &File) -> io::Result<()> {
        if memory::landmarks(pid) != snapshot.landmarks {
            return Err(refusal("addresses are randomised"));
        }
        let path = format!("/proc/{}/fd/{}", std::process::id(), memory.as_raw_fd());
        if self.open_in(pid, path.as_ref())? != FIRST_FD {
            return Err(refusal("it lacks one of its streams"));
        }
        self.run_script(pid, snapshot.script_length)?;
        self.restore_threads(pid, &snapshot.threads)
    }

    fn open_in(&mut self, tid: Tid, path: &Path) -> io::Result<u64> {
        tid.write(SCRATCH_ADDRESS, &[path.as_os_str().as_bytes(), &[0]].concat())?;
        self.make_call(tid, libc::SYS_open, [SCRATCH_ADDRESS, libc::O_RDONLY as u64])
    }

    /// Has a held thread make a call that must succeed.
    fn make_call<const N: usize>(&mut self, tid: Tid, number: i64, arguments: [u64; N]) -> io::Result<u64> {
        let result = self.inject(tid, Call::new(number, arguments)).ok_or_else(killed)?;
        u64::try_from(result).map_err(|_| io::Error::from_raw_os_error(-result as i32))
    }
}

fn refusal(reason: impl Into<String>) -> io::Error {
    io::Error::other(reason.into())
}

fn killed() -> io::Error {
    refusal("it was killed")
}
