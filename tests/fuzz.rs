//! `lockstride fuzz` and the nightly scripts, as a user runs them.

#[path = "support/skip.rs"]
mod skip;

use std::fs;
use std::path::Path;
use std::process::{Command, Output, Stdio};
use std::time::{Duration, Instant};

use lockstride::reports::{Replay, store};
use lockstride::{Results, Status};
use tempfile::tempdir;

const LOCKSTRIDE: &str = env!("CARGO_BIN_EXE_lockstride");

fn lockstride(folder: &Path, words: &str) -> Command {
    let mut command = Command::new(LOCKSTRIDE);
    command.current_dir(folder).args(words.split(' '));
    command
}

/// Returns stdout, then stderr.
#[track_caller]
fn exits_with(code: i32, mut command: Command) -> String {
    let Output { status, stdout, stderr } = command.output().unwrap();
    let text = String::from_utf8([stdout, stderr].concat()).unwrap();
    assert_eq!(status.code(), Some(code), "{text}");
    text
}

fn results(folder: &Path, out: &str) -> Results {
    store::read_results(&folder.join(out)).unwrap()
}

#[test]
fn the_reference_gives_no_finding_and_the_seed_is_printed() {
    let dir = tempdir().unwrap();
    let text = exits_with(0, lockstride(dir.path(), "fuzz reference --runs 400 --seed 1 --jobs 1 --out out"));
    assert!(text.starts_with("searching for 400 runs with seed 1\n"), "{text}");
    let target = &results(dir.path(), "out").targets[0];
    assert_eq!((target.runs, target.findings.len(), target.problems.len()), (400, 0, 0));
}

#[test]
fn a_deep_fault_is_found_shrunk_and_replayed() {
    let dir = tempdir().unwrap();
    exits_with(
        1,
        lockstride(dir.path(), "fuzz mutant:deep-resend-timeout-settles --runs 600 --seed 1 --jobs 1 --out out"),
    );
    let results = results(dir.path(), "out");
    let finding = results.targets[0].findings.iter().find(|finding| finding.rule == "OR-29").unwrap();
    assert!(finding.steps <= 5 && finding.steps < finding.steps_before_shrinking, "{:?}", finding.script);
    assert_eq!(finding.replay, Replay::Replayed);
    exits_with(1, lockstride(dir.path(), &format!("replay out/{}", finding.case)));
}

#[test]
fn a_breach_late_in_a_long_run_comes_with_its_events() {
    let dir = tempdir().unwrap();
    let long = r#"
        suite = "orderly-retry"
        duration = "40s"
        step = [
          { do = "publish", count = 12000 },
          { do = "answer", offset = 12000, times = 1, lasts = "5s" },
          { at = "30s", do = "publish" },
          { at = "31s", do = "stop-consumer", consumer = "c1" },
        ]
        topology.cluster.queues = 1
    "#;
    fs::write(dir.path().join("long.toml"), long).unwrap();
    exits_with(0, lockstride(dir.path(), "fuzz reference --scenario long.toml --strategy uniform --runs 1 --out out"));
    let results = results(dir.path(), "out");
    let late = results.targets[0].differences.iter().find(|difference| difference.rule == "OR-47").unwrap();
    assert!(late.broken_at as usize > lockstride::search::EVENTS_READ);
    assert!(late.events.iter().any(|event| event.line.id == late.broken_at));
}

#[test]
fn the_targets_share_the_time() {
    let dir = tempdir().unwrap();
    lockstride(dir.path(), "fuzz reference mutant:one-send --for 4s --jobs 1 --out out").output().unwrap();
    let targets = results(dir.path(), "out").targets;
    assert!(targets.len() == 2 && targets.iter().all(|target| target.runs > 0 && target.wall_seconds < 4.0));
}

