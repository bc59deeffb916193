//! One target's whole part in a run: saved cases first, then the feed, then each finding confirmed and shrunk.

use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

use lockstride_engine::{Ending, Outcome, interrupt};
use lockstride_models::EventId;
use lockstride_reports::{KnownCase, LeftOut};
use lockstride_search::EVENTS_READ;

use super::entrant::HostKind;
use super::findings::Findings;
use super::output::Output;
use super::refiner::Refiner;
use super::tally::Tally;
use super::warm::ONLY_WHEN_WARM;
use super::{Campaign, Entrant, Feed, Job, Rig, side_by_side};
use crate::known::{Known, same_words};
use crate::saved_case::SavedCase;
use crate::{Error, Recording, Run};

const SAVE_PERIOD: Duration = Duration::from_secs(2);
/// In real time programs mostly wait, so many fit on one CPU.
const REAL_TIME_JOBS: usize = 48;
/// Their start-ups must not all fall together, or timeouts would fire from load alone.
const REAL_TIME_STAGGER: Duration = Duration::from_millis(1500);

pub(super) struct Trial<'a> {
    run: &'a Run,
    entrant: &'a Entrant,
    known: Vec<Known>,
    shrinks: bool,
    feed: Box<dyn Feed + 'a>,
    began: Instant,
    state: Mutex<State<'a>>,
}

struct State<'a> {
    /// In reverse order, each with the known failure that it must show.
    saved: Vec<(Job, Option<KnownCase>)>,
    tally: Tally,
    findings: Findings,
    output: &'a mut Output,
    last_save: Instant,
    next_start: Instant,
    error: Option<Error>,
}

impl<'a> Trial<'a> {
    pub fn new(
        run: &'a Run,
        campaign: &'a dyn Campaign,
        entrant: &'a Entrant,
        known: Vec<Known>,
        output: &'a mut Output,
    ) -> Result<Trial<'a>, Error> {
        let suites = campaign.suites(&entrant.target);
        let chosen = |suite: &str| suites.iter().any(|chosen| chosen.name() == suite);
        let rules =
            run.registry.rules().filter(|rule| chosen(rule.suite) && entrant.target.plays(rule.suite, rule.role));
        let rules: Vec<_> = rules.collect();
        output.add_target(run, entrant.empty_result(), &rules);

