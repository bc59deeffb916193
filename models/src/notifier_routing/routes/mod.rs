//! Which handlers a notification reaches: NR-3 to NR-17, and NR-42 for a router without taps.
//!
//! With taps, a dispatch lasts from `Received` to `Dispatched` on one node. Without them, each notification carries
//! the number of its call, and its dispatch lasts from that call until it must have arrived everywhere.

mod calls;
mod closing;

use std::collections::{BTreeMap, BTreeSet, VecDeque};

use super::adapter::{CallId, Command, Id, Returned, Route};
use super::checker::OpenCall;
use super::envelope::{Envelope, Reading};
use super::judge::{Judge, Mark, Span};
use super::transport::DELIVERY;
use super::*;
use crate::{Breach, BreachKind, EventId, NodeName, Time};

/// No handler of ours takes any time, so a dispatch that lasts longer than this waits for something.
const LONGEST_DISPATCH: Time = Time::secs(1);

struct Registration {
    node: NodeName,
    route: Route,
    handler: Id,
    listen: Span,
    /// Whether a fault had struck by the time that it was made.
    after_fault: bool,
    /// Whether its route had been notified before it was made.
    could_replay: bool,
    /// From the first cancel to the first that succeeded.
    cancel: Option<Span>,
    cancels: u32,
    cancelled_after_fault: bool,
    threw: bool,
    /// Calls from the producer's own thread, which the echo must not repeat.
    direct: Vec<Mark>,
    /// Without taps: the calm spell in which it last heard something new, and the first notification of those.
    heard: Option<(u32, Mark)>,
    last_message: Option<CallId>,
    /// One fault is blamed once.
    given_up: bool,
}

struct Dispatch {
    /// None if there are no taps: it then covers all nodes.
    node: Option<NodeName>,
    reading: Reading,
    span: Span,
    calm: Option<u32>,
    calls: Vec<(Id, Mark)>,
    /// The registrations that its handlers made and cancelled.
    added: Vec<Id>,
    removed: Vec<Id>,
    threw: bool,
    is_repeat: bool,
}

#[derive(Clone, Copy)]
enum Place {
    Node(NodeName),
    Message(CallId),
}

#[derive(Default)]
pub(super) struct Routes {
    registrations: BTreeMap<Id, Registration>,
    open: BTreeMap<NodeName, Dispatch>,
    messages: BTreeMap<CallId, Dispatch>,
    unclosed: VecDeque<CallId>,
    /// The dispatch that each handler last ran in.
    running: BTreeMap<Id, Place>,
    notified: BTreeSet<Route>,
    last_received: BTreeMap<NodeName, Reading>,
    junk: BTreeMap<NodeName, EventId>,
    /// Without taps: the last notification that each route surely got in a calm spell.
    last_sent: BTreeMap<Route, (u32, Mark)>,
}

impl Dispatch {
    fn new(node: Option<NodeName>, reading: Reading, judge: &Judge) -> Dispatch {
        let (span, calm) = (Span::new(judge.now), judge.calm());
        let (calls, added, removed) = Default::default();
        Dispatch { node, reading, span, calm, calls, added, removed, threw: false, is_repeat: false }
    }

    fn calls_of(&self, handler: Id) -> usize {
        self.calls.iter().filter(|call| call.0 == handler).count()
    }

    fn was_changed(&self) -> bool {
        !self.added.is_empty() || !self.removed.is_empty()
    }
}

impl Routes {
    fn dispatch_of(&mut self, handler: Id) -> Option<&mut Dispatch> {
        match self.running.get(&handler)? {
            Place::Node(node) => self.open.get_mut(node),
            Place::Message(call) => self.messages.get_mut(call),
        }
    }

    pub fn call(&mut self, call: CallId, open: &OpenCall, tapped: bool, judge: &mut Judge) {
        let inside = open.inside.and_then(|handler| self.dispatch_of(handler));
        match &open.command {
            Command::Listen { registration, handler, route } => {
                inside.into_iter().for_each(|dispatch| dispatch.added.push(*registration));
                let new = Registration {
                    node: open.node,
                    route: route.clone(),
                    handler: *handler,
                    listen: Span::new(judge.now),
                    after_fault: judge.disturbed(),
                    could_replay: self.notified.contains(route),
                    cancel: None,
                    cancels: 0,
                    cancelled_after_fault: false,
                    threw: false,
                    direct: vec![],
                    heard: None,
                    last_message: None,
                    given_up: false,
                };
                self.registrations.insert(*registration, new);
            }
            Command::Unlisten { registration } => {
                inside.into_iter().for_each(|dispatch| dispatch.removed.push(*registration));
                if let Some(registration) = self.registrations.get_mut(registration) {
                    registration.cancel.get_or_insert(Span::new(judge.now));
                    registration.cancels += 1;
                }
            }
            Command::Notify { route, signal } if !tapped => {
                let reading = Reading::Sound(Envelope { route: route.clone(), signal: *signal });
                self.messages.insert(call, Dispatch::new(None, reading, judge));
            }
            _ => {}
        }
    }

