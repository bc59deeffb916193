//! Inserts that succeed (UK-17 to UK-22, UK-25 to UK-27).

use super::table::{difference, holds};
use super::units::Outcome;
use super::{Attempt, Checker, Stamp};
use crate::unique_keys::key::Question;
use crate::unique_keys::*;
use crate::{Breach, Ledger, Rule, Time};

/// An insert that has nothing to wait for is done in much less.
const LONG_WAIT: Time = Time::millis(400);
/// In this time a statement of the operator has surely taken its lock.
const OPERATORS_START: Time = Time::millis(100);

/// Follows the sequence of ids while one client inserts at a time.
#[derive(Default)]
pub struct Ids {
    /// The last that was given to a row, and how many duplicates have come since.
    last: Option<(i64, i64)>,
}

impl Attempt {
    pub fn breach(&self, expected: impl Into<String>, observed: impl Into<String>) -> Breach {
        Breach::new(expected, observed).because([self.began.event, self.ended.event])
    }
}

impl Checker {
    /// What can be said as soon as the reply is there.
    pub(super) fn inserted(&mut self, attempt: &Attempt, results: &[Inserted], ledger: &mut Ledger) {
        let (Call::Insert { tickets, .. }, Some(place)) = (&attempt.call, attempt.unit) else { return };
        if self.is_on_standby(attempt) {
            return ledger.broke(UK_35, "an insert on a standby reports success", || {
                attempt.breach("an error, since a standby takes no writes", attempt.reply.to_string())
            });
        }
        if self.trouble.recovered(attempt.client) {
            ledger.held(UK_34);
        }
        if self.work.units[place].has_repeat {
            ledger.broke(UK_23, "a transaction goes on after a repeated key", || attempt.breach("25P02", "success"));
        }
        if !self.judge_batch(attempt, tickets, results, ledger) {
            return;
        }
        self.judge_waiting(attempt, results, ledger);
        let alone = !self.work.units[place].has_company && !attempt.disturbed;
        for (ticket, Inserted { row, duplicate }) in tickets.iter().zip(results) {
            let unit = &mut self.work.units[place];
            let is_new = row.token == Some(ticket.token);
            match is_new {
                true if *duplicate == Some(true) && !attempt.disturbed => {}
                true => unit.created.push(row.clone()),
                false => unit.locked.push(row.id),
            }
            self.ids.follow(row.id, is_new, alone, attempt, ledger);
        }
    }

    pub(super) fn is_on_standby(&self, attempt: &Attempt) -> bool {
        self.on_standby == Some(attempt.client) && !self.trouble.failover.since(0)
    }

    /// Returns whether the results can be paired with the jobs.
    fn judge_batch(&self, attempt: &Attempt, tickets: &[Ticket], results: &[Inserted], ledger: &mut Ledger) -> bool {
        if tickets.is_empty() || self.repeats_a_key(tickets) && self.keys.are_all_right() {
            let shape =
                if tickets.is_empty() { "an empty batch succeeds" } else { "a batch with a key twice succeeds" };
            ledger.broke(UK_22, shape, || attempt.breach("an error", attempt.reply.to_string()));
            return false;
        }
        let in_order = is_in_order(tickets, results);
        if tickets.len() > 1 || !in_order {
            let has_rival = self.unit(attempt).is_some_and(|unit| unit.has_rival);
            let (rule, shape) = match results.len() == tickets.len() {
                true => (UK_21, "the results are out of order"),
                false if has_rival => (UK_25, "the loser of a race gets no result"),
                false => (UK_21, "the results are not one for each job"),
            };
            ledger.expect(rule, in_order, shape, || {
                attempt.breach("a result for each job, in order", attempt.reply.to_string())
            });
        }
        in_order
    }

    fn judge_waiting(&self, attempt: &Attempt, results: &[Inserted], ledger: &mut Ledger) {
        let Some(unit) = self.unit(attempt).filter(|_| !attempt.disturbed) else { return };
        let is_returned = |row: &Row| row.key.is_some() && results.iter().any(|result| result.row.key == row.key);
        let is_intact = |client, began| !self.trouble.touched(client, began);
        for other in
            self.work.open().filter(|other| other.client != unit.client && is_intact(other.client, other.began))
        {
            let is_ending = self.clients[&other.client].open.is_some() || other.has_failure;
            if let Some(row) = other.created.iter().find(|row| is_returned(row) && !self.work.was_seen(row))
                && !is_ending
            {
                ledger.broke(UK_25, "an insert does not wait for an open transaction", || {
                    let expected = format!("no answer while {row} is neither committed nor rolled back");
                    attempt.breach(expected, attempt.reply.to_string()).because([other.began])
                });
            }
        }
        if self.real_time {
            return;
        }
        if unit.has_company && !unit.has_rival && !self.meddling.since(attempt.known_at) {
            let took = attempt.ended.at - attempt.began.at;
            ledger.expect(UK_26, took < LONG_WAIT, "an insert waits for another key", || {
                attempt.breach("an answer at once", format!("an answer after {took}"))
            });
        }
        if let Some((Chore::Change { id, hold, .. }, began)) = &self.chore
            && began.at + OPERATORS_START < attempt.began.at
            && attempt.ended.at < began.at + *hold
            && !(unit.has_company || unit.is_transaction || self.trouble.since(began.event))
            && results.iter().any(|result| result.row.id == *id)
        {
            ledger.broke(UK_27, "an insert does not wait for a change to the holder", || {
                attempt.breach(format!("no answer while row {id} is being changed"), attempt.reply.to_string())
            });
        }
    }

