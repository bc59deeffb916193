//! The worker's side.

use std::fs::File;
use std::io::{self, BufReader};
use std::os::fd::AsFd;
use std::os::unix::net::UnixStream;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use lockstride_engine::host::{Action, Arrival, HostError};
use lockstride_engine::{Host, Program};
use lockstride_models::Time;
use lockstride_sandbox::{Level, before_main, enter_as_ordinary_user, fork};
use rustix::event::{PollFd, PollFlags, poll};
use rustix::thread::{sched_getaffinity, sched_setaffinity};

use super::WORKER_VARIABLE;
use super::messages::{Request, Start, Warm, Woken, receive, send};
use super::virtual_time::VirtualTime;
use super::warm_up::{WARM_UP_TIME, warm_up};
use crate::Doing;
use crate::clock::Clock;
use crate::local::LocalHost;
use crate::real_time::RealTime;
use crate::sockets::{Ports, Sockets};

/// Covered with an empty file system in each run, so that homes have the same paths every time. Unlike `/tmp`, it
/// holds nothing that a program may need.
const PRIVATE_FOLDER: &str = "/dev/shm";
/// Arrivals are handed over after this many turns even if more are coming, which bounds their memory.
const MOST_TURNS_TO_SETTLE: usize = 16;

before_main!(work_if_asked);

fn work_if_asked() {
    if std::env::var_os(WORKER_VARIABLE).is_some() {
        // The job sees the socket close, and reports it if a run was under way.
        let _ = work();
        std::process::exit(0);
    }
}

/// Serves runs until the job is gone or one of them dies.
fn work() -> io::Result<()> {
    // Unlike an ignored or blocked signal, a handler is not passed on to programs.
    signal_hook::flag::register(signal_hook::consts::SIGPIPE, Arc::default())?;
    let line = UnixStream::from(io::stdin().as_fd().try_clone_to_owned()?);
    loop {
        let start: Start = receive(&line)?;
        let (run_ended, held_by_run) = io::pipe()?;
        let run = fork(|| {
            let _held = held_by_run;
            i32::from(serve_run(&line, start).is_err())
        })?;
        let mut hang_ups = [PollFd::new(&line, PollFlags::empty()), PollFd::new(&run_ended, PollFlags::empty())];
        rustix::io::retry_on_intr(|| poll(&mut hang_ups, None))?;
        if !hang_ups[0].revents().is_empty() || !run.wait()?.success() {
            return Ok(());
        }
    }
}

fn serve_run(line: &UnixStream, start: Start) -> io::Result<()> {
    let prepared = prepare(start);
    send(line, &prepared.as_ref().map(drop))?;
    match prepared {
        Ok(Prepared::RealTime(host)) => answer(line, *host, |_, _| Ok(Time::ZERO)),
        Ok(Prepared::VirtualTime(host)) => answer(line, *host, settle),
        Ok(Prepared::WarmUp(host, program, memory)) => {
            send(line, &Ok::<_, HostError>(warm_up(*host, program, &memory)))
        }
        Err(_) => Ok(()),
    }
}

enum Prepared {
    RealTime(Box<LocalHost<RealTime>>),
    VirtualTime(Box<LocalHost<VirtualTime>>),
    WarmUp(Box<LocalHost<VirtualTime>>, Program, File),
}

fn prepare(start: Start) -> Result<Prepared, HostError> {
    let Start { level, settings, cpu, homes, warm } = start;
    rustix::process::setsid().doing("leave the terminal")?;
    // The job's files cannot be reached from inside the sandbox.
    let open = |warm: &Warm| File::options().read(true).write(warm.snapshot.is_none()).open(&warm.memory);
    let memory = warm.as_ref().map(open).transpose().doing("open the memory of a saved process")?;
    let sockets = Sockets::new(if level == Level::Full { Ports::Counted } else { Ports::Free });
    let all_cpus = sched_getaffinity(None).doing("list the CPUs")?;
    let sandbox = enter_as_ordinary_user(level, Some(cpu)).doing("enter the sandbox")?;
    let private = || sandbox.private_dir(Path::new(PRIVATE_FOLDER)).map(|()| PathBuf::from(PRIVATE_FOLDER));
    let homes = homes.map_or_else(private, Ok).doing("enter the sandbox")?;
    if settings.real_time {
        sched_setaffinity(None, &all_cpus).doing("use all CPUs")?;
        return Ok(Prepared::RealTime(Box::new(LocalHost::new(RealTime::endless(), sockets, homes))));
    }
    let host = |head_start| {
        VirtualTime::new(sandbox, settings, head_start).map(|clock| Box::new(LocalHost::new(clock, sockets, homes)))
    };
    Ok(match warm.zip(memory) {
        None => Prepared::VirtualTime(host(Time::ZERO)?),
        Some((Warm { program, snapshot: None, .. }, memory)) => Prepared::WarmUp(host(WARM_UP_TIME)?, program, memory),
        Some((Warm { program, snapshot: Some(snapshot), .. }, memory)) => {
            let mut host = host(Time::ZERO)?;
            (host.warm_program, host.clock.saved) = (Some(program), Some((snapshot, memory)));
            Prepared::VirtualTime(host)
        }
    })
}

/// Collects all else that the present instant brings, and says until when nothing more can happen.
fn settle(host: &mut LocalHost<VirtualTime>, arrivals: &mut Vec<Arrival>) -> Result<Time, HostError> {
    let now = host.clock.now();
    for _ in 0..MOST_TURNS_TO_SETTLE {
        if arrivals.is_empty() || !host.turn(now, arrivals)? {
            return Ok(host.clock.next_due());
        }
    }
    Ok(now)
}

type Settle<C> = fn(&mut LocalHost<C>, &mut Vec<Arrival>) -> Result<Time, HostError>;

fn answer<C: Clock>(line: &UnixStream, mut host: LocalHost<C>, settle: Settle<C>) -> io::Result<()> {
    let mut requests = BufReader::with_capacity(64 << 10, line);
    loop {
        match receive(&mut requests)? {
            Request::Listen(viewer, address) => send(line, &host.listen(viewer, address))?,
            Request::CutDatagrams(cuts) => send(line, &host.cut_datagrams(cuts))?,
            Request::ReadFolder(node, folder) => send(line, &host.read_folder(node, &folder))?,
            Request::PrepareServer(node, needs) => send(line, &host.prepare_server(node, needs))?,
            Request::Wait { now, actions, deadline } => send(line, &wait(&mut host, now, actions, deadline, settle))?,
            Request::Finish => return send(line, &Ok::<_, HostError>(host.finish())),
        }
    }
}

fn wait<C: Clock>(
    host: &mut LocalHost<C>,
    now: Time,
    actions: Vec<Action>,
    deadline: Time,
    settle: Settle<C>,
) -> Result<Woken, HostError> {
    // The job has skipped this time because nothing is due in it.
    if !actions.is_empty() && host.clock.now() < now {
        host.clock.wait(now, &[])?;
    }
    actions.into_iter().for_each(|action| host.act(action));
    let mut arrivals = vec![];
    host.wait(deadline, &mut arrivals)?;
    let quiet_until = settle(host, &mut arrivals)?;
    Ok(Woken { now: host.clock.now(), arrivals, quiet_until })
}
