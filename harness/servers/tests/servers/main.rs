//! The real servers under each fault, with a plain client.

mod every_host;
mod others;
mod postgres;
mod splitting;
mod toy;

#[path = "../../../../tests/support/skip.rs"]
mod skip;

use lockstride_engine::{Case, Ending, Outcome, Setting, Subject, simulate};
use lockstride_hosts::{Hosts, Level, RunSettings};
use lockstride_servers::Product;
use serde_json::{Value, json};

/// A case, with a step in each slot of time.
struct Script {
    product: Product,
    standby: &'static str,
    steps: Vec<Value>,
}

impl Script {
    fn new(product: Product, standby: &'static str, steps: impl IntoIterator<Item = Value>) -> Script {
        Script { product, standby, steps: steps.into_iter().collect() }
    }

    /// `None`, and a visible skip, if this machine lacks something.
    fn run_at(&self, level: Level, real_time: bool) -> Option<Outcome> {
        let probe = lockstride_hosts::level().unwrap();
        let python = std::process::Command::new("python3").arg("--version").output();
        let lack = self.product.find().err().map(|missing| missing.to_string());
        let lack = lack.or(python.is_err().then(|| "install python3".into()));
        if let Some(lack) = lack.or((level > probe.level).then(|| probe.reasons.join("; "))) {
            return skip::skip("a real server", &lack);
        }
        let case = self.case(if real_time { 1 } else { 5 });
        let mut hosts = Hosts::new(std::process::id() as usize);
        let mut host = hosts.host_at(level, RunSettings::new(&case, real_time)).unwrap();
        let setting = Setting { real_time, ..Setting::default() };
        Some(simulate::<toy::Toy>(&case, &Subject::Reference, &setting, &mut *host))
    }

    fn case(&self, slot_seconds: usize) -> Case {
        let mut steps = self.steps.clone();
        let start = |slot| json!(format!("{}s", slot * slot_seconds));
        steps.iter_mut().enumerate().for_each(|(slot, step)| step["at"] = start(slot));
        let case = json!({
            "suite": "toy", "scenario": "toy", "role": "client", "seed": 1, "duration": start(steps.len()),
            "topology": {"product": self.product, "standby": self.standby}, "steps": steps,
        });
        serde_json::from_value(case).unwrap()
    }

    /// Runs it twice in the full sandbox, where it must replay.
    #[track_caller]
    fn says(&self, expected: &[&str]) {
        let Some(outcome) = self.run_at(Level::Full, false) else { return };
        assert_eq!(said(&outcome), expected, "{:#?}", outcome.host.logs);
        assert_eq!(outcome.host.escapes, [].into());
        let again = self.run_at(Level::Full, false).unwrap();
        let difference = outcome.history.lines().zip(again.history.lines()).find(|(first, second)| first != second);
        assert_eq!((difference, outcome.hash), (None, again.hash));
        println!("{:.3} CPU seconds for {}", again.host.cpu_seconds, again.elapsed);
    }
}

#[track_caller]
fn said(outcome: &Outcome) -> Vec<String> {
    assert_eq!(outcome.ending, Ending::Finished, "{:#?}", outcome.host.logs);
    outcome.history.lines().filter_map(|line| Some(line.text.strip_prefix("says ")?.to_owned())).collect()
}

fn ask(text: &str) -> Value {
    json!({"do": "ask", "text": text})
}

fn sql(text: &str) -> Value {
    json!({"do": "sql", "text": text})
}

/// A fault on a node, which lasts for a second.
fn briefly(fault: &str, node: &str) -> Value {
    json!({"do": fault, "node": node, "for": "1s"})
}

fn promote(node: &str) -> Value {
    json!({"do": "promote", "node": node})
}

fn partition(from: &str, to: &str) -> Value {
    json!({"do": "partition", "from": from, "to": to})
}
