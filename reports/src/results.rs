//! The contents of `result.json`.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt;
use std::str::FromStr;

use lockstride_models::{Kind, Level, Misconduct, Rule};
use serde::{Deserialize, Serialize};

use crate::{Finding, Journals};

pub const FORMAT: u32 = 1;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Results {
    pub format: u32,
    /// Lockstride's version.
    pub version: String,
    /// In a shard, tells one build of Lockstride from another.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub build: String,
    /// What was asked for, shard aside. Shards of one run have the same.
    pub plan: String,
    pub seed: u64,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub shard: Option<Shard>,
    /// False while the run goes on, and after it was stopped.
    pub complete: bool,
    /// Whether a COMPAT difference fails the run.
    pub strict: bool,
    pub targets: Vec<TargetResult>,
    /// The text of each rule that the targets name.
    pub catalogue: Vec<RuleText>,
}

impl Results {
    pub fn rule(&self, id: &str) -> Option<&RuleText> {
        self.catalogue.iter().find(|rule| rule.id == id)
    }

    /// In the catalogue's order.
    pub fn suites(&self) -> Vec<&str> {
        let mut suites: Vec<&str> = self.catalogue.iter().map(|rule| rule.suite.as_str()).collect();
        suites.dedup();
        suites
    }
}

/// One of `count` parts of a run, counting from 1.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Shard {
    pub index: u32,
    pub count: u32,
}

impl Shard {
    pub const WHOLE: Shard = Shard { index: 1, count: 1 };
}

impl FromStr for Shard {
    type Err = String;
    fn from_str(text: &str) -> Result<Shard, String> {
        let numbers = text.split_once('/').and_then(|(index, count)| index.parse().ok().zip(count.parse().ok()));
        match numbers {
            Some((index, count)) if (1..=count).contains(&index) => Ok(Shard { index, count }),
            _ => Err("a shard is I/N with I from 1 to N, such as 2/4".into()),
        }
    }
}

impl fmt::Display for Shard {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "{}/{}", self.index, self.count)
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct RuleText {
    pub id: String,
    pub level: Level,
    pub suite: String,
    pub role: String,
    pub title: String,
    pub statement: String,
}

impl From<&Rule> for RuleText {
    fn from(rule: &Rule) -> RuleText {
        let [id, suite, role, title, statement] =
            [rule.id, rule.suite, rule.role, rule.title, rule.statement].map(String::from);
        RuleText { id, level: rule.level, suite, role, title, statement }
    }
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct TargetResult {
    pub name: String,
    pub version: String,
    pub kind: Kind,
    /// What its verdicts are about, if its name could mislead.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub scope: Option<String>,
    /// What supplied time and sockets.
    pub host: String,
    /// Why it could not be run, and how to get what is missing.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub skipped: Option<String>,
    /// What this machine lacks for some of the scenarios, which were skipped.
    #[serde(default, skip_serializing_if = "BTreeSet::is_empty")]
    pub missing: BTreeSet<String>,
    /// Whether a skip leaves the run without a full verdict.
    pub required: bool,
    pub runs: u64,
    pub virtual_seconds: f64,
    pub cpu_seconds: f64,
    pub wall_seconds: f64,
    pub digest: Digest,
    pub rules: Vec<RuleResult>,
    /// Broken MUST rules, one for each shape.
    pub findings: Vec<Finding>,
    /// The same for COMPAT rules.
    pub differences: Vec<Finding>,
    /// Known failures whose saved case no longer shows them.
    pub no_longer_failing: Vec<KnownCase>,
    /// Runs that ended without a verdict.
    pub problems: Vec<Problem>,
    pub left_out: Vec<LeftOut>,
    /// How many faults of each kind had an effect.
    pub faults_fired: BTreeMap<String, u64>,
    /// Counts of what may keep runs from replaying.
    pub escapes: BTreeMap<String, u64>,
    /// For journals on disk, which are read and not run.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub journals: Option<Journals>,
}

impl TargetResult {
    /// The name, with the version of a real target.
    pub fn label(&self) -> String {
        if self.kind == Kind::Real && !self.version.is_empty() {
            format!("{} {}", self.name, self.version)
        } else {
            self.name.clone()
        }
    }

    pub fn rule(&self, id: &str) -> Option<&RuleResult> {
        self.rules.iter().find(|rule| rule.id == id)
    }

    /// Findings, then differences.
    pub fn breaches(&self) -> impl Iterator<Item = &Finding> {
        self.findings.iter().chain(&self.differences)
    }

    /// Works out each rule's verdict from its checks and breaches.
    pub fn settle_verdicts(&mut self) {
        for rule in &mut self.rules {
            let breaches = || self.findings.iter().chain(&self.differences).filter(|breach| breach.rule == rule.id);
            rule.verdict = match (breaches().map(|breach| breach.known).min(), rule.level) {
                (Some(true), _) => Verdict::Known,
                (Some(false), Level::Must) => Verdict::Fail,
                (Some(false), Level::Compat) => Verdict::Differs,
                (None, _) if rule.checks > 0 => Verdict::Pass,
                (None, _) if rule.lacks.is_some() => Verdict::Unsupported,
                (None, _) => Verdict::Unexercised,
            };
        }
    }
}

/// The sum of the runs' history hashes, which no order, shard or job changes.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(into = "String", try_from = "String")]
pub struct Digest(pub u64);

impl Digest {
    pub fn add(&mut self, other: Digest) {
        self.0 = self.0.wrapping_add(other.0);
    }
}

impl fmt::Display for Digest {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "{:016x}", self.0)
    }
}

impl From<Digest> for String {
    fn from(digest: Digest) -> String {
        digest.to_string()
    }
}

impl TryFrom<String> for Digest {
    type Error = std::num::ParseIntError;
    fn try_from(text: String) -> Result<Digest, Self::Error> {
        u64::from_str_radix(&text, 16).map(Digest)
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct RuleResult {
    pub id: String,
    pub level: Level,
    pub verdict: Verdict,
    /// How often the rule's condition really arose.
    pub checks: u64,
    /// What the target lacks, if that kept it from being asked.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub lacks: Option<String>,
}

impl RuleResult {
    /// Of several reasons the same one is kept, in whatever order they come.
    pub fn note_lack(&mut self, lacks: &str) {
        if self.lacks.as_deref().is_none_or(|kept| lacks < kept) {
            self.lacks = Some(lacks.into());
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Verdict {
    Pass,
    Fail,
    Known,
    Differs,
    Unsupported,
    Unexercised,
}

impl fmt::Display for Verdict {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.pad(match self {
            Verdict::Pass => "pass",
            Verdict::Fail => "fail",
            Verdict::Known => "known",
            Verdict::Differs => "differs",
            Verdict::Unsupported => "unsupported",
            Verdict::Unexercised => "unexercised",
        })
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct KnownCase {
    pub rule: String,
    pub shape: String,
    pub case: String,
}

/// The first of the runs that ended early in one way.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Problem {
    /// What the target did; none for a fault in the harness.
    pub misconduct: Option<Misconduct>,
    pub message: String,
    pub count: u64,
    /// The end of the programs' stderr.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub log: String,
    /// The command that runs it again.
    #[serde(deserialize_with = "crate::command::vetted")]
    pub command: String,
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct LeftOut {
    pub scenario: String,
    pub reason: String,
}
