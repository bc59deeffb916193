//! What one run gives.

use std::collections::BTreeMap;
use std::sync::Arc;

use lockstride_models::{Entry, Event, EventId, Ledger, Line, Misconduct, Model, Time};
use serde_json::Value;

use crate::host::{HostError, HostReport};
use crate::{Case, Gist, Protocol};

#[derive(Clone)]
pub struct Outcome {
    pub ending: Ending,
    pub ledger: Ledger,
    pub history: Arc<dyn History>,
    /// Of the whole history.
    pub hash: u64,
    pub elapsed: Time,
    /// How many faults of each kind had an effect.
    pub faults_fired: BTreeMap<&'static str, u64>,
    pub host: HostReport,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Ending {
    Finished,
    /// The case needs what the target lacks, or what the host cannot do.
    Unsupported(String),
    /// The case needs a program that this machine lacks.
    Skipped(String),
    Target(Misconduct, String),
    Harness(String),
    Interrupted,
}

impl From<HostError> for Ending {
    fn from(error: HostError) -> Ending {
        match error {
            HostError::Target(misconduct, details) => Ending::Target(misconduct, details),
            HostError::Harness(message) => Ending::Harness(message),
            HostError::Interrupted => Ending::Interrupted,
        }
    }
}

impl Outcome {
    /// Of a run that never began.
    pub fn not_run(ending: Ending) -> Outcome {
        Outcome {
            ending,
            ledger: Ledger::default(),
            history: Arc::new(Nothing),
            hash: 0,
            elapsed: Time::ZERO,
            faults_fired: BTreeMap::new(),
            host: HostReport::default(),
        }
    }
}

/// A run's events, whatever its suite. Text is made only when asked for.
pub trait History: Send + Sync {
    fn line(&self, id: EventId) -> Option<Line>;
    /// Whether a fault begins there.
    fn is_fault(&self, id: EventId) -> bool;
    /// The whole event, with its decoded frame.
    fn detail(&self, id: EventId) -> Value;
    fn gist(&self, id: EventId) -> Option<Gist<'_>>;
    /// Has a new model judge these events of `case`, with no world running. It shows what checking alone costs.
    fn judge_again(&self, _case: &Case) -> Result<Ledger, String> {
        Err("the run has no history".into())
    }
}

impl dyn History {
    pub fn lines(&self) -> impl Iterator<Item = Line> {
        (0..).map_while(|id| self.line(id))
    }

    pub fn gists(&self) -> impl Iterator<Item = Gist<'_>> {
        (0..).map_while(|id| self.gist(id))
    }
}

struct Nothing;

impl History for Nothing {
    fn line(&self, _: EventId) -> Option<Line> {
        None
    }

    fn is_fault(&self, _: EventId) -> bool {
        false
    }

    fn detail(&self, _: EventId) -> Value {
        Value::Null
    }

    fn gist(&self, _: EventId) -> Option<Gist<'_>> {
        None
    }
}

/// Makes the model for a case on virtual time.
pub(crate) type NewModel<P> =
    fn(&Case) -> Result<Box<dyn Model<<P as Protocol>::Frame, <P as Protocol>::Note>>, String>;

pub(crate) struct Entries<P: Protocol>(pub Vec<Entry<P::Frame, P::Note>>, pub NewModel<P>);

impl<P: Protocol> History for Entries<P> {
    fn line(&self, id: EventId) -> Option<Line> {
        self.0.get(id as usize).map(Entry::line)
    }

    fn is_fault(&self, id: EventId) -> bool {
        self.0.get(id as usize).is_some_and(|entry| matches!(entry.event, Event::Fault(..)))
    }

    fn detail(&self, id: EventId) -> Value {
        serde_json::to_value(self.0.get(id as usize).map(|entry| &entry.event)).unwrap_or_default()
    }

    fn gist(&self, id: EventId) -> Option<Gist<'_>> {
        self.0.get(id as usize).map(Gist::of::<P>)
    }

    fn judge_again(&self, case: &Case) -> Result<Ledger, String> {
        let (mut model, mut ledger) = (self.1(case)?, Ledger::default());
        self.0.iter().for_each(|entry| ledger.judge(&mut *model, entry, 0));
        Ok(ledger)
    }
}
