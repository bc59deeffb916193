//! Lets an idle Go program pass time without stopping.
//!
//! Go's timers end in an epoll wait. The runtime's system-call helper is patched to lead through the stub, which moves
//! the clock itself while nobody else is due: see `shortcuts.rs`.
//!
//! That gains nothing while the runtime's monitor thread wakes every 10 ms or less. The monitor only matters when a
//! goroutine holds on to the processor, so its sleeps are stretched until one does.

use super::clock::{CODE_ADDRESS, MILLISECOND, SECOND, entry};
use super::supervisor::Supervisor;
use super::tracee::Tid;
use elf::ElfStream;
use elf::endian::LittleEndian;
use std::fs::File;
use std::os::unix::fs::FileExt;

/// The start of `Syscall6` since Go 1.19: four moves, `syscall`, and the test of its result.
const HELPER: [u8; 20] = [
    0x49, 0x89, 0xf2, 0x48, 0x89, 0xfa, 0x48, 0x89, 0xce, 0x48, 0x89, 0xdf, 0x0f, 0x05, 0x48, 0x3d, 0x01, 0xf0, 0xff,
    0xff,
];
/// The runtime comes first in a program's code, so there is no need to search further than this.
const RUNTIME_SIZE: u64 = 1 << 20;
/// The monitor's stretched sleeps end on multiples of this. Each costs four stops.
const ROUNDING: u64 = 10 * SECOND;
/// Long enough for the monitor to look three times, which is when it acts.
const ALERT: u64 = 40 * MILLISECOND;

/// The monitor thread of a Go program whose runtime is patched.
#[derive(Default)]
pub struct Monitor {
    /// Until then its sleeps are exact.
    alert_until: u64,
    /// When the sleep that it is in would have ended, had it not been stretched.
    exact_end: Option<u64>,
}

/// Patches the program if it is written in Go. It must be static: C code could make calls that the stub does not see.
pub fn patch_runtime(tid: Tid, memory: &File, entry_point: u64) -> Option<Monitor> {
    let mut elf = ElfStream::<LittleEndian, _>::open_stream(File::open(format!("/proc/{}/exe", tid.0)).ok()?).ok()?;
    elf.section_header_by_name(".go.buildinfo").ok()??;
    let text = *elf.section_header_by_name(".text").ok()??;
    let start = text.sh_addr.wrapping_add(entry_point.wrapping_sub(elf.ehdr.e_entry));
    let mut code = vec![0; text.sh_size.min(RUNTIME_SIZE) as usize];
    tid.read(start, &mut code).ok()?;
    let offset = (0..code.len()).step_by(16).find(|&offset| code[offset..].starts_with(&HELPER))?;

    let target = (CODE_ADDRESS + entry::GO_SYSCALL).to_le_bytes();
    let call = [&[0x49, 0xbb][..], &target, &[0x41, 0xff, 0xd3, 0x90]]; // movabs r11; call r11; nop
    memory.write_all_at(&call.concat(), start + offset as u64).ok()?;
    Some(Monitor::default())
}

impl Supervisor {
    /// The monitor in this thread's process: the first thread that the runtime starts.
    fn monitor_beside(&mut self, tid: Tid) -> Option<(Tid, &mut Monitor)> {
        let process = self.process_of(tid)?;
        Some((*process.threads.get(1)?, process.monitor.as_mut()?))
    }

    /// When a thread's `nanosleep` until `deadline` is to end.
    pub(super) fn stretch_sleep(&mut self, tid: Tid, deadline: u64) -> u64 {
        let now = self.clock.now();
        match self.monitor_beside(tid) {
            Some((thread, monitor)) if thread == tid && now >= monitor.alert_until => {
                monitor.exact_end = Some(deadline);
                deadline.div_ceil(ROUNDING).saturating_mul(ROUNDING)
            }
            _ => deadline,
        }
    }

    /// Notes that a thread lets time pass without telling the runtime's scheduler.
    pub(super) fn alert_monitor(&mut self, tid: Tid) {
        let now = self.clock.now();
        let Some((thread, monitor)) = self.monitor_beside(tid).filter(|&(thread, _)| thread != tid) else { return };
        monitor.alert_until = now.saturating_add(ALERT);
        if let Some(end) = monitor.exact_end.take()
            && self.wait_of(thread).is_some_and(|wait| wait.call.number == libc::SYS_nanosleep && !wait.expired)
        {
            self.set_wait_timer(thread, Some(end.max(now)));
        }
    }
}
