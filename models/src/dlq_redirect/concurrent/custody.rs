//! DL-19: somebody always has a failed message, be it the consumer or a broker.

use std::collections::{BTreeMap, BTreeSet};

use super::{Now, PATIENCE, Weather};
use crate::rocketmq::adapter::{Outcome, StartPolicy};
use crate::rocketmq::{Fact, Kind, Message, Queue, RETRY_PREFIX};
use crate::{Breach, BreachKind, EventId, Time};

/// One group's failed messages.
#[derive(Default)]
pub struct Custody(BTreeMap<Queue, Offsets>);

#[derive(Default)]
struct Offsets {
    owed: BTreeMap<i64, Debt>,
    /// Settled, reported already, or excused by something that the run did to the queue.
    closed: BTreeSet<i64>,
    /// The first commit that passed each message of a running call, or `None` while none has.
    running: BTreeMap<i64, Option<EventId>>,
}

/// A copy that must be delivered or handed over before a commit may pass it.
struct Debt {
    stage: Stage,
    since: Time,
    /// What made it a debt, and what last happened to it.
    events: [EventId; 2],
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Stage {
    /// It is a failed message's copy in the retry topic, and has had no call.
    CameBack,
    Failed(Outcome),
    Called,
    Unanswered(Kind),
    Refused(Kind),
}

impl Stage {
    fn circumstances(self) -> &'static str {
        match self {
            Stage::CameBack => "a retry that had no call",
            Stage::Failed(Outcome::Null) => "no handover after a null result",
            Stage::Failed(Outcome::Error) => "no handover after an error",
            Stage::Failed(Outcome::Panic) => "no handover after a panic",
            Stage::Failed(Outcome::Suspend) => "no handover after a suspend result",
            Stage::Failed(Outcome::Success) => "no handover beyond the acknowledged index",
            Stage::Failed(_) => "no handover after a failure",
            Stage::Called => "a further call is running",
            Stage::Unanswered(Kind::SendBack) => "the send-back has no answer",
            Stage::Unanswered(_) => "the publication has no answer",
            Stage::Refused(Kind::SendBack) => "the send-back was refused",
            Stage::Refused(_) => "the publication was refused",
        }
    }
}

impl Custody {
    fn of(&mut self, queue: &Queue) -> &mut Offsets {
        self.0.entry(queue.clone()).or_default()
    }

    fn owe(&mut self, now: &Now, message: &Message, stage: Stage) {
        let offsets = self.of(&message.queue);
        if !offsets.closed.contains(&message.queue_offset) {
            offsets.owed.insert(message.queue_offset, Debt { stage, since: now.at, events: [now.id; 2] });
        }
    }

    fn advance(&mut self, now: &mut Now, message: &Message, stage: Stage) {
        if let Some(debt) = self.of(&message.queue).owed.get_mut(&message.queue_offset) {
            now.ledger.reach(("custody", debt.stage, stage, now.weather));
            (debt.stage, debt.since, debt.events[1]) = (stage, now.at, now.id);
        }
    }

    pub fn came_back(&mut self, now: &Now, message: &Message) {
        if !self.of(&message.queue).owed.contains_key(&message.queue_offset) {
            self.owe(now, message, Stage::CameBack);
        }
    }

    pub fn delivered(&mut self, now: &mut Now, message: &Message) {
        self.of(&message.queue).running.entry(message.queue_offset).or_default();
        self.advance(now, message, Stage::Called);
    }

    pub fn failed(&mut self, now: &mut Now, message: &Message, outcome: Outcome) {
        let offsets = self.of(&message.queue);
        if let Some(commit) = offsets.running.remove(&message.queue_offset).flatten()
            && offsets.closed.insert(message.queue_offset)
        {
            offsets.owed.remove(&message.queue_offset);
            now.ledger.broke(now.headings.custody, "commit during a call that then fails", || {
                let expected = format!("no commit beyond {} before its call has ended", super::describe(message));
                Breach::new(expected, "a commit passed it during the call, and the call failed").because([commit])
            });
        }
        self.owe(now, message, Stage::Failed(outcome));
    }

    pub fn handing_over(&mut self, now: &mut Now, message: &Message, by: Kind) {
        self.advance(now, message, Stage::Unanswered(by));
    }

