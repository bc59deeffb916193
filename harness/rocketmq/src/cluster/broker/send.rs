//! Sends and send-backs, and which of them go to the dead-letter queue.

use std::net::{Ipv4Addr, SocketAddrV4};

use lockstride_models::Time;
use lockstride_models::rocketmq::{
    BatchItem, Code, DEFAULT_TOPIC, GroupConfig, Message, Name, Perm, Queue, RETRY_PREFIX, Receipt, SCHEDULE_TOPIC,
    SendBack, SendMessage, TopicConfig, dlq_topic, property, retry_topic, sys_flag,
};
use smol_str::ToSmolStr;

use super::catalog::{HALF_TOPIC, UNKNOWN_TOPIC, check_topic_name};
use super::log::key;
use super::store::{MAX_BODY, check_size, delay_level, remember_destination};
use super::{Broker, BrokerMutant::*, Caller, Outside, Refusal};
use crate::wire::item_size;

/// Older clients sent a maximum that they did not mean.
const FIRST_VERSION_WITH_MAXIMUM: i32 = 121;
/// The delay level of a first retry.
const FIRST_RETRY_LEVEL: i32 = 3;
const NO_BODY: Refusal = Refusal(Code::SYSTEM_ERROR, "the message has no body");

impl Broker {
    pub(super) fn send(&mut self, out: &mut Outside, caller: Caller, send: &SendMessage) -> Result<(), Refusal> {
        if send.batch.as_ref().map_or(send.body.is_empty(), Vec::is_empty) {
            return Err(NO_BODY);
        }
        let queue_id = self.choose_queue(out, send)?;
        let message = Message {
            flag: send.flag,
            sys_flag: send.sys_flag,
            born_time: send.born_time,
            // Worlds have no client ports, so each connection gets one of its own.
            born_host: SocketAddrV4::new(Ipv4Addr::LOCALHOST, 32768 | caller.conn.0 as u16),
            reconsume_times: send.reconsume_times.unwrap_or(0),
            body: send.body.clone(),
            properties: send.properties.clone(),
            ..self.blank(out, &send.queue.topic, queue_id)
        };
        let receipt = match &send.batch {
            Some(items) => self.send_batch(out, caller, message, items)?,
            None => self.send_one(out, caller, message, send)?,
        };
        let wait = send.properties.get(property::WAIT).is_none_or(|wait| wait.eq_ignore_ascii_case("true"));
        self.acknowledge(out, caller, receipt, wait);
        Ok(())
    }

    /// Also creates the topic, if it may.
    fn choose_queue(&mut self, out: &mut Outside, send: &SendMessage) -> Result<i32, Refusal> {
        let Queue { topic, id, .. } = &send.queue;
        check_topic_name(topic)?;
        if topic == SCHEDULE_TOPIC || topic == HALF_TOPIC {
            return Err(Refusal(Code::NO_PERMISSION, "only the broker writes to this topic"));
        }
        let config = self.topic(topic).or_else(|| self.inherit(send));
        let config = config.or_else(|| topic.starts_with(RETRY_PREFIX).then(|| TopicConfig::with_queues(1)));
        let config = self.topic_or(topic, config.ok_or(UNKNOWN_TOPIC)?);
        if *id >= config.read_queues.max(config.write_queues) && !self.is(AcceptsAnyQueue) {
            return Err(Refusal(Code::INVALID_PARAMETER, "the topic has no such queue"));
        }
        match config.write_queues {
            _ if *id >= 0 => Ok(*id),
            queues @ 1.. => Ok(out.below(queues)),
            _ => Err(Refusal(Code::SYSTEM_ERROR, "the topic has no writable queue")),
        }
    }

    fn inherit(&mut self, send: &SendMessage) -> Option<TopicConfig> {
        let model = self.topics.get_mut(&send.default_topic)?;
        if send.default_topic == DEFAULT_TOPIC && !self.settings.auto_create_topics {
            model.perm = Perm::READ_WRITE;
        }
        let queues = send.default_queues.min(model.write_queues).max(0);
        let perm = Perm(model.perm.0 & !Perm::INHERIT.0);
        model.perm.has(Perm::INHERIT).then_some(TopicConfig { perm, ..TopicConfig::with_queues(queues) })
    }

