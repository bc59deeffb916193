//! The simulated name server and brokers, as one component of a world.

mod broker;
mod caller;
mod failover;
mod habits;
mod idle;
mod mutant;
mod name_server;
mod outside;
mod setup;
mod topology;

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use lockstride_engine::Leeway;
use lockstride_engine::random::Stream;
use lockstride_models::rocketmq::{Code, Frame, NAME_SERVER, Name, Queue, Replication, Reply, Request, address_of};
use lockstride_models::{Hop, NodeName};

use self::broker::Broker;
use self::caller::{Caller, Refusal, UNSUPPORTED};
use self::habits::Habits;
pub use self::mutant::BrokerMutant;
use self::name_server::NameServer;
use self::outside::Outside;
pub use self::setup::Draft;
pub use self::topology::{ReplicationMode, Topology};
use crate::{Input, Sim, Timer};

const CLUSTER_NAME: &str = "DefaultCluster";

/// A world makes one in its `new`, and offers it every input first:
///
/// ```
/// # use lockstride_rocketmq::{Cluster, Input, Sim};
/// fn handle(cluster: &mut Cluster, sim: &mut Sim, input: Input) {
///     let Some(input) = cluster.handle(sim, input) else { return };
///     // The rest is for the world's clients.
/// }
/// ```
pub struct Cluster {
    servers: Servers,
    chance: Stream,
    /// What steps have done that healing undoes: by group, client and queue, and by broker name and topic.
    made_up_members: BTreeSet<(Name, Name)>,
    made_up_locks: BTreeSet<(Name, Name, Queue)>,
    restricted: BTreeSet<(Name, Name)>,
}

struct Servers {
    topology: Arc<Topology>,
    name_server: NameServer,
    brokers: BTreeMap<NodeName, Broker>,
    roll_calls: u32,
}

impl Cluster {
    /// Adds the servers to `sim`. Their routes are there from the start.
    pub fn new(sim: &mut Sim, topology: Topology, mutant: Option<BrokerMutant>) -> Cluster {
        Cluster::with_leeway(sim, topology, mutant, Leeway::NONE)
    }

    /// As [`Cluster::new`], for brokers that are judged themselves, and so may be a variant.
    pub fn with_leeway(sim: &mut Sim, topology: Topology, mutant: Option<BrokerMutant>, leeway: Leeway) -> Cluster {
        let habits = Habits::new(leeway);
        let topology = Arc::new(topology);
        for (node, address) in topology.nodes().filter_map(|node| Some((node, address_of(node)?))) {
            sim.add_node(node);
            sim.listen(node, address);
        }
        let brokers = topology.broker_nodes().filter_map(|node| Broker::new(node, topology.clone(), mutant, habits));
        let brokers = brokers.map(|broker| (broker.node, broker)).collect();
        let mut cluster = Cluster {
            servers: Servers { topology, name_server: NameServer::default(), brokers, roll_calls: 0 },
            chance: sim.stream("brokers"),
            made_up_members: BTreeSet::new(),
            made_up_locks: BTreeSet::new(),
            restricted: BTreeSet::new(),
        };
        let (servers, out) = &mut cluster.open(sim);
        for broker in servers.brokers.values_mut() {
            servers.name_server.register(broker.node, None, &broker.registration());
            broker.work(out);
        }
        cluster
    }

    fn open<'a, 'h>(&'a mut self, sim: &'a mut Sim<'h>) -> (&'a mut Servers, Outside<'a, 'h>) {
        (&mut self.servers, Outside { sim, chance: &mut self.chance })
    }

