//! The campaign of `run`: each chosen scenario with each seed.

use std::path::Path;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use lockstride_engine::scenario::Scenario;
use lockstride_engine::source::{Source, unknown};
use lockstride_engine::{Case, Suite};
use lockstride_reports::{LeftOut, Shard};

use super::{Campaign, Companion, Entrant, Feed, Job};
use crate::{Error, Run, Target};

const SEEDS_FOR_REAL_PROGRAMS: u64 = 1;
const SEEDS_FOR_SIMULATED: u64 = 10;

pub(crate) type Chosen = (Arc<dyn Suite>, Arc<Scenario>);

#[derive(Clone)]
pub(crate) struct Scripted {
    pub scenarios: Vec<Chosen>,
    /// Whether the user picked scenarios, and not whole suites.
    pub named: bool,
    pub seeds: Option<u64>,
}

impl Scripted {
    pub fn new(run: &Run) -> Result<Scripted, Error> {
        Scripted::choosing(run, Scenario::bundled)
    }

    /// What `run` selects of the scenarios that `offered` gives for each suite, with the files that it names.
    pub fn choosing<E: Into<Error>>(
        run: &Run,
        offered: impl Fn(&dyn Suite) -> Result<Vec<Scenario>, E>,
    ) -> Result<Scripted, Error> {
        let named = run.suites.iter().map(|name| Ok(run.registry.suite(name)?.name()));
        let named = named.collect::<Result<Vec<_>, Error>>()?;
        let mut suites = run.registry.suites().to_vec();
        suites.retain(|suite| named.is_empty() || named.contains(&suite.name()));
        let mut bundled = vec![];
        for suite in &suites {
            let scenarios = offered(&**suite).map_err(Into::into)?;
            bundled.extend(scenarios.into_iter().map(|scenario| (suite.clone(), Arc::new(scenario))));
        }
        let mut scenarios = if run.scenarios.is_empty() { bundled.clone() } else { vec![] };
        for (place, wanted) in run.scenarios.iter().enumerate() {
            if run.scenarios[..place].contains(wanted) {
                continue;
            }
            let before = scenarios.len();
            scenarios.extend(bundled.iter().filter(|(_, scenario)| scenario.name == *wanted).cloned());
            if scenarios.len() > before {
                continue;
            }
            if !wanted.ends_with(".toml") && !Path::new(wanted).exists() {
                let known = bundled.iter().map(|(_, scenario)| &scenario.name);
                return Err(Error::Input(unknown("scenario", wanted, known)));
            }
            let suites: Vec<_> = suites.iter().map(|suite| &**suite).collect();
            let scenario = Scenario::load(Source::read(wanted.as_ref())?, &suites)?;
            scenarios.push((run.registry.suite(scenario.suite)?.clone(), Arc::new(scenario)));
        }
        Ok(Scripted { scenarios, named: !run.scenarios.is_empty(), seeds: run.seeds })
    }

    pub fn for_target<'a>(&'a self, target: &Target) -> impl Iterator<Item = &'a Chosen> {
        self.scenarios.iter().filter(|(_, scenario)| target.plays(scenario.suite, scenario.role))
    }

    /// Those that `entrant` can run, and the others.
    pub fn for_entrant(&self, entrant: &Entrant) -> (Vec<&Chosen>, Vec<LeftOut>) {
        let (mut scenarios, mut left_out) = (vec![], vec![]);
        for chosen @ (_, scenario) in self.for_target(&entrant.target) {
            match self.reason_to_leave_out(scenario, entrant.is_real(), entrant.setting.real_time) {
                Some(reason) => left_out.push(LeftOut { scenario: scenario.name.clone(), reason }),
                None => scenarios.push(chosen),
            }
        }
        (scenarios, left_out)
    }

    /// The suites and, if the user picked them, the scenarios.
    pub fn names(&self) -> String {
        let mut suites: Vec<_> = self.scenarios.iter().map(|(suite, _)| suite.name()).collect();
        suites.dedup();
        let scenarios = self.scenarios.iter().filter(|_| self.named).map(|(_, scenario)| scenario.name.as_str());
        suites.into_iter().chain(scenarios).collect::<Vec<_>>().join(" ")
    }

    /// Why a real program does not run `scenario`, if it does not.
    pub fn reason_to_leave_out(&self, scenario: &Scenario, real: bool, real_time: bool) -> Option<String> {
        let too_slow = scenario.file.not_in_real_time.as_ref().filter(|_| real_time);
        let simulated_only = scenario.file.simulated_only.clone().filter(|_| real && !self.named);
        too_slow.map(|reason| format!("not in real time: {reason}")).or(simulated_only)
    }
}

