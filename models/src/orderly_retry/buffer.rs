//! The messages of one take, and whether a call or a commit may pass them (OR-10, OR-14, OR-29).

use std::collections::BTreeMap;
use std::sync::Arc;

use super::client::Client;
use super::hold::Hold;
use super::log::{Log, same_record};
use super::scene::{Now, Stamp};
use super::{OR_10, OR_14, OR_29, OR_46};
use crate::rocketmq::Message;
use crate::rocketmq::adapter::Outcome;
use crate::{Breach, Time};

/// A handover that is unanswered for this long has timed out in any client that then moves on.
const HANDOVER_TIMEOUT: Time = Time::millis(2500);

#[derive(Default)]
pub struct Buffer {
    /// The subscribed messages from the take's start offset on.
    pub slots: BTreeMap<i64, Slot>,
    pub start: i64,
    /// Below this, every subscribed message has a slot.
    pub scanned: i64,
    /// How many slots have had no call.
    pub waiting: usize,
    /// The first offset of the latest call. What lies below has been judged for order.
    pub head: i64,
    /// The highest commit of this take. What lies below has been judged.
    committed: i64,
    /// The client's own position in its earlier takes.
    reached: i64,
}

pub struct Slot {
    pub message: Arc<Message>,
    pub state: State,
    /// The event that led to `state`.
    pub since: Stamp,
    /// The tenure of its latest call.
    pub tenure: u32,
    /// The counter as the listener left it.
    pub counter: i32,
    /// The least and the most that a lawful client's own count of its failures can be.
    pub count: (i32, i32),
    /// A broker has acknowledged a handover of it.
    pub handed_over: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum State {
    Waiting,
    Running,
    Failed(Outcome),
    /// A handover is unanswered.
    Offered,
    /// A handover has failed, or was due and did not show.
    Stranded(Setback),
    Succeeded,
    HandedOver,
    /// Lawful clients disagree on whether it is settled, or the client may have missed the acknowledgement.
    Doubtful,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Setback {
    NotSent,
    Refused,
    Cut,
}

impl State {
    pub fn is_settled(self) -> bool {
        matches!(self, State::Succeeded | State::HandedOver | State::Doubtful)
    }
}

/// How a failed call ended, for a shape.
pub fn manner_of(outcome: Outcome) -> &'static str {
    match outcome {
        Outcome::Null => "returned null",
        Outcome::Error => "ended in an error",
        Outcome::Panic => "panicked",
        Outcome::ReconsumeLater => "returned reconsume-later",
        _ => "asked to suspend",
    }
}

impl Slot {
    pub fn new(message: &Arc<Message>, since: Stamp) -> Slot {
        let stored = message.reconsume_times;
        Slot {
            message: message.clone(),
            state: State::Waiting,
            since,
            tenure: 0,
            counter: stored,
            count: (stored, stored),
            handed_over: false,
        }
    }

    pub fn turn(&mut self, state: State, since: Stamp) {
        (self.state, self.since) = (state, since);
    }

    /// Why it is not settled, and whether that is a handover's failure.
    fn trouble(&self, now: Time) -> (String, bool) {
        let handover = |how: &str| (format!("a message whose handover {how}"), true);
        match self.state {
            State::Failed(outcome) => (format!("a message whose call {}", manner_of(outcome)), false),
            State::Running => ("a message whose call is running".into(), false),
            State::Offered if now - self.since.at < HANDOVER_TIMEOUT => {
                ("a message whose handover is under way".into(), false)
            }
            State::Offered => handover("got no answer"),
            State::Stranded(Setback::NotSent) => handover("is due and has not been sent"),
            State::Stranded(Setback::Refused) => handover("got an error"),
            State::Stranded(Setback::Cut) => handover("lost its connection"),
            _ => ("a message that has had no call".into(), false),
        }
    }
}

impl Buffer {
    pub fn restart(&mut self, start: i64) {
        let reached = self.reached.max(self.committed).max(self.head);
        *self = Buffer { start, scanned: start, head: start, committed: start, reached, ..Buffer::default() };
    }

    pub fn add(&mut self, message: &Arc<Message>, since: Stamp) {
        let offset = message.queue_offset;
        let known = self.slots.get(&offset);
        if offset < self.start || known.is_some_and(|slot| same_record(&slot.message, message)) {
            return;
        }
        self.waiting += usize::from(known.is_none_or(|slot| slot.state != State::Waiting));
        self.slots.insert(offset, Slot::new(message, since));
    }

