//! The mixed variant on cases drawn from the search spaces. The self-test has every variant on the scenarios.

use std::collections::BTreeMap;
use std::ops::Range;

use lockstride_engine::scenario::Scenario;
use lockstride_engine::{Ending, EventQueueHost, Setting, Subject, Suite, Variant};
use lockstride_models::Level;
use lockstride_scenarios::suites;

fn spaces(suite: &dyn Suite) -> Vec<Scenario> {
    // A key leaves no choice, so generated ones would only take time.
    Scenario::search_spaces(suite)
        .unwrap()
        .into_iter()
        .filter(|space| !["keys", "inserts"].contains(&&*space.name))
        .collect()
}

fn assert_never_accused(seeds: Range<u64>) {
    let mut charges = BTreeMap::<_, Vec<_>>::new();
    let setting = Setting { variant: Some(Variant::Mixed), ..Setting::default() };
    for suite in &suites() {
        for (space, seed) in spaces(&**suite).iter().flat_map(|space| seeds.clone().map(move |seed| (space, seed))) {
            let case = space.case(&**suite, seed, false).unwrap();
            let outcome = suite.run(&case, &Subject::Reference, &setting, &mut EventQueueHost);
            let broken = outcome.ledger.violations.iter().filter(|seen| seen.rule.level == Level::Must);
            let ending = matches!(outcome.ending, Ending::Harness(_) | Ending::Target(..))
                .then(|| format!("{:?}", outcome.ending));
            for charge in broken.map(|seen| format!("{}, {}", seen.rule.id, seen.shape)).chain(ending) {
                charges.entry(charge).or_default().push(format!("{} {seed}", space.name));
            }
        }
    }
    let lines: Vec<_> = charges.iter().map(|(charge, runs)| format!("{charge}: {}", runs.join(", "))).collect();
    assert!(lines.is_empty(), "{}", lines.join("\n"));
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
