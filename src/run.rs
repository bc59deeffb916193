//! What to run, and how.

use std::path::PathBuf;
use std::sync::Arc;

use lockstride_engine::OwnCode;
use lockstride_reports::terminal::{Conclusion, TargetReport};
use lockstride_reports::{Results, Shard, Status};
use lockstride_search::Strategy;

use crate::runner::{self, Observer, Scripted, Silent};
use crate::{Error, Registry, Target};

/// Where tests save their failing cases, unless told otherwise: in the package under test.
const TEST_CASES_FOLDER: &str = "lockstride-cases";

/// Takes targets through scenario suites. The command line's `run` is a thin caller of this.
#[derive(Clone)]
#[must_use]
pub struct Run {
    pub(crate) registry: Registry,
    pub(crate) choice: Choice,
    pub(crate) skipped: Vec<String>,
    pub(crate) partners: Vec<String>,
    pub(crate) suites: Vec<String>,
    pub(crate) scenarios: Vec<String>,
    pub(crate) seed: u64,
    pub(crate) seeds: Option<u64>,
    pub(crate) strategies: Vec<Strategy>,
    pub(crate) jobs: Option<usize>,
    pub(crate) shard: Option<Shard>,
    pub(crate) out: Option<PathBuf>,
    pub(crate) cases: Option<PathBuf>,
    pub(crate) record: Option<PathBuf>,
    /// The file that [`Run::replay`] was given.
    pub(crate) replayed: Option<PathBuf>,
    pub(crate) real_time: bool,
    pub(crate) required: bool,
    /// The targets were asked for by name, so a skip leaves no full verdict.
    pub(crate) insists: bool,
    pub(crate) strict: bool,
    pub(crate) known: Vec<PathBuf>,
    pub(crate) bundled_known: bool,
    pub(crate) write_known: Option<PathBuf>,
    pub(crate) observer: Arc<dyn Observer>,
}

#[derive(Clone)]
pub(crate) enum Choice {
    Named(Vec<String>),
    /// Its build is shared with whoever else holds it.
    Resolved(Box<Target>),
    Available,
    AllReal,
}

impl Choice {
    pub fn is_by_name(&self) -> bool {
        matches!(self, Choice::Named(_) | Choice::Resolved(_))
    }
}

impl Run {
    /// `target` is `reference`, `mutant:NAME`, a bundled `NAME[@VERSION]` or the path of a target file.
    pub fn new(target: impl Into<String>) -> Run {
        Run::targets([target])
    }

    pub fn targets(targets: impl IntoIterator<Item = impl Into<String>>) -> Run {
        Run::choosing(Choice::Named(targets.into_iter().map(Into::into).collect()))
    }

    /// Your Rust code, in this process. `code` comes from a suite's `in_process`, or from the turmoil or madsim host.
    pub fn own(name: impl Into<String>, code: OwnCode) -> Run {
        Run::choosing(Choice::Resolved(Target::own(name.into(), code).into()))
    }

    /// The reference, and the bundled clients that this machine can build, with their known failures.
    pub fn available() -> Run {
        Run::choosing(Choice::Available).bundled_known(true)
    }

    /// Every bundled real target, with its known failures.
    pub fn all() -> Run {
        Run::choosing(Choice::AllReal).bundled_known(true)
    }

    fn choosing(choice: Choice) -> Run {
        Run {
            registry: Registry::bundled(),
            insists: choice.is_by_name(),
            choice,
            skipped: vec![],
            partners: vec![],
            suites: vec![],
            scenarios: vec![],
            seed: 1,
            seeds: None,
            strategies: vec![],
            jobs: None,
            shard: None,
            out: None,
            cases: None,
            record: None,
            replayed: None,
            real_time: false,
            required: std::env::var_os("LOCKSTRIDE_REQUIRED").is_some_and(|value| value == "1"),
            strict: false,
            known: vec![],
            bundled_known: false,
            write_known: None,
            observer: Arc::new(Silent),
        }
    }

    pub fn registry(self, registry: Registry) -> Run {
        Run { registry, ..self }
    }

