//! Whole programs under `exec`.

use super::{Test, again, build_go_guest, build_java_guest, guest_source, output_of, this_executable};
use lockstride_sandbox::{LEVEL_VARIABLE, Level};
use std::fs::Permissions;
use std::io::{BufRead, BufReader, Read, Write};
use std::os::unix::fs::PermissionsExt;
use std::os::unix::process::CommandExt;
use std::process::{Command, Stdio};
use std::time::Duration;

pub const TESTS: &[Test] = &[
    ("python_sleeps_an_hour", "python3", python_sleeps_an_hour),
    ("java", "javac", java),
    ("go", "go", go),
    ("node", "node", |level| echoes_and_times_out(level, &["node", &guest_source("timers.js")])),
    ("tokio", "sh", |level| echoes_and_times_out(level, &[&this_executable(), "--guest", "tokio"])),
    ("the_seed_decides_random_bytes", "od", the_seed_decides_random_bytes),
    ("exit_codes_pass_through", "sh", exit_codes_pass_through),
    ("the_clock_waits_for_piped_input", "bash", the_clock_waits_for_piped_input),
    ("a_silent_pipe_does_not_hold_the_clock", "bash", a_silent_pipe_does_not_hold_the_clock),
    ("a_spinning_thread_is_paused_and_reported", "sh", a_spinning_thread_is_paused_and_reported),
    ("a_user_without_privileges", "python3", a_user_without_privileges),
    ("no_guest_outlives_a_killed_supervisor", "sh", no_guest_outlives_a_killed_supervisor),
    ("the_variable_caps_the_level", "sh", the_variable_caps_the_level),
    ("refused_calls_lower_the_level", "python3", refused_calls_lower_the_level),
];

/// The functions of `calls.py`.
pub const CALL_CHECKS: &[&str] = &[
    "large_writes",
    "socket_timeouts",
    "readiness",
    "signals",
    "signal_masks",
    "timers",
    "futexes",
    "processes",
    "files",
    "machine",
    "far_deadlines",
    "wide_select",
];

fn exec(level: Level, seed: u64, command: &[&str]) -> Command {
    let mut exec = again(level);
    exec.args(["--exec", &seed.to_string()]).args(command);
    exec
}

/// The output of a command, which must be the same in a second run.
fn repeated(level: Level, command: &[&str]) -> String {
    let [first, second] = [(); 2].map(|()| output_of(&mut exec(level, 1, command)));
    assert_eq!(first, second);
    first
}

pub fn check_calls(level: Level, name: &str) {
    let command = ["python3", &guest_source("calls.py"), name];
    // In the machine's own network, the sizes of socket buffers depend on real time.
    if (level, name) == (Level::Reduced, "large_writes") {
        output_of(&mut exec(level, 1, &command));
    } else {
        repeated(level, &command);
    }
}

fn python_sleeps_an_hour(level: Level) {
    let output = repeated(level, &["python3", "-c", "import time; time.sleep(3600); print(time.time())"]);
    assert!(output.starts_with("1893459600.0"), "{output}");
}

fn echoes_and_times_out(level: Level, command: &[&str]) {
    let output = repeated(level, command);
    let events: Vec<_> = output.lines().filter_map(|line| line.split(':').next()).collect();
    let expected = ["echo at 60", "echo at 120", "echo at 180", "timeout at 210"].map(|event| [event; 3]);
    assert_eq!(events, expected.as_flattened());
}

fn java(level: Level) {
    let classes = build_java_guest();
    let classes = classes.path().to_str().unwrap();
    echoes_and_times_out(level, &["java", "-XX:-UsePerfData", "-cp", classes, "Timers"]);
}

fn go(level: Level) {
    let directory = tempfile::tempdir().unwrap();
    echoes_and_times_out(level, &[build_go_guest(directory.path()).to_str().unwrap()]);
}

fn the_seed_decides_random_bytes(level: Level) {
    let bytes = |seed| output_of(&mut exec(level, seed, &["od", "-N16", "/dev/urandom"]));
    assert_eq!(bytes(1), bytes(1));
    assert_ne!(bytes(1), bytes(2));
}

fn exit_codes_pass_through(level: Level) {
    let code = |script| exec(level, 1, &["sh", "-c", script]).status().unwrap().code();
    assert_eq!(code("sleep 1000 & exit 7"), Some(7));
    assert_eq!(code("kill -TERM 0"), Some(128 + 15));
}

/// Runs a script whose stdin stays open, and gets `input` a little after the script's first line of output.
fn with_piped_input(level: Level, script: &str, input: &str) -> String {
    let mut child =
        exec(level, 1, &["bash", "-c", script]).stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
    let mut lines = BufReader::new(child.stdout.take().unwrap()).lines();
    lines.next();
    std::thread::sleep(Duration::from_millis(50));
    child.stdin.as_ref().unwrap().write_all(input.as_bytes()).unwrap();
    let last = lines.last().unwrap().unwrap();
    assert!(child.wait().unwrap().success());
    last
}

