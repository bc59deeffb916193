//! Between typed requests and their codes and header fields.

use std::sync::Arc;

use bytes::Bytes;
use lockstride_models::rocketmq::{
    DEFAULT_TOPIC, Kind, Name, Perm, Pull, Queue, Request, SendBack, SendMessage, TopicConfig,
};
use smol_str::ToSmolStr;

use super::command::Command;
use super::{Edge, WireError, json, record, request_body};

const SEND_LONG_NAMES: i32 = 10;
const SEND_BATCH: i32 = 320;

/// Every code that has a typed form. Of several for one kind, we write the first.
const CODES: [(i32, Kind); 25] = [
    (105, Kind::Route),
    (34, Kind::Heartbeat),
    (35, Kind::Unregister),
    (38, Kind::Members),
    (41, Kind::Lock),
    (42, Kind::Unlock),
    (14, Kind::QueryOffset),
    (15, Kind::Commit),
    (30, Kind::MaxOffset),
    (31, Kind::MinOffset),
    (29, Kind::OffsetByTime),
    (11, Kind::Pull),
    (361, Kind::Pull),
    (310, Kind::Send),
    (SEND_LONG_NAMES, Kind::Send),
    (SEND_BATCH, Kind::Send),
    (36, Kind::SendBack),
    (40, Kind::MembersChanged),
    (106, Kind::Brokers),
    (17, Kind::UpdateTopic),
    (351, Kind::ReadTopic),
    (200, Kind::UpdateGroup),
    (25, Kind::UpdateSettings),
    (43, Kind::AllOffsets),
    (1006, Kind::Replicas),
];

const PULL_COMMIT: i32 = 1;
const PULL_HOLD: i32 = 2;
const PULL_EXPRESSION: i32 = 4;

pub fn read(command: Command, edge: &Edge) -> Request {
    let code = command.code;
    let kind = CODES.iter().find(|(known, _)| *known == code).map_or(Kind::Unknown, |(_, kind)| *kind);
    read_fields(kind, &command, edge).unwrap_or_else(|error| Request::Malformed {
        kind,
        code,
        reason: error.to_smolstr(),
        raw: Arc::new(command.raw),
    })
}

fn read_fields(kind: Kind, command: &Command, edge: &Edge) -> Result<Request, WireError> {
    let topic = || command.field("topic");
    let group = || command.field("consumerGroup");
    let queue =
        || Ok::<_, WireError>(Queue { topic: topic()?, broker: edge.broker.clone(), id: command.field("queueId")? });
    let body = &command.raw.body;
    Ok(match kind {
        Kind::Route => Request::Route { topic: topic()? },
        Kind::Heartbeat => Request::Heartbeat(Arc::new(request_body::read_heartbeat(body)?)),
        Kind::Unregister => {
            // The Go client writes the group that it does not mean as an empty string.
            let named = |field| command.optional::<Name>(field).filter(|group| !group.is_empty());
            let client = command.field("clientID")?;
            Request::Unregister {
                client,
                producer_group: named("producerGroup"),
                consumer_group: named("consumerGroup"),
            }
        }
        Kind::Members => Request::Members { group: group()? },
        Kind::Lock => Request::Lock(request_body::read_locking(body)?),
        Kind::Unlock => Request::Unlock(request_body::read_locking(body)?),
        Kind::QueryOffset => {
            let zero_if_missing = command.switch("setZeroIfNotFound").unwrap_or(true);
            Request::QueryOffset { group: group()?, queue: queue()?, zero_if_missing }
        }
        Kind::Commit => Request::Commit { group: group()?, queue: queue()?, offset: command.field("commitOffset")? },
        Kind::MaxOffset => Request::MaxOffset { queue: queue()? },
        Kind::MinOffset => Request::MinOffset { queue: queue()? },
        Kind::OffsetByTime => Request::OffsetByTime { queue: queue()?, time: command.field("timestamp")? },
        Kind::Pull => Request::Pull(read_pull(command, group()?, queue()?)?),
        Kind::Send => Request::Send(Arc::new(read_send(command, edge)?)),
        Kind::SendBack => Request::SendBack(SendBack {
            group: command.field("group")?,
            physical_offset: command.field("offset")?,
            delay_level: command.field("delayLevel")?,
            max_reconsume_times: command.optional("maxReconsumeTimes"),
            origin_topic: command.optional("originTopic"),
            origin_id: command.optional("originMsgId"),
        }),
        Kind::MembersChanged => Request::MembersChanged { group: group()? },
        Kind::Brokers => Request::Brokers,
        Kind::UpdateTopic => {
            let (read_queues, write_queues) = (command.field("readQueueNums")?, command.field("writeQueueNums")?);
            let config = TopicConfig { read_queues, write_queues, perm: Perm(command.field("perm")?) };
            Request::UpdateTopic { topic: topic()?, config }
        }
        Kind::ReadTopic => Request::ReadTopic { topic: topic()? },
        Kind::UpdateGroup => request_body::read_group(body)?,
        Kind::UpdateSettings => Request::UpdateSettings { settings: request_body::read_settings(body) },
        Kind::AllOffsets => Request::AllOffsets,
        Kind::Replicas => Request::Replicas { brokers: json::read(body)? },
        Kind::Unknown | Kind::Replication => {
            Request::Unknown { code: command.code, raw: Arc::new(command.raw.clone()) }
        }
    })
}

