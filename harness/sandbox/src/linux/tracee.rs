//! One traced thread's memory, registers and state.
//!
//! A tracee can be killed at any moment, so requests that fail are ignored: its death shows up when we next wait.

use super::clock::{MICROSECOND, SECOND};
use nix::errno::Errno;
use nix::sys::ptrace;
use nix::sys::uio::{RemoteIoVec, process_vm_readv, process_vm_writev};
use nix::unistd::Pid;
use std::fs::File;
use std::io::{self, IoSlice, IoSliceMut};
use std::time::Duration;

pub type Registers = libc::user_regs_struct;

/// The instruction.
pub const SYSCALL: [u8; 2] = [0x0f, 0x05];
/// In `orig_rax`, this keeps the kernel from making or restarting a call.
pub const NO_CALL: u64 = u64::MAX;

/// A thread id. That of a process's first thread is also the process id.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Tid(pub i32);

/// A system call.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Call {
    pub number: i64,
    pub args: [u64; 6],
}

impl Call {
    pub fn new<const N: usize>(number: i64, given: [u64; N]) -> Call {
        Call { number, args: std::array::from_fn(|index| given.get(index).copied().unwrap_or(0)) }
    }

    /// The call that a stopped thread is in.
    pub fn of(registers: &Registers) -> Call {
        let Registers { orig_rax, rdi, rsi, rdx, r10, r8, r9, .. } = *registers;
        Call { number: orig_rax as i64, args: [rdi, rsi, rdx, r10, r8, r9] }
    }

    /// An argument of C type `int`.
    pub fn int(&self, index: usize) -> i32 {
        self.args[index] as i32
    }

    pub fn with(mut self, index: usize, value: u64) -> Call {
        self.args[index] = value;
        self
    }

    /// `registers` with this call's arguments.
    pub fn load(&self, registers: Registers) -> Registers {
        let [rdi, rsi, rdx, r10, r8, r9] = self.args;
        Registers { rdi, rsi, rdx, r10, r8, r9, ..registers }
    }
}

/// The two layouts of a span of time; the value is the length of the second field's unit.
#[derive(Clone, Copy)]
#[repr(u64)]
pub enum Layout {
    Timespec = 1,
    Timeval = MICROSECOND,
}

impl Layout {
    pub fn encode(self, span: u64) -> [u64; 2] {
        [span / SECOND, span % SECOND / self as u64]
    }

    pub fn decode(self, [seconds, fraction]: [u64; 2]) -> Result<u64, Errno> {
        if seconds > i64::MAX as u64 || fraction >= SECOND / self as u64 {
            return Err(Errno::EINVAL);
        }
        Ok(seconds.saturating_mul(SECOND).saturating_add(fraction * self as u64))
    }
}

impl Tid {
    pub fn pid(self) -> Pid {
        Pid::from_raw(self.0)
    }

    pub fn registers(self) -> Option<Registers> {
        ptrace::getregs(self.pid()).ok()
    }

    pub fn set_registers(self, registers: Registers) {
        let _ = ptrace::setregs(self.pid(), registers);
    }

    /// Takes a thread that is stopped just after a `syscall` instruction back to it, to make this call.
    pub fn repeat_call(self, number: i64) {
        if let Some(registers) = self.registers() {
            let rip = registers.rip - SYSCALL.len() as u64;
            self.set_registers(Registers { rip, rax: number as u64, orig_rax: NO_CALL, ..registers });
        }
    }

    /// Unlike other ways to write to a guest, this one reaches its code.
    pub fn open_memory(self) -> io::Result<File> {
        File::options().read(true).write(true).open(format!("/proc/{}/mem", self.0))
    }

    /// Makes the thread stop before it next runs its own code. Until then, its calls return rather than wait.
    pub fn interrupt(self) {
        let _ = ptrace::interrupt(self.pid());
    }

    /// Restarts it until it enters or leaves a system call.
    pub fn step(self) {
        let _ = ptrace::syscall(self.pid(), None);
    }

    pub fn read(self, address: u64, buffer: &mut [u8]) -> Result<(), Errno> {
        let remote = RemoteIoVec { base: address as usize, len: buffer.len() };
        let count = process_vm_readv(self.pid(), &mut [IoSliceMut::new(buffer)], &[remote]);
        if count == Ok(remote.len) { Ok(()) } else { Err(Errno::EFAULT) }
    }

    pub fn write(self, address: u64, bytes: &[u8]) -> Result<(), Errno> {
        let remote = RemoteIoVec { base: address as usize, len: bytes.len() };
        let count = process_vm_writev(self.pid(), &[IoSlice::new(bytes)], &[remote]);
        if count == Ok(remote.len) { Ok(()) } else { Err(Errno::EFAULT) }
    }

    pub fn read_bytes<const N: usize>(self, address: u64) -> Result<[u8; N], Errno> {
        let mut bytes = [0; N];
        self.read(address, &mut bytes).map(|()| bytes)
    }

    pub fn read_u32(self, address: u64) -> Result<u32, Errno> {
        self.read_bytes(address).map(u32::from_ne_bytes)
    }

    pub fn read_words<const N: usize>(self, address: u64) -> Result<[u64; N], Errno> {
        let mut words = [[0; 8]; N];
        self.read(address, words.as_flattened_mut()).map(|()| words.map(u64::from_ne_bytes))
    }

    /// Writes nothing at a null address, as for an optional result.
    pub fn write_words<const N: usize>(self, address: u64, words: [u64; N]) -> Result<(), Errno> {
        if address == 0 { Ok(()) } else { self.write(address, words.map(u64::to_ne_bytes).as_flattened()) }
    }

    /// Reads an optional span of time.
    pub fn read_span(self, address: u64, layout: Layout) -> Result<Option<u64>, Errno> {
        if address == 0 { Ok(None) } else { layout.decode(self.read_words(address)?).map(Some) }
    }

    /// The text of one of its files in /proc; empty if it is gone.
    pub fn proc_text(self, name: &str) -> String {
        let bytes = std::fs::read(format!("/proc/{0}/task/{0}/{name}", self.0)).unwrap_or_default();
        String::from_utf8_lossy(&bytes).into_owned()
    }

    /// The kernel's letter for its state: `S` for asleep, `Z` for ended and so on.
    pub fn state(self) -> Option<char> {
        self.proc_text("stat").rsplit_once(") ")?.1.chars().next()
    }

    /// The number and first argument of the call that it sleeps in.
    pub fn sleeping_call(self) -> Option<(i64, i32)> {
        let text = self.proc_text("syscall");
        let mut fields = text.split(' ');
        Some((
            fields.next()?.parse::<u32>().ok()?.into(),
            u64::from_str_radix(fields.next()?.strip_prefix("0x")?, 16).ok()? as i32,
        ))
    }

    pub fn stat_descriptor(self, fd: i32) -> Option<rustix::fs::Stat> {
        rustix::fs::stat(format!("/proc/{}/fd/{fd}", self.0)).ok()
    }

    /// The real CPU time of the process with this id.
    pub fn cpu_time(self) -> Duration {
        nix::time::clock_getcpuclockid(self.pid()).and_then(|clock| clock.now()).map(Duration::from).unwrap_or_default()
    }
}

/// The value of a `name: value` line in a /proc file.
pub fn field<'a>(text: &'a str, name: &str) -> Option<&'a str> {
    text.lines().find_map(|line| Some(line.strip_prefix(name)?.strip_prefix(':')?.trim()))
}
