//! The shape and settings of a simulated cluster, as scenario files give them.

use lockstride_models::rocketmq::{BROKER_NAMES, MAX_REPLICAS, NAME_SERVER, Name, broker_node};
use lockstride_models::{NodeName, Time};
use schemars::JsonSchema;
use serde::{Deserialize, Deserializer, Serialize, de::Error};

use super::broker::check_topic_name;

const MAX_QUEUES: usize = 1024;
const MAX_TOPICS: usize = 64;
const MAX_DELAY_LEVELS: usize = 64;
const DELAY_SECONDS: [u64; 18] =
    [1, 5, 10, 30, 60, 120, 180, 240, 300, 360, 420, 480, 540, 600, 1200, 1800, 3600, 7200];

/// Every default is the real broker's, apart from the topic `T`.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize, JsonSchema)]
#[serde(default, rename_all = "kebab-case", deny_unknown_fields)]
pub struct Topology {
    /// How many broker names.
    #[serde(deserialize_with = "within::<_, 1, { BROKER_NAMES.len() }>")]
    pub brokers: usize,
    /// How many slaves each has.
    #[serde(deserialize_with = "within::<_, 0, { MAX_REPLICAS - 1 }>")]
    pub slaves: usize,
    pub replication: ReplicationMode,
    /// The topics that every broker starts with.
    #[serde(deserialize_with = "topic_names")]
    pub topics: Vec<Name>,
    /// How many queues each of them has on each broker.
    #[serde(deserialize_with = "within::<_, 1, MAX_QUEUES>")]
    pub queues: usize,
    /// How long a lock lasts unless it is renewed.
    pub lease: Time,
    /// The delays of level 1, 2 and so on.
    #[serde(deserialize_with = "delay_levels")]
    pub delay_levels: Vec<Time>,
    /// How often a broker writes its consumer offsets to disk.
    pub flush_period: Time,
    /// How often a slave copies topics, groups and offsets. See [`Topology::copy_period`].
    #[serde(skip_serializing_if = "Option::is_none")]
    pub copy_period: Option<Time>,
    /// How long a send waits for a slave before it gets code 12.
    pub slave_timeout: Time,
    /// Slaves serve pulls.
    pub slave_read: bool,
    pub auto_create_topics: bool,
    pub auto_create_groups: bool,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum ReplicationMode {
    /// `ASYNC_MASTER`: a send waits for no slave.
    #[default]
    Async,
    /// `SYNC_MASTER` with `inSyncReplicas=2`: a send waits for one slave.
    Sync,
    /// A controller promotes a slave when the master fails. A send waits for no slave.
    Controller,
    /// The same with `allAckInSyncStateSet`: sends and consumers wait for every slave that is in sync.
    ControllerAllAck,
}

impl ReplicationMode {
    pub fn has_controller(self) -> bool {
        matches!(self, ReplicationMode::Controller | ReplicationMode::ControllerAllAck)
    }
}

impl Default for Topology {
    fn default() -> Topology {
        Topology {
            brokers: 1,
            slaves: 0,
            replication: ReplicationMode::Async,
            topics: vec!["T".into()],
            queues: 4,
            lease: Time::secs(60),
            delay_levels: DELAY_SECONDS.map(Time::secs).into(),
            flush_period: Time::secs(5),
            copy_period: None,
            slave_timeout: Time::secs(3),
            slave_read: false,
            auto_create_topics: true,
            auto_create_groups: true,
        }
    }
}

impl Topology {
    /// Unless set, 60 s, or 12 s under a controller.
    pub fn copy_period(&self) -> Time {
        self.copy_period.unwrap_or(Time::secs(if self.replication.has_controller() { 12 } else { 60 }))
    }

    /// Every server.
    pub fn nodes(&self) -> impl Iterator<Item = NodeName> + use<> {
        [NAME_SERVER].into_iter().chain(self.broker_nodes())
    }

    /// Every broker process: `a0`, `a1`, `b0` and so on.
    pub fn broker_nodes(&self) -> impl Iterator<Item = NodeName> + use<> {
        let slaves = self.slaves;
        (0..self.brokers).flat_map(move |broker| (0..=slaves).map_while(move |replica| broker_node(broker, replica)))
    }
}

fn within<'de, D: Deserializer<'de>, const MIN: usize, const MAX: usize>(deserializer: D) -> Result<usize, D::Error> {
    let number = i64::deserialize(deserializer)?;
    let allowed = usize::try_from(number).ok().filter(|number| (MIN..=MAX).contains(number));
    allowed.ok_or_else(|| D::Error::custom(format!("{number} is not between {MIN} and {MAX}")))
}

fn topic_names<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Vec<Name>, D::Error> {
    let topics = Vec::<Name>::deserialize(deserializer)?;
    if topics.len() > MAX_TOPICS {
        return Err(D::Error::custom(format!("give at most {MAX_TOPICS} topics, not {}", topics.len())));
    }
    for topic in &topics {
        check_topic_name(topic).map_err(|refusal| D::Error::custom(format!("{topic:?}: {}", refusal.1)))?;
    }
    Ok(topics)
}

fn delay_levels<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Vec<Time>, D::Error> {
    let levels = Vec::deserialize(deserializer)?;
    match levels.len() {
        1..=MAX_DELAY_LEVELS => Ok(levels),
        count => Err(D::Error::custom(format!("give 1 to {MAX_DELAY_LEVELS} delay levels, not {count}"))),
    }
}
