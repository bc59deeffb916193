//! One consumer process: matches its requests with their answers, and passes frames and calls to the right queue.

use std::collections::BTreeMap;
use std::sync::Arc;

use super::assignment::judge_unknown_request;
use super::client::Client;
use super::handover::{Handover, Miss};
use super::hold::Hold;
use super::scene::{Now, Stamp};
use crate::rocketmq::adapter::{self, Delivery};
use crate::rocketmq::{
    Answer, CallId, DLQ_PREFIX, Frame, Kind, Message, NAME_SERVER, Name, Pull, Queue, Reply, Request,
};
use crate::{ConnId, Hop};

pub struct Consumer {
    pub client: Client,
    pub holds: BTreeMap<Queue, Hold>,
    asked: BTreeMap<(ConnId, i32), Asked>,
    /// The queue of each running call.
    running: BTreeMap<CallId, Queue>,
}

/// A request that waits for its answer.
struct Asked {
    frame: Arc<Frame>,
    sent: Stamp,
    about: About,
}

enum About {
    Other,
    /// A pull, in this take.
    Take(u32),
    /// A handover of this message.
    Record(Arc<Message>),
}

impl Consumer {
    pub fn new(client: Client) -> Consumer {
        Consumer { client, holds: BTreeMap::new(), asked: BTreeMap::new(), running: BTreeMap::new() }
    }

    pub fn hold(&mut self, queue: &Queue) -> (&mut Client, &mut Hold) {
        (&mut self.client, self.holds.entry(queue.clone()).or_insert_with(|| Hold::new(queue.clone())))
    }

    /// Returns a handover whose fate at the broker has to be watched.
    pub fn sent(&mut self, now: &mut Now, hop: Hop, frame: &Arc<Frame>) -> Option<Miss> {
        let Frame::Request { id, oneway, request, .. } = &**frame else { return None };
        let (mut about, mut miss) = (About::Other, None);
        match request {
            Request::Route { topic } => self.client.route_asked(now, topic),
            Request::Heartbeat(heartbeat) => self.client.heartbeat_sent(now, heartbeat),
            Request::Members { .. } => self.client.membership.asked(now),
            Request::Lock(locking) => {
                self.client.judge_addressee(now, hop.to, Kind::Lock);
                self.lock_asked(now, locking);
            }
            Request::Unlock(locking) => {
                locking.queues.iter().for_each(|queue| self.unlock_sent(now, hop, queue, *oneway))
            }
            Request::QueryOffset { queue, .. } => {
                let (client, hold) = self.hold(queue);
                hold.offset_asked(now, client);
            }
            Request::Commit { queue, offset, .. } => {
                self.commit_sent(now, hop, queue, *offset, *oneway);
                return None;
            }
            Request::Pull(pull) => about = About::Take(self.pull_sent(now, hop, pull)),
            Request::Send(_) | Request::SendBack(_) => {
                let handover = self.as_handover(request)?;
                self.client.judge_addressee(now, hop.to, request.kind());
                let record;
                (record, miss) = self.handover_sent(now, hop, handover)?;
                about = About::Record(record);
            }
            Request::Unregister { consumer_group: Some(_), .. } => {
                if let Some(shutdown) = &mut self.client.shutdown {
                    shutdown.unregistered = Some(now.stamp());
                }
            }
            Request::Unknown { code, .. } => judge_unknown_request(now, *code),
            _ => {}
        }
        if !oneway {
            self.asked.insert((hop.conn, *id), Asked { frame: frame.clone(), sent: now.stamp(), about });
        }
        miss
    }

