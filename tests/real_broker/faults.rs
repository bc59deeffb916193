//! Faults reach the real servers. Most of these run in real time, which takes less CPU than the sandbox.

use std::sync::Arc;

use lockstride::engine::{Case, Ending, Outcome, Programs, Setting, Subject, World, simulate};
use lockstride::models::rocketmq::{Frame, Note, Queue};
use lockstride::models::{Entry, Ledger, LineKind, Model, NodeName};
use lockstride_hosts::{Hosts, Level, RunSettings};
use lockstride_rocketmq::cluster::{Draft, Topology};
use lockstride_rocketmq::{Input, RealCluster, RocketMq, Sim};
use serde::Deserialize;
use serde_json::{Value, json};

use crate::servers;

/// Publishes when a step says so, and finishes once all is stored.
struct Publisher(RealCluster);

#[derive(Deserialize)]
#[serde(rename_all = "kebab-case")]
enum Op {
    Publish {},
}

struct NoModel;

impl Model<Frame, Note> for NoModel {
    fn observe(&mut self, _: &Entry<Frame, Note>, _: &mut Ledger) {}
}

impl World for Publisher {
    type Protocol = RocketMq;
    type Topology = Topology;
    type Op = Op;

    fn nodes(topology: &Topology) -> Vec<NodeName> {
        topology.nodes().collect()
    }

    fn model(_: &Topology, _: &Setting) -> Box<dyn Model<Frame, Note>> {
        Box::new(NoModel)
    }

    fn new(sim: &mut Sim, topology: Topology, subject: &Subject) -> Self {
        let Subject::Real(programs) = subject else { unreachable!() };
        Publisher(RealCluster::new(sim, topology, programs.clone()))
    }

    fn apply(&mut self, sim: &mut Sim, Op::Publish {}: Op) {
        self.0.store(sim, &Queue::new("T", "a", 0), Draft { body: "body".into(), ..Draft::default() });
    }

    fn handle(&mut self, sim: &mut Sim, input: Input) {
        if let Some(Input::Heal) = self.0.handle(sim, input) {
            // Nothing is sent to this topic, so this waits only for what is unsent.
            self.0.watch_consumption(sim, "g", "unused");
        }
        if self.0.is_all_consumed() {
            sim.finish();
        }
    }
}

fn case(topology: Value, duration: &str, steps: Value) -> Case {
    let case = json!({
        "suite": "publisher", "scenario": "test", "role": "broker", "seed": 1,
        "duration": duration, "topology": topology, "steps": steps,
    });
    serde_json::from_value(case).unwrap()
}

fn run(servers: &Programs, case: &Case, level: Level, real_time: bool) -> Outcome {
    let (subject, setting) = (Subject::Real(Arc::new(servers.clone())), Setting { real_time, ..Setting::default() });
    let mut hosts = Hosts::new(0);
    let mut host = hosts.host_at(level, RunSettings::new(case, real_time)).unwrap();
    simulate::<Publisher>(case, &subject, &setting, &mut *host)
}

/// Who answered each send that stored its message, and how.
fn receipts(outcome: &Outcome) -> Vec<String> {
    assert_eq!(outcome.ending, Ending::Finished, "{:#?}", outcome.host.logs);
    let answers = outcome.history.lines().filter(|line| line.kind == LineKind::Delivered);
    let receipts = answers.filter(|line| line.text.starts_with("send ") && line.text.contains(", offset"));
    receipts.map(|line| format!("{}: {}", line.node.unwrap(), line.text)).collect()
}

#[test]
fn a_broker_keeps_its_log_through_a_restart() {
    let Some(servers) = servers() else { return };
    let steps = json!([
        {"do": "publish"},
        {"do": "restart", "node": "a0", "on": {"event": "send-answer"}},
        {"do": "publish", "on": {"event": "send-answer", "after": "9s"}},
    ]);
    let outcome = run(&servers, &case(json!({}), "15s", steps), Level::Full, true);
    assert_eq!(receipts(&outcome), ["a0: send ok, offset 0", "a0: send ok, offset 1"]);
    assert!(outcome.history.lines().any(|line| line.text == "starts again"));
}

#[test]
fn a_partition_cuts_replication() {
    let Some(servers) = servers() else { return };
    let steps = json!([
        {"do": "publish"},
        {"do": "partition", "from": "a0", "to": "a1", "at": "4s"},
        {"do": "publish", "at": "4s"},
    ]);
    let outcome = run(&servers, &case(json!({"slaves": 1, "replication": "sync"}), "10s", steps), Level::Full, true);
    assert_eq!(
        receipts(&outcome),
        ["a0: send ok, offset 0", "a0: send answered 12 (stored, slave timed out), offset 1"]
    );
}

#[test]
fn the_controller_promotes_the_slave_when_the_master_crashes() {
    let Some(servers) = servers() else { return };
    let steps = json!([
        {"do": "publish"},
        {"do": "crash", "node": "a0", "at": "4s"},
        {"do": "publish", "at": "4s"},
    ]);
    let case = case(json!({"slaves": 1, "replication": "controller-all-ack"}), "15s", steps);
    let outcome = run(&servers, &case, Level::Full, true);
    let receipts = receipts(&outcome);
    assert!(
        receipts.len() == 2 && receipts[1].starts_with("a1: ") && receipts[1].ends_with("offset 1"),
        "{receipts:?}"
    );
    assert!(outcome.history.lines().any(|line| line.text.ends_with("bytes of replication")));
}

#[test]
fn a_run_in_the_sandbox_replays() {
    let Some(servers) = servers() else { return };
    let case = case(json!({}), "1s", json!([{"do": "publish"}]));
    let [first, second] = [(); 2].map(|()| run(&servers, &case, Level::Full, false));
    assert_eq!(receipts(&first), ["a0: send ok, offset 0"]);
    assert_eq!(first.hash, second.hash);
}

#[test]
fn a_server_that_does_not_start_is_reported_with_the_end_of_its_log() {
    let Some(mut servers) = servers() else { return };
    servers.get_mut("name-server").unwrap().args.insert(0, "NoSuchClass".into());
    let ending = run(&servers, &case(json!({}), "1s", json!([])), Level::Full, true).ending;
    let Ending::Harness(message) = ending else { panic!("{ending:?}") };
    assert!(message.starts_with("ns did not start: it ended with exit code 1. Its log ends:\n"), "{message}");
    assert!(message.contains("Could not find or load main class NoSuchClass"), "{message}");
}

#[test]
fn no_server_starts_outside_a_network_namespace() {
    let outcome = run(&Programs::new(), &case(json!({}), "1s", json!([])), Level::None, true);
    assert!(matches!(&outcome.ending, Ending::Unsupported(why) if why.contains("network namespace")));
}
