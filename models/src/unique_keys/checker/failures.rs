//! Calls that fail, or never end.

use super::table::holds;
use super::{Attempt, Checker};
use crate::unique_keys::key::Question;
use crate::unique_keys::*;
use crate::{Breach, BreachKind, Ledger, NodeName};

const DEADLOCK: &str = "40P01";
const REPEATED_KEY: &str = "21000";

impl Checker {
    /// Finds what explains the failure, and marks the attempt as disturbed if that is a dead connection.
    pub(super) fn failed(&mut self, attempt: &mut Attempt, failure: &Failure, ledger: &mut Ledger) {
        if failure.kind == FailureKind::Unsupported && matches!(attempt.call, Call::Insert { batch: true, .. }) {
            [UK_21, UK_22, UK_23].into_iter().for_each(|rule| ledger.unsupported(rule, &failure.message));
        }
        let Some(place) = attempt.unit.filter(|_| failure.kind == FailureKind::Error) else {
            attempt.disturbed |= failure.kind == FailureKind::Error && self.trouble.excuse(attempt.client);
            return;
        };
        let unit = &self.work.units[place];
        if attempt.disturbed || unit.has_failure {
            if unit.has_repeat && matches!(attempt.call, Call::Insert { .. }) && !attempt.disturbed {
                ledger.held(UK_23);
            }
            return;
        }
        if self.is_on_standby(attempt) {
            return ledger.held(UK_35);
        }
        let tickets = if let Call::Insert { tickets, .. } = &attempt.call { &tickets[..] } else { &[] };
        if self.is_rightly_refused(attempt, tickets, failure, ledger) {
            return;
        }
        attempt.disturbed = self.trouble.excuse(attempt.client);
        if !attempt.disturbed {
            self.blame_failure(attempt, tickets, failure, ledger);
        }
    }

    fn question<'a>(&self, attempt: &Attempt, job: &'a Job) -> Question<'a> {
        Question { route: Route::Insert, job, clock: self.clock.between(attempt.began.at, attempt.ended.at) }
    }

    fn is_rightly_refused(
        &mut self,
        attempt: &Attempt,
        tickets: &[Ticket],
        failure: &Failure,
        ledger: &mut Ledger,
    ) -> bool {
        let (Call::Insert { .. }, Some(place)) = (&attempt.call, attempt.unit) else { return false };
        let abilities = &self.clients[&attempt.client].abilities;
        for question in tickets.iter().map(|ticket| self.question(attempt, &ticket.job)).collect::<Vec<_>>() {
            if question.flaws(Err(failure), abilities).is_none_or(|flaws| flaws.is_empty()) {
                return self.keys.judge(&question, Err(failure), abilities, attempt.ended.event, ledger);
            }
        }
        let (repeats, code) = (self.repeats_a_key(tickets), failure.sqlstate.as_deref());
        let unit = &mut self.work.units[place];
        if repeats || tickets.is_empty() {
            unit.has_repeat = repeats && unit.is_transaction;
            ledger.held(UK_22);
            if let Some(code) = code.filter(|_| repeats) {
                ledger.expect(UK_23, code == REPEATED_KEY, "another error for a repeated key", || {
                    attempt.breach(REPEATED_KEY, code)
                });
            }
            return true;
        }
        // Only a unit with two keys can be part of a deadlock, and it must have waited for another.
        let may_deadlock = unit.tokens.len() > 1 && (unit.has_rival || self.meddling.since(unit.began));
        let is_deadlock = code.map_or(may_deadlock, |code| code == DEADLOCK);
        if is_deadlock && unit.has_rival {
            ledger.held(UK_26);
        }
        is_deadlock
    }

    fn blame_failure(&mut self, attempt: &Attempt, tickets: &[Ticket], failure: &Failure, ledger: &mut Ledger) {
        let has_rival = self.unit(attempt).is_some_and(|unit| unit.has_rival);
        let is_held = |ticket: &Ticket| {
            self.table
                .with_key(self.work.key_of(ticket.token))
                .any(|version| version.is_current() && holds(&version.row))
        };
        // A client that cannot insert such a job at all is not failing because of its circumstances.
        let has_ever_inserted = self.work.units.iter().any(|unit| {
            let is_alike = |row: &Row| tickets.iter().all(|ticket| ticket.job.has_options() == row.key.is_some());
            unit.client == attempt.client && unit.created.iter().any(is_alike)
        });
        let is_specific = failure.sqlstate.as_ref().is_some_and(|code| code.starts_with("42"));
        let (rule, shape) = match tickets {
            _ if is_specific && !has_ever_inserted && !tickets.is_empty() => {
                return self.blame_jobs(attempt, tickets, failure, ledger);
            }
            _ if self.trouble.is_recovering(attempt.client) => (UK_34, "calls still fail when the faults are over"),
            [] => (UK_24, "a transaction fails with no fault"),
            _ if has_rival => (UK_25, "an insert fails in a race"),
            [_, _, ..] => (UK_21, "a valid batch fails"),
            [ticket] if is_held(ticket) => (UK_19, "an insert of a held key fails"),
            [_] => return self.blame_jobs(attempt, tickets, failure, ledger),
        };
        ledger.broke(rule, shape, || attempt.breach("success", format!("the call {failure}")));
    }

    fn blame_jobs(&mut self, attempt: &Attempt, tickets: &[Ticket], failure: &Failure, ledger: &mut Ledger) {
        for Ticket { job, .. } in tickets {
            let abilities = &self.clients[&attempt.client].abilities;
            self.keys.judge(&self.question(attempt, job), Err(failure), abilities, attempt.ended.event, ledger);
        }
    }

    pub(super) fn never_answered(&self, client: NodeName, ledger: &mut Ledger) {
        let Some(attempt) = &self.clients[&client].open else { return };
        let has_rival = self.unit(attempt).is_some_and(|unit| unit.has_rival);
        // It may be waiting for a partner that hangs.
        if has_rival && self.work.open().any(|unit| self.is_partner(unit.client)) {
            return;
        }
        let rule = match attempt.call {
            Call::Keys(_) => UK_1,
            _ if self.trouble.since(0) => UK_34,
            Call::Retry { .. } | Call::StartScheduler | Call::StopScheduler => UK_28,
            Call::Insert { .. } if has_rival => UK_25,
            Call::Insert { .. } => UK_18,
            Call::Begin | Call::Commit | Call::Rollback => UK_24,
        };
        ledger.broke(rule, "a call never ends", || {
            Breach::new("an answer", format!("none in {}", self.now.at - attempt.began.at))
                .kind(BreachKind::NoProgress)
                .because([attempt.began.event])
        });
    }
}
