//! Rust code as the target, in the test's own process.

use std::collections::{BTreeMap, BTreeSet};

use lockstride::engine::contain;
use lockstride::models::Misconduct;
use lockstride::models::rocketmq::adapter::Feature;
use lockstride::rocketmq::client::{Client, ClientMutant};
use lockstride::rocketmq::{PushConsumer, Report, Stimulus, Surroundings, in_process};
use lockstride::{OwnCode, Run, Status, Verdict};

/// A consumer that is one function.
struct Plain(fn(Stimulus) -> Vec<Report>);

impl PushConsumer for Plain {
    fn lacks() -> BTreeMap<Feature, String> {
        [(Feature::Batch, "it takes one message at a time".into())].into()
    }

    fn step(&mut self, _: &mut dyn Surroundings, stimulus: Stimulus) -> Vec<Report> {
        self.0(stimulus)
    }
}

fn plain(step: fn(Stimulus) -> Vec<Report>) -> Run {
    Run::own("mine", in_process(move |_| Plain(step))).seeds(1)
}

fn with_planted(fault: Option<&'static str>) -> Run {
    let consumer = in_process(move |start| Client::new(start, fault.and_then(ClientMutant::named)));
    Run::own("mine", consumer).scenario("handover-refused")
}

#[test]
fn the_reference_makes_the_same_histories_as_own_code() {
    let [own, reference] =
        [with_planted(None), Run::new("reference").scenario("handover-refused")].map(|run| run.run().unwrap());
    assert_eq!(own.status(), Status::Conforms);
    assert_eq!((own.targets[0].digest, own.targets[0].runs), (reference.targets[0].digest, 10));
}

#[test]
fn a_failure_is_shrunk_saved_and_replayed_until_it_is_fixed() {
    let folder = tempfile::tempdir().unwrap();
    let faulty = with_planted(Some("moves-on-after-failed-sends")).cases(folder.path());
    let report = contain(|| faulty.clone().assert_conforms()).unwrap_err();
    for words in ["rule OR-29", "reduced from", "replayed exactly", "replay: Run::own(\"mine\", ..).replay("] {
        assert!(report.contains(words), "{words} is not in:\n{report}");
    }
    let case = folder.path().read_dir().unwrap().next().unwrap().unwrap().path();
    let replayed = faulty.replay(&case).unwrap();
    assert_eq!((replayed.results.status(), replayed.same_history), (Status::Fails, Some(true)));
    with_planted(None).cases(folder.path()).assert_conforms();
}

#[test]
fn a_panic_is_the_targets_crash_and_silence_its_hang() {
    let told = |run: Run| {
        let results = run.scenario("in-order").run().unwrap();
        assert_ne!(results.status(), Status::Conforms);
        let problem = &results.targets[0].problems[0];
        (problem.misconduct, problem.message.clone())
    };
    assert_eq!(told(plain(|_| panic!("oh no"))), (Some(Misconduct::Crash), "c1 panicked: oh no".into()));
    assert_eq!(told(plain(|_| vec![])), (Some(Misconduct::Hang), "c1 never reported `Started`".into()));
}

#[test]
fn a_consumer_that_only_starts_fails_and_is_not_asked_for_what_it_lacks() {
    let idle = plain(|stimulus| Vec::from_iter(matches!(stimulus, Stimulus::Start).then_some(Report::Started)));
    let results = idle.scenario("in-order").scenario("batch").run().unwrap();
    assert_eq!(results.targets[0].rule("OR-41").unwrap().verdict, Verdict::Fail);
    assert_eq!(results.targets[0].left_out[0].reason, "it takes one message at a time");
}

#[test]
fn code_that_a_suite_does_not_take_never_passes() {
    let results = Run::own("mine", OwnCode::new(&["orderly-retry"], "client", 7)).scenario("in-order").run().unwrap();
    assert_eq!(results.status(), Status::Incomplete);
    let misspelt = Run::own("mine", OwnCode::new(&["orderly"], "client", 7)).run().unwrap_err();
    assert!(misspelt.to_string().contains("the nearest is `orderly-retry`"), "{misspelt}");
    assert!(with_planted(None).real_time(true).run().unwrap_err().to_string().contains("runs in this process"));
}

#[test]
fn the_models_need_neither_tokio_nor_sqlx() {
    let lock: serde_json::Value = toml::from_str(include_str!("../Cargo.lock")).unwrap();
    let (mut needed, mut unread) = (BTreeSet::new(), vec!["lockstride-models"]);
    while let Some(name) = unread.pop() {
        let packages = lock["package"].as_array().unwrap().iter().filter(|package| package["name"] == name);
        let dependencies = packages.flat_map(|package| package["dependencies"].as_array()).flatten();
        let names = dependencies.filter_map(|dependency| dependency.as_str()?.split(' ').next());
        unread.extend(names.filter(|name| needed.insert(*name)));
    }
    assert!(needed.contains("serde") && !needed.contains("tokio") && !needed.contains("sqlx"), "{needed:?}");
}
