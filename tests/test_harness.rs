//! `lockstride::tests`, as `cargo test` and nextest call it. This program runs itself as the user's test file.

use std::path::Path;
use std::process::{Command, ExitCode};

use libtest_mimic::{Arguments, Trial};

const TARGET: &str = "TARGET_OF_THE_USERS_TEST_FILE";
const SCENARIOS: &str = "SCENARIOS_OF_THE_USERS_TEST_FILE";
const MUTANT: &str = "mutant:moves-on-after-failed-sends";
const UNBUILDABLE: &str = "name = 'mine'\nsuites = ['orderly-retry']\nrun.command = ['true']\n\
                           [[tool]]\nname = 'no-such-compiler'\ninstall = 'install it from its makers'";

/// Says that it cannot be asked for anything.
const DECLINER: &str = r#"while read -r line; do
  id=${line#*\"id\":}; id=${id%%,*}
  case $line in
    *handshake*) answer='"result":{"protocol_revision":1}';;
    *) answer='"error":{"code":-32004,"message":"it has no such call"}';;
  esac
  echo "{\"jsonrpc\":\"2.0\",\"id\":$id,$answer}"
done"#;

fn main() -> ExitCode {
    if let Ok(target) = std::env::var(TARGET) {
        // Few scenarios, since each is played with real programs.
        let scenarios = std::env::var(SCENARIOS).unwrap_or_default();
        return scenarios.split_whitespace().fold(lockstride::Run::new(target), lockstride::Run::scenario).tests();
    }
    let tests: [(_, fn(&Path)); 5] = [
        ("scenarios_are_named_listed_and_filtered", scenarios_are_named_listed_and_filtered),
        ("a_failure_is_reported_saved_and_run_first", a_failure_is_reported_saved_and_run_first),
        ("a_skip_is_ignored_unless_required", a_skip_is_ignored_unless_required),
        ("an_unsupported_scenario_never_passes", an_unsupported_scenario_never_passes),
        ("a_target_that_supports_nothing_is_not_green", a_target_that_supports_nothing_is_not_green),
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
    user_runs_with(package, target, arguments, &[("LOCKSTRIDE_REQUIRED", required)])
}

fn user_runs_with(package: &Path, target: &str, arguments: &str, env: &[(&str, &str)]) -> (bool, String) {
    let mut command = Command::new(std::env::current_exe().unwrap());
    command.args(arguments.split_whitespace()).env(TARGET, target).env_remove("NEXTEST").current_dir(package);
    let output = command.envs(env.iter().copied()).output().unwrap();
    (output.status.success(), String::from_utf8([output.stdout, output.stderr].concat()).unwrap())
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

fn write_adapter(package: &Path, suite: &str, script: &str) {
    let command = serde_json::json!(["sh", "-c", script]);
    let file = format!("name = 'mine'\nsuites = ['{suite}']\nrun.command = {command}");
    std::fs::write(package.join("mine.toml"), file).unwrap();
}

fn an_unsupported_scenario_never_passes(package: &Path) {
    let hello =
        r#"{"jsonrpc":"2.0","id":1,"result":{"protocol":1,"version":"1","lacks":{"batch":"it has no batches"}}}"#;
    write_adapter(package, "orderly-retry", &format!("read -r _; echo '{hello}'; read -r _"));
    let run = |arguments, runner| {
        user_runs_with(package, "mine.toml", arguments, &[(SCENARIOS, "batch in-order"), (runner, "1")])
    };
    says(run("batch", "CARGO"), true, &["0 passed; 0 failed; 1 ignored", "it has no batches"]);
    let ignored = "mine::orderly-retry::saved-cases: test\nmine::orderly-retry::batch: test\n";
    says(run("--list --format terse --ignored", "NEXTEST"), true, &[ignored]);
    assert!(!run("--list --ignored", "NEXTEST").1.contains("in-order"));
    says(run("batch", "NEXTEST"), false, &["1 failed", "no MUST rule was checked"]);
}

fn a_target_that_supports_nothing_is_not_green(package: &Path) {
    write_adapter(package, "unique-keys", DECLINER);
    let run = |arguments, runner| {
        user_runs_with(package, "mine.toml", arguments, &[(SCENARIOS, "periods-in-a-zone"), (runner, "1")])
    };
    says(run("", "CARGO"), false, &["2 ignored", "mine supports no scenario of unique-keys"]);
    assert!(!run("--list --ignored", "NEXTEST").1.contains("periods-in-a-zone"));
    says(run("periods-in-a-zone", "NEXTEST"), false, &["1 failed"]);
}
