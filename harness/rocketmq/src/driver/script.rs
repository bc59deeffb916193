//! What the listener does with each call, and how long that takes.

use std::collections::BTreeMap;

use lockstride_models::rocketmq::Name;
use lockstride_models::rocketmq::adapter::{Delivery, Feature, Listener, Outcome, Reply};
use lockstride_models::{NodeName, Time, stable_hash};
use schemars::JsonSchema;
use serde::Deserialize;

const SHORTEST_CALL: Time = Time::millis(1);
/// The charge stops doubling at about a second.
const MOST_DOUBLINGS: u32 = 10;
/// Half of the shortest suspend.
const AT_ONCE: Time = Time::millis(5);

/// One instruction to the listener. A call obeys the oldest that selects one of its messages.
///
/// A message is selected by the place where it was first seen, so its copies in the retry topic are selected too.
#[derive(Clone, Debug, Default, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case", deny_unknown_fields)]
pub struct Cue {
    pub consumer: Option<NodeName>,
    pub topic: Option<Name>,
    #[schemars(with = "Option<NodeName>")]
    pub broker: Option<Name>,
    pub queue: Option<i32>,
    pub offset: Option<i64>,
    /// How many calls of each selected message obey it. Absent for all.
    pub times: Option<u32>,
    /// How the call ends.
    pub with: Option<Outcome>,
    pub lasts: Option<Time>,
    pub counter: Option<i32>,
    pub suspend: Option<Time>,
    pub auto_commit: Option<bool>,
    pub delay_level: Option<i32>,
    pub ack_index: Option<i32>,
}

impl Cue {
    fn selects(&self, consumer: NodeName, seen: &Seen) -> bool {
        self.consumer.is_none_or(|wanted| wanted.selects(consumer))
            && self.topic.as_ref().is_none_or(|topic| *topic == seen.topic)
            && self.broker.as_ref().is_none_or(|broker| *broker == seen.broker)
            && self.queue.is_none_or(|queue| queue == seen.queue)
            && self.offset.is_none_or(|offset| offset == seen.offset)
    }

    /// Sets only what this kind of listener has on its context.
    fn reply(&self, fails: bool, listener: Listener) -> Reply {
        let orderly = listener == Listener::Orderly;
        let failure = if orderly { Outcome::Suspend } else { Outcome::ReconsumeLater };
        Reply {
            outcome: self.with.unwrap_or(if fails { failure } else { Outcome::Success }),
            counter: self.counter,
            suspend_ms: self.suspend.filter(|_| orderly).map(|time| time.as_millis().try_into().unwrap_or(i32::MAX)),
            auto_commit: self.auto_commit.filter(|_| orderly),
            delay_level: self.delay_level.filter(|_| !orderly),
            ack_index: self.ack_index.filter(|_| !orderly),
        }
    }
}

pub fn needs(reply: Reply, listener: Listener) -> impl Iterator<Item = Feature> {
    let features = [
        reply.outcome.feature(listener),
        reply.counter.and(Some(Feature::SetCounter)),
        reply.suspend_ms.and(Some(Feature::ContextSuspend)),
        reply.auto_commit.and(Some(Feature::ContextAutoCommit)),
        reply.delay_level.and(Some(Feature::DelayLevel)),
        reply.ack_index.and(Some(Feature::AckIndex)),
    ];
    features.into_iter().flatten()
}

#[derive(Default)]
pub struct Script {
    /// With whether each fails by default.
    cues: Vec<(Cue, bool)>,
    /// By message id.
    seen: BTreeMap<Name, Seen>,
}

struct Seen {
    topic: Name,
    broker: Name,
    queue: i32,
    offset: i64,
    /// How many calls have obeyed each cue, by its place.
    obeyed: BTreeMap<usize, u32>,
    ended_at: Option<Time>,
    /// Which stored copy was delivered last. Another copy is not the message coming back.
    copy: u64,
    /// How many times in a row it has come back with no pause.
    streak: u32,
}

pub struct Plan {
    pub reply: Reply,
    pub lasts: Time,
    /// How many times in a row a message of the call has come back with no pause.
    pub streak: u32,
}

