//! Entries as messages of SBE schema 3: packed and little-endian, after a header of four uint16.

use std::fmt;

use serde::{Deserialize, Serialize};

use super::{JournalEntry, Status, Terminal, Trade};

pub const SCHEMA_ID: u16 = 3;
pub const VERSION: u16 = 1;
pub const TRADE_TEMPLATE: u16 = 1;
pub const TERMINAL_TEMPLATE: u16 = 2;
pub const HEADER_LENGTH: usize = 8;

/// Both are version 1 of the schema.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Layout {
    A,
    /// A, with the OMS ids appended.
    #[default]
    B,
}

impl Layout {
    pub const fn trade_block(self) -> usize {
        match self {
            Layout::A => 77,
            Layout::B => 93,
        }
    }

    pub const fn terminal_block(self) -> usize {
        match self {
            Layout::A => 37,
            Layout::B => 45,
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Header {
    pub block_length: u16,
    pub template_id: u16,
    pub schema_id: u16,
    pub version: u16,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Decoded {
    pub entry: JournalEntry,
    /// The longer layout that fits in the block.
    pub layout: Layout,
    pub header: Header,
}

impl Decoded {
    /// Whether a message of this length holds exactly its layout, in version 1.
    #[inline(always)]
    pub fn is_regular(&self, length: usize) -> bool {
        let block = match self.entry {
            JournalEntry::Trade(_) => self.layout.trade_block(),
            JournalEntry::Terminal(_) => self.layout.terminal_block(),
        };
        length == HEADER_LENGTH + block && self.header.version == VERSION
    }
}

/// Why a message gives no entry.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Undecoded {
    /// Another schema or template. It need not be anyone's fault.
    Foreign(Header),
    /// The message ends inside its header or its block.
    Cut {
        length: usize,
    },
    ShortBlock(Header),
    Enum {
        field: &'static str,
        value: u8,
    },
}

impl fmt::Display for Undecoded {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Undecoded::Foreign(header) => {
                write!(f, "a message of schema {}, template {}", header.schema_id, header.template_id)
            }
            Undecoded::Cut { length } => write!(f, "a message that is cut off after {length} bytes"),
            Undecoded::ShortBlock(header) => {
                write!(f, "template {} with a block of only {} bytes", header.template_id, header.block_length)
            }
            Undecoded::Enum { field, value } => write!(f, "an entry whose {field} is {value}"),
        }
    }
}

pub fn encode(entry: &JournalEntry, layout: Layout) -> Vec<u8> {
    let mut message = Vec::with_capacity(HEADER_LENGTH + Layout::B.trade_block());
    let (template, block) = match entry {
        JournalEntry::Trade(_) => (TRADE_TEMPLATE, layout.trade_block()),
        JournalEntry::Terminal(_) => (TERMINAL_TEMPLATE, layout.terminal_block()),
    };
    macro_rules! put {
        ($($field:expr),+) => {{ $(message.extend_from_slice(&$field.to_le_bytes());)+ }};
    }
    put!(block as u16, template, SCHEMA_ID, VERSION);
    match entry {
        JournalEntry::Trade(trade) => {
            put!(trade.egress_seq, trade.trade_id, trade.market_id, trade.taker_order_id, trade.taker_user_id);
            put!(trade.maker_order_id, trade.maker_user_id, trade.price, trade.quantity, u8::from(trade.taker_is_buy));
            put!(trade.timestamp, trade.taker_oms_order_id, trade.maker_oms_order_id);
        }
        JournalEntry::Terminal(terminal) => {
            put!(terminal.egress_seq, terminal.order_id, terminal.user_id, terminal.market_id, terminal.status as u8);
            put!(terminal.timestamp, terminal.oms_order_id);
        }
    }
    message.truncate(HEADER_LENGTH + block);
    message
}

/// Reads what it knows of a longer block or a later version, and ignores bytes after the block.
#[inline(always)]
pub fn decode(message: &[u8]) -> Result<Decoded, Undecoded> {
    let cut = Undecoded::Cut { length: message.len() };
    let (header, body) = message.split_first_chunk::<HEADER_LENGTH>().ok_or(cut)?;
    let word = |at| u16::from_le_bytes(bytes(header, at));
    let header = Header { block_length: word(0), template_id: word(2), schema_id: word(4), version: word(6) };
    let block = body.get(..header.block_length.into()).ok_or(cut);
    let short = Undecoded::ShortBlock(header);
    let (entry, layout) = match (header.schema_id, header.template_id) {
        (SCHEMA_ID, TRADE_TEMPLATE) => {
            let (known, rest) = block?.split_first_chunk().ok_or(short)?;
            trade(known, rest.first_chunk())?
        }
        (SCHEMA_ID, TERMINAL_TEMPLATE) => {
            let (known, rest) = block?.split_first_chunk().ok_or(short)?;
            terminal(known, rest.first_chunk())?
        }
        _ => return Err(Undecoded::Foreign(header)),
    };
    Ok(Decoded { entry, layout, header })
}

#[inline(always)]
fn trade(block: &[u8; Layout::A.trade_block()], oms: Option<&[u8; 16]>) -> Result<(JournalEntry, Layout), Undecoded> {
    let trade = Trade {
        egress_seq: long(block, 0),
        trade_id: long(block, 8),
        market_id: i32::from_le_bytes(bytes(block, 16)),
        taker_order_id: long(block, 20),
        taker_user_id: long(block, 28),
        maker_order_id: long(block, 36),
        maker_user_id: long(block, 44),
        price: long(block, 52),
        quantity: long(block, 60),
        taker_is_buy: match block[68] {
            value @ 0..=1 => value == 1,
            value => return Err(Undecoded::Enum { field: "takerIsBuy", value }),
        },
        timestamp: long(block, 69),
        taker_oms_order_id: oms.map_or(0, |oms| long(oms, 0)),
        maker_oms_order_id: oms.map_or(0, |oms| long(oms, 8)),
    };
    Ok((JournalEntry::Trade(trade), oms.map_or(Layout::A, |_| Layout::B)))
}

#[inline(always)]
fn terminal(
    block: &[u8; Layout::A.terminal_block()],
    oms: Option<&[u8; 8]>,
) -> Result<(JournalEntry, Layout), Undecoded> {
    let terminal = Terminal {
        egress_seq: long(block, 0),
        order_id: long(block, 8),
        user_id: long(block, 16),
        market_id: i32::from_le_bytes(bytes(block, 24)),
        status: match block[28] {
            2 => Status::Filled,
            3 => Status::Cancelled,
            4 => Status::Rejected,
            value => return Err(Undecoded::Enum { field: "status", value }),
        },
        timestamp: long(block, 29),
        oms_order_id: oms.map_or(0, |oms| long(oms, 0)),
    };
    Ok((JournalEntry::Terminal(terminal), oms.map_or(Layout::A, |_| Layout::B)))
}

/// The `N` bytes at a fixed offset, which the caller knows to lie inside `block`.
#[inline(always)]
pub fn bytes<const N: usize>(block: &[u8], at: usize) -> [u8; N] {
    let mut field = [0; N];
    field.copy_from_slice(&block[at..at + N]);
    field
}

#[inline(always)]
fn long(block: &[u8], at: usize) -> i64 {
    i64::from_le_bytes(bytes(block, at))
}
