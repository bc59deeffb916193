//! The job's side: a host that passes everything on to the worker.

use std::fs::File;
use std::io::{self, BufReader, ErrorKind, Read, Write};
use std::net::SocketAddrV4;
use std::os::fd::{AsRawFd, OwnedFd};
use std::os::unix::net::UnixStream;
use std::os::unix::process::CommandExt;
use std::process::{Child, Command, Stdio};
use std::time::{Duration, Instant};

use lockstride_engine::host::{Action, Arrival, HostError, HostReport, ServerNeeds, SparseFile};
use lockstride_engine::{Host, Program, interrupt};
use lockstride_models::{NodeName, Time};
use lockstride_sandbox::{Level, Snapshot};
use rustix::fs::{MemfdFlags, memfd_create};
use serde::Serialize;
use serde::de::DeserializeOwned;

use super::WORKER_VARIABLE;
use super::messages::{Request, Start, Warm, Woken, receive, send};
use super::pinned::Pinned;
use crate::outbox::without_blocking;
use crate::temporary::TemporaryFolder;
use crate::{Doing, RunSettings, WarmStart, WarmUp};

/// How long an interrupt can go unnoticed.
const TICK: Duration = Duration::from_millis(100);
const LONGEST_DYING: Duration = Duration::from_secs(5);

/// A job's worker, which is started when needed and replaced after any trouble.
pub struct Worker {
    cpu: usize,
    process: Option<Process>,
}

struct Process {
    child: Child,
    line: BufReader<Line>,
}

/// The socket to a worker. It gives up on an interrupt, and when its time is up.
struct Line {
    socket: UnixStream,
    until: Instant,
}

pub struct RemoteHost<'w> {
    worker: &'w mut Worker,
    level: Level,
    settings: RunSettings,
    now: Time,
    quiet_until: Time,
    actions: Vec<Action>,
    finished: bool,
    /// Ours, so that it goes even if the worker dies.
    _homes: Option<TemporaryFolder>,
    _pinned: Option<Pinned>,
}

impl Worker {
    pub fn new(cpu: usize) -> Worker {
        Worker { cpu, process: None }
    }

    pub fn start(
        &mut self,
        level: Level,
        settings: RunSettings,
        warm: Option<&WarmStart>,
    ) -> Result<RemoteHost<'_>, HostError> {
        self.begin(level, settings, warm.map(|warm| describe(&warm.program, &warm.memory, Some(&warm.snapshot))))
    }

    pub fn warm_up(&mut self, settings: RunSettings, program: &Program, warming: &Program) -> WarmUp {
        let mut cpu_seconds = 0.0;
        let mut attempt = || {
            let memory = memfd_create("lockstride-warm", MemfdFlags::CLOEXEC).doing("create a file in memory")?.into();
            let mut host = self.begin(Level::Full, settings, Some(describe(warming, &memory, None)))?;
            let snapshot: Result<Snapshot, HostError>;
            (snapshot, cpu_seconds) = host.converse(|line| receive(line))?;
            host.finished = true;
            Ok(WarmStart { program: program.clone(), snapshot: snapshot?, memory })
        };
        WarmUp { start: attempt(), cpu_seconds }
    }

    fn begin(&mut self, level: Level, settings: RunSettings, warm: Option<Warm>) -> Result<RemoteHost<'_>, HostError> {
        let alive = self
            .process
            .take()
            .and_then(|mut process| process.child.try_wait().is_ok_and(|exit| exit.is_none()).then_some(process));
        let process = self.process.insert(alive.map_or_else(Process::spawn, Ok).doing("start a worker process")?);
        process.line.get_mut().until = Instant::now() + settings.wall_limit;

        let homes = (level != Level::Full).then(TemporaryFolder::new).transpose()?;
        let start =
            Start { level, settings, cpu: self.cpu, homes: homes.as_ref().map(|homes| homes.as_ref().into()), warm };
        let pinned = (!settings.real_time).then(|| Pinned::to(self.cpu)).flatten();
        let (now, quiet_until) = (Time::ZERO, Time::ZERO);
        let mut host = RemoteHost {
            worker: self,
            level,
            settings,
            now,
            quiet_until,
            actions: vec![],
            finished: false,
            _homes: homes,
            _pinned: pinned,
        };
        host.ask::<()>(&start)?;
        Ok(host)
    }
}

fn describe(program: &Program, memory: &File, snapshot: Option<&Snapshot>) -> Warm {
    let memory = format!("/proc/{}/fd/{}", std::process::id(), memory.as_raw_fd()).into();
    Warm { program: program.clone(), memory, snapshot: snapshot.cloned() }
}

