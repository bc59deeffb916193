//! Scenario suites as `cargo test` tests.

use std::process::ExitCode;
use std::sync::Arc;

use libtest_mimic::{Arguments, Completion, Failed, Trial};
use lockstride_engine::{Case, Suite};
use lockstride_reports::{Results, Status};

use crate::run::{Choice, conformance};
use crate::runner::{self, Campaign, Entrant, Feed, Scripted};
use crate::{Error, Run, Target};

/// The `main` of a test file with `harness = false`: one test for each scenario of each target's suites.
///
/// For options, such as known failures or more seeds, use [`Run::tests`].
pub fn tests(targets: impl IntoIterator<Item = impl Into<String>>) -> ExitCode {
    Run::targets(targets).tests()
}

impl Run {
    /// As [`tests`]. Tests are named `TARGET::SUITE::SCENARIO`, and `TARGET::SUITE::saved-cases` runs the saved and
    /// known cases. What cannot be run here shows as ignored, unless it is required.
    pub fn tests(self) -> ExitCode {
        let arguments = Arguments::from_args();
        match trials(self.for_tests(), arguments.list && arguments.ignored) {
            Ok(trials) => libtest_mimic::run(&arguments, trials).exit_code(),
            Err(error) => {
                eprintln!("error: {error}");
                error.exit_code().into()
            }
        }
    }
}

/// nextest takes a test that ends without failing as passed, and asks beforehand which are ignored. To `foresee` that,
/// the targets are built.
fn trials(run: Run, foresee: bool) -> Result<Vec<Trial>, Error> {
    let all = Scripted::new(&run)?;
    let mut trials = vec![];
    for target in runner::chosen_targets(&run, &all)? {
        // The test runner supplies the threads.
        let (choice, jobs) = (Choice::Resolved(target.clone().into()), run.jobs.or(Some(1)));
        let run = Arc::new(Run { choice, jobs, insists: false, ..run.clone() });
        let prepared = foresee.then(|| Entrant::prepare(&run, &target)).transpose()?;
        for (name, part) in parts(&all, &target) {
            let ignored = match &prepared {
                Some(Ok(entrant)) => !runner::has_work(&run, &part, entrant)?,
                Some(Err(skipped)) => !skipped.required,
                None => false,
            };
            let run = run.clone();
            let test = move || judge(runner::conduct(&run, &part), part.saved_of.is_some());
            trials.push(Trial::ignorable_test(format!("{}::{name}", target.name), test).with_ignored_flag(ignored));
        }
    }
    Ok(trials)
}

/// Each of a target's tests, by name. The saved cases come first.
fn parts(all: &Scripted, target: &Target) -> Vec<(String, Part)> {
    let only = |scenarios| Scripted { scenarios, named: all.named, seeds: all.seeds };
    let saved = all.suites(target).into_iter().map(|suite| {
        (format!("{}::saved-cases", suite.name()), Part { scripted: only(vec![]), saved_of: Some(suite) })
    });
    let is_real = target.file().is_some() || target.own_code().is_some_and(|code| code.simulator.is_some());
    let scenarios =
        all.for_target(target).filter(|(_, scenario)| all.reason_to_leave_out(scenario, is_real, false).is_none());
    let scripted = scenarios.map(|chosen @ (suite, scenario)| {
        (format!("{}::{}", suite.name(), scenario.name), Part { scripted: only(vec![chosen.clone()]), saved_of: None })
    });
    saved.chain(scripted).collect()
}

fn judge(results: Result<Results, Error>, saved_cases: bool) -> Result<Completion, Failed> {
    if let Ok(whole @ Results { targets, complete: true, .. }) = &results
        && let [target] = targets.as_slice()
    {
        let untroubled = whole.status() != Status::Fails && target.problems.is_empty();
        match (&target.skipped, target.left_out.first()) {
            (Some(reason), _) if !target.required => return Ok(Completion::ignored_with(reason)),
            (None, _) if untroubled && !target.missing.is_empty() => {
                let missing = Vec::from_iter(target.missing.clone()).join("; ");
                return if target.required { Err(missing.into()) } else { Ok(Completion::ignored_with(missing)) };
            }
            (None, Some(left_out)) if untroubled => return Ok(Completion::ignored_with(&left_out.reason)),
            (None, None) if saved_cases && target.runs == 0 => return Ok(Completion::ignored_with("none is saved")),
            _ => {}
        }
    }
    conformance(results).map(|()| Completion::Completed).map_err(Failed::from)
}

/// One test's share of a run: one scenario, or the saved cases of one suite.
struct Part {
    scripted: Scripted,
    saved_of: Option<Arc<dyn Suite>>,
}

impl Campaign for Part {
    fn describe(&self) -> String {
        self.scripted.describe()
    }

    fn suites(&self, target: &Target) -> Vec<Arc<dyn Suite>> {
        self.saved_of.clone().into_iter().chain(self.scripted.suites(target)).collect()
    }

    fn includes(&self, case: &Case) -> bool {
        self.saved_of.as_ref().is_some_and(|suite| suite.name() == case.suite)
    }

    fn feed<'a>(&'a self, run: &'a Run, entrant: &'a Entrant) -> Result<Box<dyn Feed + 'a>, Error> {
        self.scripted.feed(run, entrant)
    }
}
