//! What the observer's sights tell of the table at each time.

use std::collections::BTreeMap;

use super::Stamp;
use crate::EventId;
use crate::unique_keys::{Key, Row};

/// A row for as long as none of its columns changed.
pub struct Version {
    pub row: Row,
    /// It did not exist before this event, and surely did by `first_seen`.
    from: EventId,
    pub first_seen: EventId,
    /// It still existed after the first of these, and no longer at the second.
    end: Option<(EventId, EventId)>,
}

#[derive(Default)]
pub struct Table {
    /// When the newest look began.
    pub looking: Stamp,
    /// When the look of the newest sight began.
    pub known_at: EventId,
    /// The same for the sight before it.
    pub known_before: EventId,
    versions: Vec<Version>,
    /// Places in `versions`.
    current: BTreeMap<i64, usize>,
    by_id: BTreeMap<i64, Vec<usize>>,
    by_key: BTreeMap<Key, Vec<usize>>,
}

impl Version {
    pub fn may_exist_within(&self, from: EventId, until: EventId) -> bool {
        self.from < until && self.end.is_none_or(|(_, gone)| from < gone)
    }

    /// Sound only if nothing can have changed the row and changed it back between two sights.
    pub fn exists_throughout(&self, from: EventId, until: EventId) -> bool {
        self.first_seen < from && self.end.is_none_or(|(last_seen, _)| until < last_seen)
    }

    pub fn is_current(&self) -> bool {
        self.end.is_none()
    }
}

impl Table {
    /// Takes in a sight, and returns the former version of each row that has changed or gone.
    pub fn update(&mut self, changed: &[Row], gone: &[i64], event: EventId) -> Vec<Row> {
        let mut former = vec![];
        for id in changed.iter().map(|row| &row.id).chain(gone) {
            let Some(place) = self.current.remove(id) else { continue };
            self.versions[place].end = Some((self.known_at, event));
            former.push(self.versions[place].row.clone());
        }
        for row in changed {
            let place = self.versions.len();
            self.versions.push(Version { row: row.clone(), from: self.known_at, first_seen: event, end: None });
            self.current.insert(row.id, place);
            self.by_id.entry(row.id).or_default().push(place);
            row.key.iter().for_each(|key| self.by_key.entry(key.clone()).or_default().push(place));
        }
        (self.known_before, self.known_at) = (self.known_at, self.looking.event);
        former
    }

    pub fn rows(&self) -> impl Iterator<Item = &Row> {
        self.current.values().map(|place| &self.versions[*place].row)
    }

    pub fn row(&self, id: i64) -> Option<&Row> {
        self.current.get(&id).map(|place| &self.versions[*place].row)
    }

    /// Oldest first.
    pub fn with_id(&self, id: i64) -> impl DoubleEndedIterator<Item = &Version> + Clone {
        self.by_id.get(&id).into_iter().flatten().map(|place| &self.versions[*place])
    }

    pub fn with_key(&self, key: Option<&Key>) -> impl Iterator<Item = &Version> + Clone {
        key.and_then(|key| self.by_key.get(key)).into_iter().flatten().map(|place| &self.versions[*place])
    }
}

pub fn holds(row: &Row) -> bool {
    row.key.is_some() && row.mask.is_some_and(|mask| mask.has(row.state))
}

/// The first column in which two readings of a row differ, of those that both have.
pub fn difference<'a>(one: &'a Row, other: &Row) -> Option<&'a str> {
    let columns = [
        ("id", one.id == other.id),
        ("metadata", one.token == other.token && one.conflict == other.conflict),
        ("kind", one.kind == other.kind),
        ("queue", one.queue == other.queue),
        ("state", one.state == other.state),
        ("priority", one.priority == other.priority),
        ("scheduled_at", one.scheduled_at == other.scheduled_at),
        ("unique_key", one.key == other.key),
        ("unique_states", one.mask == other.mask),
    ];
    let others =
        one.others.iter().map(|(name, text)| (name.as_str(), other.others.get(name).is_none_or(|same| same == text)));
    columns.into_iter().chain(others).find(|(_, same)| !same).map(|(name, _)| name)
}
