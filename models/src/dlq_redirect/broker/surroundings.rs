//! The faults in force, and what they mean for the servers.

use std::collections::BTreeSet;

use crate::rocketmq::Kind;
use crate::{Fault, NodeName, Time};

#[derive(Default)]
pub struct Surroundings {
    active: Vec<Fault>,
    down: BTreeSet<NodeName>,
    /// Asked to stop cleanly, and not down yet.
    stopping: BTreeSet<NodeName>,
}

impl Surroundings {
    pub fn begin(&mut self, fault: &Fault) {
        match *fault {
            Fault::Restart(node) => drop(self.stopping.insert(node)),
            Fault::Crash(node) => drop(self.stopping.remove(&node)),
            _ => self.active.push(fault.clone()),
        }
    }

    pub fn end(&mut self, fault: &Fault) {
        if let Some(index) = self.active.iter().position(|active| active == fault) {
            self.active.swap_remove(index);
        }
    }

    /// Returns whether it stopped cleanly.
    pub fn go_down(&mut self, node: NodeName) -> bool {
        self.down.insert(node);
        self.stopping.remove(&node)
    }

    pub fn come_up(&mut self, node: NodeName) {
        self.down.remove(&node);
    }

    pub fn runs(&self, node: NodeName) -> bool {
        !self.down.contains(&node) && !self.is_hindered(node)
    }

    /// It is there, but paused or on its way out.
    pub fn is_hindered(&self, node: NodeName) -> bool {
        self.stopping.contains(&node) || self.active.contains(&Fault::Pause(node))
    }

    /// Whether any fault may come between two servers.
    pub fn may_part(&self, one: NodeName, other: NodeName) -> bool {
        self.active.iter().any(|fault| comes_between(fault, one, other) || comes_between(fault, other, one))
    }

    /// Whether nothing can reach `to` from `from`, not even what was sent earlier.
    pub fn cuts_off(&self, from: NodeName, to: NodeName) -> bool {
        let cuts = |fault: &Fault| matches!(fault, Fault::Partition(links) if links.carries(from, to));
        self.active.iter().any(cuts)
    }

    pub fn routes_are_stale(&self) -> bool {
        self.active.contains(&Fault::StaleRoute)
    }
}

fn comes_between(fault: &Fault, from: NodeName, to: NodeName) -> bool {
    // What real servers ask of each other has no typed form.
    let strikes = fault.requests().is_some_and(|requests| requests.matches(Kind::Unknown.name(), "", from, to));
    strikes || fault.links().is_some_and(|links| links.carries(from, to))
}

/// How long after its end a fault still holds frames back.
pub fn aftermath(fault: &Fault) -> Time {
    match *fault {
        Fault::Delay(_, by) | Fault::Join(_, by) | Fault::DelayAnswer(_, by) => by,
        _ => Time::ZERO,
    }
}
