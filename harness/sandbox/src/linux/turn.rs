//! One thread's turn: from its release until it parks or ends.

use super::api::{Doing, Error};
use super::clock::{MILLISECOND, SECOND};
use super::hold::{Answer, Hold};
use super::supervisor::Supervisor;
use super::tracee::{Call, Tid};
use super::wait::{Cause, Step, Wait};
use super::{signals, sys};
use nix::sys::ptrace;
use rustix::event::{PollFd, PollFlags, Timespec, poll};
use rustix::process::WaitOptions;
use std::time::Duration;

/// How long a thread may stay silent before we look at what it is doing. A timeout shorter than the kernel's tick
/// would reprogram the hardware timer at every stop.
const PATIENCE: Timespec = Timespec { tv_sec: 0, tv_nsec: 10_000_000 };
/// The same for the first look at a thread that has been found asleep before.
const SHORT_PATIENCE: Timespec = Timespec { tv_sec: 0, tv_nsec: 200_000 };

const RDTSC: [u8; 2] = [0x0f, 0x31];
const RDTSCP: [u8; 3] = [0x0f, 0x01, 0xf9];

/// What is known of the running thread since its last stop.
#[derive(Default)]
struct Silence {
    /// Its process's CPU time when we first looked, or last saw that it had moved the clock.
    cpu_time: Option<Duration>,
    now: u64,
    interruption: Option<Interruption>,
}

/// Why we asked the running thread to stop.
enum Interruption {
    AsleepIn(i64),
    Watchdog,
}

impl Supervisor {
    pub(super) fn give_turn(&mut self, tid: Tid) -> Result<(), Error> {
        let result = match self.answer_if_due(tid) {
            Some(answer) => {
                self.changes += 1;
                self.running = Some(tid);
                let own_limit = self.threads.get(&tid).and_then(|thread| self.guests[thread.guest.0].clock_reads);
                let (start, left_for_others) = (self.clock.now(), self.clock.begin_reads(own_limit));
                self.release(tid, answer);
                let followed = self.follow_running();
                if let Some(reads) = left_for_others {
                    self.clock.end_reads(reads, start);
                }
                let thread = self.threads.get_mut(&tid);
                self.signals_in_flight |= thread.is_none_or(|thread| std::mem::take(&mut thread.offered_signal));
                followed
            }
            None => Ok(()),
        };
        self.clock.close_horizon();
        self.settle_deaths();
        result
    }

    fn follow_running(&mut self) -> Result<(), Error> {
        let mut silence = Silence::default();
        while let Some(tid) = self.running {
            let brief = silence.cpu_time.is_none() && self.threads.get(&tid).is_some_and(|thread| thread.sleeps_unseen);
            if self.await_news(tid, if brief { &SHORT_PATIENCE } else { &PATIENCE }, &mut silence)? {
                continue;
            }
            let state = tid.state();
            // A thread also sleeps while its notification waits for us.
            if silence.interruption.is_none() && !self.await_news(tid, &Timespec::default(), &mut silence)? {
                self.look_into_silence(tid, state, &mut silence)?;
            }
        }
        Ok(())
    }

    /// Waits for the running thread to stop or for anybody to die, and deals with it; false if nothing came.
    fn await_news(&mut self, tid: Tid, patience: &Timespec, silence: &mut Silence) -> Result<bool, Error> {
        let listener = self.threads.get(&tid).and_then(|thread| self.guests[thread.guest.0].listener.as_ref());
        let children = PollFd::new(&self.child_signals, PollFlags::IN);
        let mut fds = [children.clone(), listener.map_or(children, |listener| PollFd::new(listener, PollFlags::IN))];
        let count = 1 + usize::from(listener.is_some());
        if rustix::io::retry_on_intr(|| poll(&mut fds[..count], Some(patience))).doing("wait for a guest")? == 0 {
            return Ok(false);
        }
        let heard = fds[1].revents();
        if let Some(notification) = listener.filter(|_| heard.contains(PollFlags::IN)).and_then(sys::receive) {
            *silence = Silence::default();
            let call = Call { number: notification.data.nr.into(), args: notification.data.args };
            let caller = Tid(notification.pid as i32);
            self.clock.close_horizon();
            self.set_hold(caller, Hold::Notification(notification.id));
            match self.visit_site(caller, notification.data.instruction_pointer, call) {
                Some(answer) => self.release(caller, answer),
                None => self.on_call(caller, call)?,
            }
            return Ok(true);
        }

        let _ = self.child_signals.read_signal();
        // A listener hangs up a moment before its last thread's death is reported.
        let mut options = if heard.contains(PollFlags::HUP) { WaitOptions::empty() } else { WaitOptions::NOHANG };
        while let Some((reported, status)) = self.collect_report(options) {
            options = WaitOptions::NOHANG;
            // A thread that execs takes on the id of its process.
            if libc::WIFSTOPPED(status) && (self.running == Some(reported) || status >> 16 == libc::PTRACE_EVENT_EXEC) {
                self.early_stops.remove(&reported);
                self.on_stop(reported, status, std::mem::take(silence).interruption)?;
            }
        }
        Ok(true)
    }

