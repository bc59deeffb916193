//! Child processes and namespaces. None of it needs privileges.

use super::api::{Config, Doing, Error, Program};
use super::supervisor::Supervisor;
use super::{loopback, sys};
use crate::{Level, ORDINARY_ID};
use nix::mount::{MsFlags, mount};
use nix::sched::{CloneFlags, CpuSet, sched_getaffinity, sched_getcpu, sched_setaffinity, unshare};
use nix::sys::personality::{self, Persona};
use nix::sys::prctl::set_pdeathsig;
use nix::sys::signal::{Signal, kill};
use nix::unistd::{Pid, getgid, getpid, getppid, getuid, sethostname};
use rustix::process::{WaitOptions, waitpid};
use std::io::{self, Read, Write};
use std::os::unix::process::ExitStatusExt;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::path::Path;
use std::process::ExitStatus;

/// A process made by [`fork`].
#[derive(Debug)]
pub struct Child(i32);

impl Child {
    pub fn id(&self) -> u32 {
        self.0 as u32
    }

    /// Kills it, and with it any sandbox that it entered. It must still be waited for.
    pub fn kill(&self) {
        let _ = kill(Pid::from_raw(self.0), Signal::SIGKILL);
    }

    /// Waits for its end.
    pub fn wait(self) -> io::Result<ExitStatus> {
        let pid = rustix::process::Pid::from_raw(self.0);
        let ended = rustix::io::retry_on_intr(|| waitpid(pid, WaitOptions::empty()))?;
        ended.map(|(_, status)| ExitStatus::from_raw(status.as_raw())).ok_or_else(|| io::ErrorKind::NotFound.into())
    }
}

/// Runs `body` in a child process, which exits with the code that it returns and is killed if this process dies.
/// Fails if this process has more than one thread.
pub fn fork(body: impl FnOnce() -> i32) -> io::Result<Child> {
    if std::fs::read_dir("/proc/self/task")?.count() > 1 {
        return Err(io::Error::other("a process with several threads cannot fork safely"));
    }
    fork_any(body)
}

/// As [`fork`], for a `body` that takes no lock which another thread may hold.
pub(super) fn fork_any(body: impl FnOnce() -> i32) -> io::Result<Child> {
    const PANICKED: i32 = 101;
    let parent = getpid();
    if let Some(pid) = sys::fork()? {
        return Ok(Child(pid));
    }
    if set_pdeathsig(Signal::SIGKILL).is_err() || getppid() != parent {
        sys::exit(1);
    }
    sys::exit(catch_unwind(AssertUnwindSafe(body)).unwrap_or(PANICKED))
}

/// A shell's way to give an exit status as one number.
pub(super) fn exit_code(status: ExitStatus) -> u8 {
    status.code().or(status.signal().map(|signal| 128 + signal)).unwrap_or(1) as u8
}

/// Proof that this process has entered the sandbox.
#[derive(Debug)]
pub struct Sandbox {
    pub(super) level: Level,
}

impl Sandbox {
    /// Covers an existing directory with an empty one in memory that only this sandbox sees, so that every run can
    /// have a fresh directory at the same path. Only the full level can do this.
    pub fn private_dir(&self, path: &Path) -> Result<(), Error> {
        const ACTION: &str = "mount a private directory";
        if self.level != Level::Full {
            return Err(io::ErrorKind::Unsupported).doing(ACTION);
        }
        mount(Some("tmpfs"), path, Some("tmpfs"), MsFlags::MS_NOSUID | MsFlags::MS_NODEV, Some("mode=700"))
            .doing(ACTION)
    }
}

/// Pins this process to the `cpu`th of the CPUs that it may use (counting round), or with `None` to the one it is on.
/// At the full level it then enters fresh namespaces and **returns in a new process**, their pid 1, while the caller's
/// process waits and exits as that one does. Open sockets after this call. The process must have one thread.
pub fn enter(level: Level, cpu: Option<usize>) -> Result<Sandbox, Error> {
    enter_seen_as(level, cpu, |id| id)
}

/// As [`enter`], but in the namespaces of the full level root appears as an ordinary user, who owns root's files.
pub fn enter_as_ordinary_user(level: Level, cpu: Option<usize>) -> Result<Sandbox, Error> {
    enter_seen_as(level, cpu, |id| if id == 0 { ORDINARY_ID } else { id })
}

