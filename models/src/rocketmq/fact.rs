//! What the simulated cluster knows and the wire does not show. A real cluster gives none of these.

use std::fmt;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::{Message, Name, Queue, StoredOffset};
use crate::{ConnId, NodeName, Note, Time};

#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Fact {
    /// A master added a record to its log. A delayed one lies in the schedule topic, and is stored again when due.
    Stored { node: NodeName, message: Arc<Message>, cause: Cause },
    /// These records of `node` are gone, by a promotion or a truncation, and their offsets will be used again.
    TailLost { node: NodeName, messages: Arc<[Arc<Message>]> },
    /// The messages below `min_offset` are gone.
    Trimmed { node: NodeName, queue: Queue, min_offset: i64 },
    /// The locks that `node` granted keep nobody out any more: it went down, or is no longer the master.
    LocksLost { node: NodeName },
    /// `node` is now the master of its broker name.
    MasterChanged { node: NodeName, previous: NodeName },
    /// A step, a crash or a promotion changed these stored offsets of the master. -1 means that none is stored.
    OffsetsSet { node: NodeName, offsets: Arc<[StoredOffset]> },
    /// A client that exists only in the brokers' tables joined a group or left it.
    MadeUpMember { group: Name, client: Name, joined: bool },
    /// Such a client holds a lock until this time.
    MadeUpLock { node: NodeName, group: Name, client: Name, queue: Queue, until: Time },
}

/// Why a message was stored.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Cause {
    /// A step of the scenario put it there.
    Step,
    /// The send or send-back with this id on this connection.
    Request { conn: ConnId, id: i32 },
    /// The delay of the record at this physical offset ran out.
    Release { scheduled_at: i64 },
}

impl Note for Fact {
    fn kind(&self) -> &'static str {
        match self {
            Fact::Stored { .. } => "stored",
            Fact::TailLost { .. } => "tail-lost",
            Fact::Trimmed { .. } => "trimmed",
            Fact::LocksLost { .. } => "locks-lost",
            Fact::MasterChanged { .. } => "master-changed",
            Fact::OffsetsSet { .. } => "offsets-set",
            Fact::MadeUpMember { .. } => "made-up-member",
            Fact::MadeUpLock { .. } => "made-up-lock",
        }
    }

    fn node(&self) -> NodeName {
        match *self {
            Fact::Stored { node, .. }
            | Fact::TailLost { node, .. }
            | Fact::Trimmed { node, .. }
            | Fact::LocksLost { node }
            | Fact::MasterChanged { node, .. }
            | Fact::OffsetsSet { node, .. }
            | Fact::MadeUpLock { node, .. } => node,
            Fact::MadeUpMember { .. } => NodeName::HARNESS,
        }
    }
}

impl fmt::Display for Fact {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let stored = |message: &Message| format!("{} offset {}", message.queue, message.queue_offset);
        match self {
            Fact::Stored { message, .. } => write!(f, "stores {}, count {}", stored(message), message.reconsume_times),
            Fact::TailLost { messages, .. } => {
                write!(f, "loses {}", super::display::list(messages.iter().map(|message| stored(message))))
            }
            Fact::Trimmed { queue, min_offset, .. } => write!(f, "deletes {queue} below {min_offset}"),
            Fact::LocksLost { .. } => f.write_str("loses its locks"),
            Fact::MasterChanged { previous, .. } => write!(f, "takes over from {previous}"),
            Fact::OffsetsSet { offsets, .. } => write!(f, "now has offsets {}", super::display::list(offsets.iter())),
            Fact::MadeUpMember { group, client, joined } => {
                write!(f, "made-up member {client} {} {group}", if *joined { "joins" } else { "leaves" })
            }
            Fact::MadeUpLock { client, queue, until, .. } => write!(f, "made-up {client} holds {queue} until {until}"),
        }
    }
}
