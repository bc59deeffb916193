//! What a broker should make of a send (DL-6) or a send-back (DL-11) as it arrives.

use std::sync::Arc;

use super::catalog::{Belief, Catalog};
use super::exchange::{Exchange, Forecast, Now, says_stored};
use super::lineup::Role;
use super::locks::Locked;
use super::process::Process;
use super::write::{Handover, Outcome, Source, Write};
use crate::Breach;
use crate::dlq_redirect::{DL_6, DL_11};
use crate::rocketmq::{
    Answer, Code, DEFAULT_TOPIC, GroupConfig, Kind, Message, Name, Perm, RETRY_PREFIX, SendBack, SendMessage,
    TopicConfig, dlq_topic, property, retry_topic, sys_flag,
};

/// Release 3.4.9.
const FIRST_VERSION_WITH_MAXIMUM: i32 = 121;
const DEFAULT_TOPIC_QUEUES: i32 = 8;
/// Below these sizes, no limit of a broker comes into play.
const MODEST_BODY: usize = 1 << 20;
const MODEST_PROPERTIES: usize = 16 << 10;
const MODEST_NAME: usize = 120;
/// No log of a run gets this long.
const BEYOND_ANY_LOG: i64 = 1 << 40;

/// A request's way through the broker's checks, as far as the checker can follow it.
pub struct Admission<'a, 'n> {
    pub now: &'a Now<'n>,
    pub exchange: &'a Exchange,
    pub process: &'a Process,
    pub catalog: &'a mut Catalog,
    pub locked: Locked,
}

/// `Ok` goes on to the next check. `Err` is the forecast, or `None` if there is no telling.
type Step<T> = Result<T, Option<Forecast>>;

fn check(fails: bool, code: Code, because: &'static str) -> Step<()> {
    if fails { Err(Some(Forecast { code, because })) } else { Ok(()) }
}

fn known<T>(value: Option<T>) -> Step<T> {
    value.ok_or(None)
}

fn conclude(checks: Step<()>) -> Option<Forecast> {
    checks.map_or_else(|forecast| forecast, |()| Some(Forecast { code: Code::SUCCESS, because: "nothing is wrong" }))
}

fn is_legal(name: &str) -> bool {
    !name.is_empty() && name.chars().all(|c| c.is_ascii_alphanumeric() || "%|_-".contains(c))
}

impl Admission<'_, '_> {
    fn group(&self, group: &str) -> Belief<GroupConfig> {
        let sure = !self.exchange.contended && self.process.as_deployed && self.exchange.role != Role::Slave;
        let ordinary = is_legal(group) && group.len() <= MODEST_NAME;
        if sure && ordinary { self.catalog.group(self.now.deployment, group) } else { Belief::Unknown }
    }

    fn config_of(&self, group: &str) -> Option<GroupConfig> {
        match self.group(group) {
            Belief::Present(config) => Some(config),
            _ => None,
        }
    }

    fn check_group(&self, group: &str) -> Step<GroupConfig> {
        check(self.group(group) == Belief::Absent, Code::NO_GROUP, "the group is unknown")?;
        known(self.config_of(group))
    }

    /// The topic as it is once this request has had the chance to create it.
    fn topic(&self, topic: &Name) -> Step<TopicConfig> {
        match self.catalog.topic(self.now.deployment, topic) {
            Belief::Present(config) | Belief::Perhaps(config) => Ok(config),
            Belief::Absent | Belief::Unknown => Err(None),
        }
    }

    fn may_create(&mut self, topic: &Name, queues: Option<i32>) {
        self.catalog.may_create(self.now, self.exchange, topic, queues.map(TopicConfig::with_queues));
    }

    fn write(&mut self, source: Source, handover: Option<(&str, Option<i32>)>, level: i32) -> Write {
        let handover = handover.map(|(group, maximum)| {
            self.may_create(&dlq_topic(group), Some(1));
            Handover {
                group: group.into(),
                asked_maximum: maximum.filter(|_| self.exchange.version >= FIRST_VERSION_WITH_MAXIMUM),
                group_maximum: self.config_of(group).map(|config| config.retry_max_times),
                group_is_old: self.catalog.group_is_older_than(group, self.exchange.stamp),
                locked: if self.exchange.contended { Locked::Unsure } else { self.locked },
            }
        });
        let Exchange { began, stamp, .. } = *self.exchange;
        let level = self.now.deployment.effective_level(level);
        let delay = self.now.deployment.delay(level);
        Write { source, handover, level, delay, began, stamp, outcome: Outcome::Open, stores: Some(true) }
    }