    /// Gives the input back if it concerns anyone besides the servers.
    ///
    /// At [`Input::Heal`] it shows hidden routes again, restores permissions and removes what was made up.
    pub fn handle(&mut self, sim: &mut Sim, input: Input) -> Option<Input> {
        let (servers, out) = &mut self.open(sim);
        match input {
            Input::Timer(node, Timer::Cluster) => servers.ring(out, node),
            Input::Frame(hop, ref frame) if servers.has(hop.to) => servers.receive(out, hop, frame),
            Input::Accepted(hop) if servers.has(hop.to) => servers.accept(out, hop),
            Input::Closed(hop, _) if servers.has(hop.from) => servers.closed(out, hop),
            Input::Crashed(node) if servers.has(node) => servers.stop(out, node, false),
            Input::Stopping(node) if servers.has(node) => {
                servers.stop(out, node, true);
                out.sim.stop(node);
            }
            Input::Started(node) if servers.has(node) => servers.started(out, node),
            Input::Promote { node, lose_tail } => servers.promote(out, node, lose_tail),
            Input::StaleRoute(stale) => servers.name_server.freeze(stale),
            Input::Fault(ref fault) => {
                servers.fault_begins(out, fault);
                return Some(input);
            }
            Input::Heal => {
                self.heal(sim);
                return Some(input);
            }
            _ => return Some(input),
        }
        None
    }
}

impl Servers {
    fn has(&self, node: NodeName) -> bool {
        node == NAME_SERVER || self.brokers.contains_key(&node)
    }

    fn master(&self, name: &str) -> Option<&Broker> {
        self.brokers.values().find(|broker| broker.is_master() && broker.node.family() == name)
    }

    fn replicas(&mut self, name: &str) -> impl Iterator<Item = &mut Broker> {
        self.brokers.values_mut().filter(move |broker| broker.node.family() == name)
    }

    fn work(&mut self, out: &mut Outside, node: NodeName) {
        match self.brokers.get_mut(&node) {
            Some(broker) => broker.work(out),
            None => {
                self.name_server.work(out);
                self.hold_elections(out);
            }
        }
    }

    fn ring(&mut self, out: &mut Outside, node: NodeName) {
        self.brokers.get_mut(&node).map_or(&mut self.name_server.alarm, |broker| &mut broker.alarm).rang();
        self.work(out, node);
    }

    fn accept(&mut self, out: &mut Outside, hop: Hop) {
        let idle = self.brokers.get_mut(&hop.to).map_or(&mut self.name_server.idle, |broker| &mut broker.idle);
        idle.touch(hop.conn, out.now());
        self.work(out, hop.to);
    }

    fn closed(&mut self, out: &mut Outside, hop: Hop) {
        match self.brokers.get_mut(&hop.from) {
            Some(broker) => broker.closed(out, hop.conn),
            None => self.name_server.closed(hop.conn, out.now()),
        }
        self.work(out, hop.from);
    }

    fn receive(&mut self, out: &mut Outside, hop: Hop, frame: &Frame) {
        match (frame, self.brokers.get_mut(&hop.to)) {
            (&Frame::Request { id, oneway, version, ref request }, broker) => {
                let caller = Caller { conn: hop.conn, id, oneway, version, kind: request.kind() };
                match broker {
                    Some(broker) => broker.request(out, caller, request),
                    None => self.ask_name_server(out, caller, request),
                }
            }
            (Frame::Replication(message), Some(broker)) => broker.replicate(out, hop.conn, hop.from, message),
            (Frame::Replication(Replication::Register(registration)), None) => {
                self.name_server.idle.forget(hop.conn);
                self.name_server.register(hop.from, Some(hop.conn), registration);
                if !registration.topics.is_empty() {
                    out.send(
                        NAME_SERVER,
                        hop.conn,
                        Frame::Replication(Replication::Listed { serial: registration.serial }),
                    );
                }
            }
            _ => {}
        }
        self.work(out, hop.to);
    }

    fn ask_name_server(&mut self, out: &mut Outside, caller: Caller, request: &Request) {
        self.name_server.idle.touch(caller.conn, out.now());
        let reply = match request {
            Request::Route { topic } => self.name_server.route(topic),
            Request::Brokers => Ok(self.name_server.brokers()),
            Request::Replicas { brokers } if self.topology.replication.has_controller() => {
                let sets = brokers.iter().filter_map(|name| Some((name.clone(), self.master(name)?.replica_set())));
                Ok(Reply::Replicas(Arc::new(sets.collect())))
            }
            Request::Malformed { reason, .. } => return caller.reject_malformed(out, NAME_SERVER, reason),
            _ => Err(UNSUPPORTED),
        };
        caller.answer(out, NAME_SERVER, reply.map(|reply| (Code::SUCCESS, reply)));
    }
}
