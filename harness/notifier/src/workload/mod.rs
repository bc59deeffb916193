//! Turns a case's steps into calls, and plays the handlers and the subscribers.

mod handlers;
mod primitives;
mod readers;
mod tail;

use std::collections::{BTreeMap, BTreeSet};

use lockstride_models::notifier_routing::adapter::*;
use lockstride_models::notifier_routing::{Happened, Note};
use lockstride_models::{NodeName, Time};

use crate::{Op, PLAIN, Sim, Ticket, Timer, bus, op};

/// The simulated transport has accepted every node by then.
const TIME_TO_CONNECT: Time = Time::millis(10);

/// What the workload wants of the target.
pub enum Order {
    Call(Call),
    Reply(Ticket, Reply),
}

pub enum Chore {
    /// The first step may come.
    Begin,
    Continue(Series),
    Read(Id),
    EndCallback(Id),
    Repair(NodeName, Part),
    Tick,
}

/// Calls that follow one another.
pub struct Series {
    node: NodeName,
    deed: Deed,
    left: u32,
    every: Time,
}

enum Deed {
    Notify(Route, Signal),
    Put(Primitive),
}

struct OpenCall {
    node: NodeName,
    command: Command,
    then: Option<Series>,
}

pub struct Workload {
    pub orders: Vec<Order>,
    backend: Backend,
    nodes: Vec<NodeName>,
    lacks: BTreeMap<Feature, String>,
    calls_made: CallId,
    open: BTreeMap<CallId, OpenCall>,
    registrations: BTreeMap<Id, handlers::Registration>,
    primitives: BTreeMap<Primitive, primitives::Known>,
    readers: BTreeMap<Id, readers::Reader>,
    stopped: BTreeSet<NodeName>,
    sabotaged: BTreeSet<(NodeName, Part)>,
    overhearing: bool,
    tail: tail::Tail,
}

fn later(sim: &mut Sim, after: Time, chore: Chore) {
    sim.set_timer(NodeName::HARNESS, after, Timer::Workload(chore));
}

impl Workload {
    pub fn new(backend: Backend, nodes: Vec<NodeName>) -> Workload {
        Workload {
            orders: vec![],
            backend,
            nodes,
            lacks: BTreeMap::new(),
            calls_made: 0,
            open: BTreeMap::new(),
            registrations: BTreeMap::new(),
            primitives: BTreeMap::new(),
            readers: BTreeMap::new(),
            stopped: BTreeSet::new(),
            sabotaged: BTreeSet::new(),
            overhearing: false,
            tail: tail::Tail::default(),
        }
    }

    pub fn begin(&mut self, sim: &mut Sim, lacks: BTreeMap<Feature, String>) {
        sim.note(Note {
            node: NodeName::HARNESS,
            happened: Happened::Chosen { backend: self.backend, lacks: lacks.clone() },
        });
        self.lacks = lacks;
        later(sim, TIME_TO_CONNECT, Chore::Begin);
    }

    fn has(&self, feature: Feature) -> bool {
        !self.lacks.contains_key(&feature)
    }

    pub fn is_overhearing(&self) -> bool {
        self.overhearing
    }

    /// Whether the node's transport throws, so that what it sends goes nowhere.
    pub fn cannot_send(&self, node: NodeName) -> bool {
        self.sabotaged.contains(&(node, Part::Sending))
    }

    pub fn apply(&mut self, sim: &mut Sim, op: Op) {
        if let Some(reason) = feature_for(&op).and_then(|feature| self.lacks.get(&feature)) {
            return sim.unsupported(reason);
        }
        match op {
            Op::Listen(listen) => self.listen(sim, listen),
            Op::Unlisten { id } => self.unlisten(sim, id),
            Op::Notify(op::Notify { node, kind, key, signal, count, every }) => {
                self.go_on(sim, Series { node, deed: Deed::Notify(Route { kind, key }, signal), left: count, every });
            }
            Op::Inject(op::Inject { text, bytes, raw }) => {
                let payload = Payload([text.into_bytes(), bytes].concat().into());
                let payload = if raw { payload } else { bus::encode(self.backend, payload) };
                self.call(sim, PLAIN, Command::Publish { payload });
            }
            Op::Overhear {} if self.overhearing || self.backend == Backend::Simulated => {}
            Op::Overhear {} => {
                self.overhearing = true;
                self.call(sim, PLAIN, Command::Overhear);
            }
            Op::Create(create) => self.create(sim, create),
            Op::Write(op::Write { node, kind, name, count, every, writers }) => {
                for _ in 0..writers {
                    let deed = Deed::Put(Primitive { kind, name: name.clone() });
                    self.go_on(sim, Series { node, deed, left: count, every });
                }
            }
            Op::Complete { node, name } => {
                self.write(sim, node, Primitive { kind: Kind::Journal, name }, Change::Complete);
            }
            Op::Delete { node, kind, name } => _ = self.write(sim, node, Primitive { kind, name }, Change::Delete),
            Op::Subscribe(subscribe) => self.subscribe(sim, subscribe),
            Op::Read { id } => self.begin_reading(sim, id),
            Op::Cancel { id } => self.act_on_reader(sim, id, Command::Cancel { subscription: id }),
            Op::Interrupt { id } => self.act_on_reader(sim, id, Command::Interrupt { subscription: id }),
            Op::Obstruct { node, throws } if !self.stopped.contains(&node) && self.is_settled(node) => {
                self.call(sim, node, Command::Obstruct { throws });
            }
            Op::Stop { node, background }
                if !self.is_calling(node, |command| matches!(command, Command::Start | Command::Obstruct { .. })) =>
            {
                self.stopped.insert(node);
                self.call(sim, node, Command::Stop { background });
            }
            Op::Start { node } if self.is_settled(node) => {
                self.stopped.remove(&node);
                self.call(sim, node, Command::Start);
            }
            Op::Obstruct { .. } | Op::Stop { .. } | Op::Start { .. } => {}
            Op::Fail { node, part, length } => {
                if self.sabotaged.insert((node, part)) {
                    self.call(sim, node, Command::Sabotage { part, on: true });
                    length
                        .into_iter()
                        .for_each(|length| later(sim, length.max(Time::millis(1)), Chore::Repair(node, part)));
                }
            }
        }
    }

