//! The side of a subscription that reads the store: when notified, and at each poll.

use smol_str::SmolStr;

use super::dispatch::FEEDERS;
use super::store::{Record, id_of, number_of};
use super::*;

pub(super) struct Subscription {
    pub node: NodeName,
    pub primitive: Primitive,
    key: SmolStr,
    /// The number of the last value that it has taken from the store.
    position: u64,
    reads: u64,
    feeding: bool,
    /// Entries wait in the store for room in the buffer.
    pub behind: bool,
    pub buffer: VecDeque<Datum>,
    pub terminal: Option<Terminal>,
    pub terminal_read: bool,
    pub active: bool,
    pub subscriber: subscriber::Subscriber,
}

impl Subscription {
    fn take(&mut self, (number, value): (u64, u32)) {
        self.position = number;
        self.buffer.push_back(Datum { value, id: id_of(number) });
    }

    /// Takes what is new. Gives the terminal, if the record calls for one.
    fn take_from(
        &mut self,
        record: &mut Record,
        queue: usize,
        flaw: Option<Flaw>,
        habits: &Habits,
    ) -> Option<Terminal> {
        let first_new = record.values.partition_point(|(number, _)| *number <= self.position);
        match self.primitive.kind {
            Kind::Atom => {
                let new = *record.values.get(first_new)?;
                if !habits.keeps_every_atom_value {
                    self.buffer.clear();
                }
                self.take(new);
                None
            }
            Kind::Mailbox => {
                self.take(*record.values.first()?);
                if flaw == Some(Flaw::FirstSubscriberEmptiesMailbox) {
                    record.values.clear();
                }
                Some(Terminal::Completed)
            }
            Kind::Journal => {
                let mut new = &record.values[first_new..];
                if flaw == Some(Flaw::ComparesIdsAsText)
                    && new.first().is_some_and(|next| id_of(next.0) < id_of(self.position))
                {
                    new = &[];
                }
                let (fitting, rest) = new.split_at(new.len().min(queue - self.buffer.len()));
                fitting.iter().for_each(|entry| self.take(*entry));
                self.behind = !rest.is_empty();
                if let (Some(last), Some(Flaw::DropsWhenQueueIsFull)) = (rest.last(), flaw) {
                    self.position = last.0;
                }
                (record.completed && !self.behind).then_some(Terminal::Completed)
            }
        }
    }
}

impl Reference {
    /// Returns whether it is active.
    pub(super) fn subscribe(
        &mut self,
        sim: &mut Sim,
        node: NodeName,
        id: Id,
        primitive: Primitive,
        start: &Start,
        callback: bool,
    ) -> bool {
        let inclusive = u64::from(self.has(Flaw::ResumesInclusively));
        let entries = self.store.read(sim.now(), &primitive).filter(|_| primitive.kind == Kind::Journal);
        let before_last = |count: u32| {
            entries.and_then(|record| record.values.iter().nth_back(count as usize)).map_or(0, |entry| entry.0)
        };
        let position = match start {
            Start::Current => before_last(0),
            Start::Last { count } => before_last(*count),
            Start::After(datum) => number_of(&datum.id).saturating_sub(inclusive),
        };
        let route = primitive.route();
        self.node(node).router.listen(FEEDERS + u32::from(id), FEEDERS + u32::from(id), &route);
        self.tell(node, Report::Hooked { key: route.key.clone(), on: true });
        let subscription = Subscription {
            node,
            primitive,
            key: route.key,
            position,
            reads: 0,
            feeding: true,
            behind: false,
            buffer: VecDeque::new(),
            terminal: None,
            terminal_read: false,
            active: true,
            subscriber: subscriber::Subscriber::new(callback),
        };
        self.subscriptions.insert(id, subscription);
        let too_late = self.node(node).stopped && !self.has(Flaw::LateSubscriptionLives);
        if too_late {
            self.cancel(id, Terminal::Cancelled)
        } else {
            self.feed(sim, id)
        }
        !too_late
    }

    pub(super) fn nudge(&mut self, sim: &mut Sim, id: Id, signal: Signal) {
        match (signal, self.flaw) {
            _ if self.habits.only_polls => return,
            (Signal::Deleted, _) if self.habits.checks_deleted => {}
            (Signal::Deleted, _) => self.end(id, Terminal::Deleted),
            (Signal::Completed, Some(Flaw::CompletesWithoutDraining)) => self.end(id, Terminal::Completed),
            (_, Some(Flaw::EmitsOnEveryWake)) => {
                let atom = self.subscriptions.get_mut(&id).filter(|own| own.primitive.kind == Kind::Atom);
                atom.into_iter().for_each(|own| own.position = 0);
            }
            _ => {}
        }
        self.feed(sim, id);
    }

    pub(super) fn poll(&mut self, sim: &mut Sim, id: Id, reads: u64) {
        if self.subscriptions.get(&id).is_some_and(|own| own.reads == reads) && !self.has(Flaw::NoPoll) {
            self.feed(sim, id);
        }
    }

    /// Reads the store, and serves the subscriber.
    pub(super) fn feed(&mut self, sim: &mut Sim, id: Id) {
        if let Some(own) = self.subscriptions.get_mut(&id).filter(|own| own.feeding) {
            own.reads += 1;
            let (node, key) = (own.node, own.key.clone());
            Reference::set_alarm(sim, self.habits.poll, Alarm::Poll { subscription: id, reads: own.reads });
            let fails = self.nodes[&node].sabotaged.contains(&Part::Reading);
            let terminal = match self.store.read(sim.now(), &own.primitive) {
                _ if own.terminal.is_some() => None,
                _ if fails => Some(Terminal::Errored).filter(|_| !self.habits.outlives_failed_read),
                Some(record) => own.take_from(record, self.queue, self.flaw, &self.habits),
                None => Some(Terminal::Expired),
            };
            self.tell(node, Report::Read { key: key.clone() });
            if fails {
                self.tell(node, Report::ReadFailed { key, error: "the store fails".into() });
            }
            terminal.into_iter().for_each(|terminal| self.end(id, terminal));
        }
        self.serve(id);
    }

    /// Sets the terminal, unless there is one, and stops feeding.
    pub(super) fn end(&mut self, id: Id, terminal: Terminal) {
        let runs_on = terminal == Terminal::Cancelled && self.has(Flaw::FeederOutlivesCancel);
        let Some(own) = self.subscriptions.get_mut(&id) else { return };
        own.terminal.get_or_insert(terminal);
        if !runs_on && std::mem::take(&mut own.feeding) {
            let (node, key) = (own.node, own.key.clone());
            self.node(node).router.cancel(FEEDERS + u32::from(id));
            self.tell(node, Report::Hooked { key, on: false });
        }
    }
}
