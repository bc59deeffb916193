//! The model itself: follows the run, and finds the consumer that each event concerns.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use super::client::Client;
use super::consumer::Consumer;
use super::handover::Miss;
use super::log::{Logs, same_record};
use super::progress::{Progress, judge_abort};
use super::scene::{Now, Scene, Stamp};
use super::{OR_23, OR_25, OR_27, OR_40};
use crate::dlq_redirect::{ConcurrentChecker, Headings};
use crate::rocketmq::adapter::{Feature, Listener, Start};
use crate::rocketmq::{Answer, Cause, DLQ_PREFIX, Fact, Frame, Name, Note, RETRY_PREFIX, Reply, Request, address_of};
use crate::{ConnId, Entry, Event, Fault, Hop, Ledger, Model, NodeName, Time};

/// How often deadlines are looked at.
const LOOK_PERIOD: Time = Time::secs(5);

/// Judges OR-1 to OR-47.
///
/// The consumers that have notes form one group, with one subscription.
///
/// It needs neither the cluster's facts nor the consumers' notes. Without the notes it takes each client that asks
/// for a lock to be an orderly consumer, and judges the rules that frames alone can show.
pub struct Checker {
    scene: Scene,
    logs: Logs,
    group: Group,
    concurrent: ConcurrentChecker,
}

#[derive(Default)]
struct Group {
    consumers: Vec<Consumer>,
    /// The nodes whose processes have notes, orderly or not.
    announced: BTreeSet<NodeName>,
    /// For nodes that have no notes: which client uses each connection.
    client_ids: BTreeMap<ConnId, Name>,
    /// By request, where the cluster will say what it stored, and else by unique key.
    misses: BTreeMap<(ConnId, i32), Miss>,
    misses_by_key: BTreeMap<Name, Miss>,
    progress: Progress,
    next_look: Time,
}

impl Checker {
    /// `broker_lease` is how long the brokers keep a lock. `real_time` widens every tolerance.
    pub fn new(broker_lease: Time, real_time: bool) -> Checker {
        Checker {
            scene: Scene::new(broker_lease, real_time),
            logs: Logs::default(),
            group: Group::default(),
            concurrent: ConcurrentChecker::new(Headings::guarantees_under(OR_40), real_time),
        }
    }

    fn follow_faults(&mut self, event: &Event<Frame, Note>, stamp: Stamp) {
        match event {
            Event::Fault(fault, _) => self.scene.fault_began(fault, stamp),
            Event::Lifted(fault) => self.scene.fault_ended(fault, stamp.at),
            Event::Down(node) => self.scene.went_down(*node),
            Event::Up(node) => self.scene.came_up(*node, stamp.at),
            _ => {}
        }
    }
}

impl Model<Frame, Note> for Checker {
    fn observe(&mut self, entry: &Entry<Frame, Note>, ledger: &mut Ledger) {
        self.concurrent.observe(entry, ledger);
        self.follow_faults(&entry.event, Stamp { at: entry.at, id: entry.id });
        let now = &mut Now { at: entry.at, id: entry.id, scene: &self.scene, logs: &mut self.logs, ledger };
        let group = &mut self.group;
        match &entry.event {
            Event::Sent(hop, frame) => group.sent(now, *hop, frame),
            Event::Delivered(hop, frame) => group.delivered(now, *hop, frame),
            Event::Closed(hop, _) => group.closed(now, *hop),
            Event::Note(note) => group.note(now, note),
            Event::Fault(Fault::Promote { .. }, _) => now.logs.broker_failed(),
            Event::Down(node) if address_of(*node).is_some() => now.logs.broker_failed(),
            Event::Down(node) => group.went_down(now, *node),
            Event::Healed => group.progress.healed(now.at),
            Event::Aborted(how) => return judge_abort(now, &group.consumers, *how),
            Event::Finished => {
                group.look_over(now, true);
                return group.consumers.iter_mut().for_each(|consumer| consumer.end(now));
            }
            _ => {}
        }
        if now.at >= group.next_look {
            group.look_over(now, false);
        }
    }
}

