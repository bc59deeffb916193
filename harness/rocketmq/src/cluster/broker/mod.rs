//! One broker process.
//!
//! It never polls. After each input, [`Broker::work`] does whatever has become due and sets one alarm for the next such
//! thing, so an idle broker has no timer at all.

mod catalog;
mod flushed;
mod lifecycle;
mod locks;
mod log;
mod members;
mod pull;
mod replica;
mod send;
mod store;
mod uplink;

use std::collections::{BTreeMap, BTreeSet, VecDeque};
use std::net::SocketAddrV4;
use std::sync::Arc;

use lockstride_models::rocketmq::{
    Code, DEFAULT_TOPIC, GroupConfig, Kind, Name, Perm, Reply, Request, SCHEDULE_TOPIC, TopicConfig, address_of,
};
use lockstride_models::{ConnId, NodeName, Time};

pub use self::catalog::check_topic_name;
use self::catalog::{OffsetKey, Settings, UNKNOWN_TOPIC};
use self::flushed::Flushed;
use self::log::Log;
pub use self::log::key;
use self::replica::{Follower, Waiting};
use self::uplink::{Deferred, Uplink};
use super::caller::{Caller, Outcome, Refusal, UNSUPPORTED};
use super::idle::IdleWatch;
use super::outside::{Alarm, Outside};
use super::{BrokerMutant, Habits, Topology};

const DEFAULT_TOPIC_QUEUES: i32 = 8;

pub struct Broker {
    pub node: NodeName,
    address: SocketAddrV4,
    topology: Arc<Topology>,
    mutant: Option<BrokerMutant>,
    habits: Habits,
    pub alarm: Alarm,

    pub log: Log,
    pub topics: BTreeMap<Name, TopicConfig>,
    pub groups: BTreeMap<Name, GroupConfig>,
    settings: Settings,
    offsets: Flushed<OffsetKey>,
    /// How many messages each delay level has released, by its index.
    released: Flushed<usize>,
    release_at: Option<Time>,
    keys_made: u64,

    locks: locks::Locks,
    memberships: BTreeMap<Name, members::Membership>,
    expiry_scan: Option<Time>,
    /// By group. They survive a restart, as clients that reconnect at once would.
    made_up: BTreeMap<Name, BTreeSet<Name>>,
    /// The groups whose members have yet to hear of a made-up one.
    untold: Vec<Name>,
    holds: pull::Holds,
    /// The physical offset up to which holds have been told of messages.
    announced: i64,
    pub idle: IdleWatch,
    last_request_id: i32,

    /// The master of our broker name, which may be this node.
    pub master: NodeName,
    epoch: u32,
    /// Our broker id whenever we are a slave.
    slave_id: i64,
    pub followers: BTreeMap<NodeName, Follower>,
    waiting: VecDeque<Waiting>,
    /// Topics, groups, offsets or schedule progress may differ between master and slave.
    metadata_changed: bool,
    copy_at: Option<Time>,
    to_master: Uplink,

    to_name_server: Uplink,
    unregistered: BTreeSet<Name>,
    must_register: bool,
    roll_call: u32,
    registrations: u32,
    deferred: VecDeque<Deferred>,
}

impl Broker {
    /// `None` unless the topology has this node.
    pub fn new(
        node: NodeName,
        topology: Arc<Topology>,
        mutant: Option<BrokerMutant>,
        habits: Habits,
    ) -> Option<Broker> {
        let replicas: Vec<_> = topology.broker_nodes().filter(|other| other.family() == node.family()).collect();
        let number = replicas.iter().position(|other| *other == node)?;
        let slaves = replicas[1..].iter().filter(|_| number == 0);

        let own = topology.topics.iter().map(|topic| (topic.clone(), TopicConfig::with_queues(topology.queues as i32)));
        let mut topics: BTreeMap<_, _> = own.collect();
        topics.insert(SCHEDULE_TOPIC.into(), TopicConfig::with_queues(topology.delay_levels.len() as i32));
        if topology.auto_create_topics {
            let config = TopicConfig { perm: Perm::ALL, ..TopicConfig::with_queues(DEFAULT_TOPIC_QUEUES) };
            topics.insert(DEFAULT_TOPIC.into(), config);
        }
        let Topology { slave_read, auto_create_topics, auto_create_groups, flush_period, .. } = *topology;
        let never_flushes = mutant == Some(BrokerMutant::NeverFlushesOffsets);

        Some(Broker {
            node,
            address: address_of(node)?,
            mutant,
            habits,
            alarm: Alarm::default(),
            log: Log::default(),
            unregistered: topics.keys().cloned().collect(),
            topics,
            groups: BTreeMap::new(),
            settings: Settings { perm: Perm::READ_WRITE, slave_read, auto_create_topics, auto_create_groups },
            offsets: Flushed::new(if never_flushes { Time::NEVER } else { habits.stretch(flush_period) }),
            released: Flushed::new(habits.schedule_flush),
            release_at: None,
            keys_made: 0,
            locks: BTreeMap::new(),
            memberships: BTreeMap::new(),
            expiry_scan: None,
            made_up: BTreeMap::new(),
            untold: Vec::new(),
            holds: pull::Holds::default(),
            announced: 0,
            idle: IdleWatch::default(),
            last_request_id: 0,
            master: replicas[0],
            epoch: 0,
            slave_id: number as i64 + i64::from(topology.replication.has_controller()),
            followers: slaves.map(|slave| (*slave, Follower::new(true))).collect(),
            waiting: VecDeque::new(),
            metadata_changed: false,
            copy_at: None,
            to_master: Uplink::default(),
            to_name_server: Uplink::default(),
            must_register: false,
            roll_call: 0,
            registrations: 0,
            deferred: VecDeque::new(),
            topology,
        })
    }

