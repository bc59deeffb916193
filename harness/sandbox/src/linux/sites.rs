//! Leads a C library's busiest calls through the stub, which may finish them without a stop: see `shortcuts.rs`.
//!
//! A *site* is a `syscall` instruction. Once one has often stopped its process, the five-byte move before it becomes a
//! jump to a trampoline, which makes that move and enters the stub. The stub goes on either at the `syscall` or after
//! it, so a thread that does stop is where it would have been, for signal handlers and unwinders too.

use super::clock::{CODE_ADDRESS, PAGE_SIZE, entry};
use super::hold::{Answer, Hold};
use super::supervisor::Supervisor;
use super::tracee::{Call, SYSCALL, Tid};
use std::collections::BTreeMap;
use std::os::unix::fs::FileExt;

/// A patch costs as much as several stops.
const STOPS_BEFORE_PATCH: u32 = 8;
const MOVE_LENGTH: usize = 5;
const JUMP: u8 = 0xe9;
/// `mov r9, [rsp + 8]`, with which `syscall(2)` loads its last argument.
const LAST_ARGUMENT: [u8; MOVE_LENGTH] = [0x4c, 0x8b, 0x4c, 0x24, 0x08];
/// What compilers put between the move and the `syscall`: nothing, or the `xor` that makes a futex wake private.
const TAILS: [&[u8]; 2] = [&[], &[0x40, 0x80, 0xf6, 0x81]];
const TRAMPOLINE_SIZE: u64 = 32;

/// The sites of one process.
#[derive(Default)]
pub struct Sites {
    known: BTreeMap<u64, Site>,
    /// The page for trampolines, and how much of it is used.
    trampolines: Option<(u64, u64)>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Site {
    Stopped(u32),
    Patched,
    Unfit,
}

impl Supervisor {
    /// Counts a notification from the instruction that ends at `address`. Gives an answer if the thread has had to
    /// leave its call, and will make it again.
    pub(super) fn visit_site(&mut self, tid: Tid, address: u64, call: Call) -> Option<Answer> {
        let has_shortcut =
            matches!(call.number, libc::SYS_futex | libc::SYS_epoll_wait | libc::SYS_epoll_pwait | libc::SYS_recvfrom);
        self.threads.get_mut(&tid)?.guard.at_patched_site = false;
        if !has_shortcut || !self.config.shortcuts {
            return None;
        }
        let address = address.checked_sub(SYSCALL.len() as u64)?;
        let process = self.process_of(tid).filter(|process| process.monitor.is_none())?;
        let site = match *process.sites.known.entry(address).or_insert(Site::Stopped(0)) {
            Site::Stopped(STOPS_BEFORE_PATCH) => self.patch(tid, address, call).map_or(Site::Unfit, |()| Site::Patched),
            Site::Stopped(stops) => Site::Stopped(stops + 1),
            settled => settled,
        };
        self.process_of(tid)?.sites.known.insert(address, site);
        self.threads.get_mut(&tid)?.guard.at_patched_site = site == Site::Patched;
        (self.hold_of(tid) == Hold::Stop).then(|| {
            tid.repeat_call(call.number);
            Answer::Proceed
        })
    }

    fn patch(&mut self, tid: Tid, site: u64, call: Call) -> Option<()> {
        let code: [u8; 16] = tid.read_bytes(site.checked_sub(16)?).ok()?;
        let load_number = [&[0xb8][..], &(call.number as u32).to_le_bytes()].concat(); // mov eax
        let tail = TAILS.iter().rev().find(|tail| code.ends_with(tail))?;
        let replaced = &code[code.len() - tail.len() - MOVE_LENGTH..];
        let (start, first) = (site - replaced.len() as u64, &replaced[..MOVE_LENGTH]);
        // The child of a fork has its parent's patches.
        if let [JUMP, distance @ ..] = first {
            let distance = i32::from_le_bytes(distance.try_into().ok()?);
            let target = (start + MOVE_LENGTH as u64).wrapping_add_signed(distance.into());
            return tid.read_bytes::<32>(target).ok()?.ends_with(&enter_stub()).then_some(());
        }
        if first != load_number && first != LAST_ARGUMENT {
            return None;
        }

        let trampoline = self.new_trampoline(tid, site)?;
        let distance = |from: u64, to: u64| i32::try_from(to.wrapping_sub(from) as i64).ok().map(i32::to_le_bytes);
        let back = distance(trampoline + replaced.len() as u64 + 7, site)?;
        let mut body = [replaced, &[0x48, 0x8d, 0x0d], &back].concat(); // lea rcx
        body.resize(TRAMPOLINE_SIZE as usize - enter_stub().len(), 0x90); // nop
        body.extend(enter_stub());
        let jump = [&[JUMP][..], &distance(start + MOVE_LENGTH as u64, trampoline)?].concat();
        let memory = tid.open_memory().ok()?;
        memory.write_all_at(&body, trampoline).and_then(|()| memory.write_all_at(&jump, start)).ok()
    }

    /// Room for a trampoline, if there is any within a jump's reach of `site`.
    fn new_trampoline(&mut self, tid: Tid, site: u64) -> Option<u64> {
        let (page, used) = match self.process_of(tid)?.sites.trampolines {
            Some(room) => room,
            None => {
                let page = above_libraries(tid).filter(|page| page.abs_diff(site) < 1 << 30)?;
                let access = (libc::PROT_READ | libc::PROT_EXEC) as u64;
                let flags = (libc::MAP_PRIVATE | libc::MAP_ANONYMOUS | libc::MAP_FIXED_NOREPLACE) as u64;
                let map = Call::new(libc::SYS_mmap, [page, PAGE_SIZE, access, flags, u64::MAX, 0]);
                (self.checked(tid, map).ok()? as u64, 0)
            }
        };
        self.process_of(tid)?.sites.trampolines = Some((page, used + TRAMPOLINE_SIZE));
        (used < PAGE_SIZE).then_some(page + used)
    }
}

/// `movabs r11; jmp r11`. A `syscall` overwrites that register anyway.
fn enter_stub() -> Vec<u8> {
    [&[0x49, 0xbb][..], &(CODE_ADDRESS + entry::SITE).to_le_bytes(), &[0x41, 0xff, 0xe3]].concat()
}

/// The start of the gap below the stack. The kernel maps nothing there, so a page of ours moves no later mapping.
fn above_libraries(tid: Tid) -> Option<u64> {
    let maps = tid.proc_text("maps");
    let last = maps.lines().take_while(|line| !line.ends_with("[stack]")).last()?;
    u64::from_str_radix(last.split(['-', ' ']).nth(1)?, 16).ok()
}
