//! A table that lives in memory and reaches the disk once in each period.

use std::collections::BTreeMap;

use lockstride_models::Time;

/// It needs no timer: each change first works out whether a flush has happened since the last.
pub struct Flushed<K> {
    live: BTreeMap<K, i64>,
    /// What the disk has for the keys that have changed since.
    on_disk: BTreeMap<K, Option<i64>>,
    next_flush: Time,
    period: Time,
}

impl<K: Ord + Clone> Flushed<K> {
    pub fn new(period: Time) -> Flushed<K> {
        Flushed { live: BTreeMap::new(), on_disk: BTreeMap::new(), next_flush: period, period }
    }

    pub fn get(&self, key: &K) -> Option<i64> {
        self.live.get(key).copied()
    }

    pub fn iter(&self) -> impl Iterator<Item = (&K, i64)> {
        self.live.iter().map(|(key, value)| (key, *value))
    }

    /// Returns whether that changed anything.
    pub fn set(&mut self, key: K, value: i64, now: Time) -> bool {
        if self.get(&key) == Some(value) {
            return false;
        }
        self.catch_up(now);
        let before = self.live.insert(key.clone(), value);
        self.on_disk.entry(key).or_insert(before);
        true
    }

    pub fn set_on_disk(&mut self, key: K, value: i64) {
        self.on_disk.remove(&key);
        self.live.insert(key, value);
    }

    pub fn flush(&mut self) {
        self.on_disk.clear();
    }

    /// Goes back to what the disk has.
    pub fn crash(&mut self, now: Time) {
        self.catch_up(now);
        for (key, value) in std::mem::take(&mut self.on_disk) {
            match value {
                Some(value) => self.live.insert(key, value),
                None => self.live.remove(&key),
            };
        }
    }

    fn catch_up(&mut self, now: Time) {
        if self.next_flush <= now {
            self.flush();
            self.next_flush = (now + Time::nanos(1)).round_up(self.period);
        }
    }
}
