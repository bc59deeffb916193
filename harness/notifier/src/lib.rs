//! The world of the notifier-routing suite.
//!
//! The [`Workload`] turns a case's steps into calls. A [`Target`] makes them: an adapter, or the reference. Payloads
//! travel over the simulated [`Bus`], unless an adapter has real servers to talk to.

mod bus;
mod habits;
mod mutant;
mod op;
mod reference;
mod router;
mod target;
mod topology;
mod workload;

use std::fmt;

use lockstride_engine::{Label, Protocol, Role};
use lockstride_models::notifier_routing::Note;
use lockstride_models::notifier_routing::adapter::Payload;
use lockstride_models::wire::Message;
use lockstride_servers::{Carries, Splitter};
use serde::{Deserialize, Serialize};
use smol_str::SmolStr;

pub use bus::Bus;
pub use lockstride_models::notifier_routing::adapter::{Kind, Route, Signal};
pub use mutant::Flaw;
pub use op::Op;
pub use reference::Reference;
pub use router::{Delivery, OwnRouter, Router, in_process};
pub use target::{ADAPTER, Heard, PLAIN, Target, Ticket, adapter_protocol};
pub use topology::Topology;
pub use workload::{Order, Workload};

pub const SUITE: &str = "notifier-routing";

pub struct Notifications;

pub type Sim<'h> = lockstride_engine::Sim<'h, Notifications>;

#[derive(Clone, Debug, Hash, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Frame {
    /// To the simulated server.
    Publish { channel: SmolStr, payload: Payload },
    /// From it.
    Broadcast { channel: SmolStr, payload: Payload },
    /// To or from a real server.
    Wire(Message),
}

pub enum Timer {
    Redial(lockstride_models::NodeName),
    Reference(reference::Alarm),
    Workload(workload::Chore),
}

impl Protocol for Notifications {
    type Frame = Frame;
    type Note = Note;
    type Timer = Timer;
    type Codec = Splitter;

    const REQUESTS: &'static [&'static str] = lockstride_servers::REQUESTS;
    const NOTES: &'static [&'static str] = Note::KINDS;
    const RELIABLE: bool = false;

    fn label(frame: &Frame) -> Label<'_> {
        match frame {
            Frame::Publish { channel, .. } => Label { kind: "publish", subject: channel, role: Role::OneWay },
            Frame::Broadcast { channel, .. } => Label { kind: "", subject: channel, role: Role::Other },
            Frame::Wire(message) => lockstride_servers::label(message),
        }
    }

    fn is_stream(frame: &Frame) -> bool {
        frame.message().is_some()
    }

    fn error_answer(_: &Frame, _: i32) -> Option<Frame> {
        None
    }
}

impl From<Message> for Frame {
    fn from(message: Message) -> Frame {
        Frame::Wire(message)
    }
}

impl Carries for Frame {
    fn message(&self) -> Option<&Message> {
        if let Frame::Wire(message) = self { Some(message) } else { None }
    }
}

impl fmt::Display for Frame {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Frame::Publish { payload, .. } => write!(f, "publish {payload}"),
            Frame::Broadcast { payload, .. } => write!(f, "broadcast {payload}"),
            Frame::Wire(message) => message.fmt(f),
        }
    }
}
