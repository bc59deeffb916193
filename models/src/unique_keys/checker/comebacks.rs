//! UK-28: rows that a retry or the scheduler would make available again.

use std::collections::BTreeMap;

use super::table::holds;
use super::{Attempt, Checker};
use crate::unique_keys::*;
use crate::{EventId, Ledger, NodeName, Time};

/// A scheduler may take jobs that are due this soon.
const LOOKAHEAD: Time = Time::secs(60);
const CONFLICT: &str = "scheduler_discarded";

#[derive(Default)]
pub struct Schedulers {
    running: BTreeMap<NodeName, Shift>,
    /// Stopped, and waiting for a sight.
    ended: BTreeMap<NodeName, Shift>,
}

struct Shift {
    began: EventId,
    /// The table at its start, unless something else was under way.
    rows: Option<Vec<Row>>,
    clock: Moment,
}

impl Checker {
    pub(super) fn settle_retry(&self, attempt: &Attempt, id: i64, ledger: &mut Ledger) {
        let (from, until) = (attempt.began.event, attempt.ended.event);
        let before = self.table.with_id(id).rfind(|version| version.first_seen < from);
        let Some(before) = before.filter(|_| !attempt.disturbed && attempt.is_alone && self.last_stir == from) else {
            return;
        };
        let row = &before.row;
        let others =
            self.table.with_key(row.key.as_ref()).filter(|version| version.row.id != id && holds(&version.row));
        let holder = others.clone().find(|version| version.exists_throughout(from, until));
        let is_free = !others.clone().any(|version| version.may_exist_within(from, until));
        match (&attempt.reply, holder) {
            (Reply::Failed(Failure { kind: FailureKind::Unsupported, .. }), _) => {}
            (reply, Some(holder)) if row.state != State::Running => {
                let is_refused = matches!(reply, Reply::Failed(_)) && before.is_current();
                ledger.expect(UK_28, is_refused, "a retry gets past the key's holder", || {
                    let now = self.table.row(id).map_or("the row is gone".into(), Row::to_string);
                    attempt.breach(format!("an error and no change, since {} holds the key", holder.row), now)
                });
            }
            (reply, None)
                if is_free
                    && row.key.is_some()
                    && before.may_exist_within(from, until)
                    && self.table.row(id).is_some() =>
            {
                ledger.expect(UK_28, *reply == Reply::Done, "a retry fails though no other row holds the key", || {
                    attempt.breach("success", reply.to_string())
                });
            }
            _ => {}
        }
    }

    pub(super) fn start_shift(&mut self, client: NodeName, is_alone: bool) {
        let rows = is_alone.then(|| self.table.rows().cloned().collect());
        let clock = self.clock.between(self.now.at, self.now.at)[0];
        if self.schedulers.running.insert(client, Shift { began: self.now.event, rows, clock }).is_none() {
            self.meddling.begin();
        }
    }

    pub(super) fn end_shift(&mut self, client: NodeName) {
        if let Some(shift) = self.schedulers.running.remove(&client) {
            self.meddling.end(self.now.event);
            self.schedulers.ended.insert(client, shift);
        }
    }

    pub(super) fn settle_scheduler(&mut self, attempt: &Attempt, ledger: &mut Ledger) {
        let Some(Shift { began, rows: Some(rows), clock }) = self.schedulers.ended.remove(&attempt.client) else {
            return;
        };
        // A scheduler that has moved nothing may not have been elected yet.
        if self.last_stir != began || self.trouble.touched(attempt.client, began) || rows.iter().eq(self.table.rows()) {
            return;
        }
        let horizon = self.clock.between(self.now.at, self.now.at + LOOKAHEAD)[1];
        let is_waiting = |row: &&Row| {
            matches!(row.state, State::Retryable | State::Scheduled) && row.scheduled_at.instant < horizon.instant
        };
        let mut by_key = BTreeMap::<_, Vec<&Row>>::new();
        rows.iter().filter(is_waiting).for_each(|row| by_key.entry(&row.key).or_default().push(row));
        for (key, mut due) in by_key.into_iter().filter(|(key, _)| key.is_some()) {
            let can_be_discarded = |row: &&Row| row.mask.is_some_and(|mask| !mask.has(State::Discarded));
            if !due.iter().all(|row| row.scheduled_at.instant <= clock.instant && can_be_discarded(row)) {
                continue;
            }
            due.sort_by_key(|row| (row.priority, row.scheduled_at.instant, row.id));
            let holder = rows.iter().find(|row| row.key == *key && holds(row));
            let winner = holder.unwrap_or(due[0]).id;
            for row in &due {
                let (state, shape) = match (row.id == winner, holder) {
                    (true, Some(_)) if due.len() > 1 => {
                        (State::Available, "a due holder does not go on beside a due rival")
                    }
                    (true, Some(_)) => (State::Available, "a due holder does not go on"),
                    (true, None) => (State::Available, "the first due job of a free key does not go on"),
                    (false, Some(_)) => (State::Discarded, "a due job whose key is held is not discarded"),
                    (false, None) => (State::Discarded, "a later due job of a free key is not discarded"),
                };
                let conflict = (state == State::Discarded).then_some(CONFLICT).or(row.conflict.as_deref());
                let now = self.table.row(row.id);
                let is_right = now.is_some_and(|now| now.state == state && now.conflict.as_deref() == conflict);
                ledger.expect(UK_28, is_right, shape, || {
                    let marked =
                        |conflict: Option<&str>| conflict.map(|text| format!(", marked {text}")).unwrap_or_default();
                    let now =
                        now.map_or("it is gone".into(), |now| format!("{now}{}", marked(now.conflict.as_deref())));
                    attempt.breach(format!("row {} is {state}{}", row.id, marked(conflict)), now).because([began])
                });
            }
        }
    }
}
