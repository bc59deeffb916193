//! Which queues a client takes to be its own (OR-6, OR-9).

use std::sync::Arc;

use super::client::Client;
use super::consumer::Consumer;
use super::hold::Hold;
use super::release::REBALANCE_LENGTH;
use super::routes::{View, master_in, readable};
use super::scene::{Now, Stamp};
use super::{OR_6, OR_9};
use crate::rocketmq::{Answer, Heartbeat, Name, Queue, Reply};
use crate::{Breach, EventId, Time};

/// The requests by which a broker assigns queues and hands out messages: 400 and POP.
const BROKER_SIDE: [i32; 2] = [400, 200_050];

/// Rebalances are at least 1 s apart, and one waits for running calls.
const NOTICE_WITHIN: Time = Time::secs(5);

#[derive(Default)]
pub struct Membership {
    /// The latest list of members.
    members: Option<(Arc<[Name]>, Stamp)>,
    changed_at: Time,
    /// Java's share of both topics by that list, sorted, and the routes' numbers of changes when it was worked out.
    share: Vec<Queue>,
    shared_by: [u32; 2],
    asked: Option<Stamp>,
    failed_at: Time,
    /// The answer before the latest: when it came, and whether it was a list.
    earlier: Option<(Time, bool)>,
    latest: Option<(Time, bool)>,
    /// A broker's word that the members have changed, until the client asks for them.
    notified: Option<Stamp>,
    /// When a heartbeat was last sent or answered.
    pub heartbeat_at: Time,
    /// The main topic's `subVersion` in the latest heartbeat.
    pub version: i64,
}

impl Membership {
    pub fn evidence(&self) -> Option<EventId> {
        self.members.as_ref().map(|(_, answer)| answer.id)
    }

    pub fn stable_since(&self, client: &Client) -> Time {
        self.changed_at.max(self.failed_at).max(client.routes.main.changed_at)
    }

    /// Also true where the history does not show what the client knows.
    pub fn includes(&self, client: &Client, queue: &Queue) -> bool {
        let view = if queue.topic == client.retry_topic { &client.routes.retry } else { &client.routes.main };
        self.members.is_none() || view.route.is_none() || self.share.binary_search(queue).is_ok()
    }

    /// Java asks once for each topic, and the request names none. So the latest list is surely for the main topic if
    /// it begins a rebalance, and for any topic if it repeats the answer before.
    pub fn has_told_of(&self, now: &Now, is_main: bool, repeats: bool) -> bool {
        self.earlier.is_none_or(|(at, was_list)| was_list && repeats || is_main && now.at > at + REBALANCE_LENGTH)
    }

    pub fn asked(&mut self, now: &mut Now) {
        self.asked = Some(now.stamp());
        if self.notified.take().is_some_and(|notice| !now.overdue(notice.at, NOTICE_WITHIN)) {
            now.ledger.held(OR_6);
        }
    }

    pub fn notified(&mut self, now: &Now) {
        self.notified.get_or_insert(now.stamp());
    }
}

/// The run of queues that falls to the member at `place` of `members`.
fn share_of(view: &View, topic: &Name, place: usize, members: usize) -> Vec<Queue> {
    let queues: Vec<_> = view.route.iter().flat_map(|route| readable(route, topic)).collect();
    let (each, extra) = (queues.len() / members, queues.len() % members);
    queues.into_iter().skip(place * each + place.min(extra)).take(each + usize::from(place < extra)).collect()
}

pub fn judge_unknown_request(now: &mut Now, code: i32) {
    if BROKER_SIDE.contains(&code) {
        now.ledger.broke(OR_6, "leaves the assignment to the broker", || {
            Breach::new("the client assigns queues itself, and pulls", format!("it sends request {code}"))
        });
    }
}

impl Client {
    pub fn heartbeat_sent(&mut self, now: &mut Now, heartbeat: &Heartbeat) {
        self.id = heartbeat.client.clone();
        self.membership.heartbeat_at = now.at;
        let Some(ours) = heartbeat.consumers.iter().find(|consumer| consumer.group == self.settings.group) else {
            return;
        };
        if let Some(main) = ours.subscriptions.iter().find(|subscription| subscription.topic == self.settings.topic) {
            self.membership.version = main.version;
        }
        let topic = &self.retry_topic;
        if !ours.subscriptions.is_empty() && ours.subscriptions.iter().all(|subscription| subscription.topic != *topic)
        {
            now.ledger.broke(OR_9, "does not subscribe to the retry topic", || {
                Breach::new(format!("the heartbeat lists {topic}"), "it does not")
            });
        }
    }
}

