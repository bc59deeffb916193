//! DL-20: how many calls a message that always fails gets, and under which topic.

use std::collections::BTreeMap;

use super::{Now, Weather, describe, identity};
use crate::rocketmq::adapter::{Delivery, Reply};
use crate::rocketmq::{Code, Message, Name, RETRY_PREFIX, property};
use crate::{Breach, EventId};

const UNSEEN: &str = "too few calls: handed over with no failed call";

/// One group's messages, by identity.
#[derive(Default)]
pub struct Budget {
    careers: BTreeMap<Name, Career>,
    /// Those of which a copy was handed over although no call for it had failed, and the first such handover.
    unseen: BTreeMap<Name, EventId>,
}

/// The calls for all copies of one message.
struct Career {
    /// Where its first call found it.
    origin: String,
    /// `None` once something other than the budget has had a say, or the verdict is in.
    budget: Option<i32>,
    /// The count that it was stored with before its first call.
    spent: i32,
    calls: i64,
    first_and_last_call: [EventId; 2],
    failing: bool,
}

impl Career {
    fn calls_due(&self, budget: i32) -> i64 {
        (i64::from(budget) - i64::from(self.spent)).max(0) + 1
    }

    fn breach(&self, budget: i32, observed: String) -> Breach {
        let (origin, due, spent) = (&self.origin, self.calls_due(budget), self.spent);
        let expected =
            format!("{due} calls for {origin} (budget {budget}, stored count {spent}), then the dead-letter queue");
        Breach::new(expected, observed).because(self.first_and_last_call)
    }
}

fn kind_of(budget: i32) -> &'static str {
    match budget {
        ..=0 => "a budget of none",
        16 => "the default budget",
        _ => "a set budget",
    }
}

impl Budget {
    pub fn is_failing(&self, message: &Message) -> bool {
        self.careers.get(&identity(message)).is_some_and(|career| career.failing)
    }

    pub fn delivered(&mut self, now: &mut Now, message: &Message, delivery: &Delivery, budget: Option<i32>) {
        let rule = now.headings.budget;
        if let Some(topic) = message.properties.get(property::RETRY_TOPIC)
            && message.queue.topic.starts_with(RETRY_PREFIX)
        {
            now.ledger.expect(rule, delivery.topic == topic, "a retry is shown under another topic", || {
                let expected = format!("the listener sees {} under topic {topic}", describe(message));
                Breach::new(expected, format!("it sees topic {}", delivery.topic))
            });
        }
        let career = self.careers.entry(identity(message)).or_insert_with(|| Career {
            origin: describe(message),
            budget,
            spent: message.reconsume_times,
            calls: 0,
            first_and_last_call: [now.id; 2],
            failing: false,
        });
        career.calls += 1;
        if let Some(budget) = career.budget.filter(|_| now.weather == Weather::Calm)
            && career.calls > career.calls_due(budget)
        {
            career.budget = None;
            now.ledger.broke(rule, &format!("too many calls under {}", kind_of(budget)), || {
                career.breach(budget, format!("call number {}", career.calls))
            });
        }
        career.first_and_last_call[1] = now.id;
    }

    pub fn consumed(&mut self, message: &Message) {
        if let Some(career) = self.careers.get_mut(&identity(message)) {
            (career.budget, career.failing) = (None, false);
        }
    }

    pub fn failed(&mut self, message: &Message, reply: &Reply) {
        if let Some(career) = self.careers.get_mut(&identity(message)) {
            career.failing = true;
            career.budget.take_if(|_| reply.counter.is_some() || reply.delay_level.is_some_and(|level| level < 0));
        }
    }

    pub fn handed_over_unseen(&mut self, now: &Now, message: &Message) {
        self.unseen.entry(identity(message)).or_insert(now.id);
    }

    /// A broker that is set up to refuse is as good as a fault. A request that is wrong in itself is no excuse.
    pub fn refused(&mut self, message: &Message, code: Code) {
        if let Some(career) = self.careers.get_mut(&identity(message)) {
            career.budget.take_if(|_| [Code::NO_PERMISSION, Code::NO_GROUP, Code::NO_TOPIC].contains(&code));
        }
    }

    pub fn dead_lettered(&mut self, now: &mut Now, message: &Message) {
        let (rule, calm) = (now.headings.budget, now.weather == Weather::Calm);
        let unseen = self.unseen.remove(&identity(message));
        let Some(career) = self.careers.get_mut(&identity(message)) else {
            if unseen.is_some() && calm {
                now.ledger.broke(rule, UNSEEN, || {
                    let observed = format!("it is in {} with no call at all", message.queue);
                    Breach::new("a call before a message is given up", observed).because(unseen)
                });
            }
            return;
        };
        now.ledger.reach(("dead letter", career.calls.min(4), now.weather));
        if let Some(budget) = career.budget.take().filter(|_| calm) {
            let shape =
                if unseen.is_some() { UNSEEN.into() } else { format!("too few calls under {}", kind_of(budget)) };
            now.ledger.expect(rule, career.calls == career.calls_due(budget), &shape, || {
                career
                    .breach(budget, format!("it is in {} after {} of them", message.queue, career.calls))
                    .because(unseen)
            });
        }
    }
}
