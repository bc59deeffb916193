//! `lockstride exec`.

#[expect(dead_code)]
mod support;

use std::process::{Command, Output};

fn exec(args: &[&str]) -> Output {
    Command::new(env!("CARGO_BIN_EXE_lockstride")).arg("exec").args(args).output().unwrap()
}

#[test]
fn an_hour_passes_at_once_and_a_seed_gives_one_output() {
    let probe = lockstride_hosts::level().unwrap();
    if probe.level == lockstride_hosts::Level::None {
        return support::skip("exec", &probe.reasons.join("; ")).unwrap_or_default();
    }
    let script = "sleep 3600; date +%s; od -An -N8 -x /dev/urandom; exit 7";
    let [first, again, other] = ["1", "1", "2"].map(|seed| exec(&["--seed", seed, "--", "sh", "-c", script]));
    assert_eq!(first.status.code(), Some(7));
    assert!(first.stdout.starts_with(b"1893459600\n"), "{first:?}");
    assert_eq!(first.stdout, again.stdout);
    assert_ne!(first.stdout, other.stdout);

    let missing = exec(&["--", "no-such-program"]);
    assert_eq!(missing.status.code(), Some(2));
    assert!(String::from_utf8_lossy(&missing.stderr).contains("cannot start \"no-such-program\""), "{missing:?}");
}

#[test]
fn it_never_falls_back_to_real_time() {
    let mut command = Command::new(env!("CARGO_BIN_EXE_lockstride"));
    let output = command.args(["exec", "--", "true"]).env("LOCKSTRIDE_SANDBOX", "none").output().unwrap();
    assert_eq!(output.status.code(), Some(3));
    assert!(String::from_utf8_lossy(&output.stderr).contains("virtual time needs the sandbox"), "{output:?}");
}
