//! Virtual times for files that change during a run.
//!
//! Writes are not trapped, so a change is dated to the virtual time at which a guest first sees it.

use super::give;
use crate::linux::clock::SECOND;
use crate::linux::supervisor::Supervisor;
use crate::linux::tracee::{Call, Layout, Tid};
use crate::linux::wait::Step;
use nix::errno::Errno;
use rustix::time::{ClockId, clock_gettime};
use std::collections::BTreeMap;

/// Where a result holds each field, in words.
struct Fields {
    inode: usize,
    accessed: usize,
    modified: usize,
    others: &'static [usize],
}

const STAT: Fields = Fields { inode: 1, accessed: 9, modified: 11, others: &[13] };
const STATX: Fields = Fields { inode: 4, accessed: 8, modified: 14, others: &[10, 12] };
/// The length of a `stat`, and of the part of a `statx` that matters here.
const WORDS: usize = 18;

pub struct FileTimes {
    real_start: u64,
    /// The virtual time given to each inode's real time.
    given: BTreeMap<(u64, u64), u64>,
}

impl FileTimes {
    pub fn from_now_on() -> FileTimes {
        // Files are stamped from the coarse clock, which lags.
        FileTimes { real_start: real_time(ClockId::RealtimeCoarse), given: BTreeMap::new() }
    }
}

fn real_time(clock: ClockId) -> u64 {
    let time = clock_gettime(clock);
    time.tv_sec as u64 * SECOND + time.tv_nsec as u64
}

impl Supervisor {
    pub(super) fn stat(&mut self, tid: Tid, call: Call) -> Result<Step, Errno> {
        let (address, fields) = match call.number {
            libc::SYS_statx => (call.args[4], STATX),
            libc::SYS_newfstatat => (call.args[2], STAT),
            _ => (call.args[1], STAT),
        };
        self.checked(tid, call)?;
        let mut words = tid.read_words::<WORDS>(address)?;
        let during_run = self.file_times.real_start..=real_time(ClockId::Realtime);
        for &index in fields.others.iter().chain([&fields.modified]) {
            let time = Layout::Timespec.decode([words[index], words[index + 1]]);
            if let Some(time) = time.ok().filter(|time| during_run.contains(time)) {
                let now = self.clock.reading(libc::CLOCK_REALTIME);
                let given = *self.file_times.given.entry((words[fields.inode], time)).or_insert(now);
                words[index..index + 2].copy_from_slice(&Layout::Timespec.encode(given));
            }
        }
        // A read in one run would change the access time for the next.
        words.copy_within(fields.modified..fields.modified + 2, fields.accessed);
        tid.write_words(address, words).and(give(0))
    }
}
