//! Handovers of either kind: what they ask for and what they settle (OR-28, OR-30, OR-39).

use std::sync::Arc;

use super::buffer::{Setback, State};
use super::client::Client;
use super::consumer::Consumer;
use super::content::shown_topic;
use super::hold::Hold;
use super::retry::{CONCURRENT_BUDGET, FailedCall};
use super::scene::{Now, PROMPT, Stamp};
use super::{OR_28, OR_30, OR_31, OR_39};
use crate::rocketmq::adapter::Reply;
use crate::rocketmq::{Code, Kind, Message, Name, Queue, SendBack, SendMessage, property};
use crate::{Breach, ConnId, EventId, Hop, Time};

/// One message of a failed call.
pub struct Failure {
    pub record: Arc<Message>,
    /// The topic and the id that the listener saw.
    pub topic: Name,
    pub id: Name,
    /// The counter as the listener left it, if the history has the call.
    pub counter: Option<i32>,
    /// The least and the most that a lawful client can have counted before this failure.
    pub count: (i32, i32),
    pub handed_over_before: bool,
    pub attempts: Vec<Attempt>,
    pub acknowledged: Option<Acknowledgement>,
    rejects: u32,
}

/// One send or send-back.
pub struct Attempt {
    pub sent: Stamp,
    pub conn: ConnId,
    /// The queue that a send names. `None` for a send-back.
    pub queue: Option<Queue>,
    pub answer: Option<(Stamp, Code)>,
    pub cut: bool,
}

#[derive(Clone, Copy)]
pub struct Acknowledgement {
    pub at: Stamp,
    conn: ConnId,
    /// No client can have missed it, or have stopped waiting for it.
    sure: bool,
}

