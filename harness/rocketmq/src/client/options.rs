//! The consumer's settings, with the defaults filled in.

use std::net::SocketAddrV4;

use lockstride_models::Time;
use lockstride_models::rocketmq::adapter::{Listener, Start, StartPolicy, Timer};
use lockstride_models::rocketmq::{Name, Subscription, retry_topic};
use smol_str::format_smolstr;

use super::Habits;
use crate::tags;

pub struct Options {
    pub name_server: Option<SocketAddrV4>,
    pub client: Name,
    pub group: Name,
    pub retry_topic: Name,
    /// The topic's, then the retry topic's.
    pub subscriptions: Vec<Subscription>,
    pub orderly: bool,
    pub from: StartPolicy,
    /// As set, so -1 stands for the listener's default.
    pub budget: i32,
    pub suspend_ms: i64,
    pub batch: usize,
    pub auto_commit: bool,
    pub await_termination: Time,
    pub client_lease: Time,
    pub renewal: Time,
    pub forced_unlock: Time,
    pub rebalance: Time,
    pub route_poll: Time,
    pub heartbeat: Time,
    pub commit: Time,
}

impl Options {
    pub fn new(start: &Start, habits: &Habits) -> Options {
        let timer = |timer, default| start.timers_ms.get(&timer).map_or(default, |&ms| Time::millis(ms.into()));
        let retry_topic = retry_topic(&start.group);
        let orderly = start.listener == Listener::Orderly;
        Options {
            name_server: start.name_server.parse().ok(),
            client: format_smolstr!("127.0.0.1@{}", start.instance),
            group: start.group.clone(),
            subscriptions: vec![
                tags::subscription(&start.topic, &start.expression, 0),
                tags::subscription(&retry_topic, tags::ALL, 0),
            ],
            retry_topic,
            orderly,
            from: start.from.unwrap_or(StartPolicy::Last),
            budget: start.orderly_budget.filter(|_| orderly).or(start.budget).unwrap_or(-1),
            suspend_ms: start.suspend_ms.map_or(1000, i64::from),
            batch: start.batch.map_or(1, |batch| batch as usize),
            auto_commit: start.auto_commit.unwrap_or(true),
            await_termination: Time::millis(start.await_termination_ms.map_or(0, u64::from)),
            client_lease: timer(Timer::ClientLease, habits.client_lease),
            renewal: timer(Timer::Renewal, habits.renewal),
            forced_unlock: timer(Timer::ForcedUnlock, Time::secs(20)),
            rebalance: timer(Timer::Rebalance, habits.rebalance),
            route_poll: timer(Timer::RoutePoll, habits.route_poll),
            heartbeat: timer(Timer::Heartbeat, habits.heartbeat),
            commit: timer(Timer::Commit, habits.commit),
        }
    }

    pub fn subscription(&self, topic: &str) -> Option<&Subscription> {
        self.subscriptions.iter().find(|subscription| subscription.topic == topic)
    }

    pub fn topics(&self) -> Vec<Name> {
        self.subscriptions.iter().map(|subscription| subscription.topic.clone()).collect()
    }
}
