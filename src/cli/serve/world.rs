//! The simulated cluster alone, for clients that someone else starts.

use lockstride::engine::describe::Vocabulary;
use lockstride::engine::{Case, Host, Mistake, Outcome, Setting, Subject, Suite, World};
use lockstride::models::orderly_retry::{Checker, RULES};
use lockstride::models::rocketmq::{Frame, Note};
use lockstride::models::{Model, NodeName, Rule, Time};
use lockstride_rocketmq::{Cluster, Input, RocketMq, Sim, cluster};
use schemars::JsonSchema;
use serde::Deserialize;

use super::log::{self, Logged};

/// Stands for everyone who connects.
pub const CLIENTS: NodeName = NodeName::fixed("clients");

pub struct Serve;

impl Suite for Serve {
    fn name(&self) -> &'static str {
        "serve"
    }

    fn rules(&self) -> &'static [&'static Rule] {
        RULES
    }

    fn check(&self, case: &Case) -> Result<(), Mistake> {
        lockstride::engine::check::<Served>(case)
    }

    fn run(&self, case: &Case, subject: &Subject, setting: &Setting, host: &mut dyn Host) -> Outcome {
        lockstride::engine::simulate::<Served>(case, subject, setting, host)
    }

    fn vocabularies(&self) -> Vec<Vocabulary> {
        vec![Vocabulary::of::<Served>()]
    }
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Topology {
    #[serde(default)]
    pub cluster: cluster::Topology,
}

/// The clients bring the workload, so every step is a fault.
#[derive(Deserialize, JsonSchema)]
enum Op {}

struct Served(Cluster);

impl World for Served {
    type Protocol = RocketMq;
    type Topology = Topology;
    type Op = Op;

    fn nodes(topology: &Topology) -> Vec<NodeName> {
        topology.cluster.nodes().chain([CLIENTS]).collect()
    }

    fn model(topology: &Topology, setting: &Setting) -> Box<dyn Model<Frame, Note>> {
        Box::new(Logged::new(Checker::new(topology.cluster.lease, setting.real_time)))
    }

    fn new(sim: &mut Sim, topology: Topology, _: &Subject) -> Served {
        sim.set_latency(Time::ZERO, Time::ZERO);
        let cluster = Cluster::new(sim, topology.cluster, None);
        sim.add_real_node(CLIENTS);
        Served(cluster)
    }

    fn apply(&mut self, _: &mut Sim, op: Op) {
        match op {}
    }

    fn handle(&mut self, sim: &mut Sim, input: Input) {
        match self.0.handle(sim, input) {
            Some(Input::Malformed(_, problem)) => log::line(sim.now(), &format!("closed a connection: {problem}")),
            Some(Input::Stopping(node)) => sim.stop(node),
            _ => {}
        }
    }
}
