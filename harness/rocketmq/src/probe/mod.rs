//! A simulated client that tests brokers through the wire alone, so one case runs on a simulated and on a real cluster.
//!
//! The node `probe` carries out a scenario's operations, one at a time. The node `observer` reads back what they
//! stored. Neither judges anything.

mod agenda;
mod line;
mod observer;
pub mod op;
mod requests;

use std::collections::VecDeque;
use std::sync::Arc;

use lockstride_models::dlq_redirect::Deployment;
use lockstride_models::rocketmq::{
    Answer, Code, GroupConfig, Name, Queue, RETRY_PREFIX, Reply, Request, SCHEDULE_TOPIC, TopicConfig, VERSION,
    dlq_topic, retry_topic,
};
use lockstride_models::{NodeName, Time};

use self::agenda::Agenda;
use self::line::Line;
use self::observer::{Depth, OBSERVER_GROUP, Observer, Shelf};
pub use self::op::Op;
use crate::cluster::{ReplicationMode, Topology};
use crate::driver::GROUP;
use crate::{Input, Sim};

pub const PROBE: NodeName = NodeName::fixed("probe");
pub const OBSERVER: NodeName = NodeName::fixed("observer");

/// Before a set-up request that failed is made again.
const SET_UP_PAUSE: Time = Time::millis(500);

#[derive(Debug)]
pub enum Timer {
    /// Of this node's request with this id.
    Timeout(NodeName, i32),
    NextOp,
    Look,
    Round,
}

/// What the checker has to know of a cluster with this topology.
pub fn deployment(topology: &Topology, real_time: bool) -> Deployment {
    Deployment {
        processes: topology.broker_nodes().collect(),
        controller: topology.replication.has_controller(),
        sends_wait: matches!(topology.replication, ReplicationMode::Sync | ReplicationMode::ControllerAllAck),
        topics: topology.topics.clone(),
        lease: topology.lease,
        delay_levels: topology.delay_levels.clone(),
        flush_period: topology.flush_period,
        copy_period: topology.copy_period(),
        slave_read: topology.slave_read,
        auto_create_topics: topology.auto_create_topics,
        auto_create_groups: topology.auto_create_groups,
        real_time,
    }
}

/// A world shows it every input, before its servers take theirs. It finishes the run once all has been read back.
pub struct Probe {
    deployment: Deployment,
    line: Line<Sequel>,
    observer: Observer,
    agenda: Agenda,
    /// Requests that must succeed before the first operation, and the broker name for each.
    set_up: VecDeque<(NodeName, Request)>,
    ops: VecDeque<Op>,
    pausing: bool,
}

/// What follows when a request has ended.
enum Sequel {
    SetUp,
    /// Look at these topics, of which the first gets the copy unless it is dead-lettered.
    Write {
        shelves: Vec<Shelf>,
        level: usize,
    },
    Nothing,
}

impl Probe {
    pub fn new(sim: &mut Sim, topology: &Topology) -> Probe {
        let deployment = deployment(topology, sim.setting().real_time);
        let groups = [OBSERVER_GROUP].into_iter().chain(topology.auto_create_groups.then_some(GROUP));
        let groups = groups.map(|group| Request::UpdateGroup { group: group.into(), config: GroupConfig::default() });
        let config = TopicConfig::with_queues(topology.queues as i32);
        let topics = topology.topics.iter().map(|topic| Request::UpdateTopic { topic: topic.clone(), config });
        let requests: Vec<_> = groups.chain(topics).collect();
        let names = deployment.processes.iter().filter_map(|node| node.as_str().strip_suffix('0')?.parse().ok());
        let mut probe = Probe {
            set_up: names.flat_map(|name| requests.iter().map(move |request| (name, request.clone()))).collect(),
            line: Line::new(sim, PROBE),
            observer: Observer::new(sim, deployment.processes.clone()),
            agenda: Agenda::new(sim, &deployment),
            deployment,
            ops: VecDeque::new(),
            pausing: false,
        };
        probe.go_on(sim);
        probe
    }

    /// The operation waits for those before it.
    pub fn apply(&mut self, sim: &mut Sim, op: Op) {
        self.ops.push_back(op);
        self.go_on(sim);
    }

    pub fn handle(&mut self, sim: &mut Sim, input: &Input) {
        for (sequel, answer) in self.line.ended_by(sim, input) {
            self.follow_up(sim, sequel, answer);
        }
        self.pausing &= !matches!(input, Input::Timer(_, crate::Timer::Probe(Timer::NextOp)));
        self.go_on(sim);
        self.observer.handle(sim, input);
        self.agenda.handle(sim, &mut self.observer, input, self.line.is_idle() && !self.pausing);
    }

    fn pause(&mut self, sim: &mut Sim, length: Time) {
        self.pausing = true;
        sim.set_timer(NodeName::HARNESS, length, Timer::NextOp);
    }

    fn go_on(&mut self, sim: &mut Sim) {
        while self.line.is_idle() && !self.pausing {
            if let Some((name, request)) = self.set_up.front() {
                let Some(master) = self.observer.resolve(*name) else { return };
                return self.line.ask(sim, master, VERSION, request.clone(), Sequel::SetUp);
            }
            let Some(op) = self.ops.pop_front() else { return };
            self.agenda.stay_busy(sim.now());
            if let Some(node) = self.observer.resolve(op.to()) {
                self.carry_out(sim, node, op);
            }
        }
    }