    pub(super) fn settle_insert(
        &mut self,
        attempt: &Attempt,
        tickets: &[Ticket],
        results: &[Inserted],
        ledger: &mut Ledger,
    ) {
        if self.is_on_standby(attempt) || !is_in_order(tickets, results) {
            return;
        }
        for (Ticket { token, job }, result) in tickets.iter().zip(results) {
            let is_own = result.row.token == Some(*token);
            let stored = self.table.with_id(result.row.id).rfind(|version| version.row.token == result.row.token);
            let is_untouched = !self.meddling.since(attempt.known_at);
            let stored = stored.filter(|_| is_own && is_untouched).map_or(&result.row, |version| &version.row);
            let question =
                Question { route: Route::Insert, job, clock: self.clock.between(attempt.began.at, attempt.ended.at) };
            let answer = question.answer_in(stored, *token);
            let abilities = &self.clients[&attempt.client].abilities;
            self.keys.judge(&question, Ok(&answer), abilities, attempt.ended.event, ledger);
            match is_own {
                true => self.judge_new_row(attempt, job, result, ledger),
                false => self.judge_duplicate(attempt, result, ledger),
            }
        }
    }

    fn judge_new_row(&self, attempt: &Attempt, job: &Job, result: &Inserted, ledger: &mut Ledger) {
        let (row, Some(unit)) = (&result.row, self.unit(attempt)) else { return };
        let mut earlier = self.table.with_key(row.key.as_ref()).filter(|version| version.row.token != row.token);
        if result.duplicate == Some(true) {
            // After a cut, a client may repeat a unique insert and find its own row.
            if !attempt.disturbed {
                let (rule, shape) = match self.work.was_seen(row) {
                    true if earlier.next().is_none() => (UK_18, "a new row is flagged as a duplicate"),
                    _ => (UK_19, "a duplicate returns the request"),
                };
                ledger
                    .broke(rule, shape, || attempt.breach("a new row with no flag, or the holder", result.to_string()));
            }
            return;
        }
        let state = match job.scheduled_at {
            _ if job.pending => State::Pending,
            Some(_) => State::Scheduled,
            None => State::Available,
        };
        ledger.expect(UK_18, row.state == state, &format!("a job does not start {state}"), || {
            attempt.breach(format!("a row that is {state}"), row.to_string())
        });
        let stored = self.table.with_id(row.id).find(|version| version.row.token == row.token);
        if let Some(column) = stored.and_then(|version| difference(&version.row, row))
            && !self.meddling.since(attempt.known_at)
        {
            ledger.broke(UK_18, &format!("the reply's {column} is not the row's"), || {
                attempt.breach("the row as it is stored", format!("another {column}"))
            });
        }
        if unit.has_rival {
            ledger.held(UK_25);
        }
        if row.key.is_some() && earlier.any(|version| version.first_seen < attempt.began.event) {
            ledger.held(self.rule_for_freed_key(row));
        }
    }

