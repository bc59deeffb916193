//! Narrows a client's wrong keys down to the simplest jobs that show them, one cause at a time.
//!
//! A simpler job may be wrong for another reason than the job that it came from. So a narrowing stays clear of the
//! causes that are known, and a job that turns out not to have the cause that it led to is narrowed again.

use std::collections::{BTreeSet, VecDeque};

use lockstride_models::unique_keys::key::{Feature, Features, Flaw, Question};
use lockstride_models::unique_keys::{Abilities, Probe, Route};

use crate::generate;

/// The first that is wrong is taken, so the rest of a large batch would be wasted.
const CANDIDATES_IN_A_CALL: usize = 40;

#[derive(Clone)]
pub struct Asked {
    pub route: Route,
    pub probe: Probe,
}

impl Asked {
    fn features(&self) -> Features {
        Features::of(&Question { route: self.route, ..Question::of(&self.probe) })
    }
}

pub enum Step {
    Ask(Vec<Asked>),
    Narrowed(Box<Asked>, Flaw),
}

#[derive(Default)]
pub struct Diagnosis {
    /// A job that has all the features of one of these is taken to be wrong for that reason.
    causes: Vec<(Route, Flaw, Features)>,
    /// The flaws that some ordinary job was free of. Any other has one cause, whatever the job.
    sometimes_absent: BTreeSet<(Route, Flaw)>,
    /// The plainest last, since those explain the most.
    wrong: Vec<(Asked, Flaw, Features)>,
    narrowing: Option<Narrowing>,
}

struct Narrowing {
    origin: Asked,
    simplest: Asked,
    flaw: Flaw,
    candidates: VecDeque<Asked>,
}

impl Diagnosis {
    /// Takes the flaws of each job that got a verdict.
    pub fn learn(&mut self, judged: Vec<(Asked, Vec<Flaw>)>, abilities: &Abilities) {
        for (Asked { route, probe }, flaws) in &judged {
            let is_ordinary = || !probe.job.exclude_kind && matches!(probe.job.unique(probe.now), Ok(Some(_)));
            for flaw in [Flaw::Key, Flaw::Mask, Flaw::Refused] {
                let is_absent = !flaws.contains(&flaw) && !flaws.contains(&Flaw::Refused);
                if is_absent && !self.sometimes_absent.contains(&(*route, flaw)) && is_ordinary() {
                    self.sometimes_absent.insert((*route, flaw));
                }
            }
        }
        let Some(narrowing) = self.narrowing.take() else {
            for (asked, flaws) in judged {
                self.wrong.extend(flaws.into_iter().map(|flaw| (asked.clone(), flaw, asked.features())));
            }
            return self.wrong.sort_by_key(|(_, _, features)| std::cmp::Reverse(features.0.len()));
        };
        let flaw = narrowing.flaw;
        match judged.into_iter().find(|(_, flaws)| flaws.contains(&flaw)) {
            // A fault that shows without an insert is narrowed, and named, without one.
            Some((computed, _)) if computed.route != narrowing.simplest.route => {
                self.causes.push((Route::Insert, flaw, narrowing.simplest.features()));
                self.wrong.extend([narrowing.origin, computed].map(|asked| (asked.clone(), flaw, asked.features())));
            }
            Some((simpler, _)) => self.narrow(narrowing.origin, simpler, flaw, abilities),
            None => self.narrowing = Some(narrowing),
        }
    }

    fn is_explained(&self, route: Route, flaw: Flaw, features: &Features) -> bool {
        let is_everywhere =
            !matches!(flaw, Flaw::Accepted | Flaw::Unique) && !self.sometimes_absent.contains(&(route, flaw));
        let mut causes = self.causes.iter().filter(|cause| cause.0 <= route && cause.1 == flaw);
        causes.any(|(shown_by, _, cause)| is_everywhere && *shown_by == route || cause.0.is_subset(&features.0))
    }

    fn narrow(&mut self, origin: Asked, simplest: Asked, flaw: Flaw, abilities: &Abilities) {
        let Asked { route, probe } = &simplest;
        let job = abilities.fit(Route::Key, &probe.job).filter(|_| *route == Route::Insert);
        let computed = job.map(|job| Asked { route: Route::Key, probe: Probe { job, now: probe.now } });
        let simpler =
            generate::simpler(probe, *route, abilities).into_iter().map(|probe| Asked { route: *route, probe });
        let unexplained = simpler.filter(|asked| !self.is_explained(*route, flaw, &asked.features()));
        self.narrowing =
            Some(Narrowing { candidates: computed.into_iter().chain(unexplained).collect(), origin, simplest, flaw });
    }

    /// Nothing if every wrong key is explained.
    pub fn next(&mut self, abilities: &Abilities) -> Option<Step> {
        while self.narrowing.is_none() {
            let (asked, flaw, features) = self.wrong.pop()?;
            if !self.is_explained(asked.route, flaw, &features) {
                self.narrow(asked.clone(), asked, flaw, abilities);
            }
        }
        if let Some(Narrowing { origin, simplest, flaw, .. }) = self.narrowing.take_if(|it| it.candidates.is_empty()) {
            let mut cause = simplest.features();
            // A job needs some option to have a key, and `by_args` is the one that stays when any would do.
            if cause.0.len() > 1 {
                cause.0.remove(&Feature::Args);
            }
            self.causes.push((simplest.route, flaw, cause));
            self.wrong.push((origin.clone(), flaw, origin.features()));
            return Some(Step::Narrowed(Box::new(simplest), flaw));
        }
        let candidates = &mut self.narrowing.as_mut()?.candidates;
        let computed = candidates.iter().take(CANDIDATES_IN_A_CALL).take_while(|asked| asked.route == Route::Key);
        Some(Step::Ask(candidates.drain(..computed.count().max(1)).collect()))
    }
}
