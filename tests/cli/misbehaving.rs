//! Targets that do anything but their job. None may pass, and each is told what it did.

use crate::{Desk, Ran};

/// Answers each command with success, and consumes nothing.
const YES_MAN: &str = r#"while read -r line; do
  id=${line#*\"id\":}; id=${id%%[,\}]*}
  case $line in *hello*) result='{"protocol":1,"version":"1","lacks":{}}';; *) result=null;; esac
  echo "{\"jsonrpc\":\"2.0\",\"id\":$id,\"result\":$result}"
done"#;

fn judge(script: &str, seeds: u32) -> Ran {
    let desk = Desk::new();
    let command = serde_json::json!(["sh", "-c", script]);
    desk.write("mine.toml", &format!("name = 'mine'\nsuites = ['orderly-retry']\nrun.command = {command}"));
    desk.run(&format!("run mine.toml --scenario in-order --seeds {seeds}"))
}

/// Without the sandbox, these would wait for minutes.
fn has_sandbox() -> bool {
    lockstride_hosts::level().is_ok_and(|probe| probe.level != lockstride_hosts::Level::None)
        || crate::support::skip("a misbehaving target", "it needs the sandbox").unwrap_or(false)
}

#[test]
fn a_crash_ends_its_run_and_the_others_go_on() {
    judge("echo oh no >&2; exit 7", 2).exits(3).says("in 2 runs: mine local crashed").says("exit code 7").says("oh no");
}

#[test]
fn junk_on_stdout_is_quoted_as_text() {
    let ran = judge(r"printf 'hello \033[2J\n'; cat >/dev/null", 1).exits(3).says("printed junk").says("hello");
    assert!(!ran.text.contains('\u{1b}'));
}

#[test]
fn a_wrong_message_is_quoted_beside_what_was_expected_and_the_page_to_read() {
    let answering = |line: &str| judge(&format!("read -r _; echo '{line}'; cat >/dev/null"), 1).exits(3);
    answering(r#"{"jsonrpc":"2.0","id":1,"result":{"protocol":"one","version":"1"}}"#)
        .says("answered `hello` with a wrong `result`: protocol: invalid type")
        .says(r#"sent      {"protocol":"one","version":"1"}"#)
        .says(r#""protocol": integer"#)
        .says("read      docs/protocols/orderly-retry.md");
    answering(r#"{"jsonrpc":"2.0","id":1,"method":"consume","params":{"messages":[{}]}}"#)
        .says("messages[0]: missing field `topic`")
        .says(r#""queue_id": integer"#);
    answering(r#"{"jsonrpc":"2.0","id":1,"method":"consum"}"#)
        .says("unknown method `consum`; the nearest is `consume`");
    answering(r#"{"jsonrpc":"2.0","id":7,"result":null}"#).says("answers no open request").says("docs/protocols/");
}

#[test]
fn a_flood_is_named() {
    judge("yes >&2", 1).exits(3).says("floods its output");
}

#[test]
fn a_hang_is_named() {
    if has_sandbox() {
        judge("sleep 100000", 1).exits(3).says("hangs").says("has not answered `hello`");
    }
}

#[test]
fn a_target_that_agrees_to_all_and_does_nothing_fails() {
    if has_sandbox() {
        judge(YES_MAN, 1).exits(1).says("no progress");
    }
}

#[test]
fn a_missing_toolchain_is_a_visible_skip_that_says_what_to_install() {
    let desk = Desk::new();
    let tool = "[[tool]]\nname = 'no-such-compiler'\ninstall = 'install it from its makers'";
    desk.write("mine.toml", &format!("name = 'mine'\nsuites = ['orderly-retry']\nrun.command = ['true']\n{tool}"));
    desk.run("run mine.toml").exits(3).says("SKIP mine").says("install it from its makers");
}
