//! A team's consumer: a program that a target file names, or Rust code in this process.

use lockstride::aeron::{Consumer, in_process};
use lockstride::models::journal_ordering::JournalEntry;
use lockstride::models::journal_ordering::history::{Deposit, Hold, State};
use lockstride::{Results, Run, Status, Verdict};

use crate::support;

fn verdicts(results: &Results) -> Vec<(&str, Verdict)> {
    results.targets[0].rules.iter().map(|rule| (rule.id.as_str(), rule.verdict)).collect()
}

fn python(argument: &str) -> Option<Results> {
    if lockstride_hosts::level().unwrap().level == lockstride_hosts::Level::None {
        return support::skip("a consumer in Python", "no sandbox");
    }
    let folder = tempfile::tempdir().unwrap();
    let script = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/journal_ordering/consumer.py");
    let file = format!(
        "name = 'assets'\nsuites = ['journal-ordering']\nroles = ['consumer']\n\
         [program.consumer]\ncommand = ['/usr/bin/env', 'python3', '-S', '{script}', '{argument}']\n\
         env = {{ PATH = '/usr/local/bin:/usr/bin:/bin' }}\n"
    );
    let path = folder.path().join("assets.toml");
    std::fs::write(&path, file).unwrap();
    Some(Run::new(path.to_str().unwrap()).run().unwrap())
}

#[test]
fn a_consumer_program_is_judged_by_its_balances() {
    let Some(sound) = python("sound") else { return };
    assert_eq!(verdicts(&sound), ["JO-25", "JO-26", "JO-27", "JO-28"].map(|rule| (rule, Verdict::Pass)));

    let faulty = python("release-by-order-id").unwrap();
    let failed: Vec<_> = verdicts(&faulty).into_iter().filter(|(_, verdict)| *verdict != Verdict::Pass).collect();
    assert_eq!(failed, [("JO-26", Verdict::Fail)]);
}

struct Deaf;

impl Consumer for Deaf {
    fn deposit(&mut self, _: Deposit) {}

    fn hold(&mut self, _: Hold) {}

    fn apply(&mut self, _: JournalEntry) -> Result<bool, String> {
        Ok(false)
    }

    fn state(&self) -> State {
        State::default()
    }

    fn snapshot(&self) -> Box<dyn Consumer> {
        Box::new(Deaf)
    }
}

#[test]
fn a_consumer_that_does_nothing_passes_no_rule() {
    let results = Run::own("deaf", in_process(|| Deaf)).seeds(1).run().unwrap();
    assert_eq!(results.status(), Status::Fails);
    assert!(verdicts(&results).iter().all(|(_, verdict)| *verdict != Verdict::Pass), "{:?}", verdicts(&results));
}
