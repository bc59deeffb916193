//! Queue locks.

use std::collections::BTreeMap;
use std::net::SocketAddrV4;
use std::sync::Arc;

use lockstride_models::Time;
use lockstride_models::rocketmq::{Answer, Locking, Queue, Reply, Request};

use super::remoting::Silence;
use super::tenure::{Phase, Tenure, TenureId};
use super::{Client, ClientMutant};

impl Client {
    pub(super) fn holds_lock(&self, id: TenureId) -> bool {
        let trusts_for_ever = self.is(ClientMutant::NeverRenews) || self.is(ClientMutant::IgnoresClientLease);
        let locked_at = self.tenures.get(&id).and_then(|tenure| tenure.locked_at);
        locked_at.is_some_and(|at| self.now - at <= self.options.client_lease || trusts_for_ever)
    }

    pub(super) fn renew_locks(&mut self) {
        for (server, queues) in self.by_lock_server(|tenure| tenure.phase == Phase::Held) {
            self.lock_at(server, queues, |_, _| {});
        }
    }

    /// `then` learns whether the lock was granted.
    pub(super) fn lock(&mut self, queue: Queue, then: impl FnOnce(&mut Client, bool) + 'static) {
        match self.lock_server(&queue) {
            Some(server) => self.lock_at(server, vec![queue], then),
            None => then(self, false),
        }
    }

    fn lock_at(&mut self, server: SocketAddrV4, queues: Vec<Queue>, then: impl FnOnce(&mut Client, bool) + 'static) {
        let (locking, asked_at) = (self.locking(queues), self.now);
        let asked = locking.queues.clone();
        self.ask(server, Request::Lock(locking), self.habits.lock_timeout, move |client, response| {
            let granted = match response {
                Ok(Answer { reply: Reply::Locked(_), .. }) if client.is(ClientMutant::AnyAnswerGrants) => asked.clone(),
                Ok(Answer { reply: Reply::Locked(granted), .. }) => granted,
                Err(Silence::Timeout) if client.is(ClientMutant::LockTimeoutGrants) => asked.clone(),
                _ => return then(client, false),
            };
            client.record_locks(&asked, &granted, asked_at);
            then(client, !granted.is_empty());
        });
    }

    /// A lease counts from the request, since the broker may have granted it at any time after that.
    fn record_locks(&mut self, asked: &[Queue], granted: &[Queue], asked_at: Time) {
        let mut renewed = vec![];
        for (id, tenure) in self.tenures.iter_mut().filter(|(_, tenure)| asked.binary_search(&tenure.queue).is_ok()) {
            if granted.binary_search(&tenure.queue).is_err() {
                (tenure.locked_at, tenure.refused_at) = (None, self.now);
                if self.habits.drops_refused_queue && tenure.phase == Phase::Held {
                    tenure.phase = Phase::Leaving;
                }
            } else if asked_at >= tenure.refused_at {
                tenure.locked_at = tenure.locked_at.max(Some(asked_at));
                renewed.push(*id);
            }
        }
        renewed.into_iter().for_each(|id| self.unpark_pull(id));
    }

    pub(super) fn unlock(&mut self, queue: Queue) {
        if let Some(server) = self.lock_server(&queue).filter(|_| self.options.orderly) {
            self.tell(server, Request::Unlock(self.locking(vec![queue])));
        }
    }

    fn lock_server(&self, queue: &Queue) -> Option<SocketAddrV4> {
        let slave = self.routes.slave(&queue.broker).filter(|_| self.is(ClientMutant::LocksOnSlave));
        slave.or_else(|| self.routes.master(&queue.broker))
    }

    pub(super) fn by_lock_server(&self, wanted: impl Fn(&Tenure) -> bool) -> Vec<(SocketAddrV4, Vec<Queue>)> {
        let mut servers = BTreeMap::<_, Vec<_>>::new();
        for tenure in self.tenures.values().filter(|tenure| wanted(tenure)) {
            if let Some(server) = self.lock_server(&tenure.queue) {
                servers.entry(server).or_default().push(tenure.queue.clone());
            }
        }
        servers.into_iter().collect()
    }

    pub(super) fn locking(&self, mut queues: Vec<Queue>) -> Locking {
        queues.sort();
        Locking { client: self.options.client.clone(), group: self.options.group.clone(), queues: Arc::from(queues) }
    }
}
