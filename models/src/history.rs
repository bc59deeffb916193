//! What happened in a run, in order.

use std::fmt;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use crate::{Fault, NodeName, Time};

/// An event's place in its history.
pub type EventId = u32;

/// Connections are numbered in order of dialling.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct ConnId(pub u32);

/// One direction of a connection.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Hop {
    pub conn: ConnId,
    pub from: NodeName,
    pub to: NodeName,
}

/// How one end of a connection came to be closed.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Closing {
    /// The node closed it, or went down.
    Own,
    /// The peer's orderly close arrived.
    Peer,
    Reset,
    Refused,
}

/// How a tested program ended a run early.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Misconduct {
    Crash,
    Hang,
    Flood,
    /// Its stdout held something other than the adapter protocol.
    Junk,
    /// It loops without letting time pass.
    Spin,
    /// It sent bytes that are no frame of the protocol.
    Malformed,
    /// It dialled an address that it was not given.
    Stray,
}

impl fmt::Display for Misconduct {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(match self {
            Misconduct::Crash => "crashed",
            Misconduct::Hang => "hangs",
            Misconduct::Flood => "floods its output",
            Misconduct::Junk => "printed junk on stdout",
            Misconduct::Spin => "loops without letting time pass",
            Misconduct::Malformed => "sent a malformed frame",
            Misconduct::Stray => "dialled an address that it was not given",
        })
    }
}

/// `F` is the protocol's frame. `N` is the suite's note: anything else that a checker needs, such as a callback.
#[derive(Clone, Debug, Hash, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Event<F, N> {
    /// `hop.from` dials `hop.to`.
    Dialled(Hop),
    /// `hop.from`'s end is closed from now on. Each end has its own event.
    Closed(Hop, Closing),
    /// The frame left its sender. Later it is `Delivered`, `Intercepted` or `Lost`, unless the run ends first.
    Sent(Hop, Arc<F>),
    Delivered(Hop, Arc<F>),
    /// A fault answers this request in its server's place. The answer is then `Sent` like any other.
    Intercepted(Hop, Arc<F>),
    /// A fault dropped the frame, or its connection closed first.
    Lost(Hop, Arc<F>),
    /// A fault begins, to last this long or until the run heals.
    Fault(Fault, Option<Time>),
    Lifted(Fault),
    /// The node has crashed or stopped: its timers and connections are gone.
    Down(NodeName),
    /// The node is back, after `Down`.
    Up(NodeName),
    /// Every fault has ended and no step is left. The target must now make progress.
    Healed,
    Note(N),
    /// The last event of a run that the target cut short.
    Aborted(Misconduct),
    /// The last event of a whole run: obligations that are still open are broken.
    Finished,
}

#[derive(Clone, Debug, Hash, Serialize, Deserialize)]
pub struct Entry<F, N> {
    pub id: EventId,
    pub at: Time,
    pub event: Event<F, N>,
}

/// What reports need to know of a suite's note, besides its text.
pub trait Note: fmt::Display {
    /// A short kebab-case name, by which a step can wait for it.
    fn kind(&self) -> &'static str;
    /// Where it happened.
    fn node(&self) -> NodeName;
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum LineKind {
    Sent,
    Delivered,
    Lost,
    Connection,
    Fault,
    Note,
    End,
}

/// An event in words, for any suite.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Line {
    pub id: EventId,
    pub at: Time,
    pub kind: LineKind,
    /// The sender of a frame, or the node where something happened.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub node: Option<NodeName>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub peer: Option<NodeName>,
    pub text: String,
}

impl<F: fmt::Display, N: Note> Entry<F, N> {
    pub fn line(&self) -> Line {
        let between = |kind, hop: &Hop, text| (kind, Some(hop.from), Some(hop.to), text);
        let (kind, node, peer, text) = match &self.event {
            Event::Dialled(hop) => between(LineKind::Connection, hop, "connects".into()),
            Event::Closed(hop, how) => {
                let text = match how {
                    Closing::Own => "closes the connection",
                    Closing::Peer => "finds the connection closed",
                    Closing::Reset => "finds the connection reset",
                    Closing::Refused => "finds the connection refused",
                };
                between(LineKind::Connection, hop, text.into())
            }
            Event::Sent(hop, frame) => between(LineKind::Sent, hop, frame.to_string()),
            Event::Delivered(hop, frame) => between(LineKind::Delivered, hop, frame.to_string()),
            Event::Intercepted(hop, frame) => between(LineKind::Lost, hop, format!("answered by a fault: {frame}")),
            Event::Lost(hop, frame) => between(LineKind::Lost, hop, format!("lost: {frame}")),
            Event::Fault(fault, Some(length)) => (LineKind::Fault, None, None, format!("{fault}, for {length}")),
            Event::Fault(fault, None) => (LineKind::Fault, None, None, fault.to_string()),
            Event::Lifted(fault) => (LineKind::Fault, None, None, format!("end of {fault}")),
            Event::Down(node) => (LineKind::Note, Some(*node), None, "is down".into()),
            Event::Up(node) => (LineKind::Note, Some(*node), None, "starts again".into()),
            Event::Healed => (LineKind::End, None, None, "no more faults".into()),
            Event::Note(note) => (LineKind::Note, Some(note.node()), None, note.to_string()),
            Event::Aborted(how) => (LineKind::End, None, None, format!("the target {how}")),
            Event::Finished => (LineKind::End, None, None, "the run ends".into()),
        };
        Line { id: self.id, at: self.at, kind, node, peer, text }
    }
}
