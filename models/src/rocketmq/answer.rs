//! Answers.

use std::collections::BTreeMap;
use std::net::SocketAddrV4;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::{BrokerAddresses, Code, Kind, Message, Name, Queue, Raw, Route, TopicConfig};

#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Answer {
    /// The kind of request that it answers.
    pub to: Kind,
    pub code: Code,
    /// Text for people. No rule reads it.
    pub remark: Option<Name>,
    pub reply: Reply,
}

impl Answer {
    pub fn success(to: Kind, reply: Reply) -> Answer {
        Answer { to, code: Code::SUCCESS, remark: None, reply }
    }

    /// An answer that is only a code.
    pub fn bare(to: Kind, code: Code) -> Answer {
        Answer { to, code, remark: None, reply: Reply::Empty }
    }
}

/// What an answer holds besides its code.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Reply {
    /// Errors, and the successes that carry nothing.
    Empty,
    Route(Arc<Route>),
    /// Client ids, sorted.
    Members(Arc<[Name]>),
    /// The queues granted, sorted.
    Locked(Arc<[Queue]>),
    /// To `query-offset`, `max-offset`, `min-offset` and `offset-by-time`.
    Offset(i64),
    /// To a pull, with codes 0, 19, 20 and 21.
    Pulled(Pulled),
    /// To a send, with codes 0, 10, 11 and 12.
    Sent(Receipt),
    /// By broker name.
    Brokers(Arc<BTreeMap<Name, BrokerAddresses>>),
    Topic {
        topic: Name,
        config: TopicConfig,
    },
    /// Sorted.
    Offsets(Arc<[StoredOffset]>),
    /// By broker name.
    Replicas(Arc<BTreeMap<Name, ReplicaSet>>),
    /// To a request that has no typed form.
    Raw(Arc<Raw>),
}

#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Pulled {
    pub next_offset: i64,
    pub min_offset: i64,
    pub max_offset: i64,
    /// The broker id to pull from next.
    pub suggested_broker: i64,
    pub messages: Arc<[Arc<Message>]>,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Receipt {
    /// The offset id; for a batch, all of them, joined by commas.
    pub offset_id: Name,
    pub queue_id: i32,
    pub queue_offset: i64,
    pub unique_key: Option<Name>,
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct StoredOffset {
    pub group: Name,
    pub queue: Queue,
    pub offset: i64,
}

/// The controller's view of one broker name.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct ReplicaSet {
    pub master: Option<SocketAddrV4>,
    /// Sorted, the master included.
    pub in_sync: Vec<SocketAddrV4>,
    pub out_of_sync: Vec<SocketAddrV4>,
}
