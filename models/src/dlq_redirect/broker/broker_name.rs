//! One broker name: hands each request and answer to the parts that it concerns.

use super::Deployment;
use super::accounts::{Accounts, Reading};
use super::admission::{Admission, judge_answer};
use super::catalog::{Belief, Catalog};
use super::exchange::{Exchange, Moment, Now, says_stored, succeeded};
use super::lineup::{Lineup, Role, Stamp};
use super::locks::Locked;
use super::offsets::{NONE, Offsets};
use super::process::Process;
use crate::dlq_redirect::{DL_2, DL_14, DL_16};
use crate::rocketmq::{
    Answer, Code, DLQ_PREFIX, Name, Pull, RETRY_PREFIX, Reply, Request, TopicConfig, dlq_topic, retry_topic,
};
use crate::{Breach, BreachKind, EventId, Time};

/// How long after the last fault a broker name may go without a master that serves pulls.
const LONGEST_RECOVERY: Time = Time::secs(90);

pub struct BrokerName {
    pub lineup: Lineup,
    pub catalog: Catalog,
    offsets: Offsets,
    pub accounts: Accounts,
    /// The shocks up to here have been passed on.
    absorbed: Stamp,
    /// The latest pull that was sent its way, and the latest that a master served.
    pub last_asked: Option<Moment>,
    last_served: Time,
}

impl BrokerName {
    pub fn new(deployment: &Deployment, name: &str) -> BrokerName {
        BrokerName {
            lineup: Lineup::new(deployment, name),
            catalog: Catalog::new(),
            offsets: Offsets::default(),
            accounts: Accounts::default(),
            absorbed: Stamp::default(),
            last_asked: None,
            last_served: Time::ZERO,
        }
    }

    /// To be called after anything that may have shaken the lineup.
    pub fn absorb_shocks(&mut self) {
        for shock in self.lineup.shocks_since(self.absorbed) {
            self.catalog.shaken(shock);
            self.offsets.shaken(shock);
        }
        self.absorbed = self.lineup.stamp();
    }

    /// From now on the request may take effect. `locked` is what the locks say of a group.
    pub fn arrived(&mut self, now: &Now, exchange: &mut Exchange, process: &Process, locked: impl Fn(&str) -> Locked) {
        let catalog = &mut self.catalog;
        let (forecast, write) = match &exchange.request {
            Request::Send(send) => {
                let topic = &send.queue.topic;
                let locked = topic.strip_prefix(RETRY_PREFIX).map_or(Locked::No(None), locked);
                if send.batch.is_some() && topic.starts_with(DLQ_PREFIX) {
                    self.accounts.stop_following(topic.clone());
                }
                Admission { now, exchange, process, catalog, locked }.send(send)
            }
            Request::SendBack(back) => {
                let original = self.accounts.log.at(back.physical_offset, exchange.stamp);
                let original = original.filter(|_| exchange.role != Role::Unsure);
                let locked = locked(&back.group);
                Admission { now, exchange, process, catalog, locked }.send_back(back, original)
            }
            _ => return self.may_change(now, exchange),
        };
        if let Request::SendBack(back) = &exchange.request
            && write.is_none()
            && forecast.is_none()
            && exchange.role != Role::Slave
        {
            self.accounts.stop_following(retry_topic(&back.group));
            self.accounts.stop_following(dlq_topic(&back.group));
        }
        (exchange.forecast, exchange.write) = (forecast, write.map(|write| self.accounts.open(write)));
    }

    fn may_change(&mut self, now: &Now, exchange: &Exchange) {
        match &exchange.request {
            Request::Commit { group, queue, offset }
            | Request::Pull(Pull { group, queue, commit: Some(offset), .. }) => {
                let safe = self.lineup.tables_safe_before(now.at);
                self.offsets.may_commit(now, exchange.role, (group, queue), *offset, safe);
            }
            Request::UpdateTopic { topic, config } => {
                self.accounts.log.widen(topic, config.read_queues.max(config.write_queues));
                self.catalog.set_topic(now, exchange, topic, Belief::Unknown);
            }
            Request::UpdateGroup { group, config } => {
                self.accounts.log.widen(&retry_topic(group), config.retry_queues);
                self.catalog.set_group(now, exchange, group, *config, false);
            }
            Request::Heartbeat(heartbeat) => {
                for group in heartbeat.consumers.iter().map(|consumer| &consumer.group) {
                    let config = match self.catalog.group(now.deployment, group) {
                        Belief::Absent if exchange.role == Role::Master && !exchange.contended => continue,
                        Belief::Present(config) => Some(TopicConfig::with_queues(config.retry_queues)),
                        _ => None,
                    };
                    self.catalog.may_create(now, exchange, &retry_topic(group), config.filter(|_| !exchange.contended));
                }
            }
            _ => {}
        }
    }

