//! The few calls for which `nix` and `rustix` have no safe form.
#![allow(unsafe_code)]

use super::clock::{self, entry, slot};
use nix::errno::Errno;
use nix::sys::signal::{SigHandler, Signal};
use std::fs::File;
use std::os::fd::{AsRawFd, FromRawFd, OwnedFd};
use std::sync::atomic::AtomicU64;

std::arch::global_asm!(
    include_str!("stub.s"),
    now = const 8 * slot::NOW,
    reads_left = const 8 * slot::READS_LEFT,
    reads_afresh = const 8 * slot::READS_AFRESH,
    horizon = const 8 * slot::HORIZON,
    quiet_epoll = const 8 * slot::QUIET_EPOLL,
    guard = const 8 * slot::GUARD,
    shortcuts_left = const 8 * slot::SHORTCUTS_LEFT,
    awaited_count = const 8 * slot::AWAITED_COUNT,
    awaited = const 8 * slot::AWAITED,
    most_awaited = const slot::COUNT - slot::AWAITED,
    clock_gettime = const entry::CLOCK_GETTIME,
    gettimeofday = const entry::GETTIMEOFDAY,
    time = const entry::TIME,
    getcpu = const entry::GETCPU,
    getrandom = const entry::GETRANDOM,
    go_syscall = const entry::GO_SYSCALL,
    site = const entry::SITE,
    size = const entry::END,
    boot = const clock::BOOT,
    wall_offset = const clock::WALL_OFFSET,
    wall_clocks = const clock::WALL_CLOCKS,
    cpu_clocks = const clock::CPU_CLOCKS,
    overdraft = const clock::OVERDRAFT,
    sched_yield = const libc::SYS_sched_yield,
    epoll_pwait = const libc::SYS_epoll_pwait,
    epoll_wait = const libc::SYS_epoll_wait,
    futex = const libc::SYS_futex,
    read = const libc::SYS_read,
    recvfrom = const libc::SYS_recvfrom,
    fcntl = const libc::SYS_fcntl,
    futex_wake = const libc::FUTEX_WAKE,
    futex_wait_bitset = const libc::FUTEX_WAIT_BITSET,
    futex_private = const libc::FUTEX_PRIVATE_FLAG,
    futex_wall_clock = const libc::FUTEX_CLOCK_REALTIME,
    futex_command = const libc::FUTEX_CMD_MASK,
    get_flags = const libc::F_GETFL,
    nonblocking = const libc::O_NONBLOCK,
    dont_wait = const libc::MSG_DONTWAIT,
    enosys = const libc::ENOSYS,
    enotsock = const libc::ENOTSOCK,
    etimedout = const libc::ETIMEDOUT,
);

// SAFETY: stub.s defines the symbol, read-only, and pads it to this size.
unsafe extern "C" {
    #[link_name = "lockstride_stub"]
    pub safe static STUB: [u8; entry::END as usize];
}

/// Gives the child's id in the parent and `None` in the child.
///
/// If the process has other threads, the child must take no lock that they may have held, apart from the allocator's,
/// which the C library resets.
pub fn fork() -> nix::Result<Option<i32>> {
    // SAFETY: the child has a private copy of all memory; breaking the rule above can only block it.
    Errno::result(unsafe { libc::fork() }).map(|pid| (pid != 0).then_some(pid))
}

/// Ends the process without flushing the buffers that it inherited.
pub fn exit(code: i32) -> ! {
    // SAFETY: it takes no pointer and does not return.
    unsafe { libc::_exit(code) }
}

/// Leaves a program that is about to be executed with nothing of ours but stdio: no descriptor and no ignored signal.
pub fn drop_inheritance() {
    // SAFETY: default actions run no code of ours, and the descriptors stay open until the exec.
    unsafe {
        for signal in Signal::iterator() {
            let _ = nix::sys::signal::signal(signal, SigHandler::SigDfl);
        }
        libc::syscall(libc::SYS_close_range, 3, u32::MAX, libc::CLOSE_RANGE_CLOEXEC);
    }
}

/// Maps the start of `file`, which must hold at least a page, for the rest of the process's life.
pub fn map_shared(file: &File) -> nix::Result<&'static [AtomicU64; slot::COUNT]> {
    let (length, access) = (8 * slot::COUNT, libc::PROT_READ | libc::PROT_WRITE);
    // SAFETY: the mapping is fresh, aligned and never removed, and atomics may be changed by other processes.
    unsafe {
        let page = libc::mmap(std::ptr::null_mut(), length, access, libc::MAP_SHARED, file.as_raw_fd(), 0);
        Errno::result(page).map(|page| &*page.cast())
    }
}

