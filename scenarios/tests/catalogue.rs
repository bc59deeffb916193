//! What must hold of every bundled suite.

use std::collections::BTreeSet;

use lockstride::engine::scenario::Scenario;
use lockstride::{Registry, Run, Status, Verdict};

#[test]
fn every_choice_in_every_scenario_file_is_valid() {
    for suite in Registry::bundled().suites() {
        let files = [Scenario::bundled(&**suite), Scenario::search_spaces(&**suite)];
        for scenario in files.into_iter().flat_map(|files| files.unwrap_or_else(|mistake| panic!("{mistake}"))) {
            assert!(!scenario.file.about.is_empty(), "{} does not say what it is about", scenario.name);
            scenario.survey(&**suite).unwrap_or_else(|mistake| panic!("{mistake}"));
        }
    }
}

#[test]
fn mutants_have_names_of_their_own() {
    let mut names = BTreeSet::new();
    for (_, mutant) in Registry::bundled().mutants() {
        assert!(names.insert(mutant.name), "two mutants are called {}", mutant.name);
    }
}

#[test]
fn each_planted_fault_is_caught_by_its_rule_and_no_variant_is_accused() {
    let selftest = Run::available().selftest().unwrap();
    let missed = selftest.catches.iter().filter(|catch| catch.caught_in.is_none());
    assert_eq!(missed.map(|catch| (catch.mutant, catch.rule.id)).collect::<Vec<_>>(), []);
    assert_eq!(selftest.unguarded.iter().map(|rule| rule.id).collect::<Vec<_>>(), [""; 0], "MUST rules with no mutant");
    assert!(selftest.lawful_runs > 1000 && selftest.accusations.is_empty(), "{:#?}", selftest.accusations);
}

#[test]
fn the_scenarios_exercise_every_rule_on_the_reference() {
    let results = Run::new("reference").run().unwrap();
    assert_eq!(results.status(), Status::Conforms, "{:?}", results.objections());
    // UK-11 lists the inputs on which no verdict is given.
    let idle =
        results.targets[0].rules.iter().filter(|rule| rule.verdict == Verdict::Unexercised && rule.id != "UK-11");
    assert_eq!(idle.map(|rule| rule.id.as_str()).collect::<Vec<_>>(), [""; 0]);
}
