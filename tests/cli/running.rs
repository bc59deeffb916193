//! `run`, `replay`, `report`, `list` and `explain` on simulated targets.

use std::process::Stdio;
use std::time::Duration;

use rustix::process::{Pid, Signal, kill_process};
use serde_json::{Value, json};

use crate::{Desk, FAILING};

const PASSING: &str = "run reference --scenario three-minutes --scenario failover --seeds 4";

#[test]
fn a_failure_is_argued_shrunk_saved_and_replayed() {
    let desk = Desk::new();
    let ran = desk.run(FAILING).exits(1).says("rule OR-29 (MUST)").says("<- rule broken here").says("reduced from");
    let finding = &desk.json("lockstride-out/result.json")["targets"][0]["findings"][0];
    assert_eq!(
        (&finding["rule"], &finding["replay"], &finding["count"]),
        (&json!("OR-29"), &json!("replayed"), &json!(2))
    );
    assert!(finding["steps"].as_u64() <= Some(4));
    assert!(desk.read(&format!("lockstride-out/{}", finding["history"].as_str().unwrap())).contains("call 1 begins"));

    let replay = ran.text.lines().find_map(|line| line.strip_prefix("replay: lockstride ")).unwrap();
    desk.run(replay).exits(1).says("<- OR-29").says("The history is the one that was saved");
    let case = format!("lockstride-out/{}", finding["case"].as_str().unwrap());
    desk.run(&format!("replay {case}")).exits(1);
    desk.run(&format!("replay {case} --target reference")).exits(0).says("no longer breaks OR-29");
    desk.run("report lockstride-out --format markdown --finding OR-29").exits(2).says("more than one finding");
    desk.run(&format!("report lockstride-out --format markdown --finding {case}")).exits(0).says("sequenceDiagram");
}

#[test]
fn saved_cases_run_first_and_leave_the_digest_alone() {
    let desk = Desk::new();
    let run = || {
        desk.run(FAILING).exits(1);
        let cases = desk.path("lockstride-out/cases").read_dir().unwrap().count();
        (desk.json("lockstride-out/result.json")["targets"][0].take(), cases)
    };
    let ((first, saved), (second, saved_after)) = (run(), run());
    assert_eq!(saved, first["findings"].as_array().unwrap().len(), "unshrunk cases are left behind");
    assert_eq!((second["runs"].as_u64(), saved_after), (Some(2 + saved as u64), saved));
    assert_eq!(second["digest"], first["digest"]);
}

#[test]
fn jobs_and_shards_change_no_digest_and_no_verdict() {
    let desk = Desk::new();
    for options in ["--jobs 1 --out one", "--jobs 2 --out two", "--shard 1/2 --out a", "--shard 2/2 --out b"] {
        desk.run(&format!("{PASSING} {options}")).exits(0);
    }
    desk.run("report a --format json").exits(2).says("shard 2/2 is missing");
    desk.run("report b a --format json --out merged/").exits(0);
    let [one, two, merged] = ["one", "two", "merged"].map(|out| {
        let target = &desk.json(&format!("{out}/result.json"))["targets"][0];
        json!([target["runs"], target["digest"], target["rules"]])
    });
    assert_eq!(one[0], 8);
    assert_eq!((&two, &merged), (&one, &one));
    desk.run("diff one merged").exits(0).says("no change");
}

#[test]
fn a_report_never_overwrites_a_result() {
    let desk = Desk::new();
    desk.run(&format!("{PASSING} --out out")).exits(0);
    let before = desk.read("out/result.json");
    desk.run("report out --format html --out out/result.json").exits(2).says("holds a result");
    desk.run("report out --format html --out out").exits(0);
    assert!(desk.read("out/result.json") == before && desk.read("out/report.html").starts_with("<!doctype html>"));
}

#[test]
fn strict_holds_a_target_to_the_compat_rules() {
    let desk = Desk::new();
    let run = "run reference --scenario handover-refused --seeds 1";
    desk.run(run).exits(0).says("differs");
    desk.run(&format!("{run} --strict")).exits(1).says("DIFFERS reference");
}

#[test]
fn an_unknown_name_gets_the_nearest_known_one() {
    let desk = Desk::new();
    for (line, nearest) in [
        ("run rocketmq-jav", "rocketmq-java"),
        ("run referense", "reference"),
        ("run mutant:moves-on-after-failed-send", "moves-on-after-failed-sends"),
        ("run reference --suite orderly", "orderly-retry"),
        ("run reference --scenario three-minuts", "three-minutes"),
        ("explain OR29", "OR-29"),
    ] {
        desk.run(line).exits(2).says(&format!("the nearest is `{nearest}`"));
    }
    desk.write("mine.toml", "suite = 'orderly-retry'\nduration = '5s'\n\n[[step]]\ndo = 'pubish'\n");
    desk.run("run reference --scenario mine.toml").exits(2).says("mine.toml:5:6").says("the nearest is `publish`");
    assert!(!desk.path("lockstride-out").exists());
}

#[test]
fn lists_are_json_arrays() {
    let list =
        |what| serde_json::from_str::<Vec<Value>>(&Desk::new().run(&format!("list {what} --json")).text).unwrap();
    let mutant =
        list("targets").into_iter().find(|target| target["name"] == "mutant:moves-on-after-failed-sends").unwrap();
    assert_eq!((&mutant["kind"], &mutant["rules"]), (&json!("mutant"), &json!(["OR-29"])));
    assert!(list("scenarios").iter().any(|scenario| scenario["name"] == "three-minutes"));
    let rule = &list("rules")[0];
    assert_eq!(json!([rule["id"], rule["level"], rule["suite"]]), json!(["OR-1", "MUST", "orderly-retry"]));
}

#[test]
fn ctrl_c_leaves_a_valid_result_that_is_no_pass() {
    let desk = Desk::new();
    let mut child = desk.command("run reference --seeds 100000000 --jobs 1").stdout(Stdio::null()).spawn().unwrap();
    while !desk.path("lockstride-out/result.json").exists() && child.try_wait().unwrap().is_none() {
        std::thread::sleep(Duration::from_millis(10));
    }
    kill_process(Pid::from_child(&child), Signal::INT).unwrap();
    assert_eq!(child.wait().unwrap().code(), Some(3));
    assert_eq!(desk.json("lockstride-out/result.json")["complete"], false);
}
