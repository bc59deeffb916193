//! The requests that the probe and its observer make.

use std::sync::Arc;

use lockstride_models::rocketmq::{
    self, BatchItem, Consumer, DEFAULT_TOPIC, Heartbeat, Locking, Message, Name, Perm, Properties, Pull, Queue,
    Request, SendMessage, StartFrom, property, retry_topic, sys_flag,
};
use smol_str::{ToSmolStr, format_smolstr};

use super::op::{Member, Send, SendBack};
use crate::tags;

/// Not a consumer group, so a broker that looks up the wrong one finds the defaults.
pub const PRODUCER_GROUP: &str = "producer";
const FIRST_BORN_TIME: i64 = 1_700_000_000_000;
const BEYOND_THE_LOG: i64 = 1 << 40;

pub fn key_of(message: u16) -> Name {
    format_smolstr!("m{message}")
}

pub fn body_of(message: u16) -> Vec<u8> {
    // No text, so that a broker that decodes or unpacks it is found out.
    [&[0xFF, 0x00], &message.to_be_bytes()[..]].concat()
}

pub fn send(op: &Send, broker: &str) -> SendMessage {
    let mut properties: Properties = [(property::TAGS, "tag"), ("colour", "blue")].into_iter().collect();
    if op.keyed {
        properties.set(property::UNIQ_KEY, key_of(op.message));
    }
    if let Some(level) = op.level {
        properties.set(property::DELAY, level.to_smolstr());
    }
    op.properties.iter().for_each(|(name, value)| properties.set(name.clone(), value.clone()));
    let mut body = body_of(op.message).into();
    let item = |body| vec![BatchItem { flag: op.flag, body, properties: properties.clone() }];
    let batch = op.batch.then(|| item(std::mem::take(&mut body)));
    SendMessage {
        producer_group: PRODUCER_GROUP.into(),
        queue: Queue::new(op.topic.clone().unwrap_or_else(|| retry_topic(&op.group)), broker, op.queue),
        default_topic: DEFAULT_TOPIC.into(),
        default_queues: op.default_queues,
        flag: op.flag,
        sys_flag: if op.compressed { sys_flag::COMPRESSED | sys_flag::ZLIB } else { 0 },
        born_time: FIRST_BORN_TIME + i64::from(op.message),
        reconsume_times: op.count,
        max_reconsume_times: op.max,
        properties,
        body,
        batch,
    }
}

pub fn send_back(op: &SendBack, original: Option<&Message>) -> rocketmq::SendBack {
    rocketmq::SendBack {
        group: op.group.clone(),
        physical_offset: original.map_or(BEYOND_THE_LOG, |original| original.physical_offset),
        delay_level: op.level,
        max_reconsume_times: op.max,
        // Neither is the truth, so a broker that stores them is found out.
        origin_topic: op.origin_topic.then(|| "Elsewhere".into()),
        origin_id: Some("another-id".into()),
    }
}

pub fn locking(member: &Member, broker: &str) -> Locking {
    let queues = [Queue::new(member.topic.clone(), broker, member.queue)].into();
    Locking { client: member.client.clone(), group: member.group.clone(), queues }
}

pub fn heartbeat(member: &Member) -> Request {
    let consumer = Consumer {
        group: member.group.clone(),
        push: true,
        broadcasting: false,
        start_from: StartFrom::First,
        subscriptions: vec![tags::subscription(&member.topic, tags::ALL, 1)],
    };
    let heartbeat = Heartbeat { client: member.client.clone(), producer_groups: vec![], consumers: vec![consumer] };
    Request::Heartbeat(Arc::new(heartbeat))
}

/// It brings its own subscription, so it needs no heartbeat.
pub fn pull(group: &str, queue: Queue, offset: i64) -> Request {
    Request::Pull(Pull {
        group: group.into(),
        queue,
        offset,
        max_messages: 32,
        max_bytes: None,
        commit: None,
        hold_ms: None,
        expression: Some(tags::ALL.into()),
        subscription_version: 0,
    })
}

pub fn query_offset(group: &Name, queue: Queue) -> Request {
    Request::QueryOffset { group: group.clone(), queue, zero_if_missing: false }
}

pub fn set_permission(perm: Perm) -> Request {
    Request::UpdateSettings { settings: [("brokerPermission", perm.0.to_smolstr())].into_iter().collect() }
}
