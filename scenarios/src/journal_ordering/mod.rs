//! The `journal-ordering` suite: the nodes that write a settlement journal, its reader and its consumer.

use include_dir::{Dir, include_dir};
use lockstride_aeron::{ConsumerWorld, ReaderWorld, WriterWorld};
use lockstride_engine::describe::{AdapterProtocol, Vocabulary};
use lockstride_engine::{Case, Ending, Host, Mistake, Mutant, Outcome, Setting, Subject, Suite, check, simulate};
use lockstride_models::Rule;
use lockstride_models::journal_ordering::{JO_1, JO_19, JO_25, RULES};

static FILES: Dir = include_dir!("$CARGO_MANIFEST_DIR/journal-ordering");

pub struct JournalOrdering;

/// Of one thing for each world, that for the role which the case judges.
fn by_role<T>(case: &Case, [writer, reader, consumer]: [T; 3]) -> T {
    match case.role.as_str() {
        role if role == JO_19.role => reader,
        role if role == JO_25.role => consumer,
        _ => writer,
    }
}

impl Suite for JournalOrdering {
    fn name(&self) -> &'static str {
        JO_1.suite
    }

    fn rules(&self) -> &'static [&'static Rule] {
        RULES
    }

    fn mutants(&self) -> Vec<Mutant> {
        lockstride_aeron::mutants()
    }

    fn files(&self) -> &'static Dir<'static> {
        &FILES
    }

    fn check(&self, case: &Case) -> Result<(), Mistake> {
        by_role(case, [check::<WriterWorld>, check::<ReaderWorld>, check::<ConsumerWorld>])(case)
    }

    fn run(&self, case: &Case, subject: &Subject, setting: &Setting, host: &mut dyn Host) -> Outcome {
        if let Some(lack) = lockstride_aeron::lacks(case, subject, setting, host.has_private_network()) {
            return Outcome::not_run(Ending::Unsupported(lack.into()));
        }
        let worlds = [simulate::<WriterWorld>, simulate::<ReaderWorld>, simulate::<ConsumerWorld>];
        by_role(case, worlds)(case, subject, setting, host)
    }

    fn vocabularies(&self) -> Vec<Vocabulary> {
        vec![Vocabulary::of::<WriterWorld>(), Vocabulary::of::<ReaderWorld>(), Vocabulary::of::<ConsumerWorld>()]
    }

    fn adapter_protocol(&self) -> Option<AdapterProtocol> {
        Some(lockstride_aeron::adapter_protocol())
    }
}
