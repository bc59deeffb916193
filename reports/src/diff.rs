//! What changed between two results.

use std::fmt::{self, Display, Formatter};

use lockstride_models::Level;

use crate::terminal::{BOLD, DIM, GREEN, RED, YELLOW};
use crate::text::plain;
use crate::{Finding, Results, RuleResult, Status, TargetResult};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum ChangeKind {
    Broke,
    NewlyDiffers,
    Fixed,
    NoLongerDiffers,
    NoLongerChecked,
    NewlyChecked,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Change {
    pub kind: ChangeKind,
    pub rule: String,
    pub title: String,
    /// The shape, or what became of the rule.
    pub detail: String,
    /// Replays the failure: the new one, or the old one that is gone.
    pub command: Option<String>,
}

/// One target, then and now.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct TargetDiff {
    pub old: Option<String>,
    pub new: Option<String>,
    pub changes: Vec<Change>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Diff {
    pub targets: Vec<TargetDiff>,
    /// Why the comparison is not a full one.
    pub doubts: Vec<String>,
}

impl Diff {
    /// Pairs targets by name and version, then by name. If each result has just one, those two are compared.
    pub fn between(old: &Results, new: &Results) -> Diff {
        let mut unpaired: Vec<_> = old.targets.iter().collect();
        let mut pairs: Vec<_> = new.targets.iter().map(|target| (None, Some(target))).collect();
        let alone = old.targets.len() == 1 && new.targets.len() == 1;
        for any_version in [false, true] {
            let same = |a: &TargetResult, b: &TargetResult| {
                alone || a.name == b.name && (any_version || a.version == b.version)
            };
            for (then, now) in pairs.iter_mut().filter(|(then, _)| then.is_none()) {
                let place = unpaired.iter().position(|then| now.is_some_and(|now| same(then, now)));
                *then = place.map(|place| unpaired.remove(place));
            }
        }
        pairs.extend(unpaired.into_iter().map(|target| (Some(target), None)));
        let mut doubts = vec![];
        for (which, results) in [("old", old), ("new", new)] {
            let reasons = results.objections().into_iter().filter(|(status, _)| *status == Status::Incomplete);
            doubts.extend(reasons.map(|(_, reason)| format!("in the {which} result, {reason}")));
        }
        if pairs.iter().all(|(then, now)| then.is_none() || now.is_none()) {
            doubts.push("the results have no target in common".into());
        }
        let compare = |(then, now): (Option<&TargetResult>, Option<&TargetResult>)| TargetDiff {
            old: then.map(TargetResult::label),
            new: now.map(TargetResult::label),
            changes: then.zip(now).map(|(then, now)| changes([old, new], then, now)).unwrap_or_default(),
        };
        Diff { targets: pairs.into_iter().map(compare).collect(), doubts }
    }

    pub fn status(&self) -> Status {
        let mut changes = self.targets.iter().flat_map(|target| &target.changes);
        if changes.any(|change| change.kind <= ChangeKind::NewlyDiffers) {
            Status::Fails
        } else if self.doubts.is_empty() {
            Status::Conforms
        } else {
            Status::Incomplete
        }
    }
}

fn changes(results: [&Results; 2], then: &TargetResult, now: &TargetResult) -> Vec<Change> {
    let mut changes = vec![];
    let rules = now.rules.iter().chain(then.rules.iter().filter(|rule| now.rule(&rule.id).is_none()));
    for RuleResult { id, level, .. } in rules {
        let title = results.iter().find_map(|results| results.rule(id)).map_or("", |text| &text.title);
        let mut add = |kind, detail: String, finding: Option<&Finding>| {
            let command = finding.map(|finding| finding.command.clone());
            changes.push(Change { kind, rule: id.clone(), title: title.into(), detail, command });
        };
        let [was_checked, is_checked] = [then, now].map(|target| target.rule(id).is_some_and(|rule| rule.checks > 0));
        let lacking =
            |target: &TargetResult, finding: &Finding| target.breaches_of(id).all(|own| own.shape != finding.shape);
        let (worse, better) = match level {
            Level::Must => (ChangeKind::Broke, ChangeKind::Fixed),
            Level::Compat => (ChangeKind::NewlyDiffers, ChangeKind::NoLongerDiffers),
        };
        for finding in now.breaches_of(id).filter(|finding| lacking(then, finding)) {
            let caveat = if was_checked { "" } else { " (the rule was not checked before)" };
            add(worse, format!("{}{caveat}", finding.shape), Some(finding));
        }
        for finding in then.breaches_of(id).filter(|finding| is_checked && lacking(now, finding)) {
            add(better, finding.shape.clone(), Some(finding));
        }
        if was_checked != is_checked {
            let [before, after] =
                [then, now].map(|target| target.rule(id).map_or("not run".into(), |rule| rule.verdict.to_string()));
            let kind = if is_checked { ChangeKind::NewlyChecked } else { ChangeKind::NoLongerChecked };
            add(kind, format!("was {before}, is {after}"), None);
        }
    }
    changes.sort_by_key(|change| change.kind);
    changes
}

impl Display for Diff {
    fn fmt(&self, f: &mut Formatter) -> fmt::Result {
        for TargetDiff { old, new, changes } in &self.targets {
            let heading = match (old, new) {
                (Some(old), Some(new)) if changes.is_empty() => format!("{old} -> {new}: no change"),
                (Some(old), Some(new)) => format!("{old} -> {new}"),
                (Some(old), None) => format!("{old}: no longer checked"),
                (None, new) => format!("{}: only in the new result", new.as_deref().unwrap_or_default()),
            };
            writeln!(f, "{BOLD}{}{BOLD:#}", plain(&heading))?;
            for Change { kind, rule, title, detail, command } in changes {
                let (style, word) = match kind {
                    ChangeKind::Broke => (RED, "broke"),
                    ChangeKind::NewlyDiffers => (YELLOW, "newly differs"),
                    ChangeKind::Fixed => (GREEN, "fixed"),
                    ChangeKind::NoLongerDiffers => (GREEN, "no longer differs"),
                    ChangeKind::NoLongerChecked => (YELLOW, "no longer checked"),
                    ChangeKind::NewlyChecked => (DIM, "newly checked"),
                };
                writeln!(f, "  {style}{word:<17}{style:#} {}", plain(&format!("{rule:<6} {title}: {detail}")))?;
                let worth_replaying = command.as_ref().filter(|_| *kind <= ChangeKind::Fixed);
                worth_replaying
                    .iter()
                    .try_for_each(|command| writeln!(f, "{:27}{DIM}{}{DIM:#}", "", plain(command)))?;
            }
        }
        self.doubts.iter().try_for_each(|doubt| writeln!(f, "{YELLOW}No full comparison{YELLOW:#}: {}", plain(doubt)))
    }
}
