//! The `orderly-retry` suite: push consumers against a simulated cluster.

mod load;
mod op;
mod real_world;
mod world;

use include_dir::{Dir, include_dir};
use lockstride_engine::describe::{AdapterProtocol, Vocabulary};
use lockstride_engine::{Case, Host, Mistake, Mutant, Outcome, Setting, Subject, Suite};
use lockstride_models::orderly_retry::RULES;
use lockstride_models::{Ledger, Rule};
use lockstride_rocketmq::client::ClientMutant;

pub(crate) use self::load::check_load;
pub(crate) use self::world::OrderlyWorld;

static FILES: Dir = include_dir!("$CARGO_MANIFEST_DIR/orderly-retry");

pub struct OrderlyRetry;

impl Suite for OrderlyRetry {
    fn name(&self) -> &'static str {
        "orderly-retry"
    }

    fn rules(&self) -> &'static [&'static Rule] {
        RULES
    }

    fn mutants(&self) -> Vec<Mutant> {
        ClientMutant::of_suite(self.name())
    }

    fn files(&self) -> &'static Dir<'static> {
        &FILES
    }

    fn check(&self, case: &Case) -> Result<(), Mistake> {
        lockstride_engine::check::<OrderlyWorld>(case).and_then(|()| check_load(case))
    }

    fn run(&self, case: &Case, subject: &Subject, setting: &Setting, host: &mut dyn Host) -> Outcome {
        if setting.partners.contains_key(real_world::PARTNER) {
            return lockstride_engine::simulate::<real_world::RealBrokerWorld>(case, subject, setting, host);
        }
        lockstride_engine::simulate::<OrderlyWorld>(case, subject, setting, host)
    }

    fn judge(&self, case: &Case, history: &str) -> Result<Ledger, String> {
        lockstride_engine::judge::<OrderlyWorld>(case, history)
    }

    fn vocabularies(&self) -> Vec<Vocabulary> {
        vec![Vocabulary::of::<OrderlyWorld>()]
    }

    fn adapter_protocol(&self) -> Option<AdapterProtocol> {
        Some(lockstride_rocketmq::driver::adapter_protocol())
    }
}
