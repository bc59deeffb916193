//! What commits together: an insert on its own, or a caller's transaction (UK-21, UK-24, UK-31 to UK-33).

use std::collections::{BTreeMap, BTreeSet};

use super::{Attempt, Checker};
use crate::unique_keys::key::{Feature, Features, Question};
use crate::unique_keys::*;
use crate::{Breach, EventId, Ledger, NodeName, Rule};

#[derive(Default)]
pub struct Work {
    pub units: Vec<Unit>,
    /// The units whose effects the observer may not have seen yet.
    pub pending: BTreeSet<usize>,
    pub jobs: BTreeMap<Token, Sent>,
}

pub struct Unit {
    pub client: NodeName,
    pub began: EventId,
    pub is_transaction: bool,
    pub tokens: Vec<Token>,
    /// The rows that its inserts returned, as new and as duplicates.
    pub created: Vec<Row>,
    pub locked: Vec<i64>,
    /// From when it may have committed.
    pub commit: Option<EventId>,
    pub outcome: Outcome,
    /// A connection of its client broke before it was asked to commit.
    pub was_cut: bool,
    pub has_failure: bool,
    /// One of its batches had a key twice, which aborts it.
    pub has_repeat: bool,
    /// Another client's unit was open beside it; and one that has one of its keys.
    pub has_company: bool,
    pub has_rival: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Outcome {
    Open,
    Committed,
    /// Rolled back, or refused.
    Undone,
    Unknown,
}

/// One job that a client was given.
pub struct Sent {
    pub job: Job,
    pub unit: usize,
    pub event: EventId,
    /// Its key and mask by the rules, unless those leave the key open.
    pub unique: Option<(Key, Mask)>,
    /// The sight in which it first had a row, and that row's id.
    pub first_seen: Option<(EventId, i64)>,
}

impl Work {
    pub fn abandon(&mut self, unit: usize) {
        self.units[unit].outcome = Outcome::Unknown;
    }

    /// Those that have not been asked to end, or have not answered yet.
    pub fn open(&self) -> impl Iterator<Item = &Unit> {
        self.pending.iter().map(|place| &self.units[*place]).filter(|unit| unit.outcome == Outcome::Open)
    }

    pub fn key_of(&self, token: Token) -> Option<&Key> {
        self.jobs.get(&token)?.unique.as_ref().map(|(key, _)| key)
    }

    pub fn sent(&self, row: &Row) -> Option<&Sent> {
        self.jobs.get(&row.token?)
    }

    pub fn was_seen(&self, row: &Row) -> bool {
        self.sent(row).is_some_and(|sent| sent.first_seen.is_some())
    }
}

impl Checker {
    pub(super) fn unit_for(&mut self, client: NodeName, call: &Call) -> Option<usize> {
        let transaction = self.clients.entry(client).or_default().transaction;
        let place = match call {
            Call::Begin => self.open_unit(client, true),
            Call::Insert { in_transaction: false, .. } => self.open_unit(client, false),
            Call::Insert { .. } | Call::Commit | Call::Rollback => transaction?,
            _ => return None,
        };
        let unit = &mut self.work.units[place];
        unit.was_cut = self.trouble.was_cut(client, unit.began);
        if matches!(call, Call::Commit | Call::Insert { in_transaction: false, .. }) {
            unit.commit = Some(self.now.event);
        }
        if let Call::Insert { tickets, .. } = call {
            tickets.iter().for_each(|ticket| self.add_job(place, ticket));
            self.find_rivals(place);
        }
        Some(place)
    }

    fn open_unit(&mut self, client: NodeName, is_transaction: bool) -> usize {
        self.work.pending.insert(self.work.units.len());
        self.work.units.push(Unit {
            client,
            began: self.now.event,
            is_transaction,
            tokens: vec![],
            created: vec![],
            locked: vec![],
            commit: None,
            outcome: Outcome::Open,
            was_cut: false,
            has_failure: false,
            has_repeat: false,
            has_company: false,
            has_rival: false,
        });
        self.work.units.len() - 1
    }

