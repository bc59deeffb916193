//! `lockstride doctor`, on machines that lack things.

use std::process::Command;

fn doctor(args: &[&str], variables: &[(&str, &str)]) -> (Option<i32>, String) {
    let mut command = Command::new(env!("CARGO_BIN_EXE_lockstride"));
    let output = command.arg("doctor").args(args).envs(variables.iter().copied()).output().unwrap();
    (output.status.code(), String::from_utf8([output.stdout, output.stderr].concat()).unwrap())
}

#[test]
fn says_what_to_install() {
    let (code, text) = doctor(&[], &[("PATH", "/nonexistent")]);
    assert_eq!(code, Some(0));
    assert!(text.contains("rocketmq-go@v2.1.2: would be skipped\n  `go` is not on PATH; install Go"), "{text}");
    assert!(text.contains("`mvn` is not on PATH; install Maven"), "{text}");
}

#[test]
fn says_how_to_get_a_missing_server() {
    let (_, text) = doctor(&["rocketmq-go"], &[("LOCKSTRIDE_SERVER_PATH", "/nonexistent")]);
    assert!(text.contains("PostgreSQL is not installed; run `apt install postgresql`"), "{text}");
    assert!(text.contains("NATS: its scenarios would be skipped"), "{text}");
}

#[test]
fn says_why_there_is_no_sandbox() {
    let (_, text) = doctor(&["rocketmq-go"], &[("LOCKSTRIDE_SANDBOX", "none")]);
    assert!(text.starts_with("Sandbox: none; real programs run in real time"), "{text}");
    assert!(text.contains("LOCKSTRIDE_SANDBOX is set to none") && !text.contains("rocketmq-java"), "{text}");
}

#[test]
fn an_unknown_target_is_wrong_input() {
    let (code, text) = doctor(&["rocketmq-gp"], &[]);
    assert_eq!(code, Some(2));
    assert!(text.contains("the nearest is `rocketmq-go`"), "{text}");
}