    fn is_calling(&self, node: NodeName, test: impl Fn(&Command) -> bool) -> bool {
        self.open.values().any(|open| open.node == node && test(&open.command))
    }

    /// Whether no open call makes it uncertain what the node's coordinator holds.
    fn is_settled(&self, node: NodeName) -> bool {
        !self.is_calling(node, |command| {
            matches!(command, Command::Stop { .. } | Command::Start | Command::Subscribe { .. })
        })
    }

    pub fn do_chore(&mut self, sim: &mut Sim, chore: Chore) {
        match chore {
            Chore::Begin => sim.release_steps(),
            Chore::Continue(series) if !self.tail.has_begun() => self.go_on(sim, series),
            Chore::Continue(_) => {}
            Chore::Read(id) => self.read(sim, id),
            Chore::EndCallback(id) => self.end_callback(sim, id),
            Chore::Repair(node, part) => {
                if self.sabotaged.remove(&(node, part)) {
                    self.call(sim, node, Command::Sabotage { part, on: false });
                }
            }
            Chore::Tick => self.tick(sim),
        }
    }

    fn go_on(&mut self, sim: &mut Sim, series: Series) {
        let call = match &series.deed {
            Deed::Notify(route, signal) => {
                Some(self.call(sim, series.node, Command::Notify { route: route.clone(), signal: *signal }))
            }
            Deed::Put(primitive) => self.write(sim, series.node, primitive.clone(), Change::Put),
        };
        if let Some(open) = call.and_then(|call| self.open.get_mut(&call)).filter(|_| series.left > 1) {
            open.then = Some(Series { left: series.left - 1, ..series });
        }
    }

    /// Enters a call in the history. `inside` is the handler that is to make it.
    fn prepare(&mut self, sim: &mut Sim, node: NodeName, command: Command, inside: Option<Id>) -> Call {
        self.calls_made += 1;
        let call = self.calls_made;
        sim.note(Note { node, happened: Happened::Call { call, command: command.clone(), inside } });
        self.open.insert(call, OpenCall { node, command: command.clone(), then: None });
        Call { call, node, command }
    }

    fn call(&mut self, sim: &mut Sim, node: NodeName, command: Command) -> CallId {
        let call = self.prepare(sim, node, command, None);
        self.orders.push(Order::Call(call));
        self.calls_made
    }

    pub fn hear(&mut self, sim: &mut Sim, node: NodeName, report: Report, ticket: Option<Ticket>) {
        if self.has(Feature::Envelope) || matches!(report, Report::Returned(_) | Report::Handled { .. }) {
            sim.note(Note { node, happened: Happened::Report(report.clone()) });
        }
        self.tail.hear(sim.now(), node, &report);
        match (report, ticket) {
            (Report::Returned(returned), _) => self.returned(sim, returned),
            (Report::Stored { call, id }, _) => self.stored(call, id),
            (Report::Handled { handler, .. }, Some(ticket)) => self.run_handler(sim, node, handler, ticket),
            (Report::Callback { subscription, item }, Some(ticket)) => {
                self.run_callback(sim, subscription, &item, ticket)
            }
            _ => {}
        }
    }

    fn returned(&mut self, sim: &mut Sim, returned: Returned) {
        let Some(OpenCall { command, then, .. }) = self.open.remove(&returned.call) else { return };
        if let Command::Next { subscription, .. } = command {
            return self.next_returned(sim, subscription, &returned);
        }
        self.tail.last_activity = sim.now();
        then.into_iter().for_each(|series| later(sim, series.every, Chore::Continue(series)));
        match command {
            _ if returned.error.is_some() => {}
            Command::Listen { registration, .. } => self.listened(registration),
            Command::Subscribe { subscription, .. } => self.subscribed(sim, subscription),
            _ => {}
        }
    }
}

/// What a target must have to take the step. A handler does without a feature that is lacking.
fn feature_for(op: &Op) -> Option<Feature> {
    match op {
        Op::Listen(op::Listen { kind: Kind::Atom, .. }) | Op::Unlisten { .. } => None,
        Op::Notify(op::Notify { kind: Kind::Atom, signal: Signal::Changed, .. }) => None,
        Op::Listen(_) | Op::Notify(_) | Op::Inject(_) | Op::Overhear {} | Op::Fail { .. } => Some(Feature::Envelope),
        _ => Some(Feature::Subscriptions),
    }
}
