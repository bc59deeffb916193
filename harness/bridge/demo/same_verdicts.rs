//! A case gets the same verdict under the simulator as on the event queue.

use std::collections::BTreeSet;

use lockstride::engine::scenario::Scenario;
use lockstride::engine::{Case, Ending, EventQueueHost, Outcome, Setting, Subject, Suite};
use lockstride::rocketmq::client::ClientMutant;
use lockstride::{Catch, Registry, Run};

use crate::reference_adapter::adapter;
use crate::runtime::{UNREACHABLE, host};

const SUITES: [&str; 2] = ["orderly-retry", "dlq-redirect"];
/// Two of this mutant's calls end in one instant, and it starts a third in between. A host records both ends first, so
/// the third call also passes a failed message. The event queue records the third call first, and only OR-2 is blamed.
const TIE: (&str, &str) = ("two-calls-on-one-queue", "OR-10");

fn under_simulator(suite: &dyn Suite, case: &Case, mutant: Option<&str>) -> Outcome {
    let mutant = mutant.map(|name| ClientMutant::named(name).unwrap());
    host(&SUITES, move |harness| adapter(harness, mutant)).play(suite, case, &Setting::default())
}

/// How the run ended, and the rules that broke, COMPAT ones too.
fn verdict(outcome: &Outcome) -> (Ending, BTreeSet<&'static str>) {
    (outcome.ending.clone(), outcome.ledger.violations.iter().map(|violation| violation.rule.id).collect())
}

/// Says how the two hosts differ, if they do.
fn difference(suite: &dyn Suite, case: &Case, mutant: Option<&'static str>) -> Option<String> {
    let subject = mutant.map_or(Subject::Reference, Subject::Mutant);
    let expected = verdict(&suite.run(case, &subject, &Setting::default(), &mut EventQueueHost));
    let mut found = verdict(&under_simulator(suite, case, mutant));
    found.1.retain(|rule| expected.1.contains(rule) || mutant.zip(Some(*rule)) != Some(TIE));
    let reachable = !case.steps.iter().any(UNREACHABLE);
    let agrees = if reachable { found == expected } else { matches!(found.0, Ending::Unsupported(_)) };
    (!agrees).then(|| format!("{subject:?} in {} with seed {}: {found:?}, not {expected:?}", case.scenario, case.seed))
}

fn case(suite: &dyn Suite, scenario: &str, seed: u64) -> Case {
    let scenarios = Scenario::bundled(suite).unwrap();
    scenarios.iter().find(|found| found.name == scenario).unwrap().case(suite, seed, false).unwrap()
}

#[test]
fn the_reference_gets_the_same_verdict_in_every_scenario() {
    let (registry, mut differences) = (Registry::bundled(), vec![]);
    for suite in SUITES.map(|name| &**registry.suite(name).unwrap()) {
        for scenario in Scenario::bundled(suite).unwrap().iter().filter(|scenario| scenario.role == "client") {
            differences.extend(difference(suite, &scenario.case(suite, 1, false).unwrap(), None));
        }
    }
    assert!(differences.is_empty(), "{differences:#?}");
}

#[test]
fn each_mutant_gets_the_same_verdict_in_the_case_that_catches_it() {
    let (registry, mut differences) = (Registry::bundled(), vec![]);
    let selftest = SUITES.into_iter().fold(Run::available(), Run::suite).selftest().unwrap();
    for Catch { mutant, rule, caught_in } in selftest.catches.iter().filter(|catch| catch.rule.role == "client") {
        let (suite, (scenario, seed)) = (&**registry.suite(rule.suite).unwrap(), caught_in.as_ref().unwrap());
        differences.extend(difference(suite, &case(suite, scenario, *seed), Some(mutant)));
    }
    assert!(differences.is_empty(), "{differences:#?}");
}

#[test]
fn one_seed_gives_one_history() {
    let registry = Registry::bundled();
    let suite = &**registry.suite(SUITES[0]).unwrap();
    let hash = |seed| under_simulator(suite, &case(suite, "consumer-crash", seed), None).hash;
    let first = hash(1);
    assert_ne!(hash(2), first);
    assert_eq!(hash(1), first);
}
