//! Start, heartbeats and shutdown.

use std::net::SocketAddrV4;
use std::sync::Arc;

use lockstride_models::Time;
use lockstride_models::rocketmq::adapter::StartPolicy;
use lockstride_models::rocketmq::{Consumer, Heartbeat, Request, StartFrom};

use super::publication::PRODUCER_GROUP;
use super::{Client, ClientMutant, Report};

const FIRST_RENEWAL: Time = Time::secs(1);
const FIRST_HEARTBEAT: Time = Time::secs(1);

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Life {
    Running,
    /// It starts nothing new, and waits for the work in hand.
    Draining,
    /// It takes its leave of the brokers.
    Closing,
}

impl Client {
    pub(super) fn start(&mut self) {
        if self.is(ClientMutant::SkipsRetryTopic) {
            self.options.subscriptions.truncate(1);
        }
        self.options.subscriptions.iter_mut().for_each(|subscription| subscription.version = self.wall_millis);
        self.options.subscriptions.sort();

        if self.options.orderly && !self.is(ClientMutant::NeverRenews) {
            self.every(FIRST_RENEWAL, self.options.renewal, Client::renew_locks);
        }
        self.every(self.options.route_poll, self.options.route_poll, Client::poll_routes);
        self.every(FIRST_HEARTBEAT, self.options.heartbeat, Client::heartbeat);
        self.every(self.habits.first_commit, self.options.commit, Client::commit_all);
        self.join_after_routes(0);
    }

    fn join_after_routes(&mut self, fetched: usize) {
        match self.options.subscriptions.get(fetched) {
            Some(next) => self.fetch_route(next.topic.clone(), move |client| client.join_after_routes(fetched + 1)),
            None => {
                self.heartbeat();
                self.reports.push(Report::Started);
                self.rebalance_soon();
            }
        }
    }

    pub(super) fn heartbeat(&mut self) {
        self.routes.servers().into_iter().for_each(|server| self.heartbeat_to(server));
    }

    pub(super) fn heartbeat_to(&mut self, server: SocketAddrV4) {
        if self.life == Life::Closing {
            return;
        }
        let consumer = Consumer {
            group: self.options.group.clone(),
            push: true,
            broadcasting: false,
            start_from: if self.options.from == StartPolicy::First { StartFrom::First } else { StartFrom::Last },
            subscriptions: self.options.subscriptions.clone(),
        };
        let (client, producer_groups) = (self.options.client.clone(), vec![PRODUCER_GROUP.into()]);
        let heartbeat = Heartbeat { client, producer_groups, consumers: vec![consumer] };
        self.ask(server, Request::Heartbeat(Arc::new(heartbeat)), self.habits.timeout, |_, _| {});
    }

    pub(super) fn stop(&mut self) {
        self.life = Life::Draining;
        self.after(self.options.await_termination, |client| {
            client.interrupt_calls();
            if client.is(ClientMutant::ShutdownUnlocksDuringCall) {
                client.close();
            }
        });
        self.close_if_drained();
    }

    /// Unlike Java, it outwaits a call that ignores its interruption: unlocking sooner would break OR-2.
    pub(super) fn close_if_drained(&mut self) {
        if self.working == 0 {
            self.close();
        }
    }

    fn close(&mut self) {
        if self.life != Life::Draining {
            return;
        }
        self.life = Life::Closing;
        if self.habits.commits_before_last_unlock {
            self.commit_all();
        }
        let unlocks = self.options.orderly && !self.habits.leaves_without_unlock;
        let held = if unlocks { self.by_lock_server(|_| true) } else { vec![] };
        let unlocks = held.into_iter().map(|(server, queues)| (server, Request::Unlock(self.locking(queues))));
        self.ask_each(unlocks.collect(), self.habits.lock_timeout, Client::unregister);
    }

    fn unregister(&mut self) {
        if !self.habits.commits_before_last_unlock && !self.is(ClientMutant::NoFinalCommit) {
            self.commit_all();
        }
        let (client, consumer_group) = (self.options.client.clone(), Some(self.options.group.clone()));
        let request = Request::Unregister { client, producer_group: None, consumer_group };
        let requests = self.routes.servers().into_iter().map(|server| (server, request.clone()));
        self.ask_each(requests.collect(), self.habits.timeout, |client| {
            client.remoting.close_all();
            client.timers.clear();
            client.reports.push(Report::Stopped);
        });
    }
}