impl Consumer {
    pub fn members_answered(&mut self, now: &Now, answer: &Answer) {
        let Consumer { client, holds, .. } = self;
        let is_list = matches!(answer.reply, Reply::Members(_));
        client.membership.earlier = client.membership.latest.replace((now.at, is_list));
        let Reply::Members(members) = &answer.reply else {
            client.membership.failed_at = now.at;
            return;
        };
        let (membership, routes) = (&mut client.membership, &client.routes);
        let changed = membership.members.as_ref().is_none_or(|(known, _)| known != members);
        let shared_by = [routes.main.changes, routes.retry.changes];
        membership.members = Some((members.clone(), now.stamp()));
        if changed {
            membership.changed_at = now.at;
        }
        if changed || shared_by != membership.shared_by {
            let topics = [(&routes.main, &client.settings.topic), (&routes.retry, &client.retry_topic)];
            let place = members.iter().position(|member| *member == client.id);
            let shares =
                place.iter().flat_map(|place| topics.map(|(view, topic)| share_of(view, topic, *place, members.len())));
            membership.share = shares.flatten().collect();
            membership.share.sort();
            membership.shared_by = shared_by;
        }
        for hold in holds.values_mut() {
            // Java may consume the retry topic by the default topic's route, which these shares do not follow.
            let unrouted = hold.queue.topic == client.retry_topic && client.routes.retry.route.is_none();
            hold.assigned(now, client, (!unrouted).then(|| client.membership.includes(client, &hold.queue)));
        }
    }

    pub fn judge_assignment(&self, now: &mut Now) {
        let (client, membership) = (&self.client, &self.client.membership);
        let period = client.timers.rebalance;
        let Some(asked) = membership.asked.filter(|_| client.routes.masters_are_up(now.scene)) else { return };
        if now.overdue(asked.at, period + NOTICE_WITHIN) {
            now.ledger.broke(OR_6, "rebalances less often", || {
                Breach::new(format!("the members are asked for every {period}"), format!("not since {}", asked.at))
                    .because([asked.id])
            });
        }
        if let Some(notice) = membership.notified.filter(|notice| now.overdue(notice.at, NOTICE_WITHIN)) {
            now.ledger.broke(OR_6, "does not rebalance on a broker's notice", || {
                Breach::new("the members are asked for after request 40", "they are not").because([notice.id])
            });
        }
        let topics =
            [(OR_6, &client.routes.main, &client.settings.topic), (OR_9, &client.routes.retry, &client.retry_topic)];
        for (rule, view, topic) in topics {
            let stable = membership.stable_since(client).max(view.changed_at);
            let Some(route) = view.route.as_deref().filter(|_| membership.members.is_some()) else { continue };
            if !now.overdue(stable, period + NOTICE_WITHIN) {
                continue;
            }
            let ours = membership.share.iter().filter(|queue| queue.topic == *topic);
            let mut lockable = ours.filter(|queue| master_in(route, &queue.broker).is_some());
            let untaken = lockable.find(|queue| self.holds.get(*queue).is_none_or(|hold| !hold.is_sought(now)));
            let strays =
                self.holds.values().filter(|hold| hold.queue.topic == *topic && hold.is_overstayed(now, period));
            let stray = strays.map(|hold| &hold.queue).find(|queue| !membership.includes(client, queue));
            let (shape, queue, observed) = match (untaken, stray) {
                (Some(queue), _) => ("does not take a queue of its share", queue, "is not taken"),
                (None, Some(queue)) => ("holds a queue outside its share", queue, "is held too"),
                (None, None) if rule == OR_6 => {
                    now.ledger.held(rule);
                    continue;
                }
                (None, None) => continue,
            };
            now.ledger.broke(rule, shape, || {
                let share = membership.share.iter().filter(|queue| queue.topic == *topic).map(Queue::to_string);
                let expected = format!("its share of {topic} is [{}]", share.collect::<Vec<_>>().join(", "));
                Breach::new(expected, format!("{queue} {observed}")).because(membership.evidence())
            });
        }
    }
}

impl Hold {
    /// The client has the queue or is trying to get it, or has only just unlocked it, as after pull result 21.
    fn is_sought(&self, now: &Now) -> bool {
        let undone = |unlock: Stamp, asked: Stamp| unlock.id > asked.id && now.overdue(unlock.at, NOTICE_WITHIN);
        self.lock.asked.is_some_and(|asked| self.lock.unlocked.is_none_or(|unlock| !undone(unlock, asked)))
    }

    /// The client has renewed the lock lately, although no call has kept it from unlocking.
    fn is_overstayed(&self, now: &Now, rebalance: Time) -> bool {
        let idle = self.calls.running.is_empty() && now.at > self.calls.free_from + rebalance + NOTICE_WITHIN;
        let calling = self.calls.latest.is_some_and(|call| now.since(call) < NOTICE_WITHIN);
        self.started.is_some() && self.lock.stands(now.at, rebalance) && (idle || calling)
    }
}