    /// A batch makes no write that the checker follows.
    pub fn send(&mut self, send: &Arc<SendMessage>) -> (Option<Forecast>, Option<Write>) {
        let group = send.queue.topic.strip_prefix(RETRY_PREFIX);
        let level = send.properties.get(property::DELAY).map_or(Some(0), |level| level.parse::<i32>().ok());
        let plain = level.is_some()
            && send.sys_flag & sys_flag::TRANSACTION == 0
            && !send.properties.iter().any(|(name, _)| name.starts_with("TIMER_"));
        let forecast = match group {
            Some(group) => conclude(self.check_send(send, group, plain)),
            None => {
                self.may_create(&send.queue.topic, None);
                None
            }
        };
        if send.batch.is_some() {
            return (forecast, None);
        }
        let handover = group.map(|group| (group, send.max_reconsume_times));
        let mut write = self.write(Source::Send(send.clone()), handover, level.unwrap_or(0));
        if !plain {
            write.stores = None;
        } else if send.properties.get(property::TRAN_MSG).is_some_and(|value| value.eq_ignore_ascii_case("true")) {
            // Anywhere else, the rules say nothing of what becomes of a transaction.
            write.stores = (write.is_dead_letter() == Some(true)).then_some(false);
        }
        (forecast, Some(write))
    }

    fn check_send(&mut self, send: &SendMessage, group: &str, plain: bool) -> Step<()> {
        let topic = &send.queue.topic;
        let inherits = self.now.deployment.auto_create_topics;
        let queues = if inherits { send.default_queues.clamp(0, DEFAULT_TOPIC_QUEUES) } else { 1 };
        let usual = send.default_topic == DEFAULT_TOPIC && self.process.as_deployed;
        self.may_create(topic, usual.then_some(queues));

        let properties: usize = send.properties.iter().map(|(name, value)| name.len() + value.len()).sum();
        let has_body = send.batch.as_ref().map_or(!send.body.is_empty(), |items| !items.is_empty());
        known((plain && has_body && send.body.len() < MODEST_BODY && properties < MODEST_PROPERTIES).then_some(()))?;
        check(!is_legal(topic), Code::INVALID_PARAMETER, "the topic's name is illegal")?;
        known((group.len() <= MODEST_NAME).then_some(()))?;
        let TopicConfig { read_queues, write_queues, .. } = self.topic(topic)?;
        check(send.queue.id >= read_queues.max(write_queues), Code::INVALID_PARAMETER, "the topic has no such queue")?;
        known((send.queue.id >= 0 || write_queues > 0).then_some(()))?;
        check(send.batch.is_some(), Code::ILLEGAL_MESSAGE, "it is a batch")?;
        self.check_group(group).map(drop)
    }

    /// `original` is the record at the request's offset. Without it there is no write that the checker can follow.
    pub fn send_back(&mut self, back: &SendBack, original: Option<&Arc<Message>>) -> (Option<Forecast>, Option<Write>) {
        let queues = self.config_of(&back.group).map(|config| config.retry_queues);
        let write = original.map(|original| {
            let level = match back.delay_level {
                0 => original.reconsume_times.wrapping_add(3),
                level => level,
            };
            let source = Source::SendBack { request: back.clone(), original: original.clone() };
            let write = self.write(source, Some((&back.group, back.max_reconsume_times)), level);
            Write { stores: queues.map(|queues| queues > 0), ..write }
        });
        self.may_create(&dlq_topic(&back.group), Some(1));
        let forecast = conclude(self.check_group_takes_retries(&back.group).and_then(|queues| {
            self.may_create(&retry_topic(&back.group), Some(queues));
            self.check_send_back(back, write.as_ref())
        }));
        if forecast.is_none() {
            self.may_create(&retry_topic(&back.group), queues);
        }
        (forecast, write)
    }

    /// Returns how many retry queues the group has.
    fn check_group_takes_retries(&self, group: &str) -> Step<i32> {
        let config = self.check_group(group)?;
        check(!known(self.process.writable)?, Code::NO_PERMISSION, "the broker is not writable")?;
        check(config.retry_queues <= 0, Code::SUCCESS, "the group has no retry queue")?;
        Ok(config.retry_queues)
    }

    fn check_send_back(&self, back: &SendBack, write: Option<&Write>) -> Step<()> {
        let topic = self.topic(&retry_topic(&back.group))?;
        check(!topic.perm.has(Perm::WRITE), Code::NO_PERMISSION, "the retry topic is not writable")?;
        check(back.physical_offset >= BEYOND_ANY_LOG, Code::SYSTEM_ERROR, "no message lies at the offset")?;
        let dead_letter = known(known(write)?.is_dead_letter())?;
        check(dead_letter && back.origin_topic.is_none(), Code::SYSTEM_ERROR, "a dead letter has no originTopic")
    }
}

/// Compares a master's answer with the forecast.
pub fn judge_answer(now: &mut Now, exchange: &Exchange, answer: &Answer) {
    let Some(Forecast { code, because }) = exchange.forecast else { return };
    let kind = exchange.request.kind();
    let as_forecast = answer.code == code || kind == Kind::Send && code == Code::SUCCESS && says_stored(answer.code);
    now.ledger.reach(("admission", kind, because));
    let rule = if kind == Kind::Send { DL_6 } else { DL_11 };
    now.ledger.expect(rule, as_forecast, &format!("another code when {because}"), || {
        Breach::new(format!("code {code}, since {because}"), format!("code {}", answer.code))
            .because([exchange.began.id])
    });
}