impl Script {
    pub fn add(&mut self, cue: Cue, fails: bool) {
        self.cues.push((cue, fails));
    }

    pub fn clear(&mut self) {
        self.cues.clear();
        self.seen.values_mut().for_each(|seen| seen.obeyed.clear());
    }

    pub fn plan(&mut self, now: Time, consumer: NodeName, listener: Listener, messages: &[Delivery]) -> Plan {
        let streak = messages.iter().map(|message| self.see(now, message)).max().unwrap_or(0);
        // A client that retries without a pause would otherwise hold the clock almost still.
        let charge = SHORTEST_CALL * (1 << streak.min(MOST_DOUBLINGS));
        for (place, (cue, fails)) in self.cues.iter().enumerate() {
            let mut applies = false;
            for message in messages {
                let Some(seen) = self.seen.get_mut(&message.id).filter(|seen| cue.selects(consumer, seen)) else {
                    continue;
                };
                let obeyed = seen.obeyed.entry(place).or_default();
                if cue.times.is_none_or(|times| *obeyed < times) {
                    (*obeyed, applies) = (*obeyed + 1, true);
                }
            }
            if applies {
                return Plan {
                    reply: cue.reply(*fails, listener),
                    lasts: charge.max(cue.lasts.unwrap_or_default()),
                    streak,
                };
            }
        }
        Plan { reply: Reply::default(), lasts: charge, streak }
    }

    fn see(&mut self, now: Time, message: &Delivery) -> u32 {
        let seen = self.seen.entry(message.id.clone()).or_insert_with(|| Seen {
            topic: message.queue_topic.clone(),
            broker: message.broker.clone(),
            queue: message.queue_id,
            offset: message.offset,
            obeyed: BTreeMap::new(),
            ended_at: None,
            copy: 0,
            streak: 0,
        });
        let copy = stable_hash(&(&message.queue_topic, &message.broker, message.queue_id, message.offset));
        let at_once =
            std::mem::replace(&mut seen.copy, copy) == copy && seen.ended_at.is_some_and(|end| now - end < AT_ONCE);
        seen.streak = if at_once { seen.streak + 1 } else { 0 };
        seen.streak
    }

    pub fn ended(&mut self, now: Time, messages: &[Delivery]) {
        for message in messages {
            self.seen.entry(message.id.clone()).and_modify(|seen| seen.ended_at = Some(now));
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const C1: NodeName = NodeName::fixed("c1");

    fn message(topic: &str, offset: i64) -> [Delivery; 1] {
        [Delivery { id: "m".into(), queue_topic: topic.into(), offset, ..Delivery::default() }]
    }

    #[test]
    fn cues_are_used_up_in_order_and_follow_a_message_into_the_retry_topic() {
        let mut script = Script::default();
        script.add(Cue { offset: Some(3), times: Some(1), with: Some(Outcome::Null), ..Cue::default() }, true);
        script.add(Cue { offset: Some(3), times: Some(1), ..Cue::default() }, true);
        let outcomes = [message("T", 3), message("%RETRY%g", 0), message("%RETRY%g", 1)]
            .map(|call| script.plan(Time::ZERO, C1, Listener::Concurrent, &call).reply.outcome);
        assert_eq!(outcomes, [Outcome::Null, Outcome::ReconsumeLater, Outcome::Success]);
    }

    #[test]
    fn the_charge_doubles_until_the_client_pauses() {
        let (mut script, mut now, call) = (Script::default(), Time::ZERO, message("T", 0));
        let charges = [0, 0, 0, 10].map(|pause| {
            now += Time::millis(pause);
            let lasts = script.plan(now, C1, Listener::Orderly, &call).lasts;
            now += lasts;
            script.ended(now, &call);
            lasts.as_millis()
        });
        assert_eq!(charges, [1, 2, 4, 1]);
    }

    #[test]
    fn copies_of_a_message_make_no_streak() {
        let mut script = Script::default();
        for call in [message("T", 0), message("%RETRY%g", 0), message("%RETRY%g", 1)] {
            assert_eq!(script.plan(Time::ZERO, C1, Listener::Concurrent, &call).streak, 0);
            script.ended(Time::ZERO, &call);
        }
    }
}
