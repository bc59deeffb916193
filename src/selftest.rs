//! Shows that the rules accuse the right ones: each planted fault by its own rule, and no lawful variant.

use lockstride_engine::scenario::Scenario;
use lockstride_engine::{Ending, EventQueueHost, Mutant, Setting, Subject, Suite, Variant, interrupt};
use lockstride_models::{Level, Rule};

use crate::each::each;
use crate::runner::Scripted;
use crate::{Error, Run};

const SEEDS: u64 = 20;
/// The other variants are the same with every seed, and get one.
const SEEDS_OF_MIXED_VARIANT: u64 = 3;

pub struct Selftest {
    /// One for each rule of each mutant.
    pub catches: Vec<Catch>,
    /// MUST rules that no mutant is written to break.
    pub unguarded: Vec<&'static Rule>,
    /// How many runs the variants have had.
    pub lawful_runs: usize,
    pub accusations: Vec<Accusation>,
}

pub struct Catch {
    pub mutant: &'static str,
    pub rule: &'static Rule,
    /// The scenario and seed in which the rule caught the mutant; none if it was missed.
    pub caught_in: Option<(String, u64)>,
}

/// A run in which a lawful variant did not conform.
#[derive(Debug)]
pub struct Accusation {
    pub variant: Variant,
    pub scenario: String,
    pub seed: u64,
    /// The MUST rule and its shape, or why the run had no verdict.
    pub charge: String,
}

impl Selftest {
    pub fn passed(&self) -> bool {
        self.unguarded.is_empty()
            && self.accusations.is_empty()
            && self.catches.iter().all(|catch| catch.caught_in.is_some())
    }
}

impl Run {
    /// Takes every mutant of the chosen suites through the scenarios until its rules catch it, and each variant
    /// through them all. Targets play no part.
    pub fn selftest(&self) -> Result<Selftest, Error> {
        let scripted = Scripted::new(self)?;
        let chosen = |suite: &str| scripted.scenarios.iter().any(|(_, scenario)| scenario.suite == suite);
        let mutants: Vec<_> = self.registry.mutants().filter(|(suite, _)| chosen(suite.name())).collect();
        let duties =
            mutants.iter().flat_map(|(suite, mutant)| mutant.rules.iter().map(move |rule| (suite, mutant, rule)));
        let catches = each(self.jobs, duties.collect(), |_, (suite, mutant, rule)| {
            let scenarios = scripted.scenarios.iter().map(|(_, scenario)| &**scenario);
            let fitting = scenarios.filter(|scenario| scenario.suite == suite.name() && scenario.role == rule.role);
            self.hunt(&***suite, mutant, rule, fitting.collect())
        })?;
        let seeds = |variant| self.seeds.unwrap_or(if variant == Variant::Mixed { SEEDS_OF_MIXED_VARIANT } else { 1 });
        let draws = Variant::ALL.into_iter().flat_map(|variant| (0..seeds(variant)).map(move |nth| (variant, nth)));
        let runs = draws.flat_map(|draw| scripted.scenarios.iter().enumerate().map(move |chosen| (draw, chosen)));
        let verdicts = each(self.jobs, runs.collect(), |_, ((variant, nth), (place, (suite, scenario)))| {
            // A seed for each scenario, so that the mixed variant is another one every time.
            let offset = nth.wrapping_mul(scripted.scenarios.len() as u64).wrapping_add(place as u64);
            accuse(&**suite, scenario, variant, self.seed.wrapping_add(offset))
        })?;
        let (lawful_runs, accusations) = (verdicts.len(), verdicts.into_iter().flatten().collect());
        let guarded = |rule: &Rule| catches.iter().any(|catch| catch.rule == rule);
        let musts = self.registry.rules().filter(|rule| rule.level == Level::Must && chosen(rule.suite));
        Ok(Selftest { unguarded: musts.filter(|rule| !guarded(rule)).collect(), catches, lawful_runs, accusations })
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
                go_on()?;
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

fn go_on() -> Result<(), Error> {
    if interrupt::requested() { Err(Error::Harness("the self-test was stopped".into())) } else { Ok(()) }
}

fn accuse(suite: &dyn Suite, scenario: &Scenario, variant: Variant, seed: u64) -> Result<Option<Accusation>, Error> {
    let (case, setting) =
        (scenario.case(suite, seed, false)?, Setting { variant: Some(variant), ..Setting::default() });
    let outcome = suite.run(&case, &Subject::Reference, &setting, &mut EventQueueHost);
    go_on()?;
    let broken = outcome.ledger.violations.iter().find(|violation| violation.rule.level == Level::Must);
    let charge = match (broken, outcome.ending) {
        (Some(violation), _) => format!("{}, {}", violation.rule.id, violation.shape),
        (None, Ending::Harness(why) | Ending::Target(_, why)) => why,
        _ => return Ok(None),
    };
    Ok(Some(Accusation { variant, scenario: scenario.name.clone(), seed, charge }))
}
