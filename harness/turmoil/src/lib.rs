//! Judges a tokio client under [`turmoil`], with Lockstride's worlds, faults, models, replay and shrinking.
//!
//! The client is an async adapter: it gets the suite's requests from a [`Harness`], and dials the addresses in them
//! with `turmoil::net`.
//!
//! ```no_run
//! # async fn my_adapter(_: lockstride_turmoil::Harness) -> lockstride_turmoil::Exit { Ok(()) }
//! let client = lockstride_turmoil::host(&["orderly-retry"], my_adapter);
//! lockstride::Run::own("my-client", client).scenario("failover").assert_conforms();
//! ```

mod simulator;

use std::time::{Duration, SystemTime};

pub use lockstride_bridge::{Error, Exit, Harness, Request};
use lockstride_engine::{Case, Ending, Outcome, OwnCode, Setting, Suite, contain};
use lockstride_models::{Misconduct, Time};

use crate::simulator::Turmoil;

/// At its default of 64, turmoil panics if more connections arrive in one tick, and never delivers the end of a stream
/// that follows as many unread writes.
const TCP_CAPACITY: usize = 1 << 20;

/// The client of these suites, in a new simulation for each case. `adapter` is called for each process that starts.
pub fn host<F>(suites: &[&str], adapter: impl Fn(Harness) -> F + Clone + Send + Sync + 'static) -> OwnCode
where
    F: Future<Output = Exit> + 'static,
{
    join(suites, move |world| {
        let mut sim = world.builder().build();
        world.play(&mut sim, adapter.clone())
    })
}

/// As [`host`], in a simulation of your own. `test` is called for each case, and gives it to [`World::play`].
///
/// A panic in `test`, such as from your own assertions afterwards, counts as a crash of the target.
pub fn join(suites: &[&str], test: impl Fn(World) -> Outcome + Send + Sync + 'static) -> OwnCode {
    OwnCode::under("turmoil", suites, "client", move |suite, case, setting| {
        contain(|| test(World { suite, case, setting })).unwrap_or_else(|message| {
            Outcome::not_run(Ending::Target(Misconduct::Crash, format!("the test panicked: {message}")))
        })
    })
}

/// The servers, workload and faults of one case.
pub struct World<'a> {
    suite: &'a dyn Suite,
    case: &'a Case,
    setting: &'a Setting,
}

impl World<'_> {
    /// A builder with the case's seed and epoch, and with room for bursts of connections and writes.
    pub fn builder(&self) -> turmoil::Builder {
        let mut builder = turmoil::Builder::new();
        builder.rng_seed(self.seed()).epoch(self.epoch()).tcp_capacity(TCP_CAPACITY);
        builder
    }

    /// For `turmoil::Builder::rng_seed`, without which a case does not replay.
    pub fn seed(&self) -> u64 {
        self.case.seed
    }

    /// The servers' wall clock as the case begins, for `turmoil::Builder::epoch`.
    pub fn epoch(&self) -> SystemTime {
        SystemTime::UNIX_EPOCH + Duration::from_millis(self.setting.wall_millis(Time::ZERO).unsigned_abs())
    }

    /// Adds the host `lockstride` for the servers, and `lockstride-c1` and so on for `adapter`, and steps `sim` until
    /// the case ends. Your own hosts and clients run meanwhile, and can go on afterwards.
    pub fn play<F>(self, sim: &mut turmoil::Sim, adapter: impl Fn(Harness) -> F + 'static) -> Outcome
    where
        F: Future<Output = Exit> + 'static,
    {
        lockstride_bridge::play(&mut Turmoil::new(sim, adapter), self.suite, self.case, self.setting)
    }
}
