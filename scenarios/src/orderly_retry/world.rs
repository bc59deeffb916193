//! The cluster, the consumers, and what each operation does to them.

use lockstride_engine::{Setting, Subject, World};
use lockstride_models::orderly_retry::Checker;
use lockstride_models::rocketmq::{Frame, Name, Note, Perm, Queue, TopicConfig, property, retry_topic};
use lockstride_models::{Model, NodeName};
use lockstride_rocketmq::driver::{CONSUMERS, Driver, GROUP, Producer, Publish, Settings, TIME_FOR_PROGRESS, TOPIC};
use lockstride_rocketmq::{Cluster, Input, RocketMq, Sim, tags};

use super::op::{Op, Position, Topology, made_up_client, selects};

pub struct OrderlyWorld {
    cluster: Cluster,
    driver: Driver,
    producer: Producer,
    settings: Settings,
}

impl World for OrderlyWorld {
    type Protocol = RocketMq;
    type Topology = Topology;
    type Op = Op;

    fn nodes(topology: &Topology) -> Vec<NodeName> {
        topology.cluster.nodes().chain(CONSUMERS).collect()
    }

    fn check(topology: &Topology, op: &Op) -> Result<(), String> {
        op.check(topology)
    }

    fn model(topology: &Topology, setting: &Setting) -> Box<dyn Model<Frame, Note>> {
        Box::new(Checker::new(topology.cluster.lease, setting.real_time))
    }

    fn new(sim: &mut Sim, topology: Topology, subject: &Subject) -> Self {
        let cluster = Cluster::new(sim, topology.cluster, None);
        let mut driver = Driver::new(sim, subject);
        for node in CONSUMERS.into_iter().take(topology.consumers) {
            driver.start(sim, node, topology.consumer.clone());
        }
        OrderlyWorld { cluster, driver, producer: Producer::default(), settings: topology.consumer }
    }

    fn apply(&mut self, sim: &mut Sim, op: Op) {
        match op {
            Op::Publish(publish) => self.publish(sim, &publish),
            Op::StartConsumer { consumer, settings } => self.driver.start(sim, consumer, settings.over(&self.settings)),
            Op::StopConsumer { consumer } => self.driver.stop(sim, consumer),
            Op::Fail(cue) => self.driver.fail(cue),
            Op::Answer(cue) => self.driver.answer(cue),
            Op::SetOffset(position) => {
                self.at(sim, position, |cluster, sim, queue, offset| cluster.set_offset(sim, GROUP, queue, offset));
            }
            Op::Trim(position) => self.at(sim, position, Cluster::trim),
            Op::Truncate(position) => self.at(sim, position, Cluster::truncate),
            Op::SetTopic { topic, queues, perm } => self.set_topic(sim, &topic, queues, perm),
            Op::HideRoute { topic } => self.cluster.hide_route(&topic, true),
            Op::ShowRoute { topic } => self.cluster.hide_route(&topic, false),
            Op::AddMember { id } => self.cluster.make_up_member(sim, GROUP, &id, true),
            Op::RemoveMember { id } => self.cluster.make_up_member(sim, GROUP, &id, false),
            Op::HoldLock { broker, queue, length } => {
                for queue in self.queues(TOPIC, &broker, queue) {
                    self.cluster.make_up_lock(sim, GROUP, &made_up_client(), &queue, length);
                }
            }
        }
    }

    fn handle(&mut self, sim: &mut Sim, input: Input) {
        let Some(input) = self.cluster.handle(sim, input) else { return };
        self.driver.handle(sim, input);
        self.driver.finish_if(sim, TIME_FOR_PROGRESS, || is_all_consumed(&self.cluster, &self.settings));
    }
}

impl OrderlyWorld {
    fn queues(&self, topic: &str, broker: &Option<Name>, id: Option<i32>) -> Vec<Queue> {
        self.cluster.queues(topic).into_iter().filter(|queue| selects(broker, id, queue)).collect()
    }

    fn at(&mut self, sim: &mut Sim, position: Position, act: fn(&mut Cluster, &mut Sim, &Queue, i64)) {
        for queue in self.queues(TOPIC, &position.broker, position.queue) {
            act(&mut self.cluster, sim, &queue, position.offset.into());
        }
    }

    fn publish(&mut self, sim: &mut Sim, publish: &Publish) {
        if self.cluster.queues(&publish.topic).is_empty() {
            self.set_topic(sim, &publish.topic, None, None);
        }
        let queues = self.queues(&publish.topic, &publish.broker, publish.queue);
        for queue in (0..publish.count).flat_map(|_| &queues) {
            self.cluster.store(sim, queue, self.producer.draft(publish));
        }
    }

    fn set_topic(&mut self, sim: &mut Sim, topic: &str, queues: Option<u16>, perm: Option<Perm>) {
        for broker in self.cluster.broker_names() {
            let old = self.cluster.topic(&broker, topic).unwrap_or(TopicConfig::with_queues(1));
            let sized = queues.map_or(old, |queues| TopicConfig::with_queues(queues.into()));
            self.cluster.set_topic(sim, &broker, topic, TopicConfig { perm: perm.unwrap_or(old.perm), ..sized });
        }
    }
}

/// Whether the group's offsets are past every message that it subscribes to. A client need not commit past the rest.
fn is_all_consumed(cluster: &Cluster, settings: &Settings) -> bool {
    let tags = tags::subscription(TOPIC, settings.tags.as_deref().unwrap_or(tags::ALL), 0).tags;
    let is_wanted = |queue: &Queue, offset| {
        let tag = cluster.message(queue, offset).and_then(|message| message.properties.get(property::TAGS));
        tags.is_empty() || tags.iter().any(|wanted| Some(wanted.as_str()) == tag)
    };
    let is_consumed = |queue: &Queue| {
        let last = cluster.offsets(queue).rev().find(|offset| is_wanted(queue, *offset));
        last.is_none_or(|last| cluster.committed(GROUP, queue) > Some(last))
    };
    cluster.queues(TOPIC).iter().all(is_consumed)
        && cluster.is_all_committed(GROUP, &retry_topic(GROUP))
        && !cluster.has_delayed()
}
