//! Subscriptions to atoms, journals and mailboxes: NR-20 to NR-39.

mod ending;
mod progress;
mod values;

use std::collections::BTreeMap;

use smol_str::SmolStr;

use super::adapter::*;
use super::checker::OpenCall;
use super::envelope::Envelope;
use super::judge::{Judge, Mark, Span};
use super::shutdown::State;
use super::store::{EntryId, Life, Past, Store};
use super::*;
use crate::{Breach, BreachKind, EventId, NodeName, Rule, Time};

const POLL: Time = Time::secs(1);
/// NR-26 leaves the period of a poll open, up to this.
const LONGEST_POLL: Time = Time::secs(30);

/// How the node itself ended a subscription.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Way {
    Cancel,
    Stop,
    /// It was made during or after a stop.
    TooLate,
    Interrupt,
}

struct Subscription {
    id: Id,
    node: NodeName,
    primitive: Primitive,
    key: SmolStr,
    life: usize,
    start: Start,
    callback: bool,
    opened: Span,
    /// The values that it has delivered, and when.
    got: BTreeMap<u32, Mark>,
    last: Option<(Datum, Mark)>,
    /// The lowest and the highest entry that it has delivered.
    range: Option<(EntryId, EntryId)>,
    terminal: Option<(Terminal, Mark)>,
    ended: Option<(Way, Span)>,
    /// It was made while its node was being started again, so either outcome is right.
    may_be_stopped: bool,
    /// Since when the subscriber has been ready for the next item.
    waiting: Option<Mark>,
    in_callback: Option<Mark>,
    callback_threw: Option<Mark>,
    /// The first Deleted notification since it was asked for. It is done once the router has surely passed it on.
    told_deleted: Option<Span>,
    /// When its node first showed that it had taken that in, by a read or by leaving the router.
    heeded_deleted: Option<Mark>,
    last_nudge: Option<Mark>,
    spurious_nudge: Option<Mark>,
    read_failed: Option<(Mark, bool)>,
    unread: u32,
    overflowed: bool,
    /// Its values have broken a rule, so what it lacks at the end says nothing new.
    derailed: bool,
}

/// One node's dealings with one key.
#[derive(Default)]
struct Watch {
    changes_heard: usize,
    handlers: i32,
    reads: Vec<Time>,
    /// Reads at a time when no subscription should have been reading.
    idle_reads: Vec<EventId>,
}

pub(super) struct Subscriptions {
    queue: u32,
    all: BTreeMap<Id, Subscription>,
    watches: BTreeMap<(NodeName, SmolStr), Watch>,
}

impl Subscription {
    fn is_live(&self) -> bool {
        self.terminal.is_none() && self.ended.is_none()
    }

    fn breach(&self, expected: impl Into<String>, observed: impl Into<String>) -> Breach {
        let expected = format!("subscription {}: {}", self.id, expected.into());
        Breach::new(expected, observed).because([self.opened.called.id])
    }

    /// The rule of its kind of primitive.
    fn own_rule(&self) -> &'static Rule {
        match self.primitive.kind {
            Kind::Atom => NR_32,
            Kind::Mailbox => NR_33,
            Kind::Journal => NR_34,
        }
    }
}

impl Subscriptions {
    pub fn new(queue: u32) -> Subscriptions {
        Subscriptions { queue, all: BTreeMap::new(), watches: BTreeMap::new() }
    }

    fn on(&mut self, node: NodeName, key: &str) -> impl Iterator<Item = &mut Subscription> {
        self.all.values_mut().filter(move |own| own.node == node && own.key == key)
    }

