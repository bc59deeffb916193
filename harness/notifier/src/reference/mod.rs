//! The reference: routers, a store in memory, subscriptions and their shutdown. Only a stop and a `next` take time.

mod dispatch;
mod feeder;
mod store;
mod subscriber;

use std::collections::{BTreeMap, BTreeSet, VecDeque};

use lockstride_models::notifier_routing::adapter::*;
use lockstride_models::{NodeName, Time};

use self::feeder::Subscription;
use self::store::Store;
use crate::habits::Habits;
use crate::router::ReferenceRouter;
use crate::{Delivery, Flaw, Heard, OwnRouter, Router, Sim, Ticket, Timer, Topology};

pub enum Alarm {
    /// It counts only if the subscription has not read the store since it was set.
    Poll {
        subscription: Id,
        reads: u64,
    },
    NextTimesOut {
        subscription: Id,
        call: CallId,
    },
    StopEnds {
        node: NodeName,
        call: CallId,
    },
}

struct Node {
    router: Box<dyn Router>,
    inbox: VecDeque<Payload>,
    dispatch: Option<dispatch::Dispatch>,
    /// The handler of each registration that stands.
    handlers: BTreeMap<Id, Id>,
    last_signals: BTreeMap<Route, Signal>,
    sabotaged: BTreeSet<Part>,
    stopped: bool,
    /// The calls that registered them, and whether their cancel throws or blocks.
    obstacles: Vec<(CallId, bool)>,
}

pub struct Reference {
    pub(crate) heard: VecDeque<Heard>,
    flaw: Option<Flaw>,
    habits: Habits,
    taps: bool,
    queue: usize,
    nodes: BTreeMap<NodeName, Node>,
    store: Store,
    subscriptions: BTreeMap<Id, Subscription>,
}

impl Reference {
    /// With `own`, a user's routers take the place of the reference's.
    pub fn new(sim: &Sim, topology: &Topology, flaw: Option<Flaw>, own: Option<OwnRouter>) -> Reference {
        let habits = Habits::of(sim);
        let node = || Node {
            router: own.as_ref().map_or_else(|| Box::new(ReferenceRouter::new(flaw, habits)) as _, |own| own.0()),
            inbox: VecDeque::new(),
            dispatch: None,
            handlers: BTreeMap::new(),
            last_signals: BTreeMap::new(),
            sabotaged: BTreeSet::new(),
            stopped: false,
            obstacles: vec![],
        };
        let (lacking, reason): (&[_], _) = match (topology.taps, &own) {
            (_, Some(_)) => (&[Feature::Subscriptions, Feature::ThrowingHandlers], "only a router is under test"),
            (false, _) => (&[Feature::Envelope, Feature::Subscriptions], "the scenario turns the taps off"),
            (true, _) => (&[], ""),
        };
        let mut reference = Reference {
            heard: [Heard::Ready(lacking.iter().map(|feature| (*feature, reason.into())).collect())].into(),
            flaw,
            habits,
            taps: topology.taps || own.is_some(),
            queue: habits.read_ahead.min(topology.queue as usize),
            nodes: topology.clients().into_iter().map(|name| (name, node())).collect(),
            store: Store::new(flaw),
            subscriptions: BTreeMap::new(),
        };
        if own.is_none() {
            topology.clients().into_iter().for_each(|node| reference.tell(node, Report::Attached { on: true }));
        }
        reference
    }

    fn has(&self, flaw: Flaw) -> bool {
        self.flaw == Some(flaw)
    }

    fn node(&mut self, name: NodeName) -> &mut Node {
        self.nodes.get_mut(&name).expect("steps are checked against the topology")
    }

    fn tell(&mut self, node: NodeName, report: Report) {
        self.heard.push_back(Heard::Report(node, report, None));
    }

    fn ask(&mut self, node: NodeName, report: Report, ticket: Ticket) {
        self.heard.push_back(Heard::Report(node, report, Some(ticket)));
    }

    fn set_alarm(sim: &mut Sim, after: Time, alarm: Alarm) {
        sim.set_timer(NodeName::HARNESS, after, Timer::Reference(alarm));
    }

