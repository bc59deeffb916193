//! A small async orderly consumer, for a group with one member and a topic with one queue, and its adapter.

use std::collections::VecDeque;
use std::error::Error;
use std::sync::Arc;
use std::time::Duration;

use lockstride::models::rocketmq::adapter::{self, Consume, Delivery, Hello, Outcome, PROTOCOL, Start};
use lockstride::models::rocketmq::{
    Consumer, Frame, Heartbeat, Locking, MASTER_ID, Message, Name, Pull, Queue, Reply, Request, StartFrom, property,
};
use lockstride::rocketmq::tags;

use crate::connection::Connection;
use crate::runtime::{Exit, Harness, sleep, timeout};

const PAUSE: Duration = Duration::from_secs(1);
const PATIENCE: Duration = Duration::from_secs(10);

type Result<T> = std::result::Result<T, Box<dyn Error>>;

/// With `planted_bug`, the consumer tells a new master the offset that it has pulled up to, not consumed up to.
pub async fn adapter(harness: Harness, planted_bug: bool) -> Exit {
    let hello = harness.request().await?;
    hello.answer(&Hello { protocol: PROTOCOL, version: "1".into(), lacks: [].into() });
    let request = harness.request().await?;
    let start: Start = request.params()?;
    request.answer(&());

    let mut consumer = OrderlyConsumer { harness, start, planted_bug, buffer: VecDeque::new(), next_offset: None };
    loop {
        consumer.follow_master().await.ok();
        sleep(PAUSE).await;
    }
}

struct OrderlyConsumer {
    harness: Harness,
    start: Start,
    planted_bug: bool,
    /// Pulled and not yet consumed, each with the number of its failed calls.
    buffer: VecDeque<(Arc<Message>, i32)>,
    /// Where the next pull begins.
    next_offset: Option<i64>,
}

impl OrderlyConsumer {
    /// Consumes from the present master until anything goes wrong.
    async fn follow_master(&mut self) -> Result<()> {
        let (mut master, queue) = self.find_master().await?;
        let (client, group) = (Name::from(format!("example@{}", self.start.instance)), self.start.group.clone());
        ask(&mut master, self.heartbeat(&client)).await?;
        // A promoted slave may not have the group's latest offset.
        let mut to_commit = if self.planted_bug { self.next_offset } else { self.consumed_up_to() };
        loop {
            let lock = Locking { client: client.clone(), group: group.clone(), queues: [queue.clone()].into() };
            if !matches!(ask(&mut master, Request::Lock(lock)).await?, Reply::Locked(held) if held.contains(&queue)) {
                return Err("the lock was refused".into());
            }
            if let Some(offset) = to_commit.take() {
                ask(&mut master, Request::Commit { group: group.clone(), queue: queue.clone(), offset }).await?;
            } else if self.buffer.is_empty() {
                self.pull(&mut master, &queue).await?;
            } else if self.consume_first().await? {
                to_commit = self.consumed_up_to();
            }
        }
    }

    fn consumed_up_to(&self) -> Option<i64> {
        self.buffer.front().map(|(message, _)| message.queue_offset).or(self.next_offset)
    }

    async fn find_master(&self) -> Result<(Connection, Queue)> {
        let mut name_server = Connection::open(self.start.name_server.parse()?, Name::default()).await?;
        let topic = self.start.topic.clone();
        let Reply::Route(route) = ask(&mut name_server, Request::Route { topic: topic.clone() }).await? else {
            return Err("the topic has no route".into());
        };
        let (name, broker) = route.brokers.first_key_value().ok_or("the route has no broker")?;
        let master = broker.addresses.get(&MASTER_ID).ok_or("the broker has no master")?;
        Ok((Connection::open(*master, name.clone()).await?, Queue::new(topic, name.clone(), 0)))
    }

    fn heartbeat(&self, client: &Name) -> Request {
        let consumer = Consumer {
            group: self.start.group.clone(),
            push: true,
            broadcasting: false,
            start_from: StartFrom::First,
            subscriptions: vec![tags::subscription(&self.start.topic, tags::ALL, 0)],
        };
        Request::Heartbeat(
            Heartbeat { client: client.clone(), producer_groups: vec![], consumers: vec![consumer] }.into(),
        )
    }

    async fn pull(&mut self, master: &mut Connection, queue: &Queue) -> Result<()> {
        let (group, queue) = (self.start.group.clone(), queue.clone());
        if self.next_offset.is_none()
            && let query = (Request::QueryOffset { group: group.clone(), queue: queue.clone(), zero_if_missing: true })
            && let Reply::Offset(stored) = ask(master, query).await?
        {
            self.next_offset = Some(stored);
        }
        let pull = Pull {
            group,
            queue,
            offset: self.next_offset.ok_or("the stored offset is unknown")?,
            max_messages: 32,
            max_bytes: None,
            commit: None,
            hold_ms: Some(PAUSE.as_millis() as i64),
            expression: Some(tags::ALL.into()),
            subscription_version: 0,
        };
        let Reply::Pulled(pulled) = ask(master, Request::Pull(pull)).await? else {
            return Err("the pull failed".into());
        };
        self.buffer.extend(pulled.messages.iter().map(|message| (message.clone(), 0)));
        self.next_offset = Some(pulled.next_offset);
        Ok(())
    }

    /// Calls the listener, and tells whether the call succeeded.
    async fn consume_first(&mut self) -> Result<bool> {
        let Some((message, failures)) = self.buffer.front_mut() else { return Ok(false) };
        let call = Consume { messages: vec![delivery(message, *failures)] };
        let reply: adapter::Reply = self.harness.call("consume", &call).await?;
        if reply.outcome == Outcome::Success {
            return Ok(self.buffer.pop_front().is_some());
        }
        *failures += 1;
        sleep(PAUSE).await;
        Ok(false)
    }
}

/// One request at a time, so each can have the same id.
async fn ask(server: &mut Connection, request: Request) -> Result<Reply> {
    server.send(&Frame::request(1, request)).await?;
    loop {
        if let Frame::Answer { answer, .. } = timeout(PATIENCE, server.receive()).await?? {
            return Ok(answer.reply);
        }
    }
}

fn delivery(message: &Message, failures: i32) -> Delivery {
    let text = |name| message.properties.get(name).unwrap_or_default().into();
    Delivery {
        topic: message.queue.topic.clone(),
        queue_topic: message.queue.topic.clone(),
        broker: message.queue.broker.clone(),
        queue_id: message.queue.id,
        offset: message.queue_offset,
        id: text(property::UNIQ_KEY),
        counter: message.reconsume_times + failures,
        delivery_attempt: Some(message.reconsume_times + 1),
        body: message.body.clone(),
        flag: message.flag,
        tags: text(property::TAGS),
        keys: text(property::KEYS),
        properties: message.properties.iter().map(|(name, value)| (name.into(), value.into())).collect(),
    }
}
