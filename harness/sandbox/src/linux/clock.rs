//! The virtual clock: a page shared with every guest, followed by a page of code that reads it.

use super::api::{Doing, Error, START_UNIX_SECONDS};
use super::sys;
use rustix::fs::{MemfdFlags, memfd_create};
use std::fs::File;
use std::os::fd::AsRawFd;
use std::os::unix::fs::FileExt;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

pub const MICROSECOND: u64 = 1_000;
pub const MILLISECOND: u64 = 1_000_000;
pub const SECOND: u64 = 1_000_000_000;
pub const YEAR: u64 = 365 * 86_400 * SECOND;

/// The monotonic clock's first reading. Runtimes take zero to mean "never".
pub const BOOT: u64 = 1_000 * SECOND;
/// The wall clock minus the monotonic clock.
pub const WALL_OFFSET: u64 = START_UNIX_SECONDS * SECOND - BOOT;
/// A bit for each clock id that counts from 1970.
pub const WALL_CLOCKS: u32 = 1 << libc::CLOCK_REALTIME
    | 1 << libc::CLOCK_REALTIME_COARSE
    | 1 << libc::CLOCK_REALTIME_ALARM
    | 1 << libc::CLOCK_TAI;
/// A bit for each CPU-time clock. They count the virtual time since the start.
pub const CPU_CLOCKS: u32 = 1 << libc::CLOCK_PROCESS_CPUTIME_ID | 1 << libc::CLOCK_THREAD_CPUTIME_ID;
/// How often guests may read the clock while it stands still before the reader is put to sleep.
pub const READS_PER_INSTANT: u64 = 1_000;
/// The argument that marks the `sched_yield` with which the stub reports that overdraft.
pub const OVERDRAFT: u64 = 0x4c53_4f44;

pub const PAGE_SIZE: u64 = 4096;
/// Where guests have the clock page.
pub const DATA_ADDRESS: u64 = 0x6f00_0000_0000;
/// Room in that page for the arguments of injected calls.
pub const SCRATCH_ADDRESS: u64 = DATA_ADDRESS + 8 * slot::COUNT as u64;
/// Where guests have the code page. It starts with a `syscall` instruction that is never trapped.
pub const CODE_ADDRESS: u64 = DATA_ADDRESS + PAGE_SIZE;

/// The words of the clock page.
pub mod slot {
    pub const NOW: usize = 0;
    pub const READS_LEFT: usize = 1;
    /// The running thread may move the clock itself, to any time before this.
    pub const HORIZON: usize = 2;
    pub const COUNT: usize = 8;
}

/// Offsets in the code page.
pub mod entry {
    pub const CLOCK_GETTIME: u64 = 0x080;
    pub const GETTIMEOFDAY: u64 = 0x100;
    pub const TIME: u64 = 0x140;
    pub const GETCPU: u64 = 0x180;
    pub const GETRANDOM: u64 = 0x1c0;
    pub const GO_SYSCALL: u64 = 0x200;
    pub const END: u64 = 0x280;
}

/// Times are nanoseconds on the guests' monotonic clock.
pub struct Clock {
    file: File,
    page: &'static [AtomicU64; slot::COUNT],
    /// Our own copy, since a guest can write to the page.
    now: u64,
    horizon: u64,
    /// How many overdrafts have followed each other, and when the sleep for the last one ends.
    overdrafts: (u32, u64),
}

impl Clock {
    pub fn starting_at(start: u64) -> Result<Clock, Error> {
        let file = File::from(memfd_create("lockstride-clock", MemfdFlags::CLOEXEC).doing("create the clock page")?);
        file.write_all_at(&sys::STUB, PAGE_SIZE).doing("write the clock stub")?;
        let page = sys::map_shared(&file).doing("map the clock page")?;
        let mut clock = Clock { file, page, now: 0, horizon: 0, overdrafts: (0, 0) };
        clock.advance_to(start);
        Ok(clock)
    }

    /// The path by which a guest can open the two pages.
    pub fn path(&self) -> String {
        format!("/proc/{}/fd/{}", std::process::id(), self.file.as_raw_fd())
    }

    pub fn now(&self) -> u64 {
        self.now
    }

    pub fn after(&self, span: u64) -> u64 {
        self.now.saturating_add(span)
    }

    /// What `clock_gettime` gives for this clock id.
    pub fn reading(&self, id: i32) -> u64 {
        match 1u32.checked_shl(id as u32) {
            Some(bit) if bit & WALL_CLOCKS != 0 => self.after(WALL_OFFSET),
            Some(bit) if bit & CPU_CLOCKS == 0 => self.now,
            _ => self.now.saturating_sub(BOOT),
        }
    }

    pub fn advance_to(&mut self, time: u64) {
        if time > self.now {
            self.now = time;
            self.page[slot::NOW].store(time, Relaxed);
            self.page[slot::READS_LEFT].store(READS_PER_INSTANT, Relaxed);
        }
    }

    pub fn open_horizon(&mut self, horizon: u64) {
        self.horizon = horizon;
        self.page[slot::HORIZON].store(horizon, Relaxed);
    }

    /// Catches up with a thread that may have moved the clock, and withdraws its leave to do so.
    pub fn close_horizon(&mut self) {
        if self.horizon > self.now {
            self.now = self.page[slot::NOW].load(Relaxed).clamp(self.now, self.horizon - 1);
        }
        self.open_horizon(0);
    }

    /// Sets how many more readings pass before an overdraft, and gives the number that it replaces.
    pub fn allow_reads(&self, reads: u64) -> u64 {
        self.page[slot::READS_LEFT].swap(reads, Relaxed)
    }

    /// Counts a reading that did not go through the stub; true if it is one too many.
    pub fn count_read(&self) -> bool {
        self.page[slot::READS_LEFT].fetch_sub(1, Relaxed) as i64 <= 1
    }

    /// When a thread that has read the clock too often may go on.
    pub fn overdraft_deadline(&mut self) -> u64 {
        let (streak, last_end) = self.overdrafts;
        let streak = if self.now > last_end { 0 } else { streak.saturating_add(1) };
        self.overdrafts = (streak, self.after(backoff(streak)));
        self.page[slot::READS_LEFT].store(READS_PER_INSTANT, Relaxed);
        self.overdrafts.1
    }
}

/// Only time can end a spin, so its rounds become sleeps that grow from a microsecond to a millisecond.
pub fn backoff(round: u32) -> u64 {
    MICROSECOND << (round / 2).min(10)
}

/// An absolute time on the wall clock or the monotonic one, which are decades apart, as monotonic time.
pub fn monotonic(time: u64) -> u64 {
    if time > WALL_OFFSET / 2 { time.saturating_sub(WALL_OFFSET) } else { time }
}
