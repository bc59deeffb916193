//! DL-21: the steps by which one process hands over, and its counters.

use std::collections::BTreeMap;

use super::{Now, Place, Weather, describe, place};
use crate::rocketmq::adapter::{Delivery, Reply};
use crate::rocketmq::{MASTER_ID, Message, Name, Route, SendBack, node_at};
use crate::{Breach, EventId, NodeName, Time};

const SEND_BACK_TIMEOUT: Time = Time::secs(5);
const PAUSE_BEFORE_NEXT_CALL: Time = Time::secs(5);

#[derive(Default)]
pub struct Manner {
    /// By broker name, in the latest route.
    masters: BTreeMap<Name, NodeName>,
    rounds: BTreeMap<Place, Round>,
    /// A send could have been for any of several copies, so the rounds no longer tell what the consumer did.
    muddled: bool,
}

/// A failed call, and what has been done about it.
struct Round {
    /// What the next call should see.
    next_counter: Option<i32>,
    level: i32,
    /// The messages of a batch wait for each other's handovers, so only a lone one is timed.
    alone: bool,
    step: Step,
    refused: bool,
    /// Of the latest step or refusal.
    at: Time,
    event: EventId,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Step {
    Failed,
    SentBack,
    Published,
    CalledAgain,
}

impl Round {
    fn take(&mut self, now: &Now, step: Step) {
        (self.step, self.refused, self.at, self.event) = (step, false, now.at, now.id);
    }
}

impl Now<'_> {
    fn expect(&mut self, holds: bool, shape: &str, breach: impl FnOnce() -> Breach) {
        if let Some(rule) = self.headings.manner {
            self.ledger.expect(rule, holds, shape, breach);
        }
    }

    fn expect_gap(&mut self, round: &Round, due: Time, what: &str) {
        let gap = self.at - round.at;
        self.expect(due - self.slack <= gap && gap <= due + self.slack, &format!("another {what}"), || {
            Breach::new(format!("a {what} of {due}"), format!("it was {gap}")).because([round.event])
        });
    }
}

impl Manner {
    /// Whether each step that the consumer tries is sure to show on the wire.
    fn sees_all(&self, now: &Now) -> bool {
        now.weather < Weather::Rough && !self.muddled
    }

    pub fn routed(&mut self, route: &Route) {
        for (name, broker) in &route.brokers {
            let master = broker.addresses.get(&MASTER_ID).copied().and_then(node_at);
            self.masters.extend(master.map(|node| (name.clone(), node)));
        }
    }

    /// The message is settled, or has been pulled afresh.
    pub fn forget(&mut self, message: &Message) {
        self.rounds.remove(&place(message));
    }

    pub fn locked(&self, now: &mut Now) {
        now.expect(false, "takes a lock", || Breach::new("no lock request from a concurrent consumer", "it sent one"));
    }

    pub fn delivered(&mut self, now: &mut Now, message: &Message, delivery: &Delivery) {
        let sees_all = self.sees_all(now);
        let round = self.rounds.get_mut(&place(message));
        let (counter, shape) = match &round {
            Some(round) => (round.next_counter, "counter after a failed handover"),
            None => (Some(message.reconsume_times), "counter of a pulled message"),
        };
        if let Some(counter) = counter.filter(|_| sees_all) {
            now.expect(delivery.counter == counter, shape, || {
                let expected = format!("counter {counter} for {}", describe(message));
                Breach::new(expected, format!("counter {}", delivery.counter))
            });
        }
        let Some(round) = round else { return };
        round.next_counter = Some(delivery.counter);
        match round.step {
            _ if !sees_all => {}
            Step::Failed | Step::SentBack => {
                let (missing, shape) = match round.step {
                    Step::Failed => ("a send-back", "calls again with no handover"),
                    _ => ("a send to the retry topic", "no publication after a failed send-back"),
                };
                now.expect(false, shape, || {
                    let expected = format!("{missing} for {}", describe(message));
                    Breach::new(expected, "the listener is called again without one").because([round.event])
                });
            }
            Step::Published if round.refused && round.alone => {
                now.expect_gap(round, PAUSE_BEFORE_NEXT_CALL, "pause after a failed handover");
            }
            Step::Published | Step::CalledAgain => {}
        }
        round.take(now, Step::CalledAgain);
    }

    pub fn failed(&mut self, now: &Now, message: &Message, reply: &Reply, alone: bool) {
        let seen = self.rounds.get(&place(message)).map_or(Some(message.reconsume_times), |round| round.next_counter);
        let next_counter = reply.counter.or(seen).and_then(|counter| counter.checked_add(1));
        let (level, step) = (reply.delay_level.unwrap_or(0), Step::Failed);
        let round = Round { next_counter, level, alone, step, refused: false, at: now.at, event: now.id };
        self.rounds.insert(place(message), round);
    }

    pub fn sent_back_astray(&self, now: &mut Now, back: &SendBack, to: NodeName) {
        now.expect(false, "send-back to another broker", || {
            let observed = format!("it pulled nothing at log offset {} of {to}", back.physical_offset);
            Breach::new("a send-back to the broker that stores the message", observed)
        });
    }

    pub fn sent_back(&mut self, now: &mut Now, message: &Message, back: &SendBack, to: NodeName, budget: i32) {
        let Some(round) = self.rounds.get_mut(&place(message)) else { return };
        if let Some(&master) = self.masters.get(&message.queue.broker).filter(|_| now.weather < Weather::Rough) {
            now.expect(to == master, "send-back to a slave", || {
                Breach::new(format!("a send-back to the master, {master}"), format!("it went to {to}"))
            });
        }
        now.expect(back.max_reconsume_times == Some(budget), "send-back without the budget", || {
            let observed = back.max_reconsume_times.map_or("none".into(), |maximum| maximum.to_string());
            Breach::new(format!("maxReconsumeTimes {budget}"), observed)
        });
        now.expect(back.delay_level == round.level, "send-back with another delay level", || {
            Breach::new(format!("level {}", round.level), format!("level {}", back.delay_level)).because([round.event])
        });
        round.take(now, Step::SentBack);
    }

    /// Unless `surely`, the send may have been for another copy of the message.
    pub fn published(&mut self, now: &mut Now, message: &Message, surely: bool) {
        self.muddled |= !surely;
        let sees_all = self.sees_all(now);
        // One timeout may close the connection, and so cut short every other handover that waits there.
        let lone = self.rounds.len() == 1;
        let Some(round) = self.rounds.get_mut(&place(message)) else { return };
        match round.step {
            _ if !sees_all => {}
            Step::Failed => now.expect(false, "publication with no send-back", || {
                let expected = format!("a send-back of {} first", describe(message));
                Breach::new(expected, "a send to the retry topic").because([round.event])
            }),
            Step::SentBack if round.refused => now.headings.manner.into_iter().for_each(|rule| now.ledger.held(rule)),
            Step::SentBack if lone => now.expect_gap(round, SEND_BACK_TIMEOUT, "send-back timeout"),
            _ => {}
        }
        round.take(now, Step::Published);
    }

    pub fn refused(&mut self, now: &Now, message: &Message) {
        if let Some(round) = self.rounds.get_mut(&place(message)) {
            (round.refused, round.at, round.event) = (true, now.at, now.id);
        }
    }
}
