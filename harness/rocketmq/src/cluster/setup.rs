//! What a scenario's steps do to the cluster directly, and what its driver reads.
//!
//! An operation on a broker name or queue that does not exist does nothing. Apart from [`Cluster::store`], each one
//! reaches a master and its slaves alike, as if it had been done long ago.

use std::ops::Range;
use std::sync::Arc;

use bytes::Bytes;
use lockstride_models::rocketmq::{
    Cause, Fact, GroupConfig, Message, Name, Perm, Properties, Queue, StoredOffset, TopicConfig,
};
use lockstride_models::{NodeName, Time};

use super::broker::{check_topic_name, key};
use super::{Cluster, Topology};
use crate::Sim;

/// A message as its producer would send it.
#[derive(Clone, Debug, Default)]
pub struct Draft {
    pub body: Bytes,
    pub flag: i32,
    pub sys_flag: i32,
    pub reconsume_times: i32,
    pub properties: Properties,
}

impl Cluster {
    /// Stores a message on the queue's master, even one that is down, and lets replication take it from there.
    ///
    /// It is never redirected, but `DELAY` applies. A missing topic is created with just enough queues.
    pub fn store(&mut self, sim: &mut Sim, queue: &Queue, draft: Draft) -> Option<Arc<Message>> {
        if self.topic(&queue.broker, &queue.topic).is_none() {
            self.set_topic(sim, &queue.broker, &queue.topic, TopicConfig::with_queues(queue.id.saturating_add(1)));
        }
        self.topic(&queue.broker, &queue.topic).filter(|topic| (0..topic.read_queues).contains(&queue.id))?;
        let (servers, out) = &mut self.open(sim);
        let master = servers.replicas(&queue.broker).find(|broker| broker.is_master())?;
        let Draft { body, flag, sys_flag, reconsume_times, properties } = draft;
        let blank = master.blank(out, &queue.topic, queue.id);
        let mut message = Message { body, flag, sys_flag, reconsume_times, properties, ..blank };
        master.stamp(&mut message);
        master.rouse(out);
        master.put(out, message, Cause::Step).ok()
    }

    pub fn set_offset(&mut self, sim: &mut Sim, group: &str, queue: &Queue, offset: i64) {
        let Some(node) = self.master(&queue.broker) else { return };
        let stored = StoredOffset { group: group.into(), queue: queue.clone(), offset };
        self.servers.replicas(&queue.broker).for_each(|broker| broker.preset_offset(&stored));
        sim.note(Fact::OffsetsSet { node, offsets: [stored].into() });
    }

    /// Creates or changes a topic under one broker name. Its route shows that at once.
    pub fn set_topic(&mut self, sim: &mut Sim, broker: &str, topic: &str, config: TopicConfig) {
        let Some(master) = self.master(broker).filter(|_| check_topic_name(topic).is_ok()) else { return };
        let topic = Name::from(topic);
        if !config.perm.has(Perm::READ_WRITE) {
            self.restricted.insert((broker.into(), topic.clone()));
        }
        let (servers, out) = &mut self.open(sim);
        for replica in servers.replicas(broker) {
            replica.set_topic(&topic, config);
            replica.rouse(out);
        }
        servers.name_server.list_topic(master, &topic, config);
    }

    /// Changes the permission of a topic wherever it exists.
    pub fn set_permission(&mut self, sim: &mut Sim, topic: &str, perm: Perm) {
        for broker in self.broker_names() {
            if let Some(config) = self.topic(&broker, topic) {
                self.set_topic(sim, &broker, topic, TopicConfig { perm, ..config });
            }
        }
    }

    /// Creates or changes a group on every broker.
    pub fn set_group(&mut self, group: &str, config: GroupConfig) {
        for broker in self.servers.brokers.values_mut() {
            broker.groups.insert(group.into(), config);
        }
    }

    /// While a topic is hidden, the name server answers that it does not know it.
    pub fn hide_route(&mut self, topic: &str, hidden: bool) {
        let topics = &mut self.servers.name_server.hidden;
        let _changed = if hidden { topics.insert(topic.into()) } else { topics.remove(topic) };
    }

    /// Deletes the messages below `min_offset`, as expiry would.
    pub fn trim(&mut self, sim: &mut Sim, queue: &Queue, min_offset: i64) {
        let Some(node) = self.master(&queue.broker) else { return };
        self.servers.replicas(&queue.broker).for_each(|broker| broker.log.queue_mut(key(queue)).trim(min_offset));
        sim.note(Fact::Trimmed { node, queue: queue.clone(), min_offset: self.offsets(queue).start });
    }

    /// Deletes the messages from `max_offset` on. New ones will take their offsets.
    pub fn truncate(&mut self, sim: &mut Sim, queue: &Queue, max_offset: i64) {
        for broker in self.servers.replicas(&queue.broker) {
            let lost = broker.log.queue_mut(key(queue)).truncate(max_offset);
            if broker.is_master() && !lost.is_empty() {
                sim.note(Fact::TailLost { node: broker.node, messages: lost.into_iter().collect() });
            }
        }
    }

