//! Does over the wire what a world does directly to the simulated cluster: publishes, and sees what is consumed.

use std::collections::{BTreeMap, VecDeque};
use std::net::SocketAddrV4;
use std::sync::Arc;

use lockstride_models::rocketmq::{
    Answer, BROKER_NAMES, Code, DEFAULT_TOPIC, Kind, MASTER_ID, NAME_SERVER, Name, Queue, Reply, Request,
    SCHEDULE_TOPIC, SendMessage, address_of, retry_topic,
};

use super::operator::{raw, untyped};
use crate::Sim;
use crate::cluster::{Draft, Topology};

/// Asks how many messages of each delay level have been released.
const DELAY_OFFSETS: i32 = 45;

#[derive(Default)]
pub struct Workload {
    /// By broker name. Forgotten after any failure.
    masters: BTreeMap<Name, SocketAddrV4>,
    unsent: VecDeque<(Queue, Draft)>,
    survey: Survey,
    asked: Option<Asked>,
}

#[derive(Clone, Copy)]
enum Asked {
    Masters,
    Send,
    Survey,
}

/// Counts, round after round, the messages that are yet to be released or consumed.
#[derive(Default)]
struct Survey {
    /// Each with the broker name to ask. What is done comes before what there is, so a backlog of zero was once true.
    questions: Vec<(Name, Request)>,
    answered: usize,
    backlog: i64,
    all_consumed: bool,
}

pub fn queues(topology: &Topology, topic: &str) -> Vec<Queue> {
    let count = if topology.topics.contains(&topic.into()) { topology.queues } else { 0 };
    queues_on_each_broker(topology, topic, count).collect()
}

fn queues_on_each_broker(topology: &Topology, topic: &str, count: usize) -> impl Iterator<Item = Queue> {
    let brokers = BROKER_NAMES.into_iter().take(topology.brokers);
    brokers.flat_map(move |broker| (0..count as i32).map(move |id| Queue::new(topic, broker, id)))
}

impl Workload {
    pub fn publish(&mut self, queue: Queue, draft: Draft) {
        self.unsent.push_back((queue, draft));
        self.survey = Survey { questions: std::mem::take(&mut self.survey.questions), ..Survey::default() };
    }

    pub fn watch(&mut self, topology: &Topology, group: &str, topic: &str) {
        self.survey = Survey { questions: questions(topology, group, topic), ..Survey::default() };
    }

    pub fn is_all_consumed(&self) -> bool {
        self.survey.all_consumed && self.unsent.is_empty()
    }

    pub fn next(&mut self, sim: &Sim) -> Option<(SocketAddrV4, Request)> {
        let (asked, broker, request) = match self.unsent.front() {
            Some((queue, draft)) => (Asked::Send, &queue.broker, send(sim, queue, draft)),
            None => {
                let (broker, request) = self.survey.questions.get(self.survey.answered)?;
                (Asked::Survey, broker, request.clone())
            }
        };
        let master = self.masters.get(broker);
        self.asked = Some(if master.is_some() { asked } else { Asked::Masters });
        master.map(|&master| (master, request)).or_else(|| Some((address_of(NAME_SERVER)?, Request::Brokers)))
    }

    /// Returns false if it is better to rest before the next request.
    pub fn hear(&mut self, answer: Option<&Answer>) -> bool {
        match (self.asked.take(), answer.map(|answer| &answer.reply), answer.and_then(backlog_in)) {
            (Some(Asked::Masters), Some(Reply::Brokers(brokers)), _) => {
                let known = self.masters.len();
                let masters = brokers.iter().map(|(name, broker)| (name, broker.addresses.get(&MASTER_ID)));
                self.masters = masters.filter_map(|(name, master)| Some((name.clone(), *master?))).collect();
                self.masters.len() > known
            }
            (Some(Asked::Send), Some(Reply::Sent(_)), _) => self.unsent.pop_front().is_some(),
            (Some(Asked::Survey), _, Some(count)) if self.survey.add(count) => true,
            // After a round of the survey too, since a master may have been deposed.
            _ => {
                self.masters.clear();
                false
            }
        }
    }
}

impl Survey {
    /// Returns false at the end of a round.
    fn add(&mut self, count: i64) -> bool {
        self.backlog += count;
        self.answered = (self.answered + 1) % self.questions.len();
        if self.answered == 0 {
            self.all_consumed = std::mem::take(&mut self.backlog) <= 0;
        }
        self.answered > 0
    }
}

fn send(sim: &Sim, queue: &Queue, draft: &Draft) -> Request {
    let Draft { body, flag, sys_flag, reconsume_times, properties } = draft.clone();
    Request::Send(Arc::new(SendMessage {
        producer_group: "workload".into(),
        queue: queue.clone(),
        default_topic: DEFAULT_TOPIC.into(),
        default_queues: queue.id + 1,
        flag,
        sys_flag,
        born_time: sim.setting().wall_millis(sim.now()),
        reconsume_times: Some(reconsume_times),
        max_reconsume_times: None,
        properties,
        body,
        batch: None,
    }))
}

fn questions(topology: &Topology, group: &str, topic: &str) -> Vec<(Name, Request)> {
    let retry = retry_topic(group);
    let consumed: Vec<_> =
        queues(topology, topic).into_iter().chain(queues_on_each_broker(topology, &retry, 1)).collect();
    let delayed = queues_on_each_broker(topology, SCHEDULE_TOPIC, topology.delay_levels.len());
    let released = BROKER_NAMES[..topology.brokers].iter().map(|&broker| (broker.into(), untyped(DELAY_OFFSETS)));
    let committed = consumed.clone().into_iter().map(|queue| {
        (queue.broker.clone(), Request::QueryOffset { group: group.into(), queue, zero_if_missing: false })
    });
    let stored = delayed.chain(consumed).map(|queue| (queue.broker.clone(), Request::MaxOffset { queue }));
    released.chain(committed).chain(stored).collect()
}

/// What one answer adds to the backlog.
fn backlog_in(answer: &Answer) -> Option<i64> {
    match (answer.to, answer.code, &answer.reply) {
        (Kind::MaxOffset, _, Reply::Offset(stored)) => Some(*stored),
        (Kind::QueryOffset, _, Reply::Offset(committed)) => Some(-committed),
        (Kind::QueryOffset, Code::NO_OFFSET, _) => Some(0),
        (Kind::Unknown, Code::SUCCESS, _) => {
            // Not JSON: `"offsetTable":{1:20,3:4}`.
            let (_, rest) = str::from_utf8(&raw(answer)?.body).ok()?.split_once("\"offsetTable\":{")?;
            let entries = rest.split('}').next()?.split(',');
            Some(-entries.filter_map(|entry| entry.split_once(':')?.1.trim().parse::<i64>().ok()).sum::<i64>())
        }
        _ => None,
    }
}
