//! Judges brokers (DL-1 to DL-18, and DL-22) by the frames that reach and leave them, and by the faults of the run.
//!
//! It reads no notes, so a real broker and a simulated one are held to the same evidence. Where that evidence leaves
//! more than one lawful answer, all of them pass and none counts as a check.

mod accounts;
mod admission;
mod broker_name;
mod catalog;
mod deployment;
mod destination;
mod exchange;
mod inspection;
mod lineup;
mod locks;
mod log;
mod offsets;
mod process;
mod surroundings;
mod write;

use std::collections::BTreeMap;

use self::broker_name::BrokerName;
pub use self::deployment::{Deployment, REGROUPING, WARM_UP};
use self::exchange::{Exchange, Moment, Now, changes_state, succeeded};
use self::lineup::Role;
use self::locks::{Locked, NearMiss};
use self::process::Process;
use self::surroundings::{Surroundings, aftermath};
use crate::rocketmq::{Answer, Code, Frame, MASTER_ID, NAME_SERVER, Name, Reply, Request, node_at};
use crate::{ConnId, Entry, Event, Fault, Hop, Ledger, Model, NodeName, Time};

pub struct BrokerChecker {
    deployment: Deployment,
    cluster: Cluster,
}

struct Cluster {
    names: BTreeMap<Name, BrokerName>,
    processes: BTreeMap<NodeName, Process>,
    surroundings: Surroundings,
    /// The questions that the name server has yet to answer: the topic, if any, and when each arrived.
    lookups: BTreeMap<(ConnId, i32), (Option<Name>, Time)>,
    healed: Option<Moment>,
}

impl BrokerChecker {
    pub fn new(deployment: Deployment) -> BrokerChecker {
        let nodes = || deployment.processes.iter();
        let cluster = Cluster {
            names: nodes().map(|node| (node.family().into(), BrokerName::new(&deployment, node.family()))).collect(),
            processes: nodes().map(|node| (*node, Process::new())).collect(),
            surroundings: Surroundings::default(),
            lookups: BTreeMap::new(),
            healed: None,
        };
        BrokerChecker { deployment, cluster }
    }
}

impl<N> Model<Frame, N> for BrokerChecker {
    fn observe(&mut self, entry: &Entry<Frame, N>, ledger: &mut Ledger) {
        let (now, cluster) =
            (&mut Now { id: entry.id, at: entry.at, deployment: &self.deployment, ledger }, &mut self.cluster);
        match &entry.event {
            Event::Dialled(hop) => cluster.wanted(now, *hop),
            Event::Delivered(hop, frame) => cluster.arrived(now, *hop, frame),
            Event::Sent(hop, frame) => match &**frame {
                Frame::Answer { id, answer } if hop.from == NAME_SERVER => {
                    cluster.looked_up(now, (hop.conn, *id), answer)
                }
                Frame::Answer { id, answer } => {
                    let exchange =
                        cluster.processes.get_mut(&hop.from).and_then(|process| process.close((hop.conn, *id)));
                    exchange.into_iter().for_each(|exchange| cluster.concluded(now, exchange, Some(answer)));
                }
                Frame::Request { request: Request::Pull(_) | Request::ReadTopic { .. }, .. } => {
                    cluster.wanted(now, *hop)
                }
                _ => {}
            },
            Event::Closed(hop, _) => cluster.abandon(now, hop.from, Some(hop.conn)),
            Event::Fault(fault, _) => cluster.struck(now, fault),
            Event::Lifted(fault) => {
                cluster.surroundings.end(fault);
                cluster.survey(now, aftermath(fault));
            }
            Event::Down(node) => cluster.went_down(now, *node),
            Event::Up(node) => {
                cluster.surroundings.come_up(*node);
                cluster.names.values_mut().for_each(|name| name.lineup.changed(*node));
                cluster.survey(now, Time::ZERO);
            }
            Event::Healed => cluster.healed = Some(now.moment()),
            Event::Finished => {
                cluster.names.iter_mut().for_each(|(name, broker)| broker.finish(now, name, cluster.healed))
            }
            _ => {}
        }
    }
}

impl Cluster {
    fn survey(&mut self, now: &Now, aftermath: Time) {
        for name in self.names.values_mut() {
            name.lineup.survey(now, &self.surroundings, aftermath);
            name.absorb_shocks();
        }
    }

    fn struck(&mut self, now: &Now, fault: &Fault) {
        if let Fault::Promote { node, lose_tail } = *fault {
            self.names.values_mut().for_each(|name| name.lineup.promote(now, node, lose_tail));
        }
        self.surroundings.begin(fault);
        self.survey(now, Time::ZERO);
        // These two are over at once, with no event to say so.
        if matches!(fault, Fault::Promote { .. } | Fault::Reset(_)) {
            self.surroundings.end(fault);
            self.survey(now, Time::ZERO);
        }
    }

    fn went_down(&mut self, now: &mut Now, node: NodeName) {
        self.abandon(now, node, None);
        self.processes.get_mut(&node).into_iter().for_each(Process::went_down);
        let clean = self.surroundings.go_down(node);
        for name in self.names.values_mut() {
            name.lineup.went_down(now, node, clean);
            name.lineup.changed(node);
        }
        self.survey(now, Time::ZERO);
    }

