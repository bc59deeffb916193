//! Listener calls: overlap, repeats, and what their results settle (OR-2, OR-11, OR-19, OR-27, OR-28).

use std::sync::Arc;

use super::buffer::{Slot, State, manner_of};
use super::client::Client;
use super::content::judge_delivery;
use super::hold::Hold;
use super::retry::MOST_SUSPEND;
use super::scene::{Now, Stamp};
use super::{OR_2, OR_10, OR_11, OR_13, OR_19, OR_27, OR_28, OR_29};
use crate::rocketmq::adapter::{Delivery, Outcome, Reply};
use crate::rocketmq::{CallId, Message, property};
use crate::{Breach, Time};

/// A call that lasts longer may be what keeps other queues waiting.
pub const LONG_CALL: Time = Time::secs(1);

#[derive(Default)]
pub struct Calls {
    pub running: Vec<Call>,
    pub latest: Option<Stamp>,
    latest_take: u32,
    /// When the latest call, and any suspend after it, was over.
    pub free_from: Time,
    /// The latest call failed several messages, which may come again though each is settled (OR-25).
    pub batch_failed: bool,
    /// A call of this take has turned auto-commit off.
    pub commits_by_hand: bool,
    /// With auto-commit off: the first message since the last COMMIT.
    uncommitted: Option<i64>,
    /// What the latest result, COMMIT or ROLLBACK, has Java do next.
    sequel: Option<(Sequel, Stamp)>,
    /// Failed messages that a commit has passed.
    pub abandoned: Vec<i64>,
}

#[derive(Clone, Copy)]
enum Sequel {
    GoOnAfter(i64),
    ReplayFrom(i64),
}

pub struct Call {
    pub id: CallId,
    pub began: Stamp,
    pub take: u32,
    pub tenure: u32,
    pub deliveries: Arc<[Delivery]>,
    /// What the broker stored for each delivery, if that is known.
    pub records: Vec<Option<Arc<Message>>>,
}

impl Calls {
    pub fn made_in(&self, take: u32) -> bool {
        self.latest.is_some() && self.latest_take == take
    }
}

impl Hold {
    pub fn call_began(&mut self, now: &mut Now, client: &Client, id: CallId, deliveries: &Arc<[Delivery]>) {
        self.notice_lapse(now, client);
        if !self.calls.made_in(self.take) {
            (self.calls.commits_by_hand, self.calls.uncommitted, self.calls.sequel) = (false, None, None);
        }
        self.judge_lock_at_call(now, client);
        self.judge_overlap(now);
        self.judge_call_while_leaving(now);
        self.judge_call_after_move(now);
        self.judge_sequel(now, deliveries[0].offset);
        let batch_returns = self.judge_after_failure(now, client, deliveries);

        let mut from = self.buffer.head;
        let mut records = Vec::with_capacity(deliveries.len());
        for (place, delivery) in deliveries.iter().enumerate() {
            if place > 0 && delivery.offset < from {
                self.unordered_batch(now, delivery.offset, from - 1);
            }
            self.judge_order(now, client, from, delivery.offset);
            from = delivery.offset.saturating_add(1);
            records.push(self.deliver(now, client, delivery, batch_returns));
        }
        self.buffer.head = deliveries[0].offset;
        (self.calls.latest, self.calls.latest_take) = (Some(now.stamp()), self.take);
        let (began, take, tenure, deliveries) = (now.stamp(), self.take, self.tenure, deliveries.clone());
        self.calls.running.push(Call { id, began, take, tenure, deliveries, records });
    }

    fn unordered_batch(&self, now: &mut Now, offset: i64, after: i64) {
        let queue = &self.queue;
        now.ledger.broke(OR_10, "a call's messages are out of order", || {
            Breach::new(format!("rising offsets of {queue} within a call"), format!("{offset} comes after {after}"))
        });
    }

