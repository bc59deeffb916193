//! The same world, client and model on the event queue, on madsim and on turmoil.
#![allow(clippy::duplicate_mod, reason = "the adapter is compiled once for each simulator's sockets")]

use std::time::{Duration, Instant};

use lockstride::engine::{Case, Outcome, Setting};
use nix::sys::resource::UsageWho;

use crate::command::FIRST_SEED;
use crate::stopwatch::{Cost, Fallible, cost_of};
use crate::{table, workload};

/// The faster hosts play a round's cases again and again for this long.
const LEAST_TIME: Duration = Duration::from_millis(400);
const CASES: u64 = 3;
/// Each with its size.
const WORKLOADS: [(&str, u64); 2] = [("busy", 100), ("mostly-idle", 10)];

#[path = "../../harness/bridge/demo"]
mod on_madsim {
    mod connection;
    pub mod reference_adapter;

    mod runtime {
        pub use lockstride_madsim::{Exit, Harness};
        pub use madsim::net::TcpStream;
        pub use madsim::task::spawn;
        pub use madsim::time::{Instant, sleep};
    }
}

#[path = "../../harness/bridge/demo"]
mod on_turmoil {
    mod connection;
    pub mod reference_adapter;

    mod runtime {
        pub use lockstride_turmoil::{Exit, Harness};
        pub use tokio::spawn;
        pub use tokio::time::{Instant, sleep};
        pub use turmoil::net::TcpStream;
    }
}

fn cost_of_each(cases: &[Case], play: impl Fn(&Case) -> Outcome) -> Fallible<Cost> {
    let (played, cost) = cost_of(UsageWho::RUSAGE_SELF, || {
        let (began, mut played) = (Instant::now(), 0.0);
        while began.elapsed() < LEAST_TIME {
            cases.iter().try_for_each(|case| workload::conforming(play(case)).map(drop))?;
            played += cases.len() as f64;
        }
        Ok(played)
    })?;
    Ok(Cost { wall: cost.wall / played, cpu: cost.cpu / played, ..cost })
}

pub fn measure(rounds: u64) -> Fallible {
    let suites = ["orderly-retry"];
    let madsim = lockstride_madsim::host(&suites, |harness| on_madsim::reference_adapter::adapter(harness, None));
    let turmoil = lockstride_turmoil::host(&suites, |harness| on_turmoil::reference_adapter::adapter(harness, None));
    let columns = ["CPU ms a case", "Times madsim, CPU", "Wall", "Times turmoil, CPU", "Wall"];
    table::heading("`reference` on the event queue", columns);
    for (name, size) in WORKLOADS {
        table::row(name, rounds, |round| {
            let drawn = (0..CASES).map(|case| workload::case(name, size, FIRST_SEED + round * CASES + case));
            let (suites, cases): (Vec<_>, Vec<_>) = drawn.collect::<Fallible<_>>()?;
            let (suite, setting) = (&*suites[0], Setting::default());
            let ours = cost_of_each(&cases, |case| workload::on_event_queue(suite, case))?;
            let madsim = cost_of_each(&cases, |case| madsim.play(suite, case, &setting))?;
            let turmoil = cost_of_each(&cases, |case| turmoil.play(suite, case, &setting))?;
            let (cpu, wall) = (|peer: Cost| peer.cpu / ours.cpu, |peer: Cost| peer.wall / ours.wall);
            Ok([ours.cpu * 1e3, cpu(madsim), wall(madsim), cpu(turmoil), wall(turmoil)])
        })?;
    }
    Ok(())
}
