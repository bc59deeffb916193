//! One concrete run, as plain data.

use std::fmt;

use lockstride_models::{Fault, Time};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

/// Replays and shrinks without the scenario that it was drawn from.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Case {
    pub suite: String,
    /// Where it came from, for people.
    pub scenario: String,
    /// The role that it judges.
    pub role: String,
    /// Seeds latencies, and the randomness of real programs.
    pub seed: u64,
    /// In the sandbox, the seed also picks the start time and which ready thread runs next.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub vary_schedule: bool,
    /// Each process of the target starts as a copy of one that has had its warm-up, if the target has one.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub warm_start: bool,
    /// When the faults end. The run goes on until the target has made its progress.
    pub duration: Time,
    pub topology: Map<String, Value>,
    pub steps: Vec<Step>,
}

const PEER: &str = "peer";

impl Case {
    /// The name of the second real target that takes part.
    pub fn peer(&self) -> Option<&str> {
        self.topology.get(PEER)?.as_str()
    }

    pub fn with_peer(mut self, name: &str) -> Case {
        self.topology.insert(PEER.into(), name.into());
        self
    }
}

/// One fault, or one operation of the suite.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Step {
    /// When it happens or, with `on`, when it starts to wait.
    #[serde(default)]
    pub at: Time,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub on: Option<Trigger>,
    #[serde(rename = "do")]
    pub action: String,
    #[serde(flatten)]
    pub fields: Map<String, Value>,
}

/// The event that a step waits for.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Trigger {
    /// A kind of request, when it is sent; that kind with `-answer` added, when its answer arrives; or a kind of note.
    pub event: String,
    /// Counting from 1.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub nth: Option<u32>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub after: Option<Time>,
}

impl Step {
    /// Whether the engine injects it, and not the suite's world.
    pub fn is_fault(&self) -> bool {
        Fault::KINDS.contains(&self.action.as_str())
    }
}

impl fmt::Display for Step {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "{:>9}  {}", self.at, self.action)?;
        for (key, value) in &self.fields {
            match value {
                Value::String(text) => write!(f, " {key}={text}")?,
                other => write!(f, " {key}={other}")?,
            }
        }
        if let Some(Trigger { event, nth, after }) = &self.on {
            write!(f, ", {} after {event} number {}", after.unwrap_or_default(), nth.unwrap_or(1))?;
        }
        Ok(())
    }
}