fn read_pull(command: &Command, group: Name, queue: Queue) -> Result<Pull, WireError> {
    let flags: i32 = command.field("sysFlag")?;
    let if_set = |bit, field| (flags & bit != 0).then(|| command.field(field)).transpose();
    let own_expression = flags & PULL_EXPRESSION != 0;
    if own_expression && command.optional::<Name>("expressionType").is_some_and(|kind| kind != "TAG") {
        return Err(WireError::SqlFilter);
    }
    Ok(Pull {
        group,
        queue,
        offset: command.field("queueOffset")?,
        max_messages: command.field("maxMsgNums")?,
        max_bytes: command.optional("maxMsgBytes"),
        commit: if_set(PULL_COMMIT, "commitOffset")?,
        hold_ms: if_set(PULL_HOLD, "suspendTimeoutMillis")?,
        expression: own_expression.then(|| command.optional("subscription").unwrap_or_default()),
        subscription_version: command.optional("subVersion").unwrap_or(0),
    })
}

fn read_send(command: &Command, edge: &Edge) -> Result<SendMessage, WireError> {
    let name = |short, long| if command.code == SEND_LONG_NAMES { long } else { short };
    let is_batch = command.switch(name("m", "batch")).unwrap_or(false);
    let body = &command.raw.body;
    Ok(SendMessage {
        producer_group: command.optional(name("a", "producerGroup")).unwrap_or_default(),
        queue: Queue {
            topic: command.field(name("b", "topic"))?,
            broker: edge.broker.clone(),
            id: command.field(name("e", "queueId"))?,
        },
        default_topic: command.optional(name("c", "defaultTopic")).unwrap_or_default(),
        default_queues: command.optional(name("d", "defaultTopicQueueNums")).unwrap_or(0),
        sys_flag: command.field(name("f", "sysFlag"))?,
        born_time: command.field(name("g", "bornTimestamp"))?,
        flag: command.field(name("h", "flag"))?,
        properties: record::read_properties(command.raw.fields.get(name("i", "properties")).map_or("", Name::as_str)),
        reconsume_times: command.optional(name("j", "reconsumeTimes")),
        max_reconsume_times: command.optional(name("l", "maxReconsumeTimes")),
        body: if is_batch { Bytes::new() } else { body.clone() },
        batch: is_batch.then(|| record::read_batch(body)).transpose()?,
    })
}

