//! The faults that a run can inject, as plain data.

use std::fmt;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use smol_str::SmolStr;

use crate::{NodeName, Time};

/// The links between two nodes or families of nodes. An absent end stands for every node.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case", deny_unknown_fields)]
pub struct Links {
    pub from: Option<NodeName>,
    pub to: Option<NodeName>,
    /// Only what travels from `from` to `to`.
    #[serde(default)]
    pub one_way: bool,
}

impl Links {
    pub fn carries(&self, sender: NodeName, receiver: NodeName) -> bool {
        let leads = |a, b| self.from.is_none_or(|from| from.selects(a)) && self.to.is_none_or(|to| to.selects(b));
        leads(sender, receiver) || !self.one_way && leads(receiver, sender)
    }
}

/// Which requests a protocol fault strikes.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case", deny_unknown_fields)]
pub struct Requests {
    /// The kind of request, such as `lock`. Absent for all kinds.
    pub request: Option<SmolStr>,
    /// What the request's subject starts with. For RocketMQ that is its topic.
    pub subject: Option<SmolStr>,
    pub from: Option<NodeName>,
    pub to: Option<NodeName>,
    /// The first one struck, counting from 1 when the fault begins.
    pub nth: Option<u32>,
    /// How many in a row. Absent means one or, if the fault is given a length, all.
    pub times: Option<u32>,
}

impl Requests {
    pub fn matches(&self, kind: &str, subject: &str, sender: NodeName, receiver: NodeName) -> bool {
        self.request.as_ref().is_none_or(|request| request == kind)
            && self.subject.as_ref().is_none_or(|start| subject.starts_with(start.as_str()))
            && self.from.is_none_or(|from| from.selects(sender))
            && self.to.is_none_or(|to| to.selects(receiver))
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Fault {
    /// Frames take this much longer.
    Delay(Links, Time),
    /// Frames reach a real program's socket in pieces.
    Split(Links),
    /// Frames are gathered for this long, and arrive together.
    Join(Links, Time),
    /// The open connections carry nothing; new ones work.
    Stall(Links),
    /// The open connections are reset, and what they held is lost.
    Reset(Links),
    /// The listening end loses its connections. The other end is not told until the fault ends.
    HalfOpen(Links),
    /// New connections are refused.
    Refuse(Links),
    /// Nothing gets through, and all that was sent arrives afterwards.
    Partition(Links),
    /// This percentage of frames is dropped. Only on a transport that allows it, as are the next two.
    Lose(Links, u8),
    Duplicate(Links, u8),
    /// Each frame is late by up to this much, and may be overtaken.
    Reorder(Links, Time),
    /// The node dies with no warning, and starts again when the fault ends.
    Crash(NodeName),
    /// The node stops cleanly, and starts again when the fault ends.
    Restart(NodeName),
    Pause(NodeName),
    /// The replica takes over from its master, perhaps without the newest writes.
    Promote {
        node: NodeName,
        lose_tail: bool,
    },
    /// The directory goes on giving the routes that it has now.
    StaleRoute,
    /// The request is answered with this code, and never reaches its server.
    Error(Requests, i32),
    LoseRequest(Requests),
    LoseAnswer(Requests),
    /// The answer is this late. Other frames overtake it, as if the server were slow.
    DelayAnswer(Requests, Time),
}

impl Fault {
    /// The names that scenario files use.
    pub const KINDS: [&'static str; 20] = [
        "delay",
        "split",
        "join",
        "stall",
        "reset",
        "half-open",
        "refuse",
        "partition",
        "lose",
        "duplicate",
        "reorder",
        "crash",
        "restart",
        "pause",
        "promote",
        "stale-route",
        "error",
        "lose-request",
        "lose-answer",
        "delay-answer",
    ];

    /// Its place in [`Fault::KINDS`].
    pub fn index(&self) -> usize {
        match self {
            Fault::Delay(..) => 0,
            Fault::Split(_) => 1,
            Fault::Join(..) => 2,
            Fault::Stall(_) => 3,
            Fault::Reset(_) => 4,
            Fault::HalfOpen(_) => 5,
            Fault::Refuse(_) => 6,
            Fault::Partition(_) => 7,
            Fault::Lose(..) => 8,
            Fault::Duplicate(..) => 9,
            Fault::Reorder(..) => 10,
            Fault::Crash(_) => 11,
            Fault::Restart(_) => 12,
            Fault::Pause(_) => 13,
            Fault::Promote { .. } => 14,
            Fault::StaleRoute => 15,
            Fault::Error(..) => 16,
            Fault::LoseRequest(_) => 17,
            Fault::LoseAnswer(_) => 18,
            Fault::DelayAnswer(..) => 19,
        }
    }

    pub fn kind(&self) -> &'static str {
        Fault::KINDS[self.index()]
    }

    pub fn links(&self) -> Option<&Links> {
        use Fault::*;
        match self {
            Delay(links, _) | Join(links, _) | Reorder(links, _) | Lose(links, _) | Duplicate(links, _) => Some(links),
            Split(links) | Stall(links) | Reset(links) | HalfOpen(links) | Refuse(links) | Partition(links) => {
                Some(links)
            }
            _ => None,
        }
    }

    pub fn requests(&self) -> Option<&Requests> {
        use Fault::*;
        match self {
            Error(requests, _) | LoseRequest(requests) | LoseAnswer(requests) | DelayAnswer(requests, _) => {
                Some(requests)
            }
            _ => None,
        }
    }

    pub fn node(&self) -> Option<NodeName> {
        match *self {
            Fault::Crash(node) | Fault::Restart(node) | Fault::Pause(node) | Fault::Promote { node, .. } => Some(node),
            _ => None,
        }
    }
}

fn or_all(node: &Option<NodeName>) -> &str {
    node.as_ref().map_or("all", NodeName::as_str)
}

impl fmt::Display for Fault {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(self.kind())?;
        if let Some(node) = self.node() {
            write!(f, " {node}")?;
        }
        if let Some(Links { from, to, one_way }) = self.links() {
            write!(f, " {} {} {}", or_all(from), if *one_way { "->" } else { "<->" }, or_all(to))?;
        }
        if let Some(Requests { request, subject, from, to, nth, times }) = self.requests() {
            write!(f, " on {}", request.as_deref().unwrap_or("any request"))?;
            subject.iter().try_for_each(|subject| write!(f, " {subject}"))?;
            from.iter().try_for_each(|from| write!(f, " from {from}"))?;
            to.iter().try_for_each(|to| write!(f, " to {to}"))?;
            nth.iter().try_for_each(|nth| write!(f, ", from number {nth}"))?;
            times.iter().try_for_each(|times| write!(f, ", {times} in a row"))?;
        }
        match self {
            Fault::Delay(_, by) | Fault::Join(_, by) | Fault::Reorder(_, by) | Fault::DelayAnswer(_, by) => {
                write!(f, ", by {by}")
            }
            Fault::Lose(_, percent) | Fault::Duplicate(_, percent) => write!(f, ", {percent}%"),
            Fault::Error(_, code) => write!(f, ": code {code}"),
            Fault::Promote { lose_tail: true, .. } => f.write_str(", losing the tail"),
            _ => Ok(()),
        }
    }
}
