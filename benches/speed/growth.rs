//! Whole commands on a job, and on one ten times its size.

use crate::command::{FIRST_SEED, judging, quoted, scratch};
use crate::stopwatch::{Cost, Fallible};
use crate::{table, workload};

/// Each with its target and its smaller size.
const WORKLOADS: [(&str, &str, u64); 15] = [
    ("orderly-messages", "reference", 1_000),
    ("orderly-queues", "reference", 100),
    ("orderly-hours", "reference", 5),
    ("orderly-faults", "reference", 500),
    ("dlq-messages", "reference", 1_000),
    ("dlq-sends", "reference", 500),
    ("unique-keys", "reference", 5_000),
    ("unique-inserts", "reference", 1_000),
    ("notifier-writes", "reference", 1_000),
    ("journal-orders", "reference", 1_000),
    ("journal-reader", "reference", 1_000),
    ("orderly-messages", "rocketmq-java", 200),
    ("orderly-queues", "rocketmq-java", 10),
    ("orderly-hours", "rocketmq-java", 1),
    ("orderly-messages", "rocketmq-go", 200),
];
/// A cluster has at most 21 nodes, which is seven times the usual three.
const CLUSTERS: [&str; 2] = ["orderly-3-nodes", "orderly-21-nodes"];

fn run(name: &str, target: &str, size: u64, round: u64) -> Fallible<Cost> {
    let folder = scratch()?;
    let file = folder.path().join("workload.toml");
    std::fs::write(&file, workload::text(name, size)?)?;
    let options = format!("--seed {} --seeds 1 --jobs 1 --known bundled", FIRST_SEED + round);
    Ok(judging(&format!("run {target} --scenario {} {options}", quoted(&file)?))?.0)
}

fn compare(small: Cost, large: Cost) -> [f64; 5] {
    [large.cpu, large.megabytes, large.cpu / small.cpu, large.wall / small.wall, large.megabytes / small.megabytes]
}

pub fn measure(rounds: u64) -> Fallible {
    table::heading("The larger job", ["CPU s", "Peak MB", "Times the CPU", "Times the wall time", "Times the memory"]);
    for (name, target, size) in WORKLOADS {
        table::row(&format!("{name} on {target}, {size} to {}", 10 * size), rounds, |round| {
            Ok(compare(run(name, target, size, round)?, run(name, target, 10 * size, round)?))
        })?;
    }
    table::row("orderly-retry on reference, 3 to 21 nodes", rounds, |round| {
        let [small, large] = CLUSTERS.map(|name| run(name, "reference", 1, round));
        Ok(compare(small?, large?))
    })
}
