//! The steps of scenarios that have a cluster: those for writers, and those for readers.

use lockstride_engine::source::unknown;
use lockstride_models::journal_ordering::history::NODES;
use lockstride_models::{NodeName, Time};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

pub const LEADER: NodeName = NodeName::fixed("leader");
pub const FOLLOWER: NodeName = NodeName::fixed("follower");

const MOST_ORDERS: u32 = 10_000;

#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case", rename_all_fields = "kebab-case", deny_unknown_fields)]
#[schemars(rename = "JournalClusterOp")]
pub enum Op {
    /// Submits commands that the seed draws: orders, cancels and amends, some of them invalid.
    Orders {
        count: u32,
        /// They are spread over this long.
        #[serde(default)]
        over: Time,
    },
    /// Submits one order in market 1. Commands are numbered from 1, and an order's id is that number.
    Order {
        side: Side,
        price: u16,
        quantity: u16,
        /// Nothing of it stays on the book.
        #[serde(default)]
        take: bool,
    },
    Cancel {
        order: u32,
    },
    /// It is refused if the order is not on the book, or if the price or the quantity is 0.
    Amend {
        order: u32,
        price: u16,
        quantity: u16,
    },
    /// Has every node take a snapshot, at the same place in the log.
    Snapshot {},
    /// A fault on whichever node has a role at this moment.
    Strike {
        /// `leader`, `follower` or a node's name.
        #[serde(default = "leader")]
        node: NodeName,
        with: Blow,
        r#for: Time,
    },
    /// The node's journal archive takes no entries.
    StallArchive {
        #[serde(default = "leader")]
        node: NodeName,
        r#for: Time,
    },
    /// The node's publication closes, so that it needs a new recording.
    Reconnect {
        #[serde(default = "leader")]
        node: NodeName,
    },
    /// For writers: runs the node's retention.
    Purge {
        #[serde(default = "leader")]
        node: NodeName,
        /// The watermark is the `egressSeq` of the entry this far from the end. If absent, it is 0.
        keep: Option<u32>,
    },
    /// For readers: every node journals something unusual.
    Plant {
        what: Quirk,
    },
    /// For readers: the connection to the consumer breaks.
    Disconnect {
        /// Waits until the consumer has taken this many more trades, so that it breaks inside a group.
        #[serde(default)]
        after_trades: u32,
    },
    /// For readers: after a crash, the consumer will come back with the position that it has now.
    SnapshotConsumer {},
}

#[derive(Clone, Copy, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum Side {
    Buy,
    Sell,
}

#[derive(Clone, Copy, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum Blow {
    Crash,
    Restart,
    Pause,
    /// From the other nodes. The load and the reader still reach it.
    Partition,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum Quirk {
    /// From now on, entries in layout A.
    LayoutA,
    /// From now on, entries in layout B, as at the start.
    LayoutB,
    /// From now on, entries of version 2, whose block goes on after layout B.
    LaterVersion,
    /// One message of schema 4 that looks like a terminal.
    OtherSchema,
    /// The same under a template that schema 3 does not have.
    OtherTemplate,
    /// One terminal whose block is shorter than layout A.
    ShortBlock,
    /// One terminal that ends before its block does.
    CutMessage,
    /// The next trade is left out.
    LostTrade,
}

fn leader() -> NodeName {
    LEADER
}

impl Op {
    pub fn check(&self, for_reader: bool) -> Result<(), String> {
        match self {
            Op::Orders { count, .. } if *count > MOST_ORDERS => Err(format!("`count` is at most {MOST_ORDERS}")),
            Op::Purge { .. } if for_reader => Err("this step is only for scenarios that judge writers".into()),
            Op::Plant { .. } | Op::Disconnect { .. } | Op::SnapshotConsumer {} if !for_reader => {
                Err("this step is only for scenarios that judge readers".into())
            }
            Op::Strike { node, .. }
            | Op::StallArchive { node, .. }
            | Op::Reconnect { node }
            | Op::Purge { node, .. } => {
                let names = [LEADER, FOLLOWER, NODES[0], NODES[1], NODES[2]];
                let known = names.iter().map(NodeName::as_str);
                if names.contains(node) { Ok(()) } else { Err(unknown("node", node.as_str(), known)) }
            }
            _ => Ok(()),
        }
    }
}
