//! The project's own vectors: the Go client makes them, and the model must agree.

use std::collections::BTreeMap;
use std::io::{BufRead, BufReader, Write};
use std::process::{Command, Stdio};

use serde_json::value::{RawValue, to_raw_value};
use serde_json::{Value, json};

use crate::{lockstride, support};

const FILE: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/fixtures/river/unique_keys.json");

/// Raw members, so that args stay as they are written.
type Vector = BTreeMap<String, Box<RawValue>>;

fn vectors() -> Vec<Vector> {
    let mut file: BTreeMap<String, _> = serde_json::from_str(&std::fs::read_to_string(FILE).unwrap()).unwrap();
    file.remove("cases").unwrap()
}

#[test]
fn vectors_are_what_the_go_client_gives() {
    let Some(programs) = support::build("river-go") else { return };
    let mut command = Command::new(&programs["main"].command);
    // A folder with no socket in it. The adapter connects only to insert.
    let nowhere = tempfile::tempdir().unwrap();
    command.env_clear().env("RIVER_CONFORMANCE_DATABASE_URL", format!("host={}", nowhere.path().display()));
    let mut adapter = command.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
    let mut answers = BufReader::new(adapter.stdout.take().unwrap()).lines();

    let remake = |mut vector: Vector| {
        vector.retain(|name, _| !name.starts_with("expected_"));
        let mut params = vector.clone();
        params.insert("args_json".into(), to_raw_value(vector["args"].get()).unwrap());
        params.remove("args");
        writeln!(adapter.stdin.as_ref().unwrap(), "{}", json!({"method": "unique_key", "params": params})).unwrap();
        let answer: Value = serde_json::from_str(&answers.next().unwrap().unwrap()).unwrap();
        let expected = match answer.get("result") {
            Some(key) => vec![("sha256", key["sha256"].clone()), ("state_mask", key["state_mask"].clone())],
            None => {
                assert_eq!(answer["error"]["code"], -32002, "{answer}");
                vec![("error", "rejected".into())]
            }
        };
        vector.extend(expected.iter().map(|(name, value)| (format!("expected_{name}"), to_raw_value(value).unwrap())));
        serde_json::to_string(&vector).unwrap()
    };
    let lines: Vec<_> = vectors().into_iter().map(remake).collect();
    assert!(adapter.wait().unwrap().success());

    let text = format!("{{\"cases\":[\n{}\n]}}\n", lines.join(",\n"));
    if std::env::var_os("LOCKSTRIDE_UPDATE").is_some() {
        std::fs::write(FILE, &text).unwrap();
    }
    assert!(text == std::fs::read_to_string(FILE).unwrap(), "see fixtures/river/README.md for how to remake them");
}

#[test]
fn the_model_gives_every_vector() {
    let output = lockstride(&["key", "--cases", FILE, "--json"]).output().unwrap();
    let (keys, vectors): (Vec<Value>, _) = (serde_json::from_slice(&output.stdout).unwrap(), vectors());
    assert_eq!(keys.len(), vectors.len());
    for (key, vector) in keys.iter().zip(vectors) {
        let expected = |name: &str| vector.get(name).map_or(Value::Null, |raw| raw.get().parse().unwrap());
        assert_eq!(key["sha256"], expected("expected_sha256"), "{key}");
        assert_eq!(key["state_mask"], expected("expected_state_mask"), "{key}");
        assert_eq!(key["error"].is_null(), expected("expected_error").is_null(), "{key}");
    }
}
