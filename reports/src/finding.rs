//! A broken rule, with all that a report needs to argue it.

use std::fmt;

use lockstride_models::journal_ordering::audit::Place;
use lockstride_models::{BreachKind, EventId, Line};
use serde::{Deserialize, Serialize};
use serde_json::Value;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Finding {
    pub rule: String,
    /// The circumstances. A rule has one finding for each.
    pub shape: String,
    pub kind: BreachKind,
    pub known: bool,
    /// In how many runs it showed.
    pub count: u64,
    pub expected: String,
    pub observed: String,
    pub scenario: String,
    pub seed: u64,
    /// The saved case, relative to the result's folder, as are `history` and `stderr`.
    pub case: String,
    pub steps: usize,
    pub steps_before_shrinking: usize,
    pub replay: Replay,
    /// Where the two runs of a `diverged` finding part.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub divergence: Option<String>,
    /// The command that replays it.
    #[serde(deserialize_with = "crate::command::vetted")]
    pub command: String,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub history: Option<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub stderr: Option<String>,
    /// The topology and the steps in words.
    pub script: Vec<String>,
    /// What the file at `case` holds.
    pub saved_case: Value,
    /// The events around the breach.
    pub events: Vec<ShownEvent>,
    /// The event at which the rule broke.
    pub broken_at: EventId,
    /// For a finding in a journal on disk, which has no steps and is not replayed.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub place: Option<Place>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct ShownEvent {
    #[serde(flatten)]
    pub line: Line,
    /// Whether the argument needs it. The others are its surroundings.
    pub evidence: bool,
    /// The decoded frame or note.
    #[serde(default, skip_serializing_if = "Value::is_null")]
    pub detail: Value,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Replay {
    /// A second run gave the same history.
    Replayed,
    Diverged,
    /// There is no claim of replay.
    RealTime,
    /// It has been run once: a difference, or a finding of a run that was stopped.
    NotChecked,
}

impl fmt::Display for Replay {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(match self {
            Replay::Replayed => "replayed exactly",
            Replay::Diverged => "a second run diverged",
            Replay::RealTime => "in real time, so it may not replay",
            Replay::NotChecked => "run once",
        })
    }
}
