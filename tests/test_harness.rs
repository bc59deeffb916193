//! `lockstride::tests`, as `cargo test` and nextest call it. This program runs itself as the user's test file.

use std::path::Path;
use std::process::{Command, ExitCode};

use libtest_mimic::{Arguments, Trial};

const TARGET: &str = "TARGET_OF_THE_USERS_TEST_FILE";
const MUTANT: &str = "mutant:moves-on-after-failed-sends";
const UNBUILDABLE: &str = "name = 'mine'\nsuites = ['orderly-retry']\nrun.command = ['true']\n\
                           [[tool]]\nname = 'no-such-compiler'\ninstall = 'install it from its makers'";

fn main() -> ExitCode {
    if let Ok(target) = std::env::var(TARGET) {
        return lockstride::tests([target]);
    }
    let tests: [(_, fn(&Path)); 3] = [
        ("scenarios_are_named_listed_and_filtered", scenarios_are_named_listed_and_filtered),
        ("a_failure_is_reported_saved_and_run_first", a_failure_is_reported_saved_and_run_first),
        ("a_skip_is_ignored_unless_required", a_skip_is_ignored_unless_required),
    ];
    let trials = tests.map(|(name, test)| {
        Trial::test(name, move || {
            test(tempfile::tempdir()?.path());
            Ok(())
        })
    });
    libtest_mimic::run(&Arguments::from_args(), trials.into()).exit_code()
}

/// Whether it succeeded, and what it printed.
fn user_runs(package: &Path, target: &str, arguments: &str, required: &str) -> (bool, String) {
    let mut command = Command::new(std::env::current_exe().unwrap());
    command.args(arguments.split(' ')).env(TARGET, target).env("LOCKSTRIDE_REQUIRED", required).current_dir(package);
    let output = command.output().unwrap();
    (output.status.success(), String::from_utf8(output.stdout).unwrap())
}

#[track_caller]
fn says((succeeded, text): (bool, String), success: bool, words: &[&str]) {
    assert!(succeeded == success && words.iter().all(|words| text.contains(words)), "{words:?} in:\n{text}");
}

fn scenarios_are_named_listed_and_filtered(package: &Path) {
    let run = |arguments| user_runs(package, "reference", arguments, "0");
    says(run("--list"), true, &["reference::orderly-retry::failover: test", "reference::dlq-redirect::"]);
    says(run("--exact reference::orderly-retry::failover"), true, &["1 passed; 0 failed; 0 ignored"]);
    let nothing_to_run = "reference::orderly-retry::saved-cases: test\n";
    assert_eq!(run("--list --format terse --ignored orderly-retry").1, nothing_to_run);
}

fn a_failure_is_reported_saved_and_run_first(package: &Path) {
    let run = |target, arguments| user_runs(package, target, arguments, "0");
    says(run(MUTANT, "saved-cases"), true, &["0 passed; 0 failed; 1 ignored"]);
    says(
        run(MUTANT, "handover-refused"),
        false,
        &["rule OR-29", "reduced from", "lockstride replay lockstride-cases/"],
    );
    says(run(MUTANT, "saved-cases"), false, &["rule OR-29"]);
    assert!(run(MUTANT, "--list").1.starts_with(&format!("{MUTANT}::orderly-retry::saved-cases")));
    says(run("reference", "orderly-retry::saved-cases"), true, &["1 passed"]);
}

fn a_skip_is_ignored_unless_required(package: &Path) {
    std::fs::write(package.join("mine.toml"), UNBUILDABLE).unwrap();
    let run = |arguments, required| user_runs(package, "mine.toml", arguments, required);
    says(run("in-order", "0"), true, &["0 passed; 0 failed; 1 ignored", "install it from its makers"]);
    says(run("in-order", "1"), false, &["1 failed", "install it from its makers"]);
    assert_eq!(run("--list --ignored in-order", "0").1, "mine::orderly-retry::in-order: test\n");
    assert_eq!(run("--list --ignored in-order", "1").1, "");
}
