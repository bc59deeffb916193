//! The seam between the director and what it directs.

use lockstride_engine::{Input, Protocol, Sim, Subject};
use lockstride_models::NodeName;
use lockstride_models::unique_keys::{Abilities, Call, Chore, Failure, Note, Reply, Sight, Topology};

use crate::Tick;

/// The servers, the clients and the observer of a run. It does as it is told, decides nothing and writes no notes.
///
/// `promote` fences the primary for good, promotes the standby, and gives it the primary's address.
pub trait Stage: Sized {
    type Timer;
    type Protocol: Protocol<Note = Note, Timer = Timer<Self::Timer>>;

    /// Starts the servers and every client. The case begins when all the clients are [`Report::Ready`], which none
    /// may be before the table is.
    fn new(sim: &mut Sim<Self::Protocol>, topology: &Topology, subject: &Subject) -> Self;

    /// For a client that is ready and has no call open. Leads to [`Report::Replied`], unless the client goes down.
    fn call(&mut self, sim: &mut Sim<Self::Protocol>, client: NodeName, call: &Call);

    /// Leads to [`Report::Saw`], and never waits for a lock. One at a time.
    fn look(&mut self, sim: &mut Sim<Self::Protocol>);

    /// Leads to [`Report::ChoreEnded`]. One at a time, and looks go on meanwhile.
    fn chore(&mut self, sim: &mut Sim<Self::Protocol>, chore: &Chore);

    /// Takes every input but the director's own timers.
    fn handle(&mut self, sim: &mut Sim<Self::Protocol>, input: Input<Self::Protocol>);

    /// The oldest thing not yet reported. Asked after each of the other methods.
    fn report(&mut self) -> Option<Report>;
}

pub enum Report {
    /// Also after the client has come back from a crash or a restart.
    Ready(NodeName, Abilities),
    Replied(NodeName, Reply),
    /// Nothing if the primary cannot be read now.
    Saw(Option<Sight>),
    ChoreEnded(Result<(), Failure>),
    /// The standby takes writes.
    Promoted,
}

pub enum Timer<T> {
    Director(Tick),
    Stage(T),
}
