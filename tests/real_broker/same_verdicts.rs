//! The real Java client must get the same verdicts on the real broker as on the simulated one.
//!
//! The sandbox runs a real broker at a few times real time, so these take minutes:
//! `cargo test --test real_broker -- --ignored`.

use std::collections::BTreeMap;

use lockstride::{Run, Verdict};

use crate::{servers, support, target};

const CLIENT: &str = "rocketmq-java";

fn verdicts(run: Run) -> BTreeMap<String, Verdict> {
    let results = run.run().unwrap();
    let judged = results.targets[0].rules.iter().filter(|rule| rule.checks > 0);
    judged.map(|rule| (rule.id.clone(), rule.verdict)).collect()
}

/// `aims` are rules that the scenario must exercise.
fn agree(scenario: &str, aims: &[&str]) {
    if servers().and(support::build(CLIENT)).is_none() {
        return;
    }
    let file = format!("{}/tests/real_broker/{scenario}.toml", env!("CARGO_MANIFEST_DIR"));
    let run = || Run::new(CLIENT).scenario(&file).seeds(1).jobs(1);
    let (simulated, real) = (verdicts(run()), verdicts(run().against(target())));
    assert_eq!(real, simulated);
    assert!(aims.iter().all(|&rule| real.contains_key(rule)), "{real:?}");
}

#[test]
#[ignore = "slow"]
fn exhaustion_into_the_dead_letter_queue() {
    agree("exhaustion", &["OR-21", "OR-28", "OR-30", "OR-31"]);
}

#[test]
#[ignore = "slow"]
fn lock_takeover() {
    agree("takeover", &["OR-1", "OR-2", "OR-5", "OR-12", "OR-41"]);
}

#[test]
#[ignore = "slow"]
fn failover() {
    agree("failover", &["OR-4", "OR-41", "OR-42", "OR-44"]);
}
