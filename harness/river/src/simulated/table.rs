//! `river_job` with its unique index, under READ COMMITTED.

use std::collections::BTreeMap;
use std::sync::Arc;

use lockstride_models::unique_keys::{Change, Key, Moment, Row, State};
use serde::Serialize;

use super::wire::{OnConflict, SqlState, Statement};

const UNIQUE_VIOLATION: SqlState = "23505";
const ROW_AFFECTED_TWICE: SqlState = "21000";
const LOCK_NOT_AVAILABLE: SqlState = "55P03";
const UNTRANSLATABLE_CHARACTER: SqlState = "22P05";

/// The new form of each row, or nothing for one that is deleted. A write is also a lock.
pub type Writes = BTreeMap<i64, Option<Row>>;

/// One commit.
#[derive(Clone, Debug, Hash, Serialize)]
pub struct Record {
    pub writes: Writes,
    pub last_id: i64,
}

#[derive(Default)]
pub struct Table {
    pub rows: BTreeMap<i64, Row>,
    pub last_id: i64,
}

impl Table {
    pub fn apply(&mut self, record: &Record) {
        for (id, row) in &record.writes {
            match row {
                Some(row) => self.rows.insert(*id, row.clone()),
                None => self.rows.remove(id),
            };
        }
        self.last_id = self.last_id.max(record.last_id);
    }
}

pub enum Halt<T> {
    /// The statement is to run again when this transaction has ended.
    WaitsFor(T),
    Error(SqlState),
}

/// One run of a statement. It counts only if it gets to its end.
pub struct Execution<'a, T> {
    pub committed: &'a BTreeMap<i64, Row>,
    pub others: Vec<(T, &'a Writes)>,
    pub writes: Writes,
    pub last_id: i64,
    pub has_waited: bool,
    pub now: Moment,
}

fn indexed_key(row: &Row) -> Option<&Key> {
    row.key.as_ref().filter(|_| row.mask.is_some_and(|mask| mask.0 >> row.state as u8 & 1 == 1))
}

impl<T: Copy> Execution<'_, T> {
    pub fn run(&mut self, statement: &Statement) -> Result<Vec<(Row, bool)>, Halt<T>> {
        match statement {
            Statement::Insert(rows, on_conflict) => return self.insert(rows, *on_conflict),
            Statement::Find(keys) => {
                let holders = self.visible().filter(|row| indexed_key(row).is_some_and(|key| keys.contains(key)));
                return Ok(holders.map(|row| (row.clone(), true)).collect());
            }
            Statement::Retry { id, clear_key } => self.update(*id, |row, now| {
                if row.state != State::Running {
                    (row.state, row.scheduled_at) = (State::Available, now);
                    row.key.take_if(|_| *clear_key);
                }
            })?,
            Statement::Schedule => self.schedule()?,
            Statement::Change(id, Change::State(state)) => self.update(*id, |row, _| row.state = *state)?,
            Statement::Change(id, Change::Edit) => self.update(*id, |row, _| {
                (row.priority, row.queue) = (row.priority % 4 + 1, "edited".into());
                Arc::make_mut(&mut row.others).values_mut().for_each(|text| text.push('+'));
            })?,
            Statement::Change(id, Change::Delete) => self.delete(*id)?,
            Statement::TryLock(id) => self.await_lock(*id).map_err(|_| Halt::Error(LOCK_NOT_AVAILABLE))?,
            Statement::Clear => self.committed.keys().try_for_each(|id| self.delete(*id))?,
            Statement::Begin | Statement::Commit | Statement::Rollback | Statement::Notify { .. } => {}
        }
        Ok(vec![])
    }

    fn visible(&self) -> impl Iterator<Item = &Row> {
        let untouched = self.committed.values().filter(|row| !self.writes.contains_key(&row.id));
        untouched.chain(self.writes.values().flatten())
    }

    fn await_lock(&self, id: i64) -> Result<(), Halt<T>> {
        let owner = self.others.iter().find(|(_, writes)| writes.contains_key(&id));
        owner.map_or(Ok(()), |(owner, _)| Err(Halt::WaitsFor(*owner)))
    }

    /// The row that the index has for a key, once no other transaction can change which that is.
    fn holder(&self, key: Option<&Key>) -> Result<Option<Row>, Halt<T>> {
        let has_key = |row: &Row| key.is_some() && indexed_key(row) == key;
        for (owner, writes) in &self.others {
            if writes.iter().any(|(id, row)| row.iter().chain(self.committed.get(id)).any(has_key)) {
                return Err(Halt::WaitsFor(*owner));
            }
        }
        Ok(self.visible().find(|row| has_key(row)).cloned())
    }

    fn insert(&mut self, rows: &[Row], on_conflict: OnConflict) -> Result<Vec<(Row, bool)>, Halt<T>> {
        let mut results: Vec<(Row, bool)> = vec![];
        for row in rows {
            if row.others.values().any(|text| text.replace("\\\\", "").contains("\\u0000")) {
                return Err(Halt::Error(UNTRANSLATABLE_CHARACTER));
            }
            self.last_id += 1;
            let (row, was_there) = match (self.holder(indexed_key(row))?, on_conflict) {
                (None, _) => (Row { id: self.last_id, ..row.clone() }, false),
                (Some(_), OnConflict::Fail) => return Err(Halt::Error(UNIQUE_VIOLATION)),
                (Some(holder), _) if results.iter().any(|(earlier, _)| earlier.id == holder.id) => {
                    return Err(Halt::Error(ROW_AFFECTED_TWICE));
                }
                (Some(holder), OnConflict::Nothing) => {
                    results.extend((!self.has_waited).then_some((holder, true)));
                    continue;
                }
                (Some(holder), OnConflict::Touch) => (holder, true),
                (Some(holder), OnConflict::Overwrite) => (Row { scheduled_at: row.scheduled_at, ..holder }, true),
            };
            self.writes.insert(row.id, Some(row.clone()));
            results.push((row, was_there));
        }
        Ok(results)
    }

    fn update(&mut self, id: i64, change: impl FnOnce(&mut Row, Moment)) -> Result<(), Halt<T>> {
        let Some(mut row) = self.visible().find(|row| row.id == id).cloned() else { return Ok(()) };
        self.await_lock(id)?;
        change(&mut row, self.now);
        if self.holder(indexed_key(&row))?.is_some_and(|holder| holder.id != id) {
            return Err(Halt::Error(UNIQUE_VIOLATION));
        }
        self.writes.insert(id, Some(row));
        Ok(())
    }

    fn delete(&mut self, id: i64) -> Result<(), Halt<T>> {
        if self.committed.contains_key(&id) {
            self.await_lock(id)?;
            self.writes.insert(id, None);
        }
        Ok(())
    }

    fn schedule(&mut self) -> Result<(), Halt<T>> {
        let is_due = |row: &&Row| {
            matches!(row.state, State::Retryable | State::Scheduled) && row.scheduled_at.instant <= self.now.instant
        };
        let mut due: Vec<_> = self.visible().filter(is_due).cloned().collect();
        due.sort_by_key(|row| (row.priority, row.scheduled_at.instant, row.id));
        for row in due {
            let is_held = self.holder(row.key.as_ref())?.is_some_and(|holder| holder.id != row.id);
            self.update(row.id, |row, _| match is_held {
                true => (row.state, row.conflict) = (State::Discarded, Some("scheduler_discarded".into())),
                false => row.state = State::Available,
            })?;
        }
        Ok(())
    }
}
