//! What the runner sees of the suite.

use lockstride::engine::include_dir::{self, Dir, include_dir};
use lockstride::engine::{self, Case, Host, Mistake, Mutant, Outcome, Setting, Subject, Suite};
use lockstride::models::Rule;

use crate::model::RULES;
use crate::reference::Bug;
use crate::world::Counter;

pub struct Tally;

impl Suite for Tally {
    fn name(&self) -> &'static str {
        "tally"
    }

    fn rules(&self) -> &'static [&'static Rule] {
        RULES
    }

    fn check(&self, case: &Case) -> Result<(), Mistake> {
        engine::check::<Counter>(case)
    }

    fn run(&self, case: &Case, subject: &Subject, setting: &Setting, host: &mut dyn Host) -> Outcome {
        engine::simulate::<Counter>(case, subject, setting, host)
    }

    fn files(&self) -> &'static Dir<'static> {
        static FILES: Dir = include_dir!("$CARGO_MANIFEST_DIR/scenarios");
        &FILES
    }

    fn mutants(&self) -> Vec<Mutant> {
        Bug::all()
    }
}
