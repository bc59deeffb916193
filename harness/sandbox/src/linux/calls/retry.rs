//! Waits that are carried out by trying the call, without letting it sleep, until it succeeds.
//!
//! Writes and locks rarely wait, so they are not trapped. A thread that is found asleep in one is interrupted, and its
//! call joins these waits. No other thread has run in the meantime, so the moment at which we find it does not matter.

use super::descriptors::clear_sets;
use super::is_read;
use crate::linux::clock::SCRATCH_ADDRESS;
use crate::linux::hold::{Answer, Hold, RESTART_IF_ASKED, was_interrupted};
use crate::linux::supervisor::Supervisor;
use crate::linux::tracee::{Call, Layout, Tid};
use crate::linux::wait::{Cause, Step, Wait};
use rustix::event::PollFlags;
use rustix::process::WaitOptions;
use std::time::Duration;

const NO_TIMEOUT: u64 = u64::MAX;
const INTERRUPTED: i64 = -(libc::EINTR as i64);

/// The readiness of its first argument that a call waits for, if that is what it waits for.
fn awaited_events(number: i64) -> Option<PollFlags> {
    match number {
        libc::SYS_write
        | libc::SYS_writev
        | libc::SYS_sendto
        | libc::SYS_sendmsg
        | libc::SYS_sendmmsg
        | libc::SYS_sendfile
        | libc::SYS_connect => Some(PollFlags::OUT),
        _ => is_read(number).then_some(PollFlags::IN),
    }
}

/// The call without its timeout and its signal mask, both of which we keep ourselves.
fn without_limits(call: Call) -> Call {
    match call.number {
        libc::SYS_epoll_wait | libc::SYS_epoll_pwait => call.with(3, NO_TIMEOUT).with(4, 0),
        libc::SYS_epoll_pwait2 => call.with(3, 0).with(4, 0),
        libc::SYS_poll => call.with(2, NO_TIMEOUT),
        libc::SYS_ppoll => call.with(2, 0).with(3, 0),
        libc::SYS_select | libc::SYS_pselect6 => call.with(4, 0).with(5, 0),
        libc::SYS_rt_sigtimedwait => call.with(2, 0),
        libc::SYS_semtimedop => call.with(3, 0),
        // An interruption between two datagrams would leave an error on the socket.
        libc::SYS_recvmmsg => call.with(3, call.args[3] | libc::MSG_WAITFORONE as u64).with(4, 0),
        _ => call,
    }
}

/// For a call that waits until it has moved all of its bytes: a call for the next of those after the first `moved`.
fn remainder(tid: Tid, call: Call, moved: u64) -> Option<Call> {
    let [fd, buffer, length, ..] = call.args;
    let in_vector = |vector: u64, count: u64, number: i64, flags: u64| {
        let mut skip = moved;
        (0..count).find_map(|index| {
            let [start, length] = tid.read_words(vector + 16 * index).ok()?;
            let rest = (skip < length).then(|| Call::new(number, [fd, start + skip, length - skip, flags]));
            skip = skip.saturating_sub(length);
            rest
        })
    };
    let in_message = |number| {
        let [_, _, vector, count] = tid.read_words(buffer).ok()?;
        in_vector(vector, count, number, call.args[2])
    };
    let in_buffer = || (moved < length).then(|| call.with(1, buffer + moved).with(2, length - moved));
    let wants_all = |flags: i32| flags & (libc::MSG_WAITALL | libc::MSG_PEEK) == libc::MSG_WAITALL;
    match call.number {
        libc::SYS_write | libc::SYS_sendto => in_buffer(),
        libc::SYS_recvfrom if wants_all(call.int(3)) => in_buffer(),
        libc::SYS_writev => in_vector(buffer, length, libc::SYS_write, 0),
        libc::SYS_sendmsg => in_message(libc::SYS_sendto),
        libc::SYS_recvmsg if wants_all(call.int(2)) => in_message(libc::SYS_recvfrom),
        _ => None,
    }
}

