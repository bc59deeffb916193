//! Shrinking, against failures that are plain conditions on a case.

use std::collections::BTreeSet;

use include_dir::Dir;
use lockstride_engine::{Case, Ending, Host, Mistake, Mutant, Outcome, Setting, Step, Subject, Suite};
use lockstride_models::{Rule, Time, stable_hash};
use lockstride_search::shrink;
use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use serde_json::{Value, json};

/// Has the servers `s1` up to `servers`, and refuses a step that names another.
struct Servers;

impl Suite for Servers {
    fn name(&self) -> &'static str {
        "servers"
    }

    fn rules(&self) -> &'static [&'static Rule] {
        &[]
    }

    fn mutants(&self) -> Vec<Mutant> {
        vec![]
    }

    fn files(&self) -> &'static Dir<'static> {
        const { &Dir::new("", &[]) }
    }

    fn check(&self, case: &Case) -> Result<(), Mistake> {
        let refuse = |step| Mistake { step, path: vec![], message: "no such server".into() };
        let servers = case.topology.get("servers").and_then(Value::as_u64).filter(|servers| *servers > 0);
        let last = format!("s{}", servers.ok_or(refuse(None))?);
        let strays = |step: &Step| step.fields.get("node").and_then(Value::as_str).is_some_and(|node| *node > *last);
        case.steps.iter().position(strays).map_or(Ok(()), |index| Err(refuse(Some(index))))
    }

    fn run(&self, _: &Case, _: &Subject, _: &Setting, _: &mut dyn Host) -> Outcome {
        Outcome::not_run(Ending::Finished)
    }
}

fn case(topology: Value, duration: &str, steps: impl Into<Value>) -> Case {
    let steps = steps.into();
    let case = json!({ "suite": "servers", "scenario": "", "role": "", "seed": 1,
                       "duration": duration, "topology": topology, "steps": steps });
    serde_json::from_value(case).unwrap()
}

fn noisy_case() -> Case {
    let noise = (1..=17).map(|n| json!({ "at": format!("{}ms", n * 7919), "do": "pause", "node": "s4", "for": "3s" }));
    let mut steps: Vec<Value> = noise.collect();
    steps.insert(0, json!({ "at": "1234ms", "do": "publish", "count": 40, "tag": "red" }));
    let trigger = json!({ "event": "pull", "nth": 3, "after": "17ms" });
    steps.insert(9, json!({ "at": "64321ms", "on": trigger, "do": "crash", "node": "s2", "for": "41777ms" }));
    Case { vary_schedule: true, ..case(json!({ "servers": 4, "mirrored": true }), "5m", steps) }
}

/// At least 3 messages, and 10 s or more later a crash of `s2` that lasts 5 s or more.
fn breaks(case: &Case) -> bool {
    let find = |action: &str| case.steps.iter().find(|step| step.action == action);
    let (Some(publish), Some(crash)) = (find("publish"), find("crash")) else { return false };
    let outage = crash.fields.get("for").and_then(Value::as_str).map(|text| text.parse::<Time>().unwrap());
    publish.fields.get("count").and_then(Value::as_u64) >= Some(3)
        && crash.at >= publish.at + Time::secs(10)
        && outage >= Some(Time::secs(5))
}

#[test]
fn steps_nodes_messages_triggers_and_times_all_shrink() {
    let steps = json!([{ "do": "publish", "count": 3 }, { "at": "10s", "do": "crash", "node": "s2", "for": "5s" }]);
    assert_eq!(shrink(&noisy_case(), &Servers, 1000, &mut breaks), case(json!({ "servers": 2 }), "10s", steps));
}

#[test]
fn forty_runs_leave_only_the_steps_and_nodes_that_matter() {
    let small = shrink(&noisy_case(), &Servers, 40, &mut breaks);
    assert_eq!((small.steps.len(), &small.topology["servers"]), (2, &json!(2)));
    assert!(small.steps[1].on.is_none() && small.duration < Time::secs(90), "{small:?}");
}

#[test]
fn a_failure_that_never_comes_back_keeps_its_case() {
    assert_eq!(shrink(&noisy_case(), &Servers, 1000, &mut |_| false), noisy_case());
}

#[test]
fn one_step_in_a_thousand_is_found_in_few_runs() {
    let steps: Vec<Value> = (0..1000).map(|n| json!({ "do": format!("op{n}") })).collect();
    let mut has_it = |case: &Case| case.steps.iter().any(|step| step.action == "op617");
    assert_eq!(shrink(&case(json!({ "servers": 1 }), "1s", steps), &Servers, 35, &mut has_it).steps.len(), 1);
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 64, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Default::default() })]

    #[test]
    fn every_run_is_valid_new_and_within_the_budget(budget in 0..200usize, salt: u64) {
        let original = noisy_case();
        let fails = |case: &Case| *case == original || stable_hash(&(salt, case)).is_multiple_of(3);
        let mut runs = vec![];
        let small = shrink(&original, &Servers, budget, &mut |case| {
            runs.push(case.clone());
            fails(case)
        });
        prop_assert!(fails(&small) && runs.len() <= budget);
        prop_assert!(runs.iter().all(|case| Servers.check(case).is_ok() && *case != original));
        prop_assert_eq!(runs.iter().map(stable_hash).collect::<BTreeSet<_>>().len(), runs.len());
    }

    #[test]
    fn exactly_the_needed_steps_are_left(needed in proptest::collection::vec(any::<bool>(), 0..24)) {
        let steps = (0..needed.len()).map(|n| json!({ "do": format!("op{n}") }));
        let original = case(json!({ "servers": 1 }), "1s", steps.collect::<Vec<_>>());
        let needed = original.steps.iter().zip(needed).filter_map(|(step, needed)| needed.then_some(step.clone()));
        let needed: Vec<Step> = needed.collect();
        let small = shrink(&original, &Servers, 1000, &mut |case| needed.iter().all(|step| case.steps.contains(step)));
        prop_assert_eq!(small.steps, needed);
    }
}
