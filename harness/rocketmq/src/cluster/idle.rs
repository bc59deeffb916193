//! Servers close the connections that have been silent for two minutes.

use std::collections::BTreeMap;

use lockstride_models::{ConnId, Time};

pub const SILENCE_LIMIT: Time = Time::secs(120);

/// Returns the keys that it removed.
pub fn remove_where<K: Ord + Copy, V>(map: &mut BTreeMap<K, V>, expired: impl Fn(&V) -> bool) -> Vec<K> {
    let keys = map.iter().filter(|(_, value)| expired(value)).map(|(key, _)| *key).collect();
    map.retain(|_, value| !expired(value));
    keys
}

#[derive(Default)]
pub struct IdleWatch {
    last_used: BTreeMap<ConnId, Time>,
    /// No connection is due before this, though by then none may be.
    check_at: Option<Time>,
}

impl IdleWatch {
    pub fn touch(&mut self, conn: ConnId, now: Time) {
        self.last_used.insert(conn, now);
        self.check_at.get_or_insert(now + SILENCE_LIMIT);
    }

    pub fn forget(&mut self, conn: ConnId) {
        self.last_used.remove(&conn);
    }

    pub fn due(&self) -> Option<Time> {
        self.check_at
    }

    pub fn take_silent(&mut self, now: Time) -> Vec<ConnId> {
        if self.check_at.is_none_or(|at| now < at) {
            return Vec::new();
        }
        let silent = remove_where(&mut self.last_used, |used| *used + SILENCE_LIMIT <= now);
        self.check_at = self.last_used.values().min().map(|used| *used + SILENCE_LIMIT);
        silent
    }
}