const READ_WITH_TIMEOUT: &str = "echo ready; read -t 100 line; sleep 3600; echo \"$line $(date +%s)\"";

fn the_clock_waits_for_piped_input(level: Level) {
    assert_eq!(with_piped_input(level, READ_WITH_TIMEOUT, "hello\n"), "hello 1893459600");
}

fn a_silent_pipe_does_not_hold_the_clock(level: Level) {
    assert_eq!(with_piped_input(level, READ_WITH_TIMEOUT, ""), " 1893459700");
}

fn a_spinning_thread_is_paused_and_reported(level: Level) {
    let output = exec(level, 1, &[&this_executable(), "--guest", "spin"]).output().unwrap();
    assert!(output.status.success());
    assert!(String::from_utf8_lossy(&output.stderr).contains("may not repeat: 1 pre-emptions"), "{output:?}");
}

fn a_user_without_privileges(level: Level) {
    const NOBODY: u32 = 65534;
    let directory = tempfile::tempdir().unwrap();
    std::fs::set_permissions(&directory, Permissions::from_mode(0o755)).unwrap();
    let copy = directory.path().join("tests");
    // Written by another process: a child of ours could inherit the open file, and so keep it from being executed.
    output_of(Command::new("cp").arg(this_executable()).arg(&copy));
    let user = Some(nix::unistd::getuid().as_raw()).filter(|&uid| uid != 0).unwrap_or(NOBODY);
    let run = |args: &[&str]| {
        let mut command = Command::new(&copy);
        command.env(LEVEL_VARIABLE, level.to_string()).env("PATH", "/usr/bin:/bin").current_dir("/");
        output_of(command.uid(user).stdin(Stdio::null()).args(args))
    };
    assert!(run(&["--probe"]).contains(&format!("level: {level:?}")));
    assert_eq!(run(&["--exec", "1", "sh", "-c", "sleep 3600; id -u; date +%s"]), format!("{user}\n1893459600\n"));
    // A program that hides its memory, as ssh-agent does, would hide it from us too.
    let hidden = "import ctypes, time; ctypes.CDLL(None).prctl(4, 0, 0, 0, 0); time.sleep(60); print(int(time.time()))";
    assert_eq!(run(&["--exec", "1", "python3", "-c", hidden]), "1893456060\n");
}

fn no_guest_outlives_a_killed_supervisor(level: Level) {
    let script = "exec 3<&0; setsid cat <&3 & echo ready; cat";
    let mut child = exec(level, 1, &["sh", "-c", script]).stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
    let (_open_stdin, mut stdout) = (child.stdin.take(), child.stdout.take().unwrap());
    stdout.read_exact(&mut [0; 6]).unwrap();
    child.kill().unwrap();
    child.wait().unwrap();
    // The pipe ends only when the last guest is gone.
    let (sender, receiver) = std::sync::mpsc::channel();
    std::thread::spawn(move || sender.send(stdout.read_to_end(&mut Vec::new()).is_ok()));
    assert_eq!(receiver.recv_timeout(Duration::from_secs(60)), Ok(true));
}

fn the_variable_caps_the_level(level: Level) {
    let probe = |value: &str| output_of(again(level).env(LEVEL_VARIABLE, value).arg("--probe"));
    assert!(probe(&level.to_string()).contains(&format!("level: {level:?}")));
    assert!(probe("none").contains(r#"level: None, reasons: ["LOCKSTRIDE_SANDBOX is set to none"]"#));
    assert!(probe("most").contains("must be full, reduced or none"));
}

/// As in a container, whose seccomp profile refuses some calls.
fn refused_calls_lower_the_level(level: Level) {
    let refusing = |numbers: &[i64], args: &[&str]| {
        let numbers: Vec<_> = numbers.iter().map(i64::to_string).collect();
        let mut command = Command::new("python3");
        command.args([&guest_source("refuse.py"), &numbers.join(","), &this_executable()]).args(args);
        output_of(command.env(LEVEL_VARIABLE, level.to_string()).stdin(Stdio::null()))
    };
    let refusals = [
        (libc::SYS_unshare, Level::Reduced, "cannot create user namespaces"),
        (libc::SYS_pidfd_getfd, Level::Reduced, "cannot copy a descriptor"),
        (libc::SYS_personality, level, "cannot turn off address randomisation"),
        (libc::SYS_ptrace, Level::None, "cannot trace a process"),
    ];
    for (number, reached, reason) in refusals {
        let probe = refusing(&[number], &["--probe"]);
        assert!(probe.contains(&format!("level: {reached:?}")), "{probe}");
        let is_needed = level == Level::Full || matches!(number, libc::SYS_personality | libc::SYS_ptrace);
        assert_eq!(probe.contains(reason), is_needed, "{probe}");
    }
    let container = [libc::SYS_unshare, libc::SYS_pidfd_getfd, libc::SYS_personality];
    assert_eq!(refusing(&container, &["--exec", "1", "sh", "-c", "sleep 3600; date +%s"]), "1893459600\n");
}