    fn send_one(
        &mut self,
        out: &mut Outside,
        caller: Caller,
        mut message: Message,
        send: &SendMessage,
    ) -> Result<Receipt, Refusal> {
        let queue_id = message.queue.id;
        self.stamp(&mut message);
        if let Some(group) = send.queue.topic.strip_prefix(RETRY_PREFIX) {
            self.spoil(&mut message);
            if self.is_exhausted(caller, send, group, out.now())? {
                if self.is(WritesBothTopics) {
                    self.put(out, message.clone(), caller.cause())?;
                }
                self.dead_letter(&mut message, group, -1);
            }
        } else if self.is(RedirectsAnyTopic) && self.is_exhausted(caller, send, &send.producer_group, out.now())? {
            self.dead_letter(&mut message, &send.producer_group, -1);
        }
        let in_transaction =
            message.properties.get(property::TRAN_MSG).is_some_and(|on| on.eq_ignore_ascii_case("true"));
        if in_transaction && !(message.reconsume_times > 0 && delay_level(&message)? > 0) {
            // It stays here for good, since nothing ends a transaction.
            remember_destination(&mut message, HALF_TOPIC, 0);
            message.sys_flag &= !sys_flag::TRANSACTION;
        }
        let twin = self.is(Deduplicates).then(|| self.twin_of(&message)).flatten();
        let stored = twin.map_or_else(|| self.put(out, message, caller.cause()), Ok)?;
        let unique_key = stored.unique_key().map(Name::from);
        Ok(Receipt { offset_id: stored.offset_id(), queue_id, queue_offset: stored.queue_offset, unique_key })
    }

    fn is_exhausted(&mut self, caller: Caller, send: &SendMessage, group: &str, now: Time) -> Result<bool, Refusal> {
        let config = self.group(if self.is(UsesProducerGroup) { &send.producer_group } else { group })?;
        let (count, maximum) =
            (send.reconsume_times.unwrap_or(0), self.maximum(caller, send.max_reconsume_times, config));
        let used_up = if self.is(RedirectsAtMaximum) { count >= maximum } else { count > maximum };
        Ok(used_up || self.holds_a_lock(group, now) && !self.habits.counts_only && !self.is(IgnoresLocks))
    }

    fn maximum(&self, caller: Caller, asked: Option<i32>, group: GroupConfig) -> i32 {
        let asked = asked.filter(|_| caller.version >= FIRST_VERSION_WITH_MAXIMUM && !self.is(GroupMaximumWins));
        asked.unwrap_or(if self.is(AbsentMaximumIsZero) { 0 } else { group.retry_max_times })
    }

    /// Sends and send-backs write "no delay" as different levels.
    fn dead_letter(&mut self, message: &mut Message, group: &str, no_delay: i32) {
        let perm = if self.is(WriteOnlyDlq) { Perm::WRITE } else { Perm::READ_WRITE };
        message.queue.topic = dlq_topic(group);
        self.topic_or(&message.queue.topic, TopicConfig { perm, ..TopicConfig::with_queues(1) });
        if !self.is(DlqKeepsQueueId) {
            message.queue.id = 0;
        }
        if !self.is(DelaysDeadLetters) {
            message.properties.set(property::DELAY, no_delay.to_smolstr());
        }
    }

    fn send_batch(
        &mut self,
        out: &mut Outside,
        caller: Caller,
        mut header: Message,
        items: &[BatchItem],
    ) -> Result<Receipt, Refusal> {
        let is_retry = header.queue.topic.starts_with(RETRY_PREFIX);
        if !is_retry {
            self.schedule(&mut header)?;
        }
        if is_retry || header.queue.topic == SCHEDULE_TOPIC || header.sys_flag & sys_flag::TRANSACTION != 0 {
            return Err(Refusal(Code::ILLEGAL_MESSAGE, "a batch cannot be a retry, delayed or in a transaction"));
        }
        if items.iter().map(item_size).sum::<usize>() > MAX_BODY {
            return Err(Refusal(Code::SYSTEM_ERROR, "the batch is over 4 MiB"));
        }
        items.iter().try_for_each(|item| check_size(&item.body, &item.properties))?;
        self.check_room()?;
        let queue_offset = self.log.queue(&key(&header.queue)).max();
        let ids = items.iter().cloned().map(|BatchItem { flag, body, properties }| {
            self.append(out, Message { flag, body, properties, ..header.clone() }, caller.cause()).offset_id()
        });
        let offset_id = ids.collect::<Vec<_>>().join(",").into();
        Ok(Receipt {
            offset_id,
            queue_id: header.queue.id,
            queue_offset,
            unique_key: header.unique_key().map(Name::from),
        })
    }