    pub fn call(&mut self, open: &OpenCall, store: &Store, coordinator: State) {
        let span = Span::new(open.called);
        match &open.command {
            Command::Subscribe { subscription, primitive, start, callback } => {
                let Some(life) = store.past(primitive).and_then(|past| past.lives.len().checked_sub(1)) else { return };
                let new = Subscription {
                    id: *subscription,
                    node: open.node,
                    primitive: primitive.clone(),
                    key: primitive.route().key,
                    life,
                    start: start.clone(),
                    callback: *callback,
                    opened: span,
                    got: BTreeMap::new(),
                    last: if let Start::After(datum) = start { Some((datum.clone(), open.called)) } else { None },
                    range: None,
                    terminal: None,
                    ended: if let State::Stopped(stop) = coordinator { Some((Way::TooLate, stop)) } else { None },
                    may_be_stopped: matches!(coordinator, State::Starting),
                    waiting: callback.then_some(open.called),
                    in_callback: None,
                    callback_threw: None,
                    told_deleted: None,
                    heeded_deleted: None,
                    last_nudge: None,
                    spurious_nudge: None,
                    read_failed: None,
                    unread: 0,
                    overflowed: false,
                    derailed: false,
                };
                self.all.insert(*subscription, new);
            }
            Command::Next { subscription, .. } => {
                self.all.entry(*subscription).and_modify(|own| own.waiting = Some(open.called));
            }
            Command::Cancel { subscription } => {
                self.all.entry(*subscription).and_modify(|own| _ = own.ended.get_or_insert((Way::Cancel, span)));
            }
            Command::Stop { .. } if matches!(coordinator, State::Running) => {
                for own in self.all.values_mut().filter(|own| own.node == open.node) {
                    own.ended.get_or_insert((if own.opened.done.is_some() { Way::Stop } else { Way::TooLate }, span));
                }
            }
            _ => {}
        }
    }

    pub fn returned(&mut self, open: &OpenCall, returned: &Returned, store: &Store, judge: &mut Judge) {
        match &open.command {
            Command::Subscribe { subscription, .. } => self.opened(*subscription, returned, store, judge),
            Command::Next { subscription, .. } => {
                let bystander = self.bystander_rule(*subscription);
                if let Some(own) = self.all.get_mut(subscription)
                    && let Some(past) = store.past(&own.primitive)
                {
                    own.next_returned(open.called, returned, past, bystander, judge);
                }
            }
            Command::Cancel { subscription } => {
                let Some(own) = self.all.get_mut(subscription) else { return };
                own.note_end(open.called, judge);
                let clean = returned.error.is_none() && returned.active != Some(true);
                judge.expect(NR_22, clean, "a cancel throws or leaves it active", || {
                    let observed = returned.error.as_ref().map_or("it is active".into(), |error| format!("{error:?}"));
                    own.breach("inactive after the cancel", observed).because([open.called.id])
                });
            }
            Command::Stop { .. } => self.all.values_mut().for_each(|own| own.note_end(open.called, judge)),
            Command::Write { .. } if judge.since(open.called) > POLL * 5 && !judge.disturbed() => {
                self.never_returned(open, judge);
            }
            _ => {}
        }
    }

    fn opened(&mut self, id: Id, returned: &Returned, store: &Store, judge: &mut Judge) {
        let Some(own) = self.all.get_mut(&id) else { return };
        if let Some(error) = &returned.error {
            if !judge.disturbed()
                && store.past(&own.primitive).is_some_and(|past| past.lives[own.life].is_intact(judge))
            {
                judge
                    .broke_here(own.own_rule(), "a subscribe fails", || own.breach("it is made", format!("{error:?}")));
            }
            self.all.remove(&id);
            return;
        }
        own.opened.done = Some(judge.now);
        if let Some((Way::TooLate, stop)) = &mut own.ended
            && let Some(stopped) = stop.done
        {
            stop.done = Some(judge.now);
            if stopped < own.opened.called {
                judge.expect(NR_39, returned.active != Some(true), "active after the stop", || {
                    own.breach("cancelled from the start", "it is active").because([stopped.id])
                });
            }
        }
    }

    pub fn never_returned(&self, open: &OpenCall, judge: &mut Judge) {
        let breach = || {
            Breach::new("the call returns at once", "it waits").kind(BreachKind::NoProgress).because([open.called.id])
        };
        match &open.command {
            Command::Write { primitive, .. }
                if self.all.values().any(|own| own.overflowed && own.primitive == *primitive) =>
            {
                judge.broke_here(NR_37, "a producer waits for a slow consumer", breach);
            }
            Command::Cancel { .. } => judge.broke(NR_22, "a cancel hangs", breach),
            _ => {}
        }
    }

    pub fn callback(&mut self, id: Id, item: &Item, store: &Store, judge: &mut Judge) {
        let bystander = self.bystander_rule(id);
        let Some(own) = self.all.get_mut(&id) else { return };
        let Some(past) = store.past(&own.primitive) else { return };
        let running = own.in_callback.replace(judge.now);
        let obstacle = running.map(|mark| (mark, "callbacks overlap"));
        match obstacle.or(own.terminal.map(|(_, mark)| (mark, "a callback after the terminal one"))) {
            Some((cause, shape)) => {
                judge.broke(NR_25, shape, || own.breach("no callback", item.to_string()).because([cause.id]))
            }
            None => judge.held(NR_25),
        }
        if own.terminal.is_none() {
            own.deliver(item, past, bystander, judge);
        }
        own.waiting = None;
    }

