//! The world that judges writers: a cluster under load, whose archives are read at the end.

use lockstride_engine::{Setting, Subject, World};
use lockstride_journal::write::{Damage, image};
use lockstride_models::journal_ordering::history::{LOAD, NODES, Note, WriterChecker};
use lockstride_models::{Model, NodeName};
use schemars::JsonSchema;
use serde::Deserialize;

use super::archives::Archives;
use crate::cluster::Cluster;
use crate::mutant::{Planted, Switch};
use crate::op::Op;
use crate::protocol::{Frame, Journaling};
use crate::real::{OwnCluster, RealCluster};
use crate::workload::{Workload, resolve};
use crate::{Input, Sim};

#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case", deny_unknown_fields)]
#[schemars(rename = "JournalWriterTopology")]
pub struct Topology {
    /// In the simulated cluster, the open recording of `n1` ends in a torn frame, as after a kill.
    #[serde(default)]
    torn_tail: bool,
}

pub struct WriterWorld {
    workload: Workload,
    servers: Servers,
}

enum Servers {
    /// With what becomes of the archive of `n1`.
    Simulated(Box<Cluster>, Option<Damage>),
    Real(RealCluster),
    Own(OwnCluster),
    Missing,
}

fn damage(planted: Planted, topology: &Topology) -> Option<Damage> {
    let causes = [
        (planted.is(Switch::LosesSegment), Damage::MissingSegment),
        (planted.is(Switch::WrongTermOffset), Damage::WrongTermOffset),
        (planted.is(Switch::TearsFrame), Damage::TornFrame),
        (topology.torn_tail, Damage::TornTail),
    ];
    causes.into_iter().find_map(|(applies, damage)| applies.then_some(damage))
}

impl World for WriterWorld {
    type Protocol = Journaling;
    type Topology = Topology;
    type Op = Op;

    fn nodes(_: &Topology) -> Vec<NodeName> {
        NODES.into_iter().chain([LOAD]).collect()
    }

    fn check(_: &Topology, op: &Op) -> Result<(), String> {
        op.check(false)
    }

    fn model(_: &Topology, _: &Setting) -> Box<dyn Model<Frame, Note>> {
        Box::<WriterChecker>::default()
    }

    fn new(sim: &mut Sim, topology: Topology, subject: &Subject) -> Self {
        let servers = if let Subject::Real(programs) = subject {
            let real = RealCluster::new(sim, programs).map(Servers::Real);
            real.or_else(|| OwnCluster::new(sim, programs).map(Servers::Own)).unwrap_or_else(|| {
                sim.harness_fault("a writer's target file needs `[program.node]` and `[program.load]`");
                Servers::Missing
            })
        } else {
            let planted = Planted::of(subject);
            Servers::Simulated(Box::new(Cluster::new(sim, planted, None)), damage(planted, &topology))
        };
        WriterWorld { workload: Workload::new(sim), servers }
    }

    fn apply(&mut self, sim: &mut Sim, op: Op) {
        match &mut self.servers {
            Servers::Simulated(cluster, _) => {
                if let Some(Op::Purge { node, keep }) = self.workload.apply(sim, &mut **cluster, op) {
                    cluster.purge(sim, resolve(node, &**cluster), keep);
                }
            }
            Servers::Real(cluster) => drop(self.workload.apply(sim, cluster, op)),
            // Their own load makes the orders.
            Servers::Own(_) | Servers::Missing => {}
        }
    }

    fn handle(&mut self, sim: &mut Sim, input: Input) {
        let at_rest = match &mut self.servers {
            Servers::Simulated(cluster, _) => {
                cluster.handle(sim, &input);
                self.workload.handle(sim, &mut **cluster, &input)
            }
            Servers::Real(cluster) => {
                cluster.handle(sim, &input);
                self.workload.handle(sim, cluster, &input)
            }
            Servers::Own(cluster) => return cluster.handle(sim, &input),
            Servers::Missing => return,
        };
        if at_rest.is_some_and(|at_rest| at_rest || self.workload.is_out_of_patience(sim)) {
            let archives = match &self.servers {
                Servers::Simulated(cluster, damage) => {
                    Archives::open(sim, |_, member| Some(image(cluster.tapes(member), damage.filter(|_| member == 1))))
                }
                _ => Archives::collect(sim),
            };
            archives.iter().for_each(|archives| archives.judge(sim));
        }
    }
}
