//! Shows that the rules can fail: each planted fault must be caught by its own.

use std::sync::{Mutex, PoisonError};

use lockstride_engine::scenario::Scenario;
use lockstride_engine::{Ending, EventQueueHost, Mutant, Setting, Subject, Suite, interrupt};
use lockstride_models::{Level, Rule};

use crate::runner::{Scripted, side_by_side};
use crate::{Error, Run};

const SEEDS: u64 = 20;

pub struct Selftest {
    /// One for each rule of each mutant.
    pub catches: Vec<Catch>,
    /// MUST rules that no mutant is written to break.
    pub unguarded: Vec<&'static Rule>,
}

pub struct Catch {
    pub mutant: &'static str,
    pub rule: &'static Rule,
    /// The scenario and seed in which the rule caught the mutant; none if it was missed.
    pub caught_in: Option<(String, u64)>,
}

impl Selftest {
    pub fn passed(&self) -> bool {
        self.unguarded.is_empty() && self.catches.iter().all(|catch| catch.caught_in.is_some())
    }
}

impl Run {
    /// Takes every mutant of the chosen suites through the scenarios until its rules catch it. Targets play no part.
    pub fn selftest(&self) -> Result<Selftest, Error> {
        let scripted = Scripted::new(self)?;
        let chosen = |suite: &str| scripted.scenarios.iter().any(|(_, scenario)| scenario.suite == suite);
        let mutants: Vec<_> = self.registry.mutants().filter(|(suite, _)| chosen(suite.name())).collect();
        let duties =
            mutants.iter().flat_map(|(suite, mutant)| mutant.rules.iter().map(move |rule| (suite, mutant, rule)));
        let (duties, done) = (Mutex::new(duties.enumerate()), Mutex::new(vec![]));
        side_by_side(self.jobs, |_| {
            while let Some((place, (suite, mutant, rule))) = duties.lock().ok().and_then(|mut duties| duties.next()) {
                let scenarios = scripted.scenarios.iter().map(|(_, scenario)| &**scenario);
                let fitting = scenarios.filter(|scenario| scenario.suite == suite.name() && scenario.role == rule.role);
                let catch = self.hunt(&***suite, mutant, rule, fitting.collect());
                done.lock().unwrap_or_else(PoisonError::into_inner).push((place, catch));
            }
        });
        let mut done = done.into_inner().unwrap_or_default();
        done.sort_by_key(|(place, _)| *place);
        let catches = done.into_iter().map(|(_, catch)| catch).collect::<Result<Vec<_>, _>>()?;
        let guarded = |rule: &Rule| catches.iter().any(|catch| catch.rule == rule);
        let musts = self.registry.rules().filter(|rule| rule.level == Level::Must && chosen(rule.suite));
        Ok(Selftest { unguarded: musts.filter(|rule| !guarded(rule)).collect(), catches })
    }

    fn hunt(
        &self,
        suite: &dyn Suite,
        mutant: &Mutant,
        rule: &'static Rule,
        mut scenarios: Vec<&Scenario>,
    ) -> Result<Catch, Error> {
        scenarios.sort_by_key(|scenario| !scenario.file.rules.iter().any(|aim| aim == rule.id));
        for seed in (0..self.seeds.unwrap_or(SEEDS)).map(|offset| self.seed.wrapping_add(offset)) {
            for scenario in &scenarios {
                let case = scenario.case(suite, seed, false)?;
                let run = |subject| suite.run(&case, &subject, &Setting::default(), &mut EventQueueHost);
                let outcome = run(Subject::Mutant(mutant.name));
                if interrupt::requested() {
                    return Err(Error::Harness("the self-test was stopped".into()));
                }
                // A breach that the reference shares says nothing of the planted fault.
                let mut breaches = outcome.ledger.violations.iter().filter(|violation| violation.rule == rule);
                if !matches!(outcome.ending, Ending::Harness(_))
                    && breaches.any(|breach| run(Subject::Reference).ledger.violation(rule.id, &breach.shape).is_none())
                {
                    return Ok(Catch { mutant: mutant.name, rule, caught_in: Some((scenario.name.clone(), seed)) });
                }
            }
        }
        Ok(Catch { mutant: mutant.name, rule, caught_in: None })
    }
}
