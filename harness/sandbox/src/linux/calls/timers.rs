//! The timers that a process can set: alarms, timer descriptors and POSIX timers.
//!
//! The kernel's timer stays disarmed. We keep the deadline, and have the kernel produce the effect when it comes.

use super::{PROCEED, give};
use crate::linux::clock::{SCRATCH_ADDRESS, SECOND, monotonic};
use crate::linux::hold::Hold;
use crate::linux::supervisor::{Supervisor, Timer, TimerKey};
use crate::linux::tracee::{Call, Layout, Tid, field};
use crate::linux::wait::{Cause, Step};
use nix::errno::Errno;
use nix::sys::signal::{Signal, kill};

const TFD_IOC_SET_TICKS: u64 = 0x4008_5400;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum TimerSource {
    Alarm,
    Descriptor(i32),
    Posix(i32),
}

pub struct ProcessTimer {
    source: TimerSource,
    pub key: TimerKey,
    interval: u64,
}

/// A timer's interval and the time until it next fires, which is zero if it is disarmed.
type Setting = [u64; 2];

impl Supervisor {
    pub(super) fn timer_call(&mut self, tid: Tid, call: Call) -> Result<Step, Errno> {
        let pid = self.threads.get(&tid).ok_or(Errno::ESRCH)?.process;
        let [first, second, third, fourth, ..] = call.args;
        let source = match call.number {
            libc::SYS_timerfd_settime | libc::SYS_timerfd_gettime => TimerSource::Descriptor(call.int(0)),
            libc::SYS_timer_settime | libc::SYS_timer_gettime | libc::SYS_timer_delete => {
                TimerSource::Posix(call.int(0))
            }
            _ => TimerSource::Alarm,
        };
        match call.number {
            libc::SYS_alarm => {
                let [_, left] = self.set_process_timer(pid, source, [0, u64::from(first as u32) * SECOND]);
                give(left.div_ceil(SECOND) as i64)
            }
            libc::SYS_setitimer | libc::SYS_getitimer if call.int(0) != libc::ITIMER_REAL => {
                let arms = call.number == libc::SYS_setitimer && read_setting(tid, second, Layout::Timeval)?[1] > 0;
                self.escapes.real_timers += u64::from(arms);
                PROCEED
            }
            libc::SYS_setitimer => {
                let old = self.set_process_timer(pid, source, read_setting(tid, second, Layout::Timeval)?);
                write_setting(tid, third, old, Layout::Timeval)
            }
            libc::SYS_getitimer => write_setting(tid, second, self.setting(pid, source), Layout::Timeval),
            libc::SYS_timerfd_create => {
                // Its number may be that of a timer which was closed while armed.
                let fd = self.checked(tid, call)?;
                self.set_process_timer(pid, TimerSource::Descriptor(fd as i32), [0, 0]);
                give(fd)
            }
            libc::SYS_timer_delete => {
                self.set_process_timer(pid, source, [0, 0]);
                PROCEED
            }
            libc::SYS_timerfd_gettime | libc::SYS_timer_gettime => {
                self.checked(tid, call)?;
                write_setting(tid, second, self.setting(pid, source), Layout::Timespec)
            }
            _ => {
                let [interval, mut left] = read_setting(tid, third, Layout::Timespec)?;
                if left > 0 && call.int(1) & libc::TIMER_ABSTIME != 0 {
                    left = monotonic(left).saturating_sub(self.clock.now()).max(1);
                }
                // Disarming the real timer checks the arguments, and forgets any firings that were not read.
                tid.write_words(SCRATCH_ADDRESS, [0; 4])?;
                self.checked(tid, call.with(2, SCRATCH_ADDRESS).with(3, 0))?;
                let old = self.set_process_timer(pid, source, [interval, left]);
                write_setting(tid, fourth, old, Layout::Timespec)
            }
        }
    }

    /// Injects a call, and gives its failure as an error.
    pub(in crate::linux) fn checked(&mut self, tid: Tid, call: Call) -> Result<i64, Errno> {
        let result = self.inject(tid, call).ok_or(Errno::ESRCH)?;
        if result < 0 { Err(Errno::from_raw(-result as i32)) } else { Ok(result) }
    }

    fn setting(&self, pid: Tid, source: TimerSource) -> Setting {
        let timer = self.processes.get(&pid).and_then(|process| process.timers.iter().find(|t| t.source == source));
        timer.map_or([0, 0], |timer| [timer.interval, timer.key.0.saturating_sub(self.clock.now()).max(1)])
    }

