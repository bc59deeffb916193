//! Requests. Lists whose order means nothing are sorted, so that a client's hash order never reaches a history.

use std::sync::Arc;

use bytes::Bytes;
use serde::{Deserialize, Serialize};

use super::{GroupConfig, Kind, Name, Properties, Queue, Raw, TopicConfig};

/// The numbers are the request codes on the wire.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Request {
    /// 105, to the name server.
    Route { topic: Name },
    /// 34.
    Heartbeat(Arc<Heartbeat>),
    /// 35.
    Unregister { client: Name, producer_group: Option<Name>, consumer_group: Option<Name> },
    /// 38.
    Members { group: Name },
    /// 41.
    Lock(Locking),
    /// 42.
    Unlock(Locking),
    /// 14. Clients leave `zero_if_missing` at its default, true.
    QueryOffset { group: Name, queue: Queue, zero_if_missing: bool },
    /// 15. `offset` is the next one to consume.
    Commit { group: Name, queue: Queue, offset: i64 },
    /// 30.
    MaxOffset { queue: Queue },
    /// 31.
    MinOffset { queue: Queue },
    /// 29. `time` is in milliseconds since 1970.
    OffsetByTime { queue: Queue, time: i64 },
    /// 11.
    Pull(Pull),
    /// 10, 310 and 320.
    Send(Arc<SendMessage>),
    /// 36.
    SendBack(SendBack),
    /// 40, from a broker to a member.
    MembersChanged { group: Name },
    /// 106, to the name server.
    Brokers,
    /// 17: creates a topic or changes it.
    UpdateTopic { topic: Name, config: TopicConfig },
    /// 351.
    ReadTopic { topic: Name },
    /// 200: creates a group or changes it.
    UpdateGroup { group: Name, config: GroupConfig },
    /// 25: changes broker settings, such as `brokerPermission`.
    UpdateSettings { settings: Properties },
    /// 43.
    AllOffsets,
    /// 1006, to the controller.
    Replicas { brokers: Arc<[Name]> },
    /// A request that has no typed form.
    Unknown { code: i32, raw: Arc<Raw> },
    /// A well-framed request of a known kind with a field that is missing or unreadable.
    Malformed { kind: Kind, code: i32, reason: Name, raw: Arc<Raw> },
}

impl Request {
    pub fn kind(&self) -> Kind {
        match self {
            Request::Route { .. } => Kind::Route,
            Request::Heartbeat(_) => Kind::Heartbeat,
            Request::Unregister { .. } => Kind::Unregister,
            Request::Members { .. } => Kind::Members,
            Request::Lock(_) => Kind::Lock,
            Request::Unlock(_) => Kind::Unlock,
            Request::QueryOffset { .. } => Kind::QueryOffset,
            Request::Commit { .. } => Kind::Commit,
            Request::MaxOffset { .. } => Kind::MaxOffset,
            Request::MinOffset { .. } => Kind::MinOffset,
            Request::OffsetByTime { .. } => Kind::OffsetByTime,
            Request::Pull(_) => Kind::Pull,
            Request::Send(_) => Kind::Send,
            Request::SendBack(_) => Kind::SendBack,
            Request::MembersChanged { .. } => Kind::MembersChanged,
            Request::Brokers => Kind::Brokers,
            Request::UpdateTopic { .. } => Kind::UpdateTopic,
            Request::ReadTopic { .. } => Kind::ReadTopic,
            Request::UpdateGroup { .. } => Kind::UpdateGroup,
            Request::UpdateSettings { .. } => Kind::UpdateSettings,
            Request::AllOffsets => Kind::AllOffsets,
            Request::Replicas { .. } => Kind::Replicas,
            Request::Unknown { .. } => Kind::Unknown,
            Request::Malformed { kind, .. } => *kind,
        }
    }
}

/// Makes a connection a member of its consumers' groups.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Heartbeat {
    pub client: Name,
    pub producer_groups: Vec<Name>,
    pub consumers: Vec<Consumer>,
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct Consumer {
    pub group: Name,
    /// A push consumer (`CONSUME_PASSIVELY`).
    pub push: bool,
    pub broadcasting: bool,
    pub start_from: StartFrom,
    pub subscriptions: Vec<Subscription>,
}

/// Where a consumer starts in a queue with no stored offset.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum StartFrom {
    First,
    Last,
    Timestamp,
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct Subscription {
    pub topic: Name,
    /// `*`, or tags joined by `||`.
    pub expression: Name,
    /// The expression is a SQL filter instead.
    pub sql: bool,
    pub tags: Vec<Name>,
    /// The client's hashes of `tags`, by which the broker filters.
    pub tag_hashes: Vec<i32>,
    pub version: i64,
}

/// The queues that a client locks or unlocks.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Locking {
    pub client: Name,
    pub group: Name,
    pub queues: Arc<[Queue]>,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Pull {
    pub group: Name,
    pub queue: Queue,
    pub offset: i64,
    pub max_messages: i32,
    pub max_bytes: Option<i32>,
    /// The offset to commit, if the commit bit is set.
    pub commit: Option<i64>,
    /// How long the broker may hold it, if the hold bit is set.
    pub hold_ms: Option<i64>,
    /// A tag expression to use in place of the group's subscription, if that bit is set.
    pub expression: Option<Name>,
    pub subscription_version: i64,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct SendMessage {
    pub producer_group: Name,
    /// A negative id leaves the choice to the broker.
    pub queue: Queue,
    pub default_topic: Name,
    pub default_queues: i32,
    pub flag: i32,
    pub sys_flag: i32,
    pub born_time: i64,
    pub reconsume_times: Option<i32>,
    pub max_reconsume_times: Option<i32>,
    pub properties: Properties,
    /// Empty in a batch.
    pub body: Bytes,
    pub batch: Option<Vec<BatchItem>>,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct BatchItem {
    pub flag: i32,
    pub body: Bytes,
    pub properties: Properties,
}

/// Asks a broker to copy one of its own messages to the group's retry topic or dead-letter queue.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct SendBack {
    pub group: Name,
    pub physical_offset: i64,
    pub delay_level: i32,
    pub max_reconsume_times: Option<i32>,
    pub origin_topic: Option<Name>,
    pub origin_id: Option<Name>,
}
