//! The events of the suite's histories, apart from frames and faults.

use std::fmt;
use std::hash::{Hash, Hasher};

use bytes::Bytes;
use serde::{Serialize, Serializer};

use super::{Applied, CONSUMER, Command, Instruction, LOAD, Position, READER, State};
use crate::NodeName;
use crate::journal_ordering::audit::Flaws;
use crate::journal_ordering::{JournalEntry, codec};

#[derive(Clone, Debug, Hash, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum Note {
    /// The nodes run an engine of their own, so only their archives can be judged.
    OwnEngine,
    Submitted(Command),
    /// The load has heard that the command with this id was carried out.
    Acknowledged(i64),
    /// The node has started, and its first recording is open.
    Ready(NodeName),
    Leads(NodeName),
    Applied(NodeName, Applied),
    /// At this position of the log.
    Snapshotted(NodeName, i64),
    Stalled(NodeName, bool),
    /// The node's publication has closed, and it has opened another.
    Reconnected(NodeName),
    /// Retention has run with this watermark.
    Purged(NodeName, i64),
    /// The node's archive at the end of the run.
    Archived(NodeName, Vec<Recorded>),
    /// What the archives show by themselves. It comes after the last `Archived`.
    Audited(Findings),

    /// The journal's next message, when the first node writes it.
    Journaled(Bytes),
    /// The reader has asked for the consumer's position.
    Epoch(Position),
    /// The consumer has taken this from the reader.
    Forwarded(JournalEntry),
    Disconnected,
    /// After a crash, the consumer will be back where it is now.
    ConsumerSnapshotted,

    Instructed(Instruction),
    /// The consumer's answer to the last instruction.
    Answered(Result<State, String>),
}

#[derive(Clone, Debug, Hash, Serialize)]
pub struct Recorded {
    pub id: i64,
    pub start: i64,
    pub entries: Vec<JournalEntry>,
}

#[derive(Clone, Debug)]
pub struct Findings(pub Flaws);

impl Findings {
    fn shapes(&self) -> Vec<(&str, &str)> {
        self.0.found.iter().map(|flaw| (flaw.rule.id, flaw.shape)).collect()
    }
}

impl Hash for Findings {
    fn hash<H: Hasher>(&self, state: &mut H) {
        self.shapes().hash(state);
    }
}

impl Serialize for Findings {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        self.shapes().serialize(serializer)
    }
}

impl Note {
    /// Those that a step may wait for.
    pub const KINDS: &[&str] = &["acknowledged", "leads", "applied", "snapshotted", "epoch", "forwarded", "answered"];
}

impl crate::Note for Note {
    fn kind(&self) -> &'static str {
        match self {
            Note::Acknowledged(_) => "acknowledged",
            Note::Leads(_) => "leads",
            Note::Applied(..) => "applied",
            Note::Snapshotted(..) => "snapshotted",
            Note::Epoch(_) => "epoch",
            Note::Forwarded(_) => "forwarded",
            Note::Answered(_) => "answered",
            _ => "other",
        }
    }

    fn node(&self) -> NodeName {
        use Note::*;
        match *self {
            OwnEngine | Audited(_) | Journaled(_) | Instructed(_) => NodeName::HARNESS,
            Submitted(_) | Acknowledged(_) => LOAD,
            Ready(node) | Leads(node) | Reconnected(node) => node,
            Applied(node, _) | Snapshotted(node, _) | Stalled(node, _) | Purged(node, _) | Archived(node, _) => node,
            Epoch(_) | Forwarded(_) => READER,
            Disconnected | ConsumerSnapshotted | Answered(_) => CONSUMER,
        }
    }
}

impl fmt::Display for Note {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Note::OwnEngine => f.write_str("the nodes run an engine of their own"),
            Note::Submitted(command) => write!(f, "submits {command}"),
            Note::Acknowledged(id) => write!(f, "hears that command {id} is done"),
            Note::Ready(_) => f.write_str("has opened its journal"),
            Note::Leads(_) => f.write_str("becomes the leader"),
            Note::Applied(_, Applied { position, command, .. }) => write!(f, "applies, at {position}, {command}"),
            Note::Snapshotted(_, position) => write!(f, "takes a snapshot at {position}"),
            Note::Stalled(_, true) => f.write_str("its archive stalls"),
            Note::Stalled(_, false) => f.write_str("its archive goes on"),
            Note::Reconnected(_) => f.write_str("replaces its publication"),
            Note::Purged(_, watermark) => write!(f, "purges with the watermark {watermark}"),
            Note::Archived(_, recordings) => {
                f.write_str("its archive has")?;
                recordings.iter().try_for_each(|recording| write!(f, " {recording}"))
            }
            Note::Audited(_) => f.write_str("checks the archives"),
            Note::Journaled(message) => match codec::decode(message) {
                Ok(decoded) => write!(f, "the journal gets {}", decoded.entry),
                Err(other) => write!(f, "the journal gets {other}"),
            },
            Note::Epoch(position) => write!(f, "begins an epoch at {position}"),
            Note::Forwarded(entry) => write!(f, "forwards {entry}"),
            Note::Disconnected => f.write_str("its connection to the reader breaks"),
            Note::ConsumerSnapshotted => f.write_str("takes a snapshot"),
            Note::Instructed(instruction) => instruction.fmt(f),
            Note::Answered(Ok(state)) => write!(f, "stands at {}", state.position),
            Note::Answered(Err(error)) => write!(f, "fails: {error}"),
        }
    }
}

impl fmt::Display for Recorded {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self.entries.first().zip(self.entries.last()) {
            Some((first, last)) => {
                write!(f, "[recording {}: seq {} to {}]", self.id, first.egress_seq(), last.egress_seq())
            }
            None => write!(f, "[recording {}: empty]", self.id),
        }
    }
}
