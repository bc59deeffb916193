//! The client protocol of NATS.

use std::collections::{BTreeMap, VecDeque};

use lockstride_models::wire::{Message, Turn};
use smol_str::SmolStr;

use super::{Counter, Dialect, describe, excerpt, first_line, number};

#[derive(Default)]
pub struct Nats {
    /// It is the server's socket.
    at_server: bool,
    requests: Counter,
    /// The client's open requests: its pings, and its publications by the subject for their reply.
    pings: VecDeque<u32>,
    replies: BTreeMap<Vec<u8>, u32>,
}

/// The line with which a message begins.
struct Operation<'a> {
    /// In capitals.
    verb: Vec<u8>,
    arguments: Vec<&'a [u8]>,
    length: usize,
}

impl<'a> Operation<'a> {
    fn read(input: &'a [u8]) -> Result<Option<Self>, String> {
        Ok(first_line(input)?.map(|(line, length)| {
            let mut words = line.split(u8::is_ascii_whitespace).filter(|word| !word.is_empty());
            Operation {
                verb: words.next().unwrap_or_default().to_ascii_uppercase(),
                arguments: words.collect(),
                length,
            }
        }))
    }

    fn subject(&self) -> &'a [u8] {
        self.arguments.first().copied().unwrap_or_default()
    }

    fn reply_subject(&self) -> Option<&'a [u8]> {
        match (&self.verb[..], &self.arguments[..]) {
            (b"PUB", [_, reply, _]) | (b"HPUB", [_, reply, _, _]) => Some(reply),
            _ => None,
        }
    }
}

impl Dialect for Nats {
    fn measure(&mut self, input: &[u8]) -> Result<Option<usize>, String> {
        let Some(Operation { verb, arguments, length }) = Operation::read(input)? else { return Ok(None) };
        if !matches!(&verb[..], b"PUB" | b"HPUB" | b"MSG" | b"HMSG") {
            return Ok(Some(length));
        }
        let size = number(arguments.last().copied().unwrap_or_default())?;
        usize::try_from(size).map(|size| Some(length + size + 2)).map_err(|_| format!("{size} is no length"))
    }

    fn read(&mut self, bytes: &[u8]) -> Message {
        let Ok(Some(operation)) = Operation::read(bytes) else {
            return describe(bytes, "", SmolStr::default(), Turn::Other);
        };
        let (verb, subject) = (&operation.verb[..], operation.subject());
        let answer = |kind, id: Option<u32>| id.map_or(("", Turn::Other), |id| (kind, Turn::Answer(id)));
        self.at_server |= verb == b"INFO";
        let ((kind, turn), shown): (_, &[&[u8]]) = match (self.at_server, verb) {
            (false, b"CONNECT") => (("connect", Turn::OneWay), &[]),
            (false, b"PING") => (("ping", self.requests.next_request()), &[]),
            (false, b"SUB") => (("subscribe", Turn::OneWay), &[subject]),
            (false, b"UNSUB") => (("unsubscribe", Turn::OneWay), &[subject]),
            (false, b"PUB" | b"HPUB") => {
                let turn = operation.reply_subject().map_or(Turn::OneWay, |_| self.requests.next_request());
                (("publish", turn), &[subject])
            }
            (true, b"PONG") => (answer("ping", self.pings.pop_front()), &[verb]),
            (true, b"MSG" | b"HMSG") => (answer("publish", self.replies.remove(subject)), &[verb, subject]),
            (true, b"-ERR") => (("", Turn::Other), &[bytes]),
            _ => (("", Turn::Other), &[verb]),
        };
        describe(bytes, kind, excerpt(shown.iter().copied()), turn)
    }

    fn written(&mut self, message: &Message, bytes: &[u8]) {
        let (Turn::Request(id), Ok(Some(operation))) = (message.turn, Operation::read(bytes)) else { return };
        match operation.reply_subject() {
            Some(reply) => drop(self.replies.insert(reply.into(), id)),
            None => self.pings.push_back(id),
        }
    }
}
