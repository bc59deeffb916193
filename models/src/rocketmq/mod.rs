//! What a RocketMQ history is made of: decoded frames, and the facts that only the servers know.
//!
//! These are plain data. Brokers and checkers both read them, so nothing here decides anything.

pub mod adapter;
mod answer;
mod code;
mod display;
mod fact;
mod frame;
mod message;
mod nodes;
mod note;
mod replication;
mod request;
mod route;

pub use answer::{Answer, Pulled, Receipt, ReplicaSet, Reply, StoredOffset};
pub use code::Code;
pub use fact::{Cause, Fact};
pub use frame::{Frame, Kind, Raw, VERSION};
pub use message::{Message, Properties, property, sys_flag};
pub use nodes::{BROKER_NAMES, MAX_REPLICAS, NAME_SERVER, address_of, broker_node, node_at};
pub use note::{CallId, Note};
pub use replication::{Metadata, Registration, Replication};
pub use request::{
    BatchItem, Consumer, Heartbeat, Locking, Pull, Request, SendBack, SendMessage, StartFrom, Subscription,
};
pub use route::{
    BrokerAddresses, DEFAULT_TOPIC, DLQ_PREFIX, GroupConfig, MASTER_ID, Perm, Queue, RETRY_PREFIX, Route,
    SCHEDULE_TOPIC, TopicConfig, dlq_topic, retry_topic,
};

/// The name of a topic, group, broker or client.
pub type Name = smol_str::SmolStr;
