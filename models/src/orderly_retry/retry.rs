//! Local retry: the budget, the counter, suspends and batches (OR-20 to OR-22, OR-24 to OR-26, OR-38).

use super::buffer::{Setback, Slot, State, manner_of};
use super::calls::Call;
use super::client::Client;
use super::handover::Failure;
use super::hold::Hold;
use super::scene::{Now, Stamp};
use super::{OR_20, OR_21, OR_22, OR_24, OR_25, OR_26, OR_28, OR_38};
use crate::rocketmq::adapter::{Delivery, Outcome, Reply};
use crate::{Breach, Time};

pub const MOST_SUSPEND: Time = Time::secs(30);
const LEAST_SUSPEND: Time = Time::millis(10);
const DEFAULT_SUSPEND: Time = Time::secs(1);

/// Timers count whole milliseconds, and may round down.
const ROUNDING: Time = Time::millis(3);

/// The concurrent listener's default budget, which a port may mistake for the orderly one.
pub const CONCURRENT_BUDGET: i32 = 16;

pub struct FailedCall {
    pub began: Stamp,
    pub ended: Stamp,
    pub take: u32,
    pub tenure: u32,
    pub reply: Reply,
    pub by_hand: bool,
    pub failures: Vec<Failure>,
    /// The next call has come, or the consumer has ended.
    pub judged: bool,
}

impl FailedCall {
    pub fn covers(&self, offset: i64) -> bool {
        self.failures.iter().any(|failure| failure.record.queue_offset == offset)
    }
}

/// Who chose the length of a suspend.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Chosen {
    Listener,
    Setting,
    Library,
}

impl Client {
    pub fn suspend_after(&self, reply: &Reply) -> (Time, Chosen) {
        let (length, chosen) = match (reply.suspend_ms.filter(|ms| *ms != -1), self.settings.suspend_ms) {
            (Some(ms), _) => (Time::millis(ms.try_into().unwrap_or(0)), Chosen::Listener),
            (None, Some(ms)) => (Time::millis(ms.into()), Chosen::Setting),
            (None, None) => (DEFAULT_SUSPEND, Chosen::Library),
        };
        (length.min(MOST_SUSPEND), chosen)
    }
}

impl Slot {
    pub fn begin_call(&mut self, stamp: Stamp, tenure: u32, counter: i32) {
        // In a new tenure the client may count on, or start over.
        let least = if self.tenure == tenure { self.count.0 } else { self.count.0.min(self.message.reconsume_times) };
        self.count = (least, if self.tenure == tenure { self.count.1 } else { self.count.1.max(counter) });
        (self.tenure, self.counter) = (tenure, counter);
        self.turn(State::Running, stamp);
    }

    /// A client may or may not take notice when the listener sets the counter.
    pub fn set_counter(&mut self, counter: Option<i32>) {
        if let Some(counter) = counter {
            (self.counter, self.count) = (counter, (self.count.0.min(counter), self.count.1.max(counter)));
        }
    }

    pub fn judge_counter(&self, now: &mut Now, delivery: &Delivery, same_tenure: bool) {
        let raised = self.counter.saturating_add(1);
        let (rule, shape, expected) = match self.state {
            State::Waiting => (OR_22, "counter does not start at the stored value", self.counter),
            State::Failed(_) | State::Stranded(Setback::NotSent) if same_tenure => {
                (OR_22, "counter does not rise by one", raised)
            }
            State::Failed(_) => (OR_22, "counter is not kept over a break in the lock", raised),
            State::Offered | State::Stranded(_) => (OR_38, "counter does not rise by one", raised),
            State::HandedOver => (OR_25, "counter of a message that was handed over changes", self.counter),
            _ => return,
        };
        now.ledger.expect(rule, delivery.counter == expected, shape, || {
            let (queue, offset) = (&self.message.queue, delivery.offset);
            Breach::new(
                format!("counter {expected} for {queue} offset {offset}"),
                format!("it is {}", delivery.counter),
            )
            .because([self.since.id])
        });
    }
}

impl Hold {
    pub fn call_failed(&mut self, now: &mut Now, client: &Client, call: Call, reply: &Reply, by_hand: bool) {
        let mut failures = Vec::with_capacity(call.records.len());
        for (delivery, record) in call.deliveries.iter().zip(&call.records) {
            let Some(record) = record else { continue };
            let mut failure = Failure::new(record, &delivery.topic, &delivery.id);
            failure.counter = Some(reply.counter.unwrap_or(delivery.counter));
            if let Some(slot) = self.slot_of(call.take, record) {
                slot.set_counter(reply.counter);
                (failure.count, failure.handed_over_before) = (slot.count, slot.handed_over);
                slot.count = (slot.count.0.saturating_add(1), slot.count.1.saturating_add(1));
                let state = match reply.outcome {
                    _ if slot.handed_over => State::Doubtful,
                    Outcome::Suspend if failure.is_due(client) => State::Stranded(Setback::NotSent),
                    outcome => State::Failed(outcome),
                };
                slot.turn(state, now.stamp());
            }
            failures.push(failure);
        }
        self.calls.free_from = now.at + client.suspend_after(reply).0;
        let Call { began, take, tenure, .. } = call;
        let (ended, reply) = (now.stamp(), *reply);
        self.failed = Some(FailedCall { began, ended, take, tenure, reply, by_hand, failures, judged: false });
    }

