//! Judges settlement journals on disk: Aeron Archive folders, one for each node.

mod bundled;
mod findings;
mod known;
mod nodes;
mod point;
mod summary;

use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

pub use lockstride_journal::{Archive, Bound, Log, Reader};
use lockstride_journal::{ArchiveError, JUDGED};
use lockstride_models::Rule;
use lockstride_models::journal_ordering::{JO_12, RULES};
use lockstride_reports::{FORMAT, Results, RuleResult, TargetResult, Verdict};
use rustix::time::{ClockId, clock_gettime};

pub(crate) use bundled::{ABOUT, AERON_VERSION, NAME, judge_bundled};
use known::KnownFlaws;
pub use nodes::open;
pub use point::{Lag, Point};
pub use summary::nothing_understood;

use crate::Error;

/// What `lockstride journal check` does. It writes nothing, but for [`JournalCheck::write_known`].
#[derive(Clone, Debug, Default)]
pub struct JournalCheck {
    /// One for each node: its archive's folder, or one above that.
    pub folders: Vec<PathBuf>,
    /// Earlier entries are not read.
    pub since: Option<Point>,
    /// A node that is further behind the others leaves no full verdict.
    pub max_lag: Option<Lag>,
    /// So does a node whose last entry is older.
    pub max_age: Option<Duration>,
    /// Files of known failures.
    pub known: Vec<PathBuf>,
    /// Adds what is found to this file of known failures.
    pub write_known: Option<PathBuf>,
    /// Makes a COMPAT difference fail the check.
    pub strict: bool,
}

impl JournalCheck {
    pub fn new(folders: impl IntoIterator<Item = impl AsRef<Path>>) -> JournalCheck {
        JournalCheck { folders: folders.into_iter().map(|folder| folder.as_ref().into()).collect(), ..Self::default() }
    }

    pub fn run(&self) -> Result<Results, Error> {
        let known = KnownFlaws::read(&self.known)?;
        let (archives, repeated) = nodes::open_all(&self.folders)?;
        let target = self.judge(&archives, &known, repeated)?;
        let folders: Vec<_> = self.folders.iter().map(|folder| folder.to_string_lossy()).collect();
        Ok(Results {
            format: FORMAT,
            version: env!("CARGO_PKG_VERSION").into(),
            plan: format!("journal check {}", folders.join(" ")),
            complete: true,
            strict: self.strict,
            targets: vec![target],
            catalogue: RULES.iter().map(|rule| (*rule).into()).collect(),
            ..Results::default()
        })
    }

    fn judge(&self, archives: &[Archive], known: &KnownFlaws, doubts: Vec<String>) -> Result<TargetResult, Error> {
        let (began, cpu_before) = (Instant::now(), process_cpu());
        let since = self.since.map(|point| point.bound(archives)).transpose()?;
        let checked = lockstride_journal::check(archives, since)?;
        let flaws = &checked.audit.flaws;
        let mut journals = summary::summarise(self, archives, &checked, doubts)?;
        journals.notes.extend(known.unused(flaws));
        // That a node's replays match says nothing of the nodes that it was to be compared with.
        let compared = self.folders.len() < 2 || archives.len() > 1 && journals.shared.is_some();
        let result = |rule: &&'static Rule| RuleResult {
            id: rule.id.into(),
            level: rule.level,
            verdict: Verdict::Unexercised,
            checks: if *rule == JO_12 && !compared && !flaws.has_broken(rule) { 0 } else { flaws.checks(rule) },
            lacks: (!JUDGED.contains(rule)).then(|| "a recording cannot show it".into()),
        };
        let mut target = TargetResult {
            name: "journal".into(),
            host: "files".into(),
            runs: 1,
            digest: journals.nodes.iter().find_map(|node| node.digest).unwrap_or_default(),
            rules: RULES.iter().map(result).collect(),
            journals: Some(journals),
            ..TargetResult::default()
        };
        findings::add(&mut target, archives, since, flaws, known);
        target.sort_breaches();
        target.settle_verdicts();
        (target.wall_seconds, target.cpu_seconds) =
            (began.elapsed().as_secs_f64(), (process_cpu() - cpu_before).as_secs_f64());
        self.write_known.iter().try_for_each(|path| known::write(path, flaws, self.strict))?;
        Ok(target)
    }
}

fn process_cpu() -> Duration {
    clock_gettime(ClockId::ProcessCPUTime).try_into().unwrap_or_default()
}

impl From<ArchiveError> for Error {
    fn from(error: ArchiveError) -> Error {
        Error::Input(error.to_string())
    }
}
