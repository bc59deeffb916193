//! What the harness and a RocketMQ adapter say to each other.
//!
//! Each line on the adapter's stdin and stdout is one JSON-RPC 2.0 object. [`Command`] and [`Callback`] serialise as its
//! `method` and `params`. Times are in milliseconds and bodies in Base64. One process runs one consumer.

use std::collections::BTreeMap;

use bytes::Bytes;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use smol_str::SmolStr;

use crate::KeyedBy;

/// The version of this protocol, which an adapter gives in [`Hello`].
pub const PROTOCOL: u32 = 1;

/// A request from the harness. One that cannot be carried out is answered with a JSON-RPC error.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(tag = "method", content = "params", rename_all = "snake_case")]
pub enum Command {
    /// Answered with [`Hello`].
    Hello,
    /// Answered with `null` once the library's start has returned. Listener calls may come before the answer.
    Start(Start),
    /// Answered with `null` once the library's shutdown has returned. The process stays until its stdin closes.
    Stop,
    /// Answered with [`Produced`].
    Produce(Produce),
}

/// A message from the adapter.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(tag = "method", content = "params", rename_all = "snake_case")]
pub enum Callback {
    /// A request: the library called the listener, which blocks until the harness answers with a [`Reply`].
    Consume(Consume),
    /// A notification: the library interrupted the call that began with this message. The call still waits for its reply.
    Interrupted { id: SmolStr },
    /// A notification: the library's telemetry recorded one operation, such as `reject`, on this message.
    Telemetry { operation: SmolStr, id: SmolStr },
}

#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize, JsonSchema)]
pub struct Interrupted {
    /// That of the call's first message.
    pub id: SmolStr,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize, JsonSchema)]
pub struct Telemetry {
    /// Such as `reject`.
    pub operation: SmolStr,
    /// That of the message.
    pub id: SmolStr,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize, JsonSchema)]
pub struct Hello {
    /// 1.
    pub protocol: u32,
    /// The version of the library, not of the adapter.
    pub version: SmolStr,
    /// Why this version of the library lacks a feature. It has every feature that is not listed.
    #[serde(default)]
    #[schemars(with = "KeyedBy<Feature, String>")]
    pub lacks: BTreeMap<Feature, String>,
}

impl Hello {
    pub fn has(&self, feature: Feature) -> bool {
        !self.lacks.contains_key(&feature)
    }
}

/// Something that not every library offers.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum Feature {
    /// The `way` `setter`.
    Setter,
    /// The `way` `builder`.
    Builder,
    /// The `way` `config`.
    Config,
    /// The outcome `null`.
    Null,
    /// The outcome `error`.
    Error,
    /// The outcome `panic` from an orderly listener.
    Panic,
    /// The outcome `panic` from a concurrent listener.
    ConcurrentPanic,
    /// The outcome `reconsume-later` from an orderly listener.
    OrderlyReconsumeLater,
    /// The outcome `suspend` from a concurrent listener.
    ConcurrentSuspend,
    /// The outcomes `commit` and `rollback`.
    CommitRollback,
    /// `auto_commit` in the answer to `consume`.
    ContextAutoCommit,
    /// `auto_commit` in `start`.
    ConsumerAutoCommit,
    /// `suspend_ms` in the answer to `consume`.
    ContextSuspend,
    /// `delay_level` in the answer to `consume`.
    DelayLevel,
    /// `ack_index` in the answer to `consume`.
    AckIndex,
    /// `counter` in the answer to `consume`.
    SetCounter,
    /// A message's `delivery_attempt`.
    DeliveryAttempt,
    /// `orderly_budget` in `start`.
    OrderlyBudget,
    /// A concurrent listener gets the messages that share a `__SHARDINGKEY` one at a time.
    ShardingKey,
    /// The notification `telemetry`.
    Telemetry,
    /// The notification `interrupted`.
    Interrupt,
    /// `batch` in `start`.
    Batch,
    /// `await_termination_ms` in `start`.
    AwaitTermination,
    ClientLeaseTimer,
    RenewalTimer,
    ForcedUnlockTimer,
    RebalanceTimer,
    RoutePollTimer,
    HeartbeatTimer,
    CommitTimer,
    /// A message's `flag`. Without it, send 0.
    Flag,
    /// With no `from`, it gets what a new queue already holds, since it lets the broker answer 0 for a missing offset.
    /// Without it, the harness sends `from` as `first` unless the scenario says otherwise.
    ZeroIfNotFound,
}

