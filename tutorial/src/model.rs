//! The rules, and their checker.

use std::collections::BTreeMap;

use lockstride::models::{Breach, BreachKind, Entry, Event, EventId, Ledger, Model};

use crate::protocol::{Call, Frame};

lockstride::models::rules! { "tally";
    TL_1 = "TL-1", Must, "client", "No call counts twice", "The server never gets more keys than there were calls.";
    TL_2 = "TL-2", Must, "client", "No call is lost", "A call returns only after the server has got its key.";
    TL_3 = "TL-3", Must, "client", "Calls end", "Once the faults have ended, every call returns.";
}

#[derive(Default)]
pub struct Checker {
    begun: usize,
    returned: usize,
    /// Each key that the server has got, with the event that first brought it.
    keys: BTreeMap<i64, EventId>,
}

impl Model<Frame, Call> for Checker {
    fn observe(&mut self, entry: &Entry<Frame, Call>, ledger: &mut Ledger) {
        match &entry.event {
            Event::Note(Call::Begins) => self.begun += 1,
            Event::Delivered(_, frame) => {
                let Frame::Add { key } = **frame else { return };
                self.keys.entry(key).or_insert(entry.id);
                ledger.expect(TL_1, self.keys.len() <= self.begun, "a second key for one call", || {
                    Breach::new(format!("a total of at most {}", self.begun), format!("it is {}", self.keys.len()))
                        .because(self.keys.values().copied())
                });
            }
            Event::Note(Call::Returns) => {
                self.returned += 1;
                ledger.expect(TL_2, self.keys.len() >= self.returned, "a call returns uncounted", || {
                    Breach::new(format!("a total of at least {}", self.returned), format!("it is {}", self.keys.len()))
                });
            }
            Event::Finished if self.begun > 0 => {
                ledger.expect(TL_3, self.returned == self.begun, "a call stays open", || {
                    Breach::new("every call returns", "the last is still open").kind(BreachKind::NoProgress)
                });
            }
            _ => {}
        }
    }
}
