//! Replication: what a master sends its slaves, what it waits for, and what a slave does with it.

use std::sync::Arc;

use lockstride_models::rocketmq::{Code, Frame, Metadata, Receipt, ReplicaSet, Replication, Reply, address_of};
use lockstride_models::{ConnId, NodeName, Time};

use super::{Broker, BrokerMutant::*, Caller, Outside};
use crate::cluster::ReplicationMode;

/// Under a controller, a slave that stays behind for this long is no longer in sync.
const LAG_LIMIT: Time = Time::secs(15);

/// A slave, as its master sees it.
#[derive(Default)]
pub struct Follower {
    conn: Option<ConnId>,
    /// Physical offsets.
    sent: i64,
    confirmed: i64,
    behind_since: Option<Time>,
    pub in_sync: bool,
}

impl Follower {
    pub fn new(in_sync: bool) -> Follower {
        Follower { in_sync, ..Follower::default() }
    }

    pub fn closed(&mut self, conn: ConnId) {
        self.conn.take_if(|own| *own == conn);
    }

    pub fn master_stopped(&mut self) {
        (self.conn, self.behind_since) = (None, None);
    }
}

/// A stored send that has not been answered.
pub struct Waiting {
    pub caller: Caller,
    receipt: Receipt,
    end: i64,
    deadline: Time,
}

impl Broker {
    /// The physical offset up to which enough slaves have the log for a send to be answered.
    fn replicated_end(&self) -> i64 {
        let followers = self.followers.values();
        match self.topology.replication {
            ReplicationMode::Async | ReplicationMode::Controller => self.log.end(),
            ReplicationMode::Sync => followers.map(|follower| follower.confirmed).max().unwrap_or(0),
            ReplicationMode::ControllerAllAck => {
                let in_sync = followers.filter(|follower| follower.in_sync);
                in_sync.map(|follower| follower.confirmed).fold(self.log.end(), i64::min)
            }
        }
    }

    /// The physical offset up to which consumers see the log.
    pub(super) fn visible_end(&self) -> i64 {
        match self.topology.replication {
            ReplicationMode::ControllerAllAck => self.replicated_end(),
            _ => self.log.end(),
        }
    }

    /// Answers a stored send, at once or when the slaves have it.
    pub(super) fn acknowledge(&mut self, out: &mut Outside, caller: Caller, receipt: Receipt, wait: bool) {
        let end = self.log.end();
        if wait && self.replicated_end() < end && !self.is(SkipsSlaveWait) {
            let deadline = out.now() + self.topology.slave_timeout;
            self.waiting.push_back(Waiting { caller, receipt, end, deadline });
        } else {
            self.answer(out, caller, Ok((Code::SUCCESS, Reply::Sent(receipt))));
        }
    }

    /// The sends that a deposed master was holding can no longer succeed.
    pub(super) fn doom_waiting_sends(&mut self) {
        self.waiting.iter_mut().for_each(|waiting| waiting.end = i64::MAX);
    }

    pub(super) fn end_waits(&mut self, out: &mut Outside) {
        while let Some(first) = self.waiting.front() {
            let code = match first {
                Waiting { end, .. } if *end <= self.replicated_end() => Code::SUCCESS,
                Waiting { deadline, .. } if *deadline <= out.now() => Code::SLAVE_TIMEOUT,
                _ => return,
            };
            if let Some(Waiting { caller, receipt, .. }) = self.waiting.pop_front() {
                self.answer(out, caller, Ok((code, Reply::Sent(receipt))));
            }
        }
    }

    pub(super) fn replication_due(&self) -> impl Iterator<Item = Time> {
        let lagging = self.followers.values().filter_map(|follower| follower.behind_since);
        let timeout = self.waiting.front().map(|waiting| waiting.deadline);
        lagging.map(|since| since + LAG_LIMIT).chain(timeout).chain(self.copy_at)
    }

