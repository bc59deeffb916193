//! Measures the search on the planted faults, with no help from scripted scenarios.
//!
//! ```text
//! cargo run --release --example search_study -- find [PART-OF-NAME...]
//! cargo run --release --example search_study -- compare [PART-OF-NAME...]
//! ```

use std::process::ExitCode;
use std::time::Duration;

use clap::Parser;
use lockstride::Registry;
use lockstride::engine::scenario::Scenario;
use lockstride::engine::{Case, EventQueueHost, Mutant, Outcome, Setting, Subject, Suite};
use lockstride::models::Violation;
use lockstride::search::{Memory, Options, Search, Space, Strategy, shrink};
use rustix::time::{ClockId, clock_gettime};

const SHRINK_RUNS: usize = 2000;
const SHORT_CASE: usize = 5;

#[derive(Parser)]
struct Args {
    study: Study,
    /// Only the mutants whose names contain one of these [default: all to find, the deep ones to compare]
    names: Vec<String>,
    /// The first seed
    #[arg(long, default_value_t = 1)]
    seed: u64,
    /// How many seeds a median is taken over
    #[arg(long, default_value_t = 20, value_parser = clap::value_parser!(u64).range(1..))]
    seeds: u64,
    /// A search gives up after this many runs
    #[arg(long, default_value_t = 20_000)]
    most_runs: u64,
    /// Measure these strategies in place of the default search
    #[arg(long)]
    strategy: Vec<Strategy>,
    /// Leave uniform random search out of the comparison
    #[arg(long)]
    no_baseline: bool,
}

#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
enum Study {
    /// The runs and CPU time that one search takes to find each mutant, and the steps left after shrinking
    Find,
    /// The median runs that the search takes, against uniform random search
    Compare,
}

struct Quarry<'a> {
    suite: &'a dyn Suite,
    mutant: Mutant,
}

impl Quarry<'_> {
    /// As `fuzz` would make it: on every search file for the mutant's role.
    fn search(&self, seed: u64, strategies: &[Strategy]) -> Search<'_> {
        let files = Scenario::search_spaces(self.suite).expect("the search files are valid");
        let files = files.into_iter().filter(|file| file.role == self.mutant.rules[0].role);
        let spaces = files.map(|file| Space::new(self.suite, file, false).expect("the search files are valid"));
        let options = Options { strategies: strategies.into(), ..Options::new(seed) };
        Search::new(spaces.collect(), options, Memory::default()).expect("the role has a search file")
    }

    fn run(&self, subject: Subject, case: &Case) -> Outcome {
        self.suite.run(case, &subject, &Setting::default(), &mut EventQueueHost)
    }

    fn shows(&self, subject: Subject, case: &Case, breach: &Violation) -> bool {
        self.run(subject, case).ledger.violation(breach.rule.id, &breach.shape).is_some()
    }

    /// Makes one run. It counts only if the mutant breaks one of its own rules, and the reference does not.
    fn try_next(&self, search: &Search) -> Option<(Case, Violation)> {
        let case = search.draw().expect("the search files are valid");
        let outcome = self.run(Subject::Mutant(self.mutant.name), &case);
        search.learn(&case, &outcome);
        let mut own = outcome.ledger.violations.into_iter().filter(|breach| self.mutant.rules.contains(&breach.rule));
        own.find(|breach| !self.shows(Subject::Reference, &case, breach)).map(|breach| (case, breach))
    }

    /// The searches take turns, so that none runs on once the median is known. Nothing if it is past the limit.
    fn median_runs(&self, args: &Args, strategies: &[Strategy]) -> Option<f64> {
        let mut searches: Vec<_> = (0..args.seeds).map(|more| self.search(args.seed + more, strategies)).collect();
        let (mut found_at, seeds) = (vec![], searches.len());
        for runs in 1..=args.most_runs {
            searches.retain(|search| self.try_next(search).is_none());
            found_at.resize(seeds - searches.len(), runs);
            if found_at.len() > seeds / 2 {
                return Some((found_at[(seeds - 1) / 2] + found_at[seeds / 2]) as f64 / 2.0);
            }
        }
        None
    }
}

fn cpu_time() -> Duration {
    clock_gettime(ClockId::ProcessCPUTime).try_into().unwrap_or_default()
}

fn find(quarries: &[Quarry], args: &Args, strategies: &[Strategy]) -> bool {
    println!("{:44}{:>8}{:>8}{:>8}{:>8}", "mutant", "runs", "CPU s", "steps", "shrunk");
    let (mut found, mut short) = (0, 0);
    for quarry in quarries {
        let (name, began) = (quarry.mutant.name, cpu_time());
        let search = quarry.search(args.seed, strategies);
        let Some((case, breach)) = (0..args.most_runs).find_map(|_| quarry.try_next(&search)) else {
            println!("{name:44}  missed");
            continue;
        };
        let (runs, seconds) = (search.memory().runs(), (cpu_time() - began).as_secs_f64());
        let small =
            shrink(&case, quarry.suite, SHRINK_RUNS, &mut |case| quarry.shows(Subject::Mutant(name), case, &breach));
        println!("{name:44}{runs:8}{seconds:8.2}{:8}{:8}", case.steps.len(), small.steps.len());
        found += 1;
        short += usize::from(small.steps.len() <= SHORT_CASE);
    }
    println!("found {found} of {}; {short} shrank to {SHORT_CASE} steps or fewer", quarries.len());
    found == quarries.len()
}

fn compare(quarries: &[Quarry], args: &Args, strategies: &[Strategy]) {
    println!("{:44}{:>10}{:>10}{:>8}", "median runs", "search", "uniform", "ratio");
    for quarry in quarries {
        let ours = quarry.median_runs(args, strategies);
        let uniform = (!args.no_baseline).then(|| quarry.median_runs(args, &[Strategy::Uniform]));
        let runs = |median: Option<f64>| median.map_or(format!(">{}", args.most_runs), |median| median.to_string());
        let ratio = ours.zip(uniform).map(|(ours, uniform)| match uniform {
            Some(uniform) => format!("{:.2}", ours / uniform),
            None => format!("<{:.2}", ours / args.most_runs as f64),
        });
        let (name, uniform) = (quarry.mutant.name, uniform.map(runs).unwrap_or_default());
        println!("{name:44}{:>10}{uniform:>10}{:>8}", runs(ours), ratio.unwrap_or_default());
    }
}

fn main() -> ExitCode {
    let (args, registry) = (Args::parse(), Registry::bundled());
    let chosen = |name: &str| match args.names.is_empty() {
        true => args.study == Study::Find || name.starts_with("deep-"),
        false => args.names.iter().any(|part| name.contains(part)),
    };
    let mutants = registry.mutants().filter(|(_, mutant)| chosen(mutant.name));
    let quarries: Vec<_> = mutants.map(|(suite, mutant)| Quarry { suite: &**suite, mutant }).collect();
    let strategies = if args.strategy.is_empty() { Strategy::SHARED } else { &args.strategy };
    match args.study {
        Study::Find if !find(&quarries, &args, strategies) => return ExitCode::FAILURE,
        Study::Find => {}
        Study::Compare => compare(&quarries, &args, strategies),
    }
    ExitCode::SUCCESS
}