    pub fn returned(&mut self, open: &OpenCall, returned: &Returned, judge: &mut Judge) {
        let succeeded = returned.error.is_none();
        let rule = match &open.command {
            Command::Listen { registration, .. } => {
                if let Some(registration) = self.registrations.get_mut(registration).filter(|_| succeeded) {
                    (registration.listen.done, registration.after_fault) = (Some(judge.now), judge.disturbed());
                }
                open.inside.map(|_| NR_14)
            }
            Command::Unlisten { registration } => {
                if let Some(registration) = self.registrations.get_mut(registration).filter(|_| succeeded)
                    && let Some(Span { done: done @ None, .. }) = &mut registration.cancel
                {
                    (*done, registration.cancelled_after_fault) = (Some(judge.now), judge.disturbed());
                }
                Some(if open.inside.is_some() { NR_14 } else { NR_13 })
            }
            Command::Notify { route, .. } => {
                if let Some(dispatch) = self.messages.get_mut(&returned.call).filter(|_| succeeded) {
                    dispatch.span.done = Some(judge.now);
                    self.unclosed.push_back(returned.call);
                    self.notified.insert(route.clone());
                    self.last_sent.extend(dispatch.calm.map(|epoch| (route.clone(), (epoch, dispatch.span.called))));
                }
                None
            }
            _ => None,
        };
        if let (Some(rule), Some(error), false) = (rule, &returned.error, judge.disturbed()) {
            judge.broke(rule, "the call throws", || {
                Breach::new("the call returns", format!("{error:?}")).because([open.called.id])
            });
        }
    }

    pub fn never_returned(open: &OpenCall, judge: &mut Judge) {
        let (rule, shape) = match open.command {
            Command::Listen { .. } | Command::Unlisten { .. } if judge.disturbed() => {
                (NR_42, "a subscribe or cancel hangs after a fault")
            }
            Command::Listen { .. } | Command::Unlisten { .. } if open.inside.is_some() => (NR_14, "deadlock"),
            Command::Listen { .. } => (NR_3, "a subscribe hangs"),
            Command::Unlisten { .. } => (NR_13, "a cancel hangs"),
            _ => return,
        };
        judge.broke_here(rule, shape, || {
            Breach::new("the call returns", "it never does").kind(BreachKind::NoProgress).because([open.called.id])
        });
    }

    pub fn throws(&mut self, handler: Id) {
        self.dispatch_of(handler).into_iter().for_each(|dispatch| dispatch.threw = true);
        self.registrations.values_mut().filter(|own| own.handler == handler).for_each(|own| own.threw = true);
    }

    pub fn received(&mut self, node: NodeName, reading: Reading, judge: &mut Judge) {
        match reading.envelope() {
            Some(envelope) => drop(self.notified.insert(envelope.route.clone())),
            None => drop(self.junk.insert(node, judge.now.id)),
        }
        let is_repeat = self.last_received.insert(node, reading.clone()).is_some_and(|last| last == reading);
        self.open.insert(node, Dispatch { is_repeat, ..Dispatch::new(Some(node), reading, judge) });
    }

    pub fn dispatched(&mut self, node: NodeName, threw: Option<&str>, judge: &mut Judge) {
        let Some(dispatch) = self.open.remove(&node) else { return };
        let start = dispatch.span.called;
        if let Some(error) = threw {
            let (rule, shape) = match dispatch.reading {
                Reading::Malformed(flaw) => (NR_8, format!("throws into the transport on {flaw}")),
                _ if dispatch.threw => (NR_10, "a handler's exception reaches the transport".into()),
                _ if dispatch.was_changed() => (NR_14, "the dispatch throws".into()),
                Reading::Lenient(_) => (NR_9, "the dispatch throws".into()),
                Reading::Sound(_) => (NR_3, "the dispatch throws".into()),
            };
            judge.broke(rule, &shape, || Breach::new("the dispatch returns", format!("{error:?}")).because([start.id]));
        }
        judge_length(&dispatch, judge);
        self.close(&dispatch, judge);
    }

    pub fn is_stuck(&self, judge: &Judge) -> bool {
        self.open.values().any(|dispatch| judge.since(dispatch.span.called) > LONGEST_DISPATCH)
    }

    pub fn close_overdue(&mut self, judge: &mut Judge) {
        while let Some(&call) = self.unclosed.front()
            && self.messages[&call].span.done.is_some_and(|sent| judge.since(sent) >= DELIVERY)
            && let Some(dispatch) = self.messages.remove(&call)
        {
            self.unclosed.pop_front();
            self.close(&dispatch, judge);
            self.messages.insert(call, dispatch);
        }
    }

    pub fn finish(&mut self, judge: &mut Judge) {
        self.open.values().for_each(|dispatch| judge_length(dispatch, judge));
        for id in self.registrations.keys().copied().collect::<Vec<_>>() {
            let own = &self.registrations[&id];
            judge.held_if(NR_7, own.could_replay && own.listen.done.is_some());
            if let Some(&(epoch, sent)) = self.last_sent.get(&own.route)
                && judge.disturbed()
                && epoch == judge.weather.epoch
                && own.cancel.is_none()
                && own.listen.done.is_some_and(|done| done.at + judge.slack < sent.at)
                && own.heard.is_none_or(|(heard_in, _)| heard_in != epoch)
            {
                self.missed(id, sent, None, judge);
            }
        }
    }
}

fn judge_length(dispatch: &Dispatch, judge: &mut Judge) {
    let (start, length) = (dispatch.span.called, judge.since(dispatch.span.called));
    if length > LONGEST_DISPATCH + judge.slack && !dispatch.was_changed() {
        judge.broke(NR_37, "a subscription blocks the delivery thread", || {
            let breach = Breach::new("the dispatch ends at once", format!("it holds up the transport for {length}"));
            breach.kind(BreachKind::NoProgress).because([start.id])
        });
    }
}
