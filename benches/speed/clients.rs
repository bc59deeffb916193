//! The real RocketMQ clients beside real time.

use crate::command::{FIRST_SEED, build, judging};
use crate::stopwatch::Fallible;
use crate::table;

const CASES: u64 = 300;

pub fn measure(rounds: u64) -> Fallible {
    table::heading(&format!("{CASES} cases of `three-minutes`"), ["Virtual s for each CPU s", "For each wall s"]);
    for client in ["rocketmq-java", "rocketmq-go", "rocketmq-rust"] {
        build(client)?;
        table::row(client, rounds, |round| {
            let seeds = format!("--seeds {CASES} --seed {}", FIRST_SEED + round * CASES);
            let (cost, covered) =
                judging(&format!("run {client} --scenario three-minutes --known bundled --jobs 1 {seeds}"))?;
            Ok([covered / cost.cpu, covered / cost.wall])
        })?;
    }
    Ok(())
}
