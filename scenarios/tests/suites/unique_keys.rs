//! What the unique-keys suite says of each planted fault, beyond catching it.

use std::collections::BTreeSet;

use lockstride_engine::scenario::Scenario;
use lockstride_engine::{Case, Ending, EventQueueHost, Outcome, Setting, Subject, Suite};
use lockstride_models::unique_keys::{Job, KeyAnswer, Moment};
use lockstride_river::{Hasher, in_process};
use lockstride_scenarios::unique_keys::UniqueKeys;

fn cases() -> Vec<Case> {
    let draw = |scenario: &Scenario| scenario.case(&UniqueKeys, 1, false).unwrap();
    let mut cases: Vec<_> = Scenario::bundled(&UniqueKeys).unwrap().iter().map(draw).collect();
    let counts = cases.iter_mut().flat_map(|case| &mut case.steps).filter_map(|step| step.fields.get_mut("count"));
    counts.filter(|count| count.as_u64() > Some(1000)).for_each(|count| *count = 1500.into());
    cases
}

fn case(name: &str) -> Case {
    cases().into_iter().find(|case| case.scenario == name).unwrap()
}

fn run(case: &Case, mutant: &'static str) -> Outcome {
    let outcome = UniqueKeys.run(case, &Subject::Mutant(mutant), &Setting::default(), &mut EventQueueHost);
    assert_eq!(outcome.ending, Ending::Finished, "{mutant} in {}", case.scenario);
    outcome
}

/// A fault must not be blamed on every rule that its jobs touch, so each mutant's whole list is kept in view.
#[test]
fn each_fault_breaks_few_rules() {
    let (cases, mut table) = (cases(), String::new());
    for mutant in UniqueKeys.mutants() {
        let is_about_keys = mutant.rules[0].id[3..].parse::<u32>().unwrap() <= 15;
        let fits = |case: &&Case| match is_about_keys {
            true => {
                ["generated-keys", "inserted-periods", "plain-jobs", "duplicates"].contains(&case.scenario.as_str())
            }
            false => !case.scenario.starts_with("generated") && !case.scenario.starts_with("cut-each"),
        };
        let violations = cases.iter().filter(fits).flat_map(|case| run(case, mutant.name).ledger.violations);
        let shapes: BTreeSet<_> = violations.map(|seen| format!("  {} {}\n", seen.rule.id, seen.shape)).collect();
        table += &format!("{}\n{}", mutant.name, String::from_iter(shapes));
    }
    insta::assert_snapshot!(table);
}

#[test]
fn a_wrong_key_is_narrowed_to_one_step_that_names_the_job() {
    let (case, mut text) = (case("generated-keys"), String::new());
    for mutant in ["sorts-by-utf16", "first-parent-only", "shared-type-once", "sorts-paths-by-name", "counts-from-1970"]
    {
        let outcome = run(&case, mutant);
        let violation = &outcome.ledger.violations[0];
        let narrowed = UniqueKeys.pinpoint(&case, &outcome, violation).unwrap();
        let again = run(&narrowed, mutant);
        assert_eq!(again.ledger.violations[0].breach.expected, violation.breach.expected);
        text += &format!(
            "{mutant}\n{}\n  {}\n  {}\n",
            narrowed.steps[0], violation.breach.expected, violation.breach.observed
        );
    }
    insta::assert_snapshot!(text);
}

/// Each of its faults is on the way from some other's job to the simplest job.
struct FiveFaults;

impl Hasher for FiveFaults {
    fn key(&self, job: &Job, now: Moment) -> Result<KeyAnswer, String> {
        let mut job = job.clone();
        if job.by_state.as_ref().is_some_and(Vec::is_empty) {
            return Err("no states".into());
        }
        job.by_queue |= !job.has_options();
        job.queue = None;
        job.scheduled_at = None;
        job.args = job.args.map(|args| args.replace("1.0", "1"));
        let unique = job.unique(now).map_err(|refusal| refusal.to_string())?;
        let (key, mask) = unique.map(|unique| (unique.key(), unique.mask)).unzip();
        Ok(KeyAnswer { key, mask, preimage: None })
    }
}

#[test]
fn no_fault_in_a_users_key_function_hides_another() {
    let outcome = in_process(FiveFaults).play(&UniqueKeys, &case("generated-keys"), &Setting::default());
    let broken: BTreeSet<_> = outcome.ledger.violations.iter().map(|seen| (seen.rule.id, &seen.shape[..])).collect();
    let expected = [
        ("UK-1", "wrong key for `by_queue`"),
        ("UK-3", "a key or states for a job with no unique option"),
        ("UK-5", "wrong key for a number with a sign, fraction or exponent"),
        ("UK-12", "wrong key for a period with `scheduled_at`"),
        ("UK-14", "refuses an empty `by_state`"),
    ];
    assert_eq!(broken, expected.into());
}
