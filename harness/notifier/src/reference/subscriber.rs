//! The side of a subscription that faces its subscriber.

use super::*;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Subscriber {
    /// With the `next` that waits, if any.
    Blocking(Option<CallId>),
    Callbacks {
        busy: bool,
    },
    /// No more callbacks are made.
    Gone,
}

impl Subscriber {
    pub fn new(callback: bool) -> Subscriber {
        if callback { Subscriber::Callbacks { busy: false } } else { Subscriber::Blocking(None) }
    }
}

impl Reference {
    pub(super) fn next(&mut self, sim: &mut Sim, id: Id, call: CallId, timeout: Time) {
        let Some(own) = self.subscriptions.get_mut(&id) else { return };
        own.subscriber = Subscriber::Blocking(Some(call));
        self.resume(sim, id);
        if self.subscriptions[&id].subscriber == Subscriber::Blocking(Some(call)) {
            Reference::set_alarm(sim, timeout, Alarm::NextTimesOut { subscription: id, call });
        }
    }

    pub(crate) fn callback_ends(&mut self, sim: &mut Sim, id: Id, throws: bool) {
        let gives_up = throws && self.has(Flaw::ExceptionEndsCallbacks);
        let Some(own) = self.subscriptions.get_mut(&id).filter(|own| own.subscriber != Subscriber::Gone) else {
            return;
        };
        own.subscriber = if gives_up { Subscriber::Gone } else { Subscriber::Callbacks { busy: false } };
        self.resume(sim, id);
    }

    /// The subscriber is ready for more.
    fn resume(&mut self, sim: &mut Sim, id: Id) {
        let starved = self.subscriptions.get(&id).is_some_and(|own| own.behind && own.buffer.is_empty());
        if starved { self.feed(sim, id) } else { self.serve(id) }
    }

    /// Hands over one item, if there is one and the subscriber is ready.
    pub(super) fn serve(&mut self, id: Id) {
        let flaw = self.flaw;
        let Some(own) = self.subscriptions.get_mut(&id) else { return };
        let waiting = match own.subscriber {
            Subscriber::Blocking(Some(call)) => Some(call),
            Subscriber::Callbacks { busy } if !busy || flaw == Some(Flaw::OverlappingCallbacks) => None,
            _ => return,
        };
        let terminal = own.terminal.filter(|_| !own.terminal_read || flaw != Some(Flaw::TerminalComesOnce));
        let Some(item) = own.buffer.pop_front().map(Item::Value).or(terminal.map(Item::End)) else { return };
        let ends = matches!(item, Item::End(_));
        (own.terminal_read, own.active) = (own.terminal_read || ends, own.active && !ends);
        let node = own.node;
        if let Some(call) = waiting {
            return self.answer_next(id, Returned { call, item: Some(item), ..Returned::default() });
        }
        own.subscriber = if ends { Subscriber::Gone } else { Subscriber::Callbacks { busy: true } };
        if item != Item::End(Terminal::Cancelled) || flaw != Some(Flaw::NoCallbackAfterCancel) {
            self.ask(node, Report::Callback { subscription: id, item }, Ticket::Callback(id));
        }
    }

    fn answer_next(&mut self, id: Id, returned: Returned) {
        let Some(own) = self.subscriptions.get_mut(&id) else { return };
        own.subscriber = Subscriber::Blocking(None);
        let (node, active) = (own.node, Some(own.active));
        self.tell(node, Report::Returned(Returned { active, ..returned }));
    }

    pub(super) fn time_out(&mut self, id: Id, call: CallId) {
        if self.subscriptions.get(&id).is_some_and(|own| own.subscriber == Subscriber::Blocking(Some(call))) {
            self.answer_next(id, Returned { call, item: Some(Item::Timeout), ..Returned::default() });
        }
    }

    pub(super) fn interrupt(&mut self, id: Id) {
        let Some(own) = self.subscriptions.get_mut(&id) else { return };
        let Subscriber::Blocking(Some(call)) = own.subscriber else { return };
        own.active = false;
        self.end(id, Terminal::Cancelled);
        self.answer_next(id, Returned { call, item: Some(Item::Timeout), interrupted: true, ..Returned::default() });
    }

    pub(super) fn cancel(&mut self, id: Id, terminal: Terminal) {
        let replaces = self.has(Flaw::CancelReplacesTerminal);
        let Some(own) = self.subscriptions.get_mut(&id).filter(|own| own.active) else { return };
        own.active = false;
        own.terminal = own.terminal.filter(|_| !replaces);
        if self.habits.cancel_drops_buffer && own.terminal.is_none() {
            own.buffer.clear();
        }
        self.end(id, terminal);
        if !self.has(Flaw::CancelDoesNotWake) {
            self.serve(id);
        }
    }
}