    /// Adds to a group on every broker, or removes, a member that never consumes.
    pub fn make_up_member(&mut self, sim: &mut Sim, group: &str, client: &str, joined: bool) {
        let member = (Name::from(group), Name::from(client));
        if !(if joined { self.made_up_members.insert(member.clone()) } else { self.made_up_members.remove(&member) }) {
            return;
        }
        let (group, client) = member;
        let (servers, out) = &mut self.open(sim);
        for broker in servers.brokers.values_mut() {
            broker.make_up_member(&group, &client, joined);
            broker.rouse(out);
        }
        out.note(Fact::MadeUpMember { group, client, joined });
    }

    /// Has a made-up client ask the master for a lock, and hold it for `length` unless the master loses its locks.
    /// A length of zero gives it up. Returns false if another client has it.
    pub fn make_up_lock(&mut self, sim: &mut Sim, group: &str, client: &str, queue: &Queue, length: Time) -> bool {
        let (group, client, queue, until) = (Name::from(group), Name::from(client), queue.clone(), sim.now() + length);
        let master = self.servers.replicas(&queue.broker).find(|broker| broker.is_master());
        let Some(master) = master.filter(|master| sim.is_up(master.node)) else { return false };
        let (node, granted) = (master.node, master.lock_until(&group, &queue, &client, until, sim.now()));
        if granted {
            self.made_up_locks.insert((group.clone(), client.clone(), queue.clone()));
            sim.note(Fact::MadeUpLock { node, group, client, queue, until });
        }
        granted
    }

    pub(super) fn heal(&mut self, sim: &mut Sim) {
        self.servers.name_server.hidden.clear();
        for (broker, topic) in std::mem::take(&mut self.restricted) {
            if let Some(config) = self.topic(&broker, &topic) {
                let perm = Perm(config.perm.0 | Perm::READ_WRITE.0);
                self.set_topic(sim, &broker, &topic, TopicConfig { perm, ..config });
            }
        }
        for (group, client) in self.made_up_members.clone() {
            self.make_up_member(sim, &group, &client, false);
        }
        for (group, client, queue) in std::mem::take(&mut self.made_up_locks) {
            for broker in self.servers.replicas(&queue.broker) {
                if broker.free(&group, &queue, &client) {
                    let (group, client, queue) = (group.clone(), client.clone(), queue.clone());
                    sim.note(Fact::MadeUpLock { node: broker.node, group, client, queue, until: sim.now() });
                }
            }
        }
    }

    pub fn topology(&self) -> &Topology {
        &self.servers.topology
    }

    pub fn broker_names(&self) -> Vec<Name> {
        let masters = self.servers.brokers.values().filter(|broker| broker.is_master());
        masters.map(|master| master.node.family().into()).collect()
    }

    /// The master of a broker name, whether it is up or not. All that follows is read from the masters.
    pub fn master(&self, broker: &str) -> Option<NodeName> {
        self.servers.master(broker).map(|master| master.node)
    }

    pub fn topic(&self, broker: &str, topic: &str) -> Option<TopicConfig> {
        self.servers.master(broker)?.topic(topic)
    }

    /// A topic's read queues under every broker name, sorted.
    pub fn queues(&self, topic: &str) -> Vec<Queue> {
        let queues = self.broker_names().into_iter().flat_map(|broker| {
            let count = self.topic(&broker, topic).map_or(0, |config| config.read_queues);
            (0..count).map(move |id| Queue::new(topic, broker.clone(), id))
        });
        queues.collect()
    }

    /// The offsets of the messages that a queue holds.
    pub fn offsets(&self, queue: &Queue) -> Range<i64> {
        let log = self.servers.master(&queue.broker).map(|master| master.log.queue(&key(queue)));
        log.map_or(0..0, |log| log.min..log.max())
    }

    pub fn message(&self, queue: &Queue, offset: i64) -> Option<&Arc<Message>> {
        self.servers.master(&queue.broker)?.log.queue(&key(queue)).get(offset)
    }

    pub fn committed(&self, group: &str, queue: &Queue) -> Option<i64> {
        self.servers.master(&queue.broker)?.offset(group, queue)
    }

    /// Whether the group's offsets are past every message of the topic.
    pub fn is_all_committed(&self, group: &str, topic: &str) -> bool {
        self.queues(topic).iter().all(|queue| {
            let offsets = self.offsets(queue);
            offsets.is_empty() || self.committed(group, queue).is_some_and(|committed| committed >= offsets.end)
        })
    }

    /// Whether any delayed message has yet to be released.
    pub fn has_delayed(&self) -> bool {
        self.servers.brokers.values().any(|broker| broker.is_master() && broker.has_delayed())
    }
}