    fn as_handover<'a>(&self, request: &'a Request) -> Option<Handover<'a>> {
        match request {
            Request::SendBack(back) => Some(Handover::SendBack(back)),
            Request::Send(send) => {
                let topic = &send.queue.topic;
                (*topic == self.client.retry_topic || topic.starts_with(DLQ_PREFIX)).then_some(Handover::Send(send))
            }
            _ => None,
        }
    }

    fn unlock_sent(&mut self, now: &mut Now, hop: Hop, queue: &Queue, oneway: bool) {
        let (client, hold) = self.hold(queue);
        hold.unlock_sent(now, client, oneway);
        hold.lock.unlocked_at = Some(hop.to);
        if let Some(shutdown) = &mut client.shutdown {
            shutdown.unlocked.get_or_insert(now.stamp());
        }
    }

    fn commit_sent(&mut self, now: &mut Now, hop: Hop, queue: &Queue, offset: i64, oneway: bool) {
        let (client, hold) = self.hold(queue);
        client.judge_addressee(now, hop.to, Kind::Commit);
        hold.commit_requested(now, client, offset, oneway);
        if let Some(shutdown) = &mut client.shutdown {
            shutdown.committed = Some(now.stamp());
        }
    }

    /// Returns the take to which the pull belongs.
    fn pull_sent(&mut self, now: &mut Now, hop: Hop, pull: &Pull) -> u32 {
        let (client, hold) = self.hold(&pull.queue);
        hold.pull_sent(now, client, hop.conn, pull);
        hold.judge_pull_addressee(now, client, hop.to, pull.commit);
        if let Some(commit) = pull.commit {
            hold.committed(now, client, commit);
        }
        hold.take
    }

    /// Returns the topic of a request for a route.
    pub fn answered(&mut self, now: &mut Now, hop: Hop, id: i32, answer: &Answer) -> Option<Name> {
        let Asked { frame, sent, about } = self.asked.remove(&(hop.conn, id))?;
        let Frame::Request { request, .. } = &*frame else { return None };
        self.client.broker_answered(now, hop, answer.to);
        match (request, about) {
            (Request::Route { topic }, _) => {
                self.client.route_answered(now, sent, topic, answer);
                return Some(topic.clone());
            }
            (Request::Heartbeat(_), _) => self.client.membership.heartbeat_at = now.at,
            (Request::Members { .. }, _) if self.client.driven => self.members_answered(now, answer),
            (Request::Lock(locking), _) => {
                let granted = match &answer.reply {
                    Reply::Locked(queues) => Some(&**queues),
                    _ => None,
                };
                self.lock_answered(now, hop, sent, locking, granted);
            }
            (
                Request::QueryOffset { queue, .. }
                | Request::MaxOffset { queue }
                | Request::MinOffset { queue }
                | Request::OffsetByTime { queue, .. },
                _,
            ) => {
                let (client, hold) = self.hold(queue);
                hold.offset_answered(now, client, answer);
            }
            (Request::Pull(pull), About::Take(take)) => {
                let (client, hold) = self.hold(&pull.queue);
                hold.pull_answered(now, client, sent, take, answer);
            }
            (_, About::Record(record)) => {
                let (client, hold) = self.hold(&record.queue);
                hold.handover_answered(now, client, &record, sent, (answer.to, answer.code));
            }
            _ => {}
        }
        None
    }

    /// The client's end of a connection has closed.
    pub fn closed(&mut self, now: &Now, hop: Hop) {
        while let Some((&key, _)) = self.asked.range((hop.conn, i32::MIN)..=(hop.conn, i32::MAX)).next() {
            self.asked.remove(&key);
        }
        if hop.to == NAME_SERVER {
            return;
        }
        self.client.broker_connection_closed(now, hop);
        for hold in self.holds.values_mut() {
            hold.taking.may_retake |= hold.queue.broker == hop.to.family();
            hold.pulls.connection_closed(hop.conn);
            hold.lock_connection_closed(now, hop.conn);
            hold.handover_connection_closed(now, hop.conn);
        }
    }

    pub fn call_began(&mut self, now: &mut Now, call: CallId, deliveries: &Arc<[Delivery]>) {
        let Some(first) = deliveries.first() else { return };
        self.judge_call_in_shutdown(now);
        let queue = Queue::new(first.queue_topic.clone(), first.broker.clone(), first.queue_id);
        let (client, hold) = self.hold(&queue);
        hold.call_began(now, client, call, deliveries);
        self.running.insert(call, queue);
    }

    pub fn call_ended(&mut self, now: &mut Now, call: CallId, reply: &adapter::Reply) {
        self.judge_wait_in_shutdown(now);
        if let Some(hold) = self.running.remove(&call).and_then(|queue| self.holds.get_mut(&queue)) {
            hold.call_ended(now, &mut self.client, call, reply);
        }
    }

    /// Judges what should have happened by now. Returns whether the client has missed a promotion, which then
    /// explains whatever else it fails to do.
    pub fn look_over(&mut self, now: &mut Now) -> bool {
        let calm = now.scene.calm_from();
        let astray = self.client.judge_route_timers(now, calm);
        self.judge_assignment(now);
        for hold in self.holds.values_mut() {
            hold.notice_lapse(now, &self.client);
            hold.judge_lock_timers(now, &self.client);
            hold.judge_commit_timers(now, &self.client, calm);
            hold.judge_commits_to_slave(now, &self.client);
            hold.judge_abandoned(now, false);
        }
        astray
    }

    /// The process or the run has ended.
    pub fn end(&mut self, now: &mut Now) {
        self.judge_shutdown(now);
        for hold in self.holds.values_mut() {
            hold.judge_last_failure(now, &self.client);
            hold.judge_abandoned(now, true);
        }
    }
}
