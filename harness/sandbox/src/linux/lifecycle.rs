//! Guests, their processes and threads: how they are born, change program and end.

use super::api::{Error, GuestId};
use super::calls::ProcessTimer;
use super::go::Monitor;
use super::hold::{Answer, Hold};
use super::shortcuts::Guard;
use super::sites::Sites;
use super::supervisor::{Supervisor, TimerKey};
use super::tracee::Tid;
use super::wait::{Cause, Step, Wait};
use nix::sys::ptrace;
use rustix::process::{WaitOptions, wait};
use std::collections::BTreeMap;
use std::net::Ipv4Addr;
use std::os::fd::OwnedFd;
use std::os::unix::process::ExitStatusExt;
use std::path::Path;
use std::process::ExitStatus;
use std::rc::Rc;

pub struct Guest {
    /// Its first process, while that lives.
    pub root: Option<Tid>,
    pub listener: Option<OwnedFd>,
    pub address: Option<Ipv4Addr>,
    pub paused: bool,
    /// How often it may read the clock in one turn, if it has a limit of its own.
    pub clock_reads: Option<u64>,
}

pub struct Process {
    pub guest: GuestId,
    /// In the order of their birth.
    pub threads: Vec<Tid>,
    /// Through which we copy its descriptors, if we can and may.
    pub handle: Option<OwnedFd>,
    /// Our copies of its epoll descriptors, by their numbers.
    pub epolls: BTreeMap<i32, Rc<OwnedFd>>,
    pub timers: Vec<ProcessTimer>,
    pub monitor: Option<Monitor>,
    pub sites: Sites,
    /// Stopped by SIGSTOP.
    pub stopped: bool,
    /// Certain to end, but not yet reaped.
    pub dying: bool,
}

pub struct Thread {
    pub process: Tid,
    pub guest: GuestId,
    pub hold: Hold,
    pub wait: Option<Wait>,
    pub timer: Option<TimerKey>,
    /// It has a place in the queue or on the bench.
    pub queued: bool,
    /// Waits of no length since its last real one.
    pub spins: u32,
    /// It has been found asleep in a call that is not trapped, so it is worth looking for that early.
    pub sleeps_unseen: bool,
    /// We expect it to take a pending signal. The kernel may have picked another thread, so we check after its turn.
    pub offered_signal: bool,
    pub guard: Guard,
}

/// What has ended since those who wait for that last heard.
#[derive(Default)]
pub struct Deaths {
    threads: bool,
    processes: bool,
}

impl Supervisor {
    pub(super) fn process_of(&mut self, tid: Tid) -> Option<&mut Process> {
        self.processes.get_mut(&self.threads.get(&tid)?.process)
    }

    pub(super) fn add_process(&mut self, pid: Tid, guest: GuestId) {
        let handle = self.guests[guest.0].listener.as_ref().and_then(|_| super::launch::open_process(pid).ok());
        let (epolls, timers, threads, sites) = Default::default();
        let process =
            Process { guest, threads, handle, epolls, timers, monitor: None, sites, stopped: false, dying: false };
        self.processes.insert(pid, process);
        self.add_thread(pid, pid);
    }

    pub(super) fn add_thread(&mut self, tid: Tid, pid: Tid) {
        let Some(process) = self.processes.get_mut(&pid) else { return };
        process.threads.push(tid);
        let thread = Thread {
            process: pid,
            guest: process.guest,
            hold: Hold::Stop,
            wait: None,
            timer: None,
            queued: false,
            spins: 0,
            sleeps_unseen: false,
            offered_signal: false,
            guard: Guard::default(),
        };
        self.threads.insert(tid, thread);
    }

    pub(super) fn remove_thread(&mut self, tid: Tid) {
        self.unpark(tid);
        self.early_stops.remove(&tid);
        self.running.take_if(|running| *running == tid);
        let Some(thread) = self.threads.remove(&tid) else { return };
        if thread.queued {
            self.queue.retain(|&other| other != tid);
            self.benched.retain(|&other| other != tid);
        }
        if let Some(process) = self.processes.get_mut(&thread.process) {
            process.threads.retain(|&other| other != tid);
        }
        self.unannounced.threads = true;
    }