impl Supervisor {
    /// Parks a thread, unless its call can finish now.
    pub(super) fn begin(&mut self, tid: Tid, mut wait: Wait) -> Step {
        let is_polled_for_it = wait.is_pollable() && matches!(self.hold_of(tid), Hold::Notification(_));
        if !is_polled_for_it && !matches!(wait.cause, Cause::Nothing) {
            if let Some(result) = self.try_call(tid, &mut wait) {
                return Answer::Return(result).into();
            }
            wait.tried_at = self.changes;
        }
        Step::Park(wait)
    }

    /// The call's result, unless it has to wait.
    pub(in crate::linux) fn try_call(&mut self, tid: Tid, wait: &mut Wait) -> Option<i64> {
        loop {
            let next =
                if wait.moved == 0 { Some(without_limits(wait.call)) } else { remainder(tid, wait.call, wait.moved) };
            let Some(next) = next else { return Some(wait.moved as i64) };
            let result = self.attempt(tid, next)?;
            if was_interrupted(result) {
                // A socket says EINTR, rather than asking for a restart, when it has a timeout.
                if result == INTERRUPTED && wait.deadline.is_none() && wait.tried_at == 0 {
                    wait.deadline = self.socket_deadline(tid, wait.call);
                }
                return None;
            }
            if result > 0 && (wait.moved > 0 || remainder(tid, wait.call, result as u64).is_some()) {
                wait.moved += result as u64;
                self.changes += 1;
                continue;
            }
            self.write_time_left(tid, wait);
            if result > 0 {
                hide_child_usage(tid, wait.call);
            }
            return Some(if wait.moved > 0 { wait.moved as i64 } else { result });
        }
    }

    fn socket_deadline(&mut self, tid: Tid, call: Call) -> Option<u64> {
        let option = if awaited_events(call.number)? == PollFlags::IN { libc::SO_RCVTIMEO } else { libc::SO_SNDTIMEO };
        tid.write_words(SCRATCH_ADDRESS, [0, 0, 16]).ok()?;
        let arguments = [call.args[0], libc::SOL_SOCKET as u64, option as u64, SCRATCH_ADDRESS, SCRATCH_ADDRESS + 16];
        self.inject(tid, Call::new(libc::SYS_getsockopt, arguments))?;
        let span = tid.read_span(SCRATCH_ADDRESS, Layout::Timeval).ok()??;
        (span > 0).then(|| self.clock.after(span))
    }

    /// The result of a call whose deadline has come.
    pub(in crate::linux) fn time_out(&mut self, tid: Tid, wait: &Wait) -> i64 {
        let errno = match wait.call.number {
            _ if wait.moved > 0 => return wait.moved as i64,
            libc::SYS_futex => libc::ETIMEDOUT,
            libc::SYS_connect => libc::EINPROGRESS,
            libc::SYS_rt_sigtimedwait | libc::SYS_semtimedop => libc::EAGAIN,
            number if awaited_events(number).is_some() => libc::EAGAIN,
            libc::SYS_select | libc::SYS_pselect6 => {
                clear_sets(tid, wait.call);
                self.write_time_left(tid, wait);
                0
            }
            libc::SYS_ppoll => {
                self.write_time_left(tid, wait);
                0
            }
            _ => 0,
        };
        -i64::from(errno)
    }

    /// The result of a call that a signal ends.
    pub(in crate::linux) fn interrupted_result(&mut self, tid: Tid, wait: &Wait) -> i64 {
        self.write_time_left(tid, wait);
        match wait.call.number {
            _ if wait.moved > 0 => wait.moved as i64,
            libc::SYS_sched_yield => 0,
            _ if wait.deadline.is_some() => INTERRUPTED,
            libc::SYS_futex | libc::SYS_wait4 | libc::SYS_waitid | libc::SYS_flock | libc::SYS_fcntl => {
                RESTART_IF_ASKED
            }
            libc::SYS_splice | libc::SYS_tee | libc::SYS_vmsplice => RESTART_IF_ASKED,
            number if awaited_events(number).is_some() => RESTART_IF_ASKED,
            _ => INTERRUPTED,
        }
    }

