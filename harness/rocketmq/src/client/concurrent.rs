//! The concurrent listener: many calls at once, and a send-back for each failed message.

use lockstride_models::rocketmq::adapter::{Outcome, Reply};
use lockstride_models::rocketmq::{Answer, Code, Request, SendBack};

use super::listener::id_of;
use super::remoting::Silence;
use super::tenure::{Held, TenureId};
use super::{Client, ClientMutant, Habits};

/// What a budget of -1 stands for.
pub const CONCURRENT_BUDGET: i32 = 16;
/// The delay level that asks for the dead-letter queue.
pub const GIVE_UP: i32 = -1;

/// The failed messages of one call, which are handed over one by one.
struct Failure {
    tenure: TenureId,
    /// The last is next.
    left: Vec<Held>,
    kept: Vec<Held>,
    delay_level: i32,
}

impl Client {
    pub(super) fn consume_concurrently(&mut self, id: TenureId) {
        let (most, Habits { most_concurrent_calls, calls_newest_first, .. }) = (self.batch_size(), self.habits);
        while let Some(tenure) = self.active(id) {
            if tenure.waiting.is_empty() || tenure.working >= most_concurrent_calls {
                return;
            }
            if calls_newest_first {
                tenure.waiting.rotate_right(1);
            }
            let batch = tenure.next_batch(most);
            self.call(id, batch);
        }
    }

    pub(super) fn end_concurrent_call(&mut self, id: TenureId, mut batch: Vec<Held>, reply: Reply) {
        let succeeded = match (reply.outcome, reply.ack_index) {
            (Outcome::Success, None) => batch.len(),
            (Outcome::Success, Some(last)) => usize::try_from(last).map_or(0, |last| batch.len().min(last + 1)),
            _ => 0,
        };
        let left = batch.drain(succeeded..).rev().collect();
        self.settle(id, &batch);
        self.hand_over_next(Failure { tenure: id, left, kept: vec![], delay_level: reply.delay_level.unwrap_or(0) });
    }

    fn hand_over_next(&mut self, mut failure: Failure) {
        let id = failure.tenure;
        // The failed messages of a queue that it has given up are the next holder's.
        let Some(mut held) = failure.left.pop().filter(|_| self.tenures.contains_key(&id)) else {
            self.call_again_later(id, failure.kept);
            self.end_work(id);
            return self.consume_concurrently(id);
        };
        if self.is(ClientMutant::CommitsBeforeSendBackAnswer) {
            self.settle(id, std::slice::from_ref(&held));
            self.commit(id);
        }
        let (budget, delay_level, copy) = (self.concurrent_budget(), failure.delay_level, held.clone());
        let then = move |client: &mut Client, acknowledged| {
            if acknowledged {
                client.settle(id, &[held]);
            } else {
                held.count_failure();
                failure.kept.push(held);
            }
            client.hand_over_next(failure);
        };
        match self.habits {
            _ if delay_level < 0 => self.send_back(copy, budget, delay_level, then),
            Habits { retries_from_memory: true, .. } if copy.counter < budget => then(self, false),
            Habits { swaps_handovers: true, .. } => self.publish(&copy, budget, then),
            Habits { retries_from_memory: true, .. } => self.send_back(copy, budget, GIVE_UP, then),
            _ => self.send_back(copy, budget, delay_level, then),
        }
    }

    fn call_again_later(&mut self, id: TenureId, kept: Vec<Held>) {
        if kept.is_empty() {
            return;
        }
        self.after(self.habits.after_failed_handover, move |client| {
            client.tenures.entry(id).and_modify(|tenure| tenure.put_back(kept));
            client.consume_concurrently(id);
        });
    }

    fn concurrent_budget(&self) -> i32 {
        match self.options.budget {
            -1 if self.is(ClientMutant::ConcurrentBudgetIsUnlimited) => i32::MAX,
            -1 => CONCURRENT_BUDGET,
            budget => budget,
        }
    }

    /// Falls back on a publication. `then` learns whether either was acknowledged.
    pub(super) fn send_back(
        &mut self,
        held: Held,
        budget: i32,
        delay_level: i32,
        then: impl FnOnce(&mut Client, bool) + 'static,
    ) {
        let Some(master) = self.routes.master(&held.stored.queue.broker) else {
            return self.publish(&held, budget, then);
        };
        let request = Request::SendBack(SendBack {
            group: self.options.group.clone(),
            physical_offset: held.stored.physical_offset,
            delay_level,
            max_reconsume_times: Some(budget).filter(|_| !self.is(ClientMutant::OmitsBudget)),
            origin_topic: Some(self.shown_topic(&held.stored)),
            origin_id: Some(id_of(&held.stored)),
        });
        self.ask(master, request, self.habits.send_back_timeout, move |client, response| match response {
            Ok(Answer { code: Code::SUCCESS, .. }) => {
                if client.options.orderly {
                    client.report_reject(id_of(&held.stored));
                }
                then(client, true)
            }
            Err(Silence::Timeout) if client.is(ClientMutant::SendBackTimeoutSettles) => then(client, true),
            _ if client.is(ClientMutant::NoPublicationAfterSendBack) => then(client, false),
            _ => client.publish(&held, budget, then),
        });
    }
}
