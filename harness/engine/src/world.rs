//! The simulated side of a suite.

use std::sync::Arc;

use lockstride_models::{Closing, Fault, Hop, Model, NodeName};
use serde::de::DeserializeOwned;

use crate::{Protocol, Setting, Sim, Subject, rpc};

pub(crate) type Frame<W> = <<W as World>::Protocol as Protocol>::Frame;
pub(crate) type Note<W> = <<W as World>::Protocol as Protocol>::Note;

/// A suite's servers, its workload and, for `reference` and mutants, its target: a state machine with no I/O.
pub trait World: Sized {
    type Protocol: Protocol;
    /// The `[topology]` table of a scenario.
    type Topology: DeserializeOwned;
    /// The suite's own steps: an enum in which `do` picks the variant and the other keys are its fields. A variant
    /// with no fields is written `Name {}`. Any step can be deleted, so one that finds nothing to act on does nothing.
    type Op: DeserializeOwned;

    /// Every node that a step may name, whether or not it is ever started.
    fn nodes(topology: &Self::Topology) -> Vec<NodeName>;

    /// Refuses an operation that its type allows but this topology does not.
    fn check(_topology: &Self::Topology, _op: &Self::Op) -> Result<(), String> {
        Ok(())
    }

    fn model(topology: &Self::Topology, setting: &Setting) -> Box<dyn Model<Frame<Self>, Note<Self>>>;

    fn new(sim: &mut Sim<Self::Protocol>, topology: Self::Topology, subject: &Subject) -> Self;

    fn apply(&mut self, sim: &mut Sim<Self::Protocol>, op: Self::Op);

    fn handle(&mut self, sim: &mut Sim<Self::Protocol>, input: Input<Self::Protocol>);
}

pub enum Input<P: Protocol> {
    Timer(NodeName, P::Timer),
    /// The simulated node `hop.to` has accepted a connection from `hop.from`.
    Accepted(Hop),
    /// A frame for the simulated node `hop.to`.
    Frame(Hop, Arc<P::Frame>),
    /// The simulated node `hop.from` learns that its connection is gone.
    Closed(Hop, Closing),
    Adapter(NodeName, rpc::Message),
    /// The real program `node` sent bytes that are no frame, and that connection has been closed.
    Malformed(NodeName, String),
    /// The node has died: forget what it held in memory. A real program has been killed.
    Crashed(NodeName),
    /// The node is asked to stop cleanly. Call [`Sim::stop`] when it is ready, or [`Sim::terminate`].
    Stopping(NodeName),
    /// The node is up again after a crash or a stop. Set its timers, or launch its program.
    Started(NodeName),
    Promote {
        node: NodeName,
        lose_tail: bool,
    },
    /// A fault has begun. Most worlds can ignore this, since its effects arrive as other inputs.
    Fault(Fault),
    /// Whether routes are now to stay as they are.
    StaleRoute(bool),
    /// Every fault has ended. Undo what operations left broken, and call [`Sim::finish`] once the target has made
    /// its progress or its time for that is up.
    Heal,
}
