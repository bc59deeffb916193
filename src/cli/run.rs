//! `lockstride run`.

use std::num::{NonZeroU64, NonZeroUsize};
use std::path::PathBuf;

use lockstride::reports::terminal::{Conclusion, VerdictTable};
use lockstride::{Error, Results, Run, Shard};

use super::progress::Progress;
use super::{show, stop_gently_on_signals};

#[derive(clap::Args)]
pub struct Args {
    /// reference, mutant:NAME, a bundled NAME[@VERSION] or a target file. With none: the reference, and the bundled
    /// clients that build here
    #[arg(value_name = "TARGET")]
    targets: Vec<String>,
    /// Take every bundled real target
    #[arg(long, conflicts_with = "targets")]
    all: bool,
    /// The first seed
    #[arg(long, value_name = "N", default_value_t = 1)]
    seed: u64,
    /// Seeds for each scenario [default: 1 for a real program, 10 for a simulated one]
    #[arg(long, value_name = "N")]
    seeds: Option<NonZeroU64>,
    /// Save the whole history of each run there, for a model to judge again without the target
    #[arg(long, value_name = "DIR", conflicts_with = "real_time")]
    record: Option<PathBuf>,
    #[command(flatten)]
    options: Options,
}

/// What `run` and `fuzz` share.
#[derive(clap::Args)]
pub struct Options {
    /// Only this suite; may be repeated
    #[arg(long, value_name = "S")]
    suite: Vec<String>,
    /// Only this bundled scenario, or this scenario file; may be repeated
    #[arg(long, value_name = "NAME|FILE")]
    scenario: Vec<String>,
    /// Runs side by side [default: one for each CPU]
    #[arg(long, value_name = "N")]
    jobs: Option<NonZeroUsize>,
    /// Do part I of N, counting from 1. `report` merges the parts
    #[arg(long, value_name = "I/N")]
    shard: Option<Shard>,
    /// Where result.json, cases and histories go. A target's cases that are there already run first
    #[arg(long, value_name = "DIR", default_value = "lockstride-out")]
    out: PathBuf,
    /// Run the cases in this folder first, and save new failing ones there
    #[arg(long, value_name = "DIR")]
    cases: Option<PathBuf>,
    /// Leave a target out; may be repeated
    #[arg(long, value_name = "TARGET")]
    skip: Vec<String>,
    /// Use this real target, such as rocketmq-broker, in place of the simulated servers, or as a second client
    #[arg(long, value_name = "TARGET")]
    against: Vec<String>,
    /// Do without the sandbox: slower, and with no claim of replay
    #[arg(long)]
    real_time: bool,
    /// Exit with 3 if any target or scenario is skipped, as LOCKSTRIDE_REQUIRED=1 does
    #[arg(long)]
    required: bool,
    /// Fail on a COMPAT difference too
    #[arg(long)]
    strict: bool,
    /// Excuse the failures in this file or, with the word `bundled`, the confirmed faults of pinned releases
    #[arg(long, value_name = "FILE")]
    known: Vec<PathBuf>,
    /// Add what is found to this file of known failures
    #[arg(long, value_name = "FILE")]
    write_known: Option<PathBuf>,
}

impl Options {
    pub fn apply(self, mut run: Run) -> Result<Run, Error> {
        stop_gently_on_signals()?;
        run = self.suite.into_iter().fold(run, Run::suite);
        run = self.scenario.into_iter().fold(run, Run::scenario);
        run = self.skip.into_iter().fold(run, Run::skip);
        run = self.against.into_iter().fold(run, Run::against);
        run = self.jobs.map(NonZeroUsize::get).into_iter().fold(run, Run::jobs);
        run = self.shard.into_iter().fold(run, Run::shard);
        run = self.cases.into_iter().fold(run, Run::cases);
        run = self.write_known.into_iter().fold(run, Run::write_known);
        for file in self.known {
            run = if file.as_os_str() == "bundled" { run.bundled_known(true) } else { run.known(file) };
        }
        let run = run.out(self.out).real_time(self.real_time).required(self.required).strict(self.strict);
        Ok(run.observer(Progress::reporting()))
    }
}

pub fn main(args: Args) -> Result<u8, Error> {
    let run = match (args.all, args.targets.is_empty()) {
        (true, _) => Run::all(),
        (false, true) => Run::available(),
        (false, false) => Run::targets(args.targets),
    };
    let run = args.seeds.map(NonZeroU64::get).into_iter().fold(run.seed(args.seed), Run::seeds);
    let run = args.record.into_iter().fold(run, Run::record);
    Ok(conclude(&args.options.apply(run)?.run()?))
}

/// Prints the table of verdicts, and returns the exit code.
pub fn conclude(results: &Results) -> u8 {
    show(format_args!("{}{}", VerdictTable(results), Conclusion(results)));
    results.status().exit_code()
}
