//! The real Java client on virtual time, beside the same case on the real broker in real time.

use std::path::Path;

use crate::command::{FIRST_SEED, ROOT, build, judging, quoted};
use crate::stopwatch::{Cost, Fallible};
use crate::table;

const SCENARIOS: [&str; 2] = ["takeover", "failover"];
/// A run of these is taken from a longer one, which leaves out all that is done only once.
const FIRST_CASES: u64 = 10;
const FURTHER_CASES: u64 = 40;

fn run(scenario: &str, options: &str) -> Fallible<Cost> {
    let file = quoted(&Path::new(ROOT).join(format!("tests/real_broker/{scenario}.toml")))?;
    Ok(judging(&format!("run rocketmq-java --scenario {file} --known bundled --jobs 1 {options}"))?.0)
}

pub fn measure(rounds: u64) -> Fallible {
    build("rocketmq-java").and(build("rocketmq-broker"))?;
    // They mostly wait, so they go side by side, and once.
    let real = std::thread::scope(|scope| {
        let started = SCENARIOS.map(|name| scope.spawn(|| run(name, "--against rocketmq-broker --real-time")));
        started.map(|thread| thread.join().expect("timing does not panic"))
    });
    let columns = ["Real broker, wall s", "CPU s", "Each further case, wall s", "Times sooner", "Times less CPU"];
    table::heading("Java client", columns);
    for (scenario, real) in SCENARIOS.into_iter().zip(real) {
        let real = real?;
        table::row(scenario, rounds, |round| {
            let seed = FIRST_SEED + round * (FIRST_CASES + FURTHER_CASES);
            let first = run(scenario, &format!("--seed {seed} --seeds {FIRST_CASES}"))?;
            let all = run(scenario, &format!("--seed {seed} --seeds {}", FIRST_CASES + FURTHER_CASES))?;
            let [wall, cpu] = [all.wall - first.wall, all.cpu - first.cpu].map(|more| more / FURTHER_CASES as f64);
            Ok([real.wall, real.cpu, wall, real.wall / wall, real.cpu / cpu])
        })?;
    }
    Ok(())
}
