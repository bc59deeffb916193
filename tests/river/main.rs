//! River's real clients, on the system's PostgreSQL.

mod clients;
mod profile;
#[path = "../support/mod.rs"]
mod support;
mod vectors;

use std::process::Command;

use serde_json::Value;
use tempfile::TempDir;

fn lockstride(args: &[&str]) -> Command {
    let mut command = Command::new(env!("CARGO_BIN_EXE_lockstride"));
    command.args(args).env_remove("LOCKSTRIDE_REQUIRED");
    command
}

/// Whether the machine has these targets' toolchains, and all that a database takes.
fn can_run(targets: &[&str]) -> bool {
    let database =
        lockstride_river::real::missing_for_database().map_or(Some(()), |lack| support::skip("River", &lack));
    database.is_some() && targets.iter().all(|target| support::build(target).is_some())
}

struct Ran {
    code: i32,
    /// Stdout, then stderr.
    text: String,
    result: Value,
    out: TempDir,
}

fn run(command: &mut Command) -> Ran {
    let out = TempDir::new().unwrap();
    let output = command.arg("--out").arg(out.path()).output().unwrap();
    let result = std::fs::read(out.path().join("result.json")).map(|text| serde_json::from_slice(&text).unwrap());
    let text = String::from_utf8([output.stdout, output.stderr].concat()).unwrap();
    Ran { code: output.status.code().unwrap(), text, result: result.unwrap_or_default(), out }
}

impl Ran {
    /// The rules with this verdict, for the target at this place.
    fn rules(&self, place: usize, verdict: &str) -> Vec<&str> {
        let rules = self.result["targets"][place]["rules"].as_array().unwrap_or_else(|| panic!("{}", self.text));
        rules.iter().filter(|rule| rule["verdict"] == verdict).map(|rule| rule["id"].as_str().unwrap()).collect()
    }
}
