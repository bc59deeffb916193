//! What a RocketMQ history holds besides frames: the life of each consumer, its listener's calls, and the cluster's facts.

use std::collections::BTreeMap;
use std::fmt;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::adapter::{Delivery, Feature, Listener, Reply, Start};
use super::display::list;
use super::{Fact, Name};
use crate::NodeName;

/// Calls are numbered from 1 through a whole run, whichever consumer makes them.
pub type CallId = u32;

/// A consumer's node, such as `c1`, may run several processes in turn. Each begins with [`Note::Starting`] and ends
/// with [`crate::Event::Down`], which follows [`Note::Stopped`] unless it crashed.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Note {
    /// A new process is told to start its consumer. It has sent no frame yet. Its client id ends in `@` and
    /// `settings.instance`.
    Starting {
        node: NodeName,
        settings: Arc<Start>,
        lacks: Arc<BTreeMap<Feature, String>>,
    },
    /// The library's start has returned. Calls may come before this.
    Started {
        node: NodeName,
    },
    /// The library's start has failed, as it may while servers are out of reach. The process goes down, and another
    /// follows.
    StartFailed {
        node: NodeName,
    },
    /// The library called the listener. There is at least one message.
    CallBegan {
        node: NodeName,
        call: CallId,
        messages: Arc<[Delivery]>,
    },
    /// The listener is let go. A call that is running when its process goes down never ends.
    CallEnded {
        node: NodeName,
        call: CallId,
        reply: Reply,
    },
    /// The library interrupted a call, which runs on until its end.
    Interrupted {
        node: NodeName,
        call: CallId,
    },
    /// The library's telemetry recorded one operation on the message with this id.
    Telemetry {
        node: NodeName,
        operation: Name,
        id: Name,
    },
    /// The consumer is told to shut down.
    Stopping {
        node: NodeName,
    },
    /// The library's shutdown has returned. The process lingers a little, so that a late call would show.
    Stopped {
        node: NodeName,
    },
    Fact(Fact),
}

impl From<Fact> for Note {
    fn from(fact: Fact) -> Note {
        Note::Fact(fact)
    }
}

impl crate::Note for Note {
    fn kind(&self) -> &'static str {
        match self {
            Note::Starting { .. } => "starting",
            Note::Started { .. } => "started",
            Note::StartFailed { .. } => "start-failed",
            Note::CallBegan { .. } => "call-began",
            Note::CallEnded { .. } => "call-ended",
            Note::Interrupted { .. } => "interrupted",
            Note::Telemetry { .. } => "telemetry",
            Note::Stopping { .. } => "stopping",
            Note::Stopped { .. } => "stopped",
            Note::Fact(fact) => fact.kind(),
        }
    }

    fn node(&self) -> NodeName {
        match self {
            Note::Starting { node, .. }
            | Note::Started { node }
            | Note::StartFailed { node }
            | Note::CallBegan { node, .. }
            | Note::CallEnded { node, .. }
            | Note::Interrupted { node, .. }
            | Note::Telemetry { node, .. }
            | Note::Stopping { node }
            | Note::Stopped { node } => *node,
            Note::Fact(fact) => fact.node(),
        }
    }
}

impl fmt::Display for Note {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Note::Starting { settings, .. } => describe_start(f, settings),
            Note::Started { .. } => f.write_str("has started"),
            Note::StartFailed { .. } => f.write_str("fails to start"),
            Note::CallBegan { call, messages, .. } => {
                let shown =
                    messages.iter().map(|Delivery { queue_topic, broker, queue_id, offset, counter, .. }| {
                        format!("{queue_topic}/{broker}/{queue_id} offset {offset} (counter {counter})")
                    });
                write!(f, "call {call} begins: {}", list(shown))
            }
            Note::CallEnded { call, reply, .. } => {
                write!(f, "call {call} ends: {:?}", reply.outcome)?;
                option(f, "counter", reply.counter)?;
                option(f, "suspend ms", reply.suspend_ms)?;
                option(f, "auto-commit", reply.auto_commit)?;
                option(f, "delay level", reply.delay_level)?;
                option(f, "ack index", reply.ack_index)
            }
            Note::Interrupted { call, .. } => write!(f, "call {call} is interrupted"),
            Note::Telemetry { operation, id, .. } => write!(f, "telemetry shows {operation} of {id}"),
            Note::Stopping { .. } => f.write_str("is told to shut down"),
            Note::Stopped { .. } => f.write_str("has shut down"),
            Note::Fact(fact) => fact.fmt(f),
        }
    }
}

fn describe_start(f: &mut fmt::Formatter, start: &Start) -> fmt::Result {
    let listener = match start.listener {
        Listener::Orderly => "an orderly",
        Listener::Concurrent => "a concurrent",
    };
    write!(f, "starts {listener} consumer of {} ({}) in group {}", start.topic, start.expression, start.group)?;
    option(f, "budget", start.budget)?;
    option(f, "orderly budget", start.orderly_budget)?;
    option(f, "suspend ms", start.suspend_ms)?;
    option(f, "batch", start.batch)?;
    option(f, "auto-commit", start.auto_commit)?;
    option(f, "await termination ms", start.await_termination_ms)?;
    option(f, "from", start.from.map(|from| format!("{from:?}")))?;
    option(f, "set by", start.way.map(|way| format!("{way:?}")))
}

fn option(f: &mut fmt::Formatter, name: &str, value: Option<impl fmt::Display>) -> fmt::Result {
    value.map_or(Ok(()), |value| write!(f, ", {name} {value}"))
}
