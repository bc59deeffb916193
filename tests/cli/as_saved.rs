//! Files as people save and type them give the same result as clean ones.

use std::fs;

use lockstride::engine::scenario::Scenario;
use lockstride::engine::source::Source;
use lockstride::models::Time;
use lockstride::{Registry, Target};
use toml::{Table, Value};

use crate::{Desk, FAILING};

const SCENARIO: &str = r#"
suite = "orderly-retry"
rules = ["OR-13"]
duration = "90s"
topology = { cluster = { replication = "sync", slaves = 1 }, consumer = { timers = { route-poll = "20s" } } }

[[step]]
do = "publish"
broker = "a"
tag = "Café"
properties = { Count = "Crash", count = "x" }

[[step]]
do = { one-of = ["lose-request", "lose-answer"] }
on = { event = "lock-answer" }
request = "pull"
from = "c1"
for = { between = ["1s", "5s"] }
"#;

const TYPED: &str = r#"
Suite = "Orderly-Retry"
RULES = ["or-13"]
Duration = "1M 30S"
Topology = { Cluster = { Replication = "SYNC", Slaves = 1 }, Consumer = { Timers = { routePoll = "20 Seconds" } } }

[[Step]]
Do = "Publish"
Broker = "A"
Tag = "Café"
Properties = { Count = "Crash", count = "x" }

[[Step]]
DO = { One_Of = ["LoseRequest", "LOSE_ANSWER"] }
On = { Event = "Lock-Answer" }
Request = "Pull"
From = "C1"
For = { Between = ["1S", "5000 ms"] }
"#;

/// As it is, from Notepad, and from PowerShell's `>`.
fn savings(text: &str) -> [Vec<u8>; 3] {
    let windows = format!("\u{feff}{}", text.replace('\n', "\r\n"));
    [text.into(), windows.clone().into(), windows.encode_utf16().flat_map(u16::to_le_bytes).collect()]
}

impl Desk {
    fn each_saving(&self, name: &str, text: &str, check: impl Fn()) {
        for bytes in savings(text) {
            fs::write(self.path(name), bytes).unwrap();
            check();
        }
    }
}

#[test]
fn a_scenario_gives_the_same_history() {
    let desk = Desk::new();
    let digest = || {
        desk.run("run reference --scenario 'mon scénario.toml' --seeds 2 --out 'mes résultats'").exits(0);
        desk.json("mes résultats/result.json")["targets"][0]["digest"].as_str().unwrap().to_owned()
    };
    desk.write("mon scénario.toml", SCENARIO);
    let clean = digest();
    desk.each_saving("mon scénario.toml", TYPED, || assert_eq!(digest(), clean));
    desk.write("mon scénario.toml", &SCENARIO.replace("Crash", "crash"));
    assert_ne!(digest(), clean, "the user's own words keep their case");
}

/// Capitals for every key, and for the values of those that take fixed words in every suite.
fn shouted(key: &str, value: Value) -> Value {
    const WORDS: &str = "suite role do request event node from to with consumer state replication backend";
    match value {
        Value::String(word) if WORDS.split(' ').any(|fixed| fixed == key) => word.to_uppercase().into(),
        Value::Array(items) => Value::Array(items.into_iter().map(|item| shouted(key, item)).collect()),
        Value::Table(table) if key != "properties" || table.contains_key("one-of") => {
            let member = |(name, value): (String, Value)| {
                let is_choice = ["one-of", "virtual", "real"].contains(&name.as_str());
                (name.to_uppercase().replace('-', "_"), shouted(if is_choice { key } else { &name }, value))
            };
            Value::Table(table.into_iter().map(member).collect())
        }
        other => other,
    }
}

#[test]
fn every_bundled_scenario_reads_the_same_in_capitals() {
    for suite in Registry::bundled().suites().iter().map(|suite| &**suite) {
        for clean in [Scenario::bundled(suite).unwrap(), Scenario::search_spaces(suite).unwrap()].concat() {
            let text = toml::to_string(&shouted("", clean.text().parse::<Table>().unwrap().into())).unwrap();
            let loud =
                Scenario::load(Source::new(&clean.name, &text), &[suite]).unwrap_or_else(|error| panic!("{error}"));
            assert_eq!(format!("{:?}", loud.file), format!("{:?}", clean.file));
        }
    }
}

#[test]
fn times_have_many_spellings_and_instants_need_no_quotes() {
    for text in ["90s", "1m 30s", "1m30s", "1.5m", "90 S", "1M30S", "1 Minute 30 Seconds", " 90000 MS "] {
        assert_eq!(text.parse(), Ok(Time::secs(90)), "{text}");
    }
    let desk = Desk::new();
    let step = r#"step = [{ do = "key", job = { by-period = "1h" }, now = 2026-01-02T03:04:05Z }]"#;
    desk.write("s.toml", &format!("suite = 'unique-keys'\nduration = '1s'\n{step}"));
    desk.run("run reference --scenario s.toml --seeds 1").exits(0);
}