    /// Leaves a target out.
    pub fn skip(mut self, target: impl Into<String>) -> Run {
        self.skipped.push(target.into());
        self
    }

    /// Has a real target play its roles in place of the simulated ones, such as a real broker for a client.
    /// It is not judged.
    pub fn against(mut self, target: impl Into<String>) -> Run {
        self.partners.push(target.into());
        self
    }

    /// Adds a suite. With none, all of the target's are run.
    pub fn suite(mut self, name: impl Into<String>) -> Run {
        self.suites.push(name.into());
        self
    }

    /// Adds a bundled scenario by name, or a scenario file by path. With none, all bundled ones are run.
    pub fn scenario(mut self, name_or_file: impl Into<String>) -> Run {
        self.scenarios.push(name_or_file.into());
        self
    }

    /// The first seed; 1 unless set.
    pub fn seed(self, seed: u64) -> Run {
        Run { seed, ..self }
    }

    /// How many seeds each scenario gets; unless set, 1 for a real program and 10 for a simulated one.
    pub fn seeds(self, seeds: u64) -> Run {
        Run { seeds: Some(seeds), ..self }
    }

    /// How many runs go side by side; unless set, one for each CPU.
    pub fn jobs(self, jobs: usize) -> Run {
        Run { jobs: Some(jobs), ..self }
    }

    pub fn shard(self, shard: Shard) -> Run {
        Run { shard: Some(shard), ..self }
    }

    /// Keeps `result.json`, cases and histories in this folder. A target's cases that are there already run first.
    pub fn out(self, folder: impl Into<PathBuf>) -> Run {
        Run { out: Some(folder.into()), ..self }
    }

    /// Runs the cases in this folder first, and saves new failing ones there.
    pub fn cases(self, folder: impl Into<PathBuf>) -> Run {
        Run { cases: Some(folder.into()), ..self }
    }

    /// Does without the sandbox.
    pub fn real_time(self, real_time: bool) -> Run {
        Run { real_time, ..self }
    }

    /// Makes any skip count against the run, as `LOCKSTRIDE_REQUIRED=1` does.
    pub fn required(self, required: bool) -> Run {
        Run { required: self.required || required, ..self }
    }

    /// Makes a COMPAT difference fail the run.
    pub fn strict(self, strict: bool) -> Run {
        Run { strict, ..self }
    }

    /// Adds a file of known failures.
    pub fn known(mut self, file: impl Into<PathBuf>) -> Run {
        self.known.push(file.into());
        self
    }

    /// Excuses the confirmed faults of the bundled targets' pinned releases.
    pub fn bundled_known(self, bundled_known: bool) -> Run {
        Run { bundled_known, ..self }
    }

    /// Adds what the run finds to this file of known failures.
    pub fn write_known(self, file: impl Into<PathBuf>) -> Run {
        Run { write_known: Some(file.into()), ..self }
    }

    pub fn observer(self, observer: impl Observer + 'static) -> Run {
        Run { observer: Arc::new(observer), ..self }
    }

    pub fn run(&self) -> Result<Results, Error> {
        runner::conduct(self, &Scripted::new(self)?)
    }

    /// Panics with the report unless every target conforms. Failing cases are saved in `lockstride-cases`, unless
    /// [`Run::cases`] or [`Run::out`] says otherwise, and run first from then on.
    #[track_caller]
    pub fn assert_conforms(self) {
        if let Err(report) = conformance(self.for_tests().run()) {
            panic!("\n{report}");
        }
    }

    pub(crate) fn for_tests(self) -> Run {
        if self.cases.is_none() && self.out.is_none() { self.cases(TEST_CASES_FOLDER) } else { self }
    }
}

/// The report in plain text, unless every target conforms.
pub(crate) fn conformance(results: Result<Results, Error>) -> Result<(), String> {
    let results = &results.map_err(|error| error.to_string())?;
    if results.status() == Status::Conforms {
        return Ok(());
    }
    let reports: String = results.targets.iter().map(|target| TargetReport { results, target }.to_string()).collect();
    Err(anstream::adapter::strip_str(&format!("{reports}{}", Conclusion(results))).to_string())
}
