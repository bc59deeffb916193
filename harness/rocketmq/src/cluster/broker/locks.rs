//! Queue locks. Each process has its own table, in memory, and checks neither topic nor membership.

use std::collections::BTreeMap;

use lockstride_models::rocketmq::{Locking, Name, Queue, Reply};
use lockstride_models::{ConnId, Time};

use super::{Broker, BrokerMutant::*};

pub struct Lock {
    client: Name,
    /// The last instant of the lease.
    until: Time,
    conn: Option<ConnId>,
}

/// By group, then by queue.
pub type Locks = BTreeMap<Name, BTreeMap<Queue, Lock>>;

impl Broker {
    pub(super) fn lock(&mut self, locking: &Locking, conn: ConnId, now: Time) -> Reply {
        let until = now + self.topology.lease;
        let granted = locking.queues.iter().filter(|queue| {
            self.grant(&locking.group, queue, Lock { client: locking.client.clone(), until, conn: Some(conn) }, now)
        });
        Reply::Locked(granted.cloned().collect())
    }

    /// For a client that has no connection. Returns whether it got the lock.
    pub fn lock_until(&mut self, group: &Name, queue: &Queue, client: &Name, until: Time, now: Time) -> bool {
        self.grant(group, queue, Lock { client: client.clone(), until, conn: None }, now)
    }

    fn grant(&mut self, group: &Name, queue: &Queue, lock: Lock, now: Time) -> bool {
        let held = self.locks.get(group).and_then(|locks| locks.get(queue)).filter(|held| now <= held.until);
        match held {
            Some(held) if held.client != lock.client && !self.is(GrantsHeldLock) => false,
            Some(_) if self.is(RenewalKeepsLease) => true,
            _ => {
                self.locks.entry(group.clone()).or_default().insert(queue.clone(), lock);
                true
            }
        }
    }

    pub(super) fn unlock(&mut self, locking: &Locking) {
        for queue in locking.queues.iter() {
            self.free(&locking.group, queue, &locking.client);
        }
    }

    /// Returns whether the client had the lock.
    pub fn free(&mut self, group: &str, queue: &Queue, client: &str) -> bool {
        let anyone = self.is(AnyoneUnlocks);
        let Some(locks) = self.locks.get_mut(group) else { return false };
        locks.get(queue).is_some_and(|lock| lock.client == client || anyone) && locks.remove(queue).is_some()
    }

    /// Whether the group has a lock here, which is how a broker tells that it consumes in order.
    pub(super) fn holds_a_lock(&self, group: &str, now: Time) -> bool {
        let counts = |lock: &Lock| now <= lock.until || self.is(CountsExpiredLocks);
        if self.is(CountsOtherGroupsLocks) {
            return self.locks.values().flat_map(BTreeMap::values).any(counts);
        }
        self.locks.get(group).is_some_and(|locks| locks.values().any(counts))
    }

    pub(super) fn free_locks_of(&mut self, conn: ConnId) {
        self.locks.values_mut().for_each(|locks| locks.retain(|_, lock| lock.conn != Some(conn)));
    }
}
