//! What the reference reader does with each message of an epoch.

use lockstride_models::journal_ordering::codec::{self, HEADER_LENGTH, Layout, Undecoded};
use lockstride_models::journal_ordering::history::Position;
use lockstride_models::journal_ordering::{JournalEntry, Trade};

use crate::cluster::scribe::{BLOCK_LENGTH, SCHEMA_ID, set_word};
use crate::habits::ReaderHabits;
use crate::mutant::{Planted, Switch::*};

/// More than two entries of the log take.
const EGRESS_JUMP: i64 = 200;

pub struct Filter {
    planted: Planted,
    habits: ReaderHabits,
    watermark: i64,
    last_trade_id: i64,
    last_egress_seq: i64,
    /// Trades wait here for a terminal, or for the end of what has arrived.
    batch: Vec<JournalEntry>,
    outbox: Vec<JournalEntry>,
    pub halted: bool,
}

impl Filter {
    pub fn new(planted: Planted, habits: ReaderHabits, Position { watermark, last_trade_id }: Position) -> Filter {
        let (batch, outbox) = Default::default();
        Filter { planted, habits, watermark, last_trade_id, last_egress_seq: watermark, batch, outbox, halted: false }
    }

    pub fn read(&mut self, message: &[u8]) {
        match self.decode(message) {
            Ok(JournalEntry::Trade(_)) if self.halted => {}
            Ok(JournalEntry::Trade(trade)) => self.read_trade(trade),
            Ok(_) if self.halted && !self.planted.is(TerminalsAfterHalt) => {}
            Ok(terminal) if self.is_applied(&terminal) && !self.habits.forwards_every_terminal => {}
            Ok(terminal) => {
                if !self.planted.is(TerminalOvertakesBatch) {
                    self.outbox.append(&mut self.batch);
                }
                self.outbox.push(terminal);
            }
            Err(Undecoded::Foreign(_)) => {}
            Err(_) => self.halted |= !self.habits.passes_broken_message,
        }
    }

    /// What is to be forwarded, in order.
    pub fn drain(&mut self, with_batch: bool) -> Vec<JournalEntry> {
        if with_batch {
            self.outbox.append(&mut self.batch);
        }
        std::mem::take(&mut self.outbox)
    }

    fn is_applied(&self, terminal: &JournalEntry) -> bool {
        terminal.egress_seq() < self.watermark + i64::from(self.planted.is(SkipsAtWatermark))
    }

    fn read_trade(&mut self, trade: Trade) {
        if trade.trade_id <= self.last_trade_id && !self.planted.is(ForwardsRepeats) {
            self.halted = self.planted.is(HaltsOnRepeat);
        } else if trade.trade_id > self.last_trade_id + 1 && !self.planted.is(ForwardsPastGap)
            || trade.egress_seq > self.last_egress_seq + EGRESS_JUMP && self.planted.is(HaltsOnEgressJump)
        {
            self.halted = true;
        } else {
            if trade.egress_seq > self.last_egress_seq || !self.planted.is(DedupesByEgressSeq) {
                self.batch.push(JournalEntry::Trade(trade));
            }
            (self.last_trade_id, self.last_egress_seq) = (trade.trade_id, trade.egress_seq);
        }
    }

    fn decode(&self, message: &[u8]) -> Result<JournalEntry, Undecoded> {
        let decoded = codec::decode(message);
        let filler = match decoded {
            Ok(decoded) if decoded.layout == Layout::A && self.planted.is(AssumesLayoutB) => 0x55,
            Err(Undecoded::Cut { .. } | Undecoded::ShortBlock(_)) if self.planted.is(AcceptsShortMessage) => 0,
            Err(Undecoded::Foreign(_)) if self.planted.is(IgnoresSchemaId) => 0,
            _ => return decoded.map(|decoded| decoded.entry),
        };
        let mut assumed = message.to_vec();
        assumed.resize(HEADER_LENGTH + Layout::B.trade_block(), filler);
        set_word(&mut assumed, BLOCK_LENGTH, Layout::B.trade_block());
        set_word(&mut assumed, SCHEMA_ID, codec::SCHEMA_ID.into());
        codec::decode(&assumed).map(|decoded| decoded.entry)
    }
}
