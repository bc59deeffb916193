//! That the group as a whole gets on with every queue (OR-5, OR-41, and stalls under OR-19 and OR-28).

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use super::buffer::{State, manner_of};
use super::calls::LONG_CALL;
use super::client::Client;
use super::consumer::Consumer;
use super::hold::Hold;
use super::routes::{master_in, readable};
use super::scene::{Now, Stamp};
use super::{OR_5, OR_19, OR_28, OR_29, OR_41};
use crate::rocketmq::{Answer, Name, Queue, Reply, Route};
use crate::{Breach, BreachKind, Misconduct, Time};

/// What stands between a group and its queues, besides faults.
#[derive(Default)]
pub struct Progress {
    /// The name server's latest word on each topic, and when that last changed or was withheld.
    routes: BTreeMap<Name, (Arc<Route>, Time)>,
    /// When a member last came or went.
    members_changed: Time,
    made_up_members: BTreeSet<Name>,
    /// Until when made-up clients hold queues.
    made_up_locks: BTreeMap<Queue, Time>,
    /// When the scenario gave back whatever routes and permissions it had withheld.
    healed: Option<Time>,
}

impl Progress {
    pub fn route_given(&mut self, at: Time, topic: &Name, answer: &Answer) {
        match (&answer.reply, self.routes.get_mut(topic)) {
            (Reply::Route(route), Some((known, _))) if known == route => {}
            (Reply::Route(route), _) => drop(self.routes.insert(topic.clone(), (route.clone(), at))),
            (_, Some((_, changed))) => *changed = at,
            (_, None) => {}
        }
    }

    pub fn healed(&mut self, at: Time) {
        self.healed = Some(at);
    }

    pub fn members_changed(&mut self, at: Time) {
        self.members_changed = at;
    }

    pub fn made_up_member(&mut self, at: Time, client: &Name, joined: bool) {
        self.members_changed = at;
        if joined {
            self.made_up_members.insert(client.clone());
        } else {
            self.made_up_members.remove(client);
        }
    }

    pub fn made_up_lock(&mut self, queue: &Queue, until: Time) {
        self.made_up_locks.insert(queue.clone(), until);
    }

    /// Since when nothing has kept the group from `queue`.
    fn free_from(&self, now: &Now, queue: &Queue) -> Time {
        let Some((route, changed)) = self.routes.get(&queue.topic) else { return Time::NEVER };
        if master_in(route, &queue.broker).is_none() {
            return Time::NEVER;
        }
        let locked = self.made_up_locks.get(queue).copied().unwrap_or_default();
        now.scene.calm_from().max(*changed).max(self.members_changed).max(locked)
    }

    /// No member has so much as asked for a queue. Returns whether a message waits for one.
    fn judge_inaction(&self, now: &mut Now, client: &Client) -> bool {
        let Some(record) = now.logs.unsettled(&client.settings.topic, |message| client.subscribes_to(message)) else {
            return false;
        };
        let (message, stored, patience) = (&record.message, record.stored, client.patience(now.scene));
        let from = self.healed.unwrap_or(Time::NEVER).max(self.members_changed).max(stored.at);
        if now.at > from + patience {
            let shape =
                if client.routes.main.asked.is_some() { "never asks for a queue" } else { "never asks for a route" };
            now.ledger.broke(OR_41, shape, || {
                Breach::new(
                    format!("{} offset {} is delivered within {patience}", message.queue, message.queue_offset),
                    format!("nothing has been in the way since {from}, and {} {shape}", client.node),
                )
                .kind(BreachKind::NoProgress)
                .because([stored.id, client.started.id])
            });
        }
        true
    }

    /// `members` are the running consumers of one group and topic. `finished` is set for the last look of a run.
    pub fn judge(&self, now: &mut Now, members: &[&Consumer], finished: bool) {
        let Some(first) = members.first().map(|member| &member.client) else { return };
        if members.iter().all(|member| member.holds.is_empty()) && self.judge_inaction(now, first) {
            return;
        }
        let (at, lease) = (now.at, now.scene.broker_lease);
        for topic in [&first.settings.topic, &first.retry_topic] {
            let Some((route, _)) = self.routes.get(topic) else { continue };
            for queue in readable(route, topic) {
                let holds = members.iter().filter_map(|member| Some((*member, member.holds.get(&queue)?)));
                let holders = holds.filter(|(_, hold)| hold.is_consuming(at, lease));
                let free_from = self.free_from(now, &queue);
                if *topic == first.settings.topic && self.made_up_members.is_empty() {
                    judge_consumers(now, members, &queue, holders.clone(), free_from);
                }
                if let Some((member, hold)) = holders.max_by_key(|(_, hold)| hold.lock.granted.map(|grant| grant.id)) {
                    hold.judge_stall(now, member, free_from, finished);
                }
            }
        }
    }
}

fn judge_consumers<'a>(
    now: &mut Now,
    members: &[&Consumer],
    queue: &Queue,
    holders: impl Iterator<Item = (&'a Consumer, &'a Hold)> + Clone,
    free_from: Time,
) {
    let client = &members[0].client;
    let patience = members.iter().map(|member| member.client.patience(now.scene)).fold(Time::ZERO, Time::max);
    if holders.clone().count() == 1 {
        if now.at > free_from + client.timers.rebalance {
            now.ledger.held(OR_5);
        }
        return;
    }
    let holds = members.iter().filter_map(|member| member.holds.get(queue));
    let hindered = holds.flat_map(|hold| {
        [hold.pulls.barred_at, hold.calls.free_from, hold.lock.unlocked.map_or(Time::ZERO, |unlock| unlock.at)]
    });
    let calling =
        holders.clone().filter(|(_, hold)| hold.calls.latest.is_some_and(|call| call.at > free_from + patience));
    let (shape, observed) = if calling.count() > 1 {
        ("two members consume a queue", "several members call their listeners for it")
    } else if holders.clone().next().is_none() && now.at > hindered.fold(free_from, Time::max) + patience {
        ("no member consumes a queue", "none has taken it")
    } else {
        return;
    };
    now.ledger.broke(OR_5, shape, || {
        Breach::new(format!("one member consumes {queue}, since nothing has changed after {free_from}"), observed)
            .kind(BreachKind::NoProgress)
            .because(members.iter().filter_map(|member| member.client.membership.evidence()))
    });
}

