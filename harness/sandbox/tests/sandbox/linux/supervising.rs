//! The supervisor's interface. Each of these runs in a process of its own.

use super::{Test, build_go_guest, build_java_guest, this_executable, which};
use lockstride_sandbox::{Config, Error, GuestId, Level, Outcome, Program, Signal, Supervisor, Watch, enter, fork};
use std::io::{self, PipeReader, PipeWriter, Read, Write};
use std::net::{Ipv4Addr, TcpListener};
use std::os::fd::AsFd;
use std::os::unix::process::ExitStatusExt;
use std::process::ExitStatus;
use std::time::Duration;

pub const TESTS: &[Test] = &[
    ("the_clock_stops_for_output_and_deadlines", "sh", the_clock_stops_for_output_and_deadlines),
    ("a_paused_guest_stands_still", "sh", a_paused_guest_stands_still),
    ("guests_are_signalled_and_killed", "sh", guests_are_signalled_and_killed),
    ("a_full_socket_is_quiet", "sh", a_full_socket_is_quiet),
    ("loops_are_told_apart", "sh", loops_are_told_apart),
    ("bad_programs_are_named", "sh", bad_programs_are_named),
    ("the_seed_can_pick_the_next_thread", "sh", the_seed_can_pick_the_next_thread),
    ("shortcuts_change_nothing_in_go", "go", shortcuts_change_nothing_in_go),
    ("shortcuts_change_nothing_in_rust", "sh", shortcuts_change_nothing_in_rust),
    ("shortcuts_change_nothing_in_java", "javac", shortcuts_change_nothing_in_java),
];

struct Guest {
    id: GuestId,
    stdin: PipeWriter,
    stdout: PipeReader,
}

impl Guest {
    fn start(supervisor: &mut Supervisor, command: &[&str]) -> Guest {
        let ((its_stdin, stdin), (stdout, its_stdout)) = (io::pipe().unwrap(), io::pipe().unwrap());
        rustix::io::ioctl_fionbio(&stdout, true).unwrap();
        let program = Program {
            command: command.iter().map(Into::into).collect(),
            stdio: [Some(its_stdin.into()), Some(its_stdout.into()), None],
            address: Some(Ipv4Addr::new(127, 0, 1, 2)),
            ..Program::default()
        };
        Guest { id: supervisor.spawn(program).unwrap(), stdin, stdout }
    }

    fn shell(supervisor: &mut Supervisor, script: &str) -> Guest {
        Guest::start(supervisor, &["sh", "-c", script])
    }

    fn output(&self) -> String {
        let mut bytes = Vec::new();
        let _ = (&self.stdout).read_to_end(&mut bytes);
        String::from_utf8(bytes).unwrap()
    }
}

fn supervisor(level: Level, config: Config) -> Supervisor {
    Supervisor::new(enter(level, None).unwrap(), config).unwrap()
}

fn at(seconds: u64) -> Option<Duration> {
    Some(Duration::from_secs(seconds))
}

fn readable(fd: &impl AsFd) -> [Watch<'_>; 1] {
    [Watch { fd: fd.as_fd(), read: true, write: false }]
}

/// What `body` gives in a child process, where it can have a sandbox of its own.
fn in_child(body: impl FnOnce() -> String) -> String {
    let (reader, mut writer) = io::pipe().unwrap();
    let child = fork(move || i32::from(writer.write_all(body().as_bytes()).is_err())).unwrap();
    let text = io::read_to_string(reader).unwrap();
    assert!(child.wait().unwrap().success());
    text
}

fn the_clock_stops_for_output_and_deadlines(level: Level) {
    let mut supervisor = supervisor(level, Config { start_offset: Duration::from_secs(5), ..Config::default() });
    assert_eq!(supervisor.run_until(at(100), &[]).unwrap(), Outcome::Deadline);
    let mut guest = Guest::shell(&mut supervisor, "sleep 60; date +%s; read code; exit $code");
    assert_eq!(supervisor.run_until(at(130), &readable(&guest.stdout)).unwrap(), Outcome::Deadline);
    assert_eq!((Some(supervisor.now()), supervisor.next_deadline()), (at(130), at(160)));
    assert_eq!(supervisor.run_until(at(999), &readable(&guest.stdout)).unwrap(), Outcome::Ready(vec![0]));
    assert_eq!((Some(supervisor.now()), guest.output()), (at(160), "1893456165\n".into()));
    assert_eq!(supervisor.run_until(None, &[]).unwrap(), Outcome::Idle);
    writeln!(guest.stdin, "3").unwrap();
    assert_eq!(supervisor.run_until(None, &[]).unwrap(), Outcome::Exited(guest.id, ExitStatus::from_raw(3 << 8)));
    assert!(supervisor.cpu_time() > Duration::ZERO);
    assert_eq!(supervisor.escapes().total(), 0);
}