    pub fn refused(&mut self, now: &mut Now, message: &Message, by: Kind) {
        self.advance(now, message, Stage::Refused(by));
    }

    pub fn settled(&mut self, now: &mut Now, message: &Message) {
        let offsets = self.of(&message.queue);
        offsets.closed.insert(message.queue_offset);
        offsets.running.remove(&message.queue_offset);
        if let Some(debt) = offsets.owed.remove(&message.queue_offset) {
            now.ledger.reach(("settled", debt.stage, now.weather));
            now.ledger.held(now.headings.custody);
        }
    }

    pub fn committed(&mut self, now: &mut Now, queue: &Queue, commit: i64) {
        let Some(offsets) = self.0.get_mut(queue) else { return };
        for (_, passed_by) in offsets.running.range_mut(..commit) {
            passed_by.get_or_insert(now.id);
        }
        let passed = offsets.close_below(commit);
        if passed.is_empty() && !offsets.owed.is_empty() {
            now.ledger.held(now.headings.custody);
        }
        for (offset, Debt { stage, events, .. }) in passed {
            let circumstances = stage.circumstances();
            now.ledger.broke(now.headings.custody, &format!("commit past a failed message: {circumstances}"), || {
                Breach::new(
                    format!("{queue} committed at {offset} at most, until that message succeeds or a broker takes it"),
                    format!("committed at {commit}: {circumstances}"),
                )
                .because(events)
            });
        }
    }

    /// A broker has said where to go on. Whichever commit led to that has been judged already.
    pub fn starts_at(&mut self, queue: &Queue, offset: i64) {
        let offsets = self.of(queue);
        offsets.close_below(offset);
        offsets.running = offsets.running.split_off(&offset);
    }

    /// The start policy may now skip all that there is, except in the retry topic.
    pub fn has_no_offset(&mut self, queue: &Queue, policy: Option<StartPolicy>) {
        if policy != Some(StartPolicy::First) && !queue.topic.starts_with(RETRY_PREFIX) {
            self.starts_at(queue, i64::MAX);
        }
    }

    /// The losses that the run itself brought about.
    pub fn excuse(&mut self, fact: &Fact) {
        match fact {
            Fact::TailLost { messages, .. } => {
                for message in messages.iter() {
                    // The offset will name another message, which the consumer cannot tell from this one.
                    let offsets = self.of(&message.queue);
                    offsets.owed.remove(&message.queue_offset);
                    offsets.closed.insert(message.queue_offset);
                }
            }
            Fact::Trimmed { queue, min_offset, .. } => self.starts_at(queue, *min_offset),
            Fact::OffsetsSet { offsets, .. } => offsets.iter().for_each(|set| self.starts_at(&set.queue, set.offset)),
            _ => {}
        }
    }

    /// Nothing has been in the group's way since `clear_since`.
    pub fn finish(&self, now: &mut Now, clear_since: Time) {
        for (queue, offsets) in &self.0 {
            for (offset, Debt { stage, since, events }) in &offsets.owed {
                let waited = now.at - clear_since.max(*since);
                let (rule, shape) = match stage {
                    _ if waited < PATIENCE => continue,
                    Stage::Called => continue,
                    Stage::CameBack if now.weather == Weather::Calm => {
                        (now.headings.budget, "a retry is never delivered".into())
                    }
                    // It has been handed over, and is safe where it lies.
                    Stage::CameBack => continue,
                    _ => (now.headings.custody, format!("a failed message is left lying: {}", stage.circumstances())),
                };
                now.ledger.broke(rule, &shape, || {
                    Breach::new(
                        format!("a call or a handover for {queue} offset {offset}"),
                        format!("neither in {waited} without faults: {}", stage.circumstances()),
                    )
                    .kind(BreachKind::NoProgress)
                    .because(*events)
                });
            }
        }
    }
}

impl Offsets {
    fn close_below(&mut self, offset: i64) -> BTreeMap<i64, Debt> {
        let rest = self.owed.split_off(&offset);
        let below = std::mem::replace(&mut self.owed, rest);
        self.closed.extend(below.keys());
        below
    }
}
