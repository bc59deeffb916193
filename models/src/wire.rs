//! What a history keeps of a message to or from a real PostgreSQL, Redis or NATS server.

use std::fmt;

use serde::{Deserialize, Deserializer, Serialize, de};
use smol_str::SmolStr;

/// The kinds of request of all three products.
pub const REQUESTS: &[&str] = &[
    "startup",
    "password",
    "query",
    "parse",
    "bind",
    "describe",
    "execute",
    "close",
    "flush",
    "sync",
    "terminate",
    "begin",
    "commit",
    "rollback",
    "listen",
    "unlisten",
    "command",
    "subscribe",
    "unsubscribe",
    "publish",
    "connect",
    "ping",
];

/// One of [`REQUESTS`], or empty.
pub type Kind = &'static str;

/// One protocol message, without its bytes: those hold passwords and process ids.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Message {
    /// The kind of request; for an answer, that of its request. Empty for any other message.
    #[serde(deserialize_with = "known_kind")]
    pub kind: Kind,
    /// The start of what it says, such as a statement or a channel.
    pub subject: SmolStr,
    pub length: u32,
    pub turn: Turn,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Turn {
    /// Requests are numbered on each connection.
    Request(u32),
    OneWay,
    /// The first message of the answer to that request.
    Answer(u32),
    /// The rest of an answer, what a server sends unasked, or replication.
    Other,
}

fn known_kind<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Kind, D::Error> {
    let kind = SmolStr::deserialize(deserializer)?;
    let known = REQUESTS.iter().copied().chain([""]).find(|known| *known == kind);
    known.ok_or_else(|| de::Error::unknown_variant(&kind, REQUESTS))
}

impl fmt::Display for Message {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let Message { kind, subject, length, turn } = self;
        match turn {
            Turn::Request(_) | Turn::OneWay if subject.is_empty() => f.write_str(kind),
            Turn::Request(_) | Turn::OneWay => write!(f, "{kind}: {subject}"),
            Turn::Answer(_) => write!(f, "answer to {kind}: {subject}"),
            Turn::Other => f.write_str(subject),
        }?;
        write!(f, " ({length} B)")
    }
}