fn a_paused_guest_stands_still(level: Level) {
    let mut supervisor = supervisor(level, Config::default());
    let [paused, other] = [(); 2].map(|()| Guest::shell(&mut supervisor, "while sleep 10; do date +%S; done"));
    supervisor.run_until(at(15), &[]).unwrap();
    supervisor.pause(paused.id);
    supervisor.run_until(at(37), &[]).unwrap();
    supervisor.resume(paused.id);
    supervisor.run_until(at(49), &[]).unwrap();
    assert_eq!([paused.output(), other.output()], ["10\n37\n47\n", "10\n20\n30\n40\n"]);

    supervisor.pause(paused.id);
    supervisor.signal(paused.id, Signal::SIGTERM);
    assert_eq!(supervisor.run_until(at(60), &[]).unwrap(), Outcome::Deadline);
    supervisor.resume(paused.id);
    assert_eq!(supervisor.run_until(at(61), &[]).unwrap(), Outcome::Exited(paused.id, ExitStatus::from_raw(15)));
}

fn guests_are_signalled_and_killed(level: Level) {
    let mut supervisor = supervisor(level, Config::default());
    let script = "trap 'echo bye; exit 4' TERM; sleep 1000 & wait";
    let [polite, abrupt, forgotten] = [(); 3].map(|()| Guest::shell(&mut supervisor, script));
    let is_gone = |guest: &Guest| (&guest.stdout).read(&mut [0]).is_ok_and(|count| count == 0);
    supervisor.run_until(at(1), &[]).unwrap();
    supervisor.signal(polite.id, Signal::SIGTERM);
    assert_eq!(supervisor.run_until(at(2), &[]).unwrap(), Outcome::Exited(polite.id, ExitStatus::from_raw(4 << 8)));
    assert_eq!((polite.output().as_str(), is_gone(&polite)), ("bye\n", false));
    supervisor.kill(abrupt.id).unwrap();
    assert!(is_gone(&abrupt) && !is_gone(&forgotten));
    assert_eq!(supervisor.run_until(at(2), &[]).unwrap(), Outcome::Deadline);
    drop(supervisor);
    assert!(is_gone(&polite) && is_gone(&forgotten));
}

fn a_full_socket_is_quiet(level: Level) {
    let run = || {
        let mut supervisor = supervisor(level, Config::default());
        let server = TcpListener::bind("127.0.0.1:0").unwrap();
        let mut guest = Guest::start(&mut supervisor, &[&this_executable(), "--guest", "flood"]);
        writeln!(guest.stdin, "{}", server.local_addr().unwrap().port()).unwrap();
        assert_eq!(supervisor.run_until(at(100), &[]).unwrap(), Outcome::Deadline);
        let (mut socket, peer) = server.accept().unwrap();
        assert_eq!(peer.ip(), Ipv4Addr::new(127, 0, 1, 2));
        let (mut pieces, mut buffer) = (Vec::new(), vec![0; 1 << 20]);
        while pieces.last() != Some(&0) {
            pieces.push(socket.read(&mut buffer).unwrap());
            while supervisor.run_until(at(100 + pieces.len() as u64), &[]).unwrap() != Outcome::Deadline {}
        }
        assert_eq!(pieces.iter().sum::<usize>(), 16 << 20);
        let done_at: u64 = guest.output().trim().parse().unwrap();
        assert!(done_at >= 100);
        format!("{peer} {done_at} {pieces:?}")
    };
    let first = in_child(run);
    if level == Level::Full {
        assert_eq!(first, in_child(run));
    }
}

