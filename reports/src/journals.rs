//! What a check of journals on disk says besides its verdicts.

use serde::{Deserialize, Serialize};

use crate::Digest;
use crate::text::count;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Journals {
    pub nodes: Vec<NodeJournal>,
    /// The entries that all nodes have.
    pub shared: Option<Stretch>,
    /// True only for several nodes that share entries, differ in none, and leave no doubt.
    pub agree: bool,
    pub notes: Vec<String>,
    /// Why there is no full verdict.
    pub doubts: Vec<String>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct NodeJournal {
    pub name: String,
    pub folder: String,
    pub recordings: usize,
    /// Without the entries that a replay repeats.
    pub range: Option<Stretch>,
    /// The lowest and the highest `tradeId`.
    pub trades: Option<(i64, i64)>,
    /// Of its last entry, in milliseconds since 1970, and in words.
    pub last_timestamp: Option<(i64, String)>,
    /// How many entries the others have after its last.
    pub behind: u64,
    /// Of its own bytes for the shared entries.
    pub digest: Option<Digest>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Stretch {
    pub entries: u64,
    pub first_egress_seq: i64,
    pub last_egress_seq: i64,
}

impl std::fmt::Display for Stretch {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        let Stretch { entries, first_egress_seq, last_egress_seq } = self;
        let noun = if *entries == 1 { "entry" } else { "entries" };
        write!(f, "{entries} {noun}, egressSeq {first_egress_seq} to {last_egress_seq}")
    }
}

impl Journals {
    /// For two checks in one report. Neither compared its nodes with the other's.
    pub(crate) fn joined(mut self, other: Journals) -> Journals {
        self.nodes.extend(other.nodes);
        self.notes.extend(other.notes);
        self.doubts.extend(other.doubts);
        Journals { shared: None, agree: false, ..self }
    }

    /// In words, a line for each fact. A line that belongs to the one before is indented.
    pub fn lines(&self) -> Vec<String> {
        let mut lines = vec![];
        for node in &self.nodes {
            lines.push(format!("{}: {} in {}", node.name, count(node.recordings, "recording"), node.folder));
            let trades = node.trades.map(|(first, last)| format!(", trades {first} to {last}")).unwrap_or_default();
            let behind = if node.behind > 0 { format!("; {} behind", node.behind) } else { String::new() };
            lines.push(node.range.map_or("  no entry".into(), |range| format!("  {range}{trades}{behind}")));
            let digest = node.digest.map(|digest| format!("; digest of the shared range {digest}")).unwrap_or_default();
            lines.extend(
                node.last_timestamp.iter().map(|(millis, time)| format!("  last timestamp {millis} ({time}){digest}")),
            );
        }
        lines.push(match (self.nodes.len(), self.shared) {
            (1, _) => "one node, so there is no other to compare it with".into(),
            (_, None) => "shared range: none".into(),
            (nodes, Some(shared)) if self.agree => format!("the {nodes} nodes agree on their shared range: {shared}"),
            (_, Some(shared)) => format!("shared range: {shared}"),
        });
        lines.extend(self.notes.iter().map(|note| format!("note: {note}")));
        lines
    }
}