/// The group that a request is about, if it names one.
fn group_of(request: &Request) -> Option<&str> {
    match request {
        Request::Lock(locking) | Request::Unlock(locking) => Some(&locking.group),
        Request::Members { group } | Request::QueryOffset { group, .. } | Request::Commit { group, .. } => Some(group),
        Request::Pull(pull) => Some(&pull.group),
        Request::SendBack(back) => Some(&back.group),
        Request::Send(send) => {
            [RETRY_PREFIX, DLQ_PREFIX].iter().find_map(|prefix| send.queue.topic.strip_prefix(prefix))
        }
        _ => None,
    }
}

impl Group {
    /// The consumers behind one end of a connection.
    fn at(&mut self, node: NodeName, conn: ConnId) -> impl Iterator<Item = &mut Consumer> {
        let ids = &self.client_ids;
        self.consumers.iter_mut().filter(move |Consumer { client, .. }| {
            client.node == node && (client.driven || ids.get(&conn) == Some(&client.id))
        })
    }

    fn driven(&mut self, node: NodeName) -> Option<&mut Consumer> {
        self.consumers.iter_mut().find(|consumer| consumer.client.node == node)
    }

    fn sent(&mut self, now: &mut Now, hop: Hop, frame: &Arc<Frame>) {
        let Frame::Request { id, request, .. } = &**frame else { return };
        if !self.announced.contains(&hop.from) {
            self.discover(now, hop, request);
        }
        let group = group_of(request);
        let ours = self
            .at(hop.from, hop.conn)
            .filter(|consumer| group.is_none_or(|group| consumer.client.settings.group == group));
        let Some(miss) = ours.filter_map(|consumer| consumer.sent(now, hop, frame)).last() else { return };
        if now.logs.complete {
            self.misses.insert((hop.conn, *id), miss);
        } else if let Some(key) = miss.record.unique_key() {
            self.misses_by_key.insert(key.into(), miss);
        }
    }

    /// Learns of consumers from their frames.
    fn discover(&mut self, now: &Now, hop: Hop, request: &Request) {
        match request {
            Request::Heartbeat(heartbeat) => drop(self.client_ids.insert(hop.conn, heartbeat.client.clone())),
            Request::Lock(locking) => {
                self.client_ids.insert(hop.conn, locking.client.clone());
                if self.at(hop.from, hop.conn).all(|consumer| consumer.client.settings.group != locking.group) {
                    let settings = Arc::new(Start { group: locking.group.clone(), ..Start::default() });
                    let mut client = Client::new(hop.from, settings, false, now.stamp());
                    client.id = locking.client.clone();
                    self.consumers.push(Consumer::new(client));
                }
            }
            Request::Unregister { client: id, consumer_group: Some(group), .. } => {
                self.consumers.retain(|Consumer { client, .. }| {
                    client.driven || (&client.id, &client.settings.group) != (id, group)
                });
            }
            _ => {}
        }
    }

    fn delivered(&mut self, now: &mut Now, hop: Hop, frame: &Frame) {
        match frame {
            Frame::Answer { id, answer } => {
                let asked_about =
                    self.at(hop.to, hop.conn).filter_map(|consumer| consumer.answered(now, hop, *id, answer)).last();
                if let Some(topic) = asked_about {
                    self.progress.route_given(now.at, &topic, answer);
                }
                if !self.misses_by_key.is_empty() {
                    self.look_for_retries(now, answer);
                }
            }
            Frame::Request { request: Request::MembersChanged { .. }, .. } => {
                self.at(hop.to, hop.conn).for_each(|consumer| consumer.client.membership.notified(now));
            }
            _ => {}
        }
    }

    /// A real broker shows that it has scheduled a retry only when that is pulled.
    fn look_for_retries(&self, now: &mut Now, answer: &Answer) {
        let Reply::Pulled(pulled) = &answer.reply else { return };
        for message in pulled.messages.iter().filter(|message| message.queue.topic.starts_with(RETRY_PREFIX)) {
            let miss = message.unique_key().and_then(|key| self.misses_by_key.get(key));
            if let Some(miss) = miss.filter(|miss| !same_record(&miss.record, message)) {
                miss.came_back(now);
            }
        }
    }

