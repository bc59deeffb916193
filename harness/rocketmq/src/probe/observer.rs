//! Reads back what the brokers have stored, under a group of its own, so that the checker gets to see it.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use lockstride_models::NodeName;
use lockstride_models::rocketmq::{
    Answer, Code, DLQ_PREFIX, GroupConfig, MASTER_ID, Message, NAME_SERVER, Name, Perm, Pulled, Queue, RETRY_PREFIX,
    Reply, Request, TopicConfig, VERSION, node_at,
};

use super::line::Line;
use super::{OBSERVER, requests};
use crate::{Input, Sim};

pub const OBSERVER_GROUP: &str = "observer";
/// A new topic's route is asked for in this many looks, so that one of them comes after the slack.
const ROUTE_LOOKUPS: u8 = 3;

/// A broker name and a topic.
pub type Shelf = (Name, Name);

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Depth {
    /// What has been added since the last look.
    New,
    /// Everything again, since a restart or a failover may have changed it.
    All,
    /// The same, after making readable whatever operations or failovers have hidden.
    Forced,
}

pub struct Observer {
    line: Line<Purpose>,
    processes: Vec<NodeName>,
    /// By broker name, on the name server's last word.
    masters: BTreeMap<Name, NodeName>,
    shelves: BTreeMap<Shelf, Watched>,
    /// For each queue: the next offset to read, and the highest that it has ever been.
    positions: BTreeMap<Queue, (i64, i64)>,
    offsets: BTreeSet<(Name, Queue)>,
    /// The newest copy of each message outside the dead-letter queue, by broker name and body.
    newest: BTreeMap<Name, BTreeMap<Vec<u8>, Arc<Message>>>,
    /// Something has gone unread since this was last cleared.
    pub missed: bool,
}

#[derive(Default)]
struct Watched {
    /// The most queues that it has been known to have.
    width: i32,
    /// Queues that it should not have, but that a careless broker might write to.
    beyond: BTreeSet<i32>,
    route_lookups: u8,
}

enum Purpose {
    Masters,
    Topic(Shelf, Depth),
    Opened(Shelf),
    Pull(Queue, Depth),
    Offset,
    /// Only the checker cares for the answer.
    Aside,
}

impl Observer {
    pub fn new(sim: &mut Sim, processes: Vec<NodeName>) -> Observer {
        let masters = processes.iter().rev().map(|node| (node.family().into(), *node)).collect();
        let (shelves, positions, offsets, newest) = Default::default();
        let line = Line::new(sim, OBSERVER);
        Observer { line, processes, masters, shelves, positions, offsets, newest, missed: false }
    }

    pub fn is_idle(&self) -> bool {
        self.line.is_idle()
    }

    /// The process that a broker name or a process name stands for, if the cluster has it.
    pub fn resolve(&self, to: NodeName) -> Option<NodeName> {
        self.masters.get(to.as_str()).copied().or(self.processes.contains(&to).then_some(to))
    }

    pub fn newest_copy(&self, broker: &str, message: u16) -> Option<&Message> {
        self.newest.get(broker)?.get(&requests::body_of(message)).map(|message| &**message)
    }

    /// From now on the topic is read in every audit. It has had at least `width` queues.
    pub fn watch(&mut self, shelf: &Shelf, width: i32) {
        let watched = self.shelves.entry(shelf.clone()).or_default();
        watched.width = watched.width.max(width);
    }

    pub fn watch_beyond(&mut self, shelf: &Shelf, queue: i32) {
        self.shelves.entry(shelf.clone()).or_default().beyond.insert(queue);
    }

    pub fn watch_offset(&mut self, group: &Name, queue: &Queue) {
        self.offsets.insert((group.clone(), queue.clone()));
    }

    fn ask_master(&mut self, sim: &mut Sim, broker: &str, request: Request, purpose: Purpose) {
        if let Some(master) = self.masters.get(broker) {
            self.line.ask(sim, *master, VERSION, request, purpose);
        }
    }

    pub fn find_masters(&mut self, sim: &mut Sim) {
        self.line.ask(sim, NAME_SERVER, VERSION, Request::Brokers, Purpose::Masters);
    }

    /// Reads the topic from its master, and measures it on the slaves, which need not serve pulls.
    pub fn look(&mut self, sim: &mut Sim, shelf: &Shelf, depth: Depth) {
        let (broker, topic) = shelf;
        let width = self.shelves.entry(shelf.clone()).or_default().width;
        self.ask_master(sim, broker, Request::ReadTopic { topic: topic.clone() }, Purpose::Topic(shelf.clone(), depth));
        let is_slave = |node: &&NodeName| node.family() == broker && self.masters.get(broker) != Some(node);
        for slave in self.processes.iter().filter(is_slave).filter(|_| topic.starts_with(RETRY_PREFIX)) {
            for id in 0..width {
                let queue = Queue::new(topic.clone(), broker.clone(), id);
                self.line.ask(sim, *slave, VERSION, Request::MaxOffset { queue }, Purpose::Aside);
            }
        }
    }

    /// Reads what is new in a queue that belongs to the broker itself.
    pub fn look_at_queue(&mut self, sim: &mut Sim, queue: Queue) {
        self.pull(sim, queue, Depth::New);
    }

    /// Asks for the offsets that the group has committed under this broker name, or for all.
    pub fn query_offsets(&mut self, sim: &mut Sim, only: Option<(&str, &str)>) {
        let wanted = |(group, queue): &&(Name, Queue)| only.is_none_or(|only| only == (group, &queue.broker));
        for (group, queue) in self.offsets.iter().filter(wanted).cloned().collect::<Vec<_>>() {
            self.ask_master(sim, &queue.broker.clone(), requests::query_offset(&group, queue), Purpose::Offset);
        }
    }

