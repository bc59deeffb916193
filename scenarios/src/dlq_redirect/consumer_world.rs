//! The world that judges clients: that of `orderly-retry`, with a concurrent listener and another checker.

use lockstride_engine::{Setting, Subject, World};
use lockstride_models::dlq_redirect::{ConcurrentChecker, Headings};
use lockstride_models::rocketmq::adapter::Listener;
use lockstride_models::rocketmq::{Frame, Note};
use lockstride_models::{Model, NodeName};
use lockstride_rocketmq::{Input, RocketMq, Sim};
use schemars::JsonSchema;
use serde::Deserialize;

use crate::orderly_retry::OrderlyWorld;

type OrderlyTopology = <OrderlyWorld as World>::Topology;

#[derive(Deserialize, JsonSchema)]
#[serde(try_from = "OrderlyTopology")]
pub struct Topology(OrderlyTopology);

impl TryFrom<OrderlyTopology> for Topology {
    type Error = &'static str;

    fn try_from(mut topology: OrderlyTopology) -> Result<Topology, Self::Error> {
        match topology.consumer.listener.replace(Listener::Concurrent) {
            Some(Listener::Orderly) => Err("this suite's listener is concurrent; orderly-retry has the orderly one"),
            _ => Ok(Topology(topology)),
        }
    }
}

pub struct ConsumerWorld(OrderlyWorld);

impl World for ConsumerWorld {
    type Protocol = RocketMq;
    type Topology = Topology;
    type Op = <OrderlyWorld as World>::Op;

    fn nodes(topology: &Topology) -> Vec<NodeName> {
        OrderlyWorld::nodes(&topology.0)
    }

    fn check(topology: &Topology, op: &Self::Op) -> Result<(), String> {
        OrderlyWorld::check(&topology.0, op)
    }

    fn model(_: &Topology, setting: &Setting) -> Box<dyn Model<Frame, Note>> {
        Box::new(ConcurrentChecker::new(Headings::OWN, setting.real_time))
    }

    fn new(sim: &mut Sim, topology: Topology, subject: &Subject) -> Self {
        ConsumerWorld(OrderlyWorld::new(sim, topology.0, subject))
    }

    fn apply(&mut self, sim: &mut Sim, op: Self::Op) {
        self.0.apply(sim, op);
    }

    fn handle(&mut self, sim: &mut Sim, input: Input) {
        self.0.handle(sim, input);
    }
}