    fn add_job(&mut self, unit: usize, Ticket { token, job }: &Ticket) {
        let question = Question { route: Route::Insert, job, clock: self.clock.between(self.now.at, self.now.at) };
        let is_agreed = job.open_point().is_none() && !Features::of(&question).0.contains(&Feature::Encoding);
        let unique = question.expected().ok().flatten().filter(|_| is_agreed).map(|unique| (unique.key(), unique.mask));
        self.work.units[unit].tokens.push(*token);
        self.work.jobs.insert(*token, Sent { job: job.clone(), unit, event: self.now.event, unique, first_seen: None });
    }

    fn find_rivals(&mut self, place: usize) {
        let work = &mut self.work;
        let keys = |work: &Work, place: usize| -> BTreeSet<_> {
            work.units[place].tokens.iter().map(|token| work.key_of(*token).cloned()).collect()
        };
        for other in work.pending.clone() {
            if other != place && matches!(work.units[other].outcome, Outcome::Open) {
                let are_rivals = keys(work, place).intersection(&keys(work, other)).any(Option::is_some);
                for unit in [place, other] {
                    work.units[unit].has_company = true;
                    work.units[unit].has_rival |= are_rivals;
                }
            }
        }
    }

    pub(super) fn advance_unit(&mut self, attempt: &Attempt) {
        let Some(place) = attempt.unit else { return };
        let (unit, failed) = (&mut self.work.units[place], matches!(attempt.reply, Reply::Failed(_)));
        unit.outcome = match (&attempt.call, failed) {
            (Call::Begin, false) | (Call::Insert { in_transaction: true, .. }, _) => Outcome::Open,
            (Call::Begin | Call::Rollback, _) => Outcome::Undone,
            // Some drivers report success for the commit of a transaction that an error has aborted.
            (Call::Commit, _) if failed || unit.has_failure => Outcome::Unknown,
            (_, false) => Outcome::Committed,
            (_, true) if attempt.disturbed => Outcome::Unknown,
            (_, true) => Outcome::Undone,
        };
        // A call that the library was never asked to make leaves its transaction as it was.
        unit.has_failure |= matches!(attempt.reply, Reply::Failed(Failure { kind: FailureKind::Error, .. }));
        self.clients.entry(attempt.client).or_default().transaction = (unit.outcome == Outcome::Open).then_some(place);
    }

    /// At the first sight after a call of the unit.
    pub(super) fn settle_unit(&mut self, attempt: &Attempt, ledger: &mut Ledger) {
        let Some((place, unit)) = attempt.unit.zip(self.unit(attempt)) else { return };
        let is_last_call = match attempt.call {
            Call::Begin => attempt.reply != Reply::Done,
            Call::Insert { in_transaction, .. } => !in_transaction,
            _ => true,
        };
        if !is_last_call {
            let is_hidden = unit.commit.is_none() && unit.created.iter().all(|row| !self.work.was_seen(row));
            if is_hidden && !unit.created.is_empty() {
                ledger.held(UK_24);
            }
            return;
        }
        ledger.reach((unit.outcome, unit.is_transaction, unit.was_cut, unit.has_rival, unit.created.len().min(2)));
        match unit.outcome {
            Outcome::Committed => self.require_rows(attempt, unit, ledger),
            Outcome::Undone => self.require_no_rows(attempt, unit, ledger),
            Outcome::Open | Outcome::Unknown => return,
        }
        self.settle_notifications(attempt, place, ledger);
        self.work.pending.remove(&place);
    }

    /// Whether a committed row can have gone again before any sight showed it.
    pub(super) fn may_have_lost_rows(&self, since: EventId) -> bool {
        self.meddling.since(since)
            || self.replication == Some(Replication::Asynchronous) && self.trouble.failover.since(since)
    }

    fn require_rows(&self, attempt: &Attempt, unit: &Unit, ledger: &mut Ledger) {
        let missing = unit.created.iter().find(|row| !self.work.was_seen(row));
        if unit.created.is_empty() || missing.is_some() && self.may_have_lost_rows(attempt.known_at) {
            return;
        }
        let (rule, shape) = match unit.is_transaction {
            _ if self.trouble.failover.since(attempt.known_at) && missing.is_some() => (UK_35, "a job is lost"),
            true if unit.was_cut && missing.is_some() => (UK_32, "a transaction that was cut reports success"),
            true => (UK_31, "a commit reports success with no row"),
            false => (UK_31, "an insert reports success with no row"),
        };
        ledger.expect(rule, missing.is_none(), shape, || {
            let row = missing.map(Row::to_string).unwrap_or_default();
            Breach::new(format!("{row} is in the table"), "the observer does not find it").because([
                unit.began,
                attempt.began.event,
                attempt.ended.event,
            ])
        });
    }

