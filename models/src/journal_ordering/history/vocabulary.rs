//! What the worlds, the adapters and the checkers all speak of.

use std::fmt;
use std::ops::RangeInclusive;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::NodeName;
use crate::journal_ordering::JournalEntry;

pub const NODES: [NodeName; 3] = [NodeName::fixed("n0"), NodeName::fixed("n1"), NodeName::fixed("n2")];
pub const LOAD: NodeName = NodeName::fixed("load");
pub const READER: NodeName = NodeName::fixed("reader");
pub const CONSUMER: NodeName = NodeName::fixed("consumer");

pub const MARKETS: RangeInclusive<i32> = 1..=2;
/// One whole unit of a price, a quantity or a balance.
pub const UNIT: i64 = 100_000_000;

/// What the load asks of the matching engine.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize, JsonSchema)]
pub struct Command {
    /// Rises with each command. It is the `orderId` of a new order, and of the order that an amend makes.
    pub id: i64,
    pub kind: CommandKind,
    /// The order that a cancel or an amend names.
    pub order: i64,
    /// The `omsOrderId` of a new order.
    pub oms: i64,
    pub user: i64,
    /// Only 1 and 2 exist.
    pub market: i32,
    pub buy: bool,
    /// Scaled by 10^8, as is `quantity`. An order or an amend is invalid unless both are above 0.
    pub price: i64,
    pub quantity: i64,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum CommandKind {
    /// An order whose rest stays on the book.
    Limit,
    /// An order that only takes what is there.
    Take,
    Cancel,
    Amend,
}

/// A command as the cluster hands it to a node's service.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize, JsonSchema)]
pub struct Applied {
    /// Where the command ends in the cluster's log.
    pub position: i64,
    /// Cluster time, in milliseconds since 1970.
    pub timestamp: i64,
    pub command: Command,
}

/// How far a consumer has got.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Position {
    /// The highest `egressSeq` applied; 0 at first.
    pub watermark: i64,
    /// 0 at first.
    pub last_trade_id: i64,
}

/// The two assets of market 1.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum Asset {
    /// What sellers deliver.
    Base,
    /// What buyers pay.
    Quote,
}

/// An addition to a user's available balance.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, JsonSchema)]
pub struct Deposit {
    pub user: i64,
    pub asset: Asset,
    pub amount: i64,
}

/// Money that is locked for an order. If less is available, nothing happens.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, JsonSchema)]
pub struct Hold {
    pub user: i64,
    /// The order's `omsOrderId` or, in a journal of layout A, its `orderId`. It is never used twice.
    pub key: i64,
    pub asset: Asset,
    pub amount: i64,
    /// Order management releases it, so terminals must not.
    pub managed: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize)]
#[serde(untagged)]
pub enum Instruction {
    Deposit(Deposit),
    Hold(Hold),
    Apply(JournalEntry),
    Snapshot {},
    /// The first after each start.
    State {},
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize, JsonSchema)]
pub struct Balance {
    pub user: i64,
    pub asset: Asset,
    pub available: i64,
    pub locked: i64,
}

/// All that a consumer holds after a request.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize, JsonSchema)]
pub struct State {
    pub position: Position,
    /// In any order. Those that are all zero may be left out.
    pub balances: Vec<Balance>,
    /// Whether this request was a trade for which a hold fell short.
    #[serde(default)]
    pub fault: bool,
}

impl fmt::Display for Command {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let Command { id, order, market, .. } = self;
        let (price, quantity) = (self.price / UNIT, self.quantity / UNIT);
        let side = if self.buy { "buy" } else { "sell" };
        write!(f, "command {id} in market {market}: ")?;
        match self.kind {
            CommandKind::Limit => write!(f, "{side} {quantity} at {price}"),
            CommandKind::Take => write!(f, "{side} {quantity} at {price}, at once or not at all"),
            CommandKind::Cancel => write!(f, "cancel order {order}"),
            CommandKind::Amend => write!(f, "amend order {order} to {quantity} at {price}"),
        }
    }
}

impl fmt::Display for Position {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "watermark {}, last trade {}", self.watermark, self.last_trade_id)
    }
}

impl fmt::Display for Asset {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(if *self == Asset::Base { "base" } else { "quote" })
    }
}

impl fmt::Display for Instruction {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Instruction::Deposit(Deposit { user, asset, amount }) => {
                write!(f, "deposit {amount} {asset} for user {user}")
            }
            Instruction::Hold(Hold { user, key, asset, amount, managed }) => {
                let kind = if *managed { "managed hold" } else { "hold" };
                write!(f, "{kind} {key}: {amount} {asset} of user {user}")
            }
            Instruction::Apply(entry) => entry.fmt(f),
            Instruction::Snapshot {} => f.write_str("take a snapshot"),
            Instruction::State {} => f.write_str("tell your state"),
        }
    }
}
