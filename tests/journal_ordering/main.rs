//! The journal-ordering suite, beyond what its scenarios show on the reference and on `aeron`.

mod consumers;
mod planted;
#[path = "../support/mod.rs"]
mod support;
mod team;

use std::collections::BTreeSet;

use lockstride::engine::scenario::Scenario;
use lockstride::engine::{Case, Ending, Outcome, Suite};
use lockstride::models::Level;
use lockstride_scenarios::journal_ordering::JournalOrdering;

fn scenarios() -> Vec<Scenario> {
    Scenario::bundled(&JournalOrdering).unwrap()
}

fn case(name: &str) -> Case {
    let scenario = scenarios().into_iter().find(|scenario| scenario.name == name).unwrap();
    scenario.case(&JournalOrdering as &dyn Suite, 1, false).unwrap()
}

/// The MUST rules that broke in a run that came to its end.
fn broken(outcome: &Outcome) -> BTreeSet<&'static str> {
    assert_eq!(outcome.ending, Ending::Finished, "{:#?}", outcome.host.logs);
    let rules = outcome.ledger.violations.iter().map(|violation| violation.rule);
    rules.filter(|rule| rule.level == Level::Must).map(|rule| rule.id).collect()
}
