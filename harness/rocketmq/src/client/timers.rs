//! The client's timers, which can be cancelled, behind the simulation's, which cannot.

use std::collections::BTreeMap;

use lockstride_models::Time;

use super::{Client, Life, Then};
use crate::Surroundings;

pub type TimerKey = (Time, u64);

#[derive(Default)]
pub struct Timers {
    pending: BTreeMap<TimerKey, Then<()>>,
    made: u64,
    /// When the simulation will ring, the latest first.
    armed: Vec<Time>,
}

impl Timers {
    pub fn cancel(&mut self, key: TimerKey) -> Option<Then<()>> {
        self.pending.remove(&key)
    }

    pub fn clear(&mut self) {
        self.pending.clear();
    }

    pub fn arm(&mut self, outside: &mut dyn Surroundings) {
        let Some(&(due, _)) = self.pending.keys().next() else { return };
        if self.armed.last().is_none_or(|armed| due < *armed) {
            self.armed.push(due);
            outside.set_alarm(due - outside.now());
        }
    }
}

impl Client {
    pub(super) fn after(&mut self, delay: Time, then: impl FnOnce(&mut Client) + 'static) -> TimerKey {
        self.timers.made += 1;
        let key = (self.now + delay, self.timers.made);
        self.timers.pending.insert(key, Box::new(|client, ()| then(client)));
        key
    }

    /// Repeats `task` until the client begins to close.
    pub(super) fn every(&mut self, first: Time, period: Time, task: fn(&mut Client)) {
        self.after(first, move |client| {
            if client.life != Life::Closing {
                task(client);
                client.every(period, period, task);
            }
        });
    }

    pub(super) fn ring(&mut self) {
        self.timers.armed.pop();
        while let Some(timer) = self.timers.pending.first_entry().filter(|timer| timer.key().0 <= self.now) {
            timer.remove()(self, ());
        }
    }
}