impl Hold {
    /// A client that works on the queue without a lock counts too: that is OR-1's to report.
    fn is_consuming(&self, now: Time, lease: Time) -> bool {
        let lately = |stamp: Option<Stamp>| stamp.is_some_and(|stamp| now <= stamp.at + lease);
        let unlocked = self.lock.unlocked.map(|unlock| unlock.id);
        let works = lately(self.calls.latest) && self.calls.latest.map(|call| call.id) > unlocked
            || lately(self.pulls.latest) && !self.release.unlocked;
        self.started.is_some() && (self.lock.stands(now, lease) || works || !self.calls.running.is_empty())
    }

    fn judge_stall(&self, now: &mut Now, member: &Consumer, free_from: Time, finished: bool) {
        let (client, queue) = (&member.client, &self.queue);
        let log = &*now.logs.of(queue);
        let buffered = self.buffer.next_due(log).map(|slot| (slot.message.queue_offset, slot.state, slot.since));
        let unpulled = || {
            let mut records = log.reliable_from(self.buffer.scanned);
            let record = records.find(|record| !record.settled && client.subscribes_to(&record.message))?;
            Some((record.message.queue_offset, State::Waiting, record.stored))
        };
        let Some((offset, state, since)) = buffered.or_else(unpulled) else {
            if finished && now.scene.faulted && self.calls.latest.is_some() {
                now.ledger.held(OR_41);
            }
            return;
        };
        let patience = client.patience(now.scene);
        let waits_from = [since.at, self.calls.free_from, self.pulls.barred_at, client.busy_until, free_from];
        let waits_from = waits_from.into_iter().fold(Time::ZERO, Time::max);
        let in_long_call = |hold: &Hold| hold.calls.running.iter().any(|call| now.since(call.began) > LONG_CALL);
        if now.at <= waits_from + patience || !self.calls.running.is_empty() || member.holds.values().any(in_long_call)
        {
            return;
        }
        let before = self.buffer.slots.range(..offset).next_back().map(|(_, slot)| slot.state);
        let pulling = self.pulls.latest.is_some_and(|pull| now.since(pull) < patience / 2);
        let is_retrying =
            |hold: &Hold| hold.failed.as_ref().is_some_and(|failed| now.since(failed.ended) < patience / 2);
        let unbroken = self.failed.as_ref().is_some_and(|failed| failed.tenure == self.tenure);
        let (rule, shape) = match state {
            _ if self.pulls.moved.is_some() => (OR_41, "queue stands still after pull result 21"),
            _ if self.release.has_begun() => (OR_41, "queue stands still after a rebalance"),
            State::Failed(_) if unbroken => (OR_19, "a failed message does not come again"),
            State::Offered | State::Stranded(_) if unbroken => (OR_29, "queue stands still after a failed handover"),
            State::Waiting if buffered.is_none() && !pulling => (OR_41, "pulls have stopped"),
            State::Waiting if buffered.is_none() => (OR_41, "pulls do not bring a stored message"),
            _ if unbroken && before == Some(State::HandedOver) => {
                (OR_28, "queue stands still after an acknowledgement")
            }
            _ if member.holds.values().any(is_retrying) => (OR_19, "a queue waits while another is retried"),
            _ if self.lock.unbroken_from > since.at => {
                (OR_41, "a buffered message gets no call after a break in the lock")
            }
            _ => (OR_41, "a buffered message gets no call"),
        };
        now.ledger.broke(rule, shape, || {
            Breach::new(
                format!("{queue} offset {offset} is delivered within {patience}"),
                format!("nothing has been in the way since {waits_from}, and {} has made no call for it", client.node),
            )
            .kind(BreachKind::NoProgress)
            .because([since].into_iter().chain(self.calls.latest).chain(self.pulls.latest).map(|stamp| stamp.id))
        });
    }
}

/// The target has cut the run short.
pub fn judge_abort(now: &mut Now, consumers: &[Consumer], how: Misconduct) {
    let holds = || consumers.iter().flat_map(|consumer| consumer.holds.values());
    if !matches!(how, Misconduct::Crash | Misconduct::Spin | Misconduct::Hang)
        || holds().all(|hold| hold.started.is_none())
    {
        return;
    }
    let failed = holds().filter_map(|hold| hold.failed.as_ref()).filter(|failed| now.races(failed.ended));
    let failed = failed.max_by_key(|failed| failed.ended.id);
    let shape = match failed {
        _ if consumers.iter().any(|consumer| consumer.client.shutdown.is_some()) => format!("{how} in a shutdown"),
        Some(failed) => format!("{how} after a call that {}", manner_of(failed.reply.outcome)),
        None => format!("{how} while consuming"),
    };
    now.ledger.broke(OR_41, &shape, || {
        Breach::new("the client goes on consuming", format!("it {how}"))
            .kind(how.into())
            .because(failed.map(|failed| failed.ended.id))
    });
}
