//! The seccomp filter: which calls stop a guest, and how.

use super::clock::CODE_ADDRESS;
use libc::sock_filter;

/// The frequent calls, which need no access to registers. A notification is the cheapest way to hold them.
const NOTIFIED: &[i64] = &[
    libc::SYS_futex,
    libc::SYS_epoll_pwait,
    libc::SYS_epoll_wait,
    libc::SYS_read,
    libc::SYS_recvfrom,
    libc::SYS_nanosleep,
    libc::SYS_clock_nanosleep,
    libc::SYS_sched_yield,
    libc::SYS_readv,
    libc::SYS_recvmsg,
    libc::SYS_accept,
    libc::SYS_accept4,
    libc::SYS_epoll_pwait2,
    libc::SYS_epoll_create,
    libc::SYS_epoll_create1,
    libc::SYS_pause,
    libc::SYS_rt_sigsuspend,
    libc::SYS_signalfd,
    libc::SYS_signalfd4,
    libc::SYS_clock_gettime,
    libc::SYS_gettimeofday,
    libc::SYS_time,
    libc::SYS_times,
    libc::SYS_getrusage,
    libc::SYS_sysinfo,
    libc::SYS_getrandom,
    libc::SYS_getcpu,
    libc::SYS_sched_getaffinity,
    libc::SYS_alarm,
    libc::SYS_setitimer,
    libc::SYS_getitimer,
    libc::SYS_setsockopt,
];

/// The calls that the supervisor makes on the thread's behalf, or follows to their end, from a ptrace stop.
const TRACED: &[i64] = &[
    libc::SYS_poll,
    libc::SYS_ppoll,
    libc::SYS_select,
    libc::SYS_pselect6,
    libc::SYS_recvmmsg,
    libc::SYS_wait4,
    libc::SYS_waitid,
    libc::SYS_rt_sigtimedwait,
    libc::SYS_semtimedop,
    libc::SYS_kill,
    libc::SYS_tkill,
    libc::SYS_tgkill,
    libc::SYS_rt_sigqueueinfo,
    libc::SYS_rt_tgsigqueueinfo,
    libc::SYS_pidfd_send_signal,
    libc::SYS_exit_group,
    libc::SYS_connect,
    libc::SYS_bind,
    libc::SYS_timerfd_create,
    libc::SYS_timerfd_settime,
    libc::SYS_timerfd_gettime,
    libc::SYS_timer_settime,
    libc::SYS_timer_gettime,
    libc::SYS_timer_delete,
];

/// Traced too, if file times are virtual.
const STATS: &[i64] = &[libc::SYS_stat, libc::SYS_lstat, libc::SYS_fstat, libc::SYS_newfstatat, libc::SYS_statx];

/// Held for a guest from which root is hidden.
const USER_IDS: &[i64] = &[libc::SYS_getuid, libc::SYS_geteuid];

const SYS_FUTEX_WAKE: i64 = 454;
const SYS_FUTEX_WAIT: i64 = 455;
const SYS_FUTEX_REQUEUE: i64 = 456;

/// Calls that seem not to exist, as on an older kernel. `rseq` would tell a guest which CPU it is on.
const REFUSED: &[i64] = &[
    libc::SYS_io_uring_setup,
    libc::SYS_futex_waitv,
    SYS_FUTEX_WAKE,
    SYS_FUTEX_WAIT,
    SYS_FUTEX_REQUEUE,
    libc::SYS_rseq,
];

const AUDIT_ARCH_X86_64: u32 = 0xc000_003e;
const X32_CALL: u32 = 0x4000_0000;

// Offsets in `seccomp_data`.
const NUMBER: u32 = 0;
const ARCHITECTURE: u32 = 4;
const ADDRESS_LOW: u32 = 8;
const ADDRESS_HIGH: u32 = 12;
const ARGUMENTS: u32 = 16;

/// A test of one word: its offset, the jump instruction and that instruction's operand.
type Test = (u32, u32, u32);

