//! Calls to the listener.

use std::io::Read;

use bytes::Bytes;
use flate2::read::ZlibDecoder;
use lockstride_models::rocketmq::adapter::{Callback, Consume, Delivery, Reply};
use lockstride_models::rocketmq::{Message, Name, property, sys_flag};

use super::tenure::{Held, TenureId};
use super::{Client, ClientMutant, Report};

pub struct Call {
    tenure: TenureId,
    batch: Vec<Held>,
}

pub fn id_of(message: &Message) -> Name {
    message.unique_key().map_or_else(|| message.offset_id(), Name::from)
}

/// The body as its producer wrote it or, if that cannot be had, as stored.
pub fn plain_body(message: &Message) -> Bytes {
    let mut plain = vec![];
    let compressed = message.sys_flag & sys_flag::COMPRESSED != 0;
    if compressed && ZlibDecoder::new(&message.body[..]).read_to_end(&mut plain).is_ok() {
        plain.into()
    } else {
        message.body.clone()
    }
}

impl Client {
    pub(super) fn batch_size(&self) -> usize {
        self.options.batch.min(self.habits.most_in_a_call)
    }

    /// Begins a piece of work, which lasts until [`Client::end_work`].
    pub(super) fn call(&mut self, id: TenureId, batch: Vec<Held>) {
        self.working += 1;
        self.tenures.entry(id).and_modify(|tenure| tenure.working += 1);
        let messages = batch.iter().map(|held| self.delivery(held)).collect();
        let number = self.next_serial();
        self.reports.push(Report::Callback(Some(number), Callback::Consume(Consume { messages })));
        self.calls.insert(number, Call { tenure: id, batch });
    }

    pub(super) fn end_call(&mut self, number: u64, reply: Reply) {
        let Some(Call { tenure, mut batch }) = self.calls.remove(&number) else { return };
        let counter = reply.counter.filter(|_| !self.habits.ignores_set_counter);
        batch.iter_mut().for_each(|held| held.counter = counter.unwrap_or(held.counter));
        if self.options.orderly {
            self.end_orderly_call(tenure, batch, reply);
        } else {
            self.end_concurrent_call(tenure, batch, reply);
        }
    }

    pub(super) fn end_work(&mut self, id: TenureId) {
        if self.habits.commits_after_each_call {
            self.commit(id);
        }
        self.working -= 1;
        let awaited = self.tenures.get_mut(&id).and_then(|tenure| {
            tenure.working -= 1;
            tenure.awaited.take()
        });
        if let Some(rebalance) = awaited.and_then(|timer| self.timers.cancel(timer)) {
            rebalance(self, ());
        }
        self.unpark_pull(id);
        self.close_if_drained();
    }

    pub(super) fn interrupt_calls(&mut self) {
        let firsts = self.calls.values().filter_map(|call| call.batch.first());
        self.reports
            .extend(firsts.map(|held| Report::Callback(None, Callback::Interrupted { id: id_of(&held.stored) })));
    }

    /// The topic that the listener is shown.
    pub(super) fn shown_topic(&self, message: &Message) -> Name {
        let retried = message.queue.topic == self.options.retry_topic && !self.is(ClientMutant::ShowsRetryTopic);
        let original = message.properties.get(property::RETRY_TOPIC).filter(|_| retried);
        original.map_or_else(|| message.queue.topic.clone(), Name::from)
    }

    fn delivery(&self, Held { stored, body, counter }: &Held) -> Delivery {
        let text = |name| stored.properties.get(name).unwrap_or_default().into();
        let earlier_attempts =
            if self.is(ClientMutant::AttemptFollowsCounter) { *counter } else { stored.reconsume_times };
        Delivery {
            topic: self.shown_topic(stored),
            queue_topic: stored.queue.topic.clone(),
            broker: stored.queue.broker.clone(),
            queue_id: stored.queue.id,
            offset: stored.queue_offset,
            id: id_of(stored),
            counter: *counter,
            delivery_attempt: Some(earlier_attempts.saturating_add(1)),
            body: if self.is(ClientMutant::KeepsBodyCompressed) { stored.body.clone() } else { body.clone() },
            flag: stored.flag,
            tags: text(property::TAGS),
            keys: text(property::KEYS),
            properties: stored.properties.clone().into(),
        }
    }
}
