//! The `unique-keys` suite: River's producers on one table.

use std::path::Path;

use include_dir::{Dir, include_dir};
use lockstride_engine::describe::{AdapterProtocol, Vocabulary};
use lockstride_engine::source::Diagnostic;
use lockstride_engine::{Case, ForeignTarget, Host, Mistake, Mutant, Outcome, Setting, Subject, Suite};
use lockstride_models::unique_keys::{RULES, Topology};
use lockstride_models::{Ledger, Rule, Violation};
use lockstride_river::{Director, ProducerMutant, SimulatedStage, real};

static FILES: Dir = include_dir!("$CARGO_MANIFEST_DIR/unique-keys");

type Simulated = Director<SimulatedStage>;
type Real = Director<real::RealStage>;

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
                let outcome = lockstride_engine::simulate::<Real>(case, subject, setting, host);
                real::excuse(outcome, programs)
            }
            _ => lockstride_engine::simulate::<Simulated>(case, subject, setting, host),
        }
    }

    fn pinpoint(&self, case: &Case, outcome: &Outcome, violation: &Violation) -> Option<Case> {
        lockstride_river::narrowed_case(case, &outcome.history.detail(violation.event))
    }

    fn judge(&self, case: &Case, history: &str) -> Result<Ledger, String> {
        lockstride_engine::judge::<Real>(case, history)
    }

    fn missing(&self, case: &Case) -> Option<String> {
        topology(case).database.then(real::missing_for_database)?
    }

    fn notices(&self) -> Vec<String> {
        real::database_notice().into_iter().collect()
    }

    fn takes_peer(&self, case: &Case) -> bool {
        matches!(topology(case), Topology { database: true, clients: 2.., .. })
    }

    fn foreign_target(&self, path: &Path) -> Option<Result<ForeignTarget, Diagnostic>> {
        path.extension()
            .filter(|ending| ending.eq_ignore_ascii_case("json"))
            .map(|_| real::read_descriptor(path, self.name()))
    }

    fn adapter_protocol(&self) -> Option<AdapterProtocol> {
        Some(real::adapter_protocol())
    }

    fn vocabularies(&self) -> Vec<Vocabulary> {
        vec![Vocabulary::of::<Simulated>()]
    }
}

/// Of a case that has been checked.
fn topology(case: &Case) -> Topology {
    serde_json::from_value(case.topology.clone().into()).unwrap_or_default()
}