    pub fn answered(&mut self, now: &mut Now, exchange: &Exchange, process: &mut Process, answer: &Answer) {
        if let Some(write) = exchange.write {
            self.accounts.answered(now, exchange, write, answer, self.lineup.slaves());
        }
        match exchange.role {
            Role::Master => {
                self.note_changes(now, exchange, process, answer);
                self.judge_readings(now, exchange, answer);
            }
            Role::Slave if exchange.at_ease => {
                process.answered_as_slave(now, exchange, answer);
                if let (Request::MaxOffset { queue }, &Reply::Offset(length)) = (&exchange.request, &answer.reply) {
                    let falls_due = |after, before| self.accounts.falls_due(&queue.topic, after, before);
                    let cut_off_since = self.lineup.cut_off_since(exchange.node);
                    process.measured_as_slave(now, exchange, (queue, length), cut_off_since, falls_due);
                }
            }
            Role::Slave | Role::Unsure => {}
        }
    }

    fn note_changes(&mut self, now: &mut Now, exchange: &Exchange, process: &Process, answer: &Answer) {
        if exchange.contended {
            // A change that came later may have set up the group first.
            if let Request::Heartbeat(_) = exchange.request {
                self.may_change(now, exchange);
            }
            return;
        }
        if exchange.at_ease {
            judge_answer(now, exchange, answer);
        }
        match &exchange.request {
            Request::Send(send) if says_stored(answer.code) => {
                self.catalog.has_created(now, exchange, &send.queue.topic)
            }
            _ if !succeeded(Some(answer)) => {}
            Request::SendBack(back) => {
                self.offsets.sent_back(now, &back.group);
                if matches!(self.catalog.group(now.deployment, &back.group), Belief::Present(g) if g.retry_queues > 0) {
                    self.catalog.has_created(now, exchange, &retry_topic(&back.group));
                }
            }
            Request::Heartbeat(heartbeat) => {
                for consumer in &heartbeat.consumers {
                    if matches!(self.catalog.group(now.deployment, &consumer.group), Belief::Present(_)) {
                        self.catalog.has_created(now, exchange, &retry_topic(&consumer.group));
                    }
                }
            }
            Request::Commit { group, queue, offset } => {
                self.offsets.has_committed(now, (group, queue), *offset);
                if process.locks.holds(group, queue, now.at) {
                    now.ledger.held(DL_2);
                }
            }
            Request::UpdateTopic { topic, config } => {
                self.catalog.set_topic(now, exchange, topic, Belief::Present(*config));
            }
            Request::UpdateGroup { group, config } => self.catalog.set_group(now, exchange, group, *config, true),
            _ => {}
        }
    }

    fn judge_readings(&mut self, now: &mut Now, exchange: &Exchange, answer: &Answer) {
        let asked = exchange.began;
        let steady = exchange.at_ease && (!now.deployment.hides_tail() || self.lineup.slaves_are_connected(asked.at));
        match (&exchange.request, &answer.reply, answer.code) {
            (Request::Pull(pull), Reply::Pulled(pulled), code) => {
                self.last_served = now.at;
                self.accounts.pulled(now, &self.lineup, &Reading { pull, asked, code, pulled }, steady);
            }
            (Request::ReadTopic { topic }, Reply::Topic { config, .. }, _) => {
                self.accounts.log.widen(topic, config.read_queues.max(config.write_queues));
                self.catalog.read(now, exchange, &self.lineup, topic, Some(*config));
            }
            (Request::ReadTopic { topic }, _, Code::NO_TOPIC) => {
                self.last_served = now.at;
                self.catalog.read(now, exchange, &self.lineup, topic, None);
                if steady {
                    self.accounts.log.lacks(topic, exchange.stamp, Moment { id: now.id, at: asked.at });
                }
            }
            (Request::MaxOffset { queue }, &Reply::Offset(length), _) if queue.topic.starts_with(DLQ_PREFIX) => {
                let one_queue =
                    self.catalog.topic(now.deployment, &queue.topic) == Belief::Present(TopicConfig::with_queues(1));
                if one_queue && queue.id > 0 {
                    now.ledger.expect(DL_14, length == 0, "dead letters lie in a queue that the topic lacks", || {
                        Breach::new("all dead letters in queue 0", format!("{length} in {queue}")).because([asked.id])
                    });
                }
            }
            (Request::QueryOffset { group, queue, zero_if_missing }, &Reply::Offset(offset), _)
                if offset != 0 || !zero_if_missing =>
            {
                self.offsets.read(now, exchange, (group, queue), offset);
            }
            (Request::QueryOffset { group, queue, .. }, _, Code::NO_OFFSET) => {
                self.offsets.read(now, exchange, (group, queue), NONE);
            }
            _ => {}
        }
    }

    pub fn finish(&mut self, now: &mut Now, name: &Name, healed: Option<Moment>) {
        self.accounts.audit(now, &self.lineup);
        let shock: Option<EventId> = self.lineup.shocks_since(Stamp::default()).last().map(|shock| shock.event);
        if let Some(((healed, asked), shock)) = healed.zip(self.last_asked).zip(shock)
            && asked.at > healed.at.max(self.last_served) + LONGEST_RECOVERY
        {
            now.ledger.broke(DL_16, "no master serves once the faults have ended", || {
                let observed = format!("none has since {}", self.last_served);
                Breach::new(format!("a master of {name} serves its messages again"), observed)
                    .kind(BreachKind::NoProgress)
                    .because([shock, healed.id, asked.id])
            });
        }
    }
}
