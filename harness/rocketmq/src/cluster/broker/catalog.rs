//! Topics, groups, consumer offsets and settings.

use lockstride_models::Time;
use lockstride_models::rocketmq::{
    Code, DEFAULT_TOPIC, DLQ_PREFIX, GroupConfig, Name, Perm, Properties, Queue, RETRY_PREFIX, Reply, SCHEDULE_TOPIC,
    StoredOffset, TopicConfig,
};

use super::log::{QueueKey, key};
use super::{Broker, Refusal};

const MAX_TOPIC_NAME: usize = 127;
const MAX_RETRY_TOPIC_NAME: usize = 255;
const MAX_GROUP_NAME: usize = 120;

pub const HALF_TOPIC: &str = "RMQ_SYS_TRANS_HALF_TOPIC";
pub const UNKNOWN_TOPIC: Refusal = Refusal(Code::NO_TOPIC, "the topic does not exist");
const UNKNOWN_GROUP: Refusal = Refusal(Code::NO_GROUP, "the group does not exist");

/// A group and a queue.
pub type OffsetKey = (Name, QueueKey);

/// What request 25 can change.
#[derive(Clone, Copy)]
pub struct Settings {
    pub perm: Perm,
    pub slave_read: bool,
    pub auto_create_topics: bool,
    pub auto_create_groups: bool,
}

fn check_name(name: &str, limit: usize) -> Result<(), Refusal> {
    if name.is_empty() || !name.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"%|_-".contains(&byte)) {
        return Err(Refusal(Code::INVALID_PARAMETER, "a name consists of letters, digits and the signs % | _ -"));
    }
    if name.len() > limit {
        return Err(Refusal(Code::INVALID_PARAMETER, "the name is too long"));
    }
    Ok(())
}

pub fn check_topic_name(topic: &str) -> Result<(), Refusal> {
    let of_a_group = topic.starts_with(RETRY_PREFIX) || topic.starts_with(DLQ_PREFIX);
    check_name(topic, if of_a_group { MAX_RETRY_TOPIC_NAME } else { MAX_TOPIC_NAME })
}

impl Broker {
    pub fn topic(&self, topic: &str) -> Option<TopicConfig> {
        self.topics.get(topic).copied()
    }

    /// The topic, created with `config` if need be.
    pub(super) fn topic_or(&mut self, topic: &Name, config: TopicConfig) -> TopicConfig {
        self.topic(topic).unwrap_or_else(|| {
            self.set_topic(topic, config);
            config
        })
    }

    pub fn set_topic(&mut self, topic: &Name, config: TopicConfig) {
        if self.topics.insert(topic.clone(), config) != Some(config) {
            self.unregistered.insert(topic.clone());
            self.metadata_changed = true;
        }
    }

    pub(super) fn update_topic(&mut self, topic: &Name, config: TopicConfig) -> Result<(), Refusal> {
        check_topic_name(topic)?;
        if [DEFAULT_TOPIC, SCHEDULE_TOPIC, HALF_TOPIC].contains(&topic.as_str()) || topic.starts_with("rmq_sys_") {
            return Err(Refusal(Code::INVALID_PARAMETER, "a system topic cannot be changed"));
        }
        self.set_topic(topic, config);
        Ok(())
    }

    /// The group, created if it is new and the settings allow it.
    pub(super) fn group(&mut self, group: &str) -> Result<GroupConfig, Refusal> {
        if let Some(config) = self.groups.get(group) {
            return Ok(*config);
        }
        let config = GroupConfig::default();
        let created = self.settings.auto_create_groups && self.update_group(group, config).is_ok();
        if created { Ok(config) } else { Err(UNKNOWN_GROUP) }
    }

    pub(super) fn update_group(&mut self, group: &str, config: GroupConfig) -> Result<(), Refusal> {
        check_name(group, MAX_GROUP_NAME)?;
        self.metadata_changed |= self.groups.insert(group.into(), config) != Some(config);
        Ok(())
    }

    pub(super) fn update_settings(&mut self, changes: &Properties) -> Result<(), Refusal> {
        let mut settings = self.settings;
        for (name, value) in changes.iter() {
            let on = value.eq_ignore_ascii_case("true");
            match name {
                "brokerPermission" => settings.perm = value.parse().map_or(settings.perm, Perm),
                "slaveReadEnable" => settings.slave_read = on,
                "autoCreateTopicEnable" => settings.auto_create_topics = on,
                "autoCreateSubscriptionGroup" => settings.auto_create_groups = on,
                _ => return Err(Refusal(Code::UNSUPPORTED, "this setting is not simulated")),
            }
        }
        self.settings = settings;
        if changes.get("brokerPermission").is_some() {
            self.register_all();
        }
        Ok(())
    }

    /// A negative offset counts as none.
    pub fn offset(&self, group: &str, queue: &Queue) -> Option<i64> {
        self.offsets.get(&(group.into(), key(queue))).filter(|offset| *offset >= 0)
    }

    pub(super) fn query_offset(&self, group: &str, queue: &Queue, zero_if_missing: bool) -> Result<Reply, Refusal> {
        let offsets = self.readable(queue);
        let from_the_start = (zero_if_missing && offsets.contains(&0)).then_some(0);
        let offset = self.offset(group, queue).or(from_the_start);
        offset.map(Reply::Offset).ok_or(Refusal(Code::NO_OFFSET, "no offset is stored"))
    }

    pub(super) fn commit(&mut self, group: &Name, queue: &Queue, offset: i64, now: Time) -> Result<(), Refusal> {
        self.groups.get(group).ok_or(UNKNOWN_GROUP)?;
        self.topic(&queue.topic).ok_or(UNKNOWN_TOPIC)?;
        self.metadata_changed |= self.offsets.set((group.clone(), key(queue)), offset, now);
        Ok(())
    }

    /// Sorted.
    pub fn all_offsets(&self) -> Vec<StoredOffset> {
        let stored = |((group, (topic, id)), offset): (&OffsetKey, i64)| StoredOffset {
            group: group.clone(),
            queue: Queue::new(topic.clone(), self.node.family(), *id),
            offset,
        };
        self.offsets.iter().map(stored).collect()
    }

    /// As if it had been so for a long time: flushed, and with no need to be copied.
    pub fn preset_offset(&mut self, stored: &StoredOffset) {
        self.groups.entry(stored.group.clone()).or_default();
        self.offsets.set_on_disk((stored.group.clone(), key(&stored.queue)), stored.offset);
    }
}
