//! The faults in force, and what each does to a frame, a connection or a node.

use std::collections::BTreeMap;

use lockstride_models::{Closing, ConnId, Event, Fault, Hop, Links, NodeName, Time};

use super::links::{LISTENER, State};
use super::{Sim, Task};
use crate::random::{self, Rng, Stream};
use crate::{Input, Label, Protocol, Role};

pub(super) type FaultId = u32;

pub(super) struct Faults {
    active: Vec<Active>,
    injected: FaultId,
    /// Answers that are to be lost (`None`) or late, by connection, asker and request id.
    marked: BTreeMap<(ConnId, NodeName, i64), Option<Time>>,
    fired: Fired,
    last_lifted: Time,
    stream: Stream,
}

struct Active {
    id: FaultId,
    fault: Fault,
    /// The connections that it caught.
    connections: Vec<ConnId>,
    /// Matching requests to let pass first.
    skip: u32,
    /// Matching requests left to strike.
    left: u32,
    fired: bool,
}

/// How many faults of each kind have had an effect.
#[derive(Default)]
struct Fired {
    counts: [u64; Fault::KINDS.len()],
    kinds: u32,
}

impl Fired {
    fn count(&mut self, active: &mut Active) {
        if !std::mem::replace(&mut active.fired, true) {
            self.counts[active.fault.index()] += 1;
            self.kinds |= 1 << active.fault.index();
        }
    }
}

/// What becomes of a frame that is sent.
pub(super) struct Fate {
    pub copies: u8,
    pub error: Option<i32>,
    pub overtaken_for: Time,
}

impl Faults {
    pub fn new(seed: u64) -> Self {
        let (fired, stream) = (Fired::default(), random::stream(seed, "faults"));
        Faults { active: vec![], injected: 0, marked: BTreeMap::new(), fired, last_lifted: Time::ZERO, stream }
    }

    pub fn fired(&self) -> BTreeMap<&'static str, u64> {
        Fault::KINDS.into_iter().zip(self.fired.counts).filter(|(_, count)| *count > 0).collect()
    }

    pub fn fired_kinds(&self) -> u32 {
        self.fired.kinds
    }

    pub fn quiet_since(&self) -> Time {
        if self.active.is_empty() { self.last_lifted } else { Time::NEVER }
    }

    pub fn keep_down(&self, name: NodeName) -> bool {
        self.active
            .iter()
            .any(|active| matches!(active.fault, Fault::Crash(node) | Fault::Restart(node) if node == name))
    }

    fn any(&mut self, applies: impl Fn(&Active) -> bool) -> bool {
        let Some(active) = self.active.iter_mut().find(|active| applies(active)) else { return false };
        self.fired.count(active);
        true
    }

    pub fn hold(&mut self, hop: Hop) -> bool {
        self.any(|active| match &active.fault {
            Fault::Partition(links) => links.carries(hop.from, hop.to),
            Fault::Stall(links) => active.connections.contains(&hop.conn) && links.carries(hop.from, hop.to),
            Fault::HalfOpen(_) => active.connections.contains(&hop.conn),
            _ => false,
        })
    }

    pub fn refuse(&mut self, dialler: NodeName, server: NodeName) -> bool {
        self.any(|active| matches!(&active.fault, Fault::Refuse(links) if links.carries(dialler, server)))
    }

    /// How many of a frame's remaining bytes to write now.
    pub fn piece_length(&mut self, hop: Hop, length: usize) -> usize {
        let split = |active: &Active| matches!(&active.fault, Fault::Split(links) if links.carries(hop.from, hop.to));
        if length < 2 || !self.any(split) {
            return length;
        }
        // Cuts inside the length field and the header are the ones that catch decoders.
        let most = [4, length, length, length][self.stream.random_range(0..4)].min(length);
        if self.stream.random_ratio(1, 3) { length } else { self.stream.random_range(1..=most) }
    }

    /// When something arrives that would otherwise arrive at `due`.
    pub fn delay(&mut self, hop: Hop, mut due: Time) -> Time {
        for active in &mut self.active {
            due = match &active.fault {
                Fault::Delay(links, by) if links.carries(hop.from, hop.to) => due + *by,
                Fault::Join(links, by) if links.carries(hop.from, hop.to) => due.round_up(*by),
                _ => continue,
            };
            self.fired.count(active);
        }
        due
    }

    pub fn fate(&mut self, hop: Hop, label: Label, is_stream: bool) -> Fate {
        let mut fate = Fate { copies: 1, error: None, overtaken_for: Time::ZERO };
        if let Role::Answer(id) = label.role {
            match self.marked.remove(&(hop.conn, hop.to, id)) {
                Some(None) => fate.copies = 0,
                Some(Some(late)) => fate.overtaken_for = late,
                None => {}
            }
        }
        for active in &mut self.active {
            if !active.strikes(hop, label) {
                continue;
            }
            let mut chance = |percent: u8| self.stream.random_range(0..100) < percent;
            match (&active.fault, label.role) {
                (Fault::Lose(..) | Fault::Duplicate(..) | Fault::Reorder(..), _) if is_stream => continue,
                (Fault::Lose(_, percent), _) if chance(*percent) => fate.copies = 0,
                (Fault::Duplicate(_, percent), _) if fate.copies == 1 && chance(*percent) => fate.copies = 2,
                (Fault::Reorder(_, by), _) => {
                    fate.overtaken_for = random::time_between(&mut self.stream, Time::ZERO, *by)
                }
                (Fault::LoseRequest(_), _) => fate.copies = 0,
                (Fault::Error(_, code), _) if fate.error.is_none() => fate.error = Some(*code),
                (Fault::LoseAnswer(_), Role::Request(id)) => drop(self.marked.insert((hop.conn, hop.from, id), None)),
                (Fault::DelayAnswer(_, by), Role::Request(id)) => {
                    self.marked.entry((hop.conn, hop.from, id)).or_insert(Some(*by));
                }
                _ => continue,
            }
            self.fired.count(active);
        }
        fate
    }
}

