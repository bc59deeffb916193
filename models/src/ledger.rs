//! Where a model writes down what it has checked and what broke.

use std::collections::BTreeMap;
use std::fmt;
use std::hash::Hash;

use serde::{Deserialize, Serialize};

use crate::{Entry, EventId, Level, Misconduct, Rule, stable_hash};

/// A suite's checker. It reads a history once, as the events arrive, and knows nothing of who made it.
pub trait Model<F, N> {
    fn observe(&mut self, entry: &Entry<F, N>, ledger: &mut Ledger);
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum BreachKind {
    WrongAnswer,
    NoProgress,
    Crash,
    Malformed,
}

impl fmt::Display for BreachKind {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(match self {
            BreachKind::WrongAnswer => "wrong answer",
            BreachKind::NoProgress => "no progress",
            BreachKind::Crash => "crash",
            BreachKind::Malformed => "malformed message",
        })
    }
}

impl From<Misconduct> for BreachKind {
    fn from(misconduct: Misconduct) -> BreachKind {
        match misconduct {
            Misconduct::Crash => BreachKind::Crash,
            Misconduct::Hang | Misconduct::Spin => BreachKind::NoProgress,
            Misconduct::Flood | Misconduct::Junk | Misconduct::Malformed => BreachKind::Malformed,
            Misconduct::Stray => BreachKind::WrongAnswer,
        }
    }
}

/// The argument that a rule broke.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Breach {
    pub kind: BreachKind,
    pub expected: String,
    pub observed: String,
    /// The fewest earlier events that prove it. The event being judged, and the faults, are shown anyway.
    pub evidence: Vec<EventId>,
}

impl Breach {
    pub fn new(expected: impl Into<String>, observed: impl Into<String>) -> Breach {
        Breach { kind: BreachKind::WrongAnswer, expected: expected.into(), observed: observed.into(), evidence: vec![] }
    }

    pub fn kind(self, kind: BreachKind) -> Breach {
        Breach { kind, ..self }
    }

    pub fn because(mut self, events: impl IntoIterator<Item = EventId>) -> Breach {
        self.evidence.extend(events);
        self
    }
}

/// The first breach of one rule in one shape.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Violation {
    pub rule: &'static Rule,
    /// The circumstances, in a few fixed words without ids or numbers. Findings are grouped by it, and a known
    /// failure excuses only its own, so two causes must not share one.
    pub shape: String,
    pub breach: Breach,
    /// The event being judged.
    pub event: EventId,
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Tally {
    /// How often the rule's condition arose.
    pub checks: u64,
    /// The kinds of fault that had fired by then: a bit for each place in [`crate::Fault::KINDS`].
    pub under_faults: u32,
    /// What the target lacks, if it cannot be asked.
    pub unsupported: Option<String>,
}

#[derive(Clone, Debug, Default)]
pub struct Ledger {
    pub tallies: BTreeMap<&'static str, Tally>,
    pub violations: Vec<Violation>,
    /// Hashes of the abstract states that the model has been in, each with the event that first led there.
    pub states: BTreeMap<u64, EventId>,
    event: EventId,
    faults: u32,
}

impl Ledger {
    /// Has `model` judge one event. `faults` has a bit for each kind that has fired so far.
    pub fn judge<F, N>(&mut self, model: &mut (impl Model<F, N> + ?Sized), entry: &Entry<F, N>, faults: u32) {
        (self.event, self.faults) = (entry.id, faults);
        model.observe(entry, self);
    }

    /// The rule's condition really arose, and the target kept the rule.
    pub fn held(&mut self, rule: &'static Rule) {
        let tally = self.tallies.entry(rule.id).or_default();
        tally.checks += 1;
        tally.under_faults |= self.faults;
    }

    /// The rule's condition arose, and the target broke it. See [`Violation::shape`].
    pub fn broke(&mut self, rule: &'static Rule, shape: &str, breach: impl FnOnce() -> Breach) {
        self.held(rule);
        if self.violation(rule.id, shape).is_none() {
            self.violations.push(Violation { rule, shape: shape.into(), breach: breach(), event: self.event });
        }
    }

    /// [`Ledger::held`] or [`Ledger::broke`]; returns `holds`.
    pub fn expect(&mut self, rule: &'static Rule, holds: bool, shape: &str, breach: impl FnOnce() -> Breach) -> bool {
        if holds {
            self.held(rule);
        } else {
            self.broke(rule, shape, breach);
        }
        holds
    }

    /// The target cannot be asked to do what the rule is about, because it lacks this.
    pub fn unsupported(&mut self, rule: &'static Rule, lacks: impl Into<String>) {
        self.tallies.entry(rule.id).or_default().unsupported = Some(lacks.into());
    }

    /// The target has done none of its work. If it has broken a MUST rule, it has kept the others only by doing
    /// nothing, so their checks are taken back.
    pub fn found_idle(&mut self) {
        if self.violations.iter().any(|seen| seen.rule.level == Level::Must) {
            let is_broken = |id: &str| self.violations.iter().any(|seen| seen.rule.id == id);
            let kept = self.tallies.iter_mut().filter(|(id, _)| !is_broken(id));
            kept.for_each(|(_, tally)| (tally.checks, tally.under_faults) = (0, 0));
        }
    }

    /// Marks an abstract state, so that the search keeps cases that reach a new one. Keep it coarse: a few flags
    /// and small counts, no ids or times.
    pub fn reach(&mut self, state: impl Hash) {
        self.states.entry(stable_hash(&state)).or_insert(self.event);
    }

    pub fn violation(&self, rule: &str, shape: &str) -> Option<&Violation> {
        self.violations.iter().find(|seen| seen.rule.id == rule && seen.shape == shape)
    }
}
