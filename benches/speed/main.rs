//! Measures Lockstride beside its peers, and each feature by itself: `cargo speed [PART...] [--rounds N]`.

mod checking;
mod clients;
mod command;
mod features;
mod growth;
mod jobs;
mod real_time;
#[cfg(madsim)]
mod simulators;
#[path = "../support/stopwatch.rs"]
mod stopwatch;
mod table;
mod workload;

use clap::{Parser, ValueEnum};

use crate::stopwatch::Fallible;

#[derive(Parser)]
struct Args {
    /// What to measure; all of it, unless some are named
    parts: Vec<Part>,
    /// How often each figure is measured
    #[arg(long, default_value_t = 3, value_parser = clap::value_parser!(u64).range(1..))]
    rounds: u64,
    /// Cargo passes this
    #[arg(long, hide = true)]
    bench: bool,
}

#[derive(Clone, Copy, ValueEnum)]
enum Part {
    /// The reference on the event queue, beside madsim and turmoil
    Simulators,
    /// The real RocketMQ clients on virtual time
    Clients,
    /// The real Java client, beside the same case on the real broker in real time
    RealTime,
    /// The models alone
    Checking,
    /// Two jobs beside one
    Jobs,
    /// Ten times the messages, queues, nodes and hours
    Growth,
    /// Each feature through each interface
    Features,
}

fn main() -> Fallible {
    if let Some(served) = stopwatch::serve().or_else(features::serve_as_user) {
        return served;
    }
    let Args { parts, rounds, .. } = Args::parse();
    println!("Each figure is the median of {rounds} rounds, with the least and the most in brackets.");
    for part in if parts.is_empty() { Part::value_variants() } else { &parts } {
        match part {
            #[cfg(madsim)]
            Part::Simulators => simulators::measure(rounds),
            #[cfg(not(madsim))]
            Part::Simulators => Err("madsim needs its cfg: use `cargo speed`, with no RUSTFLAGS set".into()),
            Part::Clients => clients::measure(rounds),
            Part::RealTime => real_time::measure(rounds),
            Part::Checking => checking::measure(rounds),
            Part::Jobs => jobs::measure(rounds),
            Part::Growth => growth::measure(rounds),
            Part::Features => features::measure(rounds),
        }?;
    }
    Ok(())
}
