//! What is true of one consumer process as a whole.

use std::sync::Arc;

use super::assignment::Membership;
use super::publication::Publisher;
use super::routes::Routes;
use super::scene::{Scene, Stamp};
use super::shutdown::Shutdown;
use crate::rocketmq::adapter::{Start, Timer};
use crate::rocketmq::{Message, Name, property, retry_topic};
use crate::{NodeName, Time};

pub const PULL_TIMEOUT: Time = Time::secs(30);

pub struct Client {
    pub node: NodeName,
    /// Its client id, once a frame has shown it.
    pub id: Name,
    pub settings: Arc<Start>,
    /// The history has this consumer's settings and calls, and no other program shares its node.
    pub driven: bool,
    pub has_telemetry: bool,
    pub shows_flag: bool,
    pub retry_topic: Name,
    pub timers: Timers,
    pub started: Stamp,
    /// When a call that kept a thread busy last ended.
    pub busy_until: Time,
    pub routes: Routes,
    pub membership: Membership,
    pub publisher: Publisher,
    pub shutdown: Option<Shutdown>,
    /// `None` takes every tag.
    tags: Option<Vec<Name>>,
}

/// The periods that the client was given, or else Java's.
pub struct Timers {
    pub lease: Time,
    pub renewal: Time,
    pub forced_unlock: Time,
    pub rebalance: Time,
    pub route_poll: Time,
    pub heartbeat: Time,
    pub commit: Time,
}

impl Timers {
    fn of(settings: &Start) -> Timers {
        let period = |timer, default| {
            settings.timers_ms.get(&timer).map_or(Time::secs(default), |ms| Time::millis(u64::from(*ms)))
        };
        Timers {
            lease: period(Timer::ClientLease, 30),
            renewal: period(Timer::Renewal, 20),
            forced_unlock: period(Timer::ForcedUnlock, 20),
            rebalance: period(Timer::Rebalance, 20),
            route_poll: period(Timer::RoutePoll, 30),
            heartbeat: period(Timer::Heartbeat, 30),
            commit: period(Timer::Commit, 5),
        }
    }
}

impl Client {
    pub fn new(node: NodeName, settings: Arc<Start>, driven: bool, started: Stamp) -> Client {
        let expression = settings.expression.trim();
        let tags = (!expression.is_empty() && expression != "*")
            .then(|| expression.split("||").map(|tag| tag.trim().into()).collect());
        Client {
            node,
            id: Name::default(),
            driven,
            has_telemetry: false,
            shows_flag: true,
            retry_topic: retry_topic(&settings.group),
            timers: Timers::of(&settings),
            started,
            busy_until: Time::ZERO,
            routes: Routes::default(),
            membership: Membership::default(),
            publisher: Publisher::default(),
            shutdown: None,
            tags,
            settings,
        }
    }

    pub fn subscribes_to(&self, message: &Message) -> bool {
        self.tags.as_ref().is_none_or(|tags| {
            message.queue.topic == self.retry_topic
                || message.properties.get(property::TAGS).is_some_and(|tag| tags.iter().any(|wanted| wanted == tag))
        })
    }

    /// `None` is unlimited.
    pub fn budget(&self) -> Option<i32> {
        self.settings.orderly_budget.or(self.settings.budget).filter(|budget| *budget != -1)
    }

    /// How long the client may take to get back to work once nothing is in its way.
    pub fn patience(&self, scene: &Scene) -> Time {
        let Timers { route_poll, heartbeat, rebalance, .. } = self.timers;
        let stalls = if scene.real_time { scene.jitter } else { Time::ZERO };
        scene.broker_lease + route_poll + heartbeat + rebalance + PULL_TIMEOUT + stalls
    }
}