    /// The master's part.
    pub(super) fn lead(&mut self, out: &mut Outside) {
        let (now, end) = (out.now(), self.log.end());
        if std::mem::take(&mut self.metadata_changed) && !self.followers.is_empty() {
            self.copy_at
                .get_or_insert((now + Time::nanos(1)).round_up(self.habits.stretch(self.topology.copy_period())));
        }
        let metadata = self.copy_at.take_if(|at| *at <= now).map(|_| Arc::new(self.metadata()));
        for follower in self.followers.values_mut() {
            let behind = follower.conn.is_none() || follower.confirmed < end;
            let since = follower.behind_since.unwrap_or(now);
            follower.in_sync = !behind || follower.in_sync && now < since + LAG_LIMIT;
            follower.behind_since = (behind && follower.in_sync).then_some(since);
            let Some(conn) = follower.conn else { continue };
            if follower.sent < end {
                let records = self.log.since(std::mem::replace(&mut follower.sent, end));
                out.send(self.node, conn, Frame::Replication(Replication::Records(records.into())));
            }
            if let Some(metadata) = &metadata {
                out.send(self.node, conn, Frame::Replication(Replication::Metadata(metadata.clone())));
            }
        }
    }

    /// The slave's part. A master passes through it too, to close the link that it had as a slave.
    pub(super) fn follow(&mut self, out: &mut Outside) {
        let master = (!self.is_master()).then_some(self.master);
        if let Some(conn) = self.to_master.maintain(out, self.node, master) {
            out.send(self.node, conn, Frame::Replication(Replication::Have { end: self.log.end(), epoch: self.epoch }));
        }
        if let Some(conn) = self.to_master.open
            && std::mem::take(&mut self.metadata_changed)
        {
            out.send(self.node, conn, Frame::Replication(Replication::WantMetadata));
        }
    }

    pub fn replicate(&mut self, out: &mut Outside, conn: ConnId, peer: NodeName, message: &Replication) {
        self.idle.forget(conn);
        let from_master = self.to_master.open == Some(conn);
        match (message, self.followers.get_mut(&peer)) {
            (&Replication::Have { end, epoch }, Some(follower)) if epoch == self.epoch => {
                // Connections are numbered in order, so this one replaces any that we knew.
                if follower.conn.is_none_or(|known| known < conn) {
                    (follower.conn, follower.sent) = (Some(conn), end);
                    self.metadata_changed = true;
                }
                if follower.conn == Some(conn) {
                    (follower.confirmed, follower.behind_since) = (end, None);
                }
            }
            (Replication::Listed { serial }, _) => self.end_deferrals(out, *serial),
            (Replication::WantMetadata, Some(_)) => self.metadata_changed = true,
            (Replication::Records(records), _) if from_master => {
                records.iter().for_each(|record| self.log.copy(record));
                self.release_at = Some(Time::ZERO);
                out.send(
                    self.node,
                    conn,
                    Frame::Replication(Replication::Have { end: self.log.end(), epoch: self.epoch }),
                );
            }
            (Replication::Metadata(metadata), _) if from_master => self.adopt(metadata),
            _ => {}
        }
    }

    fn metadata(&self) -> Metadata {
        let released = (0..self.topology.delay_levels.len()).map(|index| self.released.get(&index).unwrap_or(0));
        Metadata {
            topics: self.topics.clone(),
            groups: self.groups.clone(),
            offsets: if self.is(NeverCopiesOffsets) { Vec::new() } else { self.all_offsets() },
            released: released.collect(),
        }
    }

    fn adopt(&mut self, metadata: &Metadata) {
        (self.topics, self.groups) = (metadata.topics.clone(), metadata.groups.clone());
        metadata.offsets.iter().for_each(|stored| self.preset_offset(stored));
        for (index, released) in metadata.released.iter().enumerate() {
            self.released.set_on_disk(index, *released);
        }
    }

    /// What a controller would say of this master and its slaves.
    pub fn replica_set(&self) -> ReplicaSet {
        let slaves = |in_sync| {
            let nodes = self.followers.iter().filter(move |(_, follower)| follower.in_sync == in_sync);
            nodes.filter_map(|(node, _)| address_of(*node))
        };
        let in_sync = crate::wire::sorted(slaves(true).chain([self.address]));
        ReplicaSet { master: Some(self.address), in_sync, out_of_sync: slaves(false).collect() }
    }
}