impl Active {
    fn strikes(&mut self, hop: Hop, label: Label) -> bool {
        let Some(requests) = self.fault.requests() else {
            return self.fault.links().is_some_and(|links| links.carries(hop.from, hop.to));
        };
        let on_answer = matches!(self.fault, Fault::LoseAnswer(_) | Fault::DelayAnswer(..));
        let eligible = matches!(label.role, Role::Request(_)) || label.role == Role::OneWay && !on_answer;
        if !eligible || self.left == 0 || !requests.matches(label.kind, label.subject, hop.from, hop.to) {
            return false;
        }
        let struck = self.skip == 0;
        *if struck { &mut self.left } else { &mut self.skip } -= 1;
        struck
    }
}

impl<P: Protocol> Sim<'_, P> {
    /// Begins a fault, which lasts for `length` or until the run heals.
    pub fn inject(&mut self, fault: Fault, length: Option<Time>) {
        // A fault on a node that is not there must not start it when it ends.
        if fault.node().is_some_and(|node| !self.is_up(node)) {
            return;
        }
        self.record(Event::Fault(fault.clone(), length));
        self.faults.injected += 1;
        let requests = fault.requests();
        let mut active = Active {
            id: self.faults.injected,
            connections: fault.links().map(|links| self.connections_on(links)).unwrap_or_default(),
            skip: requests.and_then(|requests| requests.nth).unwrap_or(1) - 1,
            left: requests.and_then(|requests| requests.times).unwrap_or(if length.is_some() { u32::MAX } else { 1 }),
            fired: false,
            fault,
        };
        if self.strike_at_once(&active) {
            self.faults.fired.count(&mut active);
        }
        self.inbox.push_back(Input::Fault(active.fault.clone()));
        if !matches!(active.fault, Fault::Reset(_) | Fault::Promote { .. }) {
            length.into_iter().for_each(|length| self.tasks.push(self.now + length, Task::Lift(active.id)));
            self.faults.active.push(active);
            self.update_datagram_cuts();
            self.update_refusals();
        }
    }

    fn connections_on(&self, links: &Links) -> Vec<ConnId> {
        let on = self.links.connections.iter().filter(|(_, connection)| {
            let [dialler, listener] = connection.ends.each_ref().map(|end| end.node);
            links.carries(dialler, listener) || links.carries(listener, dialler)
        });
        on.map(|(conn, _)| *conn).collect()
    }

    /// Returns whether that had an effect.
    fn strike_at_once(&mut self, active: &Active) -> bool {
        match active.fault {
            Fault::Reset(_) => {
                active.connections.iter().for_each(|&conn| self.reset(conn));
                !active.connections.is_empty()
            }
            Fault::HalfOpen(_) => {
                for &conn in &active.connections {
                    if self.links.end(conn, LISTENER).is_some_and(|end| end.state != State::Closed) {
                        self.hang_up(conn, LISTENER, Closing::Reset, true);
                    }
                }
                !active.connections.is_empty()
            }
            Fault::Crash(node) => self.crash(node),
            Fault::Restart(node) => self.ask_to_stop(node),
            Fault::Pause(node) => self.set_paused(node, true),
            Fault::Promote { node, lose_tail } => {
                self.inbox.push_back(Input::Promote { node, lose_tail });
                true
            }
            Fault::StaleRoute => {
                self.inbox.push_back(Input::StaleRoute(true));
                true
            }
            _ => false,
        }
    }

    pub(super) fn lift(&mut self, id: FaultId) {
        let Some(place) = self.faults.active.iter().position(|active| active.id == id) else { return };
        let fault = self.faults.active.remove(place).fault;
        self.faults.last_lifted = self.now;
        let repeated = self.faults.active.iter().any(|active| active.fault == fault);
        self.record(Event::Lifted(fault.clone()));
        self.update_datagram_cuts();
        match fault {
            Fault::Crash(node) | Fault::Restart(node) if !self.faults.keep_down(node) => self.start_again(node),
            Fault::Pause(node) if !repeated => drop(self.set_paused(node, false)),
            Fault::StaleRoute if !repeated => self.inbox.push_back(Input::StaleRoute(false)),
            Fault::Partition(_) | Fault::Stall(_) | Fault::HalfOpen(_) => self.release_held(),
            Fault::Refuse(_) => self.update_refusals(),
            _ => {}
        }
    }

    pub(super) fn lift_all(&mut self) {
        self.faults.marked.clear();
        while let Some(active) = self.faults.active.first() {
            self.lift(active.id);
        }
    }
}
