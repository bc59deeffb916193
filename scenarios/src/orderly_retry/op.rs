//! The suite's topology and operations, as scenario files give them.

use lockstride_engine::source::unknown;
use lockstride_models::rocketmq::{BROKER_NAMES, Name, Perm, Queue, retry_topic};
use lockstride_models::{NodeName, Time};
use lockstride_rocketmq::cluster;
use lockstride_rocketmq::driver::{CONSUMERS, Cue, GROUP, Publish, Settings, TOPIC, check_consumer};
use schemars::JsonSchema;
use serde::Deserialize;

const MOST_QUEUES: u16 = 1024;

#[derive(Deserialize, JsonSchema)]
#[serde(try_from = "Unchecked")]
pub struct Topology {
    pub cluster: cluster::Topology,
    /// How many of `c1`, `c2` and so on start with the run.
    pub consumers: usize,
    /// The settings of every consumer.
    pub consumer: Settings,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct Unchecked {
    #[serde(default)]
    cluster: cluster::Topology,
    consumers: Option<usize>,
    #[serde(default)]
    consumer: Settings,
}

impl TryFrom<Unchecked> for Topology {
    type Error = String;

    fn try_from(Unchecked { cluster, consumers, consumer }: Unchecked) -> Result<Topology, String> {
        let consumers = consumers.unwrap_or(1);
        if consumers > CONSUMERS.len() {
            return Err(format!("`consumers` is at most {}", CONSUMERS.len()));
        }
        if !cluster.topics.contains(&TOPIC.into()) {
            return Err(format!("`topics` must include {TOPIC}, to which the consumers subscribe"));
        }
        consumer.check()?;
        Ok(Topology { cluster, consumers, consumer })
    }
}

#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case", rename_all_fields = "kebab-case", deny_unknown_fields)]
pub enum Op {
    Publish(Publish),
    StartConsumer {
        #[serde(default = "first_consumer")]
        consumer: NodeName,
        /// Those that differ from the topology's.
        #[serde(default)]
        settings: Settings,
    },
    StopConsumer {
        #[serde(default = "first_consumer")]
        consumer: NodeName,
    },
    Fail(Cue),
    Answer(Cue),
    SetOffset(Position),
    /// Deletes the messages below the position.
    Trim(Position),
    /// Deletes the messages from the position on.
    Truncate(Position),
    /// Creates or changes a topic on every broker.
    SetTopic {
        #[serde(default = "main_topic")]
        topic: Name,
        queues: Option<u16>,
        perm: Option<Perm>,
    },
    HideRoute {
        topic: Name,
    },
    ShowRoute {
        topic: Name,
    },
    /// A member that never consumes joins the group.
    AddMember {
        #[serde(default = "made_up_client")]
        id: Name,
    },
    RemoveMember {
        #[serde(default = "made_up_client")]
        id: Name,
    },
    /// A client that never consumes takes these locks, where they are free.
    HoldLock {
        #[schemars(with = "Option<NodeName>")]
        broker: Option<Name>,
        queue: Option<i32>,
        #[serde(rename = "for")]
        length: Time,
    },
}

/// An offset in the queues of the topic that are selected.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Position {
    #[schemars(with = "Option<NodeName>")]
    pub broker: Option<Name>,
    pub queue: Option<i32>,
    pub offset: u32,
}

/// Whether `queue` is one of those named. An absent part stands for all.
pub fn selects(broker: &Option<Name>, id: Option<i32>, queue: &Queue) -> bool {
    broker.as_ref().is_none_or(|broker| *broker == queue.broker) && id.is_none_or(|id| id == queue.id)
}

fn first_consumer() -> NodeName {
    CONSUMERS[0]
}

fn main_topic() -> Name {
    TOPIC.into()
}

/// Sorts after every real client's id.
pub fn made_up_client() -> Name {
    "made-up".into()
}

fn check_topic(topic: &str) -> Result<(), String> {
    let known = [TOPIC.into(), retry_topic(GROUP)];
    if known.contains(&topic.into()) { Ok(()) } else { Err(unknown("topic", topic, known)) }
}

/// A broker that the topology leaves out is no mistake, so that a case can shrink to fewer.
fn check_broker(broker: &Option<Name>) -> Result<(), String> {
    match broker {
        Some(name) if !BROKER_NAMES.contains(&name.as_str()) => Err(unknown("broker", name, BROKER_NAMES)),
        _ => Ok(()),
    }
}

impl Op {
    pub fn check(&self, topology: &Topology) -> Result<(), String> {
        match self {
            Op::Publish(publish) => {
                check_topic(&publish.topic).and(check_broker(&publish.broker))?;
                publish.check(topology.cluster.brokers * topology.cluster.queues)
            }
            Op::StartConsumer { settings, .. } if settings.tags.is_some() || settings.listener.is_some() => {
                Err("a group's members share `tags` and `listener`: set them in the topology".into())
            }
            Op::StartConsumer { consumer, settings } => check_consumer(*consumer).and(settings.check()),
            Op::StopConsumer { consumer } => check_consumer(*consumer),
            Op::Fail(cue) | Op::Answer(cue) => {
                cue.consumer.map_or(Ok(()), check_consumer)?;
                cue.topic.as_deref().map_or(Ok(()), check_topic).and(check_broker(&cue.broker))
            }
            Op::SetOffset(Position { broker, .. })
            | Op::Trim(Position { broker, .. })
            | Op::Truncate(Position { broker, .. })
            | Op::HoldLock { broker, .. } => check_broker(broker),
            Op::SetTopic { queues: Some(queues), .. } if !(1..=MOST_QUEUES).contains(queues) => {
                Err(format!("`queues` is between 1 and {MOST_QUEUES}"))
            }
            Op::SetTopic { topic, .. } | Op::HideRoute { topic } | Op::ShowRoute { topic } => check_topic(topic),
            Op::AddMember { .. } | Op::RemoveMember { .. } => Ok(()),
        }
    }
}
