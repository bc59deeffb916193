//! Takes the example's consumer through a failover, with and without its planted bug.

use std::process::ExitCode;

use lockstride::reports::Replay;
use lockstride::reports::terminal::FindingReport;
use lockstride::{Results, Run, Status};

use crate::orderly_consumer::adapter;
use crate::runtime::host;

const SCENARIO: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../bridge/demo/failover.toml");

fn judge(name: &str, planted_bug: bool) -> Results {
    let consumer = host(&["orderly-retry"], move |harness| adapter(harness, planted_bug));
    Run::own(name, consumer).scenario(SCENARIO).seeds(3).run().expect("the scenario is valid")
}

/// Succeeds if the sound consumer conforms, and the other has a finding that replays.
pub fn main() -> ExitCode {
    let (sound, results) = (judge("sound", false), &judge("buggy", true));
    let target = &results.targets[0];
    target.findings.iter().for_each(|finding| anstream::println!("{}", FindingReport { results, target, finding }));
    println!("on {}, the sound consumer: {:?} {:?}", target.host, sound.status(), sound.objections());
    println!("with the planted bug: {:?} {:?}", results.status(), results.objections());
    let found = target.findings.iter().any(|finding| finding.replay == Replay::Replayed);
    if sound.status() == Status::Conforms && found { ExitCode::SUCCESS } else { ExitCode::FAILURE }
}
