//! What the network needs to know of a wire protocol.

use std::fmt::Display;
use std::hash::Hash;
use std::net::SocketAddrV4;

use bytes::{Bytes, BytesMut};
use lockstride_models::Note;
use serde::Serialize;

/// The types that a family of worlds shares.
///
/// Links carry typed frames. Simulated nodes exchange them as they are, and they become bytes only at the socket of a
/// real program.
pub trait Protocol: Sized + 'static {
    type Frame: Display + Hash + Serialize + Send + Sync;
    type Note: Note + Hash + Serialize + Send + Sync;
    type Timer;
    type Codec: Codec<Self::Frame>;

    /// The kinds of request that faults and triggers may name.
    const REQUESTS: &'static [&'static str];
    /// The kinds of note that triggers may name.
    const NOTES: &'static [&'static str];
    /// False if the transport may lose, repeat and reorder frames.
    const RELIABLE: bool = true;

    fn label(frame: &Self::Frame) -> Label<'_>;

    /// Whether the frame is part of a byte stream that nothing can be taken out of, repeated in or moved within. A
    /// fault that loses such a frame cuts its connection there.
    fn is_stream(_frame: &Self::Frame) -> bool {
        false
    }

    /// What a server would answer to refuse `request` with `code`; nothing for a one-way request.
    fn error_answer(request: &Self::Frame, code: i32) -> Option<Self::Frame>;
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Label<'a> {
    /// One of [`Protocol::REQUESTS`]; for an answer, that of its request.
    pub kind: &'static str,
    /// What a request is about, such as its topic. May be empty.
    pub subject: &'a str,
    pub role: Role,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Role {
    /// Its answer will have the same id.
    Request(i64),
    OneWay,
    Answer(i64),
    /// Faults on requests and triggers pass it by.
    Other,
}

/// Turns frames into bytes and back, for one socket of a real program.
pub trait Codec<F> {
    /// `server` is the world's address of the listening end.
    fn new(server: SocketAddrV4) -> Self;

    /// Takes one whole frame off the front of `input`, if there is one, and returns it with its bytes.
    /// An error says what is malformed, and closes the connection.
    fn decode(&mut self, input: &mut BytesMut, addresses: &AddressMap) -> Result<Option<(F, Bytes)>, String>;

    /// `original` holds the bytes of a frame that came from another real program, which should go on unchanged.
    fn encode(&mut self, frame: &F, original: Option<&Bytes>, addresses: &AddressMap) -> Bytes;
}

/// Where one real program finds each of the world's addresses. Others map to themselves.
#[derive(Clone, Debug, Default)]
pub struct AddressMap(Vec<(SocketAddrV4, SocketAddrV4)>);

impl AddressMap {
    pub fn insert(&mut self, world: SocketAddrV4, real: SocketAddrV4) {
        self.0.push((world, real));
    }

    pub fn to_real(&self, world: SocketAddrV4) -> SocketAddrV4 {
        self.0.iter().find(|pair| pair.0 == world).map_or(world, |pair| pair.1)
    }

    pub fn to_world(&self, real: SocketAddrV4) -> SocketAddrV4 {
        self.0.iter().find(|pair| pair.1 == real).map_or(real, |pair| pair.0)
    }
}

/// The codec of a protocol that only simulated nodes speak.
pub struct NoCodec;

impl<F> Codec<F> for NoCodec {
    fn new(_: SocketAddrV4) -> NoCodec {
        NoCodec
    }

    fn decode(&mut self, _: &mut BytesMut, _: &AddressMap) -> Result<Option<(F, Bytes)>, String> {
        Err("this port is for simulated nodes".into())
    }

    fn encode(&mut self, _: &F, _: Option<&Bytes>, _: &AddressMap) -> Bytes {
        Bytes::new()
    }
}
