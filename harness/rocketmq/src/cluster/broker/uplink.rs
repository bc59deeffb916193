//! The connections that a broker makes: to the name server and, as a slave, to its master.

use std::collections::BTreeMap;
use std::sync::Arc;

use lockstride_models::rocketmq::{Frame, MASTER_ID, NAME_SERVER, Perm, Registration, Replication, TopicConfig};
use lockstride_models::{ConnId, NodeName, Time};

use super::{Broker, Caller, Outcome, Outside};

const REDIAL_DELAY: Time = Time::secs(1);
/// How long a request that changed a topic waits for the name server to list it.
const REGISTER_TIMEOUT: Time = Time::secs(24);

#[derive(Default)]
pub struct Uplink {
    pub open: Option<ConnId>,
    abandoned: Option<ConnId>,
    /// [`Time::NEVER`] while there is nobody to dial. The cluster tells us when that changes.
    dial_at: Time,
}

impl Uplink {
    pub fn due(&self) -> Option<Time> {
        (self.open.is_none() && self.dial_at != Time::NEVER).then_some(self.dial_at)
    }

    pub fn retry(&mut self) {
        self.dial_at = Time::ZERO;
    }

    /// For a new start with whoever the peer is by then.
    pub fn abandon(&mut self) {
        self.abandoned = self.abandoned.or(self.open.take());
    }

    pub fn closed(&mut self, conn: ConnId, now: Time) {
        if self.open.take_if(|open| *open == conn).is_some() {
            self.dial_at = now + REDIAL_DELAY;
        }
    }

    /// Keeps a connection to `peer`, if there is one. Returns it if it is new.
    pub fn maintain(&mut self, out: &mut Outside, node: NodeName, peer: Option<NodeName>) -> Option<ConnId> {
        if let Some(conn) = self.abandoned.take() {
            out.close(node, conn);
        }
        self.due().filter(|due| *due <= out.now())?;
        self.dial_at = Time::NEVER;
        self.open = out.dial(node, peer?);
        self.open
    }
}

/// An answer that waits for the registration with this serial number.
pub struct Deferred {
    pub caller: Caller,
    outcome: Outcome,
    serial: u32,
    pub deadline: Time,
}

impl Broker {
    /// A request that created or changed a topic is answered only when its route shows that.
    pub(super) fn answer(&mut self, out: &mut Outside, caller: Caller, outcome: Outcome) {
        self.idle.touch(caller.conn, out.now());
        if self.is_master() && !self.unregistered.is_empty() && self.to_name_server.open.is_some() {
            let (serial, deadline) = (self.registrations + 1, out.now() + REGISTER_TIMEOUT);
            self.deferred.push_back(Deferred { caller, outcome, serial, deadline });
        } else {
            caller.answer(out, self.node, outcome);
        }
    }

    /// Sends the answers that waited for the registrations up to `listed`, and those that can wait no longer.
    pub(super) fn end_deferrals(&mut self, out: &mut Outside, listed: u32) {
        let cut_off = self.to_name_server.open.is_none();
        let now = out.now();
        let over =
            self.deferred.iter().take_while(|one| one.serial <= listed || one.deadline <= now || cut_off).count();
        self.deferred.drain(..over).for_each(|one| one.caller.answer(out, self.node, one.outcome));
    }

    /// Has the name server hear from us again, to show that the way there is clear.
    pub fn answer_roll_call(&mut self, roll_call: u32) {
        self.roll_call = roll_call;
        self.must_register = true;
    }

    pub fn retry_uplinks(&mut self) {
        self.to_name_server.retry();
        self.to_master.retry();
    }

    pub(super) fn register_all(&mut self) {
        self.unregistered = self.topics.keys().cloned().collect();
        self.must_register = true;
    }

    /// A registration with no topics.
    pub fn place(&self) -> Registration {
        Registration {
            broker: self.node.family().into(),
            id: if self.is_master() { MASTER_ID } else { self.slave_id },
            address: self.address,
            epoch: self.epoch,
            roll_call: self.roll_call,
            serial: self.registrations,
            topics: BTreeMap::new(),
        }
    }

    /// A master's has the topics that the name server has not been told of.
    pub fn registration(&mut self) -> Registration {
        self.registrations += 1;
        let topics = std::mem::take(&mut self.unregistered).into_iter().filter(|_| self.is_master());
        let topics = topics.filter_map(|topic| self.advertised(&topic).map(|config| (topic, config))).collect();
        Registration { topics, ..self.place() }
    }

    /// A topic as routes show it: a broker that lacks a permission takes it from all its topics.
    fn advertised(&self, topic: &str) -> Option<TopicConfig> {
        let (config, own) = (self.topic(topic)?, self.settings.perm);
        Some(if own.has(Perm::READ_WRITE) {
            config
        } else {
            TopicConfig { perm: Perm(config.perm.0 & own.0), ..config }
        })
    }

    pub(super) fn register(&mut self, out: &mut Outside) {
        if self.to_name_server.maintain(out, self.node, Some(NAME_SERVER)).is_some() {
            self.register_all();
        }
        let Some(conn) = self.to_name_server.open else { return };
        if std::mem::take(&mut self.must_register) || self.is_master() && !self.unregistered.is_empty() {
            let registration = Arc::new(self.registration());
            out.send(self.node, conn, Frame::Replication(Replication::Register(registration)));
        }
    }
}