    /// At the stop in which `parent` reports a new thread or process.
    pub(super) fn on_birth(&mut self, parent: Tid, vfork: bool) -> Option<Step> {
        let child = Tid(ptrace::getevent(parent.pid()).ok()? as i32);
        self.await_stop(child)?;
        let &Thread { process, guest, .. } = self.threads.get(&parent)?;
        if Path::new(&format!("/proc/{}/task/{}", process.0, child.0)).exists() {
            self.add_thread(child, process);
        } else {
            self.add_process(child, guest);
            if self.processes.get(&process)?.handle.is_none() {
                self.processes.get_mut(&child)?.handle = None;
            }
        }
        self.enqueue(child);
        // The kernel would keep the parent waiting anyway, but where we could not see it.
        Some(if vfork { Step::Park(Wait::between_calls(Cause::Vfork(child), None)) } else { Answer::Proceed.into() })
    }

    /// At the exec stop of the thread that was `former`, and is now the only one of process `pid`.
    pub(super) fn on_exec(&mut self, pid: Tid, former: Tid) -> Result<(), Error> {
        let Some(process) = self.processes.get_mut(&pid) else { return Ok(()) };
        process.epolls.clear();
        process.sites = Sites::default();
        let was_running = self.running == Some(former);
        for tid in process.threads.clone() {
            self.remove_thread(tid);
        }
        self.add_thread(pid, pid);
        self.running = self.running.or(was_running.then_some(pid));
        self.cancel_timers_at_exec(pid);
        self.wake_where(|wait| matches!(wait.cause, Cause::Vfork(child) if child == pid));
        match self.step_to_call_stop(pid) {
            Some(()) => self.prepare_image(pid),
            None => Ok(()),
        }
    }

    /// Takes one report from the kernel, if there is one or `options` say to wait. Stops are left in `early_stops`.
    pub(super) fn collect_report(&mut self, options: WaitOptions) -> Option<(Tid, i32)> {
        let (pid, status) = rustix::io::retry_on_intr(|| wait(options)).ok()??;
        let (tid, status) = (Tid(pid.as_raw_nonzero().get()), status.as_raw());
        if libc::WIFSTOPPED(status) {
            self.early_stops.insert(tid, status);
        } else {
            self.on_death(tid, ExitStatus::from_raw(status));
        }
        Some((tid, status))
    }

    /// Waits for a thread that is bound to stop, and gives the wait status; `None` if it dies instead.
    pub(super) fn await_stop(&mut self, tid: Tid) -> Option<i32> {
        loop {
            if let Some(status) = self.early_stops.remove(&tid) {
                return Some(status);
            }
            let (reported, status) = self.collect_report(WaitOptions::empty())?;
            if reported == tid && !libc::WIFSTOPPED(status) {
                return None;
            }
        }
    }

    /// Deaths are reported in no fixed order, so this wakes nobody: `settle_deaths` does.
    fn on_death(&mut self, tid: Tid, status: ExitStatus) {
        if let Some(process) = self.process_of(tid) {
            process.dying |= status.signal().is_some() || process.threads == [tid];
        }
        self.remove_thread(tid);
        let Some(process) = self.processes.remove(&tid) else { return };
        for timer in process.timers {
            self.timers.remove(&timer.key);
        }
        if self.guests[process.guest.0].root.take_if(|root| *root == tid).is_some() {
            self.exits.insert(process.guest, status);
        }
        self.unannounced.processes = true;
    }

    /// Waits until every dying process is gone, and then wakes those who wait for any of the dead.
    pub(super) fn settle_deaths(&mut self) {
        while self.processes.values().any(|process| process.dying)
            && self.collect_report(WaitOptions::empty()).is_some()
        {}
        let Deaths { threads, processes } = std::mem::take(&mut self.unannounced);
        if threads {
            self.changes += 1;
            self.wake_futexes_of_the_dead();
        }
        if processes {
            let living: Vec<Tid> = self.processes.keys().copied().collect();
            self.wake_where(|wait| matches!(wait.cause, Cause::Vfork(child) if !living.contains(&child)));
            self.notice_signals();
        }
    }
}
