//! Ordinary requests, for tests to vary. Unless said otherwise they are about queue `T/a/0` and group `g`.

use std::sync::Arc;

use lockstride_models::rocketmq::{
    Answer, Consumer, DEFAULT_TOPIC, Heartbeat, Locking, Message, Properties, Pull, Queue, Reply, Request, SendMessage,
    StartFrom, Subscription,
};

pub fn queue(topic: &str) -> Queue {
    Queue::new(topic, "a", 0)
}

pub fn message(topic: &str, properties: &[(&str, &str)]) -> SendMessage {
    SendMessage {
        producer_group: "p".into(),
        queue: queue(topic),
        default_topic: DEFAULT_TOPIC.into(),
        default_queues: 4,
        flag: 0,
        sys_flag: 0,
        born_time: 1_700_000_000_000,
        reconsume_times: None,
        max_reconsume_times: None,
        properties: Properties::from_iter(properties.iter().copied()),
        body: "m".into(),
        batch: None,
    }
}

pub fn send(properties: &[(&str, &str)]) -> Request {
    Request::Send(Arc::new(message("T", properties)))
}

/// It is not held, and needs no heartbeat.
pub fn pull(topic: &str, offset: i64) -> Pull {
    Pull {
        group: "g".into(),
        queue: queue(topic),
        offset,
        max_messages: 32,
        max_bytes: None,
        commit: None,
        hold_ms: None,
        expression: Some("*".into()),
        subscription_version: 0,
    }
}

pub fn commit(offset: i64) -> Request {
    Request::Pull(Pull { commit: Some(offset), ..pull("T", 0) })
}

pub fn query_offset() -> Request {
    Request::QueryOffset { group: "g".into(), queue: queue("T"), zero_if_missing: false }
}

pub fn lock(client: &str) -> Request {
    Request::Lock(Locking { client: client.into(), group: "g".into(), queues: [queue("T")].into() })
}

pub fn consumer(group: &str, subscriptions: Vec<Subscription>) -> Consumer {
    Consumer { group: group.into(), push: true, broadcasting: false, start_from: StartFrom::First, subscriptions }
}

pub fn heartbeat(client: &str, consumers: Vec<Consumer>) -> Request {
    Request::Heartbeat(Arc::new(Heartbeat { client: client.into(), producer_groups: vec!["p".into()], consumers }))
}

pub fn is_granted(answer: Answer) -> bool {
    answer.reply == Reply::Locked([queue("T")].into())
}

pub fn messages(answer: &Answer) -> &[Arc<Message>] {
    match &answer.reply {
        Reply::Pulled(pulled) => &pulled.messages,
        _ => &[],
    }
}
