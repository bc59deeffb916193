//! The observer's looks and the operator's chores, each one at a time.

use std::collections::{BTreeMap, VecDeque};

use lockstride_engine::Sim;
use lockstride_models::unique_keys::key::WallClock;
use lockstride_models::unique_keys::{Chore, Note, Row, Sight};
use lockstride_models::{NodeName, Time};

use super::Tick;
use crate::{Stage, Timer};

const BLIND_RETRY: Time = Time::millis(200);

#[derive(Default)]
pub struct Watch {
    pub rows: BTreeMap<i64, Row>,
    pub clock: WallClock,
    /// The last look failed.
    pub is_blind: bool,
    /// When the open look began, and the clients that wait for it.
    look: Option<(Time, Vec<NodeName>)>,
    next_look: Option<Vec<NodeName>>,
    is_retry_set: bool,
    /// The first is under way if `is_working`. Each may have a client that waits for it.
    chores: VecDeque<(Chore, Option<NodeName>)>,
    is_working: bool,
}

impl Watch {
    /// Asks for a look that begins after now.
    pub fn want_look(&mut self, waiter: Option<NodeName>) {
        self.next_look.get_or_insert_default().extend(waiter);
    }

    pub fn retry_look(&mut self) {
        self.is_retry_set = false;
        if self.is_blind {
            self.want_look(None);
        }
    }

    pub fn want_chore(&mut self, chore: Chore, waiter: Option<NodeName>) {
        self.chores.push_back((chore, waiter));
    }

    /// The id of a row, by its place in the last sight counting from 1.
    pub fn id_of(&self, row: u32) -> Option<i64> {
        self.rows.keys().nth(row.checked_sub(1)? as usize).copied()
    }

    pub fn is_idle(&self) -> bool {
        self.look.is_none() && self.next_look.is_none() && self.chores.is_empty() && !self.is_blind
    }

    pub fn start<S: Stage>(&mut self, sim: &mut Sim<S::Protocol>, stage: &mut S) {
        if self.look.is_none()
            && let Some(waiters) = self.next_look.take()
        {
            self.look = Some((sim.now(), waiters));
            sim.note(Note::Looking);
            stage.look(sim);
        }
        if let Some((chore, _)) = self.chores.front().filter(|_| !self.is_working) {
            self.is_working = true;
            sim.note(Note::ChoreBegan(chore.clone()));
            stage.chore(sim, chore);
        }
    }

    pub fn chore_ended(&mut self) {
        self.is_working = false;
        let waiter = self.chores.pop_front().and_then(|(_, waiter)| waiter);
        self.want_look(waiter);
    }

    /// Returns the clients that waited for it.
    pub fn saw<S: Stage>(&mut self, sim: &mut Sim<S::Protocol>, sight: Option<Sight>) -> Vec<NodeName> {
        let (began, waiters) = self.look.take().unwrap_or_default();
        self.is_blind = sight.is_none();
        let Some(Sight { rows, clock, notifications, missed_notifications }) = sight else {
            if !std::mem::replace(&mut self.is_retry_set, true) {
                sim.set_timer(NodeName::HARNESS, BLIND_RETRY, Timer::Director(Tick::LookAgain));
            }
            return waiters;
        };
        let mut former = std::mem::replace(&mut self.rows, rows.into_iter().map(|row| (row.id, row)).collect());
        let changed = self.rows.values().filter(|row| former.remove(&row.id).as_ref() != Some(row)).cloned().collect();
        self.clock = WallClock::new(clock, began, sim.now());
        sim.note(Note::Saw { changed, gone: former.into_keys().collect(), clock, notifications, missed_notifications });
        waiters
    }
}
