//! What simulated servers tell each other. It crosses the same links as all else, so that partitions cut it.

use std::collections::BTreeMap;
use std::net::SocketAddrV4;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::{GroupConfig, Message, Name, StoredOffset, TopicConfig};

#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Replication {
    /// From a broker to the name server.
    Register(Arc<Registration>),
    /// From the name server: routes show the topics of this registration.
    Listed { serial: u32 },
    /// From a slave to its master: its log ends at this physical offset.
    Have { end: i64, epoch: u32 },
    /// From a slave whose topics, groups or offsets have changed: the next copy is needed even if the master's have not.
    WantMetadata,
    /// From a master to a slave: the next records of the log.
    Records(Arc<[Arc<Message>]>),
    /// From a master to a slave.
    Metadata(Arc<Metadata>),
    /// Bytes between two real brokers' replication ports, which we pass on unread.
    Opaque { length: usize },
}

#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Registration {
    pub broker: Name,
    pub id: i64,
    pub address: SocketAddrV4,
    /// Rises with each promotion, so that a deposed master cannot take its place back.
    pub epoch: u32,
    /// The last time that the broker was asked to show that it is alive.
    pub roll_call: u32,
    pub serial: u32,
    /// Those that are new or have changed.
    pub topics: BTreeMap<Name, TopicConfig>,
}

/// What a slave copies apart from the log.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Metadata {
    pub topics: BTreeMap<Name, TopicConfig>,
    pub groups: BTreeMap<Name, GroupConfig>,
    pub offsets: Vec<StoredOffset>,
    /// For each delay level, how many of its messages have been released.
    pub released: Vec<i64>,
}