/// How the adapter hands the options of `start` to its library.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum Way {
    /// Methods of the finished consumer, called before it starts.
    Setter,
    /// A builder's methods, or option functions given to the constructor.
    Builder,
    /// A configuration value given to the constructor.
    Config,
}

impl Way {
    pub const ALL: [Way; 3] = [Way::Setter, Way::Builder, Way::Config];

    pub fn feature(self) -> Feature {
        match self {
            Way::Setter => Feature::Setter,
            Way::Builder => Feature::Builder,
            Way::Config => Feature::Config,
        }
    }
}

/// A period of the client that a run in real time may shorten.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum Timer {
    /// How long the client trusts a lock that it has not renewed.
    ClientLease,
    Renewal,
    /// The age of a lock at which the client unlocks although a call is running.
    ForcedUnlock,
    Rebalance,
    RoutePoll,
    Heartbeat,
    Commit,
}

impl Timer {
    pub fn feature(self) -> Feature {
        match self {
            Timer::ClientLease => Feature::ClientLeaseTimer,
            Timer::Renewal => Feature::RenewalTimer,
            Timer::ForcedUnlock => Feature::ForcedUnlockTimer,
            Timer::Rebalance => Feature::RebalanceTimer,
            Timer::RoutePoll => Feature::RoutePollTimer,
            Timer::Heartbeat => Feature::HeartbeatTimer,
            Timer::Commit => Feature::CommitTimer,
        }
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum Listener {
    #[default]
    Orderly,
    Concurrent,
}

/// Where to begin a queue that has no stored offset.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum StartPolicy {
    First,
    Last,
}

/// Starts the consumer. An option that is absent keeps the library's default; one that the library lacks is an error.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize, JsonSchema)]
pub struct Start {
    /// `IP:PORT`. An adapter refuses any address but a loopback one.
    pub name_server: SmolStr,
    pub group: SmolStr,
    /// The part of the client id after the `@`.
    pub instance: SmolStr,
    pub topic: SmolStr,
    /// `*`, or tags joined by `||`.
    pub expression: SmolStr,
    pub listener: Listener,
    /// If absent, the way that the library's own examples use.
    pub way: Option<Way>,
    pub from: Option<StartPolicy>,
    /// The library's `maxReconsumeTimes`.
    pub budget: Option<i32>,
    /// The budget of an orderly listener, where the library has a second setting for it.
    pub orderly_budget: Option<i32>,
    /// The consumer's suspend time.
    pub suspend_ms: Option<u32>,
    /// The most messages in one call.
    pub batch: Option<u32>,
    /// Set on the consumer.
    pub auto_commit: Option<bool>,
    /// How long a shutdown waits for running calls.
    pub await_termination_ms: Option<u32>,
    /// Periods to shorten. Each has the feature of its name with `-timer` added.
    #[serde(default)]
    #[schemars(with = "KeyedBy<Timer, u32>")]
    pub timers_ms: BTreeMap<Timer, u32>,
}

/// Sends `count` messages, one after the other, with bodies `m0`, `m1` and so on. The library picks the queues.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize, JsonSchema)]
pub struct Produce {
    pub name_server: SmolStr,
    pub group: SmolStr,
    pub instance: SmolStr,
    pub topic: SmolStr,
    pub count: u32,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize, JsonSchema)]
