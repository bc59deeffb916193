//! The machine's own clock, with programs as ordinary child processes.

use std::collections::BTreeMap;
use std::io;
use std::os::unix::process::CommandExt;
use std::process::{self, Child, Stdio};
use std::sync::{Mutex, PoisonError};
use std::time::{Duration, Instant};

use lockstride_engine::host::{HostError, HostReport};
use lockstride_engine::interrupt;
use lockstride_models::{NodeName, Time};
use lockstride_sandbox::ORDINARY_ID;
use nix::sys::resource::{UsageWho, getrusage};
use nix::sys::time::TimeValLike;
use rustix::event::{PollFd, PollFlags, Timespec, poll};
use rustix::io::Errno;
use rustix::process::{Pid, Signal, kill_process, kill_process_group};

use crate::clock::{Clock, Command, Control, Wake, Watch};
use crate::{Doing, RunSettings, SERVER_GROUP};

/// How long an exit or an interrupt can go unnoticed.
const TICK: Time = Time::millis(50);
/// Kills its process group when its stdin closes, which happens however we end. Only Linux has a call for that.
const KEEPER: &str = "trap '' HUP INT TERM; read -r _; kill -s KILL 0";

pub struct RealTime {
    start: Instant,
    limit: Option<RunSettings>,
    groups: BTreeMap<NodeName, Group>,
    cpu: Duration,
}

/// A program and its descendants, in a process group that a keeper leads.
struct Group {
    keeper: Child,
    program: Child,
}

impl RealTime {
    pub fn endless() -> RealTime {
        RealTime { start: Instant::now(), limit: None, groups: BTreeMap::new(), cpu: Duration::ZERO }
    }

    pub fn limited(settings: RunSettings) -> RealTime {
        let mut clock = RealTime::endless();
        clock.limit = Some(settings);
        clock
    }

    fn kill(&mut self, node: NodeName) {
        let Some(Group { mut keeper, mut program }) = self.groups.remove(&node) else { return };
        // These fail only for a process that has gone already. The program may have left the group.
        let _ = (kill_process_group(Pid::from_child(&keeper), Signal::KILL), program.kill());
        let _ = counting_cpu(&mut self.cpu, || (keeper.wait(), program.wait()));
    }

    fn first_exit(&mut self) -> Option<Wake> {
        self.groups.iter_mut().find_map(|(&node, group)| {
            Some(Wake::Exited(node, counting_cpu(&mut self.cpu, || group.program.try_wait()).ok()??))
        })
    }
}

impl Clock for RealTime {
    fn now(&self) -> Time {
        self.start.elapsed().into()
    }

    fn spawn(&mut self, node: NodeName, command: Command) -> Result<(), HostError> {
        let Command { program, args, env, folder, stdio: [stdin, stdout, stderr], hide_root, .. } = command;
        let mut keeper = process::Command::new("/bin/sh");
        keeper.args(["-c", KEEPER]).env_clear().stdin(Stdio::piped()).stdout(Stdio::null()).stderr(Stdio::null());
        let mut keeper = keeper.process_group(0).spawn().doing("start /bin/sh")?;
        let mut command = process::Command::new(&program);
        command.args(args).env_clear().envs(env).current_dir(folder).stdin(stdin).stdout(stdout).stderr(stderr);
        if hide_root {
            command.uid(ORDINARY_ID).gid(SERVER_GROUP);
        }
        let started = command.process_group(keeper.id() as i32).spawn();
        if started.is_err() {
            let _ = keeper.wait();
        }
        self.groups.insert(node, Group { keeper, program: started.doing(&format!("start {program:?}"))? });
        Ok(())
    }

    fn control(&mut self, node: NodeName, control: Control) -> Result<(), HostError> {
        let Some(group) = self.groups.get(&node) else { return Ok(()) };
        let keeper = Pid::from_child(&group.keeper);
        let sent = match control {
            Control::Terminate => kill_process(Pid::from_child(&group.program), Signal::TERM),
            Control::Interrupt => kill_process(Pid::from_child(&group.program), Signal::INT),
            Control::Pause => kill_process_group(keeper, Signal::STOP).and(kill_process(keeper, Signal::CONT)),
            Control::Resume => kill_process_group(keeper, Signal::CONT),
            Control::Kill => {
                self.kill(node);
                Ok(())
            }
        };
        // A program that has just ended is about to be reported.
        if sent == Err(Errno::SRCH) { Ok(()) } else { sent.doing(&format!("signal {node}")) }
    }

    fn wait(&mut self, deadline: Time, watched: &[Watch]) -> Result<Wake, HostError> {
        let mut polled: Vec<_> = watched.iter().map(poll_entry).collect();
        loop {
            if interrupt::requested() {
                return Err(HostError::Interrupted);
            }
            if let Some(settings) = self.limit.filter(|settings| self.start.elapsed() > settings.wall_limit) {
                return Err(settings.overran());
            }
            if let Some(exit) = self.first_exit() {
                return Ok(exit);
            }
            let ready = poll_for(&mut polled, (deadline - self.now()).min(TICK)).doing("poll our sockets")?;
            if !ready.is_empty() {
                return Ok(Wake::Ready(ready));
            }
            if self.now() >= deadline {
                return Ok(Wake::Deadline);
            }
        }
    }

    fn finish(&mut self) -> HostReport {
        while let Some(&node) = self.groups.keys().next() {
            self.kill(node);
        }
        HostReport { cpu_seconds: self.cpu.as_secs_f64(), ..HostReport::default() }
    }
}

impl Drop for RealTime {
    fn drop(&mut self) {
        self.finish();
    }
}

fn poll_entry<'a>(watch: &Watch<'a>) -> PollFd<'a> {
    let mut events = PollFlags::empty();
    events.set(PollFlags::IN, watch.read);
    events.set(PollFlags::OUT, watch.write);
    PollFd::from_borrowed_fd(watch.fd, events)
}

/// The indices of what is ready.
fn poll_for(polled: &mut [PollFd], timeout: Time) -> io::Result<Vec<usize>> {
    match poll(polled, Timespec::try_from(Duration::from(timeout)).ok().as_ref()) {
        Ok(_) => Ok((0..polled.len()).filter(|&index| !polled[index].revents().is_empty()).collect()),
        Err(Errno::INTR) => Ok(vec![]),
        Err(error) => Err(error.into()),
    }
}

/// Adds to `total` the CPU time of the children that `reap` waits for.
fn counting_cpu<T>(total: &mut Duration, reap: impl FnOnce() -> T) -> T {
    // The system keeps one sum for all our threads.
    static REAPING: Mutex<()> = Mutex::new(());
    let _alone = REAPING.lock().unwrap_or_else(PoisonError::into_inner);
    let reaped_micros = || {
        getrusage(UsageWho::RUSAGE_CHILDREN)
            .map_or(0, |used| (used.user_time() + used.system_time()).num_microseconds())
    };
    let before = reaped_micros();
    let result = reap();
    *total += Duration::from_micros(reaped_micros().abs_diff(before));
    result
}