    pub(super) fn send_back(&mut self, out: &mut Outside, caller: Caller, back: &SendBack) -> Result<(), Refusal> {
        let group = self.group(&back.group)?;
        if !self.settings.perm.has(Perm::WRITE) {
            return Err(Refusal(Code::NO_PERMISSION, "the broker is not writable"));
        }
        if group.retry_queues <= 0 {
            return Ok(());
        }
        let topic = retry_topic(&back.group);
        if !self.topic_or(&topic, TopicConfig::with_queues(group.retry_queues)).perm.has(Perm::WRITE) {
            return Err(Refusal(Code::NO_PERMISSION, "the retry topic is not writable"));
        }
        let original = self.log.at(back.physical_offset);
        let original = original.ok_or(Refusal(Code::SYSTEM_ERROR, "no message lies at this offset"))?;
        let count = original.reconsume_times;
        let queue_id =
            if self.habits.retries_in_last_queue { group.retry_queues - 1 } else { out.below(group.retry_queues) };
        let mut copy = self.retry_copy(original, topic, queue_id, back.delay_level);

        let maximum = self.maximum(caller, back.max_reconsume_times, group);
        let used_up = if self.is(SendBackRedirectsLate) { count > maximum } else { count >= maximum };
        let given_up = back.delay_level < 0 && !self.is(IgnoresNegativeLevel);
        if used_up || given_up || self.is(SendBackHeedsLocks) && self.holds_a_lock(&back.group, out.now()) {
            back.origin_topic.as_ref().ok_or(Refusal(Code::SYSTEM_ERROR, "originTopic is missing"))?;
            self.dead_letter(&mut copy, &back.group, 0);
        }
        if copy.body.is_empty() {
            return Err(NO_BODY);
        }
        if !(self.is(Deduplicates) && self.twin_of(&copy).is_some()) {
            self.put(out, copy, caller.cause()).map_err(|Refusal(_, why)| Refusal(Code::SYSTEM_ERROR, why))?;
        }
        Ok(())
    }

    fn retry_copy(&self, original: &Message, topic: Name, queue_id: i32, level: i32) -> Message {
        let count = original.reconsume_times;
        let mut properties = original.properties.clone();
        if properties.get(property::RETRY_TOPIC).is_none() || self.is(OverwritesRetryTopic) {
            properties.set(property::RETRY_TOPIC, original.queue.topic.clone());
        }
        let origin = properties.get(property::ORIGIN_MESSAGE_ID);
        if origin.is_none_or(|id| id.trim().is_empty()) || self.is(OverwritesOriginId) {
            let key = original.unique_key().filter(|_| self.habits.origin_is_unique_key);
            properties.set(property::ORIGIN_MESSAGE_ID, key.map_or_else(|| original.offset_id(), Name::from));
        }
        let level = if level == 0 { FIRST_RETRY_LEVEL.wrapping_add(count) } else { level };
        properties.set(property::DELAY, level.to_smolstr());
        properties.set(property::WAIT, "false");
        Message {
            queue: Queue::new(topic, self.node.family(), queue_id),
            store_host: self.address,
            reconsume_times: if self.is(SendBackKeepsCount) { count } else { count.wrapping_add(1) },
            properties,
            ..original.clone()
        }
    }

    /// What the mutants that damage a sent copy do to it.
    fn spoil(&self, message: &mut Message) {
        match self.mutant {
            Some(RaisesSendCount) => message.reconsume_times = message.reconsume_times.wrapping_add(1),
            Some(DropsFlag) => message.flag = 0,
            Some(DropsCompressionBits) => message.sys_flag &= !(sys_flag::COMPRESSED | sys_flag::COMPRESSION_TYPE),
            _ => {}
        }
    }
}
