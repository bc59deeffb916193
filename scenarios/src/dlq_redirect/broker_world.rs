//! The world that judges brokers: a cluster and the probe.

use lockstride_engine::{Leeway, Setting, Subject, World};
use lockstride_models::dlq_redirect::BrokerChecker;
use lockstride_models::rocketmq::{Frame, Note};
use lockstride_models::{Model, NodeName};
use lockstride_rocketmq::probe::{OBSERVER, Op, PROBE, Probe, deployment};
use lockstride_rocketmq::{BrokerMutant, Cluster, Input, RealCluster, RocketMq, Sim, Timer, cluster};
use schemars::JsonSchema;
use serde::Deserialize;

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Topology {
    #[serde(default)]
    cluster: cluster::Topology,
}

pub struct BrokerWorld {
    servers: Servers,
    /// `None` while real servers are starting.
    probe: Option<Probe>,
}

enum Servers {
    Simulated(Box<Cluster>),
    Real(Box<RealCluster>),
}

impl World for BrokerWorld {
    type Protocol = RocketMq;
    type Topology = Topology;
    type Op = Op;

    fn nodes(topology: &Topology) -> Vec<NodeName> {
        topology.cluster.nodes().chain([PROBE, OBSERVER]).collect()
    }

    fn check(_: &Topology, op: &Op) -> Result<(), String> {
        op.check()
    }

    fn model(topology: &Topology, setting: &Setting) -> Box<dyn Model<Frame, Note>> {
        Box::new(BrokerChecker::new(deployment(&topology.cluster, setting.real_time)))
    }

    fn new(sim: &mut Sim, Topology { cluster: topology }: Topology, subject: &Subject) -> Self {
        let mutant = match subject {
            Subject::Reference => None,
            Subject::Mutant(name) => BrokerMutant::named(name),
            Subject::Real(programs) => {
                let servers = Servers::Real(Box::new(RealCluster::new(sim, topology, programs.clone())));
                return BrokerWorld { servers, probe: None };
            }
        };
        let leeway = Leeway::of(sim, "the brokers' habits");
        let servers = Servers::Simulated(Box::new(Cluster::with_leeway(sim, topology.clone(), mutant, leeway)));
        BrokerWorld { servers, probe: Some(Probe::new(sim, &topology)) }
    }

    fn apply(&mut self, sim: &mut Sim, op: Op) {
        if let Some(probe) = &mut self.probe {
            probe.apply(sim, op);
        }
    }

    fn handle(&mut self, sim: &mut Sim, input: Input) {
        if let Some(probe) = &mut self.probe {
            probe.handle(sim, &input);
        }
        match &mut self.servers {
            Servers::Simulated(cluster) => drop(cluster.handle(sim, input)),
            Servers::Real(cluster) => {
                if let Some(Input::Timer(_, Timer::Ready)) = cluster.handle(sim, input) {
                    self.probe = Some(Probe::new(sim, cluster.topology()));
                }
            }
        }
    }
}
