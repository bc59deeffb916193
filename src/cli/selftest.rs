//! `lockstride selftest`.

use std::num::NonZeroUsize;

use anstyle::AnsiColor;
use lockstride::{Accusation, Catch, Error, Run};

use super::show;

#[derive(clap::Args)]
pub struct Args {
    /// Only this suite; may be repeated
    #[arg(long, value_name = "S")]
    suite: Vec<String>,
    /// Mutants and variants tried side by side [default: one for each CPU]
    #[arg(long, value_name = "N")]
    jobs: Option<NonZeroUsize>,
}

pub fn main(args: Args) -> Result<u8, Error> {
    let run = args.suite.into_iter().fold(Run::available(), Run::suite);
    let selftest = args.jobs.map(NonZeroUsize::get).into_iter().fold(run, Run::jobs).selftest()?;
    let (green, red) = (AnsiColor::Green.on_default(), AnsiColor::Red.on_default().bold());
    let width = selftest.catches.iter().map(|catch| catch.mutant.len()).max().unwrap_or(0);
    for Catch { mutant, rule, caught_in } in &selftest.catches {
        show(match caught_in {
            Some((scenario, seed)) => {
                format!("{green}caught{green:#} mutant:{mutant:<width$} by {:<6} in {scenario}, seed {seed}\n", rule.id)
            }
            None => format!("{red}MISSED{red:#} mutant:{mutant:<width$} by {}\n", rule.id),
        });
    }
    selftest.unguarded.iter().for_each(|rule| show(format_args!("{red}NO MUTANT{red:#} for {}\n", rule.id)));
    for Accusation { variant, scenario, seed, charge } in &selftest.accusations {
        show(format_args!("{red}ACCUSED{red:#} variant:{} in {scenario}, seed {seed}: {charge}\n", variant.name()));
    }
    show(format_args!("{} runs of lawful variants, {} accused\n", selftest.lawful_runs, selftest.accusations.len()));
    let missed = selftest.catches.iter().filter(|catch| catch.caught_in.is_none()).count();
    show(format_args!("{} caught, {missed} missed\n", selftest.catches.len() - missed));
    Ok(u8::from(!selftest.passed()))
}
