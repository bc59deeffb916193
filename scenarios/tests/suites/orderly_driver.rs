//! The driver and the operations of the orderly-retry suite, with the reference as the consumer.

use lockstride_engine::scenario::Scenario;
use lockstride_engine::source::Source;
use lockstride_engine::{Ending, EventQueueHost, Outcome, Setting, Subject, Suite};
use lockstride_models::{Level, LineKind, Time};
use lockstride_scenarios::orderly_retry::OrderlyRetry;

fn load(text: &str) -> Result<Scenario, String> {
    let source = Source::new("test.toml", &format!("duration = \"30s\"\n{text}"));
    Scenario::load(source, &[&OrderlyRetry]).map_err(|mistake| mistake.to_string())
}

fn play(scenario: &Scenario, seed: u64, subject: Subject) -> Outcome {
    let case = scenario.case(&OrderlyRetry, seed, false).unwrap();
    OrderlyRetry.run(&case, &subject, &Setting::default(), &mut EventQueueHost)
}

/// The turns in the life of `c1`.
fn life(steps: &str) -> Vec<String> {
    let outcome = play(&load(&format!("step = [{steps}]")).unwrap(), 1, Subject::Reference);
    assert_eq!(outcome.ending, Ending::Finished);
    let notes = outcome.history.lines().filter(|line| line.kind == LineKind::Note);
    notes.map(|line| line.text).filter(|text| text.starts_with("has ") || text == "is down").collect()
}

#[test]
fn a_consumer_that_is_started_while_it_shuts_down_starts_afterwards() {
    let steps = r#"{ at = "5s", do = "stop-consumer" }, { at = "5001ms", do = "start-consumer" }"#;
    assert_eq!(life(steps), ["has started", "has shut down", "is down", "has started"]);
}

#[test]
fn a_consumer_that_is_stopped_while_crashed_stays_stopped() {
    let steps = r#"{ at = "5s", do = "crash", node = "c1", for = "5s" }, { at = "6s", do = "stop-consumer" }"#;
    assert_eq!(life(steps), ["has started", "is down", "is down"]);
}

#[test]
fn a_restart_that_outlasts_its_fault_still_brings_the_consumer_back() {
    let steps = r#"{ do = "publish" }, { do = "answer", times = 1, lasts = "10s" }, { at = "5s", do = "restart", node = "c1" }"#;
    assert_eq!(life(steps), ["has started", "has shut down", "is down", "has started"]);
}

#[test]
fn a_run_waits_only_for_a_consumer_that_is_behind() {
    let scenario =
        load(r#"step = [{ at = "5s", do = "reset", from = "c1" }, { at = "29s", do = "publish" }]"#).unwrap();
    assert!(play(&scenario, 1, Subject::Reference).elapsed < Time::secs(40));
    assert_eq!(play(&scenario, 1, Subject::Mutant("lost-connection-ends-pulls")).elapsed, Time::secs(250));
}

#[test]
fn bad_settings_and_steps_are_refused_with_their_cause() {
    for (text, cause) in [
        ("topology.consumers = 5", "at most 4"),
        ("topology.consumer.budget = -2", "at least -1"),
        ("topology.consumer.batch = 0", "between 1 and"),
        (r#"topology.consumer.timers.commit = "0s""#, "timers are at least"),
        (r#"topology.cluster.topics = ["U"]"#, "must include T"),
        (r#"step = [{ do = "publish", count = 4000000000 }]"#, "at most 100000 messages"),
        (r#"step = [{ do = "publish", broker = "c" }]"#, "unknown broker"),
        (r#"step = [{ do = "start-consumer", consumer = "a0" }]"#, "unknown consumer"),
        (r#"step = [{ do = "start-consumer", settings.tags = "A" }]"#, "set them in the topology"),
    ] {
        let mistake = load(text).unwrap_err();
        assert!(mistake.contains(cause), "{text}: {mistake}");
    }
}

#[test]
fn the_reference_keeps_every_must_rule_in_draws_of_the_search_files() {
    for space in Scenario::search_spaces(&OrderlyRetry).unwrap() {
        for seed in 1..=50 {
            let outcome = play(&space, seed, Subject::Reference);
            let broken = outcome.ledger.violations.iter().find(|violation| violation.rule.level == Level::Must);
            assert_eq!((outcome.ending, broken.map(|v| v.rule.id)), (Ending::Finished, None), "{} {seed}", space.name);
        }
    }
}

#[test]
fn a_list_of_members_that_was_for_the_retry_topic_does_not_take_a_queue_of_the_main_one() {
    let text = r#"duration = "100s"
        step = [
          { at = "70s", do = "error", request = "members", code = 1, times = 1 },
          { at = "70s", do = "add-member", id = "0" },
          { at = "77s", do = "publish" },
        ]"#;
    let scenario = Scenario::load(Source::new("test.toml", text), &[&OrderlyRetry]).unwrap();
    let ledger = play(&scenario, 1, Subject::Reference).ledger;
    assert_eq!((ledger.violations, ledger.tallies["OR-8"].checks > 0), (vec![], true));
}
