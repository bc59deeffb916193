//! Calls that a guest finishes by itself, in the stub, because their result is certain. It sees the same either way.
//!
//! | Call | Needs no stop if |
//! |---|---|
//! | a futex wake | the clock page lists no waiter at its address |
//! | a read from a socket | the socket does not block |
//! | a futex or epoll wait | it would end before the *horizon*, the next time at which anybody else is due |
//!
//! The horizon opens when a thread wakes because its wait has expired, for nobody else has work then. Any other call
//! may give them some, and so closes it. A static Go program makes its calls through the stub (`go.rs`). In any other
//! the stub sees only a few (`sites.rs`), so the kernel's *syscall user dispatch* guards the rest: it turns the first
//! of them into a SIGSYS, which we hide.

use super::clock::{CODE_ADDRESS, GUARD_ADDRESS, Horizon, PAGE_SIZE, SECOND};
use super::hold::Answer;
use super::signals::would_take;
use super::supervisor::Supervisor;
use super::tracee::{Call, Tid};
use nix::sys::ptrace;

/// The futex calls and reads between two stops. They count as stops, so that a loop of them is found as any other is.
const SHORTCUTS_PER_STOP: u64 = 1_000;
/// Input from outside the sandbox is only noticed at a stop.
const LONGEST_LEAP: u64 = 60 * SECOND;
/// Setting a guard up costs as much as several stops, so a thread must first show that it often waits for nothing.
const EXPIRIES_BEFORE_GUARD: u32 = 4;

const PR_SET_SYSCALL_USER_DISPATCH: u64 = 59;
const PR_SYS_DISPATCH_ON: u64 = 1;
/// The `si_code` of the signal.
const SYS_USER_DISPATCH: i32 = 2;

/// What is known of a thread's use of the horizon, unless its program is written in Go.
#[derive(Default)]
pub struct Guard {
    /// Its last stop was at a call that leads through the stub.
    pub at_patched_site: bool,
    /// Whether the kernel guards its calls; `None` until we have asked for that.
    is_set: Option<bool>,
    /// Its expired waits since the horizon was last opened in vain.
    expiries: u32,
    /// How often in a row that has happened. Each time costs an extra stop.
    misses: u32,
    opened_at: u64,
}

impl Supervisor {
    /// Tells the stub what it needs to know, for a thread that is about to run.
    pub(super) fn offer_shortcuts(&mut self, tid: Tid) {
        let Some(process) = self.threads.get(&tid).map(|thread| thread.process) else { return };
        let awaited = self.futex_waiters.iter().filter_map(|waiter| waiter.address_in(process));
        self.clock.offer_shortcuts(if self.config.shortcuts { SHORTCUTS_PER_STOP } else { 0 }, awaited);
    }

    /// For a thread whose wait in `call` has just expired, while nobody else is due before `until`.
    pub(super) fn offer_horizon(&mut self, tid: Tid, call: Call, until: u64) {
        let is_epoll = matches!(call.number, libc::SYS_epoll_wait | libc::SYS_epoll_pwait);
        let is_go = self.process_of(tid).is_some_and(|process| process.monitor.is_some());
        let may_pass_time = if is_go { is_epoll } else { self.guard(tid) == Some(true) };
        if may_pass_time {
            let until = until.min(self.clock.after(LONGEST_LEAP));
            self.clock.open_horizon(Horizon { until, quiet_epoll: is_epoll.then(|| call.int(0)), guarded: !is_go });
        }
    }

    /// Whether the thread is guarded, and likely to gain from it.
    fn guard(&mut self, tid: Tid) -> Option<bool> {
        // A stop would end its run of spins, and would give those whom we cannot poll a turn.
        let thread = self.threads.get(&tid).filter(|thread| thread.guard.at_patched_site && thread.spins == 0)?;
        let is_new = thread.guard.is_set.is_none();
        if !self.pollers.iter().all(|&other| self.is_polled(other)) {
            return None;
        }
        let guard = &mut self.threads.get_mut(&tid)?.guard;
        guard.expiries = guard.expiries.saturating_add(1);
        guard.opened_at = self.clock.now();
        let rest = if is_new { EXPIRIES_BEFORE_GUARD } else { (1 << guard.misses.min(8)) - 1 };
        if guard.expiries <= rest {
            return None;
        }
        if is_new {
            let arguments = [PR_SET_SYSCALL_USER_DISPATCH, PR_SYS_DISPATCH_ON, CODE_ADDRESS, PAGE_SIZE, GUARD_ADDRESS];
            // The kernel would unblock the signal, and reset its action.
            let is_set = would_take(tid, libc::SIGSYS) && self.inject(tid, Call::new(libc::SYS_prctl, arguments))? == 0;
            self.threads.get_mut(&tid)?.guard.is_set = Some(is_set);
        }
        self.threads.get(&tid)?.guard.is_set
    }

    /// At a SIGSYS. If the guard has caught a call, has the thread make it again now that the horizon is closed.
    pub(super) fn repeat_guarded_call(&mut self, tid: Tid) -> Option<Answer> {
        let guard = &mut self.threads.get_mut(&tid)?.guard;
        if guard.is_set != Some(true) || ptrace::getsiginfo(tid.pid()).ok()?.si_code != SYS_USER_DISPATCH {
            return None;
        }
        (guard.misses, guard.expiries) = (if self.clock.now() > guard.opened_at { 0 } else { guard.misses + 1 }, 0);
        // The kernel has left the call's number in its register.
        tid.repeat_call(tid.registers()?.rax as i64);
        Some(Answer::Proceed)
    }
}