/// The test of its arguments under which a trapped call needs no stop.
fn exemption(number: i64) -> Option<Test> {
    let zero = |argument: u32| Some((ARGUMENTS + 8 * argument, libc::BPF_JEQ, 0));
    let flag = |argument: u32, flag: i32| Some((ARGUMENTS + 8 * argument, libc::BPF_JSET, flag as u32));
    let never_waits = libc::MSG_DONTWAIT | libc::MSG_ERRQUEUE | libc::MSG_OOB;
    match number {
        libc::SYS_epoll_wait | libc::SYS_epoll_pwait => zero(3),
        libc::SYS_poll | libc::SYS_read | libc::SYS_readv => zero(2),
        libc::SYS_recvfrom | libc::SYS_recvmmsg => flag(3, never_waits),
        libc::SYS_recvmsg => flag(2, never_waits),
        _ => None,
    }
}

/// Builds the filter. Other calls pass on their number alone, which lets the kernel skip the filter for them.
pub fn build(notify: bool, trap_stats: bool, hide_root: bool) -> Vec<sock_filter> {
    let missing = libc::SECCOMP_RET_ERRNO | libc::ENOSYS as u32;
    let frequent = if notify { libc::SECCOMP_RET_USER_NOTIF } else { libc::SECCOMP_RET_TRACE };
    let stats = if trap_stats { STATS } else { &[] };

    let mut program = vec![load(ARCHITECTURE), jump(libc::BPF_JEQ, AUDIT_ARCH_X86_64, 1, 0), give(missing)];
    program.extend(give_if(&[(NUMBER, libc::BPF_JSET, X32_CALL)], missing));
    let mut on = |number: i64, body: Vec<sock_filter>| {
        program.push(jump(libc::BPF_JEQ, number as u32, 0, body.len()));
        program.extend(body);
    };
    let user_ids = if hide_root { USER_IDS } else { &[] };
    NOTIFIED.iter().chain(user_ids).for_each(|&number| on(number, trap(number, frequent)));
    TRACED.iter().chain(stats).for_each(|&number| on(number, trap(number, libc::SECCOMP_RET_TRACE)));
    REFUSED.iter().for_each(|&number| on(number, vec![give(missing)]));
    // It succeeds without effect: guests stay on the supervisor's CPU.
    on(libc::SYS_sched_setaffinity, vec![give(libc::SECCOMP_RET_ERRNO)]);
    // So does a request to hide a guest's memory, which we must be able to read.
    let hides = give_if(&[(ARGUMENTS, libc::BPF_JEQ, libc::PR_SET_DUMPABLE as u32)], libc::SECCOMP_RET_ERRNO);
    on(libc::SYS_prctl, [hides, vec![give(libc::SECCOMP_RET_ALLOW)]].concat());
    program.push(give(libc::SECCOMP_RET_ALLOW));
    program
}

fn trap(number: i64, action: u32) -> Vec<sock_filter> {
    let injected = CODE_ADDRESS + 2;
    let from_stub =
        [(ADDRESS_LOW, libc::BPF_JEQ, injected as u32), (ADDRESS_HIGH, libc::BPF_JEQ, (injected >> 32) as u32)];
    let mut body = exemption(number).map(|test| give_if(&[test], libc::SECCOMP_RET_ALLOW)).unwrap_or_default();
    body.extend(give_if(&from_stub, libc::SECCOMP_RET_ALLOW));
    body.push(give(action));
    body
}

/// Gives `action` if all tests hold, and otherwise falls through.
fn give_if(tests: &[Test], action: u32) -> Vec<sock_filter> {
    let check = |(index, &(offset, kind, operand)): (usize, &Test)| {
        [load(offset), jump(kind, operand, 0, 2 * (tests.len() - index) - 1)]
    };
    tests.iter().enumerate().flat_map(check).chain([give(action)]).collect()
}

fn load(offset: u32) -> sock_filter {
    sock_filter { code: (libc::BPF_LD | libc::BPF_W | libc::BPF_ABS) as u16, jt: 0, jf: 0, k: offset }
}

fn jump(kind: u32, operand: u32, if_true: usize, if_false: usize) -> sock_filter {
    sock_filter { code: (libc::BPF_JMP | kind) as u16, jt: if_true as u8, jf: if_false as u8, k: operand }
}

fn give(action: u32) -> sock_filter {
    sock_filter { code: libc::BPF_RET as u16, jt: 0, jf: 0, k: action }
}