    /// Gives the former setting.
    fn set_process_timer(&mut self, pid: Tid, source: TimerSource, [interval, left]: Setting) -> Setting {
        let old = self.setting(pid, source);
        let key = (left > 0).then(|| self.add_timer(self.clock.after(left), Timer::Process(pid, source)));
        if let Some(process) = self.processes.get_mut(&pid) {
            for timer in process.timers.extract_if(.., |timer| timer.source == source) {
                self.timers.remove(&timer.key);
            }
            process.timers.extend(key.map(|key| ProcessTimer { source, key, interval }));
        }
        old
    }

    /// POSIX timers do not outlast an exec.
    pub(in crate::linux) fn cancel_timers_at_exec(&mut self, pid: Tid) {
        let Some(process) = self.processes.get_mut(&pid) else { return };
        for timer in process.timers.extract_if(.., |timer| matches!(timer.source, TimerSource::Posix(_))) {
            self.timers.remove(&timer.key);
        }
    }

    pub(in crate::linux) fn fire_process_timer(&mut self, pid: Tid, source: TimerSource) {
        let [interval, _] = self.setting(pid, source);
        let fired = match source {
            TimerSource::Alarm => kill(pid.pid(), Signal::SIGALRM),
            TimerSource::Descriptor(fd) => self.tick_descriptor(pid, fd),
            TimerSource::Posix(id) => self.expire_posix_timer(pid, id),
        };
        self.set_process_timer(pid, source, if fired.is_ok() { [interval; 2] } else { [0, 0] });
        self.changes += 1;
        match source {
            TimerSource::Alarm => self.notice_signals(),
            TimerSource::Descriptor(_) => {}
            TimerSource::Posix(_) => {
                self.notice_signals();
                for tid in self.processes.get(&pid).map(|process| process.threads.clone()).unwrap_or_default() {
                    self.notice_thread_signals(tid);
                }
            }
        }
    }

    fn tick_descriptor(&mut self, pid: Tid, fd: i32) -> Result<(), Errno> {
        let tid = self.agent(pid)?;
        let info = tid.proc_text(&format!("fdinfo/{fd}"));
        let unread: u64 = field(&info, "ticks").and_then(|ticks| ticks.parse().ok()).ok_or(Errno::EBADF)?;
        tid.write_words(SCRATCH_ADDRESS, [unread + 1])?;
        self.checked(tid, Call::new(libc::SYS_ioctl, [fd as u64, TFD_IOC_SET_TICKS, SCRATCH_ADDRESS])).map(drop)
    }

    /// Only the real timer can send its signal with the right details, so it is set to a time long past.
    fn expire_posix_timer(&mut self, pid: Tid, id: i32) -> Result<(), Errno> {
        let (tid, id) = (self.agent(pid)?, id as u64);
        tid.write_words(SCRATCH_ADDRESS, [0, 0, 0, 1])?;
        self.checked(tid, Call::new(libc::SYS_timer_settime, [id, libc::TIMER_ABSTIME as u64, SCRATCH_ADDRESS]))?;
        while tid.read_words::<4>(SCRATCH_ADDRESS)? != [0; 4] {
            self.checked(tid, Call::new(libc::SYS_timer_gettime, [id, SCRATCH_ADDRESS]))?;
        }
        Ok(())
    }

    /// A thread of the process that can make a call for us.
    fn agent(&self, pid: Tid) -> Result<Tid, Errno> {
        let can = |tid: &&Tid| {
            self.threads.get(tid).is_some_and(|thread| {
                thread.hold != Hold::Free
                    && !thread.wait.as_ref().is_some_and(|wait| matches!(wait.cause, Cause::Vfork(_)))
            })
        };
        self.processes.get(&pid).and_then(|process| process.threads.iter().find(can)).copied().ok_or(Errno::ESRCH)
    }
}

fn read_setting(tid: Tid, address: u64, layout: Layout) -> Result<Setting, Errno> {
    let [a, b, c, d] = if address == 0 { [0; 4] } else { tid.read_words(address)? };
    Ok([layout.decode([a, b])?, layout.decode([c, d])?])
}

fn write_setting(tid: Tid, address: u64, setting: Setting, layout: Layout) -> Result<Step, Errno> {
    let [[a, b], [c, d]] = setting.map(|span| layout.encode(span));
    tid.write_words(address, [a, b, c, d]).and(give(0))
}