    pub fn callback_ends(&mut self, id: Id, throws: bool, judge: &Judge) {
        let Some(own) = self.all.get_mut(&id) else { return };
        (own.in_callback, own.waiting) = (None, Some(judge.now));
        own.callback_threw = own.callback_threw.or(throws.then_some(judge.now));
    }

    pub fn stored(&mut self, open: &OpenCall) {
        let Command::Write { primitive, change: Change::Put, .. } = &open.command else { return };
        for own in self.all.values_mut().filter(|own| own.primitive == *primitive && own.is_live()) {
            own.unread += 1;
            own.overflowed |= primitive.kind == Kind::Journal && own.waiting.is_none() && own.unread > self.queue;
        }
    }

    pub fn notified(&mut self, node: NodeName, Envelope { route, signal }: &Envelope, store: &Store, judge: &Judge) {
        let watch = self.watches.entry((node, route.key.clone())).or_default();
        watch.changes_heard += usize::from(*signal == Signal::Changed);
        let changes_heard = watch.changes_heard;
        for own in self.on(node, &route.key).filter(|own| own.primitive.kind == route.kind && own.terminal.is_none()) {
            let Some(past) = store.past(&own.primitive) else { continue };
            let spurious = match signal {
                Signal::Deleted => {
                    own.told_deleted.get_or_insert(Span::new(judge.now));
                    continue;
                }
                Signal::Changed => changes_heard > past.writes.len(),
                Signal::Completed => past.lives[own.life].complete.is_none(),
            };
            own.last_nudge = Some(judge.now);
            if spurious && own.is_live() {
                own.spurious_nudge = Some(judge.now);
            }
        }
    }

    pub fn dispatched(&mut self, node: NodeName, judge: &Judge) {
        for own in self.all.values_mut().filter(|own| own.node == node) {
            if let Some(told) = own.told_deleted.as_mut().filter(|told| own.opened.done_before(told.called)) {
                told.done.get_or_insert(judge.now);
            }
        }
    }

    pub fn read(&mut self, node: NodeName, key: &SmolStr, judge: &Judge) {
        self.watches.entry((node, key.clone())).or_default().reads.push(judge.now.at);
        self.heed_deleted(node, key, judge);
        let at_rest = |own: &mut Subscription| own.inactive_since().is_some_and(|mark| judge.since(mark) > judge.slack);
        if self.on(node, key).all(at_rest) {
            self.watches.entry((node, key.clone())).or_default().idle_reads.push(judge.now.id);
        }
    }

    pub fn read_failed(&mut self, node: NodeName, key: &str, judge: &Judge) {
        let mut readers: Vec<_> = self.on(node, key).collect();
        let alone = readers.len() == 1;
        // A read that fails shows no delete.
        readers.iter_mut().for_each(|own| own.heeded_deleted = None);
        readers.iter_mut().for_each(|own| _ = own.read_failed.get_or_insert((judge.now, alone && own.is_live())));
    }

    pub fn hooked(&mut self, node: NodeName, key: &SmolStr, on: bool, judge: &Judge) {
        self.watches.entry((node, key.clone())).or_default().handlers += if on { 1 } else { -1 };
        if !on {
            self.heed_deleted(node, key, judge);
        }
    }

    /// Reads and handlers name only a key, so they tell nothing of one subscription among several.
    fn heed_deleted(&mut self, node: NodeName, key: &str, judge: &Judge) {
        let mut here = self.on(node, key).filter(|own| own.terminal.is_none());
        if let (Some(own), None) = (here.next(), here.next())
            && own.told_deleted.is_some()
        {
            own.heeded_deleted.get_or_insert(judge.now);
        }
    }

    /// The rule that breaks if this subscription is cancelled though nobody asked for that.
    fn bystander_rule(&self, id: Id) -> &'static Rule {
        let others = || self.all.values().filter(|other| other.id != id).filter_map(|other| other.ended);
        match (others().any(|(way, _)| way == Way::Stop), others().any(|(way, _)| way == Way::Cancel)) {
            (true, _) => NR_38,
            (_, true) => NR_22,
            _ => NR_21,
        }
    }
}
