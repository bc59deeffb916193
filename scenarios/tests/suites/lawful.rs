//! The mixed variant on cases drawn from the search spaces. The self-test has every variant on the scenarios.

use std::ops::Range;

use lockstride_engine::scenario::Scenario;
use lockstride_engine::source::Source;
use lockstride_engine::{Ending, EventQueueHost, Outcome, Setting, Subject, Suite, Variant};
use lockstride_models::Level;
use lockstride_scenarios::notifier_routing::NotifierRouting;
use lockstride_scenarios::orderly_retry::OrderlyRetry;
use lockstride_scenarios::suites;

fn spaces(suite: &dyn Suite) -> Vec<Scenario> {
    // A key leaves no choice, so generated ones would only take time.
    Scenario::search_spaces(suite)
        .unwrap()
        .into_iter()
        .filter(|space| !["keys", "inserts"].contains(&&*space.name))
        .collect()
}

/// Each MUST rule that the mixed variant is said to break, and each run without a verdict.
fn charges(suite: &dyn Suite, scenario: &Scenario, seeds: Range<u64>) -> Vec<String> {
    let (setting, mut charges) = (Setting { variant: Some(Variant::Mixed), ..Setting::default() }, vec![]);
    for seed in seeds {
        let case = scenario.case(suite, seed, false).unwrap();
        let Outcome { ledger, ending, .. } = suite.run(&case, &Subject::Reference, &setting, &mut EventQueueHost);
        let broken = ledger.violations.iter().filter(|seen| seen.rule.level == Level::Must);
        let cut_short = matches!(ending, Ending::Harness(_) | Ending::Target(..)).then(|| format!("{ending:?}"));
        let own = broken.map(|seen| format!("{}, {}", seen.rule.id, seen.shape)).chain(cut_short);
        charges.extend(own.map(|charge| format!("{} {}, seed {seed}: {charge}", suite.name(), scenario.name)));
    }
    charges
}

fn assert_never_accused(seeds: Range<u64>) {
    for suite in &suites() {
        let spaces = spaces(&**suite);
        let all: Vec<_> = spaces.iter().flat_map(|space| charges(&**suite, space, seeds.clone())).collect();
        assert!(all.is_empty(), "{all:#?}");
    }
}

#[test]
fn a_consumer_with_short_timeouts_is_not_held_to_answers_that_came_later() {
    let text = r#"duration = "60s"
        topology = { cluster = { queues = 1, slaves = 1 }, consumer = { budget = 0, from = "first" } }
        step = [
          { do = "publish", count = 2 },
          { at = "10s", do = "delay", from = "c", by = "300ms" },
          { at = "12s", do = "fail" },
          { at = "12s", do = "publish", count = 2 },
          { at = "15s", do = "promote", node = "a1" },
        ]"#;
    let scenario = Scenario::load(Source::new("test.toml", text), &[&OrderlyRetry]).unwrap();
    assert_eq!(charges(&OrderlyRetry, &scenario, 0..40), [""; 0]);
}

#[test]
fn a_subscriber_whose_reads_fail_need_not_know_of_a_delete() {
    let text = r#"duration = "5s"
        step = [
          { do = "create" },
          { at = "100ms", do = "subscribe", id = 1 },
          { at = "200ms", do = "fail", part = "reading", for = "4s" },
          { at = "300ms", do = "delete" },
          { at = "3s", do = "cancel", id = 1 },
        ]"#;
    let scenario = Scenario::load(Source::new("test.toml", text), &[&NotifierRouting]).unwrap();
    assert_eq!(charges(&NotifierRouting, &scenario, 0..40), [""; 0]);
}

#[test]
fn the_mixed_variant_breaks_no_must_rule_in_drawn_cases() {
    assert_never_accused(0..30);
}

#[test]
#[ignore = "takes minutes"]
fn nor_in_many_more() {
    assert_never_accused(30..2000);
}

#[test]
fn each_variant_plays_each_role_otherwise_than_the_reference() {
    for suite in &suites() {
        let spaces = spaces(&**suite);
        for (role, variant) in spaces.iter().flat_map(|space| Variant::ALL.map(|variant| (space.role, variant))) {
            let hash = |space: &Scenario, seed, variant| {
                let (case, setting) =
                    (space.case(&**suite, seed, false).unwrap(), Setting { variant, ..Setting::default() });
                suite.run(&case, &Subject::Reference, &setting, &mut EventQueueHost).hash
            };
            let mut draws = (0..10)
                .flat_map(|seed| spaces.iter().filter(|space| space.role == role).map(move |space| (space, seed)));
            // A journal's consumer has neither timers nor batches.
            let is_exempt = role == "consumer" && matches!(variant, Variant::Hasty | Variant::Patient);
            let differs = draws.any(|(space, seed)| hash(space, seed, Some(variant)) != hash(space, seed, None));
            assert!(differs || is_exempt, "{} {role} {variant:?}", suite.name());
        }
    }
}
