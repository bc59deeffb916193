//! The name server: which brokers are alive, and which topics they have.

use std::collections::{BTreeMap, BTreeSet};
use std::net::SocketAddrV4;
use std::sync::Arc;

use lockstride_models::rocketmq::{
    BrokerAddresses, Code, MASTER_ID, NAME_SERVER, Name, Registration, Reply, Route, TopicConfig,
};
use lockstride_models::{ConnId, NodeName, Time};

use super::idle::{IdleWatch, remove_where};
use super::outside::{Alarm, Outside};
use super::{CLUSTER_NAME, Refusal};

/// How long after a master's connection closes a controller replaces it.
const ELECTION_DELAY: Time = Time::millis(200);

#[derive(Clone)]
struct Listing {
    id: i64,
    address: SocketAddrV4,
    epoch: u32,
    conn: Option<ConnId>,
}

#[derive(Clone, Default)]
struct Directory {
    nodes: BTreeMap<NodeName, Listing>,
    /// By topic, then by broker name.
    topics: BTreeMap<Name, BTreeMap<Name, TopicConfig>>,
}

impl Directory {
    fn brokers(&self) -> BTreeMap<Name, BrokerAddresses> {
        let mut brokers = BTreeMap::new();
        // Of two that claim one id, the one that knows of the later promotion comes last and wins.
        let mut listings: Vec<_> = self.nodes.iter().collect();
        listings.sort_by_key(|(_, listing)| listing.epoch);
        for (node, listing) in listings {
            let none = || BrokerAddresses { cluster: CLUSTER_NAME.into(), addresses: BTreeMap::new() };
            brokers.entry(node.family().into()).or_insert_with(none).addresses.insert(listing.id, listing.address);
        }
        brokers
    }
}

/// A broker that must be heard from.
struct Doubt {
    /// Only a registration from this roll call, or a later one, proves that the way is clear.
    roll_call: u32,
    deadline: Time,
}

#[derive(Default)]
pub struct NameServer {
    directory: Directory,
    /// What clients are told while a stale-route fault lasts.
    frozen: Option<Directory>,
    pub hidden: BTreeSet<Name>,
    doubts: BTreeMap<NodeName, Doubt>,
    pub idle: IdleWatch,
    pub alarm: Alarm,
}

impl NameServer {
    pub fn route(&self, topic: &str) -> Result<Reply, Refusal> {
        let queues = self.told().topics.get(topic).filter(|queues| !queues.is_empty() && !self.hidden.contains(topic));
        let queues = queues.ok_or(Refusal(Code::NO_TOPIC, "no broker has this topic"))?.clone();
        let mut brokers = self.told().brokers();
        brokers.retain(|name, _| queues.contains_key(name));
        Ok(Reply::Route(Arc::new(Route { brokers, queues })))
    }

    pub fn brokers(&self) -> Reply {
        Reply::Brokers(Arc::new(self.told().brokers()))
    }

    fn told(&self) -> &Directory {
        self.frozen.as_ref().unwrap_or(&self.directory)
    }

    pub fn freeze(&mut self, stale: bool) {
        self.frozen = stale.then(|| self.frozen.take().unwrap_or_else(|| self.directory.clone()));
    }

    /// `conn` is absent when the cluster itself tells us, as it does at the start.
    pub fn register(&mut self, node: NodeName, conn: Option<ConnId>, registration: &Registration) {
        let Registration { id, address, epoch, .. } = *registration;
        if conn.is_some() && self.doubts.get(&node).is_some_and(|doubt| doubt.roll_call <= registration.roll_call) {
            self.doubts.remove(&node);
        }
        let known = self.directory.nodes.get(&node);
        let conn = conn.max(known.and_then(|known| known.conn));
        let listing = match known {
            // It was sent before a promotion that we already know of.
            Some(known) if known.epoch > epoch => Listing { conn, ..known.clone() },
            _ => Listing { id, address, epoch, conn },
        };
        let id = listing.id;
        self.directory.nodes.insert(node, listing);
        if id == MASTER_ID {
            registration.topics.iter().for_each(|(topic, config)| self.list_topic(node, topic, *config));
        }
    }

    pub fn list_topic(&mut self, master: NodeName, topic: &Name, config: TopicConfig) {
        if self.directory.nodes.keys().any(|node| node.family() == master.family()) {
            self.directory.topics.entry(topic.clone()).or_default().insert(master.family().into(), config);
        }
    }

    /// Drops `node` at `deadline`, unless it answers this roll call.
    pub fn doubt(&mut self, node: NodeName, roll_call: u32, deadline: Time) {
        self.doubts.entry(node).or_insert(Doubt { roll_call, deadline }).roll_call = roll_call;
    }

    pub fn lists(&self, node: NodeName) -> bool {
        self.directory.nodes.contains_key(&node)
    }

    pub fn is_alive(&self, node: NodeName) -> bool {
        self.lists(node) && !self.doubts.contains_key(&node)
    }

    pub fn is_dead(&self, node: NodeName) -> bool {
        !self.lists(node) && !self.doubts.contains_key(&node)
    }

    pub fn closed(&mut self, conn: ConnId, now: Time) {
        self.idle.forget(conn);
        let listed = self.directory.nodes.iter().find(|(_, listing)| listing.conn == Some(conn));
        if let Some((&node, _)) = listed {
            self.unlist(node);
            self.doubts.insert(node, Doubt { roll_call: 0, deadline: now + ELECTION_DELAY });
        }
    }

    /// The topics of a broker name stay for as long as any of its processes does.
    fn unlist(&mut self, node: NodeName) -> Option<ConnId> {
        let listing = self.directory.nodes.remove(&node)?;
        if !self.directory.nodes.keys().any(|other| other.family() == node.family()) {
            self.directory.topics.values_mut().for_each(|queues| queues.retain(|name, _| name != node.family()));
        }
        listing.conn
    }

    /// It keeps nothing on disk.
    pub fn stop(&mut self) {
        let (frozen, hidden) = (self.frozen.take(), std::mem::take(&mut self.hidden));
        *self = NameServer { frozen, hidden, ..NameServer::default() };
    }

    /// Does whatever is due, and sets the alarm for the next such thing.
    pub fn work(&mut self, out: &mut Outside) {
        let now = out.now();
        let silent = remove_where(&mut self.doubts, |doubt| doubt.deadline <= now);
        let mut closing = self.idle.take_silent(now);
        closing.extend(silent.into_iter().filter_map(|node| self.unlist(node)));
        closing.into_iter().for_each(|conn| out.close(NAME_SERVER, conn));
        let due = self.doubts.values().map(|doubt| doubt.deadline).chain(self.idle.due()).min();
        self.alarm.set(out, NAME_SERVER, due);
    }
}