    /// Reads every watched topic and offset.
    pub fn audit(&mut self, sim: &mut Sim, depth: Depth) {
        self.newest.clear();
        self.shelves.keys().cloned().collect::<Vec<_>>().iter().for_each(|shelf| self.look(sim, shelf, depth));
        self.query_offsets(sim, None);
    }

    fn pull(&mut self, sim: &mut Sim, queue: Queue, depth: Depth) {
        let offset = self.positions.get(&queue).map_or(0, |position| position.0);
        let request = requests::pull(OBSERVER_GROUP, queue.clone(), offset);
        self.ask_master(sim, &queue.broker.clone(), request, Purpose::Pull(queue, depth));
    }

    pub fn handle(&mut self, sim: &mut Sim, input: &Input) {
        for (purpose, answer) in self.line.ended_by(sim, input) {
            let understood = match answer {
                Some(answer) => self.take(sim, purpose, answer),
                None => matches!(purpose, Purpose::Aside),
            };
            self.missed |= !understood;
        }
    }

    /// Returns whether the answer told what was asked.
    fn take(&mut self, sim: &mut Sim, purpose: Purpose, answer: &Answer) -> bool {
        match (purpose, &answer.reply, answer.code) {
            (Purpose::Masters, Reply::Brokers(brokers), _) => {
                for (name, master) in &mut self.masters {
                    let listed = brokers.get(name).and_then(|broker| node_at(*broker.addresses.get(&MASTER_ID)?));
                    *master = listed.unwrap_or(*master);
                }
            }
            (Purpose::Topic(shelf, depth), Reply::Topic { config, .. }, _) => {
                self.read(sim, shelf, depth, Some(*config))
            }
            (Purpose::Topic(shelf, depth), _, Code::NO_TOPIC) => self.read(sim, shelf, depth, None),
            (Purpose::Opened(shelf), _, Code::SUCCESS) => self.look(sim, &shelf, Depth::All),
            (Purpose::Pull(queue, depth), Reply::Pulled(pulled), _) => self.pulled(sim, queue, depth, pulled),
            (Purpose::Pull(queue, Depth::Forced), _, Code::NO_GROUP) => {
                let request = Request::UpdateGroup { group: OBSERVER_GROUP.into(), config: GroupConfig::default() };
                self.ask_master(sim, &queue.broker, request, Purpose::Aside);
                return false;
            }
            (Purpose::Pull(queue, Depth::Forced), _, Code::NO_PERMISSION) => {
                self.ask_master(sim, &queue.broker, requests::set_permission(Perm::READ_WRITE), Purpose::Aside);
                return false;
            }
            (Purpose::Offset, _, Code::SUCCESS | Code::NO_OFFSET) | (Purpose::Aside, ..) => {}
            _ => return false,
        }
        true
    }

    fn read(&mut self, sim: &mut Sim, shelf: Shelf, depth: Depth, config: Option<TopicConfig>) {
        self.watch(&shelf, config.map_or(0, |config| config.read_queues.max(config.write_queues)));
        let ((broker, topic), watched) = (&shelf, self.shelves.entry(shelf.clone()).or_default());
        let readable = config.filter(|config| config.perm.has(Perm::READ)).map_or(0, |config| config.read_queues);
        if depth == Depth::Forced && readable < watched.width {
            let request =
                Request::UpdateTopic { topic: topic.clone(), config: TopicConfig::with_queues(watched.width) };
            return self.ask_master(sim, broker, request, Purpose::Opened(shelf.clone()));
        }
        let beyond = std::mem::take(&mut watched.beyond);
        if config.is_some() && topic.starts_with('%') && watched.route_lookups < ROUTE_LOOKUPS {
            watched.route_lookups += 1;
            self.line.ask(sim, NAME_SERVER, VERSION, Request::Route { topic: topic.clone() }, Purpose::Aside);
        }
        let queue = |id| Queue::new(topic.clone(), broker.clone(), id);
        for id in beyond.into_iter().filter(|_| config.is_some()) {
            self.ask_master(sim, broker, Request::MaxOffset { queue: queue(id) }, Purpose::Aside);
        }
        for queue in (0..readable).map(queue) {
            if depth != Depth::New {
                self.positions.entry(queue.clone()).or_default().0 = 0;
            }
            self.pull(sim, queue, depth);
        }
    }

    fn pulled(&mut self, sim: &mut Sim, queue: Queue, depth: Depth, pulled: &Pulled) {
        let may_be_sent_back = !queue.topic.starts_with(DLQ_PREFIX)
            && self.shelves.contains_key(&(queue.broker.clone(), queue.topic.clone()));
        for message in pulled.messages.iter().filter(|_| may_be_sent_back) {
            let newest = self.newest.entry(queue.broker.clone()).or_default();
            let newest = newest.entry(message.body.to_vec()).or_insert_with(|| message.clone());
            if newest.physical_offset < message.physical_offset {
                *newest = message.clone();
            }
        }
        let (next, furthest) = self.positions.entry(queue.clone()).or_default();
        (*next, *furthest) = (pulled.next_offset, pulled.next_offset.max(*furthest));
        if !pulled.messages.is_empty() && *next < pulled.max_offset {
            self.pull(sim, queue, depth);
        } else if depth != Depth::New && *furthest > pulled.max_offset {
            // As a consumer would that had read the tail before it was lost.
            let request = requests::pull(OBSERVER_GROUP, queue.clone(), *furthest);
            self.ask_master(sim, &queue.broker, request, Purpose::Aside);
        }
    }
}
