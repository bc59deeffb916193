//! Small scripts on every kind of host. This is an ordinary test binary, as a user's would be.

mod both_clocks;
mod lifetime;
#[path = "../../../../tests/support/skip.rs"]
mod skip;
mod toy;
mod virtual_time;
mod warm;

use lockstride_engine::{Case, Outcome, Setting, Subject, simulate};
use lockstride_hosts::{Hosts, Level, RunSettings};
use lockstride_models::Time;
use serde_json::{Value, json};

#[derive(Clone, Copy, Debug)]
struct Mode {
    level: Level,
    real_time: bool,
}

const FULL: Mode = Mode { level: Level::Full, real_time: false };
const REDUCED: Mode = Mode { level: Level::Reduced, real_time: false };
const REAL_TIME: Mode = Mode { level: Level::None, real_time: true };
const PRIVATE_REAL_TIME: Mode = Mode { level: Level::Full, real_time: true };
const EVERY_MODE: [Mode; 4] = [FULL, REDUCED, REAL_TIME, PRIVATE_REAL_TIME];

/// Those of `modes` that this machine can run. The rest are visible skips.
fn available(modes: impl IntoIterator<Item = Mode>) -> impl Iterator<Item = Mode> {
    let probe = lockstride_hosts::level().unwrap();
    let python = std::process::Command::new("python3").arg("--version").output();
    modes.into_iter().filter(move |mode| {
        let lack = match python {
            Err(_) => "install python3".into(),
            Ok(_) if mode.level > probe.level => probe.reasons.join("; "),
            Ok(_) => return true,
        };
        skip::skip(&format!("in {mode:?}"), &lack).unwrap_or(false)
    })
}

fn case(scripts: &[Vec<String>], steps: Value) -> Case {
    let topology = json!({"scripts": scripts});
    let case = json!({
        "suite": "toy", "scenario": "toy", "role": "client", "seed": 1, "duration": "5m",
        "topology": topology, "steps": steps,
    });
    serde_json::from_value(case).unwrap()
}

impl Mode {
    fn run(self, case: &Case) -> Outcome {
        self.run_on(&mut Hosts::new(0), case, RunSettings::new(case, self.real_time))
    }

    fn run_on(self, hosts: &mut Hosts, case: &Case, settings: RunSettings) -> Outcome {
        let setting = Setting { real_time: self.real_time, ..Setting::default() };
        simulate::<toy::Toy>(case, &Subject::Reference, &setting, &mut *hosts.host_at(self.level, settings).unwrap())
    }
}

/// What the scripts said, apart from `done`, and when.
fn sayings(outcome: &Outcome) -> Vec<(Time, String)> {
    assert_eq!(outcome.ending, lockstride_engine::Ending::Finished, "{:?}", outcome.host.logs);
    let said = outcome.history.lines().filter_map(|line| Some((line.at, line.text.strip_prefix("says ")?.to_owned())));
    said.filter(|(_, text)| text != "done").collect()
}

fn said(outcome: &Outcome) -> Vec<String> {
    sayings(outcome).into_iter().map(|(_, text)| text).collect()
}
