//! Adds up a target's runs.

use std::collections::BTreeMap;

use lockstride_engine::{Ending, Outcome};
use lockstride_models::{Rule, stable_hash};
use lockstride_reports::{Digest, LeftOut, RuleResult, TargetResult, Verdict, add_counts};

use super::{Entrant, Job};

pub(super) struct Tally {
    /// All but the findings.
    pub result: TargetResult,
    /// Each rule, and its place in the result.
    places: BTreeMap<&'static str, (&'static Rule, usize)>,
    /// Why scenarios written for a rule were left out. The model's own reason, if it gives one, is the better.
    left_out_for: Vec<RuleResult>,
}

impl Tally {
    pub fn new(mut result: TargetResult, rules: &[&'static Rule]) -> Tally {
        let blank = |rule: &&Rule| RuleResult {
            id: rule.id.into(),
            level: rule.level,
            verdict: Verdict::Unexercised,
            checks: 0,
            lacks: None,
        };
        result.rules = rules.iter().map(blank).collect();
        let places = rules.iter().enumerate().map(|(place, rule)| (rule.id, (*rule, place))).collect();
        Tally { left_out_for: result.rules.clone(), result, places }
    }

    pub fn snapshot(&self) -> TargetResult {
        let mut result = self.result.clone();
        for (rule, left_out) in result.rules.iter_mut().zip(&self.left_out_for) {
            rule.lacks = rule.lacks.take().or_else(|| left_out.lacks.clone());
        }
        result
    }

    /// Saved cases stay out of the digest, which then depends on the scenarios and seeds alone.
    pub fn add_to_digest(&mut self, job: &Job, outcome: &Outcome) {
        self.result.digest.add(Digest(stable_hash(&(&job.case.scenario, job.case.seed, outcome.hash))));
    }

    pub fn add(&mut self, entrant: &Entrant, job: &Job, outcome: &Outcome) {
        if let Ending::Skipped(missing) = &outcome.ending {
            self.result.missing.insert(missing.clone());
            self.result.required = entrant.is_required;
            return self.leave_out(LeftOut { scenario: job.case.scenario.clone(), reason: "skipped".into() });
        }
        let result = &mut self.result;
        result.runs += 1;
        result.virtual_seconds += outcome.elapsed.as_secs_f64();
        result.cpu_seconds += outcome.host.cpu_seconds;
        add_counts(&mut result.escapes, &outcome.host.escapes);
        if matches!(outcome.ending, Ending::Harness(_)) {
            return;
        }
        add_counts(&mut result.faults_fired, &outcome.faults_fired);
        for (id, tally) in &outcome.ledger.tallies {
            if let Some((_, place)) = self.places.get(id).filter(|(rule, _)| entrant.is_judged_by(rule, &job.case)) {
                result.rules[*place].checks += tally.checks;
                tally.unsupported.iter().for_each(|lacks| result.rules[*place].note_lack(lacks));
            }
        }
        if let Ending::Unsupported(lacks) = &outcome.ending {
            let aims = job.aims.iter().filter_map(|id| self.places.get(id.as_str()));
            aims.for_each(|(_, place)| self.left_out_for[*place].note_lack(lacks));
            self.leave_out(LeftOut { scenario: job.case.scenario.clone(), reason: lacks.clone() });
        }
    }

    pub fn leave_out(&mut self, left_out: LeftOut) {
        if let Err(place) = self.result.left_out.binary_search(&left_out) {
            self.result.left_out.insert(place, left_out);
        }
    }
}
