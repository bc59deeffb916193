//! What a history keeps of a message to or from a real PostgreSQL, Redis or NATS server.

use std::fmt;

use serde::Serialize;
use smol_str::SmolStr;

/// One protocol message, without its bytes: those hold passwords and process ids.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize)]
pub struct Message {
    /// The kind of request; for an answer, that of its request. Empty for any other message.
    pub kind: &'static str,
    /// The start of what it says, such as a statement or a channel.
    pub subject: SmolStr,
    pub length: u32,
    pub turn: Turn,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize)]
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
