//! Judges a madsim client with Lockstride's worlds, faults, models, replay and shrinking.
//!
//! The client is an async adapter: it gets the suite's requests from a `Harness`, and dials the addresses in them with
//! `madsim::net`. Like madsim's simulator, this crate is empty unless it is built with `--cfg madsim`.
#![cfg(madsim)]

mod simulator;

use std::sync::Arc;
use std::time::Duration;

pub use lockstride_bridge::{Error, Exit, Harness, Request};
use lockstride_engine::{OwnCode, Setting};
use rustix::time::{ClockId, clock_gettime};

use crate::simulator::Madsim;

/// The client of these suites, in a new runtime for each case. `adapter` is called for each process that starts.
pub fn host<F>(suites: &[&str], adapter: impl Fn(Harness) -> F + Send + Sync + 'static) -> OwnCode
where
    F: Future<Output = Exit> + 'static,
{
    let adapter = Arc::new(adapter);
    OwnCode::under("madsim", suites, "client", move |suite, case, setting| {
        let play = || {
            let mut madsim = Madsim::new(case.seed, adapter.clone());
            let setting = Setting { epoch_millis: Some(madsim.epoch_millis()), ..setting.clone() };
            let mut outcome = lockstride_bridge::play(&mut madsim, suite, case, &setting);
            let cpu: Duration = clock_gettime(ClockId::ThreadCPUTime).try_into().unwrap_or_default();
            outcome.host.cpu_seconds += cpu.as_secs_f64();
            outcome
        };
        // madsim can seed the order of hash maps only in a thread that has made none.
        std::thread::scope(|scope| scope.spawn(play).join()).unwrap_or_else(|panic| std::panic::resume_unwind(panic))
    })
}
