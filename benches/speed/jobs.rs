//! Two jobs beside one.

use crate::command::{FIRST_SEED, build, judging};
use crate::stopwatch::Fallible;
use crate::table;

const WORK: [&str; 4] = [
    "run reference --suite orderly-retry --seeds 50",
    "fuzz reference --suite orderly-retry --runs 1000",
    "run rocketmq-go --scenario three-minutes --known bundled --seeds 60",
    "run rocketmq-java --scenario three-minutes --known bundled --seeds 60",
];

pub fn measure(rounds: u64) -> Fallible {
    build("rocketmq-go").and(build("rocketmq-java"))?;
    table::heading("`--jobs 2` beside `--jobs 1`", ["Times sooner", "Times the CPU"]);
    for work in WORK {
        table::row(&format!("`{work}`"), rounds, |round| {
            let with = |jobs| judging(&format!("{work} --seed {} --jobs {jobs}", FIRST_SEED + round * 1000));
            let ((one, _), (two, _)) = (with(1)?, with(2)?);
            Ok([one.wall / two.wall, two.cpu / one.cpu])
        })?;
    }
    Ok(())
}
