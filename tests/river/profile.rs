//! An adapter that speaks only upstream's profile, named by its descriptor.

use std::process::Command;

use tempfile::TempDir;

use crate::{can_run, lockstride, run, support};

const DESCRIPTOR: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/river/limited/descriptor.json");

fn limited(args: &[&str]) -> Option<Command> {
    let inner = can_run(&["river-go"]).then(|| support::build("river-go"))??;
    // A version manager's script in its place would cost more than the adapter.
    let python = Command::new("python3").args(["-c", "import sys; print(end=sys.executable)"]).output();
    let python = python.ok().or_else(|| support::skip("the limited adapter", "python3 is missing"))?;
    let mut command = lockstride(&[&["run", DESCRIPTOR], args].concat());
    command.env("LIMITED_INNER", &inner["main"].command);
    command.env("LIMITED_PYTHON", String::from_utf8(python.stdout).unwrap());
    Some(command)
}

#[test]
fn an_adapter_with_every_limit_of_the_profile_passes() {
    let Some(mut command) = limited(&[]) else { return };
    let ran = run(&mut command);
    assert_eq!(ran.code, 0, "{}", ran.text);
    assert_eq!(ran.rules(0, "unsupported"), ["UK-28"]);
    for rule in ["UK-4", "UK-9", "UK-13", "UK-19", "UK-25", "UK-33", "UK-35"] {
        assert!(ran.rules(0, "pass").contains(&rule), "{rule}: {}", ran.text);
    }
}

#[test]
fn such_an_adapter_is_still_judged() {
    let Some(mut command) = limited(&["--scenario", "duplicates"]) else { return };
    let ran = run(command.env("LIMITED_FAULT", "never-unique"));
    assert_eq!(ran.code, 1, "{}", ran.text);
    assert!(ran.rules(0, "fail").contains(&"UK-17"), "{}", ran.text);
}

#[test]
fn one_that_connects_at_its_start_is_skipped_without_postgresql() {
    let Some(mut command) = limited(&["--scenario", "generated-keys"]) else { return };
    let ran = run(command.env("LOCKSTRIDE_SERVER_PATH", "/nonexistent"));
    assert_eq!(ran.code, 3, "{}", ran.text);
    assert!(ran.text.contains("SKIP part of limited") && !ran.text.contains("NO VERDICT"), "{}", ran.text);
}

#[test]
fn mistakes_in_a_descriptor_are_named() {
    let folder = TempDir::new().unwrap();
    for (members, message) in [
        (r#""command": ["x"], "comand": []"#, "unknown field `comand`"),
        (r#""command": []"#, "a command is a program"),
        (r#""command": ["x"], "profiles": ["sqlite-runtime-v1"]"#, "neither insert-only-v1"),
        (r#""command": ["x", "${RIVER_CONFORMANCE_DATABASE_URL}"]"#, "variable RIVER_CONFORMANCE_DATABASE_URL"),
    ] {
        let path = folder.path().join("descriptor.json");
        std::fs::write(&path, format!(r#"{{"implementation": "mine", {members}}}"#)).unwrap();
        let ran = run(lockstride(&["run"]).arg(&path).env("RIVER_CONFORMANCE_DATABASE_URL", "someone's database"));
        assert!(ran.code == 2 && ran.text.contains(message), "{}", ran.text);
    }
}
