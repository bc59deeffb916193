//! A process's mappings, and the pages that it has changed.

use super::script::Script;
use super::{FIRST_FD, refusal};
use crate::linux::clock::PAGE_SIZE;
use crate::linux::tracee::Tid;
use std::fs::File;
use std::io;
use std::ops::Range;
use std::os::unix::fs::FileExt;
use std::path::Path;

/// Unchanged pages between two changed ones are saved too, up to this many, so that a copy needs fewer mappings.
const LONGEST_GAP: u64 = 32 * PAGE_SIZE;
const CHUNK: u64 = 1 << 20;
const MOST_MEBIBYTES: u64 = 2048;

// The bits of an entry in `pagemap`.
const PRESENT: u64 = 1 << 63;
const SWAPPED: u64 = 1 << 62;
const OF_A_FILE: u64 = 1 << 61;

/// One entry of `maps`.
struct Mapping<'a> {
    range: Range<u64>,
    permissions: &'a str,
    offset: u64,
    name: &'a str,
    /// Whether `smaps` shows pages of the process's own in it.
    is_changed: bool,
}

impl Mapping<'_> {
    fn parse(line: &str) -> Option<Mapping<'_>> {
        let hex = |digits| u64::from_str_radix(digits, 16).ok();
        let mut fields = line.splitn(6, ' ');
        let (start, end) = fields.next()?.split_once('-')?;
        let (range, permissions, offset) = (hex(start)?..hex(end)?, fields.next()?, hex(fields.next()?)?);
        Some(Mapping { range, permissions, offset, name: fields.nth(2).unwrap_or("").trim_start(), is_changed: false })
    }

    /// Every guest has these from its exec on.
    fn is_given(&self) -> bool {
        self.name.starts_with("[v") || self.name.starts_with("/memfd:lockstride-clock")
    }

    fn access(&self) -> u64 {
        let bits = [('r', libc::PROT_READ), ('w', libc::PROT_WRITE), ('x', libc::PROT_EXEC)];
        bits.into_iter().filter(|&(letter, _)| self.permissions.contains(letter)).map(|(_, bit)| bit as u64).sum()
    }

    fn map(&self, script: &mut Script, range: &Range<u64>, flags: i32, fd: u64, offset: u64) {
        let flags = (flags | libc::MAP_FIXED | libc::MAP_NORESERVE) as u64;
        script.call(libc::SYS_mmap, [range.start, range.end - range.start, self.access(), flags, fd, offset]);
    }

    fn changed_ranges(&self, pagemap: &File) -> io::Result<Vec<Range<u64>>> {
        let mut ranges: Vec<Range<u64>> = vec![];
        for part in chunks(&self.range, CHUNK / 8 * PAGE_SIZE).filter(|_| self.is_changed) {
            let mut entries = vec![[0; 8]; ((part.end - part.start) / PAGE_SIZE) as usize];
            pagemap.read_exact_at(entries.as_flattened_mut(), part.start / PAGE_SIZE * 8)?;
            let pages = part.step_by(PAGE_SIZE as usize).zip(entries.into_iter().map(u64::from_ne_bytes));
            for (page, _) in pages.filter(|(_, entry)| entry & (PRESENT | SWAPPED) != 0 && entry & OF_A_FILE == 0) {
                match ranges.last_mut().filter(|last| page - last.end <= LONGEST_GAP) {
                    Some(last) => last.end = page + PAGE_SIZE,
                    None => ranges.push(page..page + PAGE_SIZE),
                }
            }
        }
        Ok(ranges)
    }
}

/// Reads `maps` or `smaps`.
fn mappings(text: &str) -> Vec<Mapping<'_>> {
    let mut mappings = vec![];
    for line in text.lines() {
        mappings.extend(Mapping::parse(line));
        let own = line.strip_prefix("Anonymous:").or_else(|| line.strip_prefix("Swap:"));
        if let Some((size, mapping)) = own.zip(mappings.last_mut()) {
            mapping.is_changed |= size.trim() != "0 kB";
        }
    }
    mappings
}

fn chunks(range: &Range<u64>, length: u64) -> impl Iterator<Item = Range<u64>> {
    range.clone().step_by(length as usize).map(move |start| start..range.end.min(start + length))
}

/// The ends of the stack and the vDSO.
pub fn landmarks(pid: Tid) -> Vec<u64> {
    let maps = pid.proc_text("maps");
    let fixed = mappings(&maps).into_iter().filter(|mapping| matches!(mapping.name, "[stack]" | "[vdso]"));
    fixed.map(|mapping| mapping.range.end).collect()
}

/// Copies the changed pages into `memory`, and adds the calls that map it all again.
pub fn save(pid: Tid, memory: &File, script: &mut Script) -> io::Result<()> {
    let open = |name| File::open(format!("/proc/{}/{name}", pid.0));
    let (pagemap, source, smaps) = (open("pagemap")?, open("mem")?, pid.proc_text("smaps"));
    let (mut buffer, mut saved) = (vec![0; CHUNK as usize], 0);
    for mapping in mappings(&smaps).iter().filter(|mapping| !mapping.is_given()) {
        let Mapping { range, name, .. } = mapping;
        let (is_shared, is_stack) = (mapping.permissions.ends_with('s'), *name == "[stack]");
        if is_shared && mapping.permissions.contains('w') {
            return Err(refusal(format!("it has mapped {name} as shared memory")));
        }
        let is_file = name.starts_with('/');
        let is_deleted = is_file && !Path::new(name).exists();
        if is_file && !is_deleted {
            let (path, fd) = (script.data(name.as_bytes()), FIRST_FD + 1);
            script.call(libc::SYS_open, [path, libc::O_RDONLY as u64]);
            mapping.map(
                script,
                range,
                if is_shared { libc::MAP_SHARED } else { libc::MAP_PRIVATE },
                fd,
                mapping.offset,
            );
            script.call(libc::SYS_close, [fd]);
        } else {
            let grows = if is_stack { libc::MAP_GROWSDOWN } else { 0 };
            mapping.map(script, range, libc::MAP_PRIVATE | libc::MAP_ANONYMOUS | grows, u64::MAX, 0);
        }

        for changed in if is_deleted { vec![range.clone()] } else { mapping.changed_ranges(&pagemap)? } {
            let length = changed.end - changed.start;
            saved += length;
            if saved > MOST_MEBIBYTES << 20 {
                return Err(refusal(format!("it has over {MOST_MEBIBYTES} MiB of memory")));
            }
            for part in chunks(&changed, CHUNK) {
                let bytes = &mut buffer[..(part.end - part.start) as usize];
                source.read_exact_at(bytes, part.start)?;
                memory.write_all_at(bytes, part.start)?;
            }
            // The mapping of a file cannot grow as a stack does.
            if is_stack {
                script.call(libc::SYS_pread64, [FIRST_FD, changed.start, length, changed.start]);
            } else {
                mapping.map(script, &changed, libc::MAP_PRIVATE, FIRST_FD, changed.start);
            }
        }
    }
    Ok(())
}
