//! Signals for parked threads.
//!
//! The kernel keeps a signal pending while its thread is held. So whenever one may have been sent, we look for a parked
//! thread that would take it, and end that thread's wait as the kernel would have.

use super::hold::{Answer, Hold, RESTART_UNLESS_HANDLED};
use super::supervisor::Supervisor;
use super::tracee::{Call, Tid, field};
use super::wait::{Cause, Step, Wait};
use nix::errno::Errno;

const fn bit(signal: i32) -> u64 {
    1 << (signal - 1)
}

/// Without a handler these would stop a process. Only SIGSTOP does so here, and its parent is not told.
const STOPPING: u64 = bit(libc::SIGSTOP) | bit(libc::SIGTSTP) | bit(libc::SIGTTIN) | bit(libc::SIGTTOU);
const HARMLESS: u64 = STOPPING | bit(libc::SIGCHLD) | bit(libc::SIGCONT) | bit(libc::SIGURG) | bit(libc::SIGWINCH);

/// A thread's sets of signals.
struct Sets {
    own: u64,
    shared: u64,
    blocked: u64,
    caught: u64,
    ignored: u64,
}

impl Sets {
    fn of(tid: Tid) -> Sets {
        let status = tid.proc_text("status");
        let set = |name| field(&status, name).and_then(|digits| u64::from_str_radix(digits, 16).ok()).unwrap_or(0);
        Sets {
            own: set("SigPnd"),
            shared: set("ShdPnd"),
            blocked: set("SigBlk"),
            caught: set("SigCgt"),
            ignored: set("SigIgn"),
        }
    }

    /// The pending signals that run a handler or kill.
    fn effective(&self) -> u64 {
        (self.own | self.shared) & !self.ignored & (self.caught | !HARMLESS)
    }

    /// Those of them that end a wait with this mask.
    fn interrupting(&self, mask: Option<u64>) -> u64 {
        self.effective() & !mask.unwrap_or(self.blocked)
    }
}

/// Whether delivering this signal would put the process in a job-control stop.
pub fn would_stop(tid: Tid, signal: i32) -> bool {
    (1..=64).contains(&signal) && bit(signal) & STOPPING != 0 && bit(signal) & Sets::of(tid).caught == 0
}

/// Whether the thread neither blocks nor ignores this signal.
pub fn would_take(tid: Tid, signal: i32) -> bool {
    let sets = Sets::of(tid);
    bit(signal) & (sets.blocked | sets.ignored) == 0
}

impl Supervisor {
    /// Handles the `kill` family.
    pub(super) fn send_signal(&mut self, tid: Tid, call: Call) -> Result<Step, Errno> {
        let answer = Answer::Return(self.inject(tid, call).ok_or(Errno::ESRCH)?);
        let queued = self.queue.len();
        match call.number {
            libc::SYS_tkill => self.notice_thread_signals(Tid(call.int(0))),
            libc::SYS_tgkill | libc::SYS_rt_tgsigqueueinfo => self.notice_thread_signals(Tid(call.int(1))),
            _ => self.notice_signals(),
        }
        // The sender gives way, or it might take a signal that was meant to wake another thread of its process.
        let gives_way = self.queue.len() > queued || self.process_of(tid).is_some_and(|process| process.stopped);
        let wait = Wait { answer: Some(answer), ..Wait::new(call, Cause::Nothing, None) };
        Ok(if gives_way { Step::Park(wait) } else { answer.into() })
    }

    /// Acts on the signals that are pending for whole processes.
    pub(super) fn notice_signals(&mut self) {
        self.signals_in_flight = false;
        self.changes += 1;
        for pid in self.processes.keys().copied().collect::<Vec<_>>() {
            let sets = Sets::of(pid);
            self.apply_job_control(pid, &sets);
            let mut untaken = sets.effective() & sets.shared;
            let threads = self.processes.get(&pid).map(|process| process.threads.clone()).unwrap_or_default();
            for tid in threads {
                if untaken != 0 {
                    untaken &= !self.offer_signals(tid, &Sets::of(tid), untaken);
                }
            }
        }
        self.after_signals();
    }

    pub(super) fn notice_thread_signals(&mut self, tid: Tid) {
        let Some(pid) = self.threads.get(&tid).map(|thread| thread.process) else { return };
        let sets = Sets::of(tid);
        self.apply_job_control(pid, &sets);
        self.offer_signals(tid, &sets, sets.own);
        self.after_signals();
    }

    fn after_signals(&mut self) {
        self.wake_where(|wait| matches!(wait.cause, Cause::Process));
        self.settle_deaths();
    }

    fn apply_job_control(&mut self, pid: Tid, sets: &Sets) {
        let Some(process) = self.processes.get_mut(&pid) else { return };
        let pending = |signal| (sets.own | sets.shared) & bit(signal) != 0;
        process.dying |= pending(libc::SIGKILL);
        process.stopped |= pending(libc::SIGSTOP);
        if pending(libc::SIGCONT) && std::mem::take(&mut process.stopped) {
            self.queue.extend(self.benched.drain(..));
        }
    }

    /// Wakes the thread if it would take any of `offered`, and gives those that it would.
    fn offer_signals(&mut self, tid: Tid, sets: &Sets, offered: u64) -> u64 {
        let wait = self.wait_of(tid);
        let taken = offered & sets.interrupting(wait.as_ref().and_then(|wait| wait.mask));
        let deaf = |wait: &&mut Wait| matches!(wait.cause, Cause::Vfork(_) | Cause::Pause | Cause::Kernel);
        if taken != 0 {
            if let Some(wait) = wait.filter(|wait| !deaf(wait)) {
                wait.signalled = true;
                self.enqueue(tid);
            }
            self.threads.entry(tid).and_modify(|thread| thread.offered_signal = true);
            self.await_sleep(tid);
        }
        taken
    }

    /// Ends a wait early, if a signal that its thread would take is pending.
    pub(super) fn interrupt_wait(&mut self, tid: Tid, wait: &Wait) -> Option<Answer> {
        if Sets::of(tid).interrupting(wait.mask) == 0 {
            return None;
        }
        let answer = match (wait.mask, self.hold_of(tid)) {
            // Only the real call can deliver the signal under its own mask. From a stop we get there by a restart.
            (Some(_), Hold::Stop) => Answer::Return(RESTART_UNLESS_HANDLED),
            (Some(_), _) => Answer::Proceed,
            (None, hold) => {
                if hold == Hold::Entry {
                    // A call that is skipped at its entry cannot be restarted.
                    self.inject(tid, Call::new(libc::SYS_getpid, []))?;
                }
                Answer::Return(self.interrupted_result(tid, wait))
            }
        };
        // This sends the thread through the kernel's signal delivery, whichever thread the kernel had in mind.
        tid.interrupt();
        self.await_sleep(tid);
        Some(answer)
    }

    /// A signal or an interrupt wakes a notifying thread, which then sleeps again. Older kernels drop an answer that
    /// comes in between, and restart the call.
    fn await_sleep(&self, tid: Tid) {
        while matches!(self.hold_of(tid), Hold::Notification(_)) && tid.state() == Some('R') {
            std::thread::yield_now();
        }
    }
}
