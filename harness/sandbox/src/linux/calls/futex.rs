//! Futexes. The supervisor keeps their queues, and wakes waiters in the order of their arrival.

use super::give;
use crate::linux::hold::Answer;
use crate::linux::supervisor::Supervisor;
use crate::linux::tracee::{Call, Layout, Tid};
use crate::linux::wait::{Cause, Step, Wait};
use nix::errno::Errno;

const ANY_BIT: u32 = u32::MAX;

#[derive(Clone, Copy)]
struct Futex {
    process: Tid,
    address: u64,
    shared: bool,
}

pub struct FutexWaiter {
    pub tid: Tid,
    futex: Futex,
    bits: u32,
    /// The word's value when the wait began.
    value: u32,
}

impl FutexWaiter {
    /// The word that it waits at, if it is a thread of this process.
    pub fn address_in(&self, process: Tid) -> Option<u64> {
        (self.futex.process == process).then_some(self.futex.address)
    }
}

impl Futex {
    fn is(&self, other: &Futex) -> bool {
        let same_place = self.process == other.process && self.address == other.address;
        let may_alias = self.shared && other.shared && self.process != other.process;
        same_place || may_alias && self.backing().is_some_and(|backing| other.backing() == Some(backing))
    }

    /// The device and inode of the shared mapping that holds the word, and its offset there.
    fn backing(&self) -> Option<(String, u64)> {
        let hex = |digits| u64::from_str_radix(digits, 16).ok();
        let maps = self.process.proc_text("maps");
        maps.lines().find_map(|line| {
            let [range, access, offset, device, inode] = line.split(' ').take(5).collect::<Vec<_>>().try_into().ok()?;
            let (start, end) = range.split_once('-')?;
            let inside = access.ends_with('s') && (hex(start)?..hex(end)?).contains(&self.address);
            inside.then(|| Some((format!("{device} {inode}"), hex(offset)? + self.address - hex(start)?)))?
        })
    }
}

impl Supervisor {
    pub(super) fn futex(&mut self, tid: Tid, call: Call) -> Result<Step, Errno> {
        let process = self.threads.get(&tid).ok_or(Errno::ESRCH)?.process;
        let [address, _, _, timeout, second_address, _] = call.args;
        let futex = Futex { process, address, shared: call.int(1) & libc::FUTEX_PRIVATE_FLAG == 0 };
        let second = Futex { address: second_address, ..futex };
        let (value, second_count, third) = (call.int(2), call.int(3), call.int(5) as u32);
        let operation = call.int(1) & libc::FUTEX_CMD_MASK;
        match operation {
            _ if address % 4 != 0 => Err(Errno::EINVAL),
            libc::FUTEX_WAIT_BITSET | libc::FUTEX_WAKE_BITSET if third == 0 => Err(Errno::EINVAL),
            libc::FUTEX_WAIT | libc::FUTEX_WAIT_BITSET => {
                let span = tid.read_span(timeout, Layout::Timespec)?;
                if tid.read_u32(address)? != value as u32 {
                    return Err(Errno::EAGAIN);
                }
                let on_wall_clock = call.int(1) & libc::FUTEX_CLOCK_REALTIME != 0;
                let clock = if on_wall_clock { libc::CLOCK_REALTIME } else { libc::CLOCK_MONOTONIC };
                let (deadline, bits) = match operation {
                    libc::FUTEX_WAIT => (span.map(|span| self.clock.after(span)), ANY_BIT),
                    _ => (span.map(|time| self.clock.time_of(clock, time)), third),
                };
                self.futex_waiters.push(FutexWaiter { tid, futex, bits, value: value as u32 });
                Ok(Step::Park(Wait::new(call, Cause::Futex, deadline)))
            }
            libc::FUTEX_WAKE => give(self.wake_futex(futex, value.max(1), ANY_BIT)),
            libc::FUTEX_WAKE_BITSET => give(self.wake_futex(futex, value.max(1), third)),
            libc::FUTEX_CMP_REQUEUE if tid.read_u32(address)? != third => Err(Errno::EAGAIN),
            libc::FUTEX_REQUEUE | libc::FUTEX_CMP_REQUEUE => {
                let woken = self.wake_futex(futex, value, ANY_BIT);
                let mut moved = self.take_waiters(second_count, |waiter| futex.is(&waiter.futex));
                let value = tid.read_u32(second_address)?;
                moved.iter_mut().for_each(|waiter| (waiter.futex, waiter.value) = (second, value));
                let count = moved.len() as i64;
                self.futex_waiters.extend(moved);
                give(woken + count)
            }
            libc::FUTEX_WAKE_OP => {
                let (new, holds) = operate(third, tid.read_u32(second_address)? as i32)?;
                tid.write(second_address, &new.to_ne_bytes())?;
                let woken = self.wake_futex(futex, value.max(1), ANY_BIT);
                give(woken + if holds { self.wake_futex(second, second_count.max(1), ANY_BIT) } else { 0 })
            }
            // Priority inheritance. C libraries test for it, and then report such mutexes as unsupported.
            _ => Err(Errno::ENOSYS),
        }
    }

