//! The orderly listener: one call at a time for each queue, local retries, and the handover that ends them.

use lockstride_models::Time;
use lockstride_models::rocketmq::adapter::{Outcome, Reply};

use super::concurrent::{CONCURRENT_BUDGET, GIVE_UP};
use super::tenure::{Held, TenureId};
use super::{Client, ClientMutant};

const SHORTEST_SUSPEND_MS: i64 = 10;
const LONGEST_SUSPEND_MS: i64 = 30_000;

/// A failed call, whose messages are held against the budget one by one.
struct Failure {
    tenure: TenureId,
    batch: Vec<Held>,
    reply: Reply,
    reviewed: usize,
    /// Some message has not been handed over, so that all come again.
    stays: bool,
}

impl Client {
    pub(super) fn greet_new_messages(&mut self, id: TenureId) {
        if self.is(ClientMutant::NewMessageWakesQueue) {
            let rest = self.tenures.get_mut(&id).and_then(|tenure| tenure.rest.take());
            rest.and_then(|timer| self.timers.cancel(timer));
        }
        self.consume_in_order(id);
    }

    fn consume_in_order(&mut self, id: TenureId) {
        let (locked, batch) = (self.holds_lock(id), self.batch_size());
        let most_calls = if self.is(ClientMutant::TwoCallsOnOneQueue) { 2 } else { 1 };
        let Some(tenure) = self.active(id) else { return };
        if tenure.waiting.is_empty() || tenure.working >= most_calls || tenure.rest.is_some() || tenure.relocking {
            return;
        }
        if locked {
            let batch = tenure.next_batch(batch);
            self.call(id, batch);
            return self.consume_in_order(id);
        }
        tenure.relocking = true;
        let queue = tenure.queue.clone();
        self.lock(queue, move |client, granted| {
            client.tenures.entry(id).and_modify(|tenure| tenure.relocking = false);
            client.rest(id, if granted { client.habits.after_grant } else { client.habits.after_refusal });
        });
    }

    fn rest(&mut self, id: TenureId, length: Time) {
        let timer = self.after(length, move |client| {
            client.tenures.entry(id).and_modify(|tenure| tenure.rest = None);
            client.consume_in_order(id);
        });
        self.tenures.entry(id).and_modify(|tenure| tenure.rest = Some(timer));
    }

    pub(super) fn end_orderly_call(&mut self, id: TenureId, batch: Vec<Held>, reply: Reply) {
        match reply.outcome {
            Outcome::Rollback if !self.commits_automatically(reply) => {
                let earlier = self.tenures.get_mut(&id).map(|tenure| std::mem::take(&mut tenure.uncommitted));
                self.suspend(id, earlier.into_iter().flatten().chain(batch).collect(), reply);
            }
            Outcome::Success | Outcome::Commit | Outcome::Rollback => self.move_on(id, batch, reply),
            Outcome::Error | Outcome::Panic if self.is(ClientMutant::ErrorIsSuccess) => self.move_on(id, batch, reply),
            _ => self.review(Failure { tenure: id, batch, reply, reviewed: 0, stays: false }),
        }
    }

    fn commits_automatically(&self, reply: Reply) -> bool {
        reply.auto_commit.unwrap_or(self.options.auto_commit)
    }

    fn move_on(&mut self, id: TenureId, batch: Vec<Held>, reply: Reply) {
        let commits = self.commits_automatically(reply) || reply.outcome == Outcome::Commit;
        if let Some(tenure) = self.tenures.get_mut(&id) {
            tenure.uncommitted.extend(batch);
            if commits {
                std::mem::take(&mut tenure.uncommitted).iter().for_each(|held| tenure.settle(held));
            }
        }
        self.end_work(id);
        self.consume_in_order(id);
    }

    fn suspend(&mut self, id: TenureId, batch: Vec<Held>, reply: Reply) {
        let to_the_back = self.is(ClientMutant::FailedMessageGoesLast);
        match self.tenures.get_mut(&id) {
            Some(tenure) if to_the_back => tenure.waiting.extend(batch),
            Some(tenure) => tenure.put_back(batch),
            None => {}
        }
        let millis = reply.suspend_ms.filter(|ms| *ms != -1).map_or(self.options.suspend_ms, i64::from);
        let length =
            Time::millis(millis.clamp(SHORTEST_SUSPEND_MS, LONGEST_SUSPEND_MS) as u64) + self.habits.longer_suspend;
        self.rest(id, if self.is(ClientMutant::HalvesSuspend) { length / 2 } else { length });
        self.end_work(id);
    }

    fn orderly_budget(&self) -> i32 {
        match (self.options.budget, self.mutant) {
            (-1, Some(ClientMutant::DefaultBudgetIs16)) => CONCURRENT_BUDGET,
            (-1, Some(ClientMutant::DefaultBudgetIsSpent)) => 0,
            (-1, _) | (0, Some(ClientMutant::ZeroBudgetIsUnlimited)) => i32::MAX,
            (budget, _) => budget,
        }
    }

    fn is_exhausted(&self, held: &Held) -> bool {
        match self.mutant {
            Some(ClientMutant::HandsOverEarly) => held.counter >= self.orderly_budget() - 1,
            Some(ClientMutant::HandsOverLate) => held.counter > self.orderly_budget(),
            _ => held.counter >= self.orderly_budget(),
        }
    }

    fn review(&mut self, mut failure: Failure) {
        while let Some(held) = failure.batch.get_mut(failure.reviewed) {
            if self.is_exhausted(held) {
                return self.hand_over(held.clone(), failure);
            }
            held.count_failure();
            (failure.reviewed, failure.stays) = (failure.reviewed + 1, true);
        }
        let Failure { tenure, batch, reply, stays, .. } = failure;
        if stays { self.suspend(tenure, batch, reply) } else { self.move_on(tenure, batch, reply) }
    }

    fn hand_over(&mut self, held: Held, mut failure: Failure) {
        if self.is(ClientMutant::CommitsBeforeHandoverAnswer) {
            self.commit_offset(held.stored.queue.clone(), held.stored.queue_offset + 1);
        }
        let then = move |client: &mut Client, acknowledged: bool| {
            if !acknowledged && client.habits.repeats_handover && client.active(failure.tenure).is_some() {
                client.after(client.habits.after_failed_handover, |client| client.review(failure));
                return;
            }
            if acknowledged && failure.stays && client.habits.splits_failed_batch {
                client.settle(failure.tenure, &[failure.batch.remove(failure.reviewed)]);
                return client.review(failure);
            }
            if !acknowledged && !client.is(ClientMutant::MovesOnAfterFailedSends) {
                failure.batch[failure.reviewed].count_failure();
                failure.stays = true;
            }
            failure.stays |= client.is(ClientMutant::StaysAfterAcknowledgement);
            failure.reviewed += 1;
            client.review(failure);
        };
        match self.habits.swaps_handovers {
            true => self.send_back(held, self.orderly_budget(), GIVE_UP, then),
            false => self.publish(&held, self.orderly_budget(), then),
        }
    }
}
