//! Prepares a freshly executed program: maps the clock into it and points its vDSO there.

use super::api::{Doing, Error};
use super::clock::{CODE_ADDRESS, DATA_ADDRESS, PAGE_SIZE, entry};
use super::go;
use super::supervisor::Supervisor;
use super::tracee::{Call, SYSCALL, Tid};
use elf::ElfBytes;
use elf::endian::LittleEndian;
use rand::RngCore;
use std::collections::BTreeMap;
use std::io;
use std::os::unix::fs::FileExt;

const REDIRECTED: [(&str, u64); 5] = [
    ("__vdso_clock_gettime", entry::CLOCK_GETTIME),
    ("__vdso_gettimeofday", entry::GETTIMEOFDAY),
    ("__vdso_time", entry::TIME),
    ("__vdso_getcpu", entry::GETCPU),
    ("__vdso_getrandom", entry::GETRANDOM),
];

const CODE_SEGMENT_64: u64 = 0x33;

impl Supervisor {
    /// The thread must be stopped at the end of its `execve`.
    pub(super) fn prepare_image(&mut self, tid: Tid) -> Result<(), Error> {
        let registers = tid.registers().ok_or(io::ErrorKind::NotFound).doing("read a guest's registers")?;
        if registers.cs != CODE_SEGMENT_64 {
            let program = std::fs::read_link(format!("/proc/{}/exe", tid.0)).unwrap_or_default().into();
            return Err(Error::Spawn { program, source: io::Error::other("the sandbox runs only 64-bit programs") });
        }
        self.install_clock(tid, registers.rsp).doing("give a guest the virtual clock")
    }

    fn install_clock(&mut self, tid: Tid, stack: u64) -> io::Result<()> {
        let memory = tid.open_memory()?;
        let auxiliary = auxiliary_vector(tid)?;
        let value = |key| auxiliary.get(&key).copied().ok_or_else(|| io::Error::other("the kernel offers no vDSO"));

        let mut random = [0; 16];
        self.random.fill_bytes(&mut random);
        tid.write(value(libc::AT_RANDOM)?, &random)?;

        let functions = vdso_functions(tid, value(libc::AT_SYSINFO_EHDR)?)?;
        let &(first, _) = functions.first().ok_or_else(|| io::Error::other("the vDSO has no clock"))?;
        memory.write_all_at(&SYSCALL, first)?;
        self.map_clock(tid, first, stack - 256)?;
        for (address, entry) in functions {
            let jump = [&[0x48, 0xb8][..], &(CODE_ADDRESS + entry).to_le_bytes(), &[0xff, 0xe0]]; // movabs rax; jmp rax
            memory.write_all_at(&jump.concat(), address)?;
        }

        let is_static = auxiliary.get(&libc::AT_BASE) == Some(&0);
        let monitor = if is_static { go::patch_runtime(tid, &memory, value(libc::AT_ENTRY)?) } else { None };
        if let Some(process) = self.processes.get_mut(&tid) {
            process.monitor = monitor;
        }
        Ok(())
    }

    /// Makes the guest map the two pages, through the `syscall` instruction at `site`.
    fn map_clock(&mut self, tid: Tid, site: u64, scratch: u64) -> io::Result<()> {
        tid.write(scratch, format!("{}\0", self.clock.path()).as_bytes())?;
        let mut run = |call| match self.inject_at(tid, call, site, false) {
            Some(result @ 0..) => Ok(result as u64),
            Some(error) => Err(io::Error::from_raw_os_error(-error as i32)),
            None => Err(io::Error::other("it was killed")),
        };
        let fd = run(Call::new(libc::SYS_open, [scratch, libc::O_RDWR as u64]))?;
        let flags = (libc::MAP_SHARED | libc::MAP_FIXED_NOREPLACE) as u64;
        for (address, access) in [(DATA_ADDRESS, libc::PROT_WRITE), (CODE_ADDRESS, libc::PROT_EXEC)] {
            let access = (access | libc::PROT_READ) as u64;
            run(Call::new(libc::SYS_mmap, [address, PAGE_SIZE, access, flags, fd, address - DATA_ADDRESS]))?;
        }
        run(Call::new(libc::SYS_close, [fd])).map(drop)
    }
}

fn auxiliary_vector(tid: Tid) -> io::Result<BTreeMap<u64, u64>> {
    let bytes = std::fs::read(format!("/proc/{}/auxv", tid.0))?;
    let (pairs, _) = bytes.as_chunks::<8>().0.as_chunks::<2>();
    Ok(pairs.iter().map(|pair| pair.map(u64::from_ne_bytes).into()).collect())
}

/// The address of each function that we redirect, with its entry in the code page.
fn vdso_functions(tid: Tid, base: u64) -> io::Result<Vec<(u64, u64)>> {
    // The section headers come last.
    let header = tid.read_words::<8>(base)?;
    let (headers_offset, header_count) = (header[5], header[7] >> 32 & 0xffff);
    let mut image = vec![0; (headers_offset + 64 * header_count) as usize];
    tid.read(base, &mut image)?;

    let elf = ElfBytes::<LittleEndian>::minimal_parse(&image).map_err(io::Error::other)?;
    let Some((symbols, names)) = elf.dynamic_symbol_table().map_err(io::Error::other)? else { return Ok(Vec::new()) };
    let locate = |&(name, entry): &(&str, u64)| {
        let symbol =
            symbols.iter().find(|symbol| names.get(symbol.st_name as usize).is_ok_and(|found| found == name))?;
        Some((base + symbol.st_value, entry))
    };
    Ok(REDIRECTED.iter().filter_map(locate).collect())
}