        let feed = campaign.feed(run, entrant)?;
        let mut tally = Tally::new(entrant.empty_result(), &rules);
        feed.left_out().into_iter().for_each(|left_out| tally.leave_out(left_out));
        let mut saved = saved_jobs(run, campaign, entrant, &known, &mut tally)?;
        saved.reverse();
        let (began, findings) = (Instant::now(), Findings::default());
        let state = State { saved, tally, findings, output, last_save: began, next_start: began, error: None };
        Ok(Trial { run, entrant, known, shrinks: campaign.shrinks(), feed, began, state: Mutex::new(state) })
    }

    pub fn hold(self) -> Result<(), Error> {
        self.save(&mut self.state())?;
        let jobs = self.run.jobs.or((self.entrant.host == HostKind::RealTime).then_some(REAL_TIME_JOBS));
        side_by_side(jobs, |rig| {
            self.repeat(|| Ok(self.feed.is_long() && self.refine_one(rig)? || self.run_one(rig)?))
        });
        side_by_side(jobs, |rig| self.repeat(|| self.refine_one(rig)));
        let finished = self.feed.finish();
        let mut state = self.state();
        let saved = self.save(&mut state);
        state.error.take().map_or(finished.and(saved), Err)
    }

    fn state(&self) -> MutexGuard<'_, State<'a>> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Does `work` until it has none left, or any job meets an error.
    fn repeat(&self, mut work: impl FnMut() -> Result<bool, Error>) {
        while !interrupt::requested() && self.state().error.is_none() {
            match work() {
                Ok(true) => {}
                Ok(false) => return,
                Err(error) => drop(self.state().error.get_or_insert(error)),
            }
        }
    }

    fn run_one(&self, rig: &mut Rig) -> Result<bool, Error> {
        let saved = self.state().saved.pop();
        let is_saved = saved.is_some();
        let (mut job, must_show) = match saved {
            Some(saved) => saved,
            None => match self.feed.next()? {
                Some(job) => (job, None),
                None => return Ok(false),
            },
        };
        if !is_saved && self.shrinks {
            job.case.warm_start = self.entrant.warming.is_some();
        }
        self.await_turn();
        let mut outcome = self.outcome_of(&job, is_saved, rig);
        self.try_misconduct_cold(&mut job, &mut outcome, rig);
        if outcome.ending == Ending::Interrupted {
            return Ok(false);
        }
        if !is_saved {
            self.feed.learn(&job, &outcome)?;
            self.run.record.iter().try_for_each(|folder| Recording::save(folder, self.entrant, &job.case, &outcome))?;
        }
        let state = &mut *self.state();
        state.tally.add(self.entrant, &job, &outcome);
        if !is_saved {
            state.tally.add_to_digest(&job, &outcome);
        }
        state.tally.result.no_longer_failing.extend(must_show.filter(|known| !shows(&outcome, known)));
        let news = state.findings.add(&self.refiner(), &job, is_saved, &outcome, state.output)?;
        if state.output.is_kept() && (news || state.last_save.elapsed() > SAVE_PERIOD) {
            self.save(state)?;
        }
        self.run.observer.progress(&self.entrant.target, state.tally.result.runs, self.feed.share_done());
        Ok(true)
    }

    /// A long search meets ever longer histories, and would need ever more memory to keep them. A run of our own
    /// code always repeats, so it keeps only what the search reads, and is made again if it is needed as evidence.
    fn outcome_of(&self, job: &Job, is_saved: bool, rig: &mut Rig) -> Outcome {
        let repeats = !self.entrant.is_real() && self.entrant.target.own_code().is_none();
        let may_cut = repeats && self.feed.is_long() && self.run.record.is_none();
        let outcome = rig.run_keeping(may_cut.then_some(EVENTS_READ), self.entrant, &*job.suite, &job.case);
        let is_cut = may_cut && outcome.history.gist(EVENTS_READ as EventId - 1).is_some();
        if is_cut && self.state().findings.needs_history(self.entrant, job, is_saved, &outcome) {
            drop(outcome);
            return rig.run(self.entrant, &*job.suite, &job.case);
        }
        outcome
    }

    /// A crash or a hang that a cold process shows too is reported as that one's.
    fn try_misconduct_cold(&self, job: &mut Job, outcome: &mut Outcome, rig: &mut Rig) {
        let Some(case) = self.entrant.cold_twin(&job.case) else { return };
        let Ending::Target(misconduct, details) = &mut outcome.ending else { return };
        let mut cold = rig.run(self.entrant, &*job.suite, &case);
        match cold.ending {
            Ending::Target(same, _) if same == *misconduct && self.shrinks => {
                cold.host.cpu_seconds += outcome.host.cpu_seconds;
                (job.case, *outcome) = (case, cold);
                return;
            }
            Ending::Finished => *details += ONLY_WHEN_WARM,
            _ => {}
        }
        outcome.host.cpu_seconds += cold.host.cpu_seconds;
    }

    fn await_turn(&self) {
        if self.entrant.host == HostKind::RealTime {
            let mut state = self.state();
            let turn = state.next_start.max(Instant::now());
            state.next_start = turn + REAL_TIME_STAGGER;
            drop(state);
            while Instant::now() < turn && !interrupt::requested() {
                std::thread::sleep(Duration::from_millis(50));
            }
        }
    }

    fn refiner(&self) -> Refiner<'_> {
        Refiner { run: self.run, entrant: self.entrant, known: &self.known, shrinks: self.shrinks }
    }

    fn refine_one(&self, rig: &mut Rig) -> Result<bool, Error> {
        let Some(lead) = self.state().findings.take_lead() else { return Ok(false) };
        let refined = self.refiner().refine(lead, rig)?;
        let state = &mut *self.state();
        state.findings.replace(refined, state.output)?;
        self.save(state).map(|()| true)
    }

    fn save(&self, state: &mut State) -> Result<(), Error> {
        let mut result = state.tally.snapshot();
        result.wall_seconds = self.began.elapsed().as_secs_f64();
        state.findings.list_in(&mut result);
        result.sort_breaches();
        result.settle_verdicts();
        state.output.results.targets.pop();
        state.output.results.targets.push(result);
        state.last_save = Instant::now();
        state.output.save()
    }
}

