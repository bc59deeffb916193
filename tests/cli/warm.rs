//! Targets with a warm-up.

use serde_json::{Value, json};

use crate::{Desk, Ran, support};

/// Its last argument is its mode. A `wrong` one makes up a message, and a `quiet` one does nothing.
const ADAPTER: &str = r#"
for mode; do :; done
[ "$mode" = unsavable ] && : > "$HOME/log"
while read -r line; do
  case $line in
    *'"hello"'*) echo '{"jsonrpc":"2.0","id":1,"result":{"protocol":1,"version":"1","lacks":{}}}';;
    *'"start"'*) case $mode in crash) exit 1;; decline) exit 75;; esac
      echo '{"jsonrpc":"2.0","id":2,"result":null}'
      [ "$mode" = wrong ] && echo '{"jsonrpc":"2.0","id":1,"method":"consume","params":{"messages":[{"topic":"T","queue_topic":"T","broker":"broker-a",'\
'"queue_id":0,"offset":7,"id":"made-up","counter":0,"body":"","flag":0,"tags":"","keys":"","properties":{}}]}}';;
  esac
done
"#;
const SCENARIO: &str = "suite = 'orderly-retry'\nabout = 'Nothing is published.'\nduration = '1s'";
const RUN: &str = "run mine.toml --scenario idle.toml --out out";
const ONLY_WHEN_WARM: &str = "only after the target's warm-up";

fn has_full_sandbox() -> bool {
    lockstride_hosts::level().is_ok_and(|probe| probe.level == lockstride_hosts::Level::Full)
        || support::skip("warm starts", "they need the full sandbox").unwrap_or(false)
}

/// A target whose adapter is in one mode when cold, and in another when warm.
fn desk(cold: &str, warm: &str) -> Option<Desk> {
    let (desk, command) = (Desk::new(), json!(["sh", "-c", ADAPTER, "adapter", cold]));
    let target =
        format!("name = 'mine'\nsuites = ['orderly-retry']\nrun.command = {command}\nwarm-up.args = ['{warm}']");
    desk.write("mine.toml", &target);
    desk.write("idle.toml", SCENARIO);
    has_full_sandbox().then_some(desk)
}

fn first_finding(desk: &Desk) -> Value {
    desk.json("out/result.json")["targets"][0]["findings"][0].clone()
}

fn run_with(desk: &Desk, variable: &str, value: &str, line: &str) -> Ran {
    let output = desk.command(line).env(variable, value).output().unwrap();
    Ran {
        code: output.status.code().unwrap(),
        text: String::from_utf8([output.stdout, output.stderr].concat()).unwrap(),
    }
}

#[test]
fn a_finding_that_a_cold_process_shows_too_is_saved_as_a_cold_case() {
    let Some(desk) = desk("wrong", "wrong") else { return };
    assert!(!run_with(&desk, "RUST_LOG", "info", RUN).exits(1).says("warmed up").text.contains(ONLY_WHEN_WARM));
    let finding = first_finding(&desk);
    assert_eq!((&finding["replay"], &finding["saved_case"]["warm_start"]), (&json!("replayed"), &Value::Null));
}

#[test]
fn a_finding_that_needs_the_warm_up_says_so_and_replays() {
    let Some(desk) = desk("quiet", "wrong") else { return };
    desk.run(RUN).exits(1).says(ONLY_WHEN_WARM).says("warm-up  ADAPTER wrong");
    let finding = first_finding(&desk);
    assert_eq!(finding["replay"], "replayed");
    let replay = format!("replay out/{} --target mine.toml", finding["case"].as_str().unwrap());
    desk.run(&replay).exits(1).says(ONLY_WHEN_WARM);
    assert_ne!(run_with(&desk, "LOCKSTRIDE_COLD", "1", &replay).code, 1);
}

#[test]
fn a_crash_that_needs_the_warm_up_says_so() {
    let Some(desk) = desk("quiet", "crash") else { return };
    desk.run(RUN).says("exit code 1").says(ONLY_WHEN_WARM);
}

#[test]
fn a_copy_that_declines_or_cannot_be_made_gives_way_to_a_cold_process() {
    let Some((declines, unsavable)) = desk("wrong", "decline").zip(desk("wrong", "unsavable")) else { return };
    declines.run(RUN).exits(1);
    unsavable.run(RUN).exits(1).says("mine starts cold").says("in its home");
}

#[test]
fn the_reduced_sandbox_starts_cold() {
    let Some(desk) = desk("wrong", "quiet") else { return };
    run_with(&desk, "LOCKSTRIDE_SANDBOX", "reduced", RUN).exits(1);
}

/// Gives each rule's verdict with the shapes of what broke, and the count of all checks.
fn judge(target: &str, selection: &str, cold: bool) -> (Value, u64) {
    let desk = Desk::new();
    let mut command = desk.command(&format!("run {target} {selection} --known bundled --out out"));
    let output = command.env("LOCKSTRIDE_COLD", if cold { "1" } else { "0" }).env("RUST_LOG", "info").output().unwrap();
    let log = String::from_utf8_lossy(&output.stderr);
    assert!(output.status.success(), "{}{log}", String::from_utf8_lossy(&output.stdout));
    assert_eq!(log.contains("saved=true"), !cold, "{log}");
    assert!(log.lines().all(|line| !line.contains("starts again") || line.contains("asks for a cold start")), "{log}");
    let result = &desk.json("out/result.json")["targets"][0];
    let each = |list: &str| result[list].as_array().into_iter().flatten();
    let pairs = |list, keys: [&str; 2]| each(list).map(|entry| keys.map(|key| entry[key].clone())).collect::<Vec<_>>();
    let shapes = ["findings", "differences"].map(|list| pairs(list, ["rule", "shape"]));
    (json!([pairs("rules", ["id", "verdict"]), shapes]), each("rules").filter_map(|rule| rule["checks"].as_u64()).sum())
}

fn gives_the_same_verdicts_warm_and_cold(target: &str, selection: &str) {
    if has_full_sandbox() && support::build(target).is_some() {
        let [(warm, warm_checks), (cold, cold_checks)] = [false, true].map(|cold| judge(target, selection, cold));
        assert_eq!(warm, cold);
        // The library draws other random numbers, and so may need more or fewer tries.
        assert!(
            warm_checks.abs_diff(cold_checks) < cold_checks / 50,
            "{warm_checks} checks, and {cold_checks} when cold"
        );
    }
}

/// With several clients, a restart, and timers that only a cold process can take.
#[test]
fn the_java_client_gets_the_same_verdicts_warm_and_cold() {
    let selection =
        "--scenario consumer-crash --scenario failover --scenario short-timers --scenario concurrent-budget";
    gives_the_same_verdicts_warm_and_cold("rocketmq-java", selection);
}

#[test]
#[ignore = "takes minutes"]
fn every_scenario_gets_the_same_verdicts_warm_and_cold() {
    ["rocketmq-java", "spring-redis"].into_iter().for_each(|target| gives_the_same_verdicts_warm_and_cold(target, ""));
}
