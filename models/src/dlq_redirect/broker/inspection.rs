//! Compares a stored copy with the write that may have made it, field by field (DL-7, DL-8, DL-10 to DL-14).

use std::fmt::Debug;

use super::write::{Outcome, Source, Write};
use crate::dlq_redirect::{DL_7, DL_8, DL_9, DL_10, DL_11, DL_12, DL_13, DL_14, DL_15};
use crate::rocketmq::property::{
    CLUSTER, DELAY, MSG_REGION, ORIGIN_MESSAGE_ID, POP_CK, REAL_QID, REAL_TOPIC, RETRY_TOPIC, TRACE_ON, UNIQ_KEY, WAIT,
};
use crate::rocketmq::{Message, SendMessage, sys_flag};
use crate::{Breach, Ledger, Level, Rule, Time, stable_hash};

/// The properties that a broker sets or removes as it sees fit.
const BROKERS_OWN: [&str; 8] = [CLUSTER, DELAY, MSG_REGION, POP_CK, REAL_QID, REAL_TOPIC, TRACE_ON, WAIT];

/// How many MUST rules, and how many COMPAT rules, a pairing would break.
#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Flaws {
    pub must: u32,
    pub compat: u32,
}

pub struct Inspection<'a> {
    pub write: &'a Write,
    pub copy: &'a Message,
    /// No earlier than this can the copy have been pulled.
    seen_at: Time,
    /// `None` for a trial, which only counts the flaws.
    ledger: Option<&'a mut Ledger>,
    flaws: Flaws,
}

pub fn inspect(write: &Write, copy: &Message, seen_at: Time, ledger: Option<&mut Ledger>) -> Flaws {
    let mut inspection = Inspection { write, copy, seen_at, ledger, flaws: Flaws::default() };
    inspection.check_existence();
    inspection.check_destination();
    match &write.source {
        Source::Send(send) => inspection.check_sent(send),
        Source::SendBack { original, .. } => inspection.check_sent_back(original),
    }
    inspection.check_delay();
    inspection.flaws
}

