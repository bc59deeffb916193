//! The writer's rules that recordings show by themselves: JO-1, 5, 6, 8, 9, 12, 15 and 16.
//!
//! All recordings of all nodes are read side by side, once, in the order of `egressSeq`. Only the state of each order
//! is remembered, and the entries of one group where recordings begin or differ.

mod cursor;
mod digest;
mod flaws;
mod group;
mod merge;
mod order_table;
mod orders;
mod part;
mod seams;
mod sprint;
mod tape;

use std::fmt;

use serde::{Deserialize, Serialize};

pub use flaws::{Flaw, Flaws, Occurrence};
pub use orders::TRADE_AFTER_REJECTED;
pub use part::Part;
pub use seams::HOLE_BEFORE_PURGED_HEAD;
pub use tape::{Tape, TapeReader};

use super::codec::Header;
use crate::NodeName;

/// One recording, read from its start.
pub trait Recording {
    fn origin(&self) -> Origin;
    fn advance(&mut self) -> Next;
    /// The message that `advance` has reached.
    fn message(&self) -> &[u8];
    fn position(&self) -> i64;
    /// Some of the next messages, with their positions: those that are at hand, and have nothing to report.
    fn upcoming(&self) -> impl Iterator<Item = (i64, &[u8])>;
    /// Goes past this many of the upcoming messages, the last of which is at `position`. `advance` is called next.
    fn skip(&mut self, messages: usize, position: i64);
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Next {
    Message,
    /// Part of the recording cannot be read. That has been reported, so what is missing there is no further fault.
    Damage,
    End,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Origin {
    pub node: NodeName,
    pub recording: i64,
    /// Retention has removed its first entries.
    pub purged: bool,
    /// It has entries from before the range that is read.
    pub reaches_back: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct Place {
    pub node: NodeName,
    pub recording: i64,
    pub position: i64,
}

/// An entry, by which a range begins or ends.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Mark {
    pub place: Place,
    pub egress_seq: i64,
    pub timestamp: i64,
}

#[derive(Clone, Debug, Default)]
pub struct Audit {
    pub flaws: Flaws,
    /// In the order in which their recordings were given.
    pub nodes: Vec<NodeSummary>,
    pub shared: Shared,
}

/// The entries that every node has.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Shared {
    pub entries: u64,
    pub first_egress_seq: i64,
    pub last_egress_seq: i64,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct NodeSummary {
    pub node: NodeName,
    /// Without those that a replay repeats.
    pub entries: u64,
    pub range: Option<(Mark, Mark)>,
    /// How many entries other nodes have after its last.
    pub behind: u64,
    /// The lowest and highest `tradeId`.
    pub trades: Option<(i64, i64)>,
    /// Of this node's bytes for the shared entries, in their order.
    pub digest: u64,
    pub unjudged: Unjudged,
}

/// What a node's recordings leave open.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Unjudged {
    /// Messages of another schema or template.
    pub foreign: u64,
    pub first_foreign: Option<(Place, Header)>,
    /// How many of those come after the node's last entry.
    pub foreign_tail: u64,
    /// Entries of a later version, of which the known fields were read.
    pub extended: u64,
    /// Places where a recording follows another with no overlap and no other node to compare. A lost terminal would
    /// not show there.
    pub blind_seams: u64,
    /// Orders that traded after a CANCELLED or REJECTED which may have come before they existed.
    pub early_terminals: u64,
}

/// Each node's recordings must come in the order of their ids.
pub fn audit<R: Recording>(recordings: impl IntoIterator<Item = R>) -> Audit {
    Part::read(recordings).judge()
}

impl Shared {
    fn extend(&mut self, later: Shared) {
        if self.entries == 0 {
            *self = if later.entries > 0 { later } else { *self };
        } else if later.entries > 0 {
            (self.entries, self.last_egress_seq) = (self.entries + later.entries, later.last_egress_seq);
        }
    }
}

impl Origin {
    pub fn at(&self, position: i64) -> Place {
        Place { node: self.node, recording: self.recording, position }
    }
}

impl fmt::Display for Place {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "{}, recording {}, position {}", self.node, self.recording, self.position)
    }
}
