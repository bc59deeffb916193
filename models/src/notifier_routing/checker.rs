//! Passes each event to the parts of the model that it concerns.

use std::collections::BTreeMap;

use super::adapter::{Backend, CallId, Command, Feature, Id, Report, Returned};
use super::envelope::Reading;
use super::judge::{Judge, Mark, Weather};
use super::producers::Producers;
use super::routes::Routes;
use super::shutdown::Shutdown;
use super::store::Store;
use super::subscriptions::Subscriptions;
use super::transport::Transport;
use super::*;
use crate::{Entry, Event, Ledger, Model, NodeName, Rule, Time};

/// A call that has not returned.
pub(super) struct OpenCall {
    pub node: NodeName,
    pub command: Command,
    pub called: Mark,
    pub inside: Option<Id>,
    pub stored: Option<Mark>,
}

pub struct Checker {
    backend: Backend,
    slack: Time,
    weather: Weather,
    parts: Parts,
}

struct Parts {
    /// Whether the target shows what passes between its routers and their transport.
    tapped: bool,
    /// It has sent a sound payload, called a handler or written to its store.
    has_worked: bool,
    calls: BTreeMap<CallId, OpenCall>,
    producers: Producers,
    transport: Transport,
    routes: Routes,
    store: Store,
    subscriptions: Subscriptions,
    shutdown: Shutdown,
}

impl Checker {
    /// `queue` is how many entries a journal subscription buffers.
    pub fn new(nodes: &[NodeName], queue: u32, real_time: bool) -> Checker {
        let parts = Parts {
            tapped: true,
            has_worked: false,
            calls: BTreeMap::new(),
            producers: Producers::default(),
            transport: Transport::new(nodes),
            routes: Routes::default(),
            store: Store::default(),
            subscriptions: Subscriptions::new(queue),
            shutdown: Shutdown::default(),
        };
        let slack = if real_time { Time::secs(2) } else { Time::millis(250) };
        Checker { backend: Backend::Simulated, slack, weather: Weather::default(), parts }
    }
}

impl<F> Model<F, Note> for Checker {
    fn observe(&mut self, entry: &Entry<F, Note>, ledger: &mut Ledger) {
        let now = Mark { id: entry.id, at: entry.at };
        if let Event::Note(Note { happened: Happened::Chosen { backend, lacks }, .. }) = &entry.event {
            (self.backend, self.parts.tapped) = (*backend, !lacks.contains_key(&Feature::Envelope));
            for (feature, reason) in lacks {
                needing(*feature).iter().for_each(|rule| ledger.unsupported(rule, reason));
            }
        }
        let (backend, slack) = (self.backend, self.slack);
        // What was due before this event is not excused by a fault that begins with it.
        self.parts.judge_overdue(&mut Judge { ledger, weather: &self.weather, now, backend, slack });
        self.weather.observe(&entry.event, now, backend);
        let judge = &mut Judge { ledger, weather: &self.weather, now, backend, slack };
        match &entry.event {
            Event::Note(note) => self.parts.note(note, judge),
            Event::Finished => self.parts.finish(judge),
            _ => {}
        }
    }
}

/// The rules that a target without `feature` cannot be asked about.
fn needing(feature: Feature) -> &'static [&'static Rule] {
    match feature {
        Feature::Envelope => &[NR_1, NR_2, NR_5, NR_6, NR_8, NR_9, NR_16, NR_18, NR_43],
        Feature::Subscriptions => &RULES[18..41],
        Feature::ThrowingHandlers => &[NR_10],
        Feature::SharedHandlers => &[],
    }
}

impl Parts {
    fn judge_overdue(&mut self, judge: &mut Judge) {
        self.routes.close_overdue(judge);
        self.transport.collect_overdue(self.routes.is_stuck(judge), judge);
    }

