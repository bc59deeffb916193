//! Subscribers: a loop around `next`, or callbacks.

use std::collections::VecDeque;

use smol_str::SmolStr;

use super::*;

const TIMEOUT: Time = Time::secs(10);
/// After the terminal, a reader asks this many times more, and waits less.
const ENCORES: u32 = 3;
const ENCORE_TIMEOUT: Time = Time::secs(1);

pub(super) struct Reader {
    step: op::Subscribe,
    life: CallId,
    made: bool,
    reading: bool,
    in_next: bool,
    last: Option<Datum>,
    /// Bounded by the writes, so that a target that repeats itself cannot keep a run going.
    seen: BTreeSet<u32>,
    /// How many more times to ask, once it has ended.
    encores: Option<u32>,
    has_ended: bool,
    callbacks: VecDeque<Ticket>,
}

impl Workload {
    pub(super) fn subscribe(&mut self, sim: &mut Sim, step: op::Subscribe) {
        let primitive = Primitive { kind: step.kind, name: step.name.clone() };
        let Some(known) = self.primitives.get(&primitive).filter(|known| known.is_present()) else { return };
        let start = match (step.last, step.after, step.resume) {
            (Some(count), ..) => Some(Start::Last { count }),
            (_, Some(number), _) => known.entries.get(number as usize - 1).cloned().map(Start::After),
            (.., Some(other)) => self
                .readers
                .get(&other)
                .filter(|other| other.life == known.life)
                .and_then(|other| other.last.clone())
                .map(Start::After),
            _ => Some(Start::Current),
        };
        let Some(start) = start.filter(|_| !self.readers.contains_key(&step.id)) else { return };
        let (subscription, node, callback) = (step.id, step.node, step.reader == op::Reader::Callback);
        let reader = Reader {
            life: known.life,
            made: false,
            reading: step.reader == op::Reader::Eager,
            in_next: false,
            last: None,
            seen: BTreeSet::new(),
            encores: None,
            has_ended: false,
            callbacks: VecDeque::new(),
            step,
        };
        self.readers.insert(subscription, reader);
        self.call(sim, node, Command::Subscribe { subscription, primitive, start, callback });
    }

    pub(super) fn subscribed(&mut self, sim: &mut Sim, id: Id) {
        self.readers.entry(id).and_modify(|reader| reader.made = true);
        self.read(sim, id);
    }

    /// Also cuts short the pause of a slow one.
    pub(super) fn begin_reading(&mut self, sim: &mut Sim, id: Id) {
        self.readers.entry(id).and_modify(|reader| reader.reading = reader.step.reader != op::Reader::Callback);
        self.read(sim, id);
        self.end_callback(sim, id);
    }

    pub(super) fn act_on_reader(&mut self, sim: &mut Sim, id: Id, command: Command) {
        let Some(reader) = self.readers.get(&id).filter(|reader| reader.made) else { return };
        if reader.in_next && reader.encores.is_none() || !matches!(command, Command::Interrupt { .. }) {
            self.call(sim, reader.step.node, command);
        }
    }

    pub(super) fn read(&mut self, sim: &mut Sim, id: Id) {
        let ready =
            |reader: &&mut Reader| reader.made && reader.reading && !reader.in_next && reader.encores != Some(0);
        let Some(reader) = self.readers.get_mut(&id).filter(ready) else { return };
        reader.in_next = true;
        let (node, timeout) = (reader.step.node, if reader.encores.is_some() { ENCORE_TIMEOUT } else { TIMEOUT });
        self.call(sim, node, Command::Next { subscription: id, timeout_millis: timeout.as_millis() });
    }

    /// How many subscriptions that have not ended each node has for each key.
    pub(super) fn pollers(&self) -> BTreeMap<(NodeName, SmolStr), usize> {
        let mut pollers = BTreeMap::new();
        let live = self.readers.values().filter(|reader| reader.made && !reader.has_ended && reader.encores.is_none());
        for Reader { step, .. } in live {
            let key = Primitive { kind: step.kind, name: step.name.clone() }.route().key;
            *pollers.entry((step.node, key)).or_default() += 1;
        }
        pollers
    }

    /// Returns how long the subscriber takes over it.
    fn take(&mut self, now: Time, id: Id, item: Option<&Item>) -> Time {
        self.readers.entry(id).and_modify(|reader| reader.has_ended |= matches!(item, Some(Item::End(_))));
        let (Some(reader), Some(Item::Value(datum))) = (self.readers.get_mut(&id), item) else { return Time::ZERO };
        reader.last = Some(datum.clone());
        if datum.value <= self.calls_made && reader.seen.insert(datum.value) {
            self.tail.last_activity = now;
        }
        if self.tail.has_begun() { Time::ZERO } else { reader.step.pace }
    }

    pub(super) fn next_returned(&mut self, sim: &mut Sim, id: Id, returned: &Returned) {
        let pause = self.take(sim.now(), id, returned.item.as_ref());
        let Some(reader) = self.readers.get_mut(&id) else { return };
        reader.in_next = false;
        reader.encores = match (reader.encores, &returned.item) {
            _ if returned.interrupted && returned.active == Some(false) => Some(0),
            (Some(left), _) => Some(left.saturating_sub(1)),
            (None, Some(Item::End(_)) | None) => Some(ENCORES),
            (None, Some(_)) => None,
        };
        if pause == Time::ZERO { self.read(sim, id) } else { later(sim, pause, Chore::Read(id)) }
    }

    pub(super) fn run_callback(&mut self, sim: &mut Sim, id: Id, item: &Item, ticket: Ticket) {
        let pause = self.take(sim.now(), id, Some(item));
        self.readers.entry(id).and_modify(|reader| reader.callbacks.push_back(ticket));
        if pause == Time::ZERO { self.end_callback(sim, id) } else { later(sim, pause, Chore::EndCallback(id)) }
    }

    pub(super) fn end_callback(&mut self, sim: &mut Sim, id: Id) {
        let Some(Reader { step: op::Subscribe { node, throws, .. }, callbacks, .. }) = self.readers.get_mut(&id) else {
            return;
        };
        if let Some(ticket) = callbacks.pop_front() {
            sim.note(Note { node: *node, happened: Happened::CallbackEnds { subscription: id, throws: *throws } });
            self.orders.push(Order::Reply(ticket, Reply { call: None, throws: *throws }));
        }
    }
}
