//! A process's descriptors. Each copy opens its own, so only those without a state worth sharing can be saved.

use super::script::Script;
use super::{FIRST_FD, LENT_FOLDER_FD, refusal};
use crate::linux::launch::{borrow, open_process};
use crate::linux::tracee::{Tid, field};
use crate::linux::wait::is_ready;
use rustix::event::PollFlags;
use rustix::fs::{FileType, fstat};
use rustix::net::AddressFamily;
use rustix::net::sockopt::socket_domain;
use std::io;
use std::os::unix::ffi::OsStrExt;
use std::time::Duration;

/// Adds the calls that give a process with only its three streams the other descriptors of `pid`.
pub fn save(pid: Tid, script: &mut Script) -> io::Result<()> {
    let folder = format!("/proc/{}/fd", pid.0);
    let names = std::fs::read_dir(&folder)?.map(|entry| Ok(entry?.file_name())).collect::<io::Result<Vec<_>>>()?;
    let mut fds: Vec<u64> = names.iter().filter_map(|name| name.to_str()?.parse().ok()).collect();
    fds.sort_unstable();
    let identity = |fd: u64| pid.stat_descriptor(fd as i32).map(|file| (file.st_dev, file.st_ino));
    let streams = [0, 1, 2].map(identity);
    if streams.contains(&None) || streams[1] == streams[2] {
        return Err(refusal("it has closed or redirected one of its streams"));
    }

    // The JDK keeps a socket whose peer is closed, to put in the place of a descriptor that it is about to close.
    let (dead_socket, ends) = (fds.last().unwrap_or(&0) + FIRST_FD, script.data(&[0; 8]));
    script.call(libc::SYS_socketpair, [libc::AF_UNIX as u64, libc::SOCK_STREAM as u64, 0, ends]);
    script.call(libc::SYS_dup2, [FIRST_FD, dead_socket]);
    script.call(libc::SYS_close, [FIRST_FD]);
    script.call(libc::SYS_close, [FIRST_FD + 1]);

    let process = open_process(pid)?;
    // From the highest down, each file is opened as `FIRST_FD`.
    for &fd in fds.iter().rev().filter(|&&fd| fd != LENT_FOLDER_FD) {
        let (path, details) = (std::fs::read_link(format!("{folder}/{fd}"))?, pid.proc_text(&format!("fdinfo/{fd}")));
        let number = |name, radix| field(&details, name).and_then(|digits| u64::from_str_radix(digits, radix).ok());
        let (flags, position) = (number("flags", 8).unwrap_or(0), number("pos", 10).unwrap_or(0));
        let move_from =
            |script: &mut Script, from| script.call(libc::SYS_dup3, [from, fd, flags & libc::O_CLOEXEC as u64]);
        let copy = borrow(&process, fd as i32)?;
        let can_reopen = match FileType::from_raw_mode(fstat(&copy)?.st_mode) {
            FileType::RegularFile | FileType::Directory => flags & libc::O_ACCMODE as u64 == libc::O_RDONLY as u64,
            kind => kind == FileType::CharacterDevice,
        };
        if fd < FIRST_FD {
            script.call(libc::SYS_fcntl, [fd, libc::F_SETFL as u64, flags]);
        } else if let Some(stream) = streams.iter().position(|&stream| stream == identity(fd)) {
            move_from(script, stream as u64);
        } else if socket_domain(&copy) == Ok(AddressFamily::UNIX) && is_ready(&copy, PollFlags::HUP, Duration::ZERO) {
            move_from(script, dead_socket);
        } else if can_reopen && path.is_absolute() && path.exists() && !path.starts_with("/proc") {
            let name = script.data(path.as_os_str().as_bytes());
            script.call(libc::SYS_open, [name, flags]);
            if position > 0 {
                script.call(libc::SYS_lseek, [FIRST_FD, position, libc::SEEK_SET as u64]);
            }
            if fd != FIRST_FD {
                move_from(script, FIRST_FD);
                script.call(libc::SYS_close, [FIRST_FD]);
            }
        } else {
            return Err(refusal(format!("it still has {} open", path.display())));
        }
    }
    script.call(libc::SYS_close, [dead_socket]);
    Ok(())
}
