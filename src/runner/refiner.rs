//! Makes the case of a finding short and sure.

use std::sync::Arc;

use lockstride_engine::{Case, Ending, Outcome, Suite, interrupt};
use lockstride_models::Rule;
use lockstride_reports::{Finding, Replay};

use super::evidence::{Files, Witness, divergence};
use super::findings::Key;
use super::warm::ONLY_WHEN_WARM;
use super::{Entrant, Rig};
use crate::known::Known;
use crate::{Error, Run, Target};

const SHRINK_RUNS_OF_REAL_PROGRAMS: usize = 40;
const SHRINK_RUNS_OF_SIMULATED: usize = 2000;

/// The best run so far that breaks a rule in this shape.
pub(super) struct Lead {
    pub rule: &'static Rule,
    pub shape: String,
    pub suite: Arc<dyn Suite>,
    pub case: Case,
    pub outcome: Outcome,
    pub is_saved: bool,
}

pub(super) struct Refined {
    pub key: Key,
    pub finding: Finding,
    pub files: Files,
}

pub(super) struct Refiner<'a> {
    pub run: &'a Run,
    pub entrant: &'a Entrant,
    pub known: &'a [Known],
    pub shrinks: bool,
}

impl Lead {
    fn shows_in(&self, outcome: &Outcome) -> bool {
        !matches!(outcome.ending, Ending::Harness(_) | Ending::Interrupted)
            && outcome.ledger.violation(self.rule.id, &self.shape).is_some()
    }
}

impl Refiner<'_> {
    pub fn is_known(&self, rule: &Rule, shape: &str) -> bool {
        self.known.iter().any(|known| known.excuses(rule.id, shape))
    }

    /// Shrinks a new finding, tries it cold, and runs it again. Gives nothing if the run is stopped meanwhile.
    pub fn refine(&self, mut lead: Lead, rig: &mut Rig) -> Result<Option<Refined>, Error> {
        let first = lead.case.clone();
        self.shrink(&mut lead, rig)?;
        let only_when_warm = !self.shows_cold(&mut lead, &first, rig)?;

        let again = rig.run(self.entrant, &*lead.suite, &lead.case);
        let Lead { rule, shape, case, outcome, .. } = &lead;
        let violation = outcome.ledger.violation(rule.id, shape).filter(|_| !interrupt::requested());
        let Some(violation) = violation else { return Ok(None) };
        let witness = Witness { run: self.run, entrant: self.entrant, case, outcome };
        let (mut finding, files) = witness.finding(violation, self.is_known(rule, shape));
        if only_when_warm {
            finding.observed += ONLY_WHEN_WARM;
        }
        finding.steps_before_shrinking = first.steps.len().max(finding.steps);
        finding.divergence = (again.hash != outcome.hash).then(|| divergence(outcome, &again, lead.shows_in(&again)));
        finding.replay = if finding.divergence.is_some() { Replay::Diverged } else { Replay::Replayed };
        Ok(Some(Refined { key: (rule.id, shape.clone()), finding, files }))
    }

    /// Makes `candidate` the lead's case if it breaks the rule too.
    fn adopt(&self, lead: &mut Lead, candidate: &Case, rig: &mut Rig) -> bool {
        let tried = (!interrupt::requested()).then(|| rig.run(self.entrant, &*lead.suite, candidate));
        let Some(outcome) = tried.filter(|tried| lead.shows_in(tried)) else { return false };
        (lead.case, lead.outcome) = (candidate.clone(), outcome);
        true
    }

    fn shrink(&self, lead: &mut Lead, rig: &mut Rig) -> Result<(), Error> {
        let (rule, shape, suite, start) = (lead.rule, lead.shape.clone(), lead.suite.clone(), lead.case.clone());
        if !self.shrinks || lead.is_saved || self.is_known(rule, &shape) {
            return Ok(());
        }
        self.run.observer.shrinking(&self.entrant.target, rule.id);
        let violation = lead.outcome.ledger.violation(rule.id, &shape);
        let pinpointed = violation.and_then(|seen| suite.pinpoint(&start, &lead.outcome, seen));
        let mut still_fails = |candidate: &Case| self.adopt(lead, candidate, rig);
        // A bundled case of the same failure, in any release, is already as short as we could make it.
        let pinned = Target::bundled().find(|pinned| pinned.name == self.entrant.target.name);
        let bundled = Known::bundled(pinned.as_ref().unwrap_or(&self.entrant.target), &self.run.registry)?;
        if !bundled.iter().any(|known| known.excuses(rule.id, &shape) && still_fails(&known.saved.case)) {
            let runs = if self.entrant.is_real() { SHRINK_RUNS_OF_REAL_PROGRAMS } else { SHRINK_RUNS_OF_SIMULATED };
            let start = pinpointed.filter(|case| still_fails(case)).unwrap_or(start);
            lockstride_search::shrink(&start, &*suite, runs, &mut still_fails);
        }
        Ok(())
    }

    /// Whether a cold process breaks the rule, in the lead's case or else in the `first` from which it was shrunk.
    /// That run then becomes the evidence, since it owes nothing to a warm-up.
    fn shows_cold(&self, lead: &mut Lead, first: &Case, rig: &mut Rig) -> Result<bool, Error> {
        let Some(cold) = self.entrant.cold_twin(&lead.case) else { return Ok(true) };
        if !self.shrinks {
            return Ok(lead.shows_in(&rig.run(self.entrant, &*lead.suite, &cold)));
        }
        if self.adopt(lead, &cold, rig) {
            return Ok(true);
        }
        let longer = self.entrant.cold_twin(first).filter(|longer| *longer != cold);
        let shows = longer.is_some_and(|longer| self.adopt(lead, &longer, rig));
        if shows {
            self.shrink(lead, rig)?;
        }
        Ok(shows)
    }
}