#[derive(Clone, Copy)]
pub enum Handover<'a> {
    Send(&'a SendMessage),
    SendBack(&'a SendBack),
}

/// A handover that does not ask for the dead-letter queue. What the broker makes of it decides OR-30.
pub struct Miss {
    pub record: Arc<Message>,
    shape: &'static str,
    asked: String,
    evidence: [EventId; 2],
}

impl Miss {
    pub fn came_back(&self, now: &mut Now) {
        let Message { queue, queue_offset, .. } = &*self.record;
        now.ledger.broke(OR_30, self.shape, || {
            Breach::new(
                format!("the handover of {queue} offset {queue_offset} leads to the dead-letter queue"),
                format!("it has {}, so the broker keeps it for a retry, which comes out of order", self.asked),
            )
            .because(self.evidence)
        });
    }
}

impl Failure {
    pub fn new(record: &Arc<Message>, topic: &str, id: &str) -> Failure {
        Failure {
            record: record.clone(),
            topic: topic.into(),
            id: id.into(),
            counter: None,
            count: (i32::MIN, i32::MAX),
            handed_over_before: false,
            attempts: vec![],
            acknowledged: None,
            rejects: 0,
        }
    }

    pub fn is_due(&self, client: &Client) -> bool {
        client.budget().is_some_and(|budget| self.count.0 >= budget)
    }

    pub fn is_surely_acknowledged(&self) -> bool {
        self.acknowledged.is_some_and(|acknowledgement| acknowledgement.sure)
    }

    /// How well a handover fits this failure, if it can be about it at all. Copies of a message share their ids.
    fn fit(&self, client: &Client, hop: Hop, handover: Handover) -> Option<impl Ord + use<>> {
        let (likeness, counted) = match handover {
            Handover::Send(send) => (likeness(&self.record, send)?, send.reconsume_times),
            Handover::SendBack(back) => (names(&self.record, hop, back).then_some(0)?, None),
        };
        let latest = self.attempts.last();
        let awaits_answer = latest.is_some_and(|attempt| attempt.answer.is_none() && !attempt.cut);
        let spent = client.budget().is_some_and(|budget| self.count.1 >= budget);
        let counts_agree = counted.is_some() && counted == self.counter.map(|counter| counter.saturating_add(1));
        Some((likeness, self.acknowledged.is_none(), spent, !awaits_answer, counts_agree, latest.is_some()))
    }
}

fn likeness(record: &Message, send: &SendMessage) -> Option<u8> {
    let key = record.unique_key();
    if key.is_some()
        && [property::UNIQ_KEY, property::ORIGIN_MESSAGE_ID].iter().any(|name| send.properties.get(name) == key)
    {
        return Some(2);
    }
    let same_keys =
        record.properties.get(property::KEYS).is_some_and(|keys| send.properties.get(property::KEYS) == Some(keys));
    (send.body == record.body || same_keys).then_some(1)
}

fn names(record: &Message, hop: Hop, back: &SendBack) -> bool {
    record.physical_offset == back.physical_offset && record.queue.broker == hop.to.family()
}

impl Consumer {
    /// Judges a handover, and returns the queue and the message that it is about.
    pub fn handover_sent(
        &mut self,
        now: &mut Now,
        hop: Hop,
        handover: Handover,
    ) -> Option<(Arc<Message>, Option<Miss>)> {
        if !self.client.driven {
            self.presume_failure(now, hop, handover);
        }
        let Some((queue, place)) = self.failure_behind(hop, handover) else {
            if self.client.driven && now.logs.complete && now.scene.calm_from() == Time::ZERO {
                now.ledger.broke(OR_31, "handover of a message that has not failed", || {
                    Breach::new("a handover names or copies a message of a failed call", "this one matches none")
                });
            }
            return None;
        };
        let (client, hold) = self.hold(&queue);
        hold.notice_lapse(now, client);
        let mut failed = hold.failed.take()?;
        let miss = hold.judge_attempt(now, client, &failed, place, handover);
        let failure = &mut failed.failures[place];
        let queue = match handover {
            Handover::Send(send) => Some(send.queue.clone()),
            Handover::SendBack(_) => None,
        };
        failure.attempts.push(Attempt { sent: now.stamp(), conn: hop.conn, queue, answer: None, cut: false });
        let record = failure.record.clone();
        if !failed.judged {
            hold.turn_unsettled(failed.take, &record, State::Offered, now.stamp());
        }
        hold.failed = Some(failed);
        Some((record, miss))
    }

    fn failure_behind(&self, hop: Hop, handover: Handover) -> Option<(Queue, usize)> {
        let failed = self.holds.values().filter_map(|hold| Some((hold, hold.failed.as_ref()?)));
        let fits = failed.flat_map(|(hold, failed)| {
            failed.failures.iter().enumerate().filter_map(move |(place, failure)| {
                let fit = failure.fit(&self.client, hop, handover)?;
                Some(((!failed.judged, fit, std::cmp::Reverse((failed.ended.id, place))), hold, place))
            })
        });
        fits.max_by(|one, other| one.0.cmp(&other.0)).map(|(_, hold, place)| (hold.queue.clone(), place))
    }

    /// Without calls in the history, a handover is the only sign that one has failed.
    fn presume_failure(&mut self, now: &Now, hop: Hop, handover: Handover) {
        for hold in self.holds.values_mut() {
            let from = hold.commits.latest.map_or(0, |(offset, _)| offset);
            let slot = hold.buffer.slots.range(from..).map(|(_, slot)| slot).find(|slot| match handover {
                Handover::Send(send) => likeness(&slot.message, send) == Some(2),
                Handover::SendBack(back) => names(&slot.message, hop, back),
            });
            let Some(record) = slot.map(|slot| &slot.message) else { continue };
            let failure =
                Failure::new(record, shown_topic(&self.client, record), record.unique_key().unwrap_or_default());
            let (began, ended, reply) = (now.stamp(), now.stamp(), Reply::default());
            let (take, tenure, failures) = (hold.take, hold.tenure, vec![failure]);
            hold.failed =
                Some(FailedCall { began, ended, take, tenure, reply, by_hand: false, failures, judged: false });
            return;
        }
    }

    pub fn telemetry(&mut self, operation: &str, id: &str) {
        let failed = self.holds.values_mut().filter_map(|hold| hold.failed.as_mut());
        let failures = failed.flat_map(|failed| &mut failed.failures).filter(|failure| failure.id == id);
        let latest = failures.max_by_key(|failure| failure.attempts.last().map(|attempt| attempt.sent.id));
        if let Some(failure) = latest.filter(|_| operation == "reject") {
            failure.rejects += 1;
        }
    }
}

impl Hold {
    fn turn_unsettled(&mut self, take: u32, record: &Arc<Message>, state: State, stamp: Stamp) {
        if let Some(slot) = self.slot_of(take, record).filter(|slot| !slot.state.is_settled()) {
            slot.turn(state, stamp);
        }
    }

    fn judge_attempt(
        &self,
        now: &mut Now,
        client: &mut Client,
        failed: &FailedCall,
        place: usize,
        handover: Handover,
    ) -> Option<Miss> {
        let failure = &failed.failures[place];
        let (queue, offset) = (&self.queue, failure.record.queue_offset);
        if let Some(acknowledgement) = failure.acknowledged.filter(|ack| ack.sure && failed.tenure == self.tenure) {
            now.ledger.broke(OR_39, "another handover after an acknowledgement", || {
                Breach::new(
                    format!("{queue} offset {offset} is handed over once"),
                    "it is sent again after the acknowledgement",
                )
                .because([failed.ended.id, acknowledgement.at.id])
            });
        } else {
            if failure.attempts.is_empty() {
                self.judge_budget_spent(now, client, failed, failure);
            }
            self.judge_manner(now, client, failed, failure, handover);
        }
        let (asks, shape, count, most) = match handover {
            Handover::Send(send) => {
                let (count, most) = (send.reconsume_times.unwrap_or(0), send.max_reconsume_times);
                // The sends before a resend may not show, if their connections were refused.
                let shape =
                    if count == 0 && most.is_none() { "send without counts" } else { "send with too low a count" };
                (count > most.unwrap_or(CONCURRENT_BUDGET), shape, count, most)
            }
            Handover::SendBack(back) => {
                now.ledger.held(OR_31);
                let (count, most) = (failure.record.reconsume_times, back.max_reconsume_times);
                let asks = back.delay_level < 0 || count >= most.unwrap_or(CONCURRENT_BUDGET);
                (asks, "send-back that asks for a retry", count, most)
            }
        };
        if asks {
            now.ledger.held(OR_30);
            return None;
        }
        let asked = format!("count {count} and {}", most.map_or("no maximum".into(), |most| format!("maximum {most}")));
        Some(Miss { record: failure.record.clone(), shape, asked, evidence: [failed.ended.id, now.id] })
    }

    /// `sent` is the send or send-back of `record` that `kind` and `code` answer.
    pub fn handover_answered(
        &mut self,
        now: &mut Now,
        client: &Client,
        record: &Arc<Message>,
        sent: Stamp,
        answer: (Kind, Code),
    ) {
        let (kind, code) = answer;
        let stored = code == Code::SUCCESS
            || kind == Kind::Send && matches!(code, Code::FLUSH_TIMEOUT | Code::NO_SLAVE | Code::SLAVE_TIMEOUT);
        let sure = self.note_answer(now, client, sent, code, stored);
        now.ledger.reach(("handover", kind, stored, sure, self.is_kept(), now.scene.weather()));
        let stamp = now.stamp();
        if !stored {
            if let Some(slot) = self.slot_of(self.take, record).filter(|slot| slot.state == State::Offered) {
                slot.turn(State::Stranded(Setback::Refused), stamp);
            }
            return;
        }
        now.logs.of(&self.queue).settle(record);
        let take = self.failed.as_ref().map_or(self.take, |failed| failed.take);
        let Some(slot) = self.slot_of(take, record) else { return };
        slot.handed_over = true;
        if !matches!(slot.state, State::Waiting | State::Running | State::Succeeded) {
            slot.turn(if sure { State::HandedOver } else { State::Doubtful }, stamp);
        }
        let Some(failed) =
            self.failed.as_ref().filter(|failed| sure && !failed.by_hand && failed.tenure == self.tenure)
        else {
            return;
        };
        if failed.failures.iter().all(Failure::is_surely_acknowledged) {
            self.calls.free_from = now.at;
            self.owe_commit(stamp, record.queue_offset);
        }
    }

    /// Returns whether the answer is an acknowledgement that the client cannot have missed.
    fn note_answer(&mut self, now: &Now, client: &Client, sent: Stamp, code: Code, stored: bool) -> bool {
        let Some(failed) = &mut self.failed else { return false };
        // A batch's handovers go one after the other, each with a deadline of its own.
        let mut began = failed.ended;
        for failure in &mut failed.failures {
            if let Some(attempt) = failure.attempts.iter_mut().find(|attempt| attempt.sent.id == sent.id) {
                attempt.answer = Some((now.stamp(), code));
                let undisturbed = !now.scene.paused_since(client.node, began.at) && client.shutdown.is_none();
                let in_time = now.since(began) <= now.scene.shortest_timeout;
                let sure = stored && client.driven && !failed.judged && undisturbed && in_time;
                if stored && failure.acknowledged.is_none() {
                    failure.acknowledged = Some(Acknowledgement { at: now.stamp(), conn: attempt.conn, sure });
                }
                return sure;
            }
            began = failure.attempts.last().and_then(|attempt| attempt.answer).map_or(began, |(answer, _)| answer);
        }
        false
    }

    pub fn handover_connection_closed(&mut self, now: &Now, conn: ConnId) {
        let Some(mut failed) = self.failed.take_if(|failed| !failed.judged) else { return };
        for failure in &mut failed.failures {
            if let Some(attempt) = failure.attempts.last_mut().filter(|last| last.conn == conn && last.answer.is_none())
            {
                attempt.cut = true;
                // A client closes the connection itself when it has waited too long.
                if now.since(attempt.sent) <= PROMPT {
                    self.turn_unsettled(failed.take, &failure.record, State::Stranded(Setback::Cut), now.stamp());
                }
            }
            // What a connection delivered just before it closed may never have been read.
            if let Some(ack) = failure.acknowledged.as_mut().filter(|ack| ack.conn == conn && now.races(ack.at)) {
                ack.sure = false;
                self.forgive_commit();
                if let Some(slot) = self.slot_of(failed.take, &failure.record) {
                    slot.state = State::Doubtful;
                }
            }
        }
        self.failed = Some(failed);
    }

    pub fn judge_commit_after_handover(&self, now: &mut Now, commit: i64) {
        let last = self.failed.as_ref().and_then(|failed| failed.failures.last());
        if last.is_some_and(|last| last.is_surely_acknowledged() && last.record.queue_offset == commit - 1) {
            now.ledger.held(OR_28);
        }
    }

    /// Nothing more will be sent for this failure.
    pub fn judge_finished_handover(&self, now: &mut Now, client: &Client, failed: &FailedCall, failure: &Failure) {
        self.judge_last_send(now, client, failed, failure);
        let Some(acknowledgement) = failure.acknowledged.filter(|acknowledgement| acknowledgement.sure) else { return };
        let (queue, offset, rejects) = (&self.queue, failure.record.queue_offset, failure.rejects);
        let shape = if rejects == 0 { "telemetry shows no reject" } else { "telemetry shows several rejects" };
        now.ledger.expect(OR_39, !client.has_telemetry || rejects == 1, shape, || {
            Breach::new(format!("one reject operation for {queue} offset {offset}"), format!("there are {rejects}"))
                .because([failed.ended.id, acknowledgement.at.id])
        });
    }

    /// The consumer or the run has ended, so no next call will close the latest failure.
    pub fn judge_last_failure(&mut self, now: &mut Now, client: &Client) {
        let over = |failed: &mut FailedCall| {
            let attempts = failed.failures.iter().flat_map(|failure| &failure.attempts);
            let latest = attempts.map(|attempt| attempt.sent.at).max();
            !failed.judged && client.shutdown.is_none() && latest.is_some_and(|at| now.at > at + Time::secs(5))
        };
        if let Some(failed) = self.failed.take_if(over) {
            failed.failures.iter().for_each(|failure| self.judge_finished_handover(now, client, &failed, failure));
        }
    }
}
