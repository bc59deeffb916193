//! Finds out which scenarios a target can be asked to play. What it lacks shows only in a run.

use lockstride_engine::Ending;
use lockstride_models::Level;
use lockstride_reports::Kind;

use super::{Group, Part};
use crate::Error;
use crate::each::each;
use crate::runner::{self, Campaign, Entrant, Rig};

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Prospect {
    /// There is nothing to run, or this machine lacks something.
    Idle,
    /// The target lacks something.
    Declined,
    Runs,
}

impl Group {
    /// Which tests will be ignored. nextest asks that beforehand, and cannot ignore a test that has begun.
    pub(super) fn foresee(&self, jobs: Option<usize>) -> Result<Vec<bool>, Error> {
        let entrant = match Entrant::prepare(&self.run, &self.target)? {
            Ok(entrant) => entrant,
            Err(skipped) => return Ok(vec![!skipped.required; self.tests.len()]),
        };
        let prospects = each(jobs, self.tests.iter().collect(), |rig, (_, part)| self.rehearse(rig, &entrant, part))?;
        // A target that declines everything must not end up with nothing but ignored tests.
        let may_decline = prospects.contains(&Prospect::Runs);
        let is_ignored = |prospect| prospect == Prospect::Idle || prospect == Prospect::Declined && may_decline;
        Ok(prospects.into_iter().map(is_ignored).collect())
    }

    pub(super) fn declines_everything(&self) -> Result<bool, Error> {
        let Ok(entrant) = Entrant::prepare(&self.run, &self.target)? else { return Ok(false) };
        let best = each(Some(1), vec![()], |rig, ()| {
            self.tests.iter().try_fold(Prospect::Idle, |best, (_, part)| match best {
                Prospect::Runs => Ok(best),
                _ => Ok(best.max(self.rehearse(rig, &entrant, part)?)),
            })
        })?;
        Ok(best == [Prospect::Declined])
    }

    fn rehearse(&self, rig: &mut Rig, entrant: &Entrant, part: &Part) -> Result<Prospect, Error> {
        if !runner::has_work(&self.run, part, entrant)? {
            return Ok(Prospect::Idle);
        }
        if part.saved_of.is_some() || self.target.kind != Kind::Real && self.target.file().is_none() {
            return Ok(Prospect::Runs);
        }
        let (feed, mut prospect) = (part.feed(&self.run, entrant)?, Prospect::Idle);
        while let Some(job) = feed.next()? {
            let outcome = rig.run(entrant, &*job.suite, &job.case);
            let fails = outcome.ledger.violations.iter().any(|seen| self.run.strict || seen.rule.level == Level::Must);
            match outcome.ending {
                Ending::Skipped(_) if !entrant.is_required => {}
                Ending::Unsupported(_) if outcome.history.line(0).is_none() && !self.has_full_sandbox() => {}
                Ending::Unsupported(_) if !fails => prospect = Prospect::Declined,
                _ => return Ok(Prospect::Runs),
            }
        }
        Ok(prospect)
    }

    /// Without it, a suite refuses some targets before they have started.
    fn has_full_sandbox(&self) -> bool {
        !self.run.real_time && lockstride_hosts::level().is_ok_and(|probe| probe.level == lockstride_hosts::Level::Full)
    }
}