/// Restarts a stopped tracee. Unlike `nix`, this can pass on real-time signals.
pub fn resume(tid: i32, signal: i32) {
    // SAFETY: the request takes no pointer.
    unsafe { libc::ptrace(libc::PTRACE_CONT, tid, 0usize, signal as usize) };
}

/// Sets the signals that a stopped tracee blocks, and gives those that it blocked before.
pub fn swap_signal_mask(tid: i32, new: u64) -> u64 {
    let mut old = 0u64;
    // SAFETY: each request touches the eight bytes that it is given.
    unsafe {
        libc::ptrace(libc::PTRACE_GETSIGMASK, tid, 8usize, &raw mut old);
        libc::ptrace(libc::PTRACE_SETSIGMASK, tid, 8usize, &raw const new);
    }
    old
}

/// Installs a seccomp filter on this thread, with a listener for its notifications if `listen` is set.
pub fn install_filter(filter: &[libc::sock_filter], listen: bool) -> nix::Result<Option<OwnedFd>> {
    let program = libc::sock_fprog { len: filter.len() as u16, filter: filter.as_ptr().cast_mut() };
    let listener = libc::SECCOMP_FILTER_FLAG_NEW_LISTENER | libc::SECCOMP_FILTER_FLAG_WAIT_KILLABLE_RECV;
    let flags = libc::SECCOMP_FILTER_FLAG_SPEC_ALLOW | if listen { listener } else { 0 };
    // SAFETY: the kernel only reads the program, and with `listen` it returns a descriptor that nobody else owns.
    unsafe {
        let fd = Errno::result(libc::syscall(libc::SYS_seccomp, libc::SECCOMP_SET_MODE_FILTER, flags, &program))?;
        Ok(listen.then(|| OwnedFd::from_raw_fd(fd as i32)))
    }
}

/// Asks the kernel to switch straight between us and a notifying thread. Before Linux 6.6 it does nothing.
pub fn prefer_direct_switches(listener: &OwnedFd) {
    // SAFETY: the request takes a number.
    unsafe { libc::ioctl(listener.as_raw_fd(), libc::SECCOMP_IOCTL_NOTIF_SET_FLAGS, 1usize) };
}

/// Takes the next notification; `None` if its thread has died.
pub fn receive(listener: &OwnedFd) -> Option<libc::seccomp_notif> {
    // SAFETY: the structure is plain numbers, and the request writes just that structure.
    unsafe {
        let mut notification: libc::seccomp_notif = std::mem::zeroed();
        (libc::ioctl(listener.as_raw_fd(), libc::SECCOMP_IOCTL_NOTIF_RECV, &mut notification) == 0)
            .then_some(notification)
    }
}

/// Answers a notification with the call's result, or with `None` lets the call run.
pub fn reply(listener: &OwnedFd, id: u64, result: Option<i64>) {
    let flags = if result.is_none() { libc::SECCOMP_USER_NOTIF_FLAG_CONTINUE as u32 } else { 0 };
    let response = libc::seccomp_notif_resp { id, val: result.unwrap_or(0), error: 0, flags };
    // SAFETY: the request only reads the response.
    unsafe { libc::ioctl(listener.as_raw_fd(), libc::SECCOMP_IOCTL_NOTIF_SEND, &response) };
}

/// The bytes of one of a stopped tracee's sets of registers.
pub fn register_set(tid: i32, set: usize) -> nix::Result<Vec<u8>> {
    let mut bytes = vec![0u8; 1 << 16];
    let mut span = libc::iovec { iov_base: bytes.as_mut_ptr().cast(), iov_len: bytes.len() };
    // SAFETY: the request writes inside the span, and then shortens it.
    Errno::result(unsafe { libc::ptrace(libc::PTRACE_GETREGSET, tid, set, &raw mut span) })?;
    bytes.truncate(span.iov_len);
    Ok(bytes)
}

pub fn set_register_set(tid: i32, set: usize, bytes: &[u8]) -> nix::Result<()> {
    let mut span = libc::iovec { iov_base: bytes.as_ptr().cast_mut().cast(), iov_len: bytes.len() };
    // SAFETY: the request only reads the bytes.
    Errno::result(unsafe { libc::ptrace(libc::PTRACE_SETREGSET, tid, set, &raw mut span) }).map(drop)
}