#[test]
fn what_is_ambiguous_is_refused_in_place() {
    let desk = Desk::new();
    for (from, to, cause) in [
        ("\"90s\"", "\"2M\"", "may be minutes or months"),
        ("\"90s\"", "\"90\"", "not a time such as"),
        ("broker = \"a\"", "broker = \"a\"\nBroker = \"b\"", "`broker` is here in two spellings"),
        ("request = \"pull\"", "Request = \"Pul\"", "Request = \"Pul\"\n   |           ^^^^^"),
    ] {
        desk.write("s.toml", &SCENARIO.replace(from, to));
        desk.run("run reference --scenario s.toml").exits(2).says(cause).says("s.toml:");
    }
    fs::write(desk.path("s.toml"), Vec::from_iter(SCENARIO.chars().map(|latin| latin as u8))).unwrap();
    desk.run("run reference --scenario s.toml").exits(2).says("line 10 is not UTF-8; save the file as UTF-8");
}

#[test]
fn a_target_file_keeps_the_case_of_its_commands_and_variables() {
    let desk = Desk::new();
    let text = "Name = 'Mine'\nSUITES = ['Orderly-Retry']\nRoles = ['Client']\nKind = 'Real'\n\
                [[Build]]\nCommand = ['sh', '-c', 'echo $Command $command > Built']\nEnv = { Command = 'A', command = 'b' }\n\
                When = 'Always'\n[RUN]\nCommand = ['true']\n";
    desk.each_saving("Mine.TOML", text, || {
        let target = Target::resolve(desk.path("Mine.TOML").to_str().unwrap(), &Registry::bundled()).unwrap();
        assert_eq!([vec![target.name], target.suites, target.roles].concat(), ["Mine", "orderly-retry", "client"]);
    });
    let mut run = desk.command("run Mine.TOML --scenario handover-refused --real-time");
    run.env("LOCKSTRIDE_CACHE", desk.path("mon caché")).env("HOME", desk.path("chez moi")).output().unwrap();
    assert_eq!(desk.read("Built"), "A b\n");
}

#[test]
fn known_failures_cases_and_results_open_however_they_were_saved() {
    let desk = Desk::new();
    desk.run(&format!("{FAILING} --write-known 'déjà vu/known.toml' --out first")).exits(1);
    let shout = |line: &str| match line.strip_prefix("case") {
        Some(path) => format!("Case{path}\n"),
        None if line.starts_with("shape") => line.to_uppercase().replace("A ", "A\u{a0}") + "\n",
        None => line.to_uppercase() + "\n",
    };
    let known: String = desk.read("déjà vu/known.toml").lines().map(shout).collect();
    desk.each_saving("déjà vu/known.toml", &known, || {
        desk.run(&format!("{FAILING} --known 'déjà vu/known.toml'")).exits(0).says("Nothing new");
    });
    let case = desk.path("déjà vu/cases").read_dir().unwrap().next().unwrap().unwrap().path();
    desk.each_saving("case.json", &fs::read_to_string(&case).unwrap(), || {
        desk.run("replay case.json").exits(1).says("OR-29");
    });
    desk.write("case.json", &fs::read_to_string(&case).unwrap().replace("\"client\"", "\"Client\""));
    desk.run("replay case.json").exits(2).says("unknown role `Client`; the nearest is `client`");
    let report = desk.run("report first --format markdown").text;
    desk.each_saving("result.json", &desk.read("first/result.json"), || {
        assert_eq!(desk.run("report result.json --format markdown").text, report);
    });
}

#[test]
fn key_files_give_the_same_keys() {
    let desk = Desk::new();
    let flags = "--kind k --by-args --by-queue --queue q --by-period 1H --scheduled-at 2026-01-02T03:04:05Z --json";
    let key = |line: &str| {
        let text = desk.run(line).exits(0).text;
        text.lines().find(|line| line.contains("\"sha256\"")).unwrap().trim().to_owned()
    };
    let clean = key(&format!(r#"key {flags} --args '{{"Kind":"É"}}'"#));
    desk.each_saving("args.json", "{\n\"Kind\":\"É\"\n}\n", || {
        assert_eq!(key(&format!("key {flags} --args-file args.json")), clean);
    });
    let cases = r#"{"Cases": [{"KIND": "k", "Args": {"Kind": "É"}, "Queue": "q", "Now": "2030-01-01T00:00:00Z",
        "ScheduledAt": "2026-01-02T03:04:05Z",
        "Options": {"By_Args": true, "byQueue": true, "BY_PERIOD_NANOS": 3600000000000}}]}"#;
    desk.each_saving("cases.json", cases, || assert_eq!(key("key --cases cases.json --json"), clean));
    desk.write("cases.json", &cases.replace("\"Queue\"", "\"queue\": \"p\", \"Queue\""));
    desk.run("key --cases cases.json").exits(2).says("duplicate field `queue`");
}
