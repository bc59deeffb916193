//! The `notifier-routing` suite: routers and subscriptions on a simulated transport, or on real servers.

mod world;

use include_dir::{Dir, include_dir};
use lockstride_engine::describe::{AdapterProtocol, Vocabulary};
use lockstride_engine::{Case, Host, Mistake, Mutant, Outcome, Setting, Subject, Suite};
use lockstride_models::notifier_routing::RULES;
use lockstride_models::{Ledger, Rule};
use lockstride_notifier::{Flaw, SUITE};

use self::world::NotifierWorld;

static FILES: Dir = include_dir!("$CARGO_MANIFEST_DIR/notifier-routing");

pub struct NotifierRouting;

impl Suite for NotifierRouting {
    fn name(&self) -> &'static str {
        SUITE
    }

    fn rules(&self) -> &'static [&'static Rule] {
        RULES
    }

    fn mutants(&self) -> Vec<Mutant> {
        Flaw::all()
    }

    fn files(&self) -> &'static Dir<'static> {
        &FILES
    }

    fn check(&self, case: &Case) -> Result<(), Mistake> {
        lockstride_engine::check::<NotifierWorld>(case)
    }

    fn run(&self, case: &Case, subject: &Subject, setting: &Setting, host: &mut dyn Host) -> Outcome {
        lockstride_engine::simulate::<NotifierWorld>(case, subject, setting, host)
    }

    fn judge(&self, case: &Case, history: &str) -> Result<Ledger, String> {
        lockstride_engine::judge::<NotifierWorld>(case, history)
    }

    fn vocabularies(&self) -> Vec<Vocabulary> {
        vec![Vocabulary::of::<NotifierWorld>()]
    }

    fn adapter_protocol(&self) -> Option<AdapterProtocol> {
        Some(lockstride_notifier::adapter_protocol())
    }
}
