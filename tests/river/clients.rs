//! The bundled clients, beyond what the scenario suite asks of each alone.

use std::net::TcpListener;

use crate::{can_run, lockstride, run, support};

#[test]
fn two_sound_clients_share_a_table() {
    if !can_run(&["river-go", "river-rust"]) {
        return;
    }
    let ran = run(&mut lockstride(&["run", "river-go", "river-rust", "--scenario", "duplicates"]));
    assert_eq!(ran.code, 0, "{}", ran.text);
    for place in [0, 1] {
        assert_eq!(ran.result["targets"][place]["runs"], 2, "alone, and with the other");
    }
}

#[test]
fn a_clash_is_blamed_on_the_client_with_the_wrong_key_and_replays() {
    if !can_run(&["river-go", "river-go@0.47.0"]) {
        return;
    }
    let scenario = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/river/upgrade.toml");
    let ran = run(&mut lockstride(&["run", "river-go", "river-go@0.47.0", "--scenario", scenario]));
    assert_eq!(ran.rules(0, "fail"), [""; 0], "{}", ran.text);
    let findings = ran.result["targets"][1]["findings"].as_array().unwrap();
    let clash = findings.iter().find(|finding| finding["rule"] == "UK-17").unwrap_or_else(|| panic!("{}", ran.text));
    assert_eq!(clash["saved_case"]["topology"]["peer"], "river-go@v0.51.3");
    assert!(clash["command"].as_str().unwrap().ends_with("--against river-go"), "{clash}");

    let case = ran.out.path().join(clash["case"].as_str().unwrap());
    let again = lockstride(&["replay", "--target", "river-go@0.47.0"]).arg(case).output().unwrap();
    let text = String::from_utf8(again.stdout).unwrap();
    assert!(again.status.code() == Some(1) && text.contains("is ready, as river-go@v0.51.3"), "{text}");
    assert!(text.contains("<- UK-17"), "{text}");
}

#[test]
fn without_postgresql_keys_are_judged_and_the_rest_is_skipped() {
    if support::build("river-go").is_none() {
        return;
    }
    let ran = run(lockstride(&["run", "river-go", "--scenario", "periods-in-a-zone", "--scenario", "races"])
        .env("LOCKSTRIDE_SERVER_PATH", "/nonexistent"));
    assert_eq!(ran.code, 3, "{}", ran.text);
    assert!(ran.rules(0, "pass").contains(&"UK-13") && !ran.rules(0, "pass").contains(&"UK-25"), "{}", ran.text);
    assert!(ran.text.contains("left out races: skipped") && ran.text.contains("SKIP part of river-go"), "{}", ran.text);
}

#[test]
fn a_database_that_the_user_names_is_left_alone() {
    if !can_run(&["river-go"]) {
        return;
    }
    let theirs = TcpListener::bind("127.0.0.1:0").unwrap();
    let url = format!("postgres://{}/theirs", theirs.local_addr().unwrap());
    let mut command = lockstride(&["run", "river-go", "--scenario", "duplicates"]);
    // At this level guests share our network, and could reach it.
    let ran = run(command.env("RIVER_CONFORMANCE_DATABASE_URL", url).env("LOCKSTRIDE_SANDBOX", "reduced"));
    assert!(ran.code == 0 && ran.text.contains("RIVER_CONFORMANCE_DATABASE_URL is ignored"), "{}", ran.text);
    theirs.set_nonblocking(true).unwrap();
    assert!(theirs.accept().is_err());
}

#[test]
#[ignore = "runs every scenario a second time"]
fn the_go_client_exercises_every_rule_that_gives_a_verdict() {
    if !can_run(&["river-go"]) {
        return;
    }
    let known = concat!(env!("CARGO_MANIFEST_DIR"), "/harness/targets/bundled/river-go/known.toml");
    let ran = run(&mut lockstride(&["run", "river-go", "--known", known]));
    assert_eq!((ran.code, ran.rules(0, "unexercised")), (0, vec!["UK-11"]), "{}", ran.text);
    assert!(ran.rules(0, "unsupported").is_empty());
}
