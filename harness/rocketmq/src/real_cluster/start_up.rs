//! Starts the servers in order, and finds out when they are ready.

use std::collections::VecDeque;
use std::net::SocketAddrV4;

use lockstride_models::rocketmq::{Answer, Code, NAME_SERVER, Reply, Request, address_of, broker_node};
use lockstride_models::{NodeName, Time};

use super::CONTROLLER;
use super::operator::{raw, untyped};
use crate::Sim;
use crate::cluster::Topology;

const REPLICATION_STATUS: i32 = 907;
const CONTROLLER_STATUS: i32 = 1005;

/// For each server. In real time on a busy machine, a broker can take most of a minute.
const PATIENCE: Time = Time::secs(180);

pub struct StartUp {
    stages: VecDeque<(NodeName, Stage)>,
    last_launch: Time,
}

#[derive(Clone, Copy)]
enum Stage {
    Launch,
    Answers,
    Leads,
    /// A broker that starts quickly misses its first registration. A change of permission makes it register at once.
    Registers,
    Listed,
    /// By this many slaves.
    Followed(usize),
    /// The controller counts this many replicas as in sync.
    InSync(usize),
}

pub enum Next {
    Launch(NodeName),
    Ask(SocketAddrV4, Request),
}

impl StartUp {
    pub fn new(topology: &Topology) -> StartUp {
        let controlled = topology.replication.has_controller();
        let mut stages = VecDeque::from([(NAME_SERVER, Stage::Launch), (NAME_SERVER, Stage::Answers)]);
        stages.extend(controlled.then_some((NAME_SERVER, Stage::Leads)));
        let nth_replicas = |replica| (0..topology.brokers).filter_map(move |broker| broker_node(broker, replica));
        // A controller makes the first replica that it sees the master, and numbers the rest as they come.
        for replica in 0..=topology.slaves {
            stages.extend(nth_replicas(replica).map(|node| (node, Stage::Launch)));
            stages.extend(nth_replicas(replica).flat_map(|node| [(node, Stage::Registers), (node, Stage::Listed)]));
        }
        if topology.slaves > 0 {
            let stage = if controlled { Stage::InSync(topology.slaves + 1) } else { Stage::Followed(topology.slaves) };
            stages.extend(nth_replicas(0).map(|master| (master, stage)));
        }
        StartUp { stages, last_launch: Time::ZERO }
    }

    /// `None` once the cluster is ready.
    pub fn next(&mut self, sim: &mut Sim) -> Option<Next> {
        let (node, stage) = *self.stages.front()?;
        let (own, name_server) = (address_of(node)?, address_of(NAME_SERVER)?);
        let (address, request, lack) = match stage {
            Stage::Launch => {
                self.stages.pop_front();
                self.last_launch = sim.now();
                return Some(Next::Launch(node));
            }
            Stage::Answers => (own, Request::Brokers, "it does not answer"),
            Stage::Leads => (CONTROLLER, untyped(CONTROLLER_STATUS), "its controller does not lead"),
            Stage::Registers => {
                let settings = [("brokerPermission", "6")].into_iter().collect();
                (own, Request::UpdateSettings { settings }, "it does not answer, or does not register")
            }
            Stage::Listed => (name_server, Request::Brokers, "the name server does not list it"),
            Stage::Followed(_) => (own, untyped(REPLICATION_STATUS), "its slaves do not follow it"),
            Stage::InSync(_) => {
                (CONTROLLER, Request::Replicas { brokers: [node.family().into()].into() }, "its slaves are not in sync")
            }
        };
        if sim.now() - self.last_launch > PATIENCE {
            sim.failed_to_start(node, &format!("after {PATIENCE:?}, {lack}"));
        }
        Some(Next::Ask(address, request))
    }

    /// Returns whether that stage is passed.
    pub fn hear(&mut self, answer: Option<&Answer>) -> bool {
        let Some(&(node, stage)) = self.stages.front() else { return true };
        let passed = answer.is_some_and(|answer| answer.code == Code::SUCCESS && passes(node, stage, answer));
        match stage {
            _ if passed => drop(self.stages.pop_front()),
            Stage::Listed => self.stages.push_front((node, Stage::Registers)),
            _ => {}
        }
        passed
    }
}

fn passes(node: NodeName, stage: Stage, answer: &Answer) -> bool {
    match (stage, &answer.reply) {
        (Stage::Launch | Stage::Answers | Stage::Registers, _) => true,
        (Stage::Leads, _) => raw(answer).and_then(|raw| raw.fields.get("isLeader")).is_some_and(|is| is == "true"),
        (Stage::Listed, Reply::Brokers(brokers)) => {
            let mut listed = brokers.values().flat_map(|broker| broker.addresses.values());
            listed.any(|&address| Some(address) == address_of(node))
        }
        (Stage::Followed(slaves), Reply::Raw(raw)) => {
            serde_json::from_slice::<serde_json::Value>(&raw.body).is_ok_and(|body| body["inSyncSlaveNums"] == slaves)
        }
        (Stage::InSync(replicas), Reply::Replicas(sets)) => sets.values().any(|set| set.in_sync.len() == replicas),
        _ => false,
    }
}