    /// When a thread ends, the kernel clears its id and marks its robust mutexes. It wakes those futexes as shared
    /// ones, but not through us.
    pub(in crate::linux) fn wake_futexes_of_the_dead(&mut self) {
        self.wake_waiters(i32::MAX, |waiter| {
            waiter.futex.shared && waiter.tid.read_u32(waiter.futex.address) != Ok(waiter.value)
        });
    }

    fn wake_futex(&mut self, futex: Futex, count: i32, bits: u32) -> i64 {
        self.wake_waiters(count, |waiter| waiter.bits & bits != 0 && futex.is(&waiter.futex))
    }

    fn wake_waiters(&mut self, count: i32, chosen: impl Fn(&FutexWaiter) -> bool) -> i64 {
        let woken = self.take_waiters(count, chosen);
        for waiter in &woken {
            self.wait_of(waiter.tid).into_iter().for_each(|wait| wait.answer = Some(Answer::Return(0)));
            self.enqueue(waiter.tid);
        }
        woken.len() as i64
    }

    fn take_waiters(&mut self, count: i32, chosen: impl Fn(&FutexWaiter) -> bool) -> Vec<FutexWaiter> {
        self.futex_waiters.extract_if(.., |waiter| chosen(waiter)).take(count.max(0) as usize).collect()
    }
}

/// Applies the encoded operation of `FUTEX_WAKE_OP`: gives the word's new value, and whether the old one passes the test.
fn operate(encoded: u32, old: i32) -> Result<(i32, bool), Errno> {
    let (operation, test) = ((encoded >> 28) as i32, (encoded >> 24 & 0xf) as i32);
    let (operand, reference) = ((encoded << 8) as i32 >> 20, (encoded << 20) as i32 >> 20);
    let operand = if operation & libc::FUTEX_OP_OPARG_SHIFT != 0 { 1 << (operand & 31) } else { operand };
    let new = match operation & !libc::FUTEX_OP_OPARG_SHIFT {
        libc::FUTEX_OP_SET => operand,
        libc::FUTEX_OP_ADD => old.wrapping_add(operand),
        libc::FUTEX_OP_OR => old | operand,
        libc::FUTEX_OP_ANDN => old & !operand,
        libc::FUTEX_OP_XOR => old ^ operand,
        _ => return Err(Errno::ENOSYS),
    };
    let holds = match test {
        libc::FUTEX_OP_CMP_EQ => old == reference,
        libc::FUTEX_OP_CMP_NE => old != reference,
        libc::FUTEX_OP_CMP_LT => old < reference,
        libc::FUTEX_OP_CMP_LE => old <= reference,
        libc::FUTEX_OP_CMP_GT => old > reference,
        libc::FUTEX_OP_CMP_GE => old >= reference,
        _ => return Err(Errno::ENOSYS),
    };
    Ok((new, holds))
}
