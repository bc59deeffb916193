//! Topics, queues, groups, and where the name server says they are.

use std::cmp::Ordering;
use std::collections::BTreeMap;
use std::net::SocketAddrV4;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use smol_str::format_smolstr;

use super::Name;

pub const RETRY_PREFIX: &str = "%RETRY%";
pub const DLQ_PREFIX: &str = "%DLQ%";
/// The topic that new topics are modelled on.
pub const DEFAULT_TOPIC: &str = "TBW102";
/// Where delayed messages wait, one queue for each level.
pub const SCHEDULE_TOPIC: &str = "SCHEDULE_TOPIC_XXXX";
/// The broker id under which a route lists the master.
pub const MASTER_ID: i64 = 0;

pub fn retry_topic(group: &str) -> Name {
    format_smolstr!("{RETRY_PREFIX}{group}")
}

pub fn dlq_topic(group: &str) -> Name {
    format_smolstr!("{DLQ_PREFIX}{group}")
}

/// One queue of a topic, shown as `topic/broker/id`.
///
/// Where the wire gives only a topic and an id, `broker` is the name of the broker at the server end of the link.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Queue {
    pub topic: Name,
    pub broker: Name,
    pub id: i32,
}

impl Ord for Queue {
    /// By topic, broker and id. Most comparisons are of equal names, which `==` tells far sooner than `cmp`.
    #[inline]
    fn cmp(&self, other: &Queue) -> Ordering {
        if self.topic != other.topic {
            self.topic.cmp(&other.topic)
        } else if self.broker != other.broker {
            self.broker.cmp(&other.broker)
        } else {
            self.id.cmp(&other.id)
        }
    }
}

impl PartialOrd for Queue {
    fn partial_cmp(&self, other: &Queue) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

impl Queue {
    pub fn new(topic: impl Into<Name>, broker: impl Into<Name>, id: i32) -> Queue {
        Queue { topic: topic.into(), broker: broker.into(), id }
    }
}

/// The permission bits of a topic or a broker.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize, JsonSchema)]
#[serde(transparent)]
pub struct Perm(pub i32);

impl Perm {
    pub const INHERIT: Perm = Perm(1);
    pub const WRITE: Perm = Perm(2);
    pub const READ: Perm = Perm(4);
    pub const READ_WRITE: Perm = Perm(6);
    pub const ALL: Perm = Perm(7);

    pub fn has(self, bits: Perm) -> bool {
        self.0 & bits.0 == bits.0
    }
}

/// A topic as one broker keeps it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct TopicConfig {
    pub read_queues: i32,
    pub write_queues: i32,
    pub perm: Perm,
}

impl TopicConfig {
    /// A readable and writable topic.
    pub fn with_queues(queues: i32) -> TopicConfig {
        TopicConfig { read_queues: queues, write_queues: queues, perm: Perm::READ_WRITE }
    }
}

/// A consumer group as one broker keeps it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct GroupConfig {
    pub retry_max_times: i32,
    pub retry_queues: i32,
    pub may_consume: bool,
}

impl Default for GroupConfig {
    fn default() -> GroupConfig {
        GroupConfig { retry_max_times: 16, retry_queues: 1, may_consume: true }
    }
}

/// The live processes that share one broker name.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct BrokerAddresses {
    pub cluster: Name,
    /// By broker id; the master has [`MASTER_ID`].
    pub addresses: BTreeMap<i64, SocketAddrV4>,
}

/// Where a topic lives. Both maps go by broker name.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Route {
    pub brokers: BTreeMap<Name, BrokerAddresses>,
    pub queues: BTreeMap<Name, TopicConfig>,
}