    /// Judges what the client did between a failed call and this next one. Returns whether the failed batch may
    /// come again as a whole.
    pub fn judge_after_failure(&mut self, now: &mut Now, client: &Client, next: &[Delivery]) -> bool {
        let Some(mut failed) = self.failed.take_if(|failed| !failed.judged) else { return false };
        failed.judged = true;
        let returns = |failure: &Failure| next.iter().any(|delivery| delivery.offset == failure.record.queue_offset);
        let unbroken = failed.tenure == self.tenure;
        for failure in &failed.failures {
            self.judge_finished_handover(now, client, &failed, failure);
            if unbroken && returns(failure) && failure.attempts.is_empty() {
                self.judge_kept(now, client, &failed, failure);
            } else if unbroken && !returns(failure) && failure.is_surely_acknowledged() {
                now.ledger.held(OR_28);
            }
        }
        let stays = failed.failures.iter().any(|failure| failure.acknowledged.is_none() && returns(failure));
        if stays && unbroken {
            self.judge_suspend(now, client, &failed);
            if failed.failures.len() > 1 {
                let (queue, whole) = (&self.queue, failed.failures.iter().all(returns));
                now.ledger.expect(OR_25, whole, "only part of a failed batch comes again", || {
                    Breach::new(format!("all messages of the failed call on {queue} come again"), "some are left out")
                        .because([failed.began.id, failed.ended.id])
                });
            }
        }
        let batch_returns = !failed.failures.iter().all(Failure::is_surely_acknowledged);
        self.failed = Some(failed);
        batch_returns
    }

    /// The message comes again, and no handover of it has shown.
    fn judge_kept(&self, now: &mut Now, client: &Client, failed: &FailedCall, failure: &Failure) {
        let (queue, offset, count) = (&self.queue, failure.record.queue_offset, failure.count.0);
        let Some(budget) = client.budget() else {
            if count >= CONCURRENT_BUDGET {
                now.ledger.held(OR_20);
            }
            return;
        };
        let (rule, shape) = if failure.is_due(client) && !failure.handed_over_before {
            let manner = manner_of(failed.reply.outcome);
            let zero = if budget == 0 { " of 0" } else { "" };
            (OR_21, format!("no handover at the budget{zero}, after a call that {manner}"))
        } else if failure.counter < Some(budget) {
            return now.ledger.held(OR_21);
        } else if failure.handed_over_before {
            (OR_25, "a message that comes again with its batch is not handed over again".into())
        } else if failed.reply.counter.is_some() {
            (OR_22, "the budget ignores a counter that the listener set".into())
        } else {
            return;
        };
        if budget >= 0 && self.could_hand_over(now, client, failed, failure) {
            now.ledger.broke(rule, &shape, || {
                Breach::new(
                    format!("a handover of {queue} offset {offset}, since the budget is {budget}"),
                    format!("it is delivered again after {} counted failures", count.saturating_add(1)),
                )
                .because([failed.began.id, failed.ended.id])
            });
        }
    }

    /// The first frame of a handover has shown.
    pub fn judge_budget_spent(&self, now: &mut Now, client: &Client, failed: &FailedCall, failure: &Failure) {
        let (queue, offset, count) = (&self.queue, failure.record.queue_offset, failure.count.1);
        if count == i32::MAX {
            return;
        }
        let breach = |expected: String| {
            Breach::new(expected, format!("offset {offset} is handed over after a failure at counter {count}"))
                .because([failed.began.id, failed.ended.id])
        };
        let Some(budget) = client.budget() else {
            let shape = if count < CONCURRENT_BUDGET {
                "handover before 16 retries"
            } else {
                "handover after 16 retries or more"
            };
            return now
                .ledger
                .broke(OR_20, shape, || breach(format!("no handover from {queue}: the budget is unlimited")));
        };
        now.ledger.expect(OR_21, count >= budget, "handover before the budget is spent", || {
            breach(format!("no handover from {queue} until a failure at counter {budget}"))
        });
        if failed.reply.counter.is_some() && count >= budget {
            now.ledger.held(OR_22);
        }
    }

    fn judge_suspend(&self, now: &mut Now, client: &Client, failed: &FailedCall) {
        let (queue, gap) = (&self.queue, now.since(failed.ended));
        let (length, chosen) = client.suspend_after(&failed.reply);
        let breach = |expected: String| {
            Breach::new(expected, format!("the next call starts after {gap}")).because([failed.ended.id])
        };
        let short = gap + ROUNDING < length;
        if chosen != Chosen::Library {
            let woken = self.buffer.slots.last_key_value().is_some_and(|(_, slot)| {
                slot.state == State::Waiting
                    && slot.since.id > failed.ended.id
                    && now.at - slot.since.at < Time::millis(50)
            });
            let shape = match chosen {
                _ if woken => "a new message ends the suspend",
                _ if failed.reply.outcome != Outcome::Suspend => "short suspend after a call that did not ask for one",
                Chosen::Listener => "suspend is shorter than the listener set",
                _ => "suspend is shorter than the consumer's setting",
            };
            if !now
                .ledger
                .expect(OR_24, !short, shape, || breach(format!("{queue} is suspended for at least {length}")))
            {
                return;
            }
        }
        let length = length.max(LEAST_SUSPEND);
        let local = failed.failures.iter().all(|failure| failure.attempts.is_empty() && !failure.is_due(client));
        if gap + ROUNDING < length {
            let shape = if chosen == Chosen::Library { "shorter default suspend" } else { "suspend below 10 ms" };
            now.ledger.broke(OR_26, shape, || breach(format!("{queue} is suspended for {length}")));
        } else if local && now.scene.smooth_since(failed.ended.at) {
            let shape = if length == MOST_SUSPEND { "suspend above 30 s" } else { "suspend is longer than was set" };
            let on_time = !now.overdue(failed.ended.at, length);
            now.ledger.expect(OR_26, on_time, shape, || breach(format!("{queue} is suspended for {length}")));
        }
    }
}