    pub fn is_master(&self) -> bool {
        self.master == self.node
    }

    fn is(&self, mutant: BrokerMutant) -> bool {
        self.mutant == Some(mutant)
    }

    pub fn request(&mut self, out: &mut Outside, caller: Caller, request: &Request) {
        self.idle.touch(caller.conn, out.now());
        if let Some(outcome) = self.serve(out, caller, request).transpose() {
            self.answer(out, caller, outcome.map(|reply| (Code::SUCCESS, reply)));
        }
    }

    /// `None` for the requests that send their own answer, perhaps later.
    fn serve(&mut self, out: &mut Outside, caller: Caller, request: &Request) -> Result<Option<Reply>, Refusal> {
        let for_the_master = match caller.kind {
            Kind::Send | Kind::SendBack => !self.is(BrokerMutant::SlaveAcceptsSends),
            Kind::Pull => !self.settings.slave_read,
            _ => false,
        };
        if for_the_master && !self.is_master() {
            return Err(Refusal(Code::BUSY, "this broker is a slave"));
        }
        let (now, done) = (out.now(), |()| Reply::Empty);
        Ok(Some(match request {
            Request::Pull(pull) => return self.pull(out, caller, pull).map(|()| None),
            Request::Send(send) => return self.send(out, caller, send).map(|()| None),
            Request::SendBack(back) => self.send_back(out, caller, back).map(done)?,
            Request::Heartbeat(heartbeat) => {
                self.heartbeat(out, caller.conn, heartbeat);
                Reply::Empty
            }
            Request::Unregister { consumer_group, .. } => {
                if let Some(group) = consumer_group.as_ref().filter(|group| self.group(group).is_ok()) {
                    self.leave(out, caller.conn, group);
                }
                Reply::Empty
            }
            Request::Members { group } => self.list_members(group)?,
            Request::Lock(locking) => self.lock(locking, caller.conn, now),
            Request::Unlock(locking) => {
                self.unlock(locking);
                Reply::Empty
            }
            Request::QueryOffset { group, queue, zero_if_missing } => {
                self.query_offset(group, queue, *zero_if_missing)?
            }
            Request::Commit { group, queue, offset } => self.commit(group, queue, *offset, now).map(done)?,
            Request::MaxOffset { queue } => Reply::Offset(self.readable(queue).end),
            Request::MinOffset { queue } => Reply::Offset(self.readable(queue).start),
            Request::OffsetByTime { queue, time } => Reply::Offset(self.offset_by_time(queue, *time)),
            Request::AllOffsets => Reply::Offsets(self.all_offsets().into()),
            Request::ReadTopic { topic } => {
                Reply::Topic { topic: topic.clone(), config: self.topic(topic).ok_or(UNKNOWN_TOPIC)? }
            }
            Request::UpdateTopic { topic, config } => self.update_topic(topic, *config).map(done)?,
            Request::UpdateGroup { group, config } => self.update_group(group, *config).map(done)?,
            Request::UpdateSettings { settings } => self.update_settings(settings).map(done)?,
            Request::Route { .. }
            | Request::Brokers
            | Request::Replicas { .. }
            | Request::MembersChanged { .. }
            | Request::Unknown { .. } => return Err(UNSUPPORTED),
            Request::Malformed { reason, .. } => {
                caller.reject_malformed(out, self.node, reason);
                return Ok(None);
            }
        }))
    }

    fn hang_up(&mut self, out: &mut Outside, conn: ConnId) {
        out.close(self.node, conn);
        self.closed(out, conn);
    }

    pub fn closed(&mut self, out: &mut Outside, conn: ConnId) {
        self.idle.forget(conn);
        self.holds.forget(conn);
        self.waiting.retain(|waiting| waiting.caller.conn != conn);
        self.deferred.retain(|deferred| deferred.caller.conn != conn);
        self.leave_all(out, conn);
        if self.habits.frees_locks_on_disconnect || self.is(BrokerMutant::UnlocksOnDisconnect) {
            self.free_locks_of(conn);
        }
        self.followers.values_mut().for_each(|follower| follower.closed(conn));
        self.to_name_server.closed(conn, out.now());
        self.to_master.closed(conn, out.now());
    }

    /// Has [`Broker::work`] called as soon as this node can run, after a change that no input of its own made.
    pub fn rouse(&mut self, out: &mut Outside) {
        if out.sim.is_up(self.node) {
            self.alarm.set(out, self.node, Some(out.now()));
        }
    }

    pub fn work(&mut self, out: &mut Outside) {
        self.idle.take_silent(out.now()).into_iter().for_each(|conn| self.hang_up(out, conn));
        self.expire_members(out);
        std::mem::take(&mut self.untold).iter().for_each(|group| self.tell_members(out, group));
        self.release_delayed(out);
        self.register(out);
        self.end_deferrals(out, 0);
        self.follow(out);
        if self.is_master() {
            self.lead(out);
        }
        self.end_waits(out);
        self.end_holds(out);
        let links = [self.idle.due(), self.to_name_server.due(), self.to_master.due()];
        let others =
            [self.expiry_scan, self.release_at, self.holds.scan_at, self.deferred.front().map(|one| one.deadline)];
        let due = links.into_iter().chain(others).flatten().chain(self.replication_due()).min();
        self.alarm.set(out, self.node, due);
    }
}
