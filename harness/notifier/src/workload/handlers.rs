//! Registrations with a router, and what their handlers do.

use super::*;

pub(super) struct Registration {
    pub node: NodeName,
    pub route: Route,
    pub handler: Id,
    made: bool,
    cancelled: bool,
    throws: bool,
    cancels: Option<Id>,
    adds: Option<Id>,
}

impl Registration {
    fn plain(node: NodeName, route: Route, handler: Id) -> Registration {
        Registration { node, route, handler, made: false, cancelled: false, throws: false, cancels: None, adds: None }
    }

    pub fn is_live(&self) -> bool {
        self.made && !self.cancelled
    }
}

impl Workload {
    pub(super) fn listen(&mut self, sim: &mut Sim, listen: op::Listen) {
        let op::Listen { id, node, kind, key, shares, throws, cancels, adds } = listen;
        let registration = match shares.map(|other| self.registrations.get(&other)) {
            Some(None) => return,
            Some(Some(other)) => {
                let handler = if self.has(Feature::SharedHandlers) { other.handler } else { id };
                Registration::plain(other.node, other.route.clone(), handler)
            }
            None => {
                let throws = throws && self.has(Feature::ThrowingHandlers);
                Registration { throws, cancels, adds, ..Registration::plain(node, Route { kind, key }, id) }
            }
        };
        if let Some((node, command)) = self.register(id, registration) {
            self.call(sim, node, command);
        }
    }

    fn register(&mut self, id: Id, registration: Registration) -> Option<(NodeName, Command)> {
        let Registration { node, handler, ref route, .. } = registration;
        let command = Command::Listen { registration: id, handler, route: route.clone() };
        if self.registrations.contains_key(&id) {
            return None;
        }
        self.registrations.insert(id, registration);
        Some((node, command))
    }

    pub(super) fn listened(&mut self, id: Id) {
        self.registrations.entry(id).and_modify(|registration| registration.made = true);
    }

    pub(super) fn unlisten(&mut self, sim: &mut Sim, id: Id) {
        if let Some((node, command)) = self.unregister(id) {
            self.call(sim, node, command);
        }
    }

    fn unregister(&mut self, id: Id) -> Option<(NodeName, Command)> {
        let registration = self.registrations.get_mut(&id).filter(|registration| registration.made)?;
        registration.cancelled = true;
        Some((registration.node, Command::Unlisten { registration: id }))
    }

    /// A handler makes at most one call each time.
    pub(super) fn run_handler(&mut self, sim: &mut Sim, node: NodeName, handler: Id, ticket: Ticket) {
        let mut reply = Reply::default();
        if let Some(own) = self.registrations.get_mut(&handler) {
            reply.throws = own.throws;
            let (cancels, route) = (own.cancels.take(), own.route.clone());
            let adds = own.adds.take_if(|_| cancels.is_none());
            let here = |id: &Id| self.registrations.get(id).is_some_and(|other| other.node == node);
            let cancel = cancels.filter(here).and_then(|id| self.unregister(id));
            let call = cancel.or_else(|| self.register(adds?, Registration::plain(node, route, adds?)));
            reply.call = call.map(|(node, command)| self.prepare(sim, node, command, Some(handler)));
        }
        if reply.throws {
            sim.note(Note { node, happened: Happened::HandlerThrows { handler } });
        }
        self.orders.push(Order::Reply(ticket, reply));
    }
}
