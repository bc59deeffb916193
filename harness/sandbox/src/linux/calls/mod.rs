//! What each trapped system call becomes.

mod descriptors;
mod file_times;
mod futex;
mod machine;
mod network;
mod retry;
mod timers;

pub use file_times::FileTimes;
pub use futex::FutexWaiter;
pub use timers::{ProcessTimer, TimerSource};

use super::clock::OVERDRAFT;
use super::hold::Answer;
use super::supervisor::Supervisor;
use super::tracee::{Call, Layout, Tid};
use super::wait::{Cause, Step, Wait};
use nix::errno::Errno;

const PROCEED: Result<Step, Errno> = Ok(Step::Go(Answer::Proceed));

fn give(result: i64) -> Result<Step, Errno> {
    Ok(Answer::Return(result).into())
}

/// Whether the call waits until its first argument is readable.
fn is_read(number: i64) -> bool {
    let reads = [libc::SYS_read, libc::SYS_readv, libc::SYS_recvfrom, libc::SYS_recvmsg, libc::SYS_recvmmsg];
    reads.contains(&number) || matches!(number, libc::SYS_accept | libc::SYS_accept4)
}

impl Supervisor {
    /// An error becomes the call's result.
    pub(super) fn handle_call(&mut self, tid: Tid, call: Call) -> Result<Step, Errno> {
        match call.number {
            libc::SYS_futex => self.futex(tid, call),
            libc::SYS_epoll_wait | libc::SYS_epoll_pwait | libc::SYS_epoll_pwait2 => self.epoll_wait(tid, call),
            number if is_read(number) => self.read(tid, call),
            libc::SYS_poll | libc::SYS_ppoll => self.poll(tid, call),
            libc::SYS_select | libc::SYS_pselect6 => self.select(tid, call),
            libc::SYS_nanosleep | libc::SYS_clock_nanosleep | libc::SYS_sched_yield | libc::SYS_pause => {
                let deadline = self.sleep_deadline(tid, call)?;
                Ok(Step::Park(Wait::new(call, Cause::Nothing, deadline)))
            }
            libc::SYS_rt_sigsuspend => self.begin_masked(tid, Wait::new(call, Cause::Nothing, None), call.args[0]),
            libc::SYS_wait4 | libc::SYS_waitid => Ok(self.begin(tid, Wait::new(call, Cause::Process, None))),
            libc::SYS_rt_sigtimedwait => {
                let deadline = self.deadline_at(tid, call.args[2], Layout::Timespec)?;
                Ok(self.begin(tid, Wait::new(call, Cause::Process, deadline)))
            }
            libc::SYS_semtimedop => {
                let deadline = self.deadline_at(tid, call.args[3], Layout::Timespec)?;
                Ok(self.begin(tid, Wait::new(call, Cause::Anything, deadline)))
            }
            libc::SYS_kill
            | libc::SYS_tkill
            | libc::SYS_tgkill
            | libc::SYS_rt_sigqueueinfo
            | libc::SYS_rt_tgsigqueueinfo
            | libc::SYS_pidfd_send_signal => self.send_signal(tid, call),
            libc::SYS_connect => self.connect(tid, call),
            libc::SYS_bind => self.bind(tid, call),
            libc::SYS_setsockopt => network::set_option(tid, call),
            libc::SYS_alarm
            | libc::SYS_setitimer
            | libc::SYS_getitimer
            | libc::SYS_timerfd_create
            | libc::SYS_timerfd_settime
            | libc::SYS_timerfd_gettime
            | libc::SYS_timer_settime
            | libc::SYS_timer_gettime
            | libc::SYS_timer_delete => self.timer_call(tid, call),
            libc::SYS_stat | libc::SYS_lstat | libc::SYS_fstat | libc::SYS_newfstatat | libc::SYS_statx => {
                self.stat(tid, call)
            }
            libc::SYS_epoll_create
            | libc::SYS_epoll_create1
            | libc::SYS_signalfd
            | libc::SYS_signalfd4
            | libc::SYS_exit_group => self.note(tid, call),
            libc::SYS_getuid | libc::SYS_geteuid => give(crate::ORDINARY_ID.into()),
            _ => self.describe_machine(tid, call),
        }
    }

    /// Lets through a call that changes what we know of its process.
    fn note(&mut self, tid: Tid, call: Call) -> Result<Step, Errno> {
        let process = self.process_of(tid).ok_or(Errno::ESRCH)?;
        // A new descriptor may have the number of one that we have copied.
        process.epolls.clear();
        match call.number {
            libc::SYS_exit_group => process.dying = true,
            // Polling a copy of a signalfd would look at our own signals.
            libc::SYS_signalfd | libc::SYS_signalfd4 => process.handle = None,
            _ => {}
        }
        PROCEED
    }

    fn sleep_deadline(&mut self, tid: Tid, call: Call) -> Result<Option<u64>, Errno> {
        let span = |index: usize| Layout::Timespec.decode(tid.read_words(call.args[index])?);
        Ok(Some(match call.number {
            libc::SYS_pause => return Ok(None),
            libc::SYS_sched_yield if call.args[0] == OVERDRAFT => self.clock.overdraft_deadline(),
            libc::SYS_sched_yield => self.clock.now(),
            libc::SYS_nanosleep => self.stretch_sleep(tid, self.clock.after(span(0)?)),
            _ if call.int(1) & libc::TIMER_ABSTIME != 0 => self.clock.time_of(call.int(0), span(2)?),
            _ => self.clock.after(span(2)?),
        }))
    }

    /// The deadline for an optional relative timeout in the guest's memory.
    fn deadline_at(&self, tid: Tid, address: u64, layout: Layout) -> Result<Option<u64>, Errno> {
        Ok(tid.read_span(address, layout)?.map(|span| self.clock.after(span)))
    }

    /// Begins a wait that has its own signal mask, unless `address` is null. That may unblock a pending signal.
    fn begin_masked(&mut self, tid: Tid, mut wait: Wait, address: u64) -> Result<Step, Errno> {
        if address != 0 {
            wait.mask = Some(tid.read_words::<1>(address)?[0]);
            if let Some(answer) = self.interrupt_wait(tid, &wait) {
                return Ok(answer.into());
            }
        }
        Ok(self.begin(tid, wait))
    }
}
