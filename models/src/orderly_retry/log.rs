//! What the brokers are known to hold, by the simulated cluster's word or because somebody pulled it.

use std::collections::BTreeMap;
use std::sync::Arc;

use super::scene::Stamp;
use crate::rocketmq::{Message, Queue};

#[derive(Default)]
pub struct Logs {
    queues: BTreeMap<Queue, Log>,
    /// The cluster reports what it stores and loses. A real one does not.
    pub complete: bool,
}

#[derive(Default)]
pub struct Log {
    records: BTreeMap<i64, Record>,
    /// Offsets below this may have been deleted or used twice, so a client can pass them without a fault of its own.
    unreliable_below: i64,
}

pub struct Record {
    pub message: Arc<Message>,
    pub stored: Stamp,
    /// Some client has settled it.
    pub settled: bool,
}

/// Whether two records at one queue offset are the same one. After a lost tail they need not be.
pub fn same_record(one: &Arc<Message>, other: &Arc<Message>) -> bool {
    Arc::ptr_eq(one, other) || (one.physical_offset, one.store_time) == (other.physical_offset, other.store_time)
}

impl Logs {
    pub fn of(&mut self, queue: &Queue) -> &mut Log {
        self.queues.entry(queue.clone()).or_default()
    }

    /// A message of the topic that `wanted` accepts and no client has settled.
    pub fn unsettled(&self, topic: &str, wanted: impl Fn(&Message) -> bool) -> Option<&Record> {
        let logs = self.queues.iter().filter(|(queue, _)| queue.topic == topic);
        logs.flat_map(|(_, log)| log.reliable_from(0)).find(|record| !record.settled && wanted(&record.message))
    }

    pub fn stored(&mut self, message: &Arc<Message>, stored: Stamp) {
        self.complete = true;
        self.of(&message.queue).add(message, stored);
    }

    pub fn pulled(&mut self, queue: &Queue, messages: &[Arc<Message>], stamp: Stamp) {
        if !self.complete {
            let log = self.of(queue);
            messages.iter().for_each(|message| log.add(message, stamp));
        }
    }

    pub fn lost(&mut self, message: &Message) {
        let log = self.of(&message.queue);
        log.records.remove(&message.queue_offset);
        log.unreliable_below = log.unreliable_below.max(message.queue_offset.saturating_add(1));
    }

    pub fn trimmed(&mut self, queue: &Queue, min_offset: i64) {
        let log = self.of(queue);
        log.records = log.records.split_off(&min_offset);
        log.unreliable_below = log.unreliable_below.max(min_offset);
    }

    /// A broker has failed. Unless the cluster says what that cost, any record may be gone.
    pub fn broker_failed(&mut self) {
        for log in self.queues.values_mut().filter(|_| !self.complete) {
            let end = log.records.last_key_value().map_or(0, |(offset, _)| offset.saturating_add(1));
            log.unreliable_below = log.unreliable_below.max(end);
            log.records.clear();
        }
    }
}

impl Log {
    fn add(&mut self, message: &Arc<Message>, stored: Stamp) {
        if self.record_of(message).is_none() {
            self.records.insert(message.queue_offset, Record { message: message.clone(), stored, settled: false });
        }
    }

    fn record_of(&self, message: &Arc<Message>) -> Option<&Record> {
        self.at(message.queue_offset).filter(|record| same_record(&record.message, message))
    }

    pub fn at(&self, offset: i64) -> Option<&Record> {
        self.records.get(&offset)
    }

    /// The records from `offset` on that no client can have missed through a broker's fault.
    pub fn reliable_from(&self, offset: i64) -> impl Iterator<Item = &Record> {
        self.records.range(offset.max(self.unreliable_below)..).map(|(_, record)| record)
    }

    pub fn is_reliable(&self, offset: i64) -> bool {
        offset >= self.unreliable_below
    }

    pub fn settle(&mut self, message: &Arc<Message>) {
        let record = self.records.get_mut(&message.queue_offset);
        if let Some(record) = record.filter(|record| same_record(&record.message, message)) {
            record.settled = true;
        }
    }

    pub fn is_settled(&self, message: &Arc<Message>) -> bool {
        self.record_of(message).is_some_and(|record| record.settled)
    }

    pub fn is_gone(&self, message: &Arc<Message>) -> bool {
        !self.is_reliable(message.queue_offset) && self.record_of(message).is_none()
    }
}
