//! A push consumer as a state machine with no I/O: the reference, a mutant, or a user's own code.

use std::collections::BTreeMap;
use std::net::SocketAddrV4;
use std::sync::Arc;

use lockstride_engine::OwnCode;
use lockstride_models::rocketmq::Frame;
use lockstride_models::rocketmq::adapter::{Callback, Feature, Reply, Start};
use lockstride_models::{ConnId, NodeName, Time};

use crate::{Sim, Timer};

/// One consumer process. A crash drops it, and a new one is made when the node comes back.
pub trait PushConsumer {
    /// Why it lacks a feature. It has every feature that is not listed.
    fn lacks() -> BTreeMap<Feature, String>
    where
        Self: Sized,
    {
        BTreeMap::new()
    }

    fn step(&mut self, outside: &mut dyn Surroundings, stimulus: Stimulus) -> Vec<Report>;
}

/// The clock and the network, as one consumer sees them.
pub trait Surroundings {
    fn now(&self) -> Time;
    /// `now`, in milliseconds since 1970.
    fn wall_millis(&self) -> i64;
    /// Frames may be sent at once. If nothing listens there, [`Stimulus::Closed`] follows.
    fn connect(&mut self, server: SocketAddrV4) -> ConnId;
    fn send(&mut self, conn: ConnId, frame: Frame);
    fn close(&mut self, conn: ConnId);
    /// Asks for one [`Stimulus::Alarm`]. There is no cancelling.
    fn set_alarm(&mut self, after: Time);
}

/// What reaches a consumer from outside.
pub enum Stimulus<'a> {
    /// To be answered, now or later, with [`Report::Started`].
    Start,
    /// Likewise with [`Report::Stopped`].
    Stop,
    /// Ends the listener call with this number.
    Reply(u64, Reply),
    Frame(&'a Frame),
    Closed(ConnId),
    Alarm,
}

/// What an adapter would print.
pub enum Report {
    Started,
    Stopped,
    /// With a number of the consumer's choice, if it is a listener call.
    Callback(Option<u64>, Callback),
}

/// Your consumer as the client of `orderly-retry` and `dlq-redirect`. `make` is called for each process that starts.
pub fn in_process<C: PushConsumer + 'static>(make: impl Fn(&Start) -> C + Send + Sync + 'static) -> OwnCode {
    OwnCode::new(&["orderly-retry", "dlq-redirect"], "client", Maker::new(make))
}

type Make = dyn Fn(&Start) -> Box<dyn PushConsumer> + Send + Sync;

#[derive(Clone)]
pub(crate) struct Maker {
    pub lacks: fn() -> BTreeMap<Feature, String>,
    pub make: Arc<Make>,
}

impl Maker {
    pub fn new<C: PushConsumer + 'static>(make: impl Fn(&Start) -> C + Send + Sync + 'static) -> Maker {
        Maker { lacks: C::lacks, make: Arc::new(move |start| Box::new(make(start))) }
    }
}

/// The surroundings of a simulated node.
pub(crate) struct OnNode<'s, 'h>(pub &'s mut Sim<'h>, pub NodeName);

impl Surroundings for OnNode<'_, '_> {
    fn now(&self) -> Time {
        self.0.now()
    }

    fn wall_millis(&self) -> i64 {
        self.0.setting().wall_millis(self.0.now())
    }

    fn connect(&mut self, server: SocketAddrV4) -> ConnId {
        self.0.connect(self.1, server)
    }

    fn send(&mut self, conn: ConnId, frame: Frame) {
        self.0.send(self.1, conn, frame);
    }

    fn close(&mut self, conn: ConnId) {
        self.0.close(self.1, conn);
    }

    fn set_alarm(&mut self, after: Time) {
        self.0.set_timer(self.1, after, Timer::Client);
    }
}
