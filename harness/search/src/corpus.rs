//! The cases worth building on: those that reached something that few others have.

use std::collections::BTreeMap;

use lockstride_engine::random::{Rng, Stream};
use lockstride_engine::{Case, Gist};
use serde::{Deserialize, Serialize};
use serde_json::value::{RawValue, to_raw_value};

use crate::coverage::{Feature, Hits};
use crate::spot::Spot;

const MOST_CASES: usize = 400;
const MOST_LEADS_IN_A_CASE: usize = 6;

#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Corpus {
    pub hits: Hits,
    entries: Vec<Entry>,
}

#[derive(Clone, Serialize, Deserialize)]
struct Entry {
    /// As text, which takes a tenth of the memory.
    case: Box<RawValue>,
    leads: Vec<Lead>,
}

/// A feature that a case was kept for, and where in its run to carry on from there.
#[derive(Clone, Serialize, Deserialize)]
struct Lead {
    feature: Feature,
    spot: Option<Spot>,
}

impl Lead {
    /// Each case built on a lead reaches its feature again, so a lead fades as it is followed.
    fn promise(&self, hits: &Hits) -> f64 {
        let worth = if self.spot.is_some() { 1.0 } else { 0.2 };
        worth / f64::from(hits.of(self.feature).max(1))
    }
}

impl Corpus {
    pub fn len(&self) -> usize {
        self.entries.len()
    }

    /// Counts the features of a run, and keeps its case if any of them is new. Returns whether one was.
    pub fn consider(&mut self, case: &Case, features: &BTreeMap<Feature, Option<usize>>, gists: &[Gist]) -> bool {
        let mut new: Vec<_> = features.iter().filter(|(feature, _)| self.hits.of(**feature) == 0).collect();
        features.keys().for_each(|feature| self.hits.count(*feature));
        new.sort_by_key(|(_, index)| index.is_none());
        let lead = |(feature, index): (&Feature, &Option<usize>)| {
            let spot = index.and_then(|first| (first..gists.len()).find_map(|index| Spot::at(gists, index)));
            Lead { feature: *feature, spot }
        };
        let leads: Vec<Lead> = new.into_iter().take(MOST_LEADS_IN_A_CASE).map(lead).collect();
        if leads.is_empty() {
            return false;
        }
        self.make_room();
        self.entries.extend(to_raw_value(case).map(|case| Entry { case, leads }));
        true
    }

    fn make_room(&mut self) {
        while self.entries.len() >= MOST_CASES {
            let rarest = |entry: &Entry| entry.leads.iter().map(|lead| self.hits.of(lead.feature)).min();
            let dullest = (0..self.entries.len()).max_by_key(|index| rarest(&self.entries[*index]));
            self.entries.swap_remove(dullest.unwrap_or_default());
        }
    }

    /// A case to build on, and where. Leads that few runs have reached are likelier.
    pub fn choose(&mut self, stream: &mut Stream) -> Option<(Case, Option<Spot>)> {
        let leads = || self.entries.iter().flat_map(|entry| entry.leads.iter().map(move |lead| (entry, lead)));
        let mut left = stream.random::<f64>() * leads().map(|(_, lead)| lead.promise(&self.hits)).sum::<f64>();
        let (entry, lead) = leads().find(|(_, lead)| {
            left -= lead.promise(&self.hits);
            left <= 0.0
        })?;
        // A lead must fade even if it never comes back, as with a case from another version of the target.
        self.hits.count(lead.feature);
        Some((serde_json::from_str(entry.case.get()).ok()?, lead.spot.clone()))
    }

    pub fn retain(&mut self, keep: impl Fn(&Case) -> bool) {
        self.entries.retain(|entry| serde_json::from_str(entry.case.get()).is_ok_and(|case| keep(&case)));
    }
}