    /// Whether the key's last holder was lost in a failover, or let go of it.
    fn rule_for_freed_key(&self, row: &Row) -> &'static Rule {
        let is_lossy = self.replication == Some(Replication::Asynchronous) && self.trouble.is_promoted;
        let mut former = self.table.with_key(row.key.as_ref()).filter(|version| version.row.token != row.token);
        if is_lossy && !self.meddling.since(0) && former.all(|version| !version.is_current()) { UK_36 } else { UK_27 }
    }

    fn judge_duplicate(&self, attempt: &Attempt, result: &Inserted, ledger: &mut Ledger) {
        let (row, Some(unit)) = (&result.row, self.unit(attempt)) else { return };
        let own = unit.created.iter().find(|created| created.id == row.id && created.token == row.token);
        let rule = match own {
            Some(_) => UK_24,
            None if unit.has_rival => UK_25,
            None => UK_19,
        };
        if !ledger.expect(rule, result.duplicate != Some(false), "a duplicate is not flagged", || {
            attempt.breach("the duplicate flag", result.to_string())
        }) {
            return;
        }
        let versions = self.table.with_id(row.id).filter(|version| version.row.token == row.token);
        let then =
            versions.clone().filter(|version| version.may_exist_within(attempt.began.event, attempt.ended.event));
        let candidates: Vec<_> = own.into_iter().chain(then.map(|version| &version.row)).collect();
        // A row with no key was not found through the index, which the rules for keys have blamed.
        let is_holder = |candidate: &&&Row| holds(candidate) || candidate.key.is_none();
        if candidates.iter().filter(is_holder).any(|holder| difference(holder, row).is_none()) {
            return self.count_duplicate(row, ledger);
        }
        let may_be_unseen = self.meddling.since(attempt.known_at) || self.trouble.failover.since(attempt.known_at);
        // Its commit may be durable but still wait for the standby, or lie in a transaction of a client that died.
        let may_be_late =
            self.work.sent(row).is_some_and(|sent| self.work.units[sent.unit].outcome == Outcome::Unknown);
        if may_be_unseen || may_be_late && versions.clone().next().is_none() {
            return;
        }
        match candidates.iter().find(is_holder).and_then(|holder| difference(holder, row)) {
            Some(column) => ledger.broke(UK_19, &format!("a duplicate's {column} is not the holder's"), || {
                attempt.breach("the holder as it stands", format!("another {column}"))
            }),
            None => {
                let freed = self.rule_for_freed_key(&Row { token: None, ..row.clone() });
                ledger.broke(freed, "a duplicate of a row that does not hold the key", || {
                    attempt.breach("a new row, since the key is free", result.to_string())
                });
            }
        }
    }

    fn count_duplicate(&self, holder: &Row, ledger: &mut Ledger) {
        ledger.held(UK_17);
        let origin = self.work.sent(holder).map(|sent| &self.work.units[sent.unit]);
        ledger.reach((holder.state, origin.map(|unit| unit.outcome), self.trouble.is_promoted));
        if holder.state == State::Completed {
            ledger.held(UK_27);
        }
        if origin.is_some_and(|unit| unit.outcome == Outcome::Unknown) {
            ledger.held(UK_33);
        }
        if origin.is_some_and(|unit| self.trouble.is_promoted && self.trouble.failover.since(unit.began)) {
            ledger.held(if self.replication == Some(Replication::Synchronous) { UK_35 } else { UK_36 });
        }
    }

    pub(super) fn tried_lock(&self, id: i64, began: Stamp, outcome: &Result<(), Failure>, ledger: &mut Ledger) {
        let has_lock = |unit: &&super::Unit| {
            let is_idle = self.clients[&unit.client].open.is_none() && !unit.has_failure;
            let has_it_since = self.unsettled.iter().all(|attempt| attempt.ended.event < began.event);
            unit.locked.contains(&id) && is_idle && has_it_since && !self.trouble.touched(unit.client, unit.began)
        };
        if let Some(unit) = self.work.open().filter(has_lock).find(|unit| !self.is_partner(unit.client)) {
            ledger.expect(UK_20, outcome.is_err(), "a duplicate leaves its holder unlocked", || {
                Breach::new(format!("row {id} is locked"), "it can be locked").because([unit.began, began.event])
            });
        }
    }
}

/// Whether there is one result for each job, and none is the row of another job of the same batch.
fn is_in_order(tickets: &[Ticket], results: &[Inserted]) -> bool {
    let tokens: std::collections::BTreeSet<_> = tickets.iter().map(|ticket| Some(ticket.token)).collect();
    let fits = |(ticket, Inserted { row, .. }): (&Ticket, &Inserted)| {
        row.token == Some(ticket.token) || !tokens.contains(&row.token)
    };
    tickets.len() == results.len() && tickets.iter().zip(results).all(fits)
}

impl Ids {
    fn follow(&mut self, id: i64, is_new: bool, alone: bool, attempt: &Attempt, ledger: &mut Ledger) {
        if let Some((last, duplicates @ 1..)) = self.last.filter(|(last, _)| is_new && alone && *last < id) {
            ledger.expect(UK_20, id > last + duplicates, "a duplicate takes no id", || {
                attempt.breach(format!("an id above {}", last + duplicates), format!("id {id}"))
            });
        }
        self.last = match is_new {
            _ if !alone => None,
            true => Some((id, 0)),
            false => self.last.map(|(last, duplicates)| (last, duplicates + 1)),
        };
    }
}
