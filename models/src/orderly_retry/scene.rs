//! The circumstances of an event: which faults are about, and how much slack its judgement needs.

use std::collections::{BTreeMap, BTreeSet};

use super::log::Logs;
use crate::rocketmq::address_of;
use crate::{EventId, Fault, Ledger, NodeName, Time};

/// An answer that takes longer may find the Java client no longer waiting.
pub const PROMPT: Time = Time::millis(900);

/// How long after a fault the Java client's threads may still be waiting for something that it swallowed.
const AFTERMATH: Time = Time::secs(10);

#[derive(Clone, Copy, Debug, Default)]
pub struct Stamp {
    pub at: Time,
    pub id: EventId,
}

/// The event being judged.
pub struct Now<'a> {
    pub at: Time,
    pub id: EventId,
    pub scene: &'a Scene,
    pub logs: &'a mut Logs,
    pub ledger: &'a mut Ledger,
}

impl Now<'_> {
    pub fn stamp(&self) -> Stamp {
        Stamp { at: self.at, id: self.id }
    }

    pub fn since(&self, stamp: Stamp) -> Time {
        self.at - stamp.at
    }

    /// Whether the client may have acted before it learnt of what happened at `stamp`.
    pub fn races(&self, stamp: Stamp) -> bool {
        self.since(stamp) <= self.scene.race
    }

    /// Whether more than `period` has passed since `from`, with nothing that could have held a timer up.
    pub fn overdue(&self, from: Time, period: Time) -> bool {
        self.at > from + period + self.scene.stall && self.scene.smooth_since(from)
    }

    /// Whether `period` has passed since `from`, as nearly as timers go.
    pub fn on_time(&self, from: Time, period: Time) -> bool {
        let gap = self.at - from;
        gap + self.scene.jitter >= period && gap <= period + self.scene.jitter
    }
}

/// The time during which any fault of some class was at work.
#[derive(Default)]
struct Spell {
    active: u32,
    ended: Option<Time>,
}

impl Spell {
    fn touch(&mut self, until: Time) {
        self.ended = self.ended.max(Some(until));
    }

    fn end(&mut self, until: Time) {
        self.active = self.active.saturating_sub(1);
        self.touch(until);
    }

    fn over_at(&self, aftermath: Time) -> Time {
        if self.active > 0 { Time::NEVER } else { self.ended.map_or(Time::ZERO, |ended| ended + aftermath) }
    }
}

pub struct Scene {
    pub broker_lease: Time,
    pub real_time: bool,
    /// How far apart the history may show a frame and a call that the client took to be simultaneous.
    pub race: Time,
    /// An answer that takes longer may find a lawful client no longer waiting.
    pub shortest_timeout: Time,
    /// How far a timer may be off.
    pub jitter: Time,
    /// How long the machine may keep a client from running.
    pub stall: Time,
    pub faulted: bool,
    pub promoted: Option<Stamp>,
    /// Faults on links, and pauses.
    links: Spell,
    /// Servers that are down or change roles.
    outages: Spell,
    /// Single requests or answers that are lost or late.
    losses: Spell,
    /// Wrong answers that come on time.
    errors: Spell,
    down: BTreeSet<NodeName>,
    pauses: BTreeMap<NodeName, Spell>,
}

impl Scene {
    pub fn new(broker_lease: Time, real_time: bool) -> Scene {
        let [race, jitter, stall] = if real_time { [5_000, 10_000, 45_000] } else { [100, 250, 250] }.map(Time::millis);
        Scene {
            broker_lease,
            real_time,
            race,
            shortest_timeout: if real_time { PROMPT } else { Time::millis(250) },
            jitter,
            stall,
            faulted: false,
            promoted: None,
            links: Spell::default(),
            outages: Spell::default(),
            losses: Spell::default(),
            errors: Spell::default(),
            down: BTreeSet::new(),
            pauses: BTreeMap::new(),
        }
    }

    /// `None` for faults that take a node down, which have events of their own.
    fn spell_of(&mut self, fault: &Fault) -> Option<&mut Spell> {
        match fault {
            Fault::Crash(_) | Fault::Restart(_) => None,
            Fault::Promote { .. } => Some(&mut self.outages),
            Fault::Error(..) | Fault::StaleRoute => Some(&mut self.errors),
            Fault::LoseRequest(_) | Fault::LoseAnswer(_) | Fault::DelayAnswer(..) => Some(&mut self.losses),
            _ => Some(&mut self.links),
        }
    }

    pub fn fault_began(&mut self, fault: &Fault, stamp: Stamp) {
        self.faulted = true;
        match fault {
            Fault::Pause(node) => self.pauses.entry(*node).or_default().active += 1,
            Fault::Promote { .. } => self.promoted = Some(stamp),
            _ => {}
        }
        match self.spell_of(fault) {
            Some(spell) if matches!(fault, Fault::Reset(_) | Fault::Promote { .. }) => spell.touch(stamp.at),
            Some(spell) => spell.active += 1,
            None => {}
        }
    }

    pub fn fault_ended(&mut self, fault: &Fault, at: Time) {
        let still_in_flight = match fault {
            Fault::Delay(_, by) | Fault::Join(_, by) | Fault::Reorder(_, by) | Fault::DelayAnswer(_, by) => *by,
            _ => Time::ZERO,
        };
        if let Fault::Pause(node) = fault {
            self.pauses.entry(*node).or_default().end(at);
        }
        if let Some(spell) = self.spell_of(fault) {
            spell.end(at + still_in_flight);
        }
    }

    pub fn went_down(&mut self, node: NodeName) {
        if address_of(node).is_some() && self.down.insert(node) {
            self.outages.active += 1;
        }
    }

    pub fn came_up(&mut self, node: NodeName, at: Time) {
        if self.down.remove(&node) {
            self.outages.end(at);
        }
    }

    pub fn is_up(&self, server: NodeName) -> bool {
        !self.down.contains(&server)
    }

    pub fn paused_since(&self, node: NodeName, from: Time) -> bool {
        self.pauses.get(&node).is_some_and(|pause| pause.over_at(self.race) >= from)
    }

    /// Servers may have been down, but the network has carried whatever it was given.
    pub fn links_sound_since(&self, from: Time) -> bool {
        self.links.over_at(AFTERMATH) <= from
    }

    /// Every request that a client meant to send has shown in the history.
    pub fn reachable_since(&self, from: Time) -> bool {
        self.links_sound_since(from) && self.outages.over_at(AFTERMATH) <= from
    }

    /// No single request or answer has been lost or late.
    pub fn lossless_since(&self, from: Time) -> bool {
        self.losses.over_at(AFTERMATH) <= from
    }

    /// Every request has been answered at once, though perhaps with an error.
    pub fn smooth_since(&self, from: Time) -> bool {
        self.reachable_since(from) && self.lossless_since(from)
    }

    /// When the last fault of any kind ended; never, while one lasts.
    pub fn calm_from(&self) -> Time {
        let spells = [&self.links, &self.outages, &self.losses, &self.errors];
        spells.into_iter().map(|spell| spell.over_at(Time::ZERO)).fold(Time::ZERO, Time::max)
    }

    /// Which classes of fault are at work.
    pub fn weather(&self) -> [bool; 4] {
        [&self.links, &self.outages, &self.losses, &self.errors].map(|spell| spell.active > 0)
    }
}
