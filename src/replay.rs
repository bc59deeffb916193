//! Runs one saved case again.

use std::path::Path;
use std::sync::{Arc, Mutex};

use lockstride_engine::{Case, Outcome, Suite};
use lockstride_models::Line;
use lockstride_reports::Results;

use crate::run::Choice;
use crate::runner::{self, Campaign, Entrant, Feed, Job};
use crate::saved_case::SavedCase;
use crate::{Error, Run, Target};

pub struct Replayed {
    pub results: Results,
    pub timeline: Vec<Line>,
    /// The rule and shape that the case was saved for.
    pub saved_for: Option<(String, String)>,
    /// Whether the history is the one that was saved; nothing for another target or version, or in real time.
    pub same_history: Option<bool>,
    /// What the case was saved on, such as `full sandbox`, if this run had another host.
    pub other_host: Option<String>,
}

impl Run {
    /// Runs the case in the file at `path` on this run's targets. With none named it takes the target that the case
    /// was saved from, if that is one of Lockstride's own, at its pinned version and built already: a file can make us
    /// neither run someone else's program nor start a build.
    pub fn replay(&self, path: impl AsRef<Path>) -> Result<Replayed, Error> {
        let path = path.as_ref();
        let saved = SavedCase::read(path)?;
        let suite = saved.checked_suite(&self.registry, path)?;
        let real_time = self.real_time || saved.real_time;
        let mut run = Run { real_time, jobs: Some(1), replayed: Some(path.into()), ..self.clone() };
        if !run.choice.is_by_name() {
            let same =
                |own: &Target| own.name == saved.target && (own.file().is_none() || own.version == saved.version);
            let own = Target::all(&run.registry).into_iter().find(same);
            let part = format!("the case was saved from {} {}", saved.target, saved.version);
            run.choice = Choice::Named(vec![unasked(own, &part, "--target")?]);
            (run.bundled_known, run.insists) = (false, true);
        }
        if let Some(peer) = saved.case.peer().filter(|_| run.partners.is_empty()) {
            let own = Target::bundled().find(|own| runner::peer_name(own) == peer);
            run.partners.push(unasked(own, &format!("{peer} takes part in the case"), "--against")?);
        }
        let single = Single { suite, case: &saved.case, outcome: Mutex::default() };
        let results = runner::conduct(&run, &single)?;
        let outcome = single.outcome.into_inner().ok().flatten();
        let comparable = results.targets.last().is_some_and(|target| {
            (&target.name, &target.version, &target.host) == (&saved.target, &saved.version, &saved.host)
        });
        let other_host = results.targets.last().filter(|target| target.host != saved.host).map(|_| saved.host.clone());
        Ok(Replayed {
            results,
            other_host,
            timeline: outcome.iter().flat_map(|outcome| outcome.history.lines()).collect(),
            same_history: outcome.filter(|_| comparable && !run.real_time).map(|outcome| outcome.hash == saved.hash.0),
            saved_for: saved.rule.zip(saved.shape),
        })
    }
}

/// The name of a target that only the file asks for, if it may run. `part` says what it has to do with the case.
fn unasked(own: Option<Target>, part: &str, option: &str) -> Result<String, Error> {
    match own {
        Some(own) if !own.needs_build() => Ok(own.name),
        Some(own) => Err(Error::Input(format!("{part}. It is not built here: name it with {option} {}", own.name))),
        None => Err(Error::Input(format!("{part}: name it with {option}"))),
    }
}

struct Single<'a> {
    suite: Arc<dyn Suite>,
    case: &'a Case,
    outcome: Mutex<Option<Outcome>>,
}

impl Campaign for Single<'_> {
    fn describe(&self) -> String {
        format!("replay {}", self.case.scenario)
    }

    fn suites(&self, target: &Target) -> Vec<Arc<dyn Suite>> {
        target.plays(&self.case.suite, &self.case.role).then(|| self.suite.clone()).into_iter().collect()
    }

    fn includes(&self, _: &Case) -> bool {
        false
    }

    fn pairs(&self, _: &Run, _: &Target, other: &Target) -> Result<bool, Error> {
        Ok(self.case.peer().is_some() && other.plays(&self.case.suite, &self.case.role))
    }

    fn shrinks(&self) -> bool {
        false
    }

    fn feed<'a>(&'a self, _: &'a Run, entrant: &'a Entrant) -> Result<Box<dyn Feed + 'a>, Error> {
        let peer = entrant.companions.first().map(|companion| companion.peer.name.as_str());
        let case = peer.into_iter().fold(self.case.clone(), Case::with_peer);
        let job = Job { order: 0, suite: self.suite.clone(), case, aims: vec![] };
        Ok(Box::new(Once { job: Mutex::new(Some(job)), outcome: &self.outcome }))
    }
}

struct Once<'a> {
    job: Mutex<Option<Job>>,
    outcome: &'a Mutex<Option<Outcome>>,
}

impl Feed for Once<'_> {
    fn next(&self) -> Result<Option<Job>, Error> {
        Ok(self.job.lock().ok().and_then(|mut job| job.take()))
    }

    fn learn(&self, _: &Job, outcome: &Outcome) -> Result<(), Error> {
        self.outcome.lock().into_iter().for_each(|mut kept| *kept = Some(outcome.clone()));
        Ok(())
    }

    fn share_done(&self) -> f64 {
        1.0
    }
}
