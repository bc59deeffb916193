//! The states of a job, and sets of them.

use std::fmt;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// In the order of their bits, lowest first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum State {
    Available,
    Cancelled,
    Completed,
    Discarded,
    Pending,
    Retryable,
    Running,
    Scheduled,
}

impl State {
    pub const ALL: [State; 8] = {
        use State::*;
        [Available, Cancelled, Completed, Discarded, Pending, Retryable, Running, Scheduled]
    };

    pub fn name(self) -> &'static str {
        ["available", "cancelled", "completed", "discarded", "pending", "retryable", "running", "scheduled"]
            [self as usize]
    }

    pub fn named(name: &str) -> Option<State> {
        State::ALL.into_iter().find(|state| state.name() == name)
    }

    /// Whether a row in this state must have `finalized_at`.
    pub fn is_final(self) -> bool {
        matches!(self, State::Cancelled | State::Completed | State::Discarded)
    }
}

impl fmt::Display for State {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(self.name())
    }
}

/// The column `unique_states`, read as a binary number.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Mask(pub u8);

impl Mask {
    pub fn has(self, state: State) -> bool {
        self.0 & 1 << state as u8 != 0
    }
}

impl FromIterator<State> for Mask {
    fn from_iter<I: IntoIterator<Item = State>>(states: I) -> Mask {
        Mask(states.into_iter().fold(0, |bits, state| bits | 1 << state as u8))
    }
}

impl fmt::Display for Mask {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "{:08b}", self.0)
    }
}
