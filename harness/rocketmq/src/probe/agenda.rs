//! When the observer looks: around each instant at which a copy may appear, after each shock, and at the end.

use std::collections::{BTreeMap, BTreeSet};

use lockstride_models::dlq_redirect::{Deployment, REGROUPING, WARM_UP};
use lockstride_models::{NodeName, Time};

use super::Timer;
use super::observer::{Depth, Observer, Shelf};
use crate::{Input, Sim};

/// Looks that fall this close together are made as one.
const GRAIN: Time = Time::millis(100);
/// How long before a delay is over the observer makes sure that the copy is not there yet.
const SHORTLY: Time = Time::millis(300);
const ROUND: Time = Time::secs(1);
/// From a process's first answer until the checker holds it to deadlines, and a little more.
const WARMED_UP: Time = Time::nanos(WARM_UP.as_nanos() + GRAIN.as_nanos());
/// The same after a failover, with time for the observer to ask the name server.
const REGROUPED: Time = Time::nanos(REGROUPING.as_nanos() + 2 * ROUND.as_nanos());
/// With nothing left to wait for, the brokers have this long to let themselves be read.
const PATIENCE: Time = Time::secs(120);

pub struct Agenda {
    slack: Time,
    has_slaves: bool,
    looks: BTreeMap<Time, BTreeSet<Shelf>>,
    audits: BTreeSet<Time>,
    /// An audit is under way, and since when.
    auditing: Option<(Time, Depth)>,
    /// When the first of an unbroken series of whole audits began.
    readable_since: Option<Time>,
    /// The run must not end before this.
    busy_until: Time,
    healed: bool,
    round_is_set: bool,
}

impl Agenda {
    pub fn new(sim: &mut Sim, deployment: &Deployment) -> Agenda {
        let mut agenda = Agenda {
            slack: deployment.slack(),
            has_slaves: deployment.processes.iter().any(|node| !node.as_str().ends_with('0')),
            looks: BTreeMap::new(),
            audits: BTreeSet::new(),
            auditing: None,
            readable_since: Some(Time::ZERO),
            busy_until: Time::ZERO,
            healed: false,
            round_is_set: false,
        };
        agenda.set_round(sim, ROUND);
        agenda
    }

    pub fn is_past_hope(&self, now: Time) -> bool {
        self.healed && now > self.busy_until + PATIENCE
    }

    pub fn stay_busy(&mut self, until: Time) {
        self.busy_until = self.busy_until.max(until);
    }

    /// A write has just ended, whose copy may come after `delay`.
    pub fn expect(&mut self, sim: &mut Sim, shelf: &Shelf, delay: Time) {
        let overdue = self.slack + GRAIN;
        for after in [overdue, (delay - SHORTLY).max(overdue), delay + overdue] {
            let at = (sim.now() + after).round_up(GRAIN);
            let shelves = self.looks.entry(at).or_default();
            if shelves.is_empty() {
                sim.set_timer(NodeName::HARNESS, at - sim.now(), Timer::Look);
            }
            shelves.insert(shelf.clone());
            self.stay_busy(at);
        }
    }

    fn set_round(&mut self, sim: &mut Sim, after: Time) {
        if !std::mem::replace(&mut self.round_is_set, true) {
            sim.set_timer(NodeName::HARNESS, after, Timer::Round);
        }
    }

    /// `probe_is_idle` says that no operation is left to carry out.
    pub fn handle(&mut self, sim: &mut Sim, observer: &mut Observer, input: &Input, probe_is_idle: bool) {
        let now = sim.now();
        let settled = now + if self.has_slaves { REGROUPED } else { Time::ZERO };
        match input {
            Input::Timer(_, crate::Timer::Probe(Timer::Look)) => {
                let shelves = self.looks.pop_first().into_iter().flat_map(|(_, shelves)| shelves);
                shelves.for_each(|shelf| observer.look(sim, &shelf, Depth::New));
            }
            Input::Timer(_, crate::Timer::Probe(Timer::Round)) => self.round(sim, observer, probe_is_idle),
            Input::Crashed(_) | Input::Stopping(_) | Input::Started(_) | Input::Promote { .. } => {
                self.audits.extend([now, settled]);
                self.readable_since = None;
                self.stay_busy(settled);
            }
            Input::Heal => {
                (self.healed, self.readable_since) = (true, None);
                self.stay_busy(settled);
            }
            _ => {}
        }
        if let Some((began, depth)) = self.auditing.take_if(|_| observer.is_idle()) {
            self.audited(sim, began, depth, !observer.missed);
        }
    }

    fn round(&mut self, sim: &mut Sim, observer: &mut Observer, probe_is_idle: bool) {
        let now = sim.now();
        self.round_is_set = false;
        if self.is_past_hope(now) {
            return sim.finish();
        }
        // While it only waits for a long delay to pass, there is nothing to find out.
        let next_look = self.looks.first_key_value().map_or(Time::ZERO, |(at, _)| *at - now);
        let resting = self.healed && self.readable_since.is_some() && self.audits.is_empty() && probe_is_idle;
        self.set_round(sim, if resting { next_look.max(ROUND) } else { ROUND });

        if self.has_slaves {
            observer.find_masters(sim);
        }
        let is_last = self.healed && probe_is_idle && self.busy_until <= now;
        let is_due = self.audits.first().is_some_and(|at| *at <= now) || self.healed && self.readable_since.is_none();
        let is_too_soon = self.readable_since.is_some_and(|since| now < since + WARMED_UP);
        if self.auditing.is_none() && (is_due || is_last && !is_too_soon) {
            let depth = if self.healed && probe_is_idle { Depth::Forced } else { Depth::All };
            self.audits = self.audits.split_off(&(now + Time::nanos(1)));
            (self.auditing, observer.missed) = (Some((now, depth)), false);
            observer.audit(sim, depth);
        }
    }

    fn audited(&mut self, sim: &mut Sim, began: Time, depth: Depth, whole: bool) {
        let now = sim.now();
        match self.readable_since {
            // An operation may keep a topic unreadable for long, so before the end there is no hurry.
            _ if !whole => {
                self.readable_since = None;
                self.audits.insert(now + if self.healed { Time::ZERO } else { ROUND });
            }
            None => {
                self.readable_since = Some(now);
                self.audits.insert(now + WARMED_UP);
            }
            Some(since) if depth == Depth::Forced && self.busy_until.max(since + WARMED_UP) <= began => sim.finish(),
            Some(_) => {}
        }
    }
}
