//! A node's delivery thread: it takes one payload at a time, and runs the handlers that the router names.

use super::*;

/// The router knows a subscription's handler by its id plus this, which is above any id of a step.
pub(super) const FEEDERS: u32 = Id::MAX as u32 + 1;

pub(super) struct Dispatch {
    waiting: VecDeque<Delivery>,
    running: u32,
    message: Option<CallId>,
}

fn handled(Delivery { handler, key, signal }: Delivery, message: Option<CallId>) -> Report {
    Report::Handled { handler: handler as Id, key: key.into(), signal, message }
}

impl Reference {
    pub(super) fn listen(&mut self, node: NodeName, registration: Id, handler: Id, route: &Route) {
        self.node(node).router.listen(registration.into(), handler.into(), route);
        self.node(node).handlers.insert(registration, handler);
        if let Some(signal) = self.node(node).last_signals.get(route).copied() {
            self.tell(node, Report::Handled { handler, key: route.key.clone(), signal, message: None });
        }
    }

    pub(super) fn unlisten(&mut self, node: NodeName, registration: Id) {
        let heeds = self.habits.heeds_late_cancel;
        let Node { router, handlers, dispatch, .. } = self.node(node);
        router.cancel(registration.into());
        let gone = handlers.remove(&registration).filter(|gone| heeds && !handlers.values().any(|other| other == gone));
        if let Some((gone, dispatch)) = gone.zip(dispatch.as_mut()) {
            dispatch.waiting.retain(|delivery| delivery.handler != u32::from(gone));
        }
    }

    pub(super) fn notify(&mut self, node: NodeName, call: CallId, route: &Route, signal: Signal) -> Result<(), String> {
        let mut payload = self.node(node).router.encode(route, signal);
        if self.has(Flaw::ReplaysLastNotification) {
            self.node(node).last_signals.insert(route.clone(), signal);
        }
        if self.has(Flaw::CallsLocalHandlers) {
            let local = self.node(node).router.dispatch(&payload)?.into_iter().filter(|call| call.handler < FEEDERS);
            local.for_each(|delivery| self.tell(node, handled(delivery, None)));
        }
        if !self.taps {
            payload.extend(call.to_be_bytes());
        }
        self.tell(node, Report::Sent { call, payload: Payload(payload.into()) });
        if self.node(node).sabotaged.contains(&Part::Sending) { Err("the transport fails".into()) } else { Ok(()) }
    }

    pub(crate) fn deliver(&mut self, sim: &mut Sim, node: NodeName, payload: Payload) {
        if !self.node(node).sabotaged.contains(&Part::Receiving) {
            self.node(node).inbox.push_back(payload);
            if self.node(node).dispatch.is_none() {
                self.dispatch(sim, node);
            }
        }
    }

    /// Goes on until a handler waits for its reply, or nothing is left.
    fn dispatch(&mut self, sim: &mut Sim, node: NodeName) {
        loop {
            let Some(dispatch) = &mut self.node(node).dispatch else {
                let Some(payload) = self.node(node).inbox.pop_front() else { return };
                self.receive(node, payload);
                continue;
            };
            match dispatch.waiting.pop_front() {
                Some(Delivery { handler: handler @ FEEDERS.., signal, .. }) => {
                    self.nudge(sim, (handler - FEEDERS) as Id, signal);
                }
                Some(delivery) => {
                    dispatch.running = delivery.handler;
                    let report = handled(delivery, dispatch.message);
                    return self.ask(node, report, Ticket::Dispatch(node));
                }
                None => {
                    self.node(node).dispatch = None;
                    self.tell(node, Report::Dispatched { threw: None });
                }
            }
        }
    }

    fn receive(&mut self, node: NodeName, payload: Payload) {
        self.tell(node, Report::Received { payload: payload.clone() });
        let (envelope, message) = match payload.0.split_last_chunk() {
            Some((envelope, number)) if !self.taps => (envelope, Some(CallId::from_be_bytes(*number))),
            _ => (&payload.0[..], None),
        };
        match self.node(node).router.dispatch(envelope) {
            Ok(calls) => self.node(node).dispatch = Some(Dispatch { waiting: calls.into(), running: 0, message }),
            Err(error) => self.tell(node, Report::Dispatched { threw: Some(error) }),
        }
    }

    pub(crate) fn handler_ends(&mut self, sim: &mut Sim, node: NodeName, Reply { call, throws }: Reply) {
        let flaw = self.flaw;
        let Node { dispatch: Some(dispatch), router, .. } = self.node(node) else { return };
        let running = dispatch.running;
        let cancels_itself = |call: &Call| call.command == Command::Unlisten { registration: running as Id };
        match flaw {
            Some(Flaw::ExceptionEndsDispatch) if throws => dispatch.waiting.clear(),
            Some(Flaw::RemovesThrowingHandler) if throws => router.cancel(running),
            Some(Flaw::WalksLiveList) if call.as_ref().is_some_and(cancels_itself) => {
                drop(dispatch.waiting.pop_front())
            }
            _ => {}
        }
        call.into_iter().for_each(|call| self.call(sim, call));
        self.dispatch(sim, node);
    }
}
