//! Starts a program as a tracee under the filter.

use super::api::{Doing, Error, Program};
use super::isolation::fork_any;
use super::sys;
use super::tracee::Tid;
use nix::errno::Errno;
use nix::sys::personality::{self, Persona};
use nix::sys::ptrace::{self, Options};
use nix::sys::signal::SigSet;
use nix::unistd::{Pid, dup2_stderr, dup2_stdin, dup2_stdout, execve, setpgid, setsid};
use rustix::io::{ReadWriteFlags, preadv2};
use rustix::process::{
    PidfdFlags, PidfdGetfdFlags, TimeStampCounterReadability, pidfd_getfd, pidfd_open,
    set_time_stamp_counter_readability,
};
use std::ffi::{CString, OsStr};
use std::fs::File;
use std::io::{self, IoSliceMut, IsTerminal, Read, Write};
use std::os::fd::{AsRawFd, OwnedFd};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::net::UnixStream;
use std::path::{Path, PathBuf};

const FOLLOW: Options = Options::PTRACE_O_TRACECLONE
    .union(Options::PTRACE_O_TRACEFORK)
    .union(Options::PTRACE_O_TRACEVFORK)
    .union(Options::PTRACE_O_TRACEEXEC)
    .union(Options::PTRACE_O_TRACESECCOMP)
    .union(Options::PTRACE_O_TRACESYSGOOD)
    .union(Options::PTRACE_O_EXITKILL);

/// Returns the new process, which is on its way to its exec stop, and its listener if `listen` is set.
pub fn launch(program: Program, filter: &[libc::sock_filter], listen: bool) -> Result<(Tid, Option<OwnedFd>), Error> {
    let name = program.command.first().cloned().unwrap_or_default();
    let cannot_start = |source| Error::Spawn { program: name.clone(), source };
    let image = Image::of(&program).map_err(cannot_start)?;
    let (line, childs_line) = UnixStream::pair().doing("create a socket pair")?;
    let directory = program.cwd.clone().unwrap_or_default();
    let child = fork_any(move || become_guest(&program, &image, filter, listen, childs_line)).doing("fork")?;
    let tid = Tid(child.id() as i32);

    let attach = || {
        let next_report = || hear(&line).doing("hear from a guest");
        let in_directory =
            |errno: Errno| io::Error::other(format!("working directory {directory:?}: {}", errno.desc()));
        next_report()?.map_err(|errno| cannot_start(in_directory(errno)))?;
        let listener = next_report()?.doing("install a seccomp filter")?;
        ptrace::seize(tid.pid(), FOLLOW).doing("trace a process with ptrace")?;
        let copy = listen.then(|| borrow(&open_process(tid)?, listener)).transpose();
        let copy = copy.doing("copy a descriptor with pidfd_getfd")?;
        (&line).write_all(&[0]).doing("release a guest")?;
        // A successful exec closes the line.
        match next_report() {
            Ok(Err(errno)) => Err(cannot_start(errno.into())),
            _ => Ok(copy),
        }
    };
    let attached = attach();
    if attached.is_err() {
        child.kill();
        while nix::sys::wait::waitpid(tid.pid(), None).is_ok() {}
    }
    Ok((tid, attached?))
}

pub fn open_process(pid: Tid) -> io::Result<OwnedFd> {
    Ok(pidfd_open(rustix::process::Pid::from_raw(pid.0).ok_or(Errno::ESRCH)?, PidfdFlags::empty())?)
}

/// Our own descriptor for one of a process's open files.
pub fn borrow(process: &OwnedFd, fd: i32) -> io::Result<OwnedFd> {
    if fd < 0 { Err(Errno::EBADF.into()) } else { Ok(pidfd_getfd(process, fd, PidfdGetfdFlags::empty())?) }
}

/// The arguments of `execve`.
struct Image {
    path: CString,
    args: Vec<CString>,
    env: Vec<CString>,
}

