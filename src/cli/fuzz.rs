//! `lockstride fuzz`.

use std::num::NonZeroU64;
use std::time::Duration;

use clap::ArgGroup;
use lockstride::engine::random::{Rng, Stream};
use lockstride::search::Strategy;
use lockstride::{Budget, Error, Run};
use rand::SeedableRng;

use super::run::{Options, conclude};
use super::show;

#[derive(clap::Args)]
#[command(group = ArgGroup::new("budget").required(true))]
pub struct Args {
    /// reference, mutant:NAME, a bundled NAME[@VERSION] or a target file
    #[arg(value_name = "TARGET", required_unless_present = "all")]
    targets: Vec<String>,
    /// Take every bundled real target
    #[arg(long, conflicts_with = "targets")]
    all: bool,
    /// Search for this long, such as 30m or 8h. The targets share the time
    #[arg(long = "for", value_name = "TIME", group = "budget", value_parser = some_time)]
    time: Option<Duration>,
    /// Make this many runs of each target. Shards share them
    #[arg(long, value_name = "N", group = "budget")]
    runs: Option<NonZeroU64>,
    /// [default: drawn at random, and printed]
    #[arg(long, value_name = "N")]
    seed: Option<u64>,
    /// Only this strategy: sweep, swarm, siege, guided or uniform; may be repeated [default: all but uniform]
    #[arg(long, value_name = "NAME")]
    strategy: Vec<Strategy>,
    #[command(flatten)]
    options: Options,
}

fn some_time(text: &str) -> Result<Duration, String> {
    match humantime::parse_duration(text) {
        Ok(Duration::ZERO) => Err("the search needs some time".into()),
        parsed => parsed.map_err(|error| error.to_string()),
    }
}

pub fn main(args: Args) -> Result<u8, Error> {
    let seed = args.seed.unwrap_or_else(|| Stream::from_os_rng().random::<u32>().into());
    let budget = args.runs.map_or(Budget::Time(args.time.unwrap_or_default()), |runs| Budget::Runs(runs.get()));
    let run = if args.all { Run::all() } else { Run::targets(args.targets) };
    let run = args.options.apply(args.strategy.into_iter().fold(run.seed(seed), Run::strategy))?;
    show(format_args!("searching for {budget} with seed {seed}\n"));
    Ok(conclude(&run.fuzz(budget)?))
}