    fn require_no_rows(&self, attempt: &Attempt, unit: &Unit, ledger: &mut Ledger) {
        let written = unit.tokens.iter().find_map(|token| self.work.jobs[token].first_seen);
        let (rule, shape) = match &attempt.call {
            // Rows of a transaction that never committed are blamed when they appear.
            Call::Rollback if unit.created.is_empty() || written.is_some() => return,
            Call::Rollback if unit.was_cut => (UK_32, ""),
            Call::Rollback => (UK_24, ""),
            Call::Insert { tickets, .. } if self.repeats_a_key(tickets) => (UK_22, "a refused batch leaves a row"),
            Call::Insert { tickets, .. } if tickets.len() > 1 => (UK_21, "a refused batch leaves a row"),
            _ if written.is_none() => return,
            _ => (UK_15, "a refused job leaves a row"),
        };
        if !matches!(attempt.reply, Reply::Failed(Failure { kind: FailureKind::Unsupported, .. })) {
            ledger.expect(rule, written.is_none(), shape, || {
                let (seen, id) = written.unwrap_or_default();
                Breach::new("no row, since the call failed", format!("row {id}")).because([
                    attempt.began.event,
                    attempt.ended.event,
                    seen,
                ])
            });
        }
    }

    /// At the end, when every backend of a cut connection has gone.
    pub(super) fn settle_unknown_units(&self, client: NodeName, ledger: &mut Ledger) {
        let unknown = self.work.pending.iter().map(|place| &self.work.units[*place]);
        for unit in unknown.filter(|unit| unit.client == client && unit.outcome == Outcome::Unknown) {
            let has_row = |token: &&Token| self.work.jobs[*token].first_seen.is_some();
            let was_cut = self.trouble.was_cut(client, unit.began);
            let Some(written) = unit.tokens.iter().find(has_row) else {
                if was_cut && !unit.tokens.is_empty() {
                    ledger.held(UK_32);
                }
                continue;
            };
            let missing = self.owed_rows(unit).find(|token| !has_row(&token));
            if missing.is_some() && self.may_have_lost_rows(unit.began) {
                continue;
            }
            let (rule, shape): (&Rule, _) = match missing {
                None if was_cut => (UK_33, ""),
                None => continue,
                Some(_) if !unit.is_transaction => (UK_21, "part of a failed batch stands"),
                Some(_) if unit.was_cut => (UK_32, "part of a transaction that was cut stands"),
                Some(_) => (UK_24, "part of a transaction stands"),
            };
            ledger.expect(rule, missing.is_none(), shape, || {
                let missing = missing.unwrap_or_default();
                Breach::new(
                    format!("rows for both job {written} and job {missing}, or for neither"),
                    "a row for the first alone",
                )
                .because([self.work.jobs[written].event, self.work.jobs[&missing].event])
            });
        }
    }

    /// The jobs that have rows if the unit committed.
    fn owed_rows(&self, unit: &Unit) -> impl Iterator<Item = Token> {
        let is_no_duplicate = |token: &Token| match &self.work.jobs[token] {
            Sent { unique: Some((key, _)), job, .. } if !job.has_period() || job.scheduled_at.is_some() => {
                let has_right_keys = self.keys.are_all_right();
                has_right_keys && self.table.with_key(Some(key)).next().is_none()
            }
            Sent { job, .. } => !job.has_options(),
        };
        let unanswered =
            unit.tokens.iter().copied().filter(move |token| !unit.is_transaction && is_no_duplicate(token));
        unit.created.iter().filter_map(|row| row.token).chain(unanswered)
    }

    pub(super) fn repeats_a_key(&self, tickets: &[Ticket]) -> bool {
        let mut keys = BTreeSet::new();
        tickets.iter().filter_map(|ticket| self.work.key_of(ticket.token)).any(|key| !keys.insert(key))
    }
}
