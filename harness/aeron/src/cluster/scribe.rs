//! Turns entries into messages, with the quirks that scenarios plant for readers.

use bytes::Bytes;
use lockstride_models::journal_ordering::codec::{self, HEADER_LENGTH, Layout};
use lockstride_models::journal_ordering::{JournalEntry, Status, Terminal};

use crate::mutant::{Planted, Switch::*};
use crate::op::Quirk;

// The header's words.
pub const BLOCK_LENGTH: usize = 0;
const TEMPLATE_ID: usize = 2;
pub const SCHEMA_ID: usize = 4;
const VERSION: usize = 6;

/// Where the fields before a trade's second and last int64 end, and a terminal's status.
const AFTER_MARKET: usize = HEADER_LENGTH + 20;
const AFTER_SIDE: usize = HEADER_LENGTH + 69;
const STATUS: usize = HEADER_LENGTH + 28;
/// Messages that are no entries look like terminals of orders above this.
const DECOY_ORDERS: i64 = 1 << 50;

/// It goes into a snapshot with the engine.
#[derive(Clone, Copy, Default)]
pub struct Scribe {
    planted: Planted,
    layout: Layout,
    later_version: bool,
    loses_next_trade: bool,
}

pub fn set_word(message: &mut [u8], at: usize, value: usize) {
    message[at..at + 2].copy_from_slice(&(value as u16).to_le_bytes());
}

fn fit_block(message: &mut [u8]) {
    set_word(message, BLOCK_LENGTH, message.len() - HEADER_LENGTH);
}

impl Scribe {
    pub fn new(planted: Planted, layout: Layout) -> Scribe {
        Scribe { planted, layout, ..Scribe::default() }
    }

    pub fn write(&mut self, entry: &JournalEntry) -> Option<Bytes> {
        let is_trade = matches!(entry, JournalEntry::Trade(_));
        if is_trade && std::mem::take(&mut self.loses_next_trade) {
            return None;
        }
        let mut message = codec::encode(entry, self.layout);
        if self.later_version {
            message.extend([0xAB; 11]);
            set_word(&mut message, VERSION, 2);
        }
        if self.planted.is(AlignsFields) {
            let gaps: &[_] = if is_trade { &[(AFTER_SIDE, 7), (AFTER_MARKET, 4)] } else { &[(STATUS + 1, 3)] };
            gaps.iter().for_each(|&(at, length)| drop(message.splice(at..at, vec![0; length])));
        }
        if self.planted.is(StatusFromZero) && !is_trade {
            message[STATUS] -= Status::Filled as u8;
        }
        fit_block(&mut message);
        Some(message.into())
    }

    pub fn plant(&mut self, quirk: Quirk, egress_seq: i64, timestamp: i64) -> Option<Bytes> {
        let (order_id, status) = (DECOY_ORDERS + egress_seq, Status::Cancelled);
        let decoy = Terminal { egress_seq, order_id, user_id: 1, market_id: 1, status, timestamp, oms_order_id: 1 };
        let mut message = codec::encode(&JournalEntry::Terminal(decoy), Layout::B);
        match quirk {
            Quirk::LayoutA | Quirk::LayoutB | Quirk::LaterVersion => {
                self.layout = if quirk == Quirk::LayoutA { Layout::A } else { Layout::B };
                self.later_version = quirk == Quirk::LaterVersion;
                return None;
            }
            Quirk::LostTrade => {
                self.loses_next_trade = true;
                return None;
            }
            Quirk::OtherSchema => set_word(&mut message, SCHEMA_ID, 4),
            Quirk::OtherTemplate => set_word(&mut message, TEMPLATE_ID, 5),
            Quirk::CutMessage => message.truncate(STATUS + 1),
            Quirk::ShortBlock => {
                message.truncate(STATUS + 1);
                fit_block(&mut message);
            }
        }
        Some(message.into())
    }
}
