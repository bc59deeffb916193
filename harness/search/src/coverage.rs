//! What a run reached, and how many runs have reached the same.

use std::collections::{BTreeMap, BTreeSet};

use lockstride_engine::{Gist, Happening};
use lockstride_models::{Fault, Ledger, Time, stable_hash};
use serde::{Deserialize, Serialize};

/// Features share a table of fixed size, so that memory does not grow with the runs.
const SLOTS: usize = 1 << 17;
/// A request is taken for a reaction to a setback if it comes this soon, or is the next of the kind that failed.
const REACTION_TIME: Time = Time::secs(4);

/// Something that a run can reach: a model state, a rule's condition under a fault, or a reaction to a setback.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Feature(u32);

impl Feature {
    fn of(description: impl std::hash::Hash) -> Feature {
        Feature(stable_hash(&description) as u32)
    }

    fn slot(self) -> usize {
        self.0 as usize % SLOTS
    }
}

/// The features of a run, each with the place in `gists` where it first showed, if it has one.
pub fn features(ledger: &Ledger, gists: &[Gist]) -> BTreeMap<Feature, Option<usize>> {
    let mut features = BTreeMap::new();
    for (state, event) in &ledger.states {
        features.insert(Feature::of(state), Some(*event as usize).filter(|index| *index < gists.len()));
    }
    for (rule, tally) in ledger.tallies.iter().filter(|(_, tally)| tally.checks > 0) {
        let faults = (0..Fault::KINDS.len()).filter(|kind| (tally.under_faults >> kind) & 1 == 1);
        features.extend(faults.map(Some).chain([None]).map(|fault| (Feature::of((rule, fault)), None)));
    }
    let mut setback: Option<&Gist> = None;
    let mut reactions = BTreeSet::new();
    for (index, gist) in gists.iter().enumerate() {
        match gist.what {
            Happening::RequestLost | Happening::AnswerLost | Happening::Refusal | Happening::Fault => {
                setback = Some(gist);
                reactions.clear();
            }
            Happening::Request | Happening::OneWayRequest if reactions.insert(gist.kind) => {
                let cause = setback.filter(|setback| setback.kind == gist.kind || gist.at - setback.at < REACTION_TIME);
                let feature = Feature::of((cause.map(|cause| (cause.what, cause.kind)), gist.kind));
                features.entry(feature).or_insert(Some(index));
            }
            _ => {}
        }
    }
    features
}

#[derive(Clone, Serialize, Deserialize)]
#[serde(from = "Vec<(Feature, u16)>", into = "Vec<(Feature, u16)>")]
pub struct Hits(Vec<u16>);

impl Default for Hits {
    fn default() -> Hits {
        Hits(vec![0; SLOTS])
    }
}

impl Hits {
    pub fn of(&self, feature: Feature) -> u16 {
        self.0[feature.slot()]
    }

    pub fn count(&mut self, feature: Feature) {
        self.0[feature.slot()] = self.of(feature).saturating_add(1);
    }

    /// How many different features have been reached.
    pub fn reached(&self) -> usize {
        self.0.iter().filter(|hits| **hits > 0).count()
    }
}

impl From<Vec<(Feature, u16)>> for Hits {
    fn from(reached: Vec<(Feature, u16)>) -> Hits {
        let mut table = Hits::default();
        reached.into_iter().for_each(|(feature, hits)| table.0[feature.slot()] = hits);
        table
    }
}

impl From<Hits> for Vec<(Feature, u16)> {
    fn from(table: Hits) -> Self {
        (0..).map(Feature).zip(table.0).filter(|(_, hits)| *hits > 0).collect()
    }
}
