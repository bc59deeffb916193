//! Targets that do no work. In no role and no scenario may one conform, or have a rule shown as passed.

mod host;
mod stage;

use std::collections::BTreeSet;

use lockstride_engine::scenario::Scenario;
use lockstride_engine::{Case, Ending, Outcome, Program, Programs, Setting, Subject, Suite, simulate};
use lockstride_notifier::{Delivery, Route, Router, Signal, in_process};
use lockstride_river::{Director, real};
use lockstride_scenarios::notifier_routing::NotifierRouting;
use lockstride_scenarios::suites;

use self::host::HollowHost;
use self::stage::HollowStage;

#[derive(Clone, Copy, Debug, PartialEq)]
enum Hollow {
    /// Exits at once.
    Exits,
    /// Runs, and never says a word.
    Mute,
    /// Greets, and then answers nothing.
    Stalls,
    /// Answers every call with a well-formed success.
    Agrees,
    /// The same, but says that it lacks every feature.
    AgreesToLittle,
    /// Answers every call with an error.
    Refuses,
    /// Lacks every feature, and answers every call as unsupported.
    Declines,
}

impl Hollow {
    const ALL: [Hollow; 7] = {
        use Hollow::*;
        [Exits, Mute, Stalls, Agrees, AgreesToLittle, Refuses, Declines]
    };
}

/// The ways in which a target file can give the programs of a role.
fn lineups(role: &str) -> Vec<Programs> {
    let names: &[&[&str]] = match role {
        "broker" => &[&["name-server", "broker"]],
        "writer" => &[&["node", "load"], &["node-adapter", "load-adapter"]],
        "reader" => &[&["reader", "archive"]],
        _ => &[&["main"]],
    };
    let program = |name: &&str| (name.to_string(), Program { command: name.into(), ..Program::default() });
    names.iter().map(|names| names.iter().map(program).collect()).collect()
}

fn play(suite: &dyn Suite, case: &Case, programs: &Programs, hollow: Hollow) -> Outcome {
    let (subject, setting) = (Subject::Real(programs.clone().into()), Setting::default());
    let host = &mut HollowHost::new(hollow, &case.suite);
    if case.suite == "unique-keys" && case.topology.get("database").is_none_or(|database| database == true) {
        // The simulated table stands in for PostgreSQL.
        return real::excuse(simulate::<Director<HollowStage>>(case, &subject, &setting, host), programs);
    }
    suite.run(case, &subject, &setting, host)
}

/// What a report of this one run would grant the target.
fn credits(suite: &dyn Suite, case: &Case, outcome: &Outcome) -> Vec<&'static str> {
    let ledger = &outcome.ledger;
    let own = suite.rules().iter().filter(|rule| rule.role == case.role);
    let checked = own.filter(|rule| ledger.tallies.get(rule.id).is_some_and(|tally| tally.checks > 0));
    let passed = checked.filter(|rule| ledger.violations.iter().all(|violation| violation.rule != **rule));
    // The runner counts nothing of a run that ends in a fault of the harness.
    passed.filter(|_| !matches!(outcome.ending, Ending::Harness(_))).map(|rule| rule.id).collect()
}

#[test]
fn a_target_that_does_no_work_passes_no_rule_in_any_scenario() {
    let (mut unearned, mut accused) = (vec![], BTreeSet::new());
    for suite in &suites() {
        for scenario in Scenario::bundled(&**suite).unwrap() {
            let mut case = scenario.case(&**suite, 1, false).unwrap();
            let counts = case.steps.iter_mut().filter(|step| step.action == "keys");
            counts.for_each(|step| drop(step.fields.insert("count".into(), 40.into())));
            for (programs, hollow) in lineups(&case.role).iter().flat_map(|one| Hollow::ALL.map(|how| (one, how))) {
                let outcome = play(&**suite, &case, programs, hollow);
                let passed = credits(&**suite, &case, &outcome);
                if !passed.is_empty() {
                    unearned.push(format!("{} {} {hollow:?} passes {passed:?}", case.suite, case.scenario));
                }
                if !outcome.ledger.violations.is_empty() {
                    accused.insert((suite.name(), scenario.role));
                }
            }
        }
    }
    assert!(unearned.is_empty(), "{}", unearned.join("\n"));
    // Hollow servers never come up, which leaves their runs without a verdict.
    let rules = suites().into_iter().flat_map(|suite| suite.rules());
    let roles = rules.filter(|rule| !["broker", "writer"].contains(&rule.role)).map(|rule| (rule.suite, rule.role));
    assert_eq!(accused, roles.collect(), "in each other role, doing nothing must break a rule");
}

struct HollowRouter;

impl Router for HollowRouter {
    fn listen(&mut self, _: u32, _: u32, _: &Route) {}

    fn cancel(&mut self, _: u32) {}

    fn encode(&mut self, _: &Route, _: Signal) -> Vec<u8> {
        vec![]
    }

    fn dispatch(&mut self, _: &[u8]) -> Result<Vec<Delivery>, String> {
        Ok(vec![])
    }
}

#[test]
fn a_router_in_our_process_gets_no_credit_for_the_transport_around_it() {
    let (code, mut failed) = (in_process(|| HollowRouter), 0);
    for scenario in Scenario::bundled(&NotifierRouting).unwrap() {
        let case = scenario.case(&NotifierRouting, 1, false).unwrap();
        let outcome = code.play(&NotifierRouting, &case, &Setting::default());
        assert_eq!(credits(&NotifierRouting, &case, &outcome), [""; 0], "{}", scenario.name);
        failed += usize::from(!outcome.ledger.violations.is_empty());
    }
    assert!(failed > 10, "only {failed} scenarios got as far as a verdict");
}
