//! Pulls, and holding those that find nothing.

use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::Arc;

use lockstride_models::rocketmq::{Code, MASTER_ID, Message, Perm, Pull, Pulled, Queue, Reply, Subscription, property};
use lockstride_models::{ConnId, Time};

use super::catalog::UNKNOWN_TOPIC;
use super::log::{QueueKey, is_listed, key};
use super::{Broker, Caller, Outside, Refusal};
use crate::tags;
use crate::wire::record_size;

const MAX_BYTES: usize = 256 << 10;
/// How many messages a pull looks at, unless it asks for more than that.
const MAX_SCANNED: i64 = 800;

/// The tag hashes that a pull wants, sorted, or `None` for all.
struct Filter(Option<Vec<i32>>);

impl Filter {
    fn of(subscription: &Subscription) -> Filter {
        Filter((subscription.expression != tags::ALL).then(|| subscription.tag_hashes.clone()))
    }

    fn takes(&self, message: &Message) -> bool {
        let hash = || message.properties.get(property::TAGS).map_or(0, tags::hash);
        self.0.as_ref().is_none_or(|hashes| hashes.binary_search(&hash()).is_ok())
    }
}

struct Held {
    caller: Caller,
    pull: Pull,
    filter: Filter,
    due: Time,
}

#[derive(Default)]
pub struct Holds {
    by_queue: BTreeMap<QueueKey, Vec<Held>>,
    /// No hold is due before this, though by then none may be.
    pub scan_at: Option<Time>,
}

impl Holds {
    pub fn forget(&mut self, conn: ConnId) {
        self.by_queue.values_mut().for_each(|holds| holds.retain(|held| held.caller.conn != conn));
    }

    fn scan_by(&mut self, due: Time) {
        self.scan_at = Some(self.scan_at.map_or(due, |at| at.min(due)));
    }
}

impl Broker {
    /// The offsets that a consumer can get.
    pub fn readable(&self, queue: &Queue) -> Range<i64> {
        let log = self.log.queue(&key(queue));
        log.min..log.max_below(self.visible_end())
    }

    /// The first message stored at this time or later.
    pub(super) fn offset_by_time(&self, queue: &Queue, time: i64) -> i64 {
        let log = self.log.queue(&key(queue));
        let older = log.messages.partition_point(|message| message.store_time < time);
        self.readable(queue).end.min(log.min + older as i64)
    }

    pub(super) fn pull(&mut self, out: &mut Outside, caller: Caller, pull: &Pull) -> Result<(), Refusal> {
        let filter = self.admit(pull)?;
        if let Some(offset) = pull.commit {
            self.commit(&pull.group, &pull.queue, offset, out.now())?;
        }
        match (self.scan(pull, &filter), pull.hold_ms) {
            ((Code::NOTHING_NEW, _), Some(hold_ms)) => {
                let due = (out.now() + Time::millis(hold_ms.max(1) as u64)).round_up(self.habits.hold_scan);
                let held = Held { caller, pull: pull.clone(), filter, due };
                self.holds.by_queue.entry(key(&pull.queue)).or_default().push(held);
                self.holds.scan_by(due);
            }
            (found, _) => self.answer(out, caller, Ok(found)),
        }
        Ok(())
    }

    fn admit(&mut self, pull: &Pull) -> Result<Filter, Refusal> {
        if !self.settings.perm.has(Perm::READ) {
            return Err(Refusal(Code::NO_PERMISSION, "the broker is not readable"));
        }
        if !self.group(&pull.group)?.may_consume {
            return Err(Refusal(Code::NO_PERMISSION, "the group may not consume"));
        }
        let topic = self.topic(&pull.queue.topic).ok_or(UNKNOWN_TOPIC)?;
        if !topic.perm.has(Perm::READ) {
            return Err(Refusal(Code::NO_PERMISSION, "the topic is not readable"));
        }
        if !(0..topic.read_queues).contains(&pull.queue.id) {
            return Err(Refusal(Code::INVALID_PARAMETER, "the topic has no such queue"));
        }
        if let Some(expression) = &pull.expression {
            if !expression.is_empty() && expression.split("||").all(str::is_empty) {
                return Err(Refusal(Code::BAD_SUBSCRIPTION, "the expression names no tag"));
            }
            return Ok(Filter::of(&tags::subscription(&pull.queue.topic, expression, 0)));
        }
        match self.memberships.get(&pull.group).and_then(|group| group.subscriptions.get(&pull.queue.topic)) {
            None => Err(Refusal(Code::NO_SUBSCRIPTION, "no member of the group subscribes to this topic")),
            Some(known) if known.version < pull.subscription_version => {
                Err(Refusal(Code::OLD_SUBSCRIPTION, "the last heartbeat had an older subscription"))
            }
            Some(known) if known.sql => Err(Refusal(Code::SYSTEM_ERROR, "SQL filters are not simulated")),
            Some(known) => Ok(Filter::of(known)),
        }
    }