    /// The client has got to `offset`: what the broker holds before it is the client's to deliver, pulled or not.
    pub fn scan_to(&mut self, offset: i64, client: &Client, log: &Log) {
        if offset <= self.scanned {
            return;
        }
        let passed = log.reliable_from(self.scanned).take_while(|record| record.message.queue_offset < offset);
        for record in passed.filter(|record| client.subscribes_to(&record.message)) {
            if !self.slots.contains_key(&record.message.queue_offset) {
                self.add(&record.message, record.stored);
            }
        }
        self.scanned = offset;
    }

    /// Settled here, in an earlier take or by another client, or lost by the brokers.
    fn may_commit_past(&self, slot: &Slot, log: &Log) -> bool {
        slot.state.is_settled()
            || slot.state == State::Waiting && slot.message.queue_offset < self.reached
            || log.is_settled(&slot.message)
            || log.is_gone(&slot.message)
    }

    /// A repeat that fails must come again, although the message was settled once.
    fn may_deliver_past(&self, slot: &Slot, log: &Log) -> bool {
        match slot.state {
            State::Waiting => self.may_commit_past(slot, log),
            state => state.is_settled() || log.is_gone(&slot.message),
        }
    }

    /// The first message that needs a call.
    pub fn next_due(&self, log: &Log) -> Option<&Slot> {
        self.slots.range(self.head..).map(|(_, slot)| slot).find(|slot| !self.may_deliver_past(slot, log))
    }

    /// Whether the client has nothing left to deliver or to settle.
    pub fn is_drained(&self) -> bool {
        self.waiting == 0 && self.slots.range(self.head..).all(|(_, slot)| slot.state.is_settled())
    }

    fn between(&self, from: i64, to: i64) -> impl Iterator<Item = &Slot> {
        self.slots.range(from..to.max(from)).map(|(_, slot)| slot)
    }
}

impl Hold {
    /// `from` is the offset after the call's previous message, or the head for its first.
    pub fn judge_order(&mut self, now: &mut Now, client: &Client, from: i64, offset: i64) {
        let log = &*now.logs.of(&self.queue);
        self.buffer.scan_to(offset, client, log);
        // Two calls at once are OR-2's.
        let blocks = |slot: &&Slot| slot.state != State::Running && !self.buffer.may_deliver_past(slot, log);
        let Some(slot) = self.buffer.between(from, offset).find(blocks) else {
            if offset > self.buffer.start {
                now.ledger.held(OR_10);
            }
            return;
        };
        let (trouble, handover) = slot.trouble(now.at);
        let (queue, skipped) = (&self.queue, slot.message.queue_offset);
        now.ledger.broke(if handover { OR_29 } else { OR_10 }, &format!("delivery passes {trouble}"), || {
            Breach::new(
                format!("{queue} offset {skipped} is settled before a later message is delivered"),
                format!("offset {offset} is delivered while offset {skipped} is {trouble}"),
            )
            .because(self.evidence_for(slot))
        });
    }

    pub fn judge_commit_reach(&mut self, now: &mut Now, client: &Client, commit: i64) {
        let log = &*now.logs.of(&self.queue);
        self.buffer.scan_to(commit, client, log);
        let from = self.buffer.committed;
        self.buffer.committed = from.max(commit);
        let blocks = |slot: &&Slot| !self.buffer.may_commit_past(slot, log);
        let Some(slot) = self.buffer.between(from, commit).find(blocks) else { return now.ledger.held(OR_14) };
        let (trouble, handover) = slot.trouble(now.at);
        let suspended = matches!(slot.state, State::Failed(_));
        // A commit that comes before the handover's first send is early, whatever becomes of that.
        let rule = match client.shutdown {
            _ if handover && slot.state != State::Stranded(Setback::NotSent) => OR_29,
            Some(_) if slot.state == State::Failed(Outcome::Suspend) => OR_46,
            _ => OR_14,
        };
        let (queue, skipped) = (&self.queue, slot.message.queue_offset);
        now.ledger.broke(rule, &format!("commit passes {trouble}"), || {
            Breach::new(
                format!("no commit of {queue} above {skipped} until that message is settled"),
                format!("{commit} is committed while offset {skipped} is {trouble}"),
            )
            .because(self.evidence_for(slot))
        });
        if suspended && client.shutdown.is_none() {
            self.calls.abandoned.push(skipped);
        }
    }

    fn evidence_for(&self, slot: &Slot) -> Vec<crate::EventId> {
        let failed = self.failed.as_ref().filter(|failed| failed.covers(slot.message.queue_offset));
        failed.into_iter().flat_map(|failed| [failed.began.id, failed.ended.id]).chain([slot.since.id]).collect()
    }
}