    fn note(&mut self, Note { node, happened }: &Note, judge: &mut Judge) {
        match happened {
            Happened::Chosen { .. } => {}
            Happened::Call { call, command, inside } => {
                let (command, inside) = (command.clone(), *inside);
                let open = OpenCall { node: *node, command, called: judge.now, inside, stored: None };
                self.transport.call(*call, &open, judge);
                self.routes.call(*call, &open, self.tapped, judge);
                self.store.call(&open);
                self.subscriptions.call(&open, &self.store, self.shutdown.state(*node));
                self.shutdown.call(*call, &open);
                self.calls.insert(*call, open);
            }
            Happened::Report(report) => self.report(*node, report, judge),
            Happened::HandlerThrows { handler } => self.routes.throws(*handler),
            Happened::CallbackEnds { subscription, throws } => {
                self.subscriptions.callback_ends(*subscription, *throws, judge);
            }
        }
    }

    fn report(&mut self, node: NodeName, report: &Report, judge: &mut Judge) {
        self.has_worked = self.has_worked
            || matches!(report, Report::Handled { .. } | Report::Stored { .. })
            || matches!(report, Report::Sent { payload, .. } if matches!(Reading::of(&payload.0), Reading::Sound(_)));
        match report {
            Report::Returned(returned) => self.returned(returned, judge),
            Report::Handled { handler, key, signal, message } => {
                let sending = self.calls.values().any(|open| {
                    open.node == node && matches!(open.command, Command::Notify { .. } | Command::Write { .. })
                });
                self.routes.handled(node, *handler, (key, *signal), *message, sending, judge);
            }
            Report::Callback { subscription, item } => {
                self.subscriptions.callback(*subscription, item, &self.store, judge);
            }
            Report::Attached { on } => self.producers.attached(node, *on, judge),
            Report::Sent { call, payload } => {
                self.producers.sent(*call, self.calls.get(call), payload, judge);
                self.transport.sent(*call, Some(node), payload.clone(), judge);
            }
            Report::Received { payload } => {
                let reading = Reading::of(&payload.0);
                self.transport.received(node, payload, judge);
                if let Some(envelope) = reading.envelope() {
                    self.subscriptions.notified(node, envelope, &self.store, judge);
                }
                self.routes.received(node, reading, judge);
            }
            Report::Dispatched { threw } => {
                self.transport.dispatched(node, threw.is_some(), judge);
                self.subscriptions.dispatched(node, judge);
                self.routes.dispatched(node, threw.as_deref(), judge);
            }
            Report::Overheard { payload } => self.transport.overheard(payload, judge),
            Report::Stored { call, id } => {
                if let Some(open) = self.calls.get_mut(call).filter(|open| open.stored.is_none()) {
                    open.stored = Some(judge.now);
                    self.store.stored(open, id.as_deref(), judge);
                    self.subscriptions.stored(open);
                }
            }
            Report::Read { key } => self.subscriptions.read(node, key, judge),
            Report::ReadFailed { key, .. } => self.subscriptions.read_failed(node, key, judge),
            Report::Hooked { key, on } => self.subscriptions.hooked(node, key, *on, judge),
            Report::Obstructing { call } => self.shutdown.obstructing(node, *call, judge),
            Report::Detached { call } => {
                self.calls.get(call).into_iter().for_each(|open| Shutdown::detached(open, judge))
            }
        }
    }

    fn returned(&mut self, returned: &Returned, judge: &mut Judge) {
        let Some(open) = self.calls.remove(&returned.call) else { return };
        if self.tapped {
            self.producers.returned(&open, returned, judge);
        }
        self.transport.returned(&open, returned, judge);
        self.routes.returned(&open, returned, judge);
        self.store.returned(&open, returned, judge);
        self.subscriptions.returned(&open, returned, &self.store, judge);
        self.shutdown.returned(&open, returned, judge);
    }

    fn finish(&mut self, judge: &mut Judge) {
        for open in self.calls.values() {
            Routes::never_returned(open, judge);
            Shutdown::never_returned(open, judge);
            self.subscriptions.never_returned(open, judge);
        }
        self.transport.finish(judge);
        self.routes.finish(judge);
        self.subscriptions.finish(&self.store, judge);
        if !self.has_worked {
            judge.ledger.found_idle();
        }
    }
}
