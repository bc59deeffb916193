//! One line for each frame, for the timelines of failure reports.

use std::fmt::{self, Display, Formatter};

use super::{
    Answer, Code, Frame, MASTER_ID, Pull, Pulled, Queue, Replication, Reply, Request, Route, SendMessage, StoredOffset,
};

/// Lists longer than this are cut short.
const SHOWN: usize = 6;

impl Display for Queue {
    fn fmt(&self, f: &mut Formatter) -> fmt::Result {
        write!(f, "{}/{}/{}", self.topic, self.broker, self.id)
    }
}

impl Display for StoredOffset {
    fn fmt(&self, f: &mut Formatter) -> fmt::Result {
        write!(f, "{} at {}", self.queue, self.offset)
    }
}

impl Display for Frame {
    fn fmt(&self, f: &mut Formatter) -> fmt::Result {
        match self {
            Frame::Request { request, .. } => request.fmt(f),
            Frame::Answer { answer, .. } => answer.fmt(f),
            Frame::Replication(replication) => replication.fmt(f),
        }
    }
}

impl Display for Request {
    fn fmt(&self, f: &mut Formatter) -> fmt::Result {
        let kind = self.kind();
        match self {
            Request::Route { topic } | Request::ReadTopic { topic } => write!(f, "{kind} {topic}"),
            Request::Heartbeat(heartbeat) if heartbeat.consumers.is_empty() => write!(f, "{kind} as a producer"),
            Request::Heartbeat(heartbeat) => {
                write!(f, "{kind} for {}", list(heartbeat.consumers.iter().map(|consumer| &consumer.group)))
            }
            Request::Unregister { producer_group, consumer_group, .. } => {
                write!(f, "{kind} from {}", list(consumer_group.iter().chain(producer_group)))
            }
            Request::Members { group } | Request::MembersChanged { group } => write!(f, "{kind} of {group}"),
            Request::Lock(locking) | Request::Unlock(locking) => write!(f, "{kind} {}", list(locking.queues.iter())),
            Request::QueryOffset { queue, .. } | Request::MaxOffset { queue } | Request::MinOffset { queue } => {
                write!(f, "{kind} {queue}")
            }
            Request::Commit { queue, offset, .. } => write!(f, "{kind} {queue} at {offset}"),
            Request::OffsetByTime { queue, time } => write!(f, "{kind} {queue} at {time}"),
            Request::Pull(Pull { queue, offset, commit, .. }) => {
                write!(f, "{kind} {queue} from {offset}")?;
                detail(f, "commit", *commit)
            }
            Request::Send(send) => send.fmt(f),
            Request::SendBack(back) => {
                write!(f, "{kind} of log offset {}, level {}", back.physical_offset, back.delay_level)?;
                detail(f, "maximum", back.max_reconsume_times)
            }
            Request::UpdateTopic { topic, config } => {
                write!(f, "{kind} {topic}: {} queues, permission {}", config.write_queues, config.perm.0)
            }
            Request::UpdateGroup { group, config } => write!(f, "{kind} {group}: maximum {}", config.retry_max_times),
            Request::UpdateSettings { settings } => {
                write!(f, "{kind} {}", list(settings.iter().map(|(name, value)| format!("{name}={value}"))))
            }
            Request::Brokers | Request::AllOffsets | Request::Replicas { .. } => kind.fmt(f),
            Request::Unknown { code, .. } => write!(f, "request {code}"),
            Request::Malformed { reason, .. } => write!(f, "malformed {kind}: {reason}"),
        }
    }
}

impl Display for SendMessage {
    fn fmt(&self, f: &mut Formatter) -> fmt::Result {
        write!(f, "send to {}", self.queue)?;
        detail(f, "batch of", self.batch.as_ref().map(Vec::len))?;
        detail(f, "count", self.reconsume_times)?;
        detail(f, "maximum", self.max_reconsume_times)
    }
}

impl Display for Answer {
    fn fmt(&self, f: &mut Formatter) -> fmt::Result {
        let Answer { to, code, reply, .. } = self;
        match reply {
            Reply::Empty | Reply::Raw(_) if *code == Code::SUCCESS => write!(f, "{to} ok"),
            Reply::Empty | Reply::Raw(_) => write!(f, "{to} answered {code}"),
            Reply::Route(route) => write!(f, "route is {route}"),
            Reply::Members(members) => write!(f, "members are {}", list(members.iter())),
            Reply::Locked(queues) if queues.is_empty() => f.write_str("lock refused"),
            Reply::Locked(queues) => write!(f, "lock granted {}", list(queues.iter())),
            Reply::Offset(offset) => write!(f, "{to} is {offset}"),
            Reply::Pulled(Pulled { messages, next_offset, .. }) => match &messages[..] {
                [] => write!(f, "pull answered {code}, next {next_offset}"),
                [only] => write!(f, "pulled {} offset {}", only.queue, only.queue_offset),
                [first, .., last] => {
                    write!(f, "pulled {} offsets {} to {}", first.queue, first.queue_offset, last.queue_offset)
                }
            },
            Reply::Sent(receipt) if *code == Code::SUCCESS => write!(f, "send ok, offset {}", receipt.queue_offset),
            Reply::Sent(receipt) => write!(f, "send answered {code}, offset {}", receipt.queue_offset),
            Reply::Brokers(brokers) => write!(f, "brokers are {}", list(brokers.keys())),
            Reply::Topic { topic, config } => {
                write!(f, "topic {topic} has {} queues, permission {}", config.write_queues, config.perm.0)
            }
            Reply::Offsets(offsets) => write!(f, "offsets are {}", list(offsets.iter())),
            Reply::Replicas(sets) => {
                let sizes = sets.iter().map(|(broker, set)| format!("{} of {broker}", set.in_sync.len()));
                write!(f, "replicas in sync: {}", list(sizes))
            }
        }
    }
}

impl Display for Route {
    fn fmt(&self, f: &mut Formatter) -> fmt::Result {
        let brokers = self.queues.iter().map(|(name, config)| {
            let queues = config.read_queues;
            match self.brokers.get(name).and_then(|broker| broker.addresses.get(&MASTER_ID)) {
                Some(master) => format!("{name} ({queues} queues, master {master})"),
                None => format!("{name} ({queues} queues, no master)"),
            }
        });
        f.write_str(&list(brokers))
    }
}

impl Display for Replication {
    fn fmt(&self, f: &mut Formatter) -> fmt::Result {
        match self {
            Replication::Register(broker) => write!(f, "register as id {} of {}", broker.id, broker.broker),
            Replication::Have { end, .. } => write!(f, "log copied up to {end}"),
            Replication::Records(records) => write!(f, "copy {} log records", records.len()),
            Replication::Listed { .. } => f.write_str("topics listed"),
            Replication::WantMetadata => f.write_str("ask for topics, groups and offsets"),
            Replication::Opaque { length } => write!(f, "{length} bytes of replication"),
            Replication::Metadata(_) => f.write_str("copy topics, groups and offsets"),
        }
    }
}

fn detail(f: &mut Formatter, label: &str, value: Option<impl Display>) -> fmt::Result {
    value.map_or(Ok(()), |value| write!(f, ", {label} {value}"))
}

pub(super) fn list(mut items: impl Iterator<Item = impl Display>) -> String {
    let shown: Vec<String> = items.by_ref().take(SHOWN).map(|item| item.to_string()).collect();
    match items.count() {
        0 if shown.is_empty() => "none".into(),
        0 => shown.join(", "),
        more => format!("{} and {more} more", shown.join(", ")),
    }
}