#[test]
fn after_sigkill_the_findings_are_whole_and_the_search_goes_on() {
    let dir = tempdir().unwrap();
    let mut night = lockstride(dir.path(), "fuzz mutant:error-is-success --for 5m --seed 1 --jobs 1 --out out");
    let mut night = night.stdout(Stdio::null()).spawn().unwrap();
    let began = Instant::now();
    let has_found = || store::read_results(&dir.path().join("out")).is_ok_and(|saved| saved.status() == Status::Fails);
    let has_corpus = || dir.path().join("out/corpus/mutant-error-is-success.json").exists();
    while !(has_corpus() && has_found()) && began.elapsed().as_secs() < 120 {
        std::thread::sleep(Duration::from_millis(100));
    }
    night.kill().unwrap();
    night.wait().unwrap();

    let killed = results(dir.path(), "out");
    assert!(!killed.complete && killed.status() == Status::Fails);
    for finding in &killed.targets[0].findings {
        exits_with(1, lockstride(dir.path(), &format!("replay out/{}", finding.case)));
    }
    let text = exits_with(1, lockstride(dir.path(), "fuzz mutant:error-is-success --runs 1 --out out"));
    assert!(text.contains("mutant:error-is-success goes on from"), "{text}");
}

#[test]
fn a_failed_write_leaves_the_old_corpus() {
    let dir = tempdir().unwrap();
    let night = "fuzz reference --runs 150 --seed 1 --jobs 1 --out out";
    exits_with(0, lockstride(dir.path(), night));
    let corpus = dir.path().join("out/corpus/reference.json");
    let before = fs::read(&corpus).unwrap();

    // A limit on file size fails a write part of the way through, as a full disk does.
    let script = format!("trap '' XFSZ; ulimit -f {}; exec \"$0\" {night}", before.len() / 1024);
    let mut cramped = Command::new("bash");
    cramped.current_dir(dir.path()).args(["-c", &script, LOCKSTRIDE]);
    assert!(exits_with(3, cramped).contains("cannot write out/"));
    assert_eq!(fs::read(&corpus).unwrap(), before);
    assert!(exits_with(0, lockstride(dir.path(), night)).contains("goes on from 150 runs"));
}

#[test]
fn wrong_input_is_named() {
    let dir = tempdir().unwrap();
    store::write(&dir.path().join("out/corpus/reference.json"), b"{").unwrap();
    for (words, complaint) in [
        ("fuzz reference", "--for"),
        ("fuzz --runs 1", "TARGET"),
        ("fuzz reference --for 0s", "needs some time"),
        ("fuzz reference --for 8", "unit"),
        ("fuzz reference --runs 1 --strategy swarn", "swarm"),
        ("fuzz reference --runs 1 --out out", "out/corpus/reference.json is not a corpus file"),
    ] {
        let text = exits_with(2, lockstride(dir.path(), words));
        assert!(text.contains(complaint), "{words}: {text}");
    }
}

#[test]
fn shards_of_a_search_share_its_runs_and_merge_whatever_their_seeds() {
    let dir = tempdir().unwrap();
    for shard in 1..=3 {
        exits_with(
            0,
            lockstride(dir.path(), &format!("fuzz reference --runs 50 --seed {shard} --shard {shard}/3 --out {shard}")),
        );
    }
    exits_with(0, lockstride(dir.path(), "report 1 2 3 --format json --out whole.json"));
    assert_eq!(results(dir.path(), "whole.json").targets[0].runs, 50);
}

#[test]
fn four_shards_under_gnu_parallel_merge_to_the_unsharded_run() {
    if Command::new("parallel").arg("--version").output().is_err() {
        return skip::skip("four shards", "GNU parallel is not installed").unwrap_or(());
    }
    let dir = tempdir().unwrap();
    let (run, out) = ("run reference mutant:halves-suspend --suite orderly-retry --seeds 1", "it's {} $night");
    exits_with(1, lockstride(dir.path(), &format!("{run} --out whole")));
    let mut script = Command::new(concat!(env!("CARGO_MANIFEST_DIR"), "/nightly/parallel.sh"));
    script.current_dir(dir.path()).env("LOCKSTRIDE", LOCKSTRIDE).args(["4", out]).args(run.split(' '));
    exits_with(1, script);

    let essence = |out| {
        let targets = results(dir.path(), out).targets.into_iter();
        targets.map(|target| (target.name, target.runs, target.digest, target.rules)).collect::<Vec<_>>()
    };
    assert_eq!(essence(out), essence("whole"));
}
