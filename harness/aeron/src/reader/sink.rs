//! The consumer as a reader meets it: a position, and a connection that can break.

use std::collections::BTreeSet;

use lockstride_models::journal_ordering::history::{CONSUMER, Note, Position};
use lockstride_models::journal_ordering::{Identity, JournalEntry};

use crate::Sim;

#[derive(Default)]
pub struct Sink {
    taken: Taken,
    snapshot: Taken,
    pub connected: bool,
    /// The connection breaks after this many more trades.
    fuse: u32,
}

#[derive(Clone, Default)]
struct Taken {
    position: Position,
    entries: BTreeSet<Identity>,
}

impl Sink {
    /// Begins an epoch, unless the consumer is away.
    pub fn connect(&mut self, sim: &mut Sim) -> Option<Position> {
        if !sim.is_up(CONSUMER) || sim.is_paused(CONSUMER) {
            return None;
        }
        self.connected = true;
        sim.note(Note::Epoch(self.taken.position));
        Some(self.taken.position)
    }

    /// What arrives on a broken connection is lost.
    pub fn take(&mut self, sim: &mut Sim, entry: JournalEntry) {
        if !self.connected {
            return;
        }
        sim.note(Note::Forwarded(entry));
        let Taken { position, entries } = &mut self.taken;
        entries.insert(entry.identity());
        position.watermark = position.watermark.max(entry.egress_seq());
        if let JournalEntry::Trade(trade) = entry {
            position.last_trade_id = position.last_trade_id.max(trade.trade_id);
            if self.fuse > 0 {
                self.disconnect(sim, self.fuse - 1);
            }
        }
    }

    pub fn disconnect(&mut self, sim: &mut Sim, after_trades: u32) {
        self.fuse = after_trades;
        if after_trades == 0 && std::mem::take(&mut self.connected) {
            sim.note(Note::Disconnected);
        }
    }

    /// Calls off a break that is yet to come.
    pub fn mend(&mut self) {
        self.fuse = 0;
    }

    pub fn take_snapshot(&mut self, sim: &mut Sim) {
        if sim.is_up(CONSUMER) {
            self.snapshot = self.taken.clone();
            sim.note(Note::ConsumerSnapshotted);
        }
    }

    pub fn go_down(&mut self, sim: &mut Sim) {
        self.disconnect(sim, 0);
        self.taken = self.snapshot.clone();
    }

    pub fn has(&self, entry: Identity) -> bool {
        self.taken.entries.contains(&entry)
    }
}
