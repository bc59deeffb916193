//! UK-29 and UK-30.

use std::collections::{BTreeMap, BTreeSet};

use serde_json::Value;
use smol_str::SmolStr;

use super::units::Outcome;
use super::{Attempt, Checker};
use crate::unique_keys::*;
use crate::{Breach, EventId, Ledger, NodeName, Time};

const COOLDOWN: Time = Time::millis(100);

#[derive(Default)]
pub struct Notifications {
    /// The last sight that brought one, for each queue.
    heard: BTreeMap<SmolStr, EventId>,
    last_missed: Option<EventId>,
    /// For each client and queue, when its last insert that might have notified began and ended, and whether that
    /// surely did.
    last_insert: BTreeMap<(NodeName, SmolStr), (Time, Time, bool)>,
    /// What each unit is to send when it commits.
    due: BTreeMap<usize, BTreeMap<SmolStr, Due>>,
}

/// In rising order, since one insert that notifies is enough.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Due {
    TooSoon,
    Perhaps,
    ForDuplicate,
    ForNewJob,
}

fn is_available(job: &Job) -> bool {
    !job.pending && job.scheduled_at.is_none()
}

impl Checker {
    /// Follows the client's limiter through an insert, whatever its outcome.
    pub(super) fn expect_notifications(&mut self, attempt: &Attempt) {
        let (Call::Insert { tickets, .. }, Some(unit)) = (&attempt.call, attempt.unit) else { return };
        let (began, ended) = (attempt.began.at, attempt.ended.at);
        let created: BTreeSet<_> = self.work.units[unit].created.iter().filter_map(|row| row.token).collect();
        let mut queues = BTreeMap::<SmolStr, bool>::new();
        for Ticket { token, job } in tickets.iter() {
            // Every queue is listed: a client that notifies for a scheduled job would hold back the next.
            *queues.entry(job.queue().into()).or_default() |= is_available(job) && created.contains(token);
        }
        let asks_for =
            |queue: &str| tickets.iter().any(|ticket| ticket.job.queue() == queue && is_available(&ticket.job));
        for (queue, is_new) in queues {
            let last = self.notifications.last_insert.get(&(attempt.client, queue.clone()));
            let is_done = matches!(attempt.reply, Reply::Inserted(_)) && !attempt.disturbed && asks_for(&queue);
            let due = match last {
                _ if !is_done => Due::Perhaps,
                Some((from, _, true)) if ended < *from + COOLDOWN => Due::TooSoon,
                Some((_, until, _)) if began <= *until + COOLDOWN => Due::Perhaps,
                _ if is_new => Due::ForNewJob,
                _ => Due::ForDuplicate,
            };
            let span = match (due, last) {
                (Due::TooSoon, Some((from, ..))) => (*from, ended, true),
                _ => (began, ended, due == Due::ForNewJob),
            };
            self.notifications.last_insert.insert((attempt.client, queue.clone()), span);
            let known = self.notifications.due.entry(unit).or_default().entry(queue).or_insert(due);
            *known = due.max(*known);
        }
    }

    pub(super) fn heard(&mut self, payloads: &[String], missed: bool, ledger: &mut Ledger) {
        if missed {
            self.notifications.last_missed = Some(self.now.event);
        }
        let pending: Vec<_> = self.work.pending.iter().map(|place| &self.work.units[*place]).collect();
        // Retries and schedulers notify too.
        let is_ours =
            !self.meddling.since(self.table.known_before) && !pending.iter().any(|unit| self.is_partner(unit.client));
        let mut heard = vec![];
        for payload in payloads {
            let queue =
                serde_json::from_str::<Value>(payload).ok().and_then(|json| json["queue"].as_str().map(SmolStr::from));
            heard.extend(queue.clone());
            let Some(queue) = queue.filter(|_| is_ours) else {
                if is_ours {
                    ledger
                        .broke(UK_29, "a payload with no queue", || Breach::new("a JSON object with `queue`", payload));
                }
                continue;
            };
            let committing = pending.iter().filter(|unit| unit.commit.is_some());
            let jobs = committing.flat_map(|unit| &unit.tokens).map(|token| &self.work.jobs[token].job);
            let jobs: Vec<_> = jobs.filter(|job| job.queue() == queue).collect();
            if jobs.is_empty() {
                ledger.broke(UK_29, "a notification with no commit", || {
                    Breach::new("silence, since no job of that queue has committed", payload)
                        .because(pending.iter().map(|unit| unit.began))
                });
                continue;
            }
            ledger.expect(UK_30, jobs.into_iter().any(is_available), "a scheduled or pending job notifies", || {
                Breach::new("silence", payload)
            });
            let usual = format!("{{\"queue\": {}}}", Value::from(queue.as_str()));
            ledger.expect(UK_30, *payload == usual, "another spelling of the payload", || Breach::new(usual, payload));
        }
        self.notifications.heard.extend(heard.into_iter().map(|queue| (queue, self.now.event)));
    }

    pub(super) fn settle_notifications(&mut self, attempt: &Attempt, place: usize, ledger: &mut Ledger) {
        let (due, unit) = (self.notifications.due.remove(&place), &self.work.units[place]);
        let is_reliable = self.notifications.last_missed < Some(unit.began) && !self.trouble.failover.since(unit.began);
        // A commit that did not happen is blamed as that.
        let is_committed = unit.outcome == Outcome::Committed && unit.created.iter().all(|row| self.work.was_seen(row));
        if !is_reliable || !is_committed {
            return;
        }
        for (queue, due) in due.into_iter().flatten() {
            let is_heard = self.notifications.heard.get(&queue).is_some_and(|event| *event > unit.began);
            let missing = || attempt.breach(format!("a notification for the queue {queue}"), "none");
            match due {
                Due::ForNewJob => drop(ledger.expect(UK_29, is_heard, "no notification for a new job", missing)),
                Due::ForDuplicate => drop(ledger.expect(UK_30, is_heard, "no notification for a duplicate", missing)),
                Due::TooSoon if !unit.has_company && !unit.is_transaction && self.work.pending.len() == 1 => {
                    let is_again = self.notifications.heard.get(&queue) == Some(&self.now.event);
                    ledger.expect(UK_30, !is_again, "two notifications within 100 ms", || {
                        attempt.breach("silence", "a notification")
                    });
                }
                Due::TooSoon | Due::Perhaps => {}
            }
        }
    }
}