/// Whether a trial would run any case, or fail for the lack of a server.
pub(crate) fn has_work(run: &Run, campaign: &dyn Campaign, entrant: &Entrant) -> Result<bool, Error> {
    let known = super::known_failures(run, &entrant.target)?;
    let saved = saved_jobs(run, campaign, entrant, &known, &mut Tally::new(entrant.empty_result(), &[]))?;
    let mut jobs = saved.into_iter().map(|(job, _)| job).chain(campaign.feed(run, entrant)?.next()?);
    Ok(jobs.any(|job| entrant.is_required || !entrant.is_real() || job.suite.missing(&job.case).is_none()))
}

/// A run that ended without a verdict is reported as that, and says nothing of its known failure.
fn shows(outcome: &Outcome, known: &KnownCase) -> bool {
    matches!(outcome.ending, Ending::Harness(_) | Ending::Target(..) | Ending::Skipped(_))
        || outcome.ledger.violations.iter().any(|one| one.rule.id == known.rule && same_words(&one.shape, &known.shape))
}

/// The cases of known failures, those in the regression folder, and this target's own from earlier runs.
fn saved_jobs(
    run: &Run,
    campaign: &dyn Campaign,
    entrant: &Entrant,
    known: &[Known],
    tally: &mut Tally,
) -> Result<Vec<(Job, Option<KnownCase>)>, Error> {
    let mut found = vec![];
    if run.shard.is_none_or(|shard| shard.index == 1) {
        for Known { entry, suite, saved } in known {
            let must_show =
                KnownCase { rule: entry.rule.clone(), shape: entry.shape.clone(), case: entry.case.clone() };
            // Without replay, a case that passes once proves no fix.
            found.push((suite.clone(), saved.clone(), (!entrant.setting.real_time).then_some(must_show)));
        }
    }
    let earlier = run.out.as_ref().map(|out| (out.join("cases"), true));
    for (folder, own_only) in run.cases.clone().map(|folder| (folder, false)).into_iter().chain(earlier) {
        for (path, saved) in SavedCase::in_folder(&folder)? {
            let own = saved.target == entrant.target.name;
            if (own || !own_only)
                && campaign.includes(&saved.case)
                && !found.iter().any(|seen| seen.1.case == saved.case)
            {
                found.push((saved.checked_suite(&run.registry, &path)?, saved, None));
            }
        }
    }
    let mut jobs = vec![];
    for (suite, SavedCase { case, real_time, .. }, must_show) in found {
        if !campaign.includes(&case) || !entrant.target.plays(&case.suite, &case.role) {
            continue;
        }
        if entrant.host == HostKind::RealTime && !real_time {
            tally
                .leave_out(LeftOut { scenario: "saved cases".into(), reason: "they were made on virtual time".into() });
            continue;
        }
        if let Some(peer) = case.peer().filter(|_| entrant.companion_in(&case).is_none()) {
            tally.leave_out(LeftOut { scenario: "saved cases".into(), reason: format!("they need {peer} as well") });
            continue;
        }
        jobs.push((Job { order: jobs.len() as u64, suite, case, aims: vec![] }, must_show));
    }
    Ok(jobs)
}