    fn write_time_left(&self, tid: Tid, wait: &Wait) {
        let (index, layout) = match wait.call.number {
            libc::SYS_nanosleep => (1, Layout::Timespec),
            libc::SYS_clock_nanosleep if wait.call.int(1) & libc::TIMER_ABSTIME == 0 => (3, Layout::Timespec),
            libc::SYS_ppoll => (2, Layout::Timespec),
            libc::SYS_pselect6 => (4, Layout::Timespec),
            libc::SYS_select => (4, Layout::Timeval),
            _ => return,
        };
        let left = wait.deadline.unwrap_or(0).saturating_sub(self.clock.now());
        let _ = tid.write_words(wait.call.args[index], layout.encode(left));
    }

    /// Whether the call writes to one of our own streams. Its reader is not on virtual time, so everybody waits for it.
    pub(in crate::linux) fn writes_outside(&self, tid: Tid, number: i64, fd: i32) -> bool {
        awaited_events(number) == Some(PollFlags::OUT)
            && tid.stat_descriptor(fd).is_some_and(|file| self.outside_files.contains(&(file.st_dev, file.st_ino)))
    }

    /// At the stop of a thread that we interrupted in call `number`. Gives `None` if it can simply go on.
    pub(in crate::linux) fn take_over_sleep(&mut self, tid: Tid, number: i64) -> Option<Step> {
        let registers = tid.registers()?;
        let (call, result) = (Call::of(&registers), registers.rax as i64);
        let is_partial = result > 0 && remainder(tid, call, result as u64).is_some();
        if call.number != number || !(is_partial || was_interrupted(result)) {
            return None;
        }
        self.threads.get_mut(&tid)?.sleeps_unseen = true;
        let cause = match (awaited_events(number), number) {
            (Some(events), _) => Cause::Files(vec![self.interest(tid, call.int(0), events)]),
            (_, libc::SYS_flock | libc::SYS_fcntl | libc::SYS_semop | libc::SYS_msgsnd | libc::SYS_msgrcv) => {
                Cause::Anything
            }
            (_, libc::SYS_splice | libc::SYS_tee | libc::SYS_vmsplice) => Cause::Anything,
            _ => return self.leave_in_kernel(tid, call),
        };
        Some(self.begin(tid, Wait { moved: result.max(0) as u64, ..Wait::new(call, cause, None) }))
    }

    /// Starts the call again and lets it sleep; the thread stops at its exit. The two ends of a FIFO, for one, have to
    /// be inside `open` at the same time.
    fn leave_in_kernel(&mut self, tid: Tid, call: Call) -> Option<Step> {
        if !matches!(call.number, libc::SYS_open | libc::SYS_openat | libc::SYS_openat2 | libc::SYS_creat) {
            self.escapes.unknown_waits += 1;
        }
        let mut registers = tid.registers()?;
        registers.rax = RESTART_IF_ASKED as u64;
        tid.set_registers(registers);
        self.step_to_call_stop(tid)?;
        tid.step();
        self.set_hold(tid, Hold::Free);
        (!self.has_left_kernel(tid)).then(|| Step::Park(Wait::new(call, Cause::Kernel, None)))
    }

    /// Waits until a thread that was left in the kernel is asleep there, or has stopped at the exit of its call.
    pub(in crate::linux) fn has_left_kernel(&mut self, tid: Tid) -> bool {
        loop {
            let state = tid.state();
            while self.collect_report(WaitOptions::NOHANG).is_some() {}
            if self.early_stops.remove(&tid).is_some() {
                self.set_hold(tid, Hold::Stop);
                return true;
            }
            if matches!(state, Some('S' | 'Z') | None) {
                return false;
            }
            std::thread::sleep(Duration::from_micros(100));
        }
    }
}

/// A child's real use of CPU and memory differs from run to run.
fn hide_child_usage(tid: Tid, call: Call) {
    if call.number == libc::SYS_wait4 {
        let _ = tid.write_words(call.args[3], [0; size_of::<libc::rusage>() / 8]);
    }
}
