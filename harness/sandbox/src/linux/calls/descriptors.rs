//! Waits for descriptors: reads, `epoll`, `poll` and `select`.

use super::{PROCEED, give};
use crate::linux::clock::MILLISECOND;
use crate::linux::hold::Hold;
use crate::linux::launch::borrow;
use crate::linux::supervisor::Supervisor;
use crate::linux::tracee::{Call, Layout, Tid, field};
use crate::linux::wait::{Cause, Interest, Step, Wait, is_ready};
use nix::errno::Errno;
use rustix::event::PollFlags;
use rustix::fs::{OFlags, Stat, fcntl_getfl, fstat, makedev};
use rustix::net::sockopt::{Timeout, socket_timeout};
use std::collections::BTreeMap;
use std::rc::Rc;
use std::time::Duration;

/// The kernel's default ceiling on a process's descriptors.
const MAX_DESCRIPTORS: u32 = 1 << 20;

impl Supervisor {
    pub(super) fn interest(&mut self, tid: Tid, fd: i32, events: PollFlags) -> Interest {
        let copy = self.process_of(tid).and_then(|process| borrow(process.handle.as_ref()?, fd).ok());
        Interest { fd, events, copy: copy.map(Rc::new) }
    }

    pub(super) fn epoll_wait(&mut self, tid: Tid, call: Call) -> Result<Step, Errno> {
        let deadline = match call.number {
            libc::SYS_epoll_pwait2 => self.deadline_at(tid, call.args[3], Layout::Timespec)?,
            _ => self.deadline_in_millis(call.int(3)),
        };
        if call.int(2) <= 0 {
            return Err(Errno::EINVAL);
        }
        let fd = call.int(0);
        let copy = match self.process_of(tid).and_then(|process| process.epolls.get(&fd)) {
            Some(copy) => Some(copy.clone()),
            None => {
                let copy = self.interest(tid, fd, PollFlags::IN).copy;
                self.process_of(tid).ok_or(Errno::ESRCH)?.epolls.extend(copy.clone().map(|copy| (fd, copy)));
                copy
            }
        };
        let wait = Wait::new(call, Cause::Files(vec![Interest { fd, events: PollFlags::IN, copy }]), deadline);
        self.begin_masked(tid, wait, if call.number == libc::SYS_epoll_wait { 0 } else { call.args[4] })
    }

    pub(super) fn read(&mut self, tid: Tid, call: Call) -> Result<Step, Errno> {
        let interest = self.interest(tid, call.int(0), PollFlags::IN);
        let file = interest.copy.as_ref().map_or_else(|| tid.stat_descriptor(interest.fd), |copy| fstat(copy).ok());
        match file {
            Some(file) if call.number == libc::SYS_read && is_random_device(&file) => {
                return give(self.write_random(tid, call.args[1], call.args[2])?);
            }
            Some(file) if file.st_mode & libc::S_IFMT != libc::S_IFREG => {}
            _ => return PROCEED,
        }
        let mut deadline = None;
        if let (Some(copy), Hold::Notification(_)) = (&interest.copy, self.hold_of(tid)) {
            let flags = fcntl_getfl(copy).unwrap_or(OFlags::NONBLOCK);
            if flags.intersects(OFlags::NONBLOCK | OFlags::WRONLY) || is_ready(copy, PollFlags::IN, Duration::ZERO) {
                return PROCEED;
            }
            let timeout = socket_timeout(copy, Timeout::Recv).ok().flatten();
            deadline = timeout.map(|timeout| self.clock.after(timeout.as_nanos().try_into().unwrap_or(u64::MAX)));
        }
        Ok(self.begin(tid, Wait::new(call, Cause::Files(vec![interest]), deadline)))
    }

    pub(super) fn poll(&mut self, tid: Tid, call: Call) -> Result<Step, Errno> {
        let (deadline, mask) = match call.number {
            libc::SYS_poll => (self.deadline_in_millis(call.int(2)), 0),
            _ => (self.deadline_at(tid, call.args[2], Layout::Timespec)?, call.args[3]),
        };
        let mut entries = vec![[0; 8]; descriptor_count(call.int(1))?];
        tid.read(call.args[0], entries.as_flattened_mut())?;
        let wanted = entries.into_iter().map(u64::from_ne_bytes).map(|entry| (entry as i32, (entry >> 32) as u16));
        let cause = self.files(tid, wanted.map(|(fd, events)| (fd, PollFlags::from_bits_retain(events))));
        self.begin_masked(tid, Wait::new(call, cause, deadline), mask)
    }

