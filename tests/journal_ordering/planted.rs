//! The reference is accused of nothing, and a mutant only of what its fault really does.

use std::collections::{BTreeMap, BTreeSet};

use lockstride::engine::scenario::Scenario;
use lockstride::engine::{EventQueueHost, Setting, Subject, Suite};
use lockstride_scenarios::journal_ordering::JournalOrdering;

use crate::{broken, scenarios};

/// The other rules that a mutant's journal, or what it forwards, really breaks.
const CONSEQUENCES: [(&str, &str); 12] = [
    ("aligns-fields", "JO-5 JO-9"),
    ("dedupes-by-egress-seq", "JO-19"),
    ("drops-on-closed-publication", "JO-16"),
    ("drops-on-full-ring", "JO-12 JO-6 JO-7"),
    ("halts-on-egress-jump", "JO-24"),
    ("halts-on-repeat", "JO-24"),
    ("journals-before-commit", "JO-12 JO-6"),
    ("only-leader-journals", "JO-7"),
    ("restart-resets-trade-id", "JO-12"),
    ("status-from-zero", "JO-8"),
    ("terminals-after-halt", "JO-19"),
    ("trade-id-per-market", "JO-16"),
];

fn broken_by(subject: &Subject, scenario: &Scenario, seed: u64) -> BTreeSet<&'static str> {
    let case = scenario.case(&JournalOrdering, seed, false).unwrap();
    broken(&JournalOrdering.run(&case, subject, &Setting::default(), &mut EventQueueHost))
}

#[test]
fn the_reference_keeps_every_rule_in_the_search_files() {
    for scenario in Scenario::search_spaces(&JournalOrdering).unwrap() {
        for seed in 1..=50 {
            assert_eq!(broken_by(&Subject::Reference, &scenario, seed), [].into(), "{}, seed {seed}", scenario.name);
        }
    }
}

#[test]
fn a_fault_is_not_blamed_on_unrelated_rules() {
    let scenarios = scenarios();
    let mut others = BTreeMap::new();
    for mutant in JournalOrdering.mutants() {
        let fitting = scenarios.iter().filter(|scenario| scenario.role == mutant.rules[0].role);
        let mut rules: BTreeSet<_> = fitting.flat_map(|one| broken_by(&Subject::Mutant(mutant.name), one, 1)).collect();
        rules.retain(|id| mutant.rules.iter().all(|rule| rule.id != *id));
        others.extend((!rules.is_empty()).then(|| (mutant.name, Vec::from_iter(rules).join(" "))));
    }
    assert_eq!(others, CONSEQUENCES.map(|(mutant, rules)| (mutant, rules.to_string())).into());
}
