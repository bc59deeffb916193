//! What a history holds besides frames and faults.

use std::collections::BTreeMap;
use std::fmt;

use serde::{Deserialize, Serialize};

use super::adapter::*;
use crate::NodeName;

#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Note {
    pub node: NodeName,
    pub happened: Happened,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Happened {
    /// The target has introduced itself.
    Chosen {
        backend: Backend,
        lacks: BTreeMap<Feature, String>,
    },
    /// `inside` is the handler that makes the call.
    Call {
        call: CallId,
        command: Command,
        inside: Option<Id>,
    },
    Report(Report),
    HandlerThrows {
        handler: Id,
    },
    CallbackEnds {
        subscription: Id,
        throws: bool,
    },
}

impl Note {
    pub const KINDS: &[&str] = &["call", "return", "handler", "callback", "sent", "received", "stored", "read"];
}

impl crate::Note for Note {
    fn kind(&self) -> &'static str {
        match &self.happened {
            Happened::Call { .. } => "call",
            Happened::Report(Report::Returned(_)) => "return",
            Happened::Report(Report::Handled { .. }) => "handler",
            Happened::Report(Report::Callback { .. }) => "callback",
            Happened::Report(Report::Sent { .. }) => "sent",
            Happened::Report(Report::Received { .. }) => "received",
            Happened::Report(Report::Stored { .. }) => "stored",
            Happened::Report(Report::Read { .. }) => "read",
            _ => "other",
        }
    }

    fn node(&self) -> NodeName {
        self.node
    }
}

impl fmt::Display for Note {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match &self.happened {
            Happened::Chosen { backend, .. } => write!(f, "the backend is {backend}"),
            Happened::Call { call, command, inside: None } => write!(f, "call {call}: {command}"),
            Happened::Call { call, command, inside: Some(id) } => write!(f, "call {call}, in handler {id}: {command}"),
            Happened::Report(report) => report.fmt(f),
            Happened::HandlerThrows { handler } => write!(f, "handler {handler} throws"),
            Happened::CallbackEnds { subscription, throws } => {
                write!(f, "the callback of subscription {subscription} {}", if *throws { "throws" } else { "returns" })
            }
        }
    }
}

impl fmt::Display for Command {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Command::Listen { registration, handler, route } => {
                write!(f, "registration {registration} of handler {handler} for {route}")
            }
            Command::Unlisten { registration } => write!(f, "cancel registration {registration}"),
            Command::Notify { route, signal } => write!(f, "notify {route}: {signal}"),
            Command::Publish { payload } => write!(f, "a plain client publishes {payload}"),
            Command::Overhear => f.write_str("a plain client listens"),
            Command::Write { primitive, change: Change::Put, value, .. } => write!(f, "write {value} to {primitive}"),
            Command::Write { primitive, change: Change::Create, value, ttl_seconds } => {
                write!(f, "create {primitive} for {ttl_seconds} s")?;
                if primitive.kind == Kind::Atom { write!(f, ", as {value}") } else { Ok(()) }
            }
            Command::Write { primitive, change, .. } => write!(f, "{change} {primitive}"),
            Command::Subscribe { subscription, primitive, start, callback } => {
                write!(f, "subscription {subscription} to {primitive}")?;
                match start {
                    Start::Current => {}
                    Start::After(datum) => write!(f, ", after {datum}")?,
                    Start::Last { count } => write!(f, ", from the last {count}")?,
                }
                f.write_str(if *callback { ", with callbacks" } else { "" })
            }
            Command::Next { subscription, .. } => write!(f, "next of subscription {subscription}"),
            Command::Interrupt { subscription } => write!(f, "interrupt the reader of subscription {subscription}"),
            Command::Cancel { subscription } => write!(f, "cancel subscription {subscription}"),
            Command::Obstruct { throws } => {
                write!(f, "register a subscription whose cancel {}", if *throws { "throws" } else { "blocks" })
            }
            Command::Stop { background } => f.write_str(if *background { "stop, with a callback" } else { "stop" }),
            Command::Start => f.write_str("start"),
            Command::Sabotage { part, on } => {
                write!(f, "{part} {}", if *on { "fails from now" } else { "works again" })
            }
        }
    }
}

impl fmt::Display for Datum {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "value {}", self.value)?;
        if self.id.is_empty() { Ok(()) } else { write!(f, " ({})", self.id.escape_debug()) }
    }
}

impl fmt::Display for Item {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Item::Value(datum) => datum.fmt(f),
            Item::Timeout => f.write_str("Timeout"),
            Item::End(terminal) => write!(f, "{terminal:?}"),
        }
    }
}

impl fmt::Display for Report {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Report::Returned(Returned { call, error: Some(error), .. }) => write!(f, "call {call} fails: {error:?}"),
            Report::Returned(Returned { call, item, active, .. }) => {
                write!(f, "call {call} returns")?;
                item.iter().try_for_each(|item| write!(f, " {item}"))?;
                f.write_str(if *active == Some(false) { ", inactive" } else { "" })
            }
            Report::Handled { handler, key, message: Some(call), .. } => {
                write!(f, "handler {handler} hears call {call} on {key:?}")
            }
            Report::Handled { handler, key, signal, .. } => write!(f, "handler {handler} hears {signal} on {key:?}"),
            Report::Callback { subscription, item } => write!(f, "subscription {subscription} is called with {item}"),
            Report::Attached { on } => write!(f, "the router {} the transport", if *on { "joins" } else { "leaves" }),
            Report::Sent { payload, .. } => write!(f, "sends {payload}"),
            Report::Received { payload } => write!(f, "receives {payload}"),
            Report::Dispatched { threw: Some(error) } => write!(f, "the dispatch throws {error:?}"),
            Report::Dispatched { threw: None } => f.write_str("the dispatch ends"),
            Report::Overheard { payload } => write!(f, "a plain client hears {payload}"),
            Report::Stored { call, id: Some(id) } => write!(f, "call {call} is stored as {}", id.escape_debug()),
            Report::Stored { call, id: None } => write!(f, "call {call} is stored"),
            Report::Read { key } => write!(f, "reads {key:?}"),
            Report::ReadFailed { key, error } => write!(f, "fails to read {key:?}: {error:?}"),
            Report::Hooked { key, on } => {
                write!(f, "a subscription {} its handler for {key:?}", if *on { "adds" } else { "removes" })
            }
            Report::Obstructing { call } => write!(f, "cancels what call {call} registered"),
            Report::Detached { call } => write!(f, "call {call} goes on in the background"),
        }
    }
}
