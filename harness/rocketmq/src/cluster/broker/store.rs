//! Storing a message: limits, the properties that a broker adds, and the detour of a delayed one.

use std::sync::Arc;

use bytes::Bytes;
use lockstride_models::Time;
use lockstride_models::rocketmq::{Cause, Code, Fact, Message, Name, Properties, Queue, SCHEDULE_TOPIC, property};
use smol_str::{ToSmolStr, format_smolstr};

use super::catalog::HALF_TOPIC;
use super::log::{QueueKey, is_listed};
use super::{Broker, BrokerMutant::*, Outside, Refusal};
use crate::cluster::CLUSTER_NAME;
use crate::wire::{REGION, properties_size};

pub const MAX_BODY: usize = 4 << 20;
const MAX_PROPERTIES: usize = i16::MAX as usize;
/// The log lives in memory, so a broker that has this much acts as if its disk were full.
const MAX_LOG: i64 = 1 << 30;
const TIMER_PROPERTIES: [&str; 3] = ["TIMER_DELIVER_MS", "TIMER_DELAY_SEC", "TIMER_DELAY_MS"];

pub fn delay_level(message: &Message) -> Result<i32, Refusal> {
    let level = message.properties.get(property::DELAY).map_or(Ok(0), str::parse);
    level.map_err(|_| Refusal(Code::SYSTEM_ERROR, "DELAY is not a number"))
}

pub fn check_size(body: &[u8], properties: &Properties) -> Result<(), Refusal> {
    if body.len() > MAX_BODY || properties_size(properties) > MAX_PROPERTIES {
        return Err(Refusal(Code::ILLEGAL_MESSAGE, "the body is over 4 MiB, or the properties over 32 KiB"));
    }
    Ok(())
}

/// Moves a message to a queue of the broker's own, and notes where it was going.
pub fn remember_destination(message: &mut Message, topic: &'static str, queue_id: i32) {
    let topic = std::mem::replace(&mut message.queue.topic, Name::new_static(topic));
    message.properties.set(property::REAL_TOPIC, topic);
    message.properties.set(property::REAL_QID, std::mem::replace(&mut message.queue.id, queue_id).to_smolstr());
}

fn schedule_queue(index: usize) -> QueueKey {
    (Name::new_static(SCHEDULE_TOPIC), index as i32)
}

impl Broker {
    /// An empty message, born here and now.
    pub fn blank(&self, out: &Outside, topic: &Name, queue_id: i32) -> Message {
        Message {
            queue: Queue::new(topic.clone(), self.node.family(), queue_id),
            queue_offset: 0,
            physical_offset: 0,
            flag: 0,
            sys_flag: 0,
            born_time: out.wall_ms(),
            born_host: self.address,
            store_time: 0,
            store_host: self.address,
            reconsume_times: 0,
            body: Bytes::new(),
            properties: Properties::default(),
        }
    }

    /// Adds the properties that every sent message gets.
    pub fn stamp(&mut self, message: &mut Message) {
        let properties = &mut message.properties;
        properties.remove(property::POP_CK);
        if !self.habits.adds_no_region {
            properties.set(property::MSG_REGION, REGION);
        }
        properties.set(property::TRACE_ON, "true");
        properties.set(property::CLUSTER, CLUSTER_NAME);
        if properties.get(property::UNIQ_KEY).is_none() {
            self.keys_made += 1;
            let (ip, port) = (self.address.ip().to_bits(), self.address.port());
            properties.set(property::UNIQ_KEY, format_smolstr!("{ip:08X}{port:04X}{:020X}", self.keys_made));
        }
    }

    /// Stores a message in its queue or, if it has a delay, in the schedule topic.
    pub fn put(&mut self, out: &mut Outside, mut message: Message, cause: Cause) -> Result<Arc<Message>, Refusal> {
        self.check_room()?;
        self.schedule(&mut message)?;
        check_size(&message.body, &message.properties)?;
        Ok(self.append(out, message, cause))
    }

    pub(super) fn check_room(&self) -> Result<(), Refusal> {
        if self.log.end() < MAX_LOG { Ok(()) } else { Err(Refusal(Code::UNAVAILABLE, "the log has reached 1 GiB")) }
    }

