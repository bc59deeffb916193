//! A broker's one log, and the queues that index it.

use std::collections::{BTreeMap, VecDeque};
use std::sync::Arc;

use lockstride_models::rocketmq::{Message, Name, Queue};

use crate::wire::record_size;

/// Set in the `sys_flag` of prepared and rolled-back transactions, which are in the log but in no queue.
const UNLISTED: i32 = 0x4;

/// A queue of this broker: topic and id.
pub type QueueKey = (Name, i32);

pub fn key(queue: &Queue) -> QueueKey {
    (queue.topic.clone(), queue.id)
}

pub fn is_listed(message: &Message) -> bool {
    message.sys_flag & UNLISTED == 0
}

#[derive(Default)]
pub struct QueueLog {
    pub min: i64,
    pub messages: VecDeque<Arc<Message>>,
}

impl QueueLog {
    /// The next offset to be written.
    pub fn max(&self) -> i64 {
        self.min + self.messages.len() as i64
    }

    /// The same for readers who see the log only up to this physical offset.
    pub fn max_below(&self, physical_end: i64) -> i64 {
        self.min + self.messages.partition_point(|message| message.physical_offset < physical_end) as i64
    }

    pub fn get(&self, offset: i64) -> Option<&Arc<Message>> {
        self.messages.get(self.index(offset)).filter(|_| offset >= self.min)
    }

    fn index(&self, offset: i64) -> usize {
        (offset.clamp(self.min, self.max()) - self.min) as usize
    }

    pub fn trim(&mut self, min: i64) {
        let gone = self.index(min);
        self.messages.drain(..gone);
        self.min += gone as i64;
    }

    pub fn truncate(&mut self, max: i64) -> VecDeque<Arc<Message>> {
        self.messages.split_off(self.index(max))
    }
}

#[derive(Default)]
pub struct Log {
    records: Vec<Arc<Message>>,
    end: i64,
    queues: BTreeMap<QueueKey, QueueLog>,
}

impl Log {
    /// The physical offset of the next record.
    pub fn end(&self) -> i64 {
        self.end
    }

    pub fn queue(&self, key: &QueueKey) -> &QueueLog {
        static EMPTY: QueueLog = QueueLog { min: 0, messages: VecDeque::new() };
        self.queues.get(key).unwrap_or(&EMPTY)
    }

    pub fn queue_mut(&mut self, key: QueueKey) -> &mut QueueLog {
        self.queues.entry(key).or_default()
    }

    /// The records from this physical offset on.
    pub fn since(&self, physical_offset: i64) -> &[Arc<Message>] {
        &self.records[self.records.partition_point(|record| record.physical_offset < physical_offset)..]
    }

    pub fn at(&self, physical_offset: i64) -> Option<&Arc<Message>> {
        self.since(physical_offset).first().filter(|record| record.physical_offset == physical_offset)
    }

    /// Adds a new record, and gives it both its offsets.
    pub fn append(&mut self, mut message: Message) -> Arc<Message> {
        message.physical_offset = self.end;
        message.queue_offset = if is_listed(&message) { self.queue(&key(&message.queue)).max() } else { 0 };
        let message = Arc::new(message);
        self.copy(&message);
        message
    }

    /// Adds a record of another log, unless this one is past it already.
    pub fn copy(&mut self, record: &Arc<Message>) {
        if record.physical_offset < self.end {
            return;
        }
        self.end = record.physical_offset + record_size(record) as i64;
        self.records.push(record.clone());
        if is_listed(record) {
            // The offsets disagree only when a step has cut this queue while the record was on its way.
            let queue = self.queue_mut(key(&record.queue));
            queue.truncate(record.queue_offset);
            if queue.max() == record.queue_offset {
                queue.messages.push_back(record.clone());
            }
        }
    }

    /// The physical offset up to which both logs hold the same records.
    pub fn shared_with(&self, other: &Log) -> i64 {
        let shared = self.records.iter().zip(&other.records).take_while(|(ours, theirs)| Arc::ptr_eq(ours, theirs));
        self.records.get(shared.count()).map_or(self.end, |first_own| first_own.physical_offset)
    }

    /// Removes the records from this physical offset on.
    pub fn cut(&mut self, physical_offset: i64) {
        while let Some(record) = self.records.pop_if(|record| record.physical_offset >= physical_offset) {
            self.end = record.physical_offset;
            let queue = self.queue_mut(key(&record.queue));
            if queue.messages.back().is_some_and(|last| Arc::ptr_eq(last, &record)) {
                queue.messages.pop_back();
            } else if is_listed(&record) {
                queue.min = queue.min.min(record.queue_offset);
            }
        }
    }
}