    /// Overlap between two clients needs no check of its own. Unless a broker is the cause, one of them has no lock
    /// (OR-1), has unlocked during its call (OR-2) or has its lock from a slave (OR-42).
    fn judge_overlap(&self, now: &mut Now) {
        let Some(other) = self.calls.running.first() else {
            if self.calls.latest.is_some() {
                now.ledger.held(OR_2);
            }
            return;
        };
        let shape =
            if other.take == self.take { "two calls at once" } else { "two calls at once on a queue taken again" };
        let (queue, call) = (&self.queue, other.id);
        now.ledger.broke(OR_2, shape, || {
            Breach::new(format!("one call at a time for {queue}"), format!("another starts while call {call} runs"))
                .because([other.began.id])
        });
    }

    /// Judges one message of a call, and returns its record.
    fn deliver(
        &mut self,
        now: &mut Now,
        client: &Client,
        delivery: &Delivery,
        batch_returns: bool,
    ) -> Option<Arc<Message>> {
        let (queue, offset, tenure) = (&self.queue, delivery.offset, self.tenure);
        let log = &*now.logs.of(queue);
        let reliable = log.is_reliable(offset);
        let slot = self.buffer.slots.get_mut(&offset);
        let stored = slot.as_ref().map(|slot| &slot.message).or(log.at(offset).map(|record| &record.message));
        let Some(record) = stored.cloned() else {
            if reliable {
                now.ledger.broke(OR_13, "message was never stored", || {
                    Breach::new(
                        "a call has only messages that a broker has stored",
                        format!("{queue} has none at {offset}"),
                    )
                });
            }
            return None;
        };
        // The offset has been used twice, and this is the other message.
        let key = delivery.properties.get(property::UNIQ_KEY).unwrap_or(&delivery.id);
        if !reliable && record.unique_key().is_some_and(|stored| stored != key) {
            return None;
        }
        judge_delivery(now, client, delivery, &record);
        let Some(slot) = slot else { return Some(record) };
        let same_tenure = slot.tenure == tenure;
        let repeat = |cause: &str| {
            Breach::new(
                format!("{queue} offset {offset} is not delivered again while the queue is held"),
                format!("it is delivered again after {cause}"),
            )
            .because([slot.since.id])
        };
        match slot.state {
            State::Waiting if offset > self.buffer.start => now.ledger.held(OR_11),
            State::Succeeded if same_tenure => {
                now.ledger.broke(OR_11, "repeat after a success", || repeat("its call succeeded"));
            }
            State::HandedOver if same_tenure && !batch_returns => {
                now.ledger.broke(OR_28, "repeat after an acknowledgement", || repeat("its handover was acknowledged"));
            }
            State::Failed(_) => now.ledger.held(OR_19),
            State::Offered | State::Stranded(_) => now.ledger.held(OR_29),
            _ => {}
        }
        slot.judge_counter(now, delivery, same_tenure);
        self.buffer.waiting -= usize::from(slot.state == State::Waiting);
        slot.begin_call(now.stamp(), tenure, delivery.counter);
        Some(record)
    }

    pub fn call_ended(&mut self, now: &mut Now, client: &mut Client, id: CallId, reply: &Reply) {
        let Some(place) = self.calls.running.iter().position(|call| call.id == id) else { return };
        let call = self.calls.running.remove(place);
        self.notice_lapse(now, client);
        self.judge_forced_unlock(now);
        if now.since(call.began) > LONG_CALL {
            client.busy_until = now.at;
        }
        self.calls.free_from = now.at;
        self.calls.batch_failed = call.deliveries.len() > 1 && reply.outcome != Outcome::Success;
        let by_hand = reply.auto_commit.or(client.settings.auto_commit) == Some(false);
        let lock = (self.lock.stands(now.at, client.timers.lease), self.is_kept(), call.tenure == self.tenure);
        now.ledger.reach(("call", reply.outcome, by_hand, call.deliveries.len() > 1, lock, now.scene.weather()));
        let current = call.take == self.take;
        if current && by_hand {
            self.calls.commits_by_hand = true;
            self.calls.uncommitted.get_or_insert(call.deliveries[0].offset);
        }
        match reply.outcome {
            Outcome::Success => self.settle_call(now, &call, State::Succeeded, reply),
            // That these two count as success is only what Java does.
            Outcome::Commit | Outcome::Rollback => self.settle_call(now, &call, State::Doubtful, reply),
            _ => return self.call_failed(now, client, call, reply, by_hand),
        }
        if current {
            self.follow_result(now, client, &call, reply, by_hand);
        }
    }

