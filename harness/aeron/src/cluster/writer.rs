//! A node's ring, the writer that empties it, and the archive that records and replays.

use std::collections::{BTreeMap, VecDeque};

use bytes::Bytes;
use lockstride_models::journal_ordering::audit::Tape;
use lockstride_models::journal_ordering::codec;
use lockstride_models::journal_ordering::history::Note;
use lockstride_models::{ConnId, NodeName};

use crate::Sim;
use crate::habits::WriterHabits;
use crate::mutant::{Planted, Switch::*};
use crate::protocol::{Frame, Timer};
use crate::real::source;

pub struct Writer {
    node: NodeName,
    planted: Planted,
    habits: WriterHabits,
    /// The node's program is a real Archive, which must confirm what it has recorded.
    mirrored: bool,
    /// On disk. The last is being recorded.
    pub tapes: Vec<Tape>,
    process: Process,
}

#[derive(Default)]
struct Process {
    ring: VecDeque<Bytes>,
    /// How many of the ring's messages are on their way to the archive.
    in_flight: usize,
    stalled: bool,
    drops_next: bool,
    /// The recording and the next message of each reader's replay.
    replays: BTreeMap<ConnId, (usize, usize)>,
}

impl Writer {
    pub fn new(node: NodeName, planted: Planted, habits: WriterHabits, mirrored: bool) -> Writer {
        Writer { node, planted, habits, mirrored, tapes: vec![], process: Process::default() }
    }

    pub fn start(&mut self, sim: &mut Sim) {
        self.process = Process::default();
        self.open(sim);
        sim.note(Note::Ready(self.node));
    }

    pub fn reconnect(&mut self, sim: &mut Sim) {
        self.process.drops_next = self.planted.is(DropsOnClosedPublication);
        self.open(sim);
        sim.note(Note::Reconnected(self.node));
        self.feed_replays(sim);
    }

    /// The ring is empty.
    pub fn snapshot_taken(&mut self, sim: &mut Sim) {
        if self.habits.records_anew_at_snapshot {
            self.open(sim);
            self.feed_replays(sim);
        }
    }

    fn open(&mut self, sim: &mut Sim) {
        self.tapes.push(Tape::new(self.node, self.tapes.len() as i64));
        if self.mirrored {
            source::open(sim, self.node);
        }
    }

    pub fn blocks(&self) -> bool {
        self.process.ring.len() >= self.habits.ring_capacity && !self.planted.is(DropsOnFullRing)
    }

    pub fn unrecorded(&self) -> usize {
        self.process.ring.len()
    }

    pub fn push(&mut self, sim: &mut Sim, message: Bytes) {
        let is_dropped = self.process.ring.len() >= self.habits.ring_capacity && self.planted.is(DropsOnFullRing);
        if !is_dropped && !std::mem::take(&mut self.process.drops_next) {
            self.process.ring.push_back(message);
            self.offer(sim);
        }
    }

    pub fn stall(&mut self, sim: &mut Sim, stalled: bool) {
        if std::mem::replace(&mut self.process.stalled, stalled) != stalled {
            sim.note(Note::Stalled(self.node, stalled));
            self.offer(sim);
        }
    }

    fn offer(&mut self, sim: &mut Sim) {
        let Process { ring, in_flight, stalled, .. } = &mut self.process;
        if *in_flight > 0 || *stalled || ring.is_empty() {
            return;
        }
        if self.mirrored {
            *in_flight = ring.len();
            source::record(sim, self.node, ring.make_contiguous());
        } else {
            *in_flight = ring.len().min(self.habits.messages_per_flush);
            sim.set_timer(self.node, self.habits.flush_period, Timer::Flush);
        }
    }

    /// The archive has taken what was offered.
    pub fn flushed(&mut self, sim: &mut Sim) {
        if let Some(tape) = self.tapes.last_mut() {
            tape.messages.extend(self.process.ring.drain(..std::mem::take(&mut self.process.in_flight)));
        }
        self.feed_replays(sim);
        self.offer(sim);
    }

    /// See [`crate::op::Op::Purge`].
    pub fn purge(&mut self, sim: &mut Sim, keep: Option<u32>) {
        let egress_seq = |message: &Bytes| codec::decode(message).map_or(0, |decoded| decoded.entry.egress_seq());
        let mut newest_first = self.tapes.iter().flat_map(|tape| &tape.messages).rev();
        let watermark = keep.and_then(|keep| newest_first.nth(keep.saturating_sub(1) as usize)).map_or(0, egress_seq);
        sim.note(Note::Purged(self.node, watermark));
        let first_kept = match watermark {
            _ if self.habits.never_purges => 0,
            0 if self.planted.is(PurgesWithoutWatermark) => i64::MAX,
            _ => watermark + i64::from(self.planted.is(PurgesThroughWatermark)),
        };
        for tape in &mut self.tapes {
            tape.purged = tape.purged.max(tape.messages.partition_point(|message| egress_seq(message) < first_kept));
        }
    }

    pub fn serve(&mut self, sim: &mut Sim, conn: ConnId, request: &Frame) {
        match request {
            Frame::List => sim.send(self.node, conn, Frame::Listed(self.tapes.len())),
            Frame::Replay(recording) if *recording < self.tapes.len() => {
                self.process.replays.insert(conn, (*recording, 0));
                self.feed_replays(sim);
            }
            _ => {}
        }
    }

    pub fn forget(&mut self, conn: ConnId) {
        self.process.replays.remove(&conn);
    }

    fn feed_replays(&mut self, sim: &mut Sim) {
        self.process.replays.retain(|conn, (recording, next)| {
            let messages = &self.tapes[*recording].messages;
            if *next < messages.len() {
                sim.send(self.node, *conn, Frame::Messages(messages[*next..].to_vec()));
                *next = messages.len();
            }
            let is_active = *recording + 1 == self.tapes.len();
            if !is_active {
                sim.send(self.node, *conn, Frame::EndOfStream);
            }
            is_active
        });
    }
}