    pub(crate) fn call(&mut self, sim: &mut Sim, Call { call, node, command }: Call) {
        let mut returned = Returned { call, ..Returned::default() };
        match command {
            Command::Listen { registration, handler, route } => self.listen(node, registration, handler, &route),
            Command::Unlisten { registration } => self.unlisten(node, registration),
            Command::Notify { route, signal } => returned.error = self.notify(node, call, &route, signal).err(),
            Command::Publish { .. } | Command::Overhear => {}
            Command::Write { primitive, change, value, ttl_seconds } => {
                let write = store::Write { change, value, ttl: Time::secs(ttl_seconds.into()) };
                returned.error = self.write(sim.now(), node, call, &primitive, write).err();
            }
            Command::Subscribe { subscription, primitive, start, callback } => {
                returned.active = Some(self.subscribe(sim, node, subscription, primitive, &start, callback));
            }
            Command::Next { subscription, timeout_millis } => {
                return self.next(sim, subscription, call, Time::millis(timeout_millis));
            }
            Command::Interrupt { subscription } => self.interrupt(subscription),
            Command::Cancel { subscription } => {
                self.cancel(subscription, Terminal::Cancelled);
                returned.active = Some(false);
            }
            Command::Obstruct { throws } => self.node(node).obstacles.push((call, throws)),
            Command::Stop { background } => return self.stop(sim, node, call, background),
            Command::Start => {
                self.node(node).stopped = false;
                return self.tell_state(node, call);
            }
            Command::Sabotage { part, on: true } => drop(self.node(node).sabotaged.insert(part)),
            Command::Sabotage { part, on: false } => drop(self.node(node).sabotaged.remove(&part)),
        }
        self.tell(node, Report::Returned(returned));
    }

    pub fn ring(&mut self, sim: &mut Sim, alarm: Alarm) {
        match alarm {
            Alarm::Poll { subscription, reads } => self.poll(sim, subscription, reads),
            Alarm::NextTimesOut { subscription, call } => self.time_out(subscription, call),
            Alarm::StopEnds { node, call } => self.tell_state(node, call),
        }
    }

    fn write(
        &mut self,
        now: Time,
        node: NodeName,
        call: CallId,
        primitive: &Primitive,
        write: store::Write,
    ) -> Result<(), String> {
        let signal = match write.change {
            Change::Create => (primitive.kind == Kind::Atom).then_some(Signal::Changed),
            Change::Put => Some(Signal::Changed),
            Change::Complete => Some(Signal::Completed),
            Change::Delete => Some(Signal::Deleted),
        };
        let (before, after) = if self.has(Flaw::NotifiesBeforeWriting) { (signal, None) } else { (None, signal) };
        before.into_iter().try_for_each(|signal| self.notify(node, call, &primitive.route(), signal))?;
        let id = self.store.write(now, primitive, write)?;
        self.tell(node, Report::Stored { call, id });
        after.into_iter().try_for_each(|signal| self.notify(node, call, &primitive.route(), signal))
    }

    fn stop(&mut self, sim: &mut Sim, node: NodeName, call: CallId, background: bool) {
        if background {
            self.tell(node, Report::Detached { call });
        }
        if std::mem::replace(&mut self.node(node).stopped, true) {
            return self.tell_state(node, call);
        }
        let terminal = if self.has(Flaw::StopCompletes) { Terminal::Completed } else { Terminal::Cancelled };
        let reached = |own: &Subscription| {
            (own.node == node || self.has(Flaw::StopsEveryNode))
                && !(own.primitive.kind == Kind::Journal && self.has(Flaw::StopSkipsJournals))
        };
        let ids: Vec<_> = self.subscriptions.iter().filter(|(_, own)| reached(own)).map(|(id, _)| *id).collect();
        ids.into_iter().for_each(|id| self.cancel(id, terminal));
        let mut blocking = 0;
        for (call, throws) in std::mem::take(&mut self.node(node).obstacles) {
            if blocking == 0 || !self.has(Flaw::StopsInSequence) {
                self.tell(node, Report::Obstructing { call });
            }
            blocking += u64::from(!throws);
        }
        match if self.has(Flaw::DeadlineForEachCancel) { blocking } else { blocking.min(1) } {
            0 => self.tell_state(node, call),
            waits => Reference::set_alarm(sim, self.habits.stop_deadline * waits, Alarm::StopEnds { node, call }),
        }
    }

    fn tell_state(&mut self, node: NodeName, call: CallId) {
        let (active, phase) = (Some(!self.node(node).stopped), Some(i32::MAX.into()));
        self.tell(node, Report::Returned(Returned { call, active, phase, ..Returned::default() }));
    }
}
