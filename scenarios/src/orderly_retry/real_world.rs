//! The consumers against the real name server and brokers, which take only what can be done over the wire.

use lockstride_engine::{Setting, Subject, World};
use lockstride_models::rocketmq::{Frame, Note};
use lockstride_models::{Model, NodeName};
use lockstride_rocketmq::driver::{CONSUMERS, Driver, GROUP, Producer, Publish, Settings, TIME_FOR_PROGRESS, TOPIC};
use lockstride_rocketmq::{Input, RealCluster, RocketMq, Sim, Timer};

use super::op::{Op, Topology, selects};
use super::world::OrderlyWorld;

/// The role of the target that plays the servers.
pub const PARTNER: &str = "broker";

pub struct RealBrokerWorld {
    cluster: RealCluster,
    driver: Driver,
    producer: Producer,
    consumers: usize,
    settings: Settings,
}

impl World for RealBrokerWorld {
    type Protocol = RocketMq;
    type Topology = Topology;
    type Op = Op;

    fn nodes(topology: &Topology) -> Vec<NodeName> {
        OrderlyWorld::nodes(topology)
    }

    fn model(topology: &Topology, setting: &Setting) -> Box<dyn Model<Frame, Note>> {
        OrderlyWorld::model(topology, setting)
    }

    fn new(sim: &mut Sim, topology: Topology, subject: &Subject) -> Self {
        let servers = sim.setting().partners.get(PARTNER).cloned().unwrap_or_default();
        RealBrokerWorld {
            cluster: RealCluster::new(sim, topology.cluster, servers),
            driver: Driver::new(sim, subject),
            producer: Producer::default(),
            consumers: topology.consumers,
            settings: topology.consumer,
        }
    }

    fn apply(&mut self, sim: &mut Sim, op: Op) {
        match op {
            Op::Publish(publish) if publish.topic == TOPIC => self.publish(sim, &publish),
            Op::StartConsumer { consumer, settings } => self.driver.start(sim, consumer, settings.over(&self.settings)),
            Op::StopConsumer { consumer } => self.driver.stop(sim, consumer),
            Op::Fail(cue) => self.driver.fail(cue),
            Op::Answer(cue) => self.driver.answer(cue),
            _ => sim.unsupported("a step of this scenario reaches into the cluster, so it needs the simulated one"),
        }
    }

    fn handle(&mut self, sim: &mut Sim, input: Input) {
        let Some(input) = self.cluster.handle(sim, input) else { return };
        match self.driver.handle(sim, input) {
            Some(Input::Timer(_, Timer::Ready)) => CONSUMERS
                .into_iter()
                .take(self.consumers)
                .for_each(|node| self.driver.start(sim, node, self.settings.clone())),
            Some(Input::Heal) => self.cluster.watch_consumption(sim, GROUP, TOPIC),
            _ => {}
        }
        self.driver.finish_if(sim, TIME_FOR_PROGRESS, || self.cluster.is_all_consumed());
    }
}

impl RealBrokerWorld {
    fn publish(&mut self, sim: &mut Sim, publish: &Publish) {
        let mut queues = self.cluster.queues(TOPIC);
        queues.retain(|queue| selects(&publish.broker, publish.queue, queue));
        for queue in (0..publish.count).flat_map(|_| &queues) {
            self.cluster.store(sim, queue, self.producer.draft(publish));
        }
    }
}
