//! A recording in memory.

use bytes::Bytes;

use super::{Next, Origin, Recording};
use crate::NodeName;

/// A message's position is its index.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Tape {
    pub node: NodeName,
    pub recording: i64,
    pub messages: Vec<Bytes>,
    /// How many of the first messages retention has removed. They are not read.
    pub purged: usize,
}

pub struct TapeReader<'a> {
    tape: &'a Tape,
    next: usize,
}

impl Tape {
    pub fn new(node: NodeName, recording: i64) -> Tape {
        Tape { node, recording, messages: vec![], purged: 0 }
    }

    pub fn reader(&self) -> TapeReader<'_> {
        TapeReader { tape: self, next: self.purged }
    }
}

impl Recording for TapeReader<'_> {
    fn origin(&self) -> Origin {
        let Tape { node, recording, purged, .. } = *self.tape;
        Origin { node, recording, purged: purged > 0, reaches_back: false }
    }

    fn advance(&mut self) -> Next {
        self.next += 1;
        if self.next <= self.tape.messages.len() { Next::Message } else { Next::End }
    }

    fn message(&self) -> &[u8] {
        &self.tape.messages[self.next - 1]
    }

    fn position(&self) -> i64 {
        self.next as i64 - 1
    }

    fn upcoming(&self) -> impl Iterator<Item = (i64, &[u8])> {
        (self.next as i64..).zip(self.tape.messages[self.next..].iter().map(|message| &message[..]))
    }

    fn skip(&mut self, messages: usize, _: i64) {
        self.next += messages;
    }
}
