//! Splits the streams between clients and servers into messages, which go on unchanged.

mod nats;
mod postgres;
mod redis;

use std::net::SocketAddrV4;

use bytes::{Bytes, BytesMut};
use lockstride_engine::{AddressMap, Codec, Label, Role};
use lockstride_models::wire::{Message, Turn};
use smol_str::SmolStr;

use crate::Product;

const LONGEST_MESSAGE: usize = 256 << 20;
const LONGEST_LINE: usize = 1 << 20;
const LONGEST_SUBJECT: usize = 60;

/// A protocol's frame, which may be a server's message.
pub trait Carries: From<Message> {
    fn message(&self) -> Option<&Message>;
}

impl Carries for Message {
    fn message(&self) -> Option<&Message> {
        Some(self)
    }
}

/// For [`lockstride_engine::Protocol::label`].
pub fn label(message: &Message) -> Label<'_> {
    let role = match message.turn {
        Turn::Request(id) => Role::Request(id.into()),
        Turn::OneWay => Role::OneWay,
        Turn::Answer(id) => Role::Answer(id.into()),
        Turn::Other => Role::Other,
    };
    Label { kind: message.kind, subject: &message.subject, role }
}

/// The codec of any socket that leads to or from one of [`crate::Servers`].
pub struct Splitter(Box<dyn Dialect>);

/// One product's protocol, at one socket. That may be the client's or the server's, which the first message shows.
trait Dialect {
    /// The length of the first message in `input`, once that is known. Until it is taken, `input` only grows.
    fn measure(&mut self, input: &[u8]) -> Result<Option<usize>, String>;

    /// Describes a whole message that the socket's program has sent.
    fn read(&mut self, bytes: &[u8]) -> Message;

    /// Takes note of a message on its way to the socket's program.
    fn written(&mut self, message: &Message, bytes: &[u8]);
}

impl<F: Carries> Codec<F> for Splitter {
    fn new(server: SocketAddrV4) -> Splitter {
        Splitter(match Product::serving_clients_at(server) {
            Some(Product::Postgres) => Box::<postgres::Postgres>::default(),
            Some(Product::Redis) => Box::<redis::Redis>::default(),
            Some(Product::Nats) => Box::<nats::Nats>::default(),
            None => Box::new(Replication),
        })
    }

    fn decode(&mut self, input: &mut BytesMut, _: &AddressMap) -> Result<Option<(F, Bytes)>, String> {
        let length = if input.is_empty() { None } else { self.0.measure(input)? };
        if length.unwrap_or(input.len()) > LONGEST_MESSAGE {
            return Err(format!("a message is longer than {} MiB", LONGEST_MESSAGE >> 20));
        }
        let bytes = length.filter(|&length| length <= input.len()).map(|length| input.split_to(length).freeze());
        Ok(bytes.map(|bytes| (self.0.read(&bytes).into(), bytes)))
    }

    fn encode(&mut self, frame: &F, original: Option<&Bytes>, _: &AddressMap) -> Bytes {
        let bytes = original.cloned().unwrap_or_default();
        frame.message().into_iter().for_each(|message| self.0.written(message, &bytes));
        bytes
    }
}

/// What members say to each other is passed on in the pieces in which it comes.
struct Replication;

impl Dialect for Replication {
    fn measure(&mut self, input: &[u8]) -> Result<Option<usize>, String> {
        Ok(Some(input.len()))
    }

    fn read(&mut self, bytes: &[u8]) -> Message {
        describe(bytes, "", SmolStr::new_static("replication"), Turn::Other)
    }

    fn written(&mut self, _: &Message, _: &[u8]) {}
}

/// Numbers the requests of one connection.
#[derive(Default)]
struct Counter(u32);

impl Counter {
    fn next_request(&mut self) -> Turn {
        self.0 = self.0.wrapping_add(1);
        Turn::Request(self.0)
    }
}

fn describe(bytes: &[u8], kind: &'static str, subject: SmolStr, turn: Turn) -> Message {
    Message { kind, subject, length: bytes.len() as u32, turn }
}

/// The start of these texts, on one line and in printable ASCII.
fn excerpt<'a>(texts: impl IntoIterator<Item = &'a [u8]>) -> SmolStr {
    let words = texts.into_iter().flat_map(|text| text.split(u8::is_ascii_whitespace)).filter(|word| !word.is_empty());
    let letters = words.flat_map(|word| b" ".iter().chain(word)).skip(1).take(LONGEST_SUBJECT);
    letters.map(|&byte| if byte == b' ' || byte.is_ascii_graphic() { byte as char } else { '?' }).collect()
}

/// The first line of `input` without its ending, and its length with it.
fn first_line(input: &[u8]) -> Result<Option<(&[u8], usize)>, String> {
    match memchr::memchr(b'\n', &input[..input.len().min(LONGEST_LINE)]) {
        Some(end) => Ok(Some((input[..end].trim_ascii_end(), end + 1))),
        None if input.len() < LONGEST_LINE => Ok(None),
        None => Err(format!("a line is longer than {} MiB", LONGEST_LINE >> 20)),
    }
}

fn number(text: &[u8]) -> Result<i32, String> {
    let number = str::from_utf8(text).ok().and_then(|text| text.parse().ok());
    number.ok_or_else(|| format!("{:?} is no length", excerpt([text])))
}
