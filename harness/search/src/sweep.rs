//! The sweep: a run with no faults, then that run again with each of its requests failing in each way.

use std::collections::{BTreeMap, BTreeSet};

use lockstride_engine::{Case, Gist, Step};
use lockstride_models::NodeName;
use serde::{Deserialize, Serialize};

use crate::Space;
use crate::spot::Spot;

/// Bounds the memory of a sweep. The requests left out are late repeats of the commonest kinds.
const MOST_REQUESTS: usize = 4096;

#[derive(Clone, Serialize, Deserialize)]
pub struct Sweep {
    pub base: Case,
    nodes: Vec<NodeName>,
    /// The requests not yet struck, the next one last.
    requests: Vec<Spot>,
    /// The faults left for the current request.
    faults: Vec<Step>,
}

impl Sweep {
    /// `gists` is the history of `base`, up to where faults end.
    ///
    /// The first request of every kind comes before the second of any, so a short sweep is still a broad one.
    pub fn new(base: Case, gists: &[Gist]) -> Sweep {
        let mut seen = BTreeMap::<_, usize>::new();
        let mut ranked = vec![];
        for (index, gist) in gists.iter().enumerate().filter(|(_, gist)| gist.is_request()) {
            let count = seen.entry((gist.kind, gist.subject)).or_default();
            ranked.push((*count, index));
            *count += 1;
        }
        ranked.sort_unstable();
        ranked.truncate(MOST_REQUESTS);
        let requests = ranked.into_iter().rev().filter_map(|(_, index)| Spot::at(gists, index)).collect();
        let nodes: BTreeSet<_> = gists.iter().filter_map(|gist| gist.link).flat_map(<[_; 2]>::from).collect();
        Sweep { base, nodes: nodes.into_iter().collect(), requests, faults: vec![] }
    }

    /// Nothing once the sweep is complete.
    pub fn next(&mut self, space: &Space) -> Option<Case> {
        loop {
            let Some(fault) = self.faults.pop() else {
                let request = self.requests.pop()?;
                self.faults = [request.failovers(space, &self.nodes), request.strikes(space)].concat();
                continue;
            };
            let mut case = self.base.clone();
            case.steps.push(fault);
            if let Some(case) = space.tidy(case).filter(|case| case.steps.len() > self.base.steps.len()) {
                return Some(case);
            }
        }
    }
}