    fn look_into_silence(&mut self, tid: Tid, state: Option<char>, silence: &mut Silence) -> Result<(), Error> {
        let Some(thread) = self.threads.get(&tid) else { return Ok(()) };
        let (pid, guest) = (thread.process, thread.guest);
        let cpu_time = pid.cpu_time();
        if std::mem::replace(&mut silence.now, self.clock.now_in_guest()) != silence.now {
            silence.cpu_time = None;
        }
        let used = cpu_time.saturating_sub(*silence.cpu_time.get_or_insert(cpu_time));
        silence.interruption = match state {
            // The end of a first thread is not reported while others live.
            Some('Z') if self.processes.get(&pid).is_some_and(|process| process.threads.len() > 1) => {
                self.remove_thread(tid);
                None
            }
            Some('S') => {
                let inside = |&(number, fd): &(i64, i32)| !self.writes_outside(tid, number, fd);
                tid.sleeping_call().filter(inside).map(|(number, _)| Interruption::AsleepIn(number))
            }
            _ if used < self.config.watchdog => None,
            _ if self.preempt => Some(Interruption::Watchdog),
            _ => return Err(Error::Computes { guest, thread: name(tid), limit: self.config.watchdog }),
        };
        if silence.interruption.is_some() {
            tid.interrupt();
        }
        Ok(())
    }

    fn on_call(&mut self, tid: Tid, call: Call) -> Result<(), Error> {
        self.count_stop(tid)?;
        let step = self.handle_call(tid, call).unwrap_or_else(|errno| Answer::Return(-(errno as i64)).into());
        self.take_step(tid, step);
        Ok(())
    }

    fn on_stop(&mut self, tid: Tid, status: i32, interruption: Option<Interruption>) -> Result<(), Error> {
        self.clock.close_horizon();
        self.set_hold(tid, Hold::Stop);
        let step = match (status >> 16, interruption) {
            (libc::PTRACE_EVENT_SECCOMP, _) => {
                self.set_hold(tid, Hold::Entry);
                return tid.registers().map_or(Ok(()), |registers| self.on_call(tid, Call::of(&registers)));
            }
            (libc::PTRACE_EVENT_CLONE | libc::PTRACE_EVENT_FORK, _) => self.on_birth(tid, false),
            (libc::PTRACE_EVENT_VFORK, _) => self.on_birth(tid, true),
            (libc::PTRACE_EVENT_EXEC, _) => {
                let former = ptrace::getevent(tid.pid()).map_or(tid, |former| Tid(former as i32));
                self.on_exec(tid, former)?;
                None
            }
            (libc::PTRACE_EVENT_STOP, Some(Interruption::AsleepIn(number))) => {
                self.count_stop(tid)?;
                self.take_over_sleep(tid, number)
            }
            (libc::PTRACE_EVENT_STOP, Some(Interruption::Watchdog)) => Some(self.preempt()),
            (0, _) => return self.on_signal(tid, libc::WSTOPSIG(status)),
            _ => None,
        };
        self.take_step(tid, step.unwrap_or(Answer::Proceed.into()));
        Ok(())
    }

    fn on_signal(&mut self, tid: Tid, signal: i32) -> Result<(), Error> {
        self.count_stop(tid)?;
        // The JVM causes faults on purpose, so all but ours are passed on.
        if signal == libc::SIGSYS
            && let Some(answer) = self.repeat_guarded_call(tid)
        {
            self.release(tid, answer);
        } else if signal == libc::SIGSEGV && self.emulate_rdtsc(tid).is_some() {
            let deadline = self.clock.count_read().then(|| self.clock.overdraft_deadline());
            let pause = deadline.map(|deadline| Step::Park(Wait::between_calls(Cause::Pause, Some(deadline))));
            self.take_step(tid, pause.unwrap_or(Answer::Proceed.into()));
        } else {
            self.set_hold(tid, Hold::Free);
            sys::resume(tid.0, if signals::would_stop(tid, signal) { 0 } else { signal });
        }
        Ok(())
    }

    /// The time-stamp counter faults in guests, and counts virtual nanoseconds.
    fn emulate_rdtsc(&self, tid: Tid) -> Option<()> {
        let mut registers = tid.registers()?;
        let code: [u8; 3] = tid.read_bytes(registers.rip).ok()?;
        if code == RDTSCP {
            (registers.rip, registers.rcx) = (registers.rip + 3, 0);
        } else {
            registers.rip += code.starts_with(&RDTSC).then_some(2)?;
        }
        (registers.rax, registers.rdx) = (self.clock.now() & 0xffff_ffff, self.clock.now() >> 32);
        tid.set_registers(registers);
        Some(())
    }

    /// The thread may be waiting for another, or for time to pass, so it is paused for longer each time.
    fn preempt(&mut self) -> Step {
        self.escapes.preemptions += 1;
        let pause = MILLISECOND << (2 * self.escapes.preemptions + 4).min(12);
        Step::Park(Wait::between_calls(Cause::Pause, Some(self.clock.after(pause))))
    }

    fn take_step(&mut self, tid: Tid, step: Step) {
        match step {
            Step::Go(answer) => self.release(tid, answer),
            Step::Park(wait) => {
                self.running = None;
                self.park(tid, wait);
            }
        }
    }

    pub(super) fn count_stop(&mut self, tid: Tid) -> Result<(), Error> {
        self.clock.close_horizon();
        let second = self.clock.now() / SECOND;
        let earlier = if second == self.stops_this_second.0 { self.stops_this_second.1 } else { 0 };
        let stops = earlier + self.clock.shortcuts_taken() + 1;
        self.stops_this_second = (second, stops);
        self.stops += 1;
        match self.threads.get(&tid).filter(|_| stops >= self.config.max_stops_per_second) {
            Some(thread) => Err(Error::Loops { guest: thread.guest, thread: name(tid), stops }),
            None => Ok(()),
        }
    }
}

fn name(tid: Tid) -> String {
    tid.proc_text("comm").trim_end().into()
}
