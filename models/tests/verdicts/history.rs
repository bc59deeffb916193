//! A saved history with its checker.

use std::fmt::Display;
use std::rc::Rc;

use lockstride_models::{Entry, Event, EventId, Ledger, Note, Time};
use serde::Deserialize;
use serde_json::Value;

use crate::damage::{Change, Damage, Mistake};
use crate::verdicts::{Verdicts, one_line};

/// So much of an event's text is shown.
const WIDTH: usize = 110;

/// One line of a recording.
#[derive(Deserialize)]
pub struct Saved {
    pub at: Time,
    pub event: Value,
}

pub trait History {
    fn copy(&self) -> Box<dyn History>;
    /// Returns a line that shows the event concerned.
    fn suffer(&mut self, damage: &Damage) -> Result<String, Mistake>;
    fn verdicts(&mut self) -> Verdicts;
}

type Read<F, N> = fn(&Value) -> serde_json::Result<Event<F, N>>;
/// The flag says whether time is real.
type Judge<F, N> = dyn Fn(&mut [Entry<F, N>], bool) -> Ledger;

#[derive(Clone)]
struct Typed<F, N> {
    saved: Rc<[Saved]>,
    read: Read<F, N>,
    judge: Rc<Judge<F, N>>,
    real_time: bool,
    entries: Vec<Entry<F, N>>,
    /// For each entry, the id of the saved event that it is, or was put after.
    origins: Vec<EventId>,
}

pub fn typed<F: Clone + Display + 'static, N: Clone + Note + 'static>(
    saved: Vec<Saved>,
    read: Read<F, N>,
    judge: impl Fn(&mut [Entry<F, N>], bool) -> Ledger + 'static,
) -> Box<dyn History> {
    let entry = |(id, Saved { at, event }): (EventId, &Saved)| Entry { id, at: *at, event: read(event).unwrap() };
    let entries: Vec<_> = (0..).zip(&saved).map(entry).collect();
    let origins = entries.iter().map(|entry| entry.id).collect();
    Box::new(Typed { saved: saved.into(), read, judge: Rc::new(judge), real_time: false, entries, origins })
}

impl<F, N> Typed<F, N> {
    fn place(&self, id: EventId) -> Result<usize, Mistake> {
        Ok(self.origins.iter().position(|origin| *origin == id).ok_or("no such event")?)
    }

    /// The places, from this one on, whose saved events have the member.
    fn having(&self, pointer: &str, from: usize) -> Vec<usize> {
        let has = |place: &usize| self.saved[self.origins[*place] as usize].event.pointer(pointer).is_some();
        (from..self.entries.len()).filter(has).collect()
    }

    fn set(&mut self, place: usize, pointer: &str, value: &Value) -> Result<(), Mistake> {
        let mut event = self.saved[self.origins[place] as usize].event.clone();
        *event.pointer_mut(pointer).ok_or("no such member")? = value.clone();
        self.entries[place].event = (self.read)(&event)?;
        Ok(())
    }

    fn take(&mut self, place: usize) -> Event<F, N> {
        self.origins.remove(place);
        self.entries.remove(place).event
    }

    fn put_after(&mut self, id: EventId, event: Event<F, N>) -> Result<(), Mistake> {
        let place = self.place(id)?;
        self.origins.insert(place + 1, id);
        self.entries.insert(place + 1, Entry { id, at: self.entries[place].at, event });
        Ok(())
    }
}

impl<F: Clone + Display + 'static, N: Clone + Note + 'static> History for Typed<F, N> {
    fn copy(&self) -> Box<dyn History> {
        Box::new(self.clone())
    }

    fn suffer(&mut self, damage: &Damage) -> Result<String, Mistake> {
        let Damage::At(id, change) = damage else {
            self.real_time = true;
            return Ok(String::new());
        };
        let place = self.place(*id)?;
        let line = self.entries[place].line();
        match change {
            Change::Drop => drop(self.take(place)),
            Change::Move(after) => {
                let event = self.take(place);
                self.put_after(*after, event)?;
            }
            Change::Repeat(after) => self.put_after(*after, self.entries[place].event.clone())?,
            Change::Gap(gap) => {
                let due = self.entries[..place].last().map_or(Time::ZERO, |before| before.at) + *gap;
                self.entries[place..].iter_mut().for_each(|entry| entry.at = due + (entry.at - line.at));
            }
            Change::Set(pointer, value) => self.set(place, pointer, value)?,
            Change::DropAll(pointer) => {
                self.having(pointer, place).into_iter().rev().for_each(|at| drop(self.take(at)))
            }
            Change::SetAll(pointer, value) => {
                self.having(pointer, place).into_iter().try_for_each(|at| self.set(at, pointer, value))?;
            }
            Change::Add(event) => self.put_after(*id, (self.read)(event)?)?,
            Change::End(event) => {
                self.entries.truncate(place + 1);
                self.origins.truncate(place + 1);
                self.put_after(*id, (self.read)(event)?)?;
            }
        }
        let node = line.node.map_or(String::new(), |node| format!("{node} "));
        Ok(one_line(&format!("    #{id} {node}{:?}: {:.WIDTH$}", line.kind, line.text)) + "\n")
    }

    fn verdicts(&mut self) -> Verdicts {
        (0..).zip(&mut self.entries).for_each(|(id, entry)| entry.id = id);
        Verdicts::of(&(self.judge)(&mut self.entries, self.real_time), &self.origins)
    }
}
