//! The bodies of requests: heartbeats, locks, groups and settings.

use lockstride_models::rocketmq::{
    Consumer, GroupConfig, Heartbeat, Locking, Name, Properties, Queue, Request, StartFrom, Subscription,
};
use serde::{Deserialize, Serialize};
use serde_json::json;

use super::WireError;
use super::json::{self, Scalar};

const PUSH: &str = "CONSUME_PASSIVELY";
const BROADCASTING: &str = "BROADCASTING";
const STARTS: [(&str, StartFrom); 3] = [
    ("CONSUME_FROM_LAST_OFFSET", StartFrom::Last),
    ("CONSUME_FROM_FIRST_OFFSET", StartFrom::First),
    ("CONSUME_FROM_TIMESTAMP", StartFrom::Timestamp),
];

/// A set as a list in a fixed order. Clients write theirs in hash order.
pub fn sorted<T: Ord>(items: impl IntoIterator<Item = T>) -> Vec<T> {
    let mut items: Vec<T> = items.into_iter().collect();
    items.sort();
    items.dedup();
    items
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct HeartbeatBody {
    #[serde(rename = "clientID", alias = "clientId")]
    client: Name,
    #[serde(default, deserialize_with = "json::list")]
    producer_data_set: Vec<GroupBody>,
    #[serde(default, deserialize_with = "json::list")]
    consumer_data_set: Vec<ConsumerBody>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct ConsumerBody {
    group_name: Name,
    consume_type: Option<Scalar>,
    message_model: Option<Scalar>,
    consume_from_where: Option<Scalar>,
    #[serde(default, deserialize_with = "json::list")]
    subscription_data_set: Vec<SubscriptionBody>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct SubscriptionBody {
    topic: Name,
    sub_string: Option<Name>,
    expression_type: Option<Name>,
    #[serde(default, deserialize_with = "json::list")]
    tags_set: Vec<Name>,
    #[serde(default, deserialize_with = "json::list")]
    code_set: Vec<Scalar>,
    #[serde(default)]
    sub_version: i64,
}

pub fn read_heartbeat(body: &[u8]) -> Result<Heartbeat, WireError> {
    let is = |value: &Option<Scalar>, name| value.as_ref().is_some_and(|value| value.0.eq_ignore_ascii_case(name));
    let subscription = |body: SubscriptionBody| Subscription {
        topic: body.topic,
        expression: body.sub_string.unwrap_or_default(),
        sql: body.expression_type.is_some_and(|kind| !kind.is_empty() && kind != "TAG"),
        tags: sorted(body.tags_set),
        tag_hashes: sorted(body.code_set.iter().filter_map(|hash| hash.0.parse().ok())),
        version: body.sub_version,
    };
    let consumer = |body: ConsumerBody| Consumer {
        push: is(&body.consume_type, PUSH),
        broadcasting: is(&body.message_model, BROADCASTING),
        start_from: STARTS.iter().find(|(name, _)| is(&body.consume_from_where, name)).unwrap_or(&STARTS[0]).1,
        subscriptions: sorted(body.subscription_data_set.into_iter().map(subscription)),
        group: body.group_name,
    };
    let body: HeartbeatBody = json::read(body)?;
    Ok(Heartbeat {
        client: body.client,
        producer_groups: sorted(body.producer_data_set.into_iter().map(|producer| producer.group_name)),
        consumers: sorted(body.consumer_data_set.into_iter().map(consumer)),
    })
}

pub fn write_heartbeat(heartbeat: &Heartbeat) -> Vec<u8> {
    let subscription = |subscription: &Subscription| {
        json!({
            "topic": subscription.topic,
            "subString": subscription.expression,
            "expressionType": if subscription.sql { "SQL92" } else { "TAG" },
            "tagsSet": subscription.tags,
            "codeSet": subscription.tag_hashes,
            "subVersion": subscription.version,
            "classFilterMode": false,
        })
    };
    let consumer = |consumer: &Consumer| {
        json!({
            "groupName": consumer.group,
            "consumeType": if consumer.push { PUSH } else { "CONSUME_ACTIVELY" },
            "messageModel": if consumer.broadcasting { BROADCASTING } else { "CLUSTERING" },
            "consumeFromWhere": STARTS.iter().find(|(_, start)| *start == consumer.start_from).map(|(name, _)| name),
            "unitMode": false,
            "subscriptionDataSet": Vec::from_iter(consumer.subscriptions.iter().map(subscription)),
        })
    };
    json::write(&json!({
        "clientID": heartbeat.client,
        "producerDataSet": Vec::from_iter(heartbeat.producer_groups.iter().map(|group| json!({ "groupName": group }))),
        "consumerDataSet": Vec::from_iter(heartbeat.consumers.iter().map(consumer)),
    }))
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct QueueBody {
    broker_name: Name,
    queue_id: i32,
    topic: Name,
}

pub fn read_queues(queues: Vec<QueueBody>) -> Vec<Queue> {
    sorted(queues.into_iter().map(|queue| Queue::new(queue.topic, queue.broker_name, queue.queue_id)))
}

pub fn write_queues(queues: &[Queue]) -> Vec<QueueBody> {
    let body = |Queue { topic, broker, id }| QueueBody { broker_name: broker, queue_id: id, topic };
    queues.iter().cloned().map(body).collect()
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
struct LockingBody {
    client_id: Name,
    consumer_group: Name,
    #[serde(default, deserialize_with = "json::list")]
    mq_set: Vec<QueueBody>,
}

pub fn read_locking(body: &[u8]) -> Result<Locking, WireError> {
    let body: LockingBody = json::read(body)?;
    Ok(Locking { client: body.client_id, group: body.consumer_group, queues: read_queues(body.mq_set).into() })
}

pub fn write_locking(locking: &Locking) -> Vec<u8> {
    let Locking { client, group, queues } = locking.clone();
    json::write(&LockingBody { client_id: client, consumer_group: group, mq_set: write_queues(&queues) })
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
struct GroupBody {
    group_name: Name,
    retry_max_times: Option<i32>,
    retry_queue_nums: Option<i32>,
    consume_enable: Option<bool>,
}

pub fn read_group(body: &[u8]) -> Result<Request, WireError> {
    let (body, default) = (json::read::<GroupBody>(body)?, GroupConfig::default());
    let config = GroupConfig {
        retry_max_times: body.retry_max_times.unwrap_or(default.retry_max_times),
        retry_queues: body.retry_queue_nums.unwrap_or(default.retry_queues),
        may_consume: body.consume_enable.unwrap_or(default.may_consume),
    };
    Ok(Request::UpdateGroup { group: body.group_name, config })
}

pub fn write_group(group: &Name, config: &GroupConfig) -> Vec<u8> {
    json::write(&GroupBody {
        group_name: group.clone(),
        retry_max_times: Some(config.retry_max_times),
        retry_queue_nums: Some(config.retry_queues),
        consume_enable: Some(config.may_consume),
    })
}

/// One `name=value` on each line.
pub fn read_settings(body: &[u8]) -> Properties {
    let text = String::from_utf8_lossy(body);
    text.lines().filter_map(|line| line.split_once('=')).map(|(name, value)| (name.trim(), value.trim())).collect()
}

pub fn write_settings(settings: &Properties) -> String {
    settings.iter().flat_map(|(name, value)| [name, "=", value, "\n"]).collect()
}
