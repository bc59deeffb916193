//! Files that released versions stored still open whole.

use std::fs::{self, File};
use std::path::{Path, PathBuf};

use lockstride::engine::scenario::Scenario;
use lockstride::engine::source::{Source, read_text};
use lockstride::reports::store;
use lockstride::search::Memory;
use lockstride::{Recording, Registry, Results, Run, Target};
use serde_json::{Value, json};

use crate::Desk;

fn listed(folder: &Path) -> Vec<PathBuf> {
    folder.read_dir().unwrap().map(|entry| entry.unwrap().path()).collect()
}

fn releases() -> Vec<PathBuf> {
    let mut folders = listed(&Path::new(env!("CARGO_MANIFEST_DIR")).join("fixtures/released"));
    folders.retain(|path| path.is_dir());
    assert!(!folders.is_empty());
    folders
}

fn unpacked(path: PathBuf) -> String {
    read_text(flate2::read::GzDecoder::new(File::open(path).unwrap()), 16).unwrap()
}

fn quoted(path: &Path) -> String {
    shlex::try_quote(path.to_str().unwrap()).unwrap().into()
}

/// Later versions may add members.
fn assert_keeps(now: &Value, then: &Value, path: &str) {
    match (now, then) {
        (_, Value::Object(then)) => {
            then.iter().for_each(|(key, then)| assert_keeps(&now[key], then, &format!("{path}.{key}")))
        }
        (Value::Array(now), Value::Array(then)) => {
            assert_eq!(now.len(), then.len(), "{path}");
            now.iter().zip(then).for_each(|(now, then)| assert_keeps(now, then, path));
        }
        // `serde_json` may read the last digit of a fraction otherwise.
        (Value::Number(_), Value::Number(_)) if then.is_f64() => {
            assert!((now.as_f64().unwrap() - then.as_f64().unwrap()).abs() < 1e-6, "{path}")
        }
        _ => assert_eq!(now, then, "{path}"),
    }
}

#[test]
fn a_result_keeps_every_member_and_gives_every_report() {
    for release in releases() {
        let (desk, text) = (Desk::new(), unpacked(release.join("result.json.gz")));
        let results: Results = store::parse(&text, &release, "result").unwrap();
        assert_keeps(&json!(results), &serde_json::from_str(&text).unwrap(), "result");
        desk.write("result.json", &text);
        for format in ["markdown", "html", "junit"] {
            desk.run(&format!("report result.json --format {format} --out report"));
            assert!(desk.read("report").contains("OR-15"), "{format}");
        }
        desk.run("diff result.json result.json").exits(0);
    }
}

#[test]
fn each_case_still_breaks_its_rule() {
    for path in releases().iter().flat_map(|release| listed(&release.join("cases"))) {
        let saved: Value = serde_json::from_slice(&fs::read(&path).unwrap()).unwrap();
        let result = json!(Run::available().replay(&path).unwrap().results);
        let findings = result["targets"][0]["findings"].as_array().unwrap();
        let again = findings.iter().find(|found| found["rule"] == saved["rule"] && found["shape"] == saved["shape"]);
        let mut again = again.unwrap_or_else(|| panic!("{} shows {findings:?}", path.display()))["saved_case"].clone();
        // The history may change with the reference, and the version with each release.
        ["hash", "version"].into_iter().for_each(|key| again[key] = saved[key].clone());
        assert_keeps(&again, &saved, &path.to_string_lossy());
    }
}

#[test]
fn known_failures_still_excuse() {
    for release in releases() {
        let desk = Desk::new();
        let run = "run mutant:commits-last-offset --scenario start-by-policy --seeds 1";
        desk.run(run).exits(1);
        desk.run(&format!("{run} --known {}", quoted(&release.join("known.toml")))).exits(0).says("Nothing new");

        let desk = crate::journal::three_nodes();
        fs::remove_file(desk.path("node0/archive/1-65536.rec")).unwrap();
        let known = quoted(&release.join("journal-known.toml"));
        desk.run(&format!("journal check node0 --known {known}")).says("1 known failure");
    }
}

#[test]
fn a_scenario_gives_the_same_case_and_its_history_can_be_judged() {
    for release in releases() {
        let (registry, recording) =
            (Registry::bundled(), Recording::read(&release.join("recording.jsonl.gz")).unwrap());
        let suite = &**registry.suite(&recording.case.suite).unwrap();
        let scenario = Scenario::load(Source::read(&release.join("scenario.toml")).unwrap(), &[suite]).unwrap();
        assert_eq!(scenario.case(suite, recording.case.seed, false).unwrap(), recording.case);
        assert!(recording.judge(&registry).unwrap().violations.is_empty());
    }
}

#[test]
fn a_target_file_opens() {
    for release in releases() {
        let target = Target::resolve(release.join("target.toml").to_str().unwrap(), &Registry::bundled()).unwrap();
        assert_eq!([target.name, target.version], ["rocketmq-go", "local"]);
        assert_eq!([target.suites, target.roles].concat(), ["orderly-retry", "dlq-redirect", "client"]);
    }
}

#[test]
fn a_search_goes_on_from_its_corpus() {
    for release in releases() {
        let (desk, text) = (Desk::new(), unpacked(release.join("corpus.json.gz")));
        let then = serde_json::from_str::<Value>(&text).unwrap()["memory"].take();
        assert_keeps(&json!(serde_json::from_str::<Memory>(&then.to_string()).unwrap()), &then, "memory");
        fs::create_dir_all(desk.path("night/corpus")).unwrap();
        desk.write("night/corpus/reference.json", &text);
        desk.run("fuzz reference --suite dlq-redirect --runs 3 --jobs 1 --out night").says("goes on from 6 runs");
        assert_eq!(desk.json("night/corpus/reference.json")["memory"]["runs"], 9);
    }
}
