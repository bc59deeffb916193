//! What was checked in recordings, and what broke where.

use std::collections::BTreeMap;

use super::Place;
use crate::{Breach, EventId, Ledger, Rule};

#[derive(Clone, Debug, Default)]
pub struct Flaws {
    /// One for each rule and shape, in the order in which they were met.
    pub found: Vec<Flaw>,
    checks: BTreeMap<&'static str, (&'static Rule, u64)>,
}

#[derive(Clone, Debug)]
pub struct Flaw {
    pub rule: &'static Rule,
    pub shape: &'static str,
    pub count: u64,
    /// The first [`Flaw::KEPT`]. There is at least one.
    pub occurrences: Vec<Occurrence>,
}

impl Flaw {
    pub const KEPT: usize = 1000;
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Occurrence {
    pub place: Place,
    /// Of the entry there, if it can be read.
    pub egress_seq: Option<i64>,
    pub breach: Breach,
    /// The entry that it contradicts.
    pub against: Option<Place>,
    /// The order whose earlier terminal it contradicts. Where that stands is not remembered.
    pub ended_order: Option<i64>,
}

impl Occurrence {
    pub fn new(place: Place, egress_seq: Option<i64>, breach: Breach) -> Occurrence {
        Occurrence { place, egress_seq, breach, against: None, ended_order: None }
    }

    pub fn against(self, other: Place) -> Occurrence {
        Occurrence { against: Some(other), ..self }
    }
}

impl Flaws {
    /// The rule's condition arose this often, whether or not the rule was kept.
    pub fn checked(&mut self, rule: &'static Rule, times: u64) {
        self.checks.entry(rule.id).or_insert((rule, 0)).1 += times;
    }

    #[cold]
    #[inline(never)]
    pub fn broke(&mut self, rule: &'static Rule, shape: &'static str, occurrence: impl FnOnce() -> Occurrence) {
        let flaw = self.flaw(rule, shape);
        flaw.count += 1;
        if flaw.occurrences.len() < Flaw::KEPT {
            flaw.occurrences.push(occurrence());
        }
    }

    fn flaw(&mut self, rule: &'static Rule, shape: &'static str) -> &mut Flaw {
        let index = self.found.iter().position(|flaw| flaw.rule.id == rule.id && flaw.shape == shape);
        let index = index.unwrap_or_else(|| {
            self.found.push(Flaw { rule, shape, count: 0, occurrences: vec![] });
            self.found.len() - 1
        });
        &mut self.found[index]
    }

    pub fn checks(&self, rule: &Rule) -> u64 {
        let broken = self.found.iter().filter(|flaw| flaw.rule.id == rule.id).map(|flaw| flaw.count).sum();
        self.checks.get(rule.id).map_or(0, |(_, times)| *times).max(broken)
    }

    pub fn has_broken(&self, rule: &Rule) -> bool {
        self.found.iter().any(|flaw| flaw.rule.id == rule.id)
    }

    pub fn absorb(&mut self, other: Flaws) {
        other.checks.into_values().for_each(|(rule, times)| self.checked(rule, times));
        for more in other.found {
            let flaw = self.flaw(more.rule, more.shape);
            flaw.count += more.count;
            flaw.occurrences.extend(more.occurrences.into_iter().take(Flaw::KEPT - flaw.occurrences.len()));
        }
    }

    /// Writes all this into the ledger of a run. `event` tells which event of its history recorded a place.
    pub fn enter(&self, ledger: &mut Ledger, event: impl Fn(Place) -> Option<EventId>) {
        for &(rule, times) in self.checks.values().filter(|(_, times)| *times > 0) {
            ledger.held(rule);
            ledger.tallies.entry(rule.id).or_default().checks += times - 1;
        }
        for flaw in &self.found {
            let Occurrence { place, breach, against, .. } = &flaw.occurrences[0];
            ledger.broke(flaw.rule, flaw.shape, || {
                let events = against.iter().chain([place]).filter_map(|place| event(*place));
                Breach { observed: format!("{} ({place})", breach.observed), ..breach.clone() }.because(events)
            });
        }
    }
}
