//! A ledger as text.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt;

use lockstride_models::{Breach, EventId, Ledger, Violation};

#[derive(PartialEq)]
pub struct Verdicts {
    /// The checks of each rule, and the number of states that the search would see.
    pub counts: BTreeMap<&'static str, u64>,
    /// The details of each breach and of each lack, by its heading.
    pub remarks: BTreeMap<String, String>,
}

impl Verdicts {
    /// `origins` gives each event the id by which it is shown.
    pub fn of(ledger: &Ledger, origins: &[EventId]) -> Verdicts {
        let shown = |id: &EventId| origins[*id as usize];
        let breaches = ledger.violations.iter().map(|Violation { rule, shape, breach, event }| {
            let Breach { kind, expected, observed, evidence } = breach;
            let evidence = Vec::from_iter(evidence.iter().map(shown));
            let details = format!("{kind} at #{} after {evidence:?}: {expected} | {observed}", shown(event));
            (format!("{} {} {shape}", rule.id, rule.level), one_line(&details))
        });
        let lacks = ledger.tallies.iter();
        let lacks = lacks.filter_map(|(rule, tally)| Some((format!("{rule} unsupported"), tally.unsupported.clone()?)));
        let checks = ledger.tallies.iter().map(|(rule, tally)| (*rule, tally.checks));
        Verdicts {
            counts: checks.chain([("states", ledger.states.len() as u64)]).collect(),
            remarks: breaches.chain(lacks).collect(),
        }
    }

    pub fn changes_from(&self, whole: &Verdicts) -> String {
        let count = |verdicts: &Verdicts, name| verdicts.counts.get(name).map_or(0, |count| *count as i64);
        let names: BTreeSet<_> = self.counts.keys().chain(whole.counts.keys()).collect();
        let changes = names.into_iter().map(|name| (name, count(self, name) - count(whole, name)));
        let counts: String = changes.filter(|(_, by)| *by != 0).map(|(name, by)| format!(" {name}:{by:+}")).collect();
        let mut text = if counts.is_empty() { counts } else { format!("   {counts}\n") };
        for heading in whole.remarks.keys().filter(|heading| !self.remarks.contains_key(*heading)) {
            text += &format!("    - {heading}\n");
        }
        for (heading, details) in &self.remarks {
            match whole.remarks.get(heading) {
                None => text += &format!("    + {heading}: {details}\n"),
                Some(before) if before != details => text += &format!("    ~ {heading}: {details}\n"),
                Some(_) => {}
            }
        }
        text
    }
}

impl fmt::Display for Verdicts {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let counts: String = self.counts.iter().map(|(name, count)| format!(" {name}:{count}")).collect();
        writeln!(f, "   {counts}")?;
        self.remarks.iter().try_for_each(|(heading, details)| writeln!(f, "    {heading}: {details}"))
    }
}

/// A program's own words may hold line breaks.
pub fn one_line(text: &str) -> String {
    text.replace(char::is_control, " ").trim_end().into()
}
