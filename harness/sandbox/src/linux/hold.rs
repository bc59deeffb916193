//! The ways in which a thread is kept from running, and how to answer it or make it call the kernel for us.

use super::clock::CODE_ADDRESS;
use super::supervisor::Supervisor;
use super::sys;
use super::tracee::{Call, NO_CALL, Registers, Tid};

/// Where a thread is.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Hold {
    /// Running, or asleep in the kernel.
    Free,
    /// At the entry of a call, until the notification with this id is answered.
    Notification(u64),
    /// In a ptrace stop at the entry of a call.
    Entry,
    /// In a ptrace stop on its way back to its own code.
    Stop,
}

/// How a held thread goes on.
#[derive(Clone, Copy, Debug)]
pub enum Answer {
    /// Its call returns this.
    Return(i64),
    /// As it would have anyway: from the entry of a call, the kernel runs that call.
    Proceed,
}

// The kernel's results for an interrupted call, which it turns into a restart or EINTR when it delivers the signal.
pub const RESTART_IF_ASKED: i64 = -512;
pub const RESTART_UNLESS_HANDLED: i64 = -514;
const RESTART_WITH_STATE: i64 = -516;

/// Whether a call gave this result because it was kept from waiting.
pub fn was_interrupted(result: i64) -> bool {
    result == -i64::from(libc::EINTR) || (RESTART_WITH_STATE..=RESTART_IF_ASKED).contains(&result)
}

/// The wait status of a stop at the entry or exit of a call, without its low byte.
const CALL_STOP: i32 = libc::SIGTRAP | 0x80;

impl Supervisor {
    pub(super) fn hold_of(&self, tid: Tid) -> Hold {
        self.threads.get(&tid).map_or(Hold::Free, |thread| thread.hold)
    }

    pub(super) fn set_hold(&mut self, tid: Tid, hold: Hold) {
        if let Some(thread) = self.threads.get_mut(&tid) {
            thread.hold = hold;
        }
    }

    pub(super) fn release(&mut self, tid: Tid, answer: Answer) {
        self.offer_shortcuts(tid);
        let Some(thread) = self.threads.get_mut(&tid) else { return };
        let result = match answer {
            Answer::Return(result) => Some(result),
            Answer::Proceed => None,
        };
        match std::mem::replace(&mut thread.hold, Hold::Free) {
            Hold::Free => {}
            Hold::Notification(id) => {
                if let Some(listener) = &self.guests[thread.guest.0].listener {
                    sys::reply(listener, id, result);
                }
            }
            hold => {
                if let Some(result) = result
                    && let Some(registers) = tid.registers()
                {
                    let orig_rax = if hold == Hold::Entry { NO_CALL } else { registers.orig_rax };
                    tid.set_registers(Registers { rax: result as u64, orig_rax, ..registers });
                }
                sys::resume(tid.0, 0);
            }
        }
    }

    /// Has a held thread make a call, and leaves it in [`Hold::Stop`] with its registers as they were. If it was at
    /// the entry of a call, that call is skipped and still needs a result. Gives `None` if the thread dies.
    pub(super) fn inject(&mut self, tid: Tid, call: Call) -> Option<i64> {
        self.inject_at(tid, call, CODE_ADDRESS, false)
    }

    /// As `inject`, but a call that would wait returns at once, with a result for which [`was_interrupted`] holds.
    pub(super) fn attempt(&mut self, tid: Tid, call: Call) -> Option<i64> {
        self.inject_at(tid, call, CODE_ADDRESS, true)
    }

    pub(super) fn inject_at(&mut self, tid: Tid, call: Call, site: u64, interrupt: bool) -> Option<i64> {
        if let Hold::Notification(_) = self.hold_of(tid) {
            tid.interrupt();
            self.release(tid, Answer::Return(0));
            self.await_stop(tid)?;
            self.set_hold(tid, Hold::Stop);
        }
        let saved = tid.registers()?;
        let mut blocked = None;
        if self.hold_of(tid) == Hold::Entry {
            // The filter sees the changed call too, and lets it through because of where it seems to come from.
            tid.set_registers(call.load(Registers { rip: site + 2, orig_rax: call.number as u64, ..saved }));
        } else {
            // The way to the call leads through user mode, where a pending signal would be delivered.
            blocked = Some(sys::swap_signal_mask(tid.0, u64::MAX));
            tid.set_registers(call.load(Registers { rip: site, rax: call.number as u64, orig_rax: NO_CALL, ..saved }));
            self.step_to_call_stop(tid)?;
        }
        if interrupt {
            tid.interrupt();
        }
        self.step_to_call_stop(tid)?;
        let result = tid.registers()?.rax as i64;
        tid.set_registers(saved);
        if let Some(mask) = blocked {
            sys::swap_signal_mask(tid.0, mask);
        }
        self.set_hold(tid, Hold::Stop);
        Some(result)
    }

    /// Runs a stopped thread to the next entry or exit of a call.
    pub(super) fn step_to_call_stop(&mut self, tid: Tid) -> Option<()> {
        loop {
            tid.step();
            if self.await_stop(tid)? >> 8 == CALL_STOP {
                return Some(());
            }
        }
    }
}
