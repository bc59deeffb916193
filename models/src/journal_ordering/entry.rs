//! What a journal holds.

use std::fmt;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// In JSON, the members have the schema's names, and `type` is `trade` or `terminal`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize, JsonSchema)]
#[serde(tag = "type", rename_all = "lowercase")]
pub enum JournalEntry {
    Trade(Trade),
    Terminal(Terminal),
}

/// Price and quantity are scaled by 10^8. An OMS id is 0 if it is unknown, as it always is in layout A.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Trade {
    pub egress_seq: i64,
    pub trade_id: i64,
    pub market_id: i32,
    pub taker_order_id: i64,
    pub taker_user_id: i64,
    pub maker_order_id: i64,
    pub maker_user_id: i64,
    pub price: i64,
    pub quantity: i64,
    pub taker_is_buy: bool,
    /// The command's cluster time, in milliseconds since 1970.
    pub timestamp: i64,
    #[serde(default)]
    pub taker_oms_order_id: i64,
    #[serde(default)]
    pub maker_oms_order_id: i64,
}

/// The end of an order.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Terminal {
    pub egress_seq: i64,
    pub order_id: i64,
    pub user_id: i64,
    pub market_id: i32,
    pub status: Status,
    pub timestamp: i64,
    #[serde(default)]
    pub oms_order_id: i64,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "UPPERCASE")]
pub enum Status {
    Filled = 2,
    Cancelled = 3,
    Rejected = 4,
}

/// What makes two records the same entry.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Identity {
    Trade(i64),
    Terminal { egress_seq: i64, order_id: i64 },
}

impl JournalEntry {
    #[inline]
    pub fn egress_seq(&self) -> i64 {
        match self {
            JournalEntry::Trade(trade) => trade.egress_seq,
            JournalEntry::Terminal(terminal) => terminal.egress_seq,
        }
    }

    #[inline]
    pub fn timestamp(&self) -> i64 {
        match self {
            JournalEntry::Trade(trade) => trade.timestamp,
            JournalEntry::Terminal(terminal) => terminal.timestamp,
        }
    }

    pub fn identity(&self) -> Identity {
        match *self {
            JournalEntry::Trade(trade) => Identity::Trade(trade.trade_id),
            JournalEntry::Terminal(Terminal { egress_seq, order_id, .. }) => {
                Identity::Terminal { egress_seq, order_id }
            }
        }
    }
}

impl fmt::Display for Status {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.pad(match self {
            Status::Filled => "FILLED",
            Status::Cancelled => "CANCELLED",
            Status::Rejected => "REJECTED",
        })
    }
}

impl fmt::Display for Identity {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Identity::Trade(id) => write!(f, "trade {id}"),
            Identity::Terminal { egress_seq, order_id } => {
                write!(f, "the terminal of order {order_id} at egressSeq {egress_seq}")
            }
        }
    }
}

/// A number scaled by 10^8, as a decimal.
struct Scaled(i64);

impl fmt::Display for Scaled {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let (sign, size) = (if self.0 < 0 { "-" } else { "" }, self.0.unsigned_abs());
        let digits = format!("{sign}{}.{:08}", size / 100_000_000, size % 100_000_000);
        f.write_str(digits.trim_end_matches('0').trim_end_matches('.'))
    }
}

impl fmt::Display for JournalEntry {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "seq {} ", self.egress_seq())?;
        match self {
            JournalEntry::Trade(trade) => write!(
                f,
                "trade {}: order {} {} {} at {} {} order {}",
                trade.trade_id,
                trade.taker_order_id,
                if trade.taker_is_buy { "buys" } else { "sells" },
                Scaled(trade.quantity),
                Scaled(trade.price),
                if trade.taker_is_buy { "from" } else { "to" },
                trade.maker_order_id,
            ),
            JournalEntry::Terminal(Terminal { status, order_id, user_id, oms_order_id, .. }) => {
                write!(f, "{status} order {order_id} of user {user_id}, OMS id {oms_order_id}")
            }
        }
    }
}
