//! One consumer process: which stored message each of its calls and handovers is about.

use std::collections::BTreeMap;
use std::sync::Arc;

use super::manner::Manner;
use super::{Group, Now, Place, identity, place};
use crate::rocketmq::adapter::{self, Delivery, Outcome, Start};
use crate::rocketmq::{
    Answer, CallId, Code, Frame, Kind, Message, Name, Pull, Queue, Reply, Request, SendMessage, property, retry_topic,
};
use crate::{ConnId, Hop, Time};

/// What a budget of -1 means to a concurrent consumer.
const DEFAULT_BUDGET: i32 = 16;

pub struct Process {
    pub settings: Arc<Start>,
    /// `None` once it has been told to shut down.
    pub running_since: Option<Time>,
    /// It has a limit of its own for messages with a sharding key.
    keeps_own_limit: bool,
    pulled: BTreeMap<Place, Arc<Message>>,
    /// By physical offset and broker name.
    in_log: BTreeMap<(i64, Name), Arc<Message>>,
    calls: BTreeMap<CallId, Vec<Option<Arc<Message>>>>,
    /// The copies that failed here and are not settled, by identity.
    failed: BTreeMap<Name, BTreeMap<Place, Arc<Message>>>,
    asked: BTreeMap<(ConnId, i32), Asked>,
    manner: Manner,
}

enum Asked {
    Handover(Vec<Arc<Message>>),
    /// A pull or a query, whose answer may say where to go on in this queue.
    Position(Queue),
}

impl Process {
    pub fn new(settings: Arc<Start>, keeps_own_limit: bool, now: Time) -> Process {
        Process {
            settings,
            running_since: Some(now),
            keeps_own_limit,
            pulled: BTreeMap::new(),
            in_log: BTreeMap::new(),
            calls: BTreeMap::new(),
            failed: BTreeMap::new(),
            asked: BTreeMap::new(),
            manner: Manner::default(),
        }
    }

    fn budget(&self) -> i32 {
        self.settings.budget.filter(|budget| *budget != -1).unwrap_or(DEFAULT_BUDGET)
    }

    pub fn call_began(&mut self, now: &mut Now, group: &mut Group, call: CallId, deliveries: &[Delivery]) {
        group.inaction.called();
        let find = |delivery: &Delivery| {
            let queue = Queue::new(delivery.queue_topic.clone(), delivery.broker.clone(), delivery.queue_id);
            self.pulled.get(&(delivery.offset, queue)).cloned()
        };
        let messages: Vec<_> = deliveries.iter().map(find).collect();
        for (delivery, message) in deliveries.iter().zip(&messages) {
            let Some(message) = message else { continue };
            let exempt = self.keeps_own_limit && message.properties.get(property::SHARDING_KEY).is_some();
            group.custody.delivered(now, message);
            group.budget.delivered(now, message, delivery, (!exempt).then(|| self.budget()));
            if !exempt {
                self.manner.delivered(now, message, delivery);
            }
        }
        self.calls.insert(call, messages);
    }

    pub fn call_ended(&mut self, now: &mut Now, group: &mut Group, call: CallId, reply: &adapter::Reply) {
        let messages = self.calls.remove(&call).unwrap_or_default();
        let succeeded = match reply.outcome {
            Outcome::Success | Outcome::Commit | Outcome::Rollback => {
                reply.ack_index.map_or(usize::MAX, |last| usize::try_from(i64::from(last) + 1).unwrap_or(0))
            }
            _ => 0,
        };
        for (index, message) in messages.iter().enumerate() {
            let Some(message) = message else { continue };
            if index < succeeded {
                group.budget.consumed(message);
                self.settle(now, group, message);
            } else {
                group.custody.failed(now, message, reply.outcome);
                group.budget.failed(message, reply);
                self.manner.failed(now, message, reply, messages.len() == 1);
                self.failed.entry(identity(message)).or_default().insert(place(message), message.clone());
            }
        }
    }

    fn settle(&mut self, now: &mut Now, group: &mut Group, message: &Message) {
        group.custody.settled(now, message);
        self.manner.forget(message);
        let key = identity(message);
        if let Some(copies) = self.failed.get_mut(&key) {
            copies.remove(&place(message));
            if copies.is_empty() {
                self.failed.remove(&key);
            }
        }
    }