    pub(super) fn append(&mut self, out: &mut Outside, message: Message, cause: Cause) -> Arc<Message> {
        let message = self.log.append(Message { store_time: out.wall_ms(), ..message });
        if message.queue.topic == SCHEDULE_TOPIC {
            self.release_at = Some(Time::ZERO);
        }
        out.note(Fact::Stored { node: self.node, message: message.clone(), cause });
        message
    }

    /// Moves a message that has a delay to the schedule topic.
    pub(super) fn schedule(&self, message: &mut Message) -> Result<(), Refusal> {
        if !is_listed(message) {
            return Ok(());
        }
        let level = delay_level(message)?;
        if level <= 0 {
            return match TIMER_PROPERTIES.iter().any(|name| message.properties.get(name).is_some()) {
                true => Err(Refusal(Code::SYSTEM_ERROR, "timer messages are not simulated")),
                false => Ok(()),
            };
        }
        TIMER_PROPERTIES.iter().for_each(|name| message.properties.remove(name));
        let last = self.topology.delay_levels.len() as i32;
        if level > last {
            message.properties.set(property::DELAY, last.to_smolstr());
        }
        let queue_id = if self.is(LosesHighLevels) { level - 1 } else { level.min(last) - 1 };
        remember_destination(message, SCHEDULE_TOPIC, queue_id);
        Ok(())
    }

    /// Stores again, in the queues that they were meant for, the delayed messages that are due.
    pub(super) fn release_delayed(&mut self, out: &mut Outside) {
        let now = out.now();
        if self.release_at.take_if(|at| *at <= now).is_none() || !(self.is_master() || self.is(SlaveReleases)) {
            return;
        }
        let levels = self.topology.delay_levels.len();
        for turn in 0..levels {
            let index = if self.habits.releases_longest_delay_first { levels - 1 - turn } else { turn };
            let delay = self.topology.delay_levels[index.saturating_sub(self.is(LevelOffByOne).into())];
            while let Some(waiting) = self.next_delayed(index).cloned() {
                // A store time is cut to whole milliseconds, so one more keeps a message from coming early.
                let due = (out.instant_of(waiting.store_time + 1) + delay).round_up(self.habits.schedule_scan);
                if now < due {
                    self.release_at = Some(self.release_at.map_or(due, |at| at.min(due)));
                    break;
                }
                let mut message = Message::clone(&waiting);
                message.queue.topic = waiting.properties.get(property::REAL_TOPIC).unwrap_or_default().into();
                message.queue.id =
                    waiting.properties.get(property::REAL_QID).and_then(|id| id.parse().ok()).unwrap_or(0);
                if message.queue.topic != HALF_TOPIC {
                    self.append(out, message, Cause::Release { scheduled_at: waiting.physical_offset });
                }
                self.metadata_changed |= self.released.set(index, waiting.queue_offset + 1, now);
            }
        }
    }

    fn next_delayed(&self, index: usize) -> Option<&Arc<Message>> {
        let queue = self.log.queue(&schedule_queue(index));
        queue.get(self.released.get(&index).unwrap_or(0).max(queue.min))
    }

    /// Whether any delayed message is still waiting.
    pub fn has_delayed(&self) -> bool {
        (0..self.topology.delay_levels.len()).any(|index| self.next_delayed(index).is_some())
    }

    /// Sets each level's progress to `progress` of its present value and the length of its queue.
    pub(super) fn move_schedule(&mut self, progress: fn(i64, i64) -> i64) {
        for index in 0..self.topology.delay_levels.len() {
            let moved = progress(self.released.get(&index).unwrap_or(0), self.log.queue(&schedule_queue(index)).max());
            self.released.set_on_disk(index, moved);
        }
    }

    /// An earlier copy with the same id, count and destination, for the mutant that deduplicates.
    pub(super) fn twin_of(&self, message: &Message) -> Option<Arc<Message>> {
        let same = |earlier: &&Arc<Message>| {
            let topic = earlier.properties.get(property::REAL_TOPIC).filter(|_| earlier.queue.topic == SCHEDULE_TOPIC);
            topic.unwrap_or(&earlier.queue.topic) == message.queue.topic
                && (earlier.unique_key(), earlier.reconsume_times) == (message.unique_key(), message.reconsume_times)
        };
        self.log.since(0).iter().find(same).cloned()
    }
}