impl Image {
    fn of(program: &Program) -> io::Result<Image> {
        let c_string = |text: &OsStr| CString::new(text.as_bytes());
        let variable = |(name, value): &(_, _)| {
            CString::new([name, value].map(|text: &std::ffi::OsString| text.as_bytes()).join(&b'='))
        };
        Ok(Image {
            path: c_string(locate(program)?.as_os_str())?,
            args: program.command.iter().map(|arg| c_string(arg)).collect::<Result<_, _>>()?,
            env: program.env.iter().map(variable).collect::<Result<_, _>>()?,
        })
    }
}

fn locate(program: &Program) -> io::Result<PathBuf> {
    let name = program.command.first().ok_or(Errno::ENOENT)?;
    if name.as_bytes().contains(&b'/') {
        return Ok(name.into());
    }
    let path =
        program.env.iter().find(|(name, _)| name == "PATH").map_or("/usr/bin:/bin".as_ref(), |(_, path)| &**path);
    let runnable = |file: &PathBuf| {
        let file = program.cwd.as_deref().unwrap_or(Path::new("")).join(file);
        file.is_file() && rustix::fs::access(file, rustix::fs::Access::EXEC_OK).is_ok()
    };
    Ok(std::env::split_paths(path).map(|directory| directory.join(name)).find(runnable).ok_or(Errno::ENOENT)?)
}

/// The child's side. It reports on each step, and returns only if one fails.
fn become_guest(program: &Program, image: &Image, filter: &[libc::sock_filter], listen: bool, line: UnixStream) -> i32 {
    let report = |result: nix::Result<i32>| {
        let _ = (&line).write_all(&result.unwrap_or_else(|errno| -(errno as i32)).to_ne_bytes());
        result
    };
    let steps = || {
        report(settle_in(program).map(|()| 0))?;
        let listener = confine(filter, listen);
        report(listener.as_ref().map(|fd| fd.as_ref().map_or(0, AsRawFd::as_raw_fd)).map_err(|&errno| errno))?;
        listener.as_ref().map_err(|&errno| errno)?;
        // Waits until the listener has been copied. `read` is trapped by now; this way to read is not.
        let (mut go, here) = ([0], u64::MAX);
        let _ = preadv2(&line, &mut [IoSliceMut::new(&mut go)], here, ReadWriteFlags::empty());
        report(execve(&image.path, &image.args, &image.env).map(|_| 0))
    };
    i32::from(steps().is_err())
}

fn settle_in(program: &Program) -> nix::Result<()> {
    let [stdin, stdout, stderr] = &program.stdio;
    // In a group of its own, a guest that signals its process group cannot hit us. A new session also keeps it from our
    // terminal, but the scheduler then gives it a queue of its own, which makes each stop dearer.
    if File::open("/dev/tty").is_err() {
        setpgid(Pid::from_raw(0), Pid::from_raw(0))?;
    } else if stdin.is_some() || !io::stdin().is_terminal() {
        setsid()?;
    }
    stdin.iter().try_for_each(dup2_stdin)?;
    stdout.iter().try_for_each(dup2_stdout)?;
    stderr.iter().try_for_each(dup2_stderr)?;
    program.cwd.iter().try_for_each(nix::unistd::chdir)
}

fn confine(filter: &[libc::sock_filter], listen: bool) -> nix::Result<Option<OwnedFd>> {
    sys::drop_inheritance();
    SigSet::empty().thread_set_mask()?;
    // Containers often forbid this. Addresses then vary, which few programs notice.
    let _ = personality::set(Persona::ADDR_NO_RANDOMIZE);
    set_time_stamp_counter_readability(TimeStampCounterReadability::RaiseSIGSEGV)
        .map_err(|errno| Errno::from_raw(errno.raw_os_error()))?;
    nix::sys::prctl::set_no_new_privs()?;
    sys::install_filter(filter, listen)
}

fn hear(mut line: &UnixStream) -> io::Result<nix::Result<i32>> {
    let mut bytes = [0; 4];
    line.read_exact(&mut bytes)?;
    let value = i32::from_ne_bytes(bytes);
    Ok(if value < 0 { Err(Errno::from_raw(-value)) } else { Ok(value) })
}