    pub fn sent(&mut self, now: &mut Now, group: &mut Group, hop: Hop, frame: &Frame) {
        let Frame::Request { id, oneway, request, .. } = frame else { return };
        let asked = match request {
            Request::Lock(_) => return self.manner.locked(now),
            Request::Commit { queue, offset, .. } => return group.custody.committed(now, queue, *offset),
            Request::Pull(Pull { queue, commit, .. }) => {
                group.inaction.pulled();
                commit.iter().for_each(|offset| group.custody.committed(now, queue, *offset));
                Asked::Position(queue.clone())
            }
            Request::QueryOffset { queue, .. } => Asked::Position(queue.clone()),
            Request::SendBack(back) if back.group == self.settings.group => {
                let Some(message) = self.in_log.get(&(back.physical_offset, hop.to.family().into())) else {
                    return self.manner.sent_back_astray(now, back, hop.to);
                };
                if !self.failed.get(&identity(message)).is_some_and(|copies| copies.contains_key(&place(message))) {
                    group.budget.handed_over_unseen(now, message);
                }
                self.manner.sent_back(now, message, back, hop.to, self.budget());
                Asked::Handover(vec![message.clone()])
            }
            Request::Send(send) if send.queue.topic == retry_topic(&self.settings.group) => {
                let copies = self.published_by(send);
                copies.iter().for_each(|message| self.manner.published(now, message, copies.len() == 1));
                Asked::Handover(copies)
            }
            _ => return,
        };
        if let Asked::Handover(messages) = &asked {
            messages.iter().for_each(|message| group.custody.handing_over(now, message, request.kind()));
        }
        if !oneway {
            self.asked.insert((hop.conn, *id), asked);
        }
    }

    /// A send names no offset, so it stands for every failed copy of its message.
    fn published_by(&self, send: &SendMessage) -> Vec<Arc<Message>> {
        let ids = [property::UNIQ_KEY, property::ORIGIN_MESSAGE_ID].map(|name| send.properties.get(name));
        match ids.iter().flatten().find_map(|id| self.failed.get(*id)) {
            Some(copies) => copies.values().cloned().collect(),
            None => self.failed.values().flat_map(BTreeMap::values).filter(|m| m.body == send.body).cloned().collect(),
        }
    }

    pub fn answered(&mut self, now: &mut Now, group: &mut Group, request: (ConnId, i32), answer: &Answer) {
        match (self.asked.remove(&request), &answer.reply) {
            (_, Reply::Route(route)) => self.manner.routed(route),
            (Some(Asked::Handover(messages)), _) => {
                let stored_late = [Code::FLUSH_TIMEOUT, Code::NO_SLAVE, Code::SLAVE_TIMEOUT].contains(&answer.code);
                for message in &messages {
                    if answer.code == Code::SUCCESS || answer.to == Kind::Send && stored_late {
                        self.settle(now, group, message);
                    } else {
                        group.custody.refused(now, message, answer.to);
                        group.budget.refused(message, answer.code);
                        self.manner.refused(now, message);
                    }
                }
            }
            (Some(Asked::Position(queue)), Reply::Offset(start)) => group.custody.starts_at(&queue, *start),
            (Some(Asked::Position(queue)), Reply::Pulled(pulled)) if answer.code == Code::OFFSET_MOVED => {
                group.custody.starts_at(&queue, pulled.next_offset);
            }
            (Some(Asked::Position(queue)), _) if answer.code == Code::NO_OFFSET => {
                group.custody.has_no_offset(&queue, self.settings.from);
            }
            (_, Reply::Pulled(pulled)) => {
                for message in pulled.messages.iter() {
                    if self.settings.expression == "*" {
                        group.inaction.got_message(now);
                    }
                    self.manner.forget(message);
                    self.in_log.insert((message.physical_offset, message.queue.broker.clone()), message.clone());
                    self.pulled.insert(place(message), message.clone());
                }
            }
            _ => {}
        }
    }
}