impl Process {
    fn spawn() -> io::Result<Process> {
        let (socket, theirs) = UnixStream::pair()?;
        socket.set_read_timeout(Some(TICK))?;
        socket.set_write_timeout(Some(TICK))?;
        let mut command = Command::new("/proc/self/exe");
        command.arg0("lockstride-worker").env(WORKER_VARIABLE, "1").stdin(OwnedFd::from(theirs)).stdout(Stdio::null());
        // In a group of its own it is spared Ctrl-C, so that we decide how the run ends.
        let child = command.process_group(0).spawn()?;
        Ok(Process { child, line: BufReader::with_capacity(64 << 10, Line { socket, until: Instant::now() }) })
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        let _ = (self.child.kill(), self.child.wait());
        // The run's processes die with the worker, and the socket closes with the last of them.
        let mut socket = &self.line.get_ref().socket;
        let _ = socket.set_read_timeout(Some(LONGEST_DYING)).and_then(|()| io::copy(&mut socket, &mut io::sink()));
    }
}

impl Line {
    fn patiently(&self, mut call: impl FnMut(&UnixStream) -> io::Result<usize>) -> io::Result<usize> {
        while Instant::now() < self.until {
            match without_blocking(|| call(&self.socket))? {
                Some(length) => return Ok(length),
                None if interrupt::requested() => break,
                None => {}
            }
        }
        Err(ErrorKind::TimedOut.into())
    }
}

impl Read for Line {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        self.patiently(|mut socket| socket.read(buffer))
    }
}

impl Write for Line {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.patiently(|mut socket| socket.write(bytes))
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

impl RemoteHost<'_> {
    fn ask<T: DeserializeOwned>(&mut self, request: &impl Serialize) -> Result<T, HostError> {
        self.converse(|line| send(line.get_mut(), request).and_then(|()| receive(line)))
    }

    fn converse<T>(
        &mut self,
        talk: impl FnOnce(&mut BufReader<Line>) -> io::Result<Result<T, HostError>>,
    ) -> Result<T, HostError> {
        let died = || HostError::Harness("the sandbox's worker process has died".into());
        let line = &mut self.worker.process.as_mut().ok_or_else(died)?.line;
        talk(line).unwrap_or_else(|error| {
            self.worker.process = None;
            Err(match error.kind() {
                _ if interrupt::requested() => HostError::Interrupted,
                ErrorKind::TimedOut => self.settings.overran(),
                _ => died(),
            })
        })
    }
}

impl Host for RemoteHost<'_> {
    fn listen(&mut self, viewer: NodeName, address: SocketAddrV4) -> Result<SocketAddrV4, HostError> {
        self.ask(&Request::Listen(viewer, address))
    }

    fn has_private_network(&self) -> bool {
        self.level == Level::Full
    }

    fn cut_datagrams(&mut self, cuts: Vec<(NodeName, NodeName)>) -> Result<(), HostError> {
        self.ask(&Request::CutDatagrams(cuts))
    }

    fn read_folder(&mut self, node: NodeName, folder: &str) -> Result<Vec<SparseFile>, HostError> {
        self.ask(&Request::ReadFolder(node, folder.into()))
    }

    fn prepare_server(&mut self, node: NodeName, needs: ServerNeeds) -> Result<Vec<SocketAddrV4>, HostError> {
        self.ask(&Request::PrepareServer(node, needs))
    }

    fn act(&mut self, action: Action) {
        self.actions.push(action);
    }

    fn wait(&mut self, deadline: Time, arrivals: &mut Vec<Arrival>) -> Result<Time, HostError> {
        if self.actions.is_empty() && deadline < self.quiet_until {
            self.now = self.now.max(deadline);
        } else {
            let request = Request::Wait { now: self.now, actions: std::mem::take(&mut self.actions), deadline };
            let woken: Woken = self.ask(&request)?;
            (self.now, self.quiet_until) = (woken.now, woken.quiet_until);
            arrivals.extend(woken.arrivals);
        }
        Ok(self.now)
    }

    fn finish(&mut self) -> HostReport {
        if std::mem::replace(&mut self.finished, true) {
            return HostReport::default();
        }
        self.ask(&Request::Finish).unwrap_or_default()
    }
}

impl Drop for RemoteHost<'_> {
    fn drop(&mut self) {
        if !self.finished {
            self.worker.process = None;
        }
    }
}
