//! The scenarios that only the benchmark uses. `SIZE` in each stands for a number.

use std::sync::Arc;

use lockstride::Registry;
use lockstride::engine::scenario::Scenario;
use lockstride::engine::source::Source;
use lockstride::engine::{Case, Ending, EventQueueHost, Outcome, Setting, Subject, Suite};
use lockstride::models::Level;

use crate::command::ROOT;
use crate::stopwatch::Fallible;

pub fn text(name: &str, size: u64) -> Fallible<String> {
    let template = std::fs::read_to_string(format!("{ROOT}/benches/speed/workloads/{name}.toml"))?;
    Ok(template.replace("SIZE", &size.to_string()))
}

pub fn case(name: &str, size: u64, seed: u64) -> Fallible<(Arc<dyn Suite>, Case)> {
    let registry = Registry::bundled();
    let suites: Vec<_> = registry.suites().iter().map(|suite| &**suite).collect();
    let scenario = Scenario::load(Source::new(name, &text(name, size)?), &suites)?;
    let suite = registry.suite(scenario.suite)?;
    Ok((suite.clone(), scenario.case(&**suite, seed, false)?))
}

pub fn on_event_queue(suite: &dyn Suite, case: &Case) -> Outcome {
    suite.run(case, &Subject::Reference, &Setting::default(), &mut EventQueueHost)
}

/// A run that was cut short, or went wrong, would be timed for the wrong work.
pub fn conforming(outcome: Outcome) -> Fallible<Outcome> {
    let broken = outcome.ledger.violations.iter().find(|violation| violation.rule.level == Level::Must);
    match (&outcome.ending, broken) {
        (Ending::Finished, None) => Ok(outcome),
        (ending, broken) => Err(format!("the reference does not conform: {ending:?}, {broken:?}").into()),
    }
}
