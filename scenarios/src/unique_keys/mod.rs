//! The `unique-keys` suite: River's producers on one table.

use include_dir::{Dir, include_dir};
use lockstride_engine::describe::Vocabulary;
use lockstride_engine::{Case, Host, Mistake, Mutant, Outcome, Setting, Subject, Suite};
use lockstride_models::unique_keys::RULES;
use lockstride_models::{Ledger, Rule, Violation};
use lockstride_river::{Director, ProducerMutant, SimulatedStage};

static FILES: Dir = include_dir!("$CARGO_MANIFEST_DIR/unique-keys");

type Simulated = Director<SimulatedStage>;

pub struct UniqueKeys;

impl Suite for UniqueKeys {
    fn name(&self) -> &'static str {
        "unique-keys"
    }

    fn rules(&self) -> &'static [&'static Rule] {
        RULES
    }

    fn mutants(&self) -> Vec<Mutant> {
        ProducerMutant::all()
    }

    fn files(&self) -> &'static Dir<'static> {
        &FILES
    }

    fn check(&self, case: &Case) -> Result<(), Mistake> {
        lockstride_engine::check::<Simulated>(case)
    }

    fn run(&self, case: &Case, subject: &Subject, setting: &Setting, host: &mut dyn Host) -> Outcome {
        match subject {
            // A user's own code is a real target with no programs.
            Subject::Real(programs) if !programs.is_empty() => {
                lockstride_engine::simulate::<Director<lockstride_river::real::RealStage>>(case, subject, setting, host)
            }
            _ => lockstride_engine::simulate::<Simulated>(case, subject, setting, host),
        }
    }

    fn pinpoint(&self, case: &Case, outcome: &Outcome, violation: &Violation) -> Option<Case> {
        lockstride_river::narrowed_case(case, &outcome.history.detail(violation.event))
    }

    fn judge(&self, case: &Case, history: &str) -> Result<Ledger, String> {
        lockstride_engine::judge::<Director<lockstride_river::real::RealStage>>(case, history)
    }

    fn vocabularies(&self) -> Vec<Vocabulary> {
        vec![Vocabulary::of::<Simulated>()]
    }
}
