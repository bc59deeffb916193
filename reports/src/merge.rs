//! Makes one result of several: the shards of a run, or runs of different targets.

use std::collections::BTreeMap;

use crate::{Finding, Journals, Results, TargetResult};

#[derive(Debug, PartialEq, Eq, thiserror::Error)]
pub enum MergeError {
    #[error("there is no result to merge")]
    Nothing,
    #[error("shard {0} is missing")]
    Missing(String),
    #[error("shard {0} is given twice")]
    Repeated(String),
    #[error("the shards come from different builds: {0} and {1}")]
    Builds(String, String),
    #[error("the shards belong to different runs: \"{0}\" and \"{1}\"")]
    Plans(String, String),
    #[error("the same run is given twice: {0}")]
    SameRun(String),
}

pub fn merge(mut parts: Vec<Results>) -> Result<Results, MergeError> {
    parts.sort_by_key(|part| part.shard.map(|shard| shard.index));
    check_shards(&parts)?;
    check_whole_runs(&parts)?;
    let mut parts = parts.into_iter();
    let mut whole = Results { shard: None, ..parts.next().ok_or(MergeError::Nothing)? };
    for part in parts {
        whole.complete &= part.complete;
        whole.strict |= part.strict;
        if !whole.plan.split("; ").any(|plan| plan == part.plan) {
            whole.plan = format!("{}; {}", whole.plan, part.plan);
        }
        for rule in part.catalogue {
            if whole.rule(&rule.id).is_none() {
                let after_suite = whole.catalogue.iter().rposition(|known| known.suite == rule.suite);
                whole.catalogue.insert(after_suite.map_or(whole.catalogue.len(), |place| place + 1), rule);
            }
        }
        for target in part.targets {
            match whole.targets.iter_mut().find(|known| known.label() == target.label()) {
                Some(known) => known.absorb(target),
                None => whole.targets.push(target),
            }
        }
    }
    Ok(whole)
}

fn check_shards(parts: &[Results]) -> Result<(), MergeError> {
    let mut shards = parts.iter().filter_map(|part| Some((part.shard?, part))).peekable();
    let Some(&(mut expected, first)) = shards.peek() else { return Ok(()) };
    let build = |part: &Results| {
        let targets: Vec<_> = part.targets.iter().map(TargetResult::label).collect();
        format!("{} {} with {}", part.version, part.build, targets.join(", "))
    };
    let plan = |part: &Results| format!("{} in {} shards", part.plan, part.shard.map_or(1, |shard| shard.count));
    expected.index = 1;
    for (shard, part) in shards {
        if plan(part) != plan(first) {
            return Err(MergeError::Plans(plan(first), plan(part)));
        }
        // A shard that was stopped has yet to list all its targets.
        if part.build != first.build || part.complete && first.complete && build(part) != build(first) {
            return Err(MergeError::Builds(build(first), build(part)));
        }
        if shard.index < expected.index {
            return Err(MergeError::Repeated(shard.to_string()));
        }
        if shard.index > expected.index {
            return Err(MergeError::Missing(expected.to_string()));
        }
        expected.index += 1;
    }
    if expected.index <= expected.count { Err(MergeError::Missing(expected.to_string())) } else { Ok(()) }
}

fn check_whole_runs(parts: &[Results]) -> Result<(), MergeError> {
    match parts.iter().enumerate().find(|(place, part)| parts[..*place].contains(part)) {
        Some((_, part)) => Err(MergeError::SameRun(part.plan.clone())),
        None => Ok(()),
    }
}

impl TargetResult {
    fn absorb(&mut self, other: TargetResult) {
        self.required |= other.required;
        self.runs += other.runs;
        self.virtual_seconds += other.virtual_seconds;
        self.cpu_seconds += other.cpu_seconds;
        self.wall_seconds += other.wall_seconds;
        self.digest.add(other.digest);
        // Runs that one part could not make are missing from the whole.
        self.skipped = self.skipped.take().or(other.skipped);
        self.missing.extend(other.missing);
        self.journals = self.journals.take().into_iter().chain(other.journals).reduce(Journals::joined);
        for rule in other.rules {
            match self.rules.iter_mut().find(|known| known.id == rule.id) {
                Some(known) => {
                    known.checks += rule.checks;
                    rule.lacks.iter().for_each(|lacks| known.note_lack(lacks));
                }
                None => self.rules.push(rule),
            }
        }
        absorb_findings(&mut self.findings, other.findings);
        absorb_findings(&mut self.differences, other.differences);
        self.no_longer_failing.extend(other.no_longer_failing);
        self.problems.extend(other.problems);
        self.left_out.extend(other.left_out);
        self.left_out.sort();
        self.left_out.dedup();
        add_counts(&mut self.faults_fired, &other.faults_fired);
        add_counts(&mut self.escapes, &other.escapes);
        self.sort_breaches();
        self.settle_verdicts();
    }

    /// Puts findings and differences in the order of their rules.
    pub fn sort_breaches(&mut self) {
        let place = |finding: &Finding| self.rules.iter().position(|rule| rule.id == finding.rule);
        for list in [&mut self.findings, &mut self.differences] {
            list.sort_by_cached_key(|finding| (place(finding), finding.shape.clone()));
        }
    }
}

/// Of two findings of one shape, the shorter stands for both.
fn absorb_findings(kept: &mut Vec<Finding>, more: Vec<Finding>) {
    for finding in more {
        let Some(same) = kept.iter_mut().find(|same| same.rule == finding.rule && same.shape == finding.shape) else {
            kept.push(finding);
            continue;
        };
        let (count, known) = (same.count + finding.count, same.known && finding.known);
        if finding.steps < same.steps {
            *same = finding;
        }
        (same.count, same.known) = (count, known);
    }
}

/// Adds to a target's `faults_fired` or `escapes`.
pub fn add_counts(counts: &mut BTreeMap<String, u64>, more: &BTreeMap<impl AsRef<str>, u64>) {
    more.iter().for_each(|(name, count)| *counts.entry(name.as_ref().into()).or_default() += count);
}
