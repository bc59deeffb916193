//! Scenario suites as `cargo test` tests.

mod rehearsal;

use std::process::ExitCode;
use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;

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
        run_tests(self.for_tests(), &Arguments::from_args()).unwrap_or_else(|error| {
            eprintln!("error: {error}");
            error.exit_code().into()
        })
    }
}

/// The tests of one target in one suite.
struct Group {
    run: Run,
    target: Target,
    suite: &'static str,
    tests: Vec<(String, Part)>,
    any_passed: AtomicBool,
    any_left_out: AtomicBool,
}

fn run_tests(run: Run, arguments: &Arguments) -> Result<ExitCode, Error> {
    let (groups, mut trials) = (groups(&run)?, vec![]);
    for group in &groups {
        let own: Vec<_> = (0..group.tests.len()).map(|place| trial(group.clone(), place)).collect();
        let is_asked = arguments.list && arguments.ignored && own.iter().any(|test| !is_unwanted(arguments, test));
        let ignored = if is_asked { group.foresee(run.jobs)? } else { vec![false; own.len()] };
        trials.extend(own.into_iter().zip(ignored).map(|(test, ignored)| test.with_ignored_flag(ignored)));
    }
    let conclusion = libtest_mimic::run(arguments, trials);
    for group in groups.iter().filter(|_| !conclusion.has_failed()) {
        if group.any_left_out.load(Relaxed) && !group.any_passed.load(Relaxed) && group.declines_everything()? {
            eprintln!("error: {} supports no scenario of {}, so it has no verdict", group.target.name, group.suite);
            return Ok(Status::Incomplete.exit_code().into());
        }
    }
    Ok(conclusion.exit_code())
}

fn is_unwanted(arguments: &Arguments, test: &Trial) -> bool {
    Arguments { ignored: false, ..arguments.clone() }.is_filtered_out(test)
}

fn groups(run: &Run) -> Result<Vec<Arc<Group>>, Error> {
    let (all, mut groups) = (Scripted::new(run)?, vec![]);
    for target in runner::chosen_targets(run, &all)? {
        // The test runner supplies the threads.
        let (choice, jobs) = (Choice::Resolved(target.clone().into()), run.jobs.or(Some(1)));
        let run = Run { choice, jobs, insists: false, ..run.clone() };
        for suite in all.suites(&target) {
            let (tests, (any_passed, any_left_out)) = (parts(&all, &target, &suite), Default::default());
            let (run, target, suite) = (run.clone(), target.clone(), suite.name());
            groups.push(Arc::new(Group { run, target, suite, tests, any_passed, any_left_out }));
        }
    }
    Ok(groups)
}

fn trial(group: Arc<Group>, place: usize) -> Trial {
    Trial::ignorable_test(format!("{}::{}::{}", group.target.name, group.suite, group.tests[place].0), move || {
        let part = &group.tests[place].1;
        let results = runner::conduct(&group.run, part);
        let targets = results.iter().flat_map(|results| &results.targets);
        group.any_left_out.fetch_or(targets.flat_map(|target| &target.left_out).next().is_some(), Relaxed);
        // nextest would take a test that ends as ignored for one that has passed.
        let may_ignore = std::env::var_os("NEXTEST").is_none();
        if let Some(reason) = reason_to_ignore(&results, part.saved_of.is_some())?.filter(|_| may_ignore) {
            return Ok(Completion::ignored_with(reason));
        }
        conformance(results)?;
        group.any_passed.store(true, Relaxed);
        Ok(Completion::Completed)
    })
}

/// A target's tests in one suite, by name. The saved cases come first.
fn parts(all: &Scripted, target: &Target, suite: &Arc<dyn Suite>) -> Vec<(String, Part)> {
    let only = |scenarios| Scripted { scenarios, named: all.named, seeds: all.seeds };
    let saved = ("saved-cases".into(), Part { scripted: only(vec![]), saved_of: Some(suite.clone()) });
    let is_real = target.file().is_some() || target.own_code().is_some_and(|code| code.simulator.is_some());
    let scenarios = all.for_target(target).filter(|(_, scenario)| {
        scenario.suite == suite.name() && all.reason_to_leave_out(scenario, is_real, false).is_none()
    });
    let scripted = scenarios.map(|chosen @ (_, scenario)| {
        (scenario.name.clone(), Part { scripted: only(vec![chosen.clone()]), saved_of: None })
    });
    std::iter::once(saved).chain(scripted).collect()
}

/// The error is a skip that is not allowed.
fn reason_to_ignore(results: &Result<Results, Error>, saved_cases: bool) -> Result<Option<String>, Failed> {
    let Ok(whole @ Results { targets, complete: true, .. }) = results else { return Ok(None) };
    let [target] = targets.as_slice() else { return Ok(None) };
    let untroubled = whole.status() != Status::Fails && target.problems.is_empty();
    Ok(match (&target.skipped, target.left_out.first()) {
        (Some(reason), _) if !target.required => Some(reason.clone()),
        (None, _) if untroubled && !target.missing.is_empty() => {
            let missing = Vec::from_iter(target.missing.clone()).join("; ");
            if target.required { return Err(missing.into()) } else { Some(missing) }
        }
        (None, Some(left_out)) if untroubled => Some(left_out.reason.clone()),
        (None, None) if saved_cases && target.runs == 0 => Some("none is saved".into()),
        _ => None,
    })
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