    fn closed(&mut self, now: &Now, hop: Hop) {
        self.at(hop.from, hop.conn).for_each(|consumer| consumer.closed(now, hop));
        if address_of(hop.from).is_none() {
            self.client_ids.remove(&hop.conn);
        }
    }

    fn note(&mut self, now: &mut Now, note: &Note) {
        match note {
            Note::Starting { node, settings, lacks } => return self.starting(now, *node, settings, lacks),
            Note::Fact(fact) => return self.fact(now, fact),
            Note::Stopping { .. } => self.progress.members_changed(now.at),
            _ => {}
        }
        let Some(consumer) = self.driven(crate::Note::node(note)) else { return };
        match note {
            Note::CallBegan { call, messages, .. } => consumer.call_began(now, *call, messages),
            Note::CallEnded { call, reply, .. } => consumer.call_ended(now, *call, reply),
            Note::Telemetry { operation, id, .. } => consumer.telemetry(operation, id),
            Note::Stopping { .. } => consumer.shutdown_began(now),
            Note::Stopped { .. } => consumer.shutdown_returned(now),
            _ => {}
        }
    }

    fn starting(&mut self, now: &mut Now, node: NodeName, settings: &Arc<Start>, lacks: &BTreeMap<Feature, String>) {
        for (rule, feature) in
            [(OR_23, Feature::DeliveryAttempt), (OR_25, Feature::Batch), (OR_27, Feature::CommitRollback)]
        {
            if let Some(reason) = lacks.get(&feature) {
                now.ledger.unsupported(rule, reason);
            }
        }
        self.progress.members_changed(now.at);
        self.announced.insert(node);
        if settings.listener == Listener::Orderly {
            let mut client = Client::new(node, settings.clone(), true, now.stamp());
            client.has_telemetry = !lacks.contains_key(&Feature::Telemetry);
            client.shows_flag = !lacks.contains_key(&Feature::Flag);
            self.consumers.push(Consumer::new(client));
        }
    }

    fn fact(&mut self, now: &mut Now, fact: &Fact) {
        match fact {
            Fact::Stored { message, cause, .. } => {
                now.logs.stored(message, now.stamp());
                if let Cause::Request { conn, id } = cause
                    && let Some(miss) = self.misses.remove(&(*conn, *id))
                    && !message.queue.topic.starts_with(DLQ_PREFIX)
                {
                    miss.came_back(now);
                }
            }
            Fact::TailLost { messages, .. } => messages.iter().for_each(|message| now.logs.lost(message)),
            Fact::Trimmed { queue, min_offset, .. } => now.logs.trimmed(queue, *min_offset),
            Fact::MadeUpMember { client, joined, .. } => self.progress.made_up_member(now.at, client, *joined),
            Fact::MadeUpLock { queue, until, .. } => self.progress.made_up_lock(queue, *until),
            Fact::LocksLost { .. } | Fact::MasterChanged { .. } | Fact::OffsetsSet { .. } => {}
        }
    }

    fn went_down(&mut self, now: &mut Now, node: NodeName) {
        self.progress.members_changed(now.at);
        for mut consumer in self.consumers.extract_if(.., |consumer| consumer.client.node == node) {
            consumer.end(now);
        }
    }

    fn look_over(&mut self, now: &mut Now, finished: bool) {
        self.next_look = now.at + LOOK_PERIOD;
        let (mut members, mut settled) = (vec![], true);
        for consumer in self.consumers.iter_mut().filter(|consumer| consumer.client.driven) {
            // A member that is on its way out, or has lost its way, may still hold queues or count in the shares.
            settled &= consumer.client.shutdown.is_none() && !consumer.look_over(now);
            members.push(&*consumer);
        }
        if settled {
            self.progress.judge(now, &members, finished);
        }
    }
}
