//! A list of system calls that a guest makes in one go. Injecting each of several hundred would cost two stops apiece.

use super::{FIRST_FD, killed, refusal};
use crate::linux::clock::DATA_ADDRESS;
use crate::linux::supervisor::Supervisor;
use crate::linux::sys;
use crate::linux::tracee::{Call, Registers, Tid};
use std::fs::File;
use std::io;
use std::os::unix::fs::FileExt;

/// Where a script is mapped while it runs, and its offset in the memory file.
const ADDRESS: u64 = DATA_ADDRESS - (1 << 30);
/// The call's number and its arguments.
const CALL_LENGTH: u64 = 7 * 8;

/// Makes the calls from `rbx` up to `rbp`, and traps there or at the first that fails.
#[rustfmt::skip]
const INTERPRETER: &[u8] = &[
    0x48, 0x8b, 0x03,                   // next: mov rax, [rbx]
    0x48, 0x8b, 0x7b, 0x08,             //       mov rdi, [rbx + 8]
    0x48, 0x8b, 0x73, 0x10,             //       mov rsi, [rbx + 16]
    0x48, 0x8b, 0x53, 0x18,             //       mov rdx, [rbx + 24]
    0x4c, 0x8b, 0x53, 0x20,             //       mov r10, [rbx + 32]
    0x4c, 0x8b, 0x43, 0x28,             //       mov r8, [rbx + 40]
    0x4c, 0x8b, 0x4b, 0x30,             //       mov r9, [rbx + 48]
    0x0f, 0x05,                         //       syscall
    0x48, 0x85, 0xc0,                   //       test rax, rax
    0x78, 0x09,                         //       js done
    0x48, 0x83, 0xc3, 0x38,             //       add rbx, 56
    0x48, 0x39, 0xeb,                   //       cmp rbx, rbp
    0x72, 0xd5,                         //       jb next
    0xcc,                               // done: int3
];

/// In memory it is the address of its first call, the interpreter, the data and the calls. None may be a trapped one.
#[derive(Default)]
pub struct Script {
    data: Vec<u8>,
    calls: Vec<Call>,
}

impl Script {
    const CODE: u64 = ADDRESS + 8;
    const DATA: u64 = Script::CODE + INTERPRETER.len() as u64;

    pub fn call<const N: usize>(&mut self, number: i64, arguments: [u64; N]) {
        self.calls.push(Call::new(number, arguments));
    }

    /// Gives the address at which calls will find these bytes, followed by a zero.
    pub fn data(&mut self, bytes: &[u8]) -> u64 {
        let address = Script::DATA + self.data.len() as u64;
        self.data.extend(bytes.iter().chain(&[0]));
        address
    }

    /// Gives its length.
    pub fn write_to(self, memory: &File) -> io::Result<u64> {
        let first_call = Script::DATA + self.data.len() as u64;
        let mut bytes = [&first_call.to_ne_bytes(), INTERPRETER, &self.data].concat();
        for call in self.calls {
            bytes.extend([call.number as u64].into_iter().chain(call.args).flat_map(u64::to_ne_bytes));
        }
        memory.write_all_at(&bytes, ADDRESS).map(|()| bytes.len() as u64)
    }
}

impl Supervisor {
    /// The stopped thread must have the memory file open as [`FIRST_FD`]. Its registers are lost.
    pub(super) fn run_script(&mut self, tid: Tid, length: u64) -> io::Result<()> {
        let access = (libc::PROT_READ | libc::PROT_WRITE | libc::PROT_EXEC) as u64;
        let flags = (libc::MAP_PRIVATE | libc::MAP_FIXED_NOREPLACE) as u64;
        self.make_call(tid, libc::SYS_mmap, [ADDRESS, length, access, flags, FIRST_FD, ADDRESS])?;
        let ([first_call], end) = (tid.read_words(ADDRESS)?, ADDRESS + length);
        let registers = tid.registers().ok_or_else(killed)?;
        tid.set_registers(Registers { rip: Script::CODE, rbx: first_call, rbp: end, orig_rax: u64::MAX, ..registers });
        sys::resume(tid.0, 0);
        self.await_stop(tid).ok_or_else(killed)?;

        let Registers { rbx, rax, .. } = tid.registers().ok_or_else(killed)?;
        if rbx != end {
            let (step, error) = ((rbx - first_call) / CALL_LENGTH, io::Error::from_raw_os_error(-(rax as i32)));
            return Err(refusal(format!("step {step}, system call {}: {error}", tid.read_words::<1>(rbx)?[0])));
        }
        self.make_call(tid, libc::SYS_munmap, [ADDRESS, length]).map(drop)
    }
}