    pub(super) fn select(&mut self, tid: Tid, call: Call) -> Result<Step, Errno> {
        let (layout, mask) = match (call.number, call.args[5]) {
            (libc::SYS_select, _) => (Layout::Timeval, 0),
            (_, 0) => (Layout::Timespec, 0),
            (_, pointer) => (Layout::Timespec, tid.read_words::<1>(pointer)?[0]),
        };
        let deadline = self.deadline_at(tid, call.args[4], layout)?;
        let count = set_size(tid, call)?;
        let mut wanted = Vec::new();
        for (&address, events) in call.args[1..4].iter().zip([PollFlags::IN, PollFlags::OUT, PollFlags::PRI]) {
            if address != 0 {
                let mut set = vec![0; count.div_ceil(8)];
                tid.read(address, &mut set)?;
                wanted.extend((0..count).filter(|fd| set[fd / 8] >> (fd % 8) & 1 == 1).map(|fd| (fd as i32, events)));
            }
        }
        let cause = self.files(tid, wanted.into_iter());
        self.begin_masked(tid, Wait::new(call, cause, deadline), mask)
    }

    fn files(&mut self, tid: Tid, wanted: impl Iterator<Item = (i32, PollFlags)>) -> Cause {
        let mut merged = BTreeMap::new();
        for (fd, events) in wanted.filter(|&(fd, _)| fd >= 0) {
            *merged.entry(fd).or_insert(events) |= events;
        }
        Cause::Files(merged.into_iter().map(|(fd, events)| self.interest(tid, fd, events)).collect())
    }

    fn deadline_in_millis(&self, timeout: i32) -> Option<u64> {
        u64::try_from(timeout).ok().map(|millis| self.clock.after(millis * MILLISECOND))
    }

    /// Whether some thread is parked until this file is ready, directly or through an epoll descriptor.
    pub(in crate::linux) fn waits_for_file(&self, file: &Stat) -> bool {
        let epoll_entry = format!(" ino:{:x} ", file.st_ino);
        self.pollers.iter().any(|&tid| {
            let interests = self.threads.get(&tid).and_then(|thread| thread.wait.as_ref()).map(Wait::interests);
            interests.unwrap_or_default().iter().any(|&Interest { fd, .. }| {
                tid.stat_descriptor(fd).is_some_and(|own| (own.st_dev, own.st_ino) == (file.st_dev, file.st_ino))
                    || tid.proc_text(&format!("fdinfo/{fd}")).contains(&epoll_entry)
            })
        })
    }
}

/// Empties the sets of a `select` that has timed out.
pub fn clear_sets(tid: Tid, call: Call) {
    let zeros = vec![0; set_size(tid, call).unwrap_or(0).div_ceil(64) * 8];
    for &address in call.args[1..4].iter().filter(|&&address| address != 0) {
        let _ = tid.write(address, &zeros);
    }
}

/// How many bits of its sets a `select` uses. Programs may name their limit on descriptors, which their sets are too
/// small for, since the kernel stops at the end of the process's table.
fn set_size(tid: Tid, call: Call) -> Result<usize, Errno> {
    let named = usize::try_from(call.int(0)).map_err(|_| Errno::EINVAL)?;
    if named <= libc::FD_SETSIZE {
        return Ok(named);
    }
    let table = field(&tid.proc_text("status"), "FDSize").and_then(|size| size.parse().ok());
    Ok(named.min(table.ok_or(Errno::ESRCH)?))
}

fn descriptor_count(argument: i32) -> Result<usize, Errno> {
    if argument as u32 <= MAX_DESCRIPTORS { Ok(argument as usize) } else { Err(Errno::EINVAL) }
}

fn is_random_device(file: &Stat) -> bool {
    file.st_mode & libc::S_IFMT == libc::S_IFCHR && [makedev(1, 8), makedev(1, 9)].contains(&file.st_rdev)
}
