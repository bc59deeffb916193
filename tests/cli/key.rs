//! `lockstride key`.

use serde_json::{Value, json};

use crate::Desk;

const EMAIL: &str = r#"key --kind email --args '{"to":"a","id":7}' --by-args --by-queue --by-period 7d"#;
const EMAIL_KEY: &str = "2319aa0cef68706bf8be17b97cd87a14b715c0b1548655098a998616b9efc3b3";
const NOW: &str = "2026-01-02T03:04:05.6789Z";

fn case(name: &str, args: &str, more: &str) -> String {
    let options = r#""by_args": true, "by_period_nanos": 604800000000000, "by_queue": true, "exclude_kind": false"#;
    format!(r#"{{"name": "{name}", "kind": "email", "args": {args}, "now": "{NOW}", "options": {{{options}}}{more}}}"#)
}

#[test]
fn flags_give_the_key_the_mask_and_the_preimage() {
    let desk = Desk::new();
    let preimage = r#"&kind=email&args={"id":7,"to":"a"}&period=2025-12-29T00:00:00Z&queue=default"#;
    desk.run(&format!("{EMAIL} --now {NOW}")).exits(0).says(EMAIL_KEY).says("245 (11110101)").says(preimage);
    let ran = desk.run(&format!("{EMAIL} --scheduled-at {NOW} --by-state available,pending,running,scheduled --json"));
    let printed: Value = serde_json::from_str(&ran.exits(0).text).unwrap();
    assert_eq!(printed, json!({"sha256": EMAIL_KEY, "state_mask": 209, "preimage": preimage}));
    desk.run(r#"key --kind k --by-args --args '{"a":{"b":1},"a.b":2}' --path 'a\.b'"#).says(r#"&args={"a.b":2}"#);
    desk.run("key --kind k").exits(0).says("not unique");
}

#[test]
fn a_key_that_a_client_need_not_give_comes_with_a_warning() {
    let desk = Desk::new();
    desk.run(r#"key --kind k --by-args --args '{"a":"<"}'"#).exits(0).says("UK-16");
    desk.run("key --kind k --by-args --path a.0").exits(0).says("UK-11");
}

#[test]
fn bad_input_is_refused_with_its_cause() {
    let desk = Desk::new();
    desk.write("deep.json", &"[".repeat(100_000));
    desk.write("large.json", &" ".repeat((16 << 20) + 1));
    for (flags, cause) in [
        ("--args '{\"a\":01}'", "not JSON: expected `,` or `}` at byte 6"),
        ("--args-file deep.json", "the limit is 1000 levels"),
        ("--args-file large.json", "the size limit is 16 MiB"),
        ("--args-file absent.json", "cannot read absent.json"),
        ("--by-args --args '[1]'", "must be an object"),
        ("--by-period 10ms", "at least 1 second"),
        ("--by-state available", "lacks the required state pending"),
        ("--now yesterday", "is not a time"),
    ] {
        desk.run(&format!("key --kind k {flags}")).exits(2).says(cause);
    }
}

#[test]
fn a_file_of_cases_is_compared_with_what_it_expects() {
    let desk = Desk::new();
    let expects = format!(r#", "expected_sha256": "{EMAIL_KEY}", "expected_state_mask": 245"#);
    let refused = case("array", "[1]", r#", "expected_error": "rejected""#);
    let write = |args: &str| {
        desk.write(
            "cases.json",
            &format!(r#"{{"cases": [{refused}], "typed_only_cases": [{}]}}"#, case("email", args, &expects)),
        );
    };
    write("{\n  \"to\": \"a\",\n  \"id\": 7\n}");
    let printed: Value = serde_json::from_str(&desk.run("key --cases cases.json --json").exits(0).text).unwrap();
    assert_eq!((&printed[0]["name"], &printed[0]["error"]), (&json!("array"), &json!("rejected")));
    assert_eq!((&printed[1]["sha256"], &printed[1]["state_mask"]), (&json!(EMAIL_KEY), &json!(245)));

    write(r#"{"to": "b"}"#);
    desk.run("key --cases cases.json").exits(1).says("email: NOT as expected");
    write(&format!("{}{}", "[".repeat(2000), "]".repeat(2000)));
    desk.run("key --cases cases.json").exits(2).says("case \"email\": the args are nested too deeply");
    write("{");
    desk.run("key --cases cases.json").exits(2).says("cases.json is not JSON");
}
