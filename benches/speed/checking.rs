//! Each model alone, on a history in memory and on one ten times as long.

use nix::sys::resource::UsageWho;

use crate::command::FIRST_SEED;
use crate::stopwatch::{Cost, Fallible, cost_of};
use crate::{table, workload};

/// Each with its larger size.
const WORKLOADS: [(&str, u64); 8] = [
    ("orderly-messages", 10_000),
    ("orderly-hours", 20),
    ("dlq-messages", 10_000),
    ("dlq-sends", 5_000),
    ("unique-inserts", 10_000),
    ("notifier-writes", 10_000),
    ("journal-orders", 10_000),
    ("journal-reader", 10_000),
];

/// The cost of judging a history, and its length.
fn judge(name: &str, size: u64, seed: u64) -> Fallible<(Cost, f64)> {
    let (suite, case) = workload::case(name, size, seed)?;
    let outcome = workload::conforming(workload::on_event_queue(&*suite, &case))?;
    let (ledger, cost) = cost_of(UsageWho::RUSAGE_SELF, || Ok(outcome.history.judge_again(&case)?))?;
    let checks = |ledger: &lockstride::models::Ledger| ledger.tallies.values().map(|tally| tally.checks).sum::<u64>();
    if checks(&ledger) != checks(&outcome.ledger) {
        return Err(format!("the model made other checks of {name} the second time").into());
    }
    Ok((cost, outcome.history.gists().count() as f64))
}

pub fn measure(rounds: u64) -> Fallible {
    let columns =
        ["Thousand events", "Million for each CPU s", "For each wall s", "CPU for each, beside a tenth as many"];
    table::heading("History", columns);
    for (name, size) in WORKLOADS {
        table::row(name, rounds, |round| {
            let (short, few) = judge(name, size / 10, FIRST_SEED + round)?;
            let (long, many) = judge(name, size, FIRST_SEED + round)?;
            Ok([many / 1e3, many / long.cpu / 1e6, many / long.wall / 1e6, (long.cpu / many) / (short.cpu / few)])
        })?;
    }
    Ok(())
}
