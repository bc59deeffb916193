//! `lockstride journal check`.

use std::path::{Path, PathBuf};
use std::time::Duration;

use lockstride::journal::{JournalCheck, Lag, Point};
use lockstride::reports::store;
use lockstride::reports::terminal::{Conclusion, TargetReport, VerdictTable};
use lockstride::{Error, Observer, OutFolder, Results};

use crate::cli::progress::Progress;
use crate::cli::show;

#[derive(clap::Args)]
pub struct Args {
    /// One for each node: its archive's folder, or a folder above it
    #[arg(value_name = "DIR", required = true)]
    folders: Vec<PathBuf>,
    /// Read only from here on
    #[arg(long, value_name = "POINT")]
    since: Option<Point>,
    /// Exit with 3 if a node is further behind the others than this many entries (1000), or this long (30s)
    #[arg(long, value_name = "N|TIME")]
    max_lag: Option<Lag>,
    /// Exit with 3 if a node's last entry is older than this, such as 10m
    #[arg(long, value_name = "TIME", value_parser = humantime::parse_duration)]
    max_age: Option<Duration>,
    /// Excuse the failures in this file
    #[arg(long, value_name = "FILE")]
    known: Vec<PathBuf>,
    /// Add what is found to this file of known failures
    #[arg(long, value_name = "FILE")]
    write_known: Option<PathBuf>,
    /// Fail on a COMPAT difference too
    #[arg(long)]
    strict: bool,
    /// Where result.json and the findings go [default: lockstride-out, unless that is inside a DIR]
    #[arg(long, value_name = "DIR")]
    out: Option<PathBuf>,
}

pub fn main(args: Args) -> Result<u8, Error> {
    let Args { folders, since, max_lag, max_age, known, write_known, strict, out } = args;
    let out = out.or_else(|| (!folders.iter().any(|folder| holds_us(folder))).then(|| "lockstride-out".into()));
    let results = &JournalCheck { folders, since, max_lag, max_age, known, write_known, strict }.run()?;
    show(VerdictTable(results));
    results.targets.iter().for_each(|target| show(TargetReport { results, target }));
    show(format_args!("\n{}", Conclusion(results)));
    out.iter().try_for_each(|out| save(results, out))?;
    Ok(results.status().exit_code())
}

/// Whether the working folder is `folder`, or lies inside it.
fn holds_us(folder: &Path) -> bool {
    folder.canonicalize().is_ok_and(|folder| Path::new(".").canonicalize().is_ok_and(|here| here.starts_with(folder)))
}

fn save(results: &Results, out: &Path) -> Result<(), Error> {
    let mut out = OutFolder::claim(out, |text| Progress::without_reports().notice(text))?;
    for finding in results.targets.iter().flat_map(|target| target.breaches()) {
        store::write(&out.path().join(&finding.case), store::to_json(&finding.saved_case).as_bytes())?;
    }
    out.save(results)
}