pub struct Produced {
    /// The id of each message, in the order of sending.
    pub ids: Vec<SmolStr>,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize, JsonSchema)]
pub struct Consume {
    pub messages: Vec<Delivery>,
}

/// One message, as the listener sees it.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize, JsonSchema)]
pub struct Delivery {
    /// For a message from the retry topic, libraries show the topic that it was first sent to.
    pub topic: SmolStr,
    /// The topic of the queue that it was pulled from, from the call's context.
    pub queue_topic: SmolStr,
    pub broker: SmolStr,
    pub queue_id: i32,
    pub offset: i64,
    /// Whichever id the library shows. The harness follows a message by its `UNIQ_KEY` property.
    pub id: SmolStr,
    /// `reconsumeTimes`.
    pub counter: i32,
    pub delivery_attempt: Option<i32>,
    /// In Base64.
    #[serde(with = "base64_text")]
    #[schemars(with = "String")]
    pub body: Bytes,
    pub flag: i32,
    /// Empty if there are none.
    pub tags: SmolStr,
    /// Separated by spaces; empty if there are none.
    pub keys: SmolStr,
    /// All properties, those of the system too.
    pub properties: BTreeMap<SmolStr, SmolStr>,
}

/// How a call ends. The listener first sets whatever is given, then returns or throws.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize, JsonSchema)]
pub struct Reply {
    pub outcome: Outcome,
    /// Set as `reconsumeTimes` on every message of the call.
    pub counter: Option<i32>,
    /// Set on an orderly call's context.
    pub suspend_ms: Option<i32>,
    /// Set on an orderly call's context.
    pub auto_commit: Option<bool>,
    /// Set on a concurrent call's context.
    pub delay_level: Option<i32>,
    /// Set on a concurrent call's context: the index of the last message that a success covers.
    pub ack_index: Option<i32>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum Outcome {
    #[default]
    Success,
    /// The usual failure of an orderly listener.
    Suspend,
    /// The usual failure of a concurrent listener; in Go, `ConsumeRetryLater`.
    ReconsumeLater,
    /// The listener returns `null`.
    Null,
    /// The language's ordinary error: an exception in Java, `Err` in Rust, and in Go an error beside the usual failure.
    Error,
    /// The language's fatal error: an `Error` in Java, a panic in Go and Rust.
    Panic,
    Commit,
    Rollback,
}

impl Outcome {
    /// What a library needs for this kind of listener to end a call this way; `None` if all have it.
    pub fn feature(self, listener: Listener) -> Option<Feature> {
        match (self, listener) {
            (Outcome::Success, _)
            | (Outcome::Suspend, Listener::Orderly)
            | (Outcome::ReconsumeLater, Listener::Concurrent) => None,
            (Outcome::Suspend, Listener::Concurrent) => Some(Feature::ConcurrentSuspend),
            (Outcome::ReconsumeLater, Listener::Orderly) => Some(Feature::OrderlyReconsumeLater),
            (Outcome::Null, _) => Some(Feature::Null),
            (Outcome::Error, _) => Some(Feature::Error),
            (Outcome::Panic, Listener::Orderly) => Some(Feature::Panic),
            (Outcome::Panic, Listener::Concurrent) => Some(Feature::ConcurrentPanic),
            (Outcome::Commit | Outcome::Rollback, _) => Some(Feature::CommitRollback),
        }
    }
}

mod base64_text {
    use base64::prelude::{BASE64_STANDARD, Engine};
    use bytes::Bytes;
    use serde::{Deserialize, Deserializer, Serializer, de::Error};

    pub fn serialize<S: Serializer>(bytes: &Bytes, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_str(&BASE64_STANDARD.encode(bytes))
    }

    pub fn deserialize<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Bytes, D::Error> {
        BASE64_STANDARD.decode(String::deserialize(deserializer)?).map(Bytes::from).map_err(D::Error::custom)
    }
}
