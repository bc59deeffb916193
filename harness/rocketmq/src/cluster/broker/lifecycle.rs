//! What survives a stop, a crash and a change of master.

use std::collections::BTreeMap;
use std::sync::Arc;

use lockstride_models::rocketmq::{Fact, Message, StoredOffset};
use lockstride_models::{NodeName, Time};

use super::replica::Follower;
use super::{Broker, BrokerMutant::*, Outside};

impl Broker {
    /// The log, topics, groups and settings are on disk at once. Offsets and schedule progress are only if `clean`.
    pub fn stop(&mut self, out: &mut Outside, clean: bool) {
        let before = self.all_offsets();
        if clean {
            self.offsets.flush();
            self.released.flush();
        }
        self.offsets.crash(out.now());
        self.released.crash(out.now());
        if self.is(DeepDeposedMasterAccepts) && self.epoch > 0 && !self.is_master() && !clean {
            self.mutant = Some(SlaveAcceptsSends);
        }
        if self.is(RestartDropsDelayed) || self.is(DeepHeirDropsDelayed) && self.epoch > 0 && self.is_master() {
            self.move_schedule(|_, length| length);
        }
        if !self.is(RestartKeepsLocks) {
            self.locks.clear();
        }
        self.memberships.clear();
        self.waiting.clear();
        self.deferred.clear();
        self.followers.values_mut().for_each(Follower::master_stopped);
        (self.holds, self.idle, self.alarm) = Default::default();
        (self.to_name_server, self.to_master) = Default::default();
        self.release_at = Some(Time::ZERO);
        out.note(Fact::LocksLost { node: self.node });
        if self.is_master() {
            self.note_offsets_changed(out, &before);
        }
    }

    /// Notes where our offsets differ from those that clients last had.
    pub fn note_offsets_changed(&self, out: &mut Outside, before: &[StoredOffset]) {
        let mut changes = BTreeMap::new();
        for StoredOffset { group, queue, offset } in before.iter().cloned() {
            changes.insert((group, queue), (offset, -1));
        }
        for StoredOffset { group, queue, offset } in self.all_offsets() {
            changes.entry((group, queue)).or_insert((-1, -1)).1 = offset;
        }
        let changed = changes.into_iter().filter(|(_, (old, new))| old != new);
        let offsets: Arc<[_]> =
            changed.map(|((group, queue), (_, offset))| StoredOffset { group, queue, offset }).collect();
        if !offsets.is_empty() {
            out.note(Fact::OffsetsSet { node: self.node, offsets });
        }
    }

    /// Takes over from `old`, and returns the records that it alone had. Unless `lose_tail`, we first get them, and
    /// its topics and groups. Offsets and schedule progress always stay as they were last copied.
    pub fn take_over(&mut self, old: &mut Broker, lose_tail: bool) -> Arc<[Arc<Message>]> {
        let shared = old.log.shared_with(&self.log);
        let mut lost = old.log.since(shared);
        if !lose_tail {
            self.log.cut(shared);
            std::mem::take(&mut lost).iter().for_each(|record| self.log.copy(record));
            self.topics.extend(old.topics.clone());
            self.groups.extend(old.groups.clone());
        }
        let lost = lost.into();
        if !self.topology.replication.has_controller() {
            std::mem::swap(&mut self.slave_id, &mut old.slave_id);
        }
        let others =
            self.topology.broker_nodes().filter(|node| *node != self.node && node.family() == self.node.family());
        self.followers = others.map(|node| (node, Follower::new(false))).collect();
        self.change_master(self.node, old.epoch + 1);
        self.release_at = Some(Time::ZERO);
        lost
    }

    /// Drops whatever the new master's log lacks.
    pub fn submit_to(&mut self, master: &Broker) {
        self.log.cut(self.log.shared_with(&master.log));
        self.followers.clear();
        self.copy_at = None;
        self.doom_waiting_sends();
        self.change_master(master.node, master.epoch);
    }

    fn change_master(&mut self, master: NodeName, epoch: u32) {
        (self.master, self.epoch) = (master, epoch);
        self.move_schedule(i64::min);
        self.announced = self.announced.min(self.log.end());
        self.register_all();
        self.to_master.abandon();
        self.retry_uplinks();
    }
}