    fn carry_out(&mut self, sim: &mut Sim, node: NodeName, op: Op) {
        let broker = node.family();
        let shelf = |topic: Name| (Name::from(broker), topic);
        let request = match op {
            Op::Send(op) => return self.send(sim, node, &op),
            Op::SendBack(op) => return self.send_back(sim, node, &op),
            Op::Disconnect(_) => return drop(self.line.hang_up(sim, node)),
            Op::Lock(member) => Request::Lock(requests::locking(&member, broker)),
            Op::Unlock(member) => Request::Unlock(requests::locking(&member, broker)),
            Op::Heartbeat(member) => {
                self.agenda.expect(sim, &shelf(retry_topic(&member.group)), Time::ZERO);
                requests::heartbeat(&member)
            }
            Op::Unregister(op::Member { client, group, .. }) => {
                Request::Unregister { client, producer_group: None, consumer_group: Some(group) }
            }
            Op::Members(member) => Request::Members { group: member.group },
            Op::Commit(op::Position { group, topic, queue, offset, .. }) => {
                let queue = Queue::new(topic, broker, queue);
                self.observer.watch_offset(&group, &queue);
                Request::Commit { group, queue, offset: offset.into() }
            }
            Op::QueryOffset(at) => requests::query_offset(&at.group, Queue::new(at.topic, broker, at.queue)),
            Op::Pull(at) => requests::pull(&at.group, Queue::new(at.topic, broker, at.queue), at.offset.into()),
            Op::SetTopic(op::SetTopic { topic, queues, write_queues, perm, .. }) => {
                let config = TopicConfig { read_queues: queues, write_queues: write_queues.unwrap_or(queues), perm };
                self.observer.watch(&shelf(topic.clone()), queues.max(config.write_queues));
                Request::UpdateTopic { topic, config }
            }
            Op::SetGroup(op::SetGroup { group, max, retry_queues, .. }) => {
                if retry_queues > 1 {
                    self.observer.watch(&shelf(retry_topic(&group)), retry_queues);
                }
                let config = GroupConfig { retry_max_times: max, retry_queues, ..GroupConfig::default() };
                Request::UpdateGroup { group, config }
            }
            Op::SetPermission(op) => requests::set_permission(op.perm),
        };
        self.line.ask(sim, node, VERSION, request, Sequel::Nothing);
    }

    fn send(&mut self, sim: &mut Sim, node: NodeName, op: &op::Send) {
        let send = requests::send(op, node.family());
        let topic = &send.queue.topic;
        // An ordinary send has no group but its producer's to be wrongly dead-lettered for.
        let group = topic.strip_prefix(RETRY_PREFIX).or(op.count.and(Some(requests::PRODUCER_GROUP)));
        let topics = [topic.clone()].into_iter().chain(group.map(dlq_topic));
        let shelves: Vec<Shelf> = topics.map(|topic| (node.family().into(), topic)).collect();
        if let Some(dead_letters) = shelves.get(1).filter(|_| op.queue > 0) {
            self.observer.watch_beyond(dead_letters, op.queue);
        }
        let level = self.deployment.effective_level(op.level.unwrap_or(0));
        self.line.ask(sim, node, op.version, Request::Send(Arc::new(send)), Sequel::Write { shelves, level });
    }

    fn send_back(&mut self, sim: &mut Sim, node: NodeName, op: &op::SendBack) {
        let original = self.observer.newest_copy(node.family(), op.message).filter(|_| !op.missing);
        if original.is_none() && !op.missing {
            return;
        }
        let by_count = original.map_or(0, |original| original.reconsume_times).saturating_add(3);
        let level = self.deployment.effective_level(if op.level == 0 { by_count } else { op.level });
        let shelves = [retry_topic(&op.group), dlq_topic(&op.group)].map(|topic| (node.family().into(), topic)).into();
        let request = Request::SendBack(requests::send_back(op, original));
        self.line.ask(sim, node, op.version, request, Sequel::Write { shelves, level });
    }

    fn follow_up(&mut self, sim: &mut Sim, sequel: Sequel, answer: Option<&Answer>) {
        match sequel {
            Sequel::SetUp if answer.is_some_and(|answer| answer.code == Code::SUCCESS) => drop(self.set_up.pop_front()),
            Sequel::SetUp => self.pause(sim, SET_UP_PAUSE),
            Sequel::Write { shelves, level } => {
                let (broker, topic) = &shelves[0];
                if let Some(Answer { reply: Reply::Sent(receipt), .. }) = answer {
                    self.observer.watch(&shelves[0], receipt.queue_id.saturating_add(1));
                } else if let Some(group) = topic.strip_prefix(RETRY_PREFIX) {
                    self.observer.query_offsets(sim, Some((group, broker)));
                }
                if let Some(index) = level.checked_sub(1) {
                    self.observer.look_at_queue(sim, Queue::new(SCHEDULE_TOPIC, broker.clone(), index as i32));
                }
                for shelf in &shelves {
                    self.observer.look(sim, shelf, Depth::New);
                    self.agenda.expect(sim, shelf, self.deployment.delay(level));
                }
                // The next operation may send back the copy that the observer is about to find.
                self.pause(sim, self.deployment.slack() / 10);
            }
            Sequel::Nothing => {}
        }
    }
}
