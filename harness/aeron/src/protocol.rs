//! What simulated nodes send each other. Real ones speak Aeron over UDP, which no link carries.

use std::fmt;
use std::net::{Ipv4Addr, SocketAddrV4};

use bytes::Bytes;
use lockstride_engine::{Label, NoCodec, Protocol, Role};
use lockstride_models::journal_ordering::history::{NODES, Note};
use lockstride_models::{NodeName, Time};
use serde::Serialize;

use crate::cluster::LogEntry;

pub struct Journaling;

#[derive(Clone, Debug, Hash, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum Frame {
    /// A candidate asks for a vote, and gives the last term and the length of its log.
    Canvass {
        term: u64,
        log: (u64, usize),
    },
    Vote {
        term: u64,
    },
    /// `entries` follow a log with this last term and length.
    Append {
        term: u64,
        after: (u64, usize),
        entries: Vec<LogEntry>,
        committed: usize,
    },
    /// The first `length` entries are the leader's. Unless `fitted`, it must send the others again.
    Appended {
        term: u64,
        length: usize,
        fitted: bool,
    },

    /// Also shows that the archive is alive.
    List,
    /// How many recordings there are. The last is active.
    Listed(usize),
    Replay(usize),
    Messages(Vec<Bytes>),
    /// The recording has stopped, and all of it has been sent.
    EndOfStream,
}

pub enum Timer {
    Election,
    /// The writer moves messages from the ring to the archive.
    Flush,
    StallEnds(NodeName),
    Orders {
        left: u32,
        gap: Time,
    },
    /// After the faults, the world sees whether the run can end.
    Settle,
    Reader,
    Consumer,
    /// A real program's turn to start.
    Launch(NodeName),
    /// Real nodes have had their time to form a cluster.
    WarmedUp,
}

pub fn member(node: NodeName) -> Option<usize> {
    NODES.iter().position(|name| *name == node)
}

pub fn address(member: usize) -> SocketAddrV4 {
    SocketAddrV4::new(Ipv4Addr::LOCALHOST, 9000 + 100 * member as u16)
}

impl Protocol for Journaling {
    type Frame = Frame;
    type Note = Note;
    type Timer = Timer;
    type Codec = NoCodec;

    const REQUESTS: &[&str] = &["canvass", "append", "list", "replay"];
    const NOTES: &[&str] = Note::KINDS;

    fn label(frame: &Frame) -> Label<'_> {
        let (kind, role) = match frame {
            Frame::Canvass { .. } => ("canvass", Role::OneWay),
            Frame::Append { .. } => ("append", Role::OneWay),
            Frame::List => ("list", Role::OneWay),
            Frame::Replay(_) => ("replay", Role::OneWay),
            _ => ("", Role::Other),
        };
        Label { kind, subject: "", role }
    }

    fn error_answer(_: &Frame, _: i32) -> Option<Frame> {
        None
    }
}

impl fmt::Display for Frame {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Frame::Canvass { term, .. } => write!(f, "stands for term {term}"),
            Frame::Vote { term } => write!(f, "votes in term {term}"),
            Frame::Append { term, after: (_, length), entries, committed } => {
                write!(f, "term {term}: append {} after {length}; {committed} committed", entries.len())
            }
            Frame::Appended { length, fitted: true, .. } => write!(f, "has {length}"),
            Frame::Appended { length, fitted: false, .. } => write!(f, "needs the log from {length}"),
            Frame::List => f.write_str("list the recordings"),
            Frame::Listed(count) => write!(f, "{count} recordings"),
            Frame::Replay(recording) => write!(f, "replay recording {recording}"),
            Frame::Messages(messages) => write!(f, "{} messages", messages.len()),
            Frame::EndOfStream => f.write_str("end of the recording"),
        }
    }
}
