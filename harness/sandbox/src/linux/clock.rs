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
pub const GUARD_ADDRESS: u64 = DATA_ADDRESS + 8 * slot::GUARD as u64;
/// Where guests have the code page. It starts with a `syscall` instruction that is never trapped.
pub const CODE_ADDRESS: u64 = DATA_ADDRESS + PAGE_SIZE;

/// The words of the clock page.
pub mod slot {
    pub const NOW: usize = 0;
    pub const READS_LEFT: usize = 1;
    /// The running thread may move the clock itself, to any time before this.
    pub const HORIZON: usize = 2;
    /// What `READS_LEFT` becomes when it does.
    pub const READS_AFRESH: usize = 3;
    /// An epoll descriptor that has no events for as long as the horizon is open.
    pub const QUIET_EPOLL: usize = 4;
    /// While this is 1, the kernel keeps a guarded thread from making any call outside the code page.
    pub const GUARD: usize = 5;
    pub const SHORTCUTS_LEFT: usize = 6;
    /// The number of futex waiters in the running process. Their addresses follow, if there is room for all.
    pub const AWAITED_COUNT: usize = 7;
    pub const AWAITED: usize = 8;
    pub const COUNT: usize = 128;
}

/// Offsets in the code page.
pub mod entry {
    pub const CLOCK_GETTIME: u64 = 0x080;
    pub const GETTIMEOFDAY: u64 = 0x100;
    pub const TIME: u64 = 0x140;
    pub const GETCPU: u64 = 0x180;
    pub const GETRANDOM: u64 = 0x1c0;
    pub const GO_SYSCALL: u64 = 0x200;
    pub const SITE: u64 = 0x220;
    pub const END: u64 = 0x480;
}

/// The running thread's leave to move the clock.
pub struct Horizon {
    pub until: u64,
    pub quiet_epoll: Option<i32>,
    pub guarded: bool,
}

/// Times are nanoseconds on the guests' monotonic clock.
pub struct Clock {
    file: File,
    page: &'static [AtomicU64; slot::COUNT],
    /// Our own copy, since a guest can write to the page.
    now: u64,
    horizon: u64,
    shortcuts_left: u64,
    /// How many overdrafts have followed each other, and when the sleep for the last one ends.
    overdrafts: (u32, u64),
}

impl Clock {
    pub fn starting_at(start: u64) -> Result<Clock, Error> {
        let file = File::from(memfd_create("lockstride-clock", MemfdFlags::CLOEXEC).doing("create the clock page")?);
        file.write_all_at(&sys::STUB, PAGE_SIZE).doing("write the clock stub")?;
        let page = sys::map_shared(&file).doing("map the clock page")?;
        let mut clock = Clock { file, page, now: 0, horizon: 0, shortcuts_left: 0, overdrafts: (0, 0) };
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

    /// When the clock with this id shows `reading`, or now if it is past that.
    pub fn time_of(&self, id: i32, reading: u64) -> u64 {
        self.after(reading.saturating_sub(self.reading(id)))
    }

    pub fn advance_to(&mut self, time: u64) {
        if time > self.now {
            self.now = time;
            self.page[slot::NOW].store(time, Relaxed);
            self.page[slot::READS_LEFT].store(READS_PER_INSTANT, Relaxed);
        }
    }

    pub fn open_horizon(&mut self, Horizon { until, quiet_epoll, guarded }: Horizon) {
        self.horizon = until;
        self.page[slot::HORIZON].store(until, Relaxed);
        self.page[slot::QUIET_EPOLL].store(quiet_epoll.map_or(u64::MAX, |fd| fd as u64), Relaxed);
        self.page[slot::GUARD].store(guarded.into(), Relaxed);
    }

    /// As `now`, but with any time that the running thread has let pass by itself.
    pub fn now_in_guest(&self) -> u64 {
        self.page[slot::NOW].load(Relaxed).min(self.horizon.saturating_sub(1)).max(self.now)
    }

    /// Catches up with a thread that may have moved the clock, and withdraws its leave to do so.
    pub fn close_horizon(&mut self) {
        self.now = self.now_in_guest();
        self.open_horizon(Horizon { until: 0, quiet_epoll: None, guarded: false });
    }

    /// Lets the stub finish `count` calls, but no wake of a futex at one of these addresses.
    pub fn offer_shortcuts(&mut self, count: u64, awaited: impl Iterator<Item = u64>) {
        self.shortcuts_left = count;
        self.page[slot::SHORTCUTS_LEFT].store(count, Relaxed);
        let mut room = self.page[slot::AWAITED..].iter();
        let listed = awaited.map(|address| room.next().map(|slot| slot.store(address, Relaxed))).count();
        self.page[slot::AWAITED_COUNT].store(listed as u64, Relaxed);
    }

    /// How many of those it has finished since we last asked.
    pub fn shortcuts_taken(&mut self) -> u64 {
        let left = self.page[slot::SHORTCUTS_LEFT].load(Relaxed).min(self.shortcuts_left);
        std::mem::replace(&mut self.shortcuts_left, left) - left
    }

    /// For a turn that begins, of a guest that may have its own limit on readings. Gives the readings that it has
    /// put aside for others.
    pub fn begin_reads(&self, own_limit: Option<u64>) -> Option<u64> {
        self.page[slot::READS_AFRESH].store(own_limit.unwrap_or(READS_PER_INSTANT), Relaxed);
        own_limit.map(|reads| self.page[slot::READS_LEFT].swap(reads, Relaxed))
    }

    /// Gives others back their readings, after a turn that began at `start`.
    pub fn end_reads(&self, put_aside: u64, start: u64) {
        self.page[slot::READS_LEFT].store(if self.now > start { READS_PER_INSTANT } else { put_aside }, Relaxed);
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

/// An absolute time as monotonic time, for a call that does not name its clock. The two are decades apart.
pub fn monotonic(time: u64) -> u64 {
    if time > WALL_OFFSET / 2 { time.saturating_sub(WALL_OFFSET) } else { time }
}
