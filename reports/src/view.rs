//! Questions that several formats ask of a result.

use std::collections::BTreeMap;

use lockstride_models::{Level, LineKind, NodeName};

use crate::text::count;
use crate::{Finding, Kind, Results, RuleText, ShownEvent, Status, TargetResult, Verdict};

/// One suite's rules, and the targets that any of them binds.
pub(crate) struct Grid<'a> {
    pub suite: &'a str,
    pub rules: Vec<&'a RuleText>,
    pub targets: Vec<&'a TargetResult>,
}

impl Results {
    pub(crate) fn grids(&self) -> Vec<Grid<'_>> {
        let grid = |suite| {
            let rules: Vec<_> = self.catalogue.iter().filter(|rule| rule.suite == suite).collect();
            let bound = |target: &&TargetResult| rules.iter().any(|rule| target.rule(&rule.id).is_some());
            Grid { suite, targets: self.targets.iter().filter(bound).collect(), rules }
        };
        self.suites().into_iter().map(grid).collect()
    }

    /// What the result comes to, as a heading and the rest of a sentence.
    pub(crate) fn conclusion(&self) -> (&'static str, String) {
        let mut details: Vec<_> = self.objections().into_iter().map(|(_, reason)| reason).collect();
        let known = self.targets.iter().flat_map(TargetResult::breaches).filter(|finding| finding.known).count();
        let skipped = self.targets.iter().filter(|target| target.skipped.is_some() && !target.required).count();
        details.extend((known > 0).then(|| count(known, "known failure")));
        details.extend((skipped > 0).then(|| format!("{} skipped", count(skipped, "target"))));
        let in_part = self.targets.iter().filter(|target| !target.missing.is_empty() && !target.required).count();
        details.extend((in_part > 0).then(|| format!("{} skipped in part", count(in_part, "target"))));
        let heading = match self.status() {
            Status::Conforms if known == 0 => "No MUST rule broke",
            Status::Conforms => "Nothing new",
            Status::Incomplete => "No full verdict",
            Status::Fails => "Failed",
        };
        (heading, if details.is_empty() { String::new() } else { format!(": {}", details.join("; ")) })
    }

    /// The findings that fail the run.
    pub(crate) fn failures<'a>(&self, target: &'a TargetResult) -> impl Iterator<Item = &'a Finding> + use<'a> {
        let differences = if self.strict { &target.differences[..] } else { &[] };
        target.findings.iter().chain(differences).filter(|finding| !finding.known)
    }
}

impl TargetResult {
    /// "real", or a warning that it is Lockstride's own code.
    pub(crate) fn nature(&self) -> String {
        if self.kind == Kind::Real { self.kind.to_string() } else { format!("{}, a self-check", self.kind) }
    }

    /// "40 pass, 2 fail", over the rules whose ids `chosen` accepts.
    pub(crate) fn verdict_counts(&self, chosen: impl Fn(&str) -> bool) -> String {
        let mut counts: BTreeMap<Verdict, usize> = BTreeMap::new();
        self.rules
            .iter()
            .filter(|rule| chosen(&rule.id))
            .for_each(|rule| *counts.entry(rule.verdict).or_default() += 1);
        counts.iter().map(|(verdict, number)| format!("{number} {verdict}")).collect::<Vec<_>>().join(", ")
    }

    pub(crate) fn all_verdict_counts(&self) -> String {
        self.verdict_counts(|_| true)
    }

    pub(crate) fn must_summary(&self) -> String {
        format!("MUST rules: {}", self.verdict_counts(|id| self.rule(id).is_some_and(|rule| rule.level == Level::Must)))
    }

    pub(crate) fn verdict_of(&self, finding: &Finding) -> Verdict {
        match self.rule(&finding.rule) {
            _ if finding.known => Verdict::Known,
            Some(rule) if rule.level == Level::Compat => Verdict::Differs,
            _ => Verdict::Fail,
        }
    }

    /// Each breach with its shape, and each unsupported rule with what the target lacks, in the rules' order.
    pub(crate) fn remarks(&self) -> impl Iterator<Item = (Verdict, &str, &str)> {
        self.rules.iter().flat_map(|rule| {
            let breaches = self.breaches_of(&rule.id).map(|breach| (self.verdict_of(breach), &breach.shape));
            let lacks = rule.lacks.iter().filter(|_| rule.verdict == Verdict::Unsupported);
            let remarks = breaches.chain(lacks.map(|lacks| (rule.verdict, lacks)));
            remarks.map(|(verdict, why)| (verdict, rule.id.as_str(), why.as_str()))
        })
    }

    pub(crate) fn breaches_of(&self, rule: &str) -> impl Iterator<Item = &Finding> {
        self.breaches().filter(move |finding| finding.rule == rule)
    }
}

impl Verdict {
    /// So that no verdict rests on colour.
    pub(crate) fn symbol(self) -> char {
        match self {
            Verdict::Pass => '✓',
            Verdict::Fail => '✗',
            Verdict::Known => '!',
            Verdict::Differs => '≠',
            Verdict::Unsupported => '∅',
            Verdict::Unexercised => '?',
        }
    }
}

impl Finding {
    /// How it was found and how sure its replay is.
    pub(crate) fn provenance(&self) -> String {
        if self.place.is_some() {
            return format!("seen in {}; entries are shown as recording@position", count(self.count, "place"));
        }
        let steps = match (self.steps_before_shrinking, self.steps) {
            (before, after) if before > after => format!("reduced from {} to {after}", count(before, "step")),
            (_, steps) => count(steps, "step"),
        };
        format!("{steps}; seed {}; seen in {}; {}", self.seed, count(self.count, "run"), self.replay)
    }

    pub fn case_name(&self) -> &str {
        self.case.rsplit('/').next().unwrap_or_default()
    }

    pub(crate) fn evidence(&self) -> impl Iterator<Item = &ShownEvent> {
        self.events.iter().filter(|event| event.evidence)
    }

    /// The evidence among its surroundings, in which each frame shows once.
    pub(crate) fn surroundings(&self) -> impl Iterator<Item = &ShownEvent> {
        self.events.iter().filter(|event| event.evidence || event.line.kind != LineKind::Delivered)
    }
}

/// The nodes of a sequence diagram, in order of appearance.
pub(crate) fn lanes<'a>(events: impl Iterator<Item = &'a ShownEvent>) -> Vec<NodeName> {
    let mut lanes = vec![];
    for node in events.flat_map(|event| [event.line.node, event.line.peer]).flatten() {
        if !lanes.contains(&node) {
            lanes.push(node);
        }
    }
    if lanes.is_empty() { vec![NodeName::HARNESS] } else { lanes }
}