impl Inspection<'_> {
    pub fn is_dead_letter(&self) -> bool {
        self.write.dead_letter_topic().is_some_and(|topic| topic == self.copy.queue.topic)
    }

    fn is_delayed(&self) -> bool {
        self.write.level > 0 && self.copy.queue.topic == self.write.topic()
    }

    pub fn held(&mut self, rule: &'static Rule) {
        self.ledger.iter_mut().for_each(|ledger| ledger.held(rule));
    }

    pub fn expect(&mut self, rule: &'static Rule, holds: bool, shape: &str, breach: impl FnOnce() -> Breach) {
        *if rule.level == Level::Must { &mut self.flaws.must } else { &mut self.flaws.compat } += u32::from(!holds);
        if let Some(ledger) = &mut self.ledger {
            ledger.expect(rule, holds, shape, || breach().because(self.write.events()));
        }
    }

    /// Reports only a difference, so that one copy counts as one check of a rule, however many fields it has.
    fn compare<T: PartialEq + Debug>(&mut self, rule: &'static Rule, field: &str, due: T, seen: T) {
        self.compare_as(rule, field, field, due, seen);
    }

    fn compare_as<T: PartialEq + Debug>(&mut self, rule: &'static Rule, kind: &str, field: &str, due: T, seen: T) {
        if due != seen {
            let (write, Message { queue, queue_offset, .. }) = (self.write, self.copy);
            self.expect(rule, false, &format!("the copy has another {kind}"), || {
                let observed = format!("{queue} offset {queue_offset} has {seen:?}");
                Breach::new(format!("the copy made by {write} has {field} {due:?}"), observed)
            });
        }
    }

    fn compare_property(&mut self, rule: &'static Rule, name: &str, due: Option<&str>) {
        self.compare(rule, name, due, self.copy.properties.get(name));
    }

    fn compare_content(&mut self, rule: &'static Rule, body: &[u8], flag: i32, sys_flag: i32, born_time: i64) {
        let copy = self.copy;
        self.held(rule);
        if *body != copy.body {
            let [due, seen] = [body, &copy.body].map(|body| (body.len(), stable_hash(body)));
            self.compare_as(rule, "body", "a body of length and hash", due, seen);
        }
        self.compare(rule, "flag", flag, copy.flag);
        let of_the_hosts = sys_flag::BORN_HOST_V6 | sys_flag::STORE_HOST_V6;
        self.compare(rule, "sysFlag", sys_flag & !of_the_hosts, copy.sys_flag & !of_the_hosts);
        self.compare(rule, "born time", born_time, copy.born_time);
        let kept = |(name, value): &(&str, &str)| {
            !BROKERS_OWN.contains(name) && !name.starts_with("TIMER_") && !name.is_empty() && !value.trim().is_empty()
        };
        for (name, value) in self.write.properties().iter().filter(kept) {
            let kind = if [UNIQ_KEY, RETRY_TOPIC, ORIGIN_MESSAGE_ID].contains(&name) { name } else { "property" };
            self.compare_as(rule, kind, name, Some(value), copy.properties.get(name));
        }
    }

    fn check_existence(&mut self) {
        let (write, copy) = (self.write, self.copy);
        let (rule, shape) = match write {
            Write { outcome: Outcome::RefusedBySlave(_), .. } => (DL_15, "a slave stores what it refuses"),
            Write { stores: Some(false), .. } if write.is_send() => (DL_8, "a transaction shows as a dead letter"),
            Write { stores: Some(false), .. } => (DL_11, "a copy for a group with no retry queue"),
            _ => return,
        };
        self.expect(rule, false, shape, || {
            Breach::new(format!("{write} leaves no copy"), format!("{} offset {}", copy.queue, copy.queue_offset))
        });
    }

    fn check_sent(&mut self, send: &SendMessage) {
        let copy = self.copy;
        self.compare_content(DL_7, &send.body, send.flag, send.sys_flag, send.born_time);
        self.compare(DL_7, "count", self.write.count_of_copy(), copy.reconsume_times);

        self.held(DL_8);
        for name in [MSG_REGION, TRACE_ON, CLUSTER, UNIQ_KEY] {
            self.compare_as(DL_8, name, &format!("{name}:"), true, copy.properties.get(name).is_some());
        }
        self.compare_property(DL_8, POP_CK, None);
        for name in [RETRY_TOPIC, ORIGIN_MESSAGE_ID].into_iter().filter(|name| send.properties.get(name).is_none()) {
            self.compare_property(DL_8, name, None);
        }
        if self.is_dead_letter() {
            self.compare_property(DL_8, DELAY, Some("-1"));
        } else if send.queue.id >= 0 && copy.queue.topic == send.queue.topic {
            self.compare(DL_8, "queue id", send.queue.id, copy.queue.id);
        }
        let Some(receipt) = self.write.receipt() else { return };
        if send.queue.id >= 0 {
            self.compare(DL_8, "queue id in the answer", send.queue.id, receipt.queue_id);
        }
        if !self.is_delayed() {
            self.compare(DL_8, "queue offset than the answer gave", receipt.queue_offset, copy.queue_offset);
        }
    }

    fn check_sent_back(&mut self, original: &Message) {
        let copy = self.copy;
        self.compare(DL_9, "count", self.write.count_of_copy(), copy.reconsume_times);
        self.compare_content(DL_10, &original.body, original.flag, original.sys_flag, original.born_time);
        self.compare(DL_10, "born host", original.born_host, copy.born_host);
        if original.properties.get(RETRY_TOPIC).is_none() {
            self.compare_as(
                DL_10,
                "first topic",
                RETRY_TOPIC,
                Some(&*original.queue.topic),
                copy.properties.get(RETRY_TOPIC),
            );
        }

        self.held(DL_11);
        if original.properties.get(ORIGIN_MESSAGE_ID).is_none_or(|id| id.trim().is_empty()) {
            let origin = copy.properties.get(ORIGIN_MESSAGE_ID);
            self.compare_as(DL_10, "first id", "an ORIGIN_MESSAGE_ID:", true, origin.is_some());
            // An offset id begins with an address, which depends on where the broker runs.
            let offset = origin.and_then(|id| id.get(id.len().checked_sub(16)?..));
            let due = format!("{:016X}", original.physical_offset);
            self.compare_as(DL_11, "origin id", "an ORIGIN_MESSAGE_ID that ends in", Some(due.as_str()), offset);
        }
        self.compare_property(DL_11, WAIT, Some("false"));
        if self.is_dead_letter() {
            self.compare_property(DL_11, DELAY, Some("0"));
        }
    }

    fn check_delay(&mut self) {
        let (write, copy, seen_at) = (self.write, self.copy, self.seen_at);
        if self.is_dead_letter() {
            self.held(DL_14);
            self.compare(DL_14, "dead-letter queue id", 0, copy.queue.id);
        }
        if !self.is_delayed() {
            return;
        }
        let waited = seen_at - write.began.at;
        self.expect(DL_12, waited >= write.delay, "a delayed copy comes early", || {
            let expected = format!("{write} waits for {}, the delay of level {}", write.delay, write.level);
            Breach::new(expected, format!("its copy is pulled from {} after {waited}", copy.queue))
        });
        self.held(DL_13);
        self.compare_property(DL_13, DELAY, Some(&write.level.to_string()));
        self.compare_property(DL_13, REAL_TOPIC, Some(&copy.queue.topic));
        self.compare_property(DL_13, REAL_QID, Some(&copy.queue.id.to_string()));
        if write.physical_offset() == Some(copy.physical_offset) {
            self.compare_as(DL_13, "place in the log", "a new place in the log:", true, false);
        }
    }
}
