//! The calls that ask about the machine: its clocks, its load, its CPUs and its randomness.

use super::{PROCEED, give};
use crate::linux::clock::{MILLISECOND, SECOND};
use crate::linux::hold::Answer;
use crate::linux::supervisor::Supervisor;
use crate::linux::tracee::{Call, Layout, Tid};
use crate::linux::wait::{Cause, Step, Wait};
use nix::errno::Errno;
use rand::RngCore;

/// The unit of `times`.
const TICK: u64 = 10 * MILLISECOND;
/// The kernel's own limit for one call.
const MAX_RANDOM_BYTES: u64 = (1 << 25) - 1;

impl Supervisor {
    pub(super) fn describe_machine(&mut self, tid: Tid, call: Call) -> Result<Step, Errno> {
        let [first, second, third, ..] = call.args;
        let wall = self.clock.reading(libc::CLOCK_REALTIME);
        let cpu_time = self.clock.reading(libc::CLOCK_PROCESS_CPUTIME_ID);
        let result = match call.number {
            libc::SYS_getrandom => return give(self.write_random(tid, first, second)?),
            libc::SYS_sched_getaffinity if (second as u32) < 8 => return Err(Errno::EINVAL),
            libc::SYS_sched_getaffinity => return tid.write_words(third, [1]).and(give(8)),
            libc::SYS_getcpu => {
                [first, second]
                    .into_iter()
                    .filter(|&address| address != 0)
                    .try_for_each(|to| tid.write(to, &[0; 4]))?;
                return give(0);
            }
            libc::SYS_clock_gettime => {
                tid.write_words(second, Layout::Timespec.encode(self.clock.reading(call.int(0)))).map(|()| 0)
            }
            libc::SYS_gettimeofday => {
                tid.write_words(first, Layout::Timeval.encode(wall)).and(tid.write_words(second, [0])).map(|()| 0)
            }
            libc::SYS_time => tid.write_words(first, [wall / SECOND]).map(|()| wall / SECOND),
            libc::SYS_times => tid.write_words(first, [cpu_time / TICK, 0, 0, 0]).map(|()| self.clock.now() / TICK),
            libc::SYS_getrusage => {
                let mut usage = [0; size_of::<libc::rusage>() / 8];
                if call.int(0) != libc::RUSAGE_CHILDREN {
                    usage[..2].copy_from_slice(&Layout::Timeval.encode(cpu_time));
                }
                tid.write_words(second, usage).map(|()| 0)
            }
            libc::SYS_sysinfo => {
                // An idle machine with all of its memory free, no swap and one process, counted in bytes.
                let (uptime, memory) = (self.clock.now() / SECOND, nix::sys::sysinfo::sysinfo()?.ram_total());
                tid.write_words(first, [uptime, 0, 0, 0, memory, memory, 0, 0, 0, 0, 1, 0, 0, 1]).map(|()| 0)
            }
            _ => return PROCEED,
        }? as i64;
        // Each of these shows the time, so a loop may be watching it.
        if !self.clock.count_read() {
            return give(result);
        }
        let deadline = self.clock.overdraft_deadline();
        Ok(Step::Park(Wait { answer: Some(Answer::Return(result)), ..Wait::new(call, Cause::Nothing, Some(deadline)) }))
    }

    pub(super) fn write_random(&mut self, tid: Tid, address: u64, length: u64) -> Result<i64, Errno> {
        let mut bytes = vec![0; length.min(MAX_RANDOM_BYTES) as usize];
        self.random.fill_bytes(&mut bytes);
        tid.write(address, &bytes).map(|()| bytes.len() as i64)
    }
}
