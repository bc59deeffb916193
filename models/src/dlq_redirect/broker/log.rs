//! The records that have been pulled from a master, and how fully each topic has been read.

use std::collections::BTreeMap;
use std::sync::Arc;

use super::exchange::Moment;
use super::lineup::Stamp;
use super::write::WriteId;
use crate::EventId;
use crate::rocketmq::{Message, Name, Queue};

pub struct Record {
    pub message: Arc<Message>,
    /// What made it, if that is known.
    pub write: Option<WriteId>,
    /// The answer that last showed it.
    pub seen: EventId,
    pub stamp: Stamp,
}

#[derive(Default)]
pub struct Log {
    topics: BTreeMap<Name, Topic>,
    by_physical_offset: BTreeMap<i64, (Arc<Message>, Stamp)>,
}

#[derive(Default)]
struct Topic {
    queues: BTreeMap<i32, QueueView>,
    /// The most queues that it may have had.
    width: i32,
    /// When the master last said that it has no such topic.
    absent: Option<Reading>,
}

#[derive(Default)]
struct QueueView {
    records: BTreeMap<i64, Record>,
    /// Every offset below this has been seen since the last shock.
    seen_below: (Stamp, i64),
    /// When that last was all that there is.
    complete: Option<Reading>,
}

/// A request that found nothing more: the time of its arrival, and the event of its answer.
#[derive(Clone, Copy)]
struct Reading(Stamp, Moment);

impl Log {
    fn view(&mut self, queue: &Queue) -> &mut QueueView {
        self.topics.entry(queue.topic.clone()).or_default().queues.entry(queue.id).or_default()
    }

    pub fn widen(&mut self, topic: &Name, queues: i32) {
        let topic = self.topics.entry(topic.clone()).or_default();
        topic.width = topic.width.max(queues);
    }

    /// The record that a send-back names, if nothing can have taken its place since it was seen.
    pub fn at(&self, physical_offset: i64, now: Stamp) -> Option<&Arc<Message>> {
        let (message, stamp) = self.by_physical_offset.get(&physical_offset)?;
        (stamp.era == now.era).then_some(message)
    }

    /// Takes out whatever was last seen in this message's place.
    pub fn take(&mut self, message: &Message) -> Option<Record> {
        self.view(&message.queue).records.remove(&message.queue_offset)
    }

    pub fn put(&mut self, record: Record) {
        let message = record.message.clone();
        self.by_physical_offset.insert(message.physical_offset, (message.clone(), record.stamp));
        self.view(&message.queue).records.insert(message.queue_offset, record);
    }

    /// Takes out the records from `end` on, but for those that may be newer than the request at event `asked`.
    pub fn cut(&mut self, queue: &Queue, end: i64, asked: EventId) -> Vec<Record> {
        let records = &mut self.view(queue).records;
        let (gone, newer): (BTreeMap<_, _>, _) = records.split_off(&end).into_iter().partition(|(_, r)| r.seen < asked);
        records.extend(newer);
        gone.into_values().collect()
    }

    /// The queue ends at `end`.
    pub fn ends(&mut self, queue: &Queue, end: i64, stamp: Stamp, moment: Moment) {
        let view = self.view(queue);
        let mut next = if view.seen_below.0 == stamp { view.seen_below.1 } else { 0 };
        while view.records.get(&next).is_some_and(|record| record.stamp == stamp) {
            next += 1;
        }
        view.seen_below = (stamp, next);
        if next >= end {
            view.complete = Some(Reading(stamp, moment));
        }
    }

    pub fn lacks(&mut self, topic: &Name, stamp: Stamp, moment: Moment) {
        self.topics.entry(topic.clone()).or_default().absent = Some(Reading(stamp, moment));
    }

    /// The latest instant since the last shock at which the topic held only records that have been seen.
    pub fn read_fully(&self, topic: &Name, stamp: Stamp) -> Option<Moment> {
        let topic = self.topics.get(topic)?;
        let complete =
            |id| topic.queues.get(&id)?.complete.filter(|reading| reading.0 == stamp).map(|reading| reading.1);
        let earlier = |one: Moment, other: Moment| if other.at < one.at { other } else { one };
        (1..topic.width).try_fold(complete(0)?, |earliest, id| Some(earlier(earliest, complete(id)?)))
    }

    /// The latest instant since the last shock at which there was no such topic.
    pub fn found_absent(&self, topic: &Name, stamp: Stamp) -> Option<Moment> {
        self.topics.get(topic)?.absent.filter(|reading| reading.0 == stamp).map(|reading| reading.1)
    }
}