    fn scan(&self, pull: &Pull, filter: &Filter) -> (Code, Reply) {
        let Range { start: min_offset, end: max_offset } = self.readable(&pull.queue);
        let (code, next_offset, messages) = if pull.offset == max_offset {
            (Code::NOTHING_NEW, pull.offset, Vec::new())
        } else if (min_offset..max_offset).contains(&pull.offset) {
            let (next_offset, messages) = self.gather(pull, filter, max_offset);
            (if messages.is_empty() { Code::NO_MATCH } else { Code::SUCCESS }, next_offset, messages)
        } else if self.is_master() {
            (Code::OFFSET_MOVED, pull.offset.clamp(min_offset, max_offset), Vec::new())
        } else {
            // A slave may just be behind, so it corrects nobody.
            (Code::NO_MATCH, pull.offset, Vec::new())
        };
        let messages = messages.into();
        (code, Reply::Pulled(Pulled { next_offset, min_offset, max_offset, suggested_broker: MASTER_ID, messages }))
    }

    /// The next offset to pull, and what matched before it. The first match is taken whatever the limits.
    fn gather(&self, pull: &Pull, filter: &Filter, max_offset: i64) -> (i64, Vec<Arc<Message>>) {
        let log = self.log.queue(&key(&pull.queue));
        let wanted = usize::try_from(pull.max_messages).unwrap_or(0).min(self.habits.most_in_a_pull);
        let end = max_offset.min(pull.offset + MAX_SCANNED.max(pull.max_messages.into()));
        let (mut next, mut bytes, mut messages) = (pull.offset, 0, Vec::new());
        while let Some(message) = log.get(next).filter(|_| next < end) {
            let size = record_size(message);
            if !messages.is_empty() && (messages.len() >= wanted || bytes + size > MAX_BYTES) {
                break;
            }
            next += 1;
            if filter.takes(message) {
                bytes += size;
                messages.push(message.clone());
            }
        }
        (next, messages)
    }

    /// Answers the holds that a new message suits, and those whose time is up.
    pub(super) fn end_holds(&mut self, out: &mut Outside) {
        let (now, visible_end) = (out.now(), self.visible_end());
        let mut ended = Vec::new();
        if self.announced < visible_end {
            let arrived = self.log.since(self.announced).iter().take_while(|new| new.physical_offset < visible_end);
            for message in arrived.filter(|message| is_listed(message)) {
                let Some(holds) = self.holds.by_queue.get_mut(&key(&message.queue)) else { continue };
                ended.extend(holds.extract_if(.., |held| held.filter.takes(message)));
                // The next scan ends the others too, so that they can move past what they do not want.
                let next_scan = now.round_up(self.habits.hold_scan);
                holds.iter_mut().for_each(|held| held.due = held.due.min(next_scan));
                if !holds.is_empty() {
                    self.holds.scan_by(next_scan);
                }
            }
        }
        self.announced = visible_end;
        if self.holds.scan_at.is_some_and(|at| at <= now) {
            let queues = self.holds.by_queue.values_mut();
            ended.extend(queues.flat_map(|holds| holds.extract_if(.., |held| held.due <= now)));
            self.holds.scan_at = self.holds.by_queue.values().flatten().map(|held| held.due).min();
        }
        for Held { caller, pull, .. } in ended {
            let outcome = self.admit(&pull).map(|filter| self.scan(&pull, &filter));
            self.answer(out, caller, outcome);
        }
    }
}