    /// A client is trying to read from this broker.
    fn wanted(&mut self, now: &Now, hop: Hop) {
        if let Some(name) = self.names.get_mut(hop.to.family()).filter(|_| !self.processes.contains_key(&hop.from)) {
            name.last_asked = Some(now.moment());
        }
    }

    fn abandon(&mut self, now: &mut Now, node: NodeName, conn: Option<ConnId>) {
        let Some(process) = self.processes.get_mut(&node) else { return };
        conn.into_iter().for_each(|conn| process.locks.abandoned(conn));
        for exchange in process.abandon(conn) {
            self.concluded(now, exchange, None);
        }
    }

    fn arrived(&mut self, now: &mut Now, hop: Hop, frame: &Frame) {
        let Frame::Request { id, oneway, version, ref request } = *frame else { return };
        match request {
            _ if hop.to != NAME_SERVER || oneway => {}
            Request::Route { topic } => drop(self.lookups.insert((hop.conn, id), (Some(topic.clone()), now.at))),
            Request::Brokers => drop(self.lookups.insert((hop.conn, id), (None, now.at))),
            _ => {}
        }
        let (Some(name), Some(process)) = (self.names.get_mut(hop.to.family()), self.processes.get_mut(&hop.to)) else {
            return;
        };
        let mut exchange = Exchange {
            node: hop.to,
            conn: hop.conn,
            request: request.clone(),
            version,
            began: now.moment(),
            stamp: name.lineup.stamp(),
            role: name.lineup.role(hop.to),
            at_ease: name.lineup.is_at_ease(hop.to, now.at),
            contended: process.is_changing(),
            write: None,
            forecast: None,
        };
        if changes_state(request) {
            process
                .contend()
                .and_then(|overtaken| overtaken.write)
                .into_iter()
                .for_each(|id| name.accounts.contend(id));
        }
        match request {
            Request::Heartbeat(heartbeat) => process.heartbeat(now, heartbeat),
            Request::Unregister { .. } => process.locks.abandoned(hop.conn),
            Request::UpdateSettings { settings } => process.change_settings(settings, false),
            _ => {}
        }

        let (processes, dealt_with) = (&self.processes, now.at + now.deployment.slack());
        let locked = |group: &str| {
            let on = |process: &Process| process.locks.of_group(group, now.at, dealt_with);
            match on(&processes[&hop.to]) {
                Locked::No(None) if processes.values().any(|other| matches!(on(other), Locked::Yes(_))) => {
                    Locked::No(Some(NearMiss::OtherBroker))
                }
                here => here,
            }
        };
        name.arrived(now, &mut exchange, &processes[&hop.to], locked);

        let unanswerable = match self.processes.get_mut(&hop.to) {
            Some(process) if !oneway => process.open(id, exchange),
            _ => Some(exchange),
        };
        unanswerable.into_iter().for_each(|exchange| self.concluded(now, exchange, None));
    }

    /// With no `answer`, the request may or may not have taken effect.
    fn concluded(&mut self, now: &mut Now, mut exchange: Exchange, answer: Option<&Answer>) {
        let node = exchange.node;
        let held_elsewhere = match &exchange.request {
            Request::Lock(locking) => {
                let others = || self.processes.iter().filter(|(other, _)| **other != node);
                let is_held = |queue: &&_| others().any(|(_, other)| other.locks.holds(&locking.group, queue, now.at));
                locking.queues.iter().filter(is_held).collect()
            }
            _ => Default::default(),
        };
        let (Some(name), Some(process)) = (self.names.get_mut(node.family()), self.processes.get_mut(&node)) else {
            return;
        };
        if exchange.stamp != name.lineup.stamp() {
            exchange.role = Role::Unsure;
        }
        exchange.at_ease &= name.lineup.is_at_ease(node, exchange.began.at);
        match (&exchange.request, answer) {
            (Request::Lock(locking), _) => process.locks.lock(now, &exchange, locking, answer, &held_elsewhere),
            (Request::Unlock(locking), _) => process.locks.unlock(&exchange, locking, answer),
            (Request::UpdateSettings { settings }, _) => {
                process.change_settings(settings, succeeded(answer) && !exchange.contended);
            }
            (Request::Members { group }, Some(answer)) => process.listed_members(now, group, answer),
            _ => {}
        }
        if let Some(answer) = answer {
            name.lineup.heard_from(node, now.at);
            name.answered(now, &exchange, process, answer);
        }
    }

    fn looked_up(&mut self, now: &mut Now, request: (ConnId, i32), answer: &Answer) {
        let Some((topic, asked)) = self.lookups.remove(&request) else { return };
        let listed = match &answer.reply {
            Reply::Route(route) => Some(&route.brokers),
            Reply::Brokers(brokers) => Some(&**brokers),
            _ if answer.code == Code::NO_TOPIC => None,
            _ => return,
        };
        for (name, broker) in &mut self.names {
            let addresses = listed.and_then(|listed| listed.get(name)).map(|listed| &listed.addresses);
            if let Some(master) = addresses.and_then(|addresses| node_at(*addresses.get(&MASTER_ID)?)) {
                broker.lineup.listed(now, master, asked, &self.surroundings);
                broker.absorb_shocks();
            }
            if let Some(topic) = topic.as_ref().filter(|_| !broker.lineup.registration_disturbed) {
                broker.catalog.routed(now, topic, asked, addresses.is_some());
            }
        }
    }
}