pub fn write(request: &Request) -> Command {
    let kind = request.kind();
    let command = Command::new(CODES.iter().find(|(_, known)| *known == kind).map_or(0, |(code, _)| *code));
    let about = |command: Command, queue: &Queue| command.with("topic", &queue.topic).with("queueId", queue.id);
    match request {
        Request::Route { topic } => command.with("topic", topic),
        Request::Heartbeat(heartbeat) => command.with_body(request_body::write_heartbeat(heartbeat)),
        Request::Unregister { client, producer_group, consumer_group } => command
            .with("clientID", client)
            .with_some("producerGroup", producer_group.as_ref())
            .with_some("consumerGroup", consumer_group.as_ref()),
        Request::Members { group } | Request::MembersChanged { group } => command.with("consumerGroup", group),
        Request::Lock(locking) | Request::Unlock(locking) => command.with_body(request_body::write_locking(locking)),
        Request::QueryOffset { group, queue, zero_if_missing } => about(command, queue)
            .with("consumerGroup", group)
            .with_some("setZeroIfNotFound", (!zero_if_missing).then_some(false)),
        Request::Commit { group, queue, offset } => {
            about(command, queue).with("consumerGroup", group).with("commitOffset", offset)
        }
        Request::MaxOffset { queue } | Request::MinOffset { queue } => about(command, queue),
        Request::OffsetByTime { queue, time } => about(command, queue).with("timestamp", time),
        Request::Pull(pull) => write_pull(about(command, &pull.queue), pull),
        Request::Send(send) => write_send(command, send),
        Request::SendBack(back) => command
            .with("group", &back.group)
            .with("offset", back.physical_offset)
            .with("delayLevel", back.delay_level)
            .with_some("maxReconsumeTimes", back.max_reconsume_times)
            .with_some("originTopic", back.origin_topic.as_ref())
            .with_some("originMsgId", back.origin_id.as_ref()),
        Request::Brokers | Request::AllOffsets => command,
        Request::UpdateTopic { topic, config } => command
            .with("topic", topic)
            .with("defaultTopic", DEFAULT_TOPIC)
            .with("readQueueNums", config.read_queues)
            .with("writeQueueNums", config.write_queues)
            .with("perm", config.perm.0)
            .with("topicFilterType", "SINGLE_TAG")
            .with("topicSysFlag", 0)
            .with("order", false),
        Request::ReadTopic { topic } => command.with("topic", topic),
        Request::UpdateGroup { group, config } => command.with_body(request_body::write_group(group, config)),
        Request::UpdateSettings { settings } => command.with_body(request_body::write_settings(settings)),
        Request::Replicas { brokers } => command.with_body(json::write(brokers)),
        Request::Unknown { code, raw } | Request::Malformed { code, raw, .. } => {
            Command { code: *code, raw: (**raw).clone(), ..command }
        }
    }
}

fn write_pull(command: Command, pull: &Pull) -> Command {
    let bit = |set: bool, bit| if set { bit } else { 0 };
    let flags = bit(pull.commit.is_some(), PULL_COMMIT)
        | bit(pull.hold_ms.is_some(), PULL_HOLD)
        | bit(pull.expression.is_some(), PULL_EXPRESSION);
    command
        .with("consumerGroup", &pull.group)
        .with("queueOffset", pull.offset)
        .with("maxMsgNums", pull.max_messages)
        .with_some("maxMsgBytes", pull.max_bytes)
        .with("sysFlag", flags)
        .with("commitOffset", pull.commit.unwrap_or(-1))
        .with("suspendTimeoutMillis", pull.hold_ms.unwrap_or(0))
        .with_some("subscription", pull.expression.as_ref())
        .with("subVersion", pull.subscription_version)
        .with("expressionType", "TAG")
}

fn write_send(command: Command, send: &SendMessage) -> Command {
    let command = command
        .with("a", &send.producer_group)
        .with("b", &send.queue.topic)
        .with("c", &send.default_topic)
        .with("d", send.default_queues)
        .with("e", send.queue.id)
        .with("f", send.sys_flag)
        .with("g", send.born_time)
        .with("h", send.flag)
        .with("i", record::write_properties(&send.properties))
        .with_some("j", send.reconsume_times)
        .with_some("l", send.max_reconsume_times)
        .with("m", send.batch.is_some());
    match &send.batch {
        Some(items) => Command { code: SEND_BATCH, ..command.with_body(record::write_batch(items)) },
        None => command.with_body(send.body.clone()),
    }
}