impl Campaign for Scripted {
    fn describe(&self) -> String {
        let seeds = self.seeds.map(|seeds| format!(" with {seeds} seeds")).unwrap_or_default();
        format!("run {}{seeds}", self.names())
    }

    fn suites(&self, target: &Target) -> Vec<Arc<dyn Suite>> {
        let mut suites: Vec<_> = self.for_target(target).map(|(suite, _)| suite.clone()).collect();
        suites.dedup_by_key(|suite| suite.name());
        suites
    }

    fn takes_recordings(&self) -> bool {
        !self.named
    }

    fn includes(&self, case: &Case) -> bool {
        let from =
            |scenario: &Scenario| scenario.suite == case.suite && (!self.named || scenario.name == case.scenario);
        self.scenarios.iter().any(|(_, scenario)| from(scenario))
    }

    fn pairs(&self, run: &Run, target: &Target, other: &Target) -> Result<bool, Error> {
        for chosen in self.for_target(target).filter(|(_, scenario)| other.plays(scenario.suite, scenario.role)) {
            if takes_peer(run, chosen)? {
                return Ok(true);
            }
        }
        Ok(false)
    }

    fn feed<'a>(&'a self, run: &'a Run, entrant: &'a Entrant) -> Result<Box<dyn Feed + 'a>, Error> {
        let (alone, left_out) = self.for_entrant(entrant);
        let mut scenarios: Vec<_> = alone.iter().map(|chosen| (*chosen, None)).collect();
        for Companion { target, peer } in &entrant.companions {
            for chosen @ (_, scenario) in alone.iter().copied() {
                if target.plays(scenario.suite, scenario.role) && takes_peer(run, chosen)? {
                    scenarios.push((chosen, Some(peer.name.as_str())));
                }
            }
        }
        let seeds = self.seeds.unwrap_or(if entrant.is_real() { SEEDS_FOR_REAL_PROGRAMS } else { SEEDS_FOR_SIMULATED });
        let total = seeds.saturating_mul(scenarios.len() as u64);
        let shard = run.shard.unwrap_or(Shard::WHOLE);
        let next = AtomicU64::new(u64::from(shard.index) - 1);
        let (first_seed, stride, real_time) = (run.seed, shard.count.into(), entrant.setting.real_time);
        Ok(Box::new(Seeds { scenarios, left_out, first_seed, real_time, total, stride, next }))
    }
}

fn takes_peer(run: &Run, (suite, scenario): &Chosen) -> Result<bool, Error> {
    Ok(suite.takes_peer(&scenario.case(&**suite, run.seed, false)?))
}

/// Every scenario with the first seed, then with the second, and so on.
struct Seeds<'a> {
    /// Each with the name of its peer, if it has one.
    scenarios: Vec<(&'a Chosen, Option<&'a str>)>,
    left_out: Vec<LeftOut>,
    first_seed: u64,
    real_time: bool,
    total: u64,
    stride: u64,
    next: AtomicU64,
}

impl Feed for Seeds<'_> {
    fn next(&self) -> Result<Option<Job>, Error> {
        let order = self.next.fetch_add(self.stride, Ordering::Relaxed);
        if order >= self.total {
            return Ok(None);
        }
        let count = self.scenarios.len() as u64;
        let ((suite, scenario), peer) = self.scenarios[(order % count) as usize];
        let case = scenario.case(&**suite, self.first_seed.wrapping_add(order / count), self.real_time)?;
        let case = peer.into_iter().fold(case, Case::with_peer);
        Ok(Some(Job { order, suite: suite.clone(), case, aims: scenario.file.rules.clone() }))
    }

    fn share_done(&self) -> f64 {
        (self.next.load(Ordering::Relaxed) as f64 / self.total.max(1) as f64).min(1.0)
    }

    fn left_out(&self) -> Vec<LeftOut> {
        self.left_out.clone()
    }
}
