//! The `dlq-redirect` suite: brokers under a probe, and concurrent consumers against a simulated cluster.

mod broker_world;
mod consumer_world;

use include_dir::{Dir, include_dir};
use lockstride_engine::describe::{AdapterProtocol, Vocabulary};
use lockstride_engine::{Case, Host, Mistake, Mutant, Outcome, Setting, Subject, Suite, check, judge, simulate};
use lockstride_models::dlq_redirect::{DL_19, RULES};
use lockstride_models::{Ledger, Rule};
use lockstride_rocketmq::BrokerMutant;
use lockstride_rocketmq::client::ClientMutant;

use self::broker_world::BrokerWorld;
use self::consumer_world::ConsumerWorld;
use crate::orderly_retry::check_load;

static FILES: Dir = include_dir!("$CARGO_MANIFEST_DIR/dlq-redirect");

pub struct DlqRedirect;

fn judges_a_client(case: &Case) -> bool {
    case.role == DL_19.role
}

impl Suite for DlqRedirect {
    fn name(&self) -> &'static str {
        "dlq-redirect"
    }

    fn rules(&self) -> &'static [&'static Rule] {
        RULES
    }

    fn mutants(&self) -> Vec<Mutant> {
        [BrokerMutant::all(), ClientMutant::of_suite(self.name())].concat()
    }

    fn files(&self) -> &'static Dir<'static> {
        &FILES
    }

    fn check(&self, case: &Case) -> Result<(), Mistake> {
        match judges_a_client(case) {
            true => check::<ConsumerWorld>(case).and_then(|()| check_load(case)),
            false => check::<BrokerWorld>(case),
        }
    }

    fn run(&self, case: &Case, subject: &Subject, setting: &Setting, host: &mut dyn Host) -> Outcome {
        let simulate = if judges_a_client(case) { simulate::<ConsumerWorld> } else { simulate::<BrokerWorld> };
        simulate(case, subject, setting, host)
    }

    fn judge(&self, case: &Case, history: &str) -> Result<Ledger, String> {
        let judge = if judges_a_client(case) { judge::<ConsumerWorld> } else { judge::<BrokerWorld> };
        judge(case, history)
    }

    fn vocabularies(&self) -> Vec<Vocabulary> {
        vec![Vocabulary::of::<BrokerWorld>(), Vocabulary::of::<ConsumerWorld>()]
    }

    fn adapter_protocol(&self) -> Option<AdapterProtocol> {
        Some(lockstride_rocketmq::driver::adapter_protocol())
    }
}
