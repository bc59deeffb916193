//! A client that keeps the rules, unless a bug is planted in it.

use lockstride::engine::{Input, Sim};
use lockstride::models::{ConnId, Time};

use crate::model::{TL_1, TL_2, TL_3};
use crate::protocol::{CLIENT, Frame, Timer, Wire};
use crate::world::ADDRESS;

lockstride::engine::mutants! { Bug;
    NewKey = "tally-new-key", [TL_1], "Takes a new key for each attempt";
    GivesUp = "tally-gives-up", [TL_2], "Returns when an attempt fails";
    OneAttempt = "tally-one-attempt", [TL_3], "Waits for ever for its first attempt";
}

pub struct Reference {
    bug: Option<Bug>,
    key: i64,
    attempts: u32,
    /// That of the attempt in progress.
    conn: Option<ConnId>,
}

impl Reference {
    pub fn new(sim: &mut Sim<Wire>, bug: Option<Bug>) -> Reference {
        sim.add_node(CLIENT);
        Reference { bug, key: 0, attempts: 0, conn: None }
    }

    pub fn add(&mut self, sim: &mut Sim<Wire>) {
        self.key += 1;
        self.attempt(sim);
    }

    /// Returns whether the call has ended.
    pub fn handle(&mut self, sim: &mut Sim<Wire>, input: Input<Wire>) -> bool {
        let done = match input {
            Input::Frame(_, frame) if matches!(*frame, Frame::Done { .. }) => true,
            Input::Timer(_, Timer::Retry(attempt)) if attempt == self.attempts => false,
            _ => return false,
        };
        let Some(conn) = self.conn.take() else { return false };
        sim.close(CLIENT, conn);
        match self.bug {
            _ if done => return true,
            Some(Bug::GivesUp) => return true,
            Some(Bug::OneAttempt) => {}
            Some(Bug::NewKey) => self.add(sim),
            None => self.attempt(sim),
        }
        false
    }

    fn attempt(&mut self, sim: &mut Sim<Wire>) {
        let conn = *self.conn.insert(sim.connect(CLIENT, ADDRESS));
        sim.send(CLIENT, conn, Frame::Add { key: self.key });
        self.attempts += 1;
        sim.set_timer(CLIENT, Time::millis(500), Timer::Retry(self.attempts));
    }
}
