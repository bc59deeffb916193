//! Groups what went wrong by rule and shape.

use std::collections::BTreeMap;
use std::path::PathBuf;

use lockstride_engine::{Ending, Outcome};
use lockstride_models::{Level, Misconduct};
use lockstride_reports::{Finding, Problem, TargetResult};

use super::entrant::HostKind;
use super::evidence::{Witness, ends_the_run};
use super::output::Output;
use super::refiner::{Lead, Refined, Refiner};
use super::{Entrant, Job};
use crate::Error;

/// Problems of one kind whose messages start alike, numbers aside, are one problem.
const PROBLEM_KEY_LENGTH: usize = 40;

pub(super) type Key = (&'static str, String);
/// Saved cases come before drawn ones, and then the earlier job. None once the finding is being shrunk.
type Rank = Option<(bool, u64)>;

fn rank(job: &Job, is_saved: bool) -> Rank {
    Some((!is_saved, job.order))
}

#[derive(Default)]
pub(super) struct Findings {
    groups: BTreeMap<Key, Group>,
    /// The runs that are yet to be confirmed and shrunk.
    leads: BTreeMap<Key, Lead>,
    problems: BTreeMap<(Option<Misconduct>, String), Problem>,
}

struct Group {
    level: Level,
    count: u64,
    rank: Rank,
    finding: Finding,
    paths: Vec<PathBuf>,
}

impl Findings {
    /// Whether [`Findings::add`] would read the events of this run.
    pub fn needs_history(&self, entrant: &Entrant, job: &Job, is_saved: bool, outcome: &Outcome) -> bool {
        let mut violations = outcome.ledger.violations.iter().filter(|seen| entrant.is_judged_by(seen.rule, &job.case));
        outcome.ending != Ending::Finished
            || violations.any(|seen| self.comes_first(&(seen.rule.id, seen.shape.clone()), rank(job, is_saved)))
    }

    fn comes_first(&self, key: &Key, rank: Rank) -> bool {
        self.groups.get(key).is_none_or(|group| rank <= group.rank)
    }

    /// Returns whether there is something new to save.
    pub fn add(
        &mut self,
        refiner: &Refiner,
        job: &Job,
        is_saved: bool,
        outcome: &Outcome,
        output: &mut Output,
    ) -> Result<bool, Error> {
        let Refiner { run, entrant, .. } = *refiner;
        let witness = Witness { run, entrant, case: &job.case, outcome };
        let violations = outcome.ledger.violations.iter().filter(|seen| entrant.is_judged_by(seen.rule, &job.case));
        let is_finding =
            || violations.clone().any(|seen| seen.rule.level == Level::Must && ends_the_run(outcome, seen));
        let mut news = match &outcome.ending {
            Ending::Harness(message) => return self.add_problem(&witness, None, message, output),
            Ending::Target(how, message) if !is_finding() => self.add_problem(&witness, Some(*how), message, output)?,
            _ => false,
        };
        let rank = rank(job, is_saved);
        for violation in violations {
            let (rule, key) = (violation.rule, (violation.rule.id, violation.shape.clone()));
            let count = self.groups.get_mut(&key).map_or(1, |group| {
                group.count += 1;
                group.count
            });
            if !self.comes_first(&key, rank) {
                continue;
            }
            let (finding, files) = witness.finding(violation, refiner.is_known(rule, &key.1));
            let counts = rule.level == Level::Must || run.strict;
            let paths = output.write(&files, !finding.known)?;
            self.groups.get(&key).into_iter().for_each(|old| output.retire(&old.paths, &paths));
            if counts && entrant.host != HostKind::RealTime {
                let (suite, case, outcome) = (job.suite.clone(), job.case.clone(), outcome.clone());
                self.leads.insert(key.clone(), Lead { rule, shape: key.1.clone(), suite, case, outcome, is_saved });
            }
            self.groups.insert(key, Group { level: rule.level, count, rank, finding, paths });
            news |= counts;
        }
        Ok(news)
    }

    fn add_problem(
        &mut self,
        witness: &Witness,
        misconduct: Option<Misconduct>,
        message: &str,
        output: &mut Output,
    ) -> Result<bool, Error> {
        let key = (misconduct, message.chars().filter(|c| !c.is_ascii_digit()).take(PROBLEM_KEY_LENGTH).collect());
        if let Some(problem) = self.problems.get_mut(&key) {
            problem.count += 1;
            return Ok(false);
        }
        let (problem, files) = witness.problem(misconduct, message);
        output.write(&files, false)?;
        self.problems.insert(key, problem);
        Ok(true)
    }

    pub fn take_lead(&mut self) -> Option<Lead> {
        let (key, lead) = self.leads.pop_first()?;
        self.groups.get_mut(&key)?.rank = None;
        Some(lead)
    }

    pub fn replace(&mut self, refined: Option<Refined>, output: &mut Output) -> Result<(), Error> {
        let Some(Refined { key, finding, files }) = refined else { return Ok(()) };
        let Some(group) = self.groups.get_mut(&key) else { return Ok(()) };
        let paths = output.write(&files, !finding.known)?;
        output.retire(&group.paths, &paths);
        (group.finding, group.paths) = (finding, paths);
        Ok(())
    }

    pub fn list_in(&self, result: &mut TargetResult) {
        for Group { level, count, finding, .. } in self.groups.values() {
            let list = if *level == Level::Must { &mut result.findings } else { &mut result.differences };
            list.push(Finding { count: *count, ..finding.clone() });
        }
        result.problems = self.problems.values().cloned().collect();
    }
}