    fn settle_call(&mut self, now: &mut Now, call: &Call, state: State, reply: &Reply) {
        let stamp = now.stamp();
        let log = now.logs.of(&self.queue);
        for record in call.records.iter().flatten() {
            log.settle(record);
            if let Some(slot) = self.slot_of(call.take, record) {
                slot.turn(state, stamp);
                slot.set_counter(reply.counter);
            }
        }
    }

    pub fn slot_of(&mut self, take: u32, record: &Arc<Message>) -> Option<&mut Slot> {
        let slot = self.buffer.slots.get_mut(&record.queue_offset);
        slot.filter(|slot| take == self.take && Arc::ptr_eq(&slot.message, record))
    }

    fn follow_result(&mut self, now: &Now, client: &Client, call: &Call, reply: &Reply, by_hand: bool) {
        let last = call.deliveries[call.deliveries.len() - 1].offset;
        if let Some(from) = self.calls.uncommitted.filter(|_| by_hand && reply.outcome == Outcome::Rollback) {
            for (_, slot) in self.buffer.slots.range_mut(from..=last.max(from)) {
                if slot.state.is_settled() {
                    slot.state = State::Doubtful;
                }
            }
            self.calls.free_from = now.at + client.suspend_after(reply).0;
            self.calls.sequel = Some((Sequel::ReplayFrom(from), now.stamp()));
            return;
        }
        if reply.outcome != Outcome::Success {
            self.calls.sequel = Some((Sequel::GoOnAfter(last), now.stamp()));
        }
        if !by_hand || reply.outcome == Outcome::Commit {
            self.calls.uncommitted = None;
        }
        let moves_offset = if by_hand { Outcome::Commit } else { Outcome::Success };
        if reply.outcome == moves_offset && call.tenure == self.tenure {
            self.owe_commit(now.stamp(), last);
        }
    }

    fn judge_sequel(&mut self, now: &mut Now, offset: i64) {
        let Some((sequel, result)) = self.calls.sequel.take() else { return };
        let (holds, shape, expected) = match sequel {
            Sequel::GoOnAfter(last) => (offset > last, "COMMIT or ROLLBACK is no success", last.saturating_add(1)),
            Sequel::ReplayFrom(first) => (offset == first, "ROLLBACK does not replay since the last COMMIT", first),
        };
        let queue = &self.queue;
        now.ledger.expect(OR_27, holds, shape, || {
            Breach::new(format!("{queue} goes on at offset {expected}"), format!("offset {offset} is delivered"))
                .because([result.id])
        });
    }

    /// With auto-commit off, Java's commit stays where the last COMMIT put it.
    pub fn judge_commit_by_hand(&self, now: &mut Now, commit: i64) {
        let Some(first) = self.calls.uncommitted.filter(|_| self.is_kept() && self.calls.made_in(self.take)) else {
            return;
        };
        let queue = &self.queue;
        now.ledger.expect(OR_27, commit <= first, "offset moves without COMMIT", || {
            Breach::new(
                format!("no commit of {queue} above {first} with auto-commit off"),
                format!("{commit} is committed"),
            )
        });
    }

    /// A failed message that a commit has passed is lost unless it comes again. `last_chance` ends the wait.
    pub fn judge_abandoned(&mut self, now: &mut Now, last_chance: bool) {
        let (queue, slots) = (&self.queue, &self.buffer.slots);
        self.calls.abandoned.retain(|offset| {
            let Some(Slot { state: State::Failed(outcome), since, .. }) = slots.get(offset) else { return false };
            if !last_chance && now.since(*since) < MOST_SUSPEND * 2 {
                return true;
            }
            let manner = manner_of(*outcome);
            now.ledger.broke(OR_19, &format!("drops a message whose call {manner}"), || {
                Breach::new(
                    format!("{queue} offset {offset} is delivered again, since its call {manner}"),
                    "it never came again, and the commit has passed it",
                )
                .because([since.id])
            });
            false
        });
    }
}
