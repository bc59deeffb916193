//! Learns which cases will only show a failure again, so that few runs go to them.

use std::collections::BTreeMap;

use lockstride_engine::Case;
use lockstride_models::stable_hash;
use serde::{Deserialize, Serialize};
use serde_json::Value;

const SLOTS: u64 = 4096;
const LEARNING_RATE: f64 = 0.3;
/// So that nothing is expected to fail before anything has.
const PRIOR: f64 = -4.0;

/// A logistic regression from what a case contains to whether its run is wasted.
#[derive(Default, Serialize, Deserialize)]
pub struct Repeats {
    weights: BTreeMap<u64, f64>,
}

impl Repeats {
    pub fn chance(&self, case: &Case) -> f64 {
        let odds = PRIOR + ingredients(case).iter().filter_map(|slot| self.weights.get(slot)).sum::<f64>();
        1.0 / (1.0 + (-odds).exp())
    }

    pub fn learn(&mut self, case: &Case, wasted: bool) {
        let surprise = f64::from(wasted) - self.chance(case);
        ingredients(case)
            .into_iter()
            .for_each(|slot| *self.weights.entry(slot).or_default() += LEARNING_RATE * surprise);
    }
}

/// The file, each kind of step, and each setting that is a choice and not a quantity.
fn ingredients(case: &Case) -> Vec<u64> {
    let is_choice = |value: &Value| match value {
        Value::String(text) => !text.starts_with(|first: char| first.is_ascii_digit()),
        Value::Number(number) => number.as_i64().is_some_and(|number| number < 4),
        other => other.is_boolean(),
    };
    let topology = case.topology.iter().map(|setting| ("", setting));
    let fields = case.steps.iter().flat_map(|step| step.fields.iter().map(|field| (step.action.as_str(), field)));
    let choices = topology.chain(fields).filter(|(_, (key, value))| is_choice(value) || *key == "code");
    let kinds = case.steps.iter().map(|step| &step.action).chain([&case.scenario]);
    let hashes = choices.map(|choice| stable_hash(&choice)).chain(kinds.map(stable_hash));
    let mut slots: Vec<u64> = hashes.map(|hash| hash % SLOTS).collect();
    slots.sort_unstable();
    slots.dedup();
    slots
}
