//! What goes over the wire, and what else the history holds.

use std::fmt;
use std::net::SocketAddrV4;

use lockstride::engine::bytes::{Bytes, BytesMut};
use lockstride::engine::{AddressMap, Codec, Label, Protocol, Role};
use lockstride::models::{NodeName, Note};
use serde::Serialize;

pub const CLIENT: NodeName = NodeName::fixed("c1");
pub const SERVER: NodeName = NodeName::fixed("s1");

#[derive(Clone, Copy, Hash, Serialize)]
pub enum Frame {
    Add { key: i64 },
    Done { key: i64, total: usize },
    Busy { key: i64 },
}

#[derive(Hash, Serialize)]
pub enum Call {
    Begins,
    Returns,
}

pub enum Timer {
    /// The reference client has waited long enough for this attempt.
    Retry(u32),
    End,
}

pub struct Wire;

impl Protocol for Wire {
    type Frame = Frame;
    type Note = Call;
    type Timer = Timer;
    type Codec = Lines;
    const REQUESTS: &[&str] = &["add"];
    const NOTES: &[&str] = &["call"];

    fn label(frame: &Frame) -> Label<'_> {
        let role = match *frame {
            Frame::Add { key } => Role::Request(key),
            Frame::Done { key, .. } | Frame::Busy { key } => Role::Answer(key),
        };
        Label { kind: "add", subject: "", role }
    }

    fn error_answer(request: &Frame, _code: i32) -> Option<Frame> {
        let Frame::Add { key } = *request else { return None };
        Some(Frame::Busy { key })
    }
}

pub struct Lines;

impl Codec<Frame> for Lines {
    fn new(_server: SocketAddrV4) -> Lines {
        Lines
    }

    fn decode(&mut self, input: &mut BytesMut, _: &AddressMap) -> Result<Option<(Frame, Bytes)>, String> {
        let Some(end) = input.iter().position(|byte| *byte == b'\n') else { return Ok(None) };
        let line = input.split_to(end + 1).freeze();
        let text = String::from_utf8_lossy(&line[..end]);
        let key = text.strip_prefix("add ").and_then(|key| key.parse().ok()).ok_or(format!("{text:?} is no add"))?;
        Ok(Some((Frame::Add { key }, line)))
    }

    fn encode(&mut self, frame: &Frame, _: Option<&Bytes>, _: &AddressMap) -> Bytes {
        format!("{frame}\n").into()
    }
}

impl fmt::Display for Frame {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Frame::Add { key } => write!(f, "add {key}"),
            Frame::Done { key, total } => write!(f, "done {key} {total}"),
            Frame::Busy { key } => write!(f, "busy {key}"),
        }
    }
}

impl fmt::Display for Call {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(match self {
            Call::Begins => "a call begins",
            Call::Returns => "the call returns",
        })
    }
}

impl Note for Call {
    fn kind(&self) -> &'static str {
        "call"
    }

    fn node(&self) -> NodeName {
        CLIENT
    }
}
