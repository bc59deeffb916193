//! What simulated servers need of the simulation, in their own terms.

use lockstride_engine::random::{Rng, Stream};
use lockstride_models::rocketmq::{Fact, Frame, address_of};
use lockstride_models::{ConnId, NodeName, Time};

use crate::{Sim, Timer};

pub struct Outside<'a, 'h> {
    pub sim: &'a mut Sim<'h>,
    pub chance: &'a mut Stream,
}

impl Outside<'_, '_> {
    pub fn now(&self) -> Time {
        self.sim.now()
    }

    pub fn wall_ms(&self) -> i64 {
        self.sim.setting().wall_millis(self.now())
    }

    pub fn instant_of(&self, wall_ms: i64) -> Time {
        Time::millis((wall_ms - self.sim.setting().wall_millis(Time::ZERO)).max(0) as u64)
    }

    /// A random number below `limit`, which is positive.
    pub fn below(&mut self, limit: i32) -> i32 {
        self.chance.random_range(0..limit)
    }

    /// `None` if `to` is down. The cluster has its servers try again when it is back.
    pub fn dial(&mut self, from: NodeName, to: NodeName) -> Option<ConnId> {
        address_of(to).filter(|_| self.sim.is_up(to)).map(|address| self.sim.connect(from, address))
    }

    pub fn send(&mut self, from: NodeName, conn: ConnId, frame: Frame) {
        self.sim.send(from, conn, frame);
    }

    pub fn close(&mut self, node: NodeName, conn: ConnId) {
        self.sim.close(node, conn);
    }

    pub fn note(&mut self, fact: Fact) {
        self.sim.note(fact);
    }
}

/// A server's timers. They cannot be cancelled, so it sets one only if none will ring by then.
#[derive(Default)]
pub struct Alarm {
    /// The latest first.
    set_for: Vec<Time>,
}

impl Alarm {
    pub fn set(&mut self, out: &mut Outside, node: NodeName, due: Option<Time>) {
        if let Some(due) = due.filter(|due| *due < self.set_for.last().copied().unwrap_or(Time::NEVER)) {
            self.set_for.push(due);
            out.sim.set_timer(node, due - out.now(), Timer::Cluster);
        }
    }

    pub fn rang(&mut self) {
        self.set_for.pop();
    }
}
