//! Keeps and hashes the history, feeds it to the model, and watches it for the events that steps wait on.

use std::collections::VecDeque;
use std::hash::{Hash, Hasher};
use std::sync::Arc;

use lockstride_models::{Entry, Event, EventId, Ledger, Misconduct, Model, Note, StableHasher, Time};

use super::{Sim, Task};
use crate::outcome::{Entries, NewModel};
use crate::{History, Protocol, Role, Trigger};

/// Bounds the memory of a run.
const MOST_EVENTS: EventId = 5_000_000;
/// No lawful target makes this many events in a second.
const MOST_EVENTS_IN_A_SECOND: usize = 200_000;

pub(super) struct Recorder<P: Protocol> {
    model: Box<dyn Model<P::Frame, P::Note>>,
    ledger: Ledger,
    entries: Vec<Entry<P::Frame, P::Note>>,
    /// The times of the events of the last second.
    recent: VecDeque<Time>,
    hasher: StableHasher,
    next_id: EventId,
    /// Steps and their triggers, whose `nth` counts down.
    watched: Vec<(usize, Trigger)>,
}

impl<P: Protocol> Recorder<P> {
    pub fn new(model: Box<dyn Model<P::Frame, P::Note>>) -> Self {
        let (ledger, hasher) = (Ledger::default(), StableHasher::new());
        Recorder { model, ledger, entries: vec![], recent: VecDeque::new(), hasher, next_id: 0, watched: vec![] }
    }

    pub fn watch(&mut self, step: usize, trigger: Trigger) {
        self.watched.push((step, trigger));
    }

    pub fn close(self, new_model: NewModel<P>) -> (Ledger, Arc<dyn History>, u64) {
        (self.ledger, Arc::new(Entries::<P>(self.entries, new_model)), Hasher::finish(&self.hasher))
    }
}

impl<P: Protocol> Sim<'_, P> {
    pub(crate) fn record(&mut self, event: Event<P::Frame, P::Note>) {
        if !self.recorder.watched.is_empty() {
            self.pull_triggers(&event);
        }
        let recorder = &mut self.recorder;
        let entry = Entry { id: recorder.next_id, at: self.now, event };
        recorder.next_id = recorder.next_id.wrapping_add(1);
        recorder.ledger.judge(&mut *recorder.model, &entry, self.faults.fired_kinds());
        if self.setting.endless {
            return;
        }
        entry.hash(&mut recorder.hasher);
        if self.setting.events_kept.is_none_or(|most| recorder.entries.len() < most) {
            recorder.entries.push(entry);
        }
        while recorder.recent.front().is_some_and(|at| self.now - *at >= Time::secs(1)) {
            recorder.recent.pop_front();
        }
        recorder.recent.push_back(self.now);
        if recorder.recent.len() > MOST_EVENTS_IN_A_SECOND {
            self.blame(Misconduct::Spin, format!("{MOST_EVENTS_IN_A_SECOND} events in less than a second"));
        } else if self.recorder.next_id > MOST_EVENTS {
            self.harness_fault(format!("the run is past the limit of {MOST_EVENTS} events"));
        }
    }

    fn pull_triggers(&mut self, event: &Event<P::Frame, P::Note>) {
        let (kind, suffix) = match event {
            Event::Note(note) => (note.kind(), ""),
            Event::Sent(_, frame) | Event::Delivered(_, frame) => {
                let label = P::label(frame);
                match (event, label.role) {
                    (Event::Sent(..), Role::Request(_) | Role::OneWay) => (label.kind, ""),
                    (Event::Delivered(..), Role::Answer(_)) => (label.kind, "-answer"),
                    _ => return,
                }
            }
            _ => return,
        };
        self.recorder.watched.retain_mut(|(step, trigger)| {
            if trigger.event.strip_prefix(kind) != Some(suffix) {
                return true;
            }
            let left = trigger.nth.unwrap_or(1) - 1;
            trigger.nth = Some(left);
            if left == 0 {
                self.tasks.push(self.now + trigger.after.unwrap_or_default(), Task::Step(*step));
            }
            left > 0
        });
    }
}