fn enter_seen_as(level: Level, cpu: Option<usize>, seen_as: fn(u32) -> u32) -> Result<Sandbox, Error> {
    if level == Level::None {
        return Err(io::ErrorKind::Unsupported).doing("run on virtual time without the sandbox");
    }
    pin(cpu).doing("pin the sandbox to one CPU")?;
    if level == Level::Full {
        enter_namespaces(seen_as)?;
    }
    Ok(Sandbox { level })
}

fn pin(choice: Option<usize>) -> nix::Result<()> {
    let us = Pid::from_raw(0);
    let allowed = sched_getaffinity(us)?;
    let cpus: Vec<usize> = (0..CpuSet::count()).filter(|&cpu| allowed.is_set(cpu) == Ok(true)).collect();
    let mut only = CpuSet::new();
    only.set(choice.map_or_else(sched_getcpu, |choice| Ok(cpus[choice % cpus.len()]))?)?;
    sched_setaffinity(us, &only)
}

fn enter_namespaces(seen_as: fn(u32) -> u32) -> Result<(), Error> {
    let (uid, gid) = (getuid(), getgid());
    let namespaces = CloneFlags::CLONE_NEWUSER
        | CloneFlags::CLONE_NEWPID
        | CloneFlags::CLONE_NEWNS
        | CloneFlags::CLONE_NEWIPC
        | CloneFlags::CLONE_NEWUTS
        | CloneFlags::CLONE_NEWNET;
    unshare(namespaces).doing("create user namespaces")?;
    let map = |id| format!("{} {id} 1", seen_as(id));
    let maps = [("setgroups", "deny".into()), ("uid_map", map(uid.as_raw())), ("gid_map", map(gid.as_raw()))];
    for (file, text) in maps {
        std::fs::write(format!("/proc/self/{file}"), text).doing("map our user into a user namespace")?;
    }

    // The new process cannot see its parent's id, so this pipe tells it whether the parent died early.
    let (lifeline, held_by_parent) = io::pipe().doing("create a pipe")?;
    if let Some(inner) = sys::fork().doing("start the sandbox's first process")? {
        sys::exit(Child(inner).wait().map_or(1, exit_code).into());
    }
    set_pdeathsig(Signal::SIGKILL).doing("tie the sandbox to its parent")?;
    drop(held_by_parent);
    if super::wait::is_ready(&lifeline, rustix::event::PollFlags::IN, std::time::Duration::ZERO) {
        sys::exit(1);
    }

    let flags = MsFlags::MS_NOSUID | MsFlags::MS_NODEV | MsFlags::MS_NOEXEC;
    mount(Some("proc"), "/proc", Some("proc"), flags, None::<&str>).doing("mount /proc in a user namespace")?;
    sethostname("localhost").doing("set the host name in a user namespace")?;
    loopback::bring_up().doing("set up loopback in a network namespace")
}

/// Turns address randomisation off for this thread's children, and back on.
pub(crate) fn try_fixed_addresses() -> Result<(), String> {
    personality::set(Persona::ADDR_NO_RANDOMIZE).and_then(personality::set).map(drop).map_err(|errno| {
        format!("cannot turn off address randomisation, so some programs may not repeat: {}", io::Error::from(errno))
    })
}

/// Takes a program up to its first instruction at this level, in a child process.
pub(crate) fn try_level(level: Level) -> Result<(), String> {
    let trial = || {
        let mut supervisor = Supervisor::new(enter(level, None)?, Config::default())?;
        supervisor.spawn(Program { command: vec!["/proc/self/exe".into()], ..Program::default() }).map(drop)
    };
    let outcome = || -> io::Result<(ExitStatus, String)> {
        let (mut reader, mut writer) = io::pipe()?;
        let child = fork_any(move || {
            let result = trial();
            let complaint = result.as_ref().err().map(Error::to_string).unwrap_or_default();
            i32::from(writeln!(writer, "{complaint}").is_err() || result.is_err())
        })?;
        let status = child.wait()?;
        // Another thread's child may have inherited the pipe, so its end is not worth waiting for.
        rustix::io::ioctl_fionbio(&reader, true)?;
        let mut complaint = Vec::new();
        let _ = reader.read_to_end(&mut complaint);
        Ok((status, String::from_utf8_lossy(&complaint).trim().into()))
    };
    match outcome() {
        Ok((status, _)) if status.success() => Ok(()),
        Ok((status, complaint)) if complaint.is_empty() => {
            Err(format!("a trial of the {level} level ended with {status}"))
        }
        Ok((_, complaint)) => Err(complaint),
        Err(error) => Err(format!("cannot start a trial of the sandbox: {error}")),
    }
}