fn loops_are_told_apart(level: Level) {
    let failure = |script: &str| {
        in_child(|| {
            let config =
                Config { max_stops_per_second: 2_000, watchdog: Duration::from_millis(200), ..Config::default() };
            let mut supervisor = supervisor(level, config);
            let _guest = Guest::shell(&mut supervisor, script);
            supervisor.run_until(at(1), &[]).unwrap_err().to_string()
        })
    };
    assert!(failure("read line </dev/zero").starts_with("loops without letting time pass"));
    // These wakes need no stop, but count as if they did.
    assert!(failure(&format!("'{}' --guest wakes", this_executable())).starts_with("loops without letting time pass"));
    assert!(failure("while :; do :; done").starts_with("computes without a system call"));
}

fn bad_programs_are_named(level: Level) {
    let mut supervisor = supervisor(level, Config::default());
    let mut failure = |name: &str, cwd: &str| {
        let program = Program { command: vec![name.into()], cwd: Some(cwd.into()), ..Program::default() };
        let error = supervisor.spawn(program).unwrap_err();
        assert!(matches!(error, Error::Spawn { .. }));
        error.to_string()
    };
    assert!(failure("no-such-program", "/").starts_with(r#"cannot start "no-such-program": No such file"#));
    assert!(failure("/etc/passwd", "/").contains("Permission denied"));
    assert!(failure("sh", "/no/such").contains(r#"working directory "/no/such""#));
}

fn the_seed_can_pick_the_next_thread(level: Level) {
    let order = |seed, shuffle_threads| {
        in_child(|| {
            let mut supervisor = supervisor(level, Config { seed, shuffle_threads, ..Config::default() });
            let guest = Guest::start(&mut supervisor, &[&this_executable(), "--guest", "race"]);
            supervisor.run_until(None, &[]).unwrap();
            guest.output()
        })
    };
    assert_eq!(order(1, false), "01234567");
    assert_eq!(order(1, true), order(1, true));
    assert_ne!(order(1, true), order(2, true));
}

/// Each line of a program's output with the time at which we got it, and then the number of its stops.
fn history(level: Level, command: &[&str], config: Config) -> (String, u64) {
    let report = in_child(|| {
        let mut supervisor = supervisor(level, config);
        let (guest, mut lines) = (Guest::start(&mut supervisor, command), String::new());
        while supervisor.run_until(None, &readable(&guest.stdout)).unwrap() == Outcome::Ready(vec![0]) {
            let Some(output) = Some(guest.output()).filter(|output| !output.is_empty()) else { break };
            lines += &format!("{:?} {output}", supervisor.now());
        }
        assert!(matches!(supervisor.run_until(None, &[]), Ok(Outcome::Exited(_, status)) if status.success()));
        format!("{lines}{:?} {}", supervisor.now(), supervisor.stops())
    });
    report.rsplit_once(' ').map(|(lines, stops)| (lines.to_string(), stops.parse().unwrap())).unwrap()
}

/// Shortcuts must leave a program's history as it is, and divide its stops by `gain` or more.
fn compare_shortcuts(level: Level, command: &[&str], gain: u64) {
    let [with, without] = [true, false]
        .map(|shortcuts| history(level, command, Config { shortcuts, shuffle_threads: true, ..Config::default() }));
    assert!(with.0.lines().count() > 10, "{}", with.0);
    assert_eq!(with.0, without.0);
    assert!(with.1 * gain <= without.1, "{} and {} stops", with.1, without.1);
}

/// Only the full level patches the C library.
fn at_full_level(level: Level, gain: u64) -> u64 {
    if level == Level::Full { gain } else { 1 }
}

fn shortcuts_change_nothing_in_go(level: Level) {
    let directory = tempfile::tempdir().unwrap();
    compare_shortcuts(level, &[build_go_guest(directory.path()).to_str().unwrap()], 10);
}

fn shortcuts_change_nothing_in_rust(level: Level) {
    for guest in ["futex-ticks", "epoll-ticks"] {
        compare_shortcuts(level, &[&this_executable(), "--guest", guest], at_full_level(level, 3));
    }
}

fn shortcuts_change_nothing_in_java(level: Level) {
    let classes = build_java_guest();
    let command =
        [&which("java").unwrap(), "-XX:-UsePerfData", "-Xint", "-cp", classes.path().to_str().unwrap(), "Timers"];
    compare_shortcuts(level, &command, at_full_level(level, 2));
}
