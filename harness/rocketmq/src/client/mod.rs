//! The `reference` push consumer, orderly and concurrent.
//!
//! It does what the Java client does, except where that would break a MUST rule. Where Java blocks a thread, it
//! leaves a closure to be run when the answer, the timer or the listener's reply comes.

mod concurrent;
mod deep;
mod habits;
mod lifecycle;
mod listener;
mod locks;
mod mutant;
mod offsets;
mod options;
mod orderly;
mod publication;
mod pull;
mod rebalance;
mod remoting;
mod routes;
mod tenure;
mod timers;

use std::collections::BTreeMap;

use lockstride_engine::Leeway;
use lockstride_models::Time;
use lockstride_models::rocketmq::adapter::{Feature, Start};

pub(crate) use self::habits::Habits;
use self::lifecycle::Life;
pub use self::mutant::ClientMutant;
use self::options::Options;
use self::tenure::{Tenure, TenureId};
use crate::{PushConsumer, Surroundings};
pub use crate::{Report, Stimulus};

/// What to do once a `T` has come.
type Then<T> = Box<dyn FnOnce(&mut Client, T)>;

pub struct Client {
    options: Options,
    habits: Habits,
    mutant: Option<ClientMutant>,
    /// A deep mutant has met the first of its mishaps.
    fuse_lit: bool,
    life: Life,
    now: Time,
    /// `now`, in milliseconds since 1970.
    wall_millis: i64,
    timers: timers::Timers,
    remoting: remoting::Remoting,
    routes: routes::Routes,
    rebalance: rebalance::Rebalance,
    tenures: BTreeMap<TenureId, Tenure>,
    calls: BTreeMap<u64, listener::Call>,
    /// Calls that are running, or whose failed messages are being handed over.
    working: u32,
    /// Picks the retry queue of the next publication.
    publications: usize,
    /// Numbers tenures and calls.
    serial: u64,
    reports: Vec<Report>,
}

impl Client {
    pub fn new(start: &Start, mutant: Option<ClientMutant>) -> Client {
        Client::with_habits(start, mutant, Habits::new(Leeway::NONE))
    }

    pub(crate) fn with_habits(start: &Start, mutant: Option<ClientMutant>, habits: Habits) -> Client {
        Client {
            options: Options::new(start, &habits),
            habits,
            mutant,
            fuse_lit: false,
            life: Life::Running,
            now: Time::ZERO,
            wall_millis: 0,
            timers: Default::default(),
            remoting: Default::default(),
            routes: Default::default(),
            rebalance: Default::default(),
            tenures: BTreeMap::new(),
            calls: BTreeMap::new(),
            working: 0,
            publications: 0,
            serial: 0,
            reports: vec![],
        }
    }

    fn is(&self, mutant: ClientMutant) -> bool {
        self.mutant == Some(mutant)
    }

    fn next_serial(&mut self) -> u64 {
        self.serial += 1;
        self.serial
    }
}

impl PushConsumer for Client {
    fn lacks() -> BTreeMap<Feature, String> {
        [(Feature::ShardingKey, "the reference does not serialise messages by key".into())].into()
    }

    fn step(&mut self, outside: &mut dyn Surroundings, stimulus: Stimulus) -> Vec<Report> {
        self.now = outside.now();
        self.wall_millis = outside.wall_millis();
        match stimulus {
            Stimulus::Start => self.start(),
            Stimulus::Stop => self.stop(),
            Stimulus::Reply(call, reply) => self.end_call(call, reply),
            Stimulus::Frame(frame) => self.receive(frame),
            Stimulus::Closed(conn) => self.connection_lost(conn),
            Stimulus::Alarm => self.ring(),
        }
        self.remoting.flush(outside);
        self.timers.arm(outside);
        std::mem::take(&mut self.reports)
    }
}
