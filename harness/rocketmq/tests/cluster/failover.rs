//! Crashes, restarts, replication and changes of master.

use std::collections::BTreeMap;
use std::net::SocketAddrV4;

use lockstride_models::rocketmq::{Code, Fact, Reply, Request};
use lockstride_models::{Fault, Links, NodeName, Time};
use serde_json::json;

use crate::bench::{Bench, address};
use crate::requests::*;

const A0: NodeName = NodeName::fixed("a0");
const A1: NodeName = NodeName::fixed("a1");
const SECOND: Option<Time> = Some(Time::secs(1));

fn partition(from: &str, to: &str) -> Fault {
    Fault::Partition(Links { from: Some(NodeName::fixed(from)), to: Some(NodeName::fixed(to)), one_way: false })
}

fn listed(nodes: &[(i64, &str)]) -> BTreeMap<i64, SocketAddrV4> {
    nodes.iter().map(|(id, node)| (*id, address(node))).collect()
}

async fn route(bench: &Bench) -> BTreeMap<i64, SocketAddrV4> {
    match bench.ask("ns", Request::Route { topic: "T".into() }).await.reply {
        Reply::Route(route) => route.brokers["a"].addresses.clone(),
        _ => BTreeMap::new(),
    }
}

async fn length(bench: &Bench, node: &str) -> Reply {
    bench.ask(node, Request::MaxOffset { queue: queue("T") }).await.reply
}

fn lost(bench: &Bench) -> usize {
    bench.facts().iter().map(|fact| if let Fact::TailLost { messages, .. } = fact { messages.len() } else { 0 }).sum()
}

#[test]
fn a_crash_goes_back_to_the_last_flush_and_a_restart_does_not() {
    for (fault, survivor) in [(Fault::Crash(A0), 1), (Fault::Restart(A0), 2)] {
        Bench::run(json!({}), async move |bench| {
            bench.ask("a0", commit(1)).await;
            bench.sleep(Time::secs(6)).await;
            bench.ask("a0", commit(2)).await;
            bench.ask("a0", lock("x")).await;
            bench.ask("a0", send(&[("DELAY", "2")])).await;
            bench.inject(fault, SECOND).await;
            assert_eq!(route(bench).await, listed(&[]));
            bench.sleep(Time::secs(6)).await;

            assert_eq!(route(bench).await, listed(&[(0, "a0")]));
            assert_eq!(bench.ask("a0", query_offset()).await.reply, Reply::Offset(survivor));
            assert!(is_granted(bench.ask("a0", lock("y")).await));
            assert_eq!(length(bench, "a0").await, Reply::Offset(1));
            let rolled_back = bench.facts().iter().any(|fact| matches!(fact, Fact::OffsetsSet { .. }));
            assert_eq!(rolled_back, survivor == 1);
        });
    }
}

#[test]
fn a_crash_releases_again_what_was_released_since_the_last_flush() {
    Bench::run(json!({}), async |bench| {
        bench.ask("a0", send(&[("DELAY", "1")])).await;
        bench.sleep(Time::secs(2)).await;
        bench.inject(Fault::Crash(A0), SECOND).await;
        bench.sleep(Time::secs(2)).await;
        assert_eq!(length(bench, "a0").await, Reply::Offset(2));
    });
}

#[test]
fn a_slave_has_messages_at_once_and_offsets_a_period_later() {
    Bench::run(json!({ "slaves": 1 }), async |bench| {
        bench.ask("a0", send(&[])).await;
        bench.ask("a0", commit(1)).await;
        bench.sleep(Time::secs(59)).await;
        assert_eq!(length(bench, "a1").await, Reply::Offset(1));
        assert_eq!(bench.ask("a1", query_offset()).await.code, Code::NO_OFFSET);
        bench.sleep(Time::secs(2)).await;
        assert_eq!(bench.ask("a1", query_offset()).await.reply, Reply::Offset(1));
        assert_eq!(bench.ask("a1", send(&[])).await.code, Code::BUSY);
        assert_eq!(bench.ask("a1", Request::Pull(pull("T", 0))).await.code, Code::BUSY);

        bench.ask("a1", Request::Commit { group: "g".into(), queue: queue("T"), offset: 9 }).await;
        bench.sleep(Time::secs(60)).await;
        assert_eq!(bench.ask("a1", query_offset()).await.reply, Reply::Offset(1));
    });
}

#[test]
fn a_readable_slave_corrects_nobody() {
    Bench::run(json!({ "slaves": 1, "slave-read": true }), async |bench| {
        let Reply::Pulled(pulled) = bench.ask("a1", Request::Pull(pull("T", 5))).await.reply else { panic!() };
        assert_eq!(pulled.next_offset, 5);
    });
}

#[test]
fn a_promotion_loses_only_the_tail_that_the_slave_never_got() {
    for (lose_tail, kept) in [(true, 1), (false, 3)] {
        Bench::run(json!({ "slaves": 2 }), async move |bench| {
            bench.ask("a0", send(&[])).await;
            bench.sleep(Time::secs(1)).await;
            bench.inject(partition("a0", "a1"), Some(Time::secs(5))).await;
            bench.ask("a0", send(&[])).await;
            bench.ask("a0", send(&[])).await;
            bench.inject(Fault::Promote { node: A1, lose_tail }, None).await;
            assert_eq!(lost(bench), 3 - kept);
            assert_eq!(route(bench).await, listed(&[(0, "a1"), (1, "a0"), (2, "a2")]));
            assert_eq!(bench.ask("a0", send(&[])).await.code, Code::BUSY);

            bench.ask("a1", send(&[])).await;
            bench.sleep(Time::secs(6)).await;
            for node in ["a0", "a1", "a2"] {
                assert_eq!(length(bench, node).await, Reply::Offset(kept as i64 + 1), "{node}");
            }
        });
    }
}

#[test]
fn a_sync_master_waits_for_its_slave_until_the_timeout() {
    Bench::run(json!({ "slaves": 1, "replication": "sync", "slave-timeout": "2s" }), async |bench| {
        assert_eq!(bench.ask("a0", send(&[])).await.code, Code::SUCCESS);
        bench.inject(partition("a0", "a1"), None).await;
        assert_eq!(bench.ask("a0", send(&[("WAIT", "false")])).await.code, Code::SUCCESS);
        assert_eq!(bench.ask("a0", send(&[])).await.code, Code::SLAVE_TIMEOUT);
        assert_eq!(bench.now().as_millis() / 1000, 2);
        assert_eq!(length(bench, "a0").await, Reply::Offset(3));

        let conn = bench.dial("a0").await;
        let id = bench.begin(conn, send(&[])).await;
        bench.sleep(Time::secs(1)).await;
        bench.inject(Fault::Promote { node: A1, lose_tail: true }, None).await;
        assert_eq!(bench.answer(conn, id).await.code, Code::SLAVE_TIMEOUT);
    });
}

#[test]
fn all_ack_hides_the_tail_until_the_slave_has_it_or_is_expelled() {
    Bench::run(json!({ "slaves": 1, "replication": "controller-all-ack" }), async |bench| {
        bench.inject(partition("a0", "a1"), None).await;
        assert_eq!(bench.ask("a0", send(&[])).await.code, Code::SLAVE_TIMEOUT);
        assert_eq!(length(bench, "a0").await, Reply::Offset(0));
        bench.sleep(Time::secs(13)).await;
        assert_eq!(length(bench, "a0").await, Reply::Offset(1));
        assert_eq!(bench.ask("a0", send(&[])).await.code, Code::SUCCESS);

        let replicas = bench.ask("ns", Request::Replicas { brokers: ["a".into()].into() }).await;
        let Reply::Replicas(sets) = replicas.reply else { panic!() };
        assert_eq!(sets["a"].out_of_sync, [address("a1")]);
        bench.inject(Fault::Crash(A0), None).await;
        bench.sleep(Time::secs(30)).await;
        assert_eq!(route(bench).await, listed(&[(2, "a1")]), "a slave that is not in sync is never elected");
    });
}

#[test]
fn a_controller_replaces_a_dead_master_at_once_and_a_frozen_one_later() {
    Bench::run(json!({ "slaves": 1, "replication": "controller" }), async |bench| {
        bench.sleep(Time::secs(1)).await;
        bench.inject(Fault::Crash(A0), SECOND).await;
        assert_eq!(route(bench).await, listed(&[(2, "a1")]));
        bench.sleep(Time::millis(300)).await;
        assert_eq!(route(bench).await, listed(&[(0, "a1")]));
        bench.sleep(Time::secs(2)).await;
        assert_eq!(route(bench).await, listed(&[(0, "a1"), (1, "a0")]));

        bench.inject(Fault::Pause(A1), Some(Time::secs(20))).await;
        bench.sleep(Time::secs(11)).await;
        assert_eq!(route(bench).await, listed(&[(0, "a1"), (1, "a0")]));
        bench.sleep(Time::secs(2)).await;
        assert_eq!(route(bench).await, listed(&[(0, "a0")]));
        bench.sleep(Time::secs(10)).await;
        assert_eq!(route(bench).await, listed(&[(0, "a0"), (2, "a1")]));
    });
}

#[test]
fn a_broker_that_the_name_server_cannot_hear_leaves_the_route() {
    Bench::run(json!({}), async |bench| {
        bench.sleep(Time::secs(1)).await;
        bench.inject(partition("a0", "ns"), Some(Time::secs(130))).await;
        bench.sleep(Time::secs(119)).await;
        assert_eq!(route(bench).await, listed(&[(0, "a0")]));
        bench.sleep(Time::secs(2)).await;
        assert_eq!(route(bench).await, listed(&[]));
        bench.sleep(Time::secs(12)).await;
        assert_eq!(route(bench).await, listed(&[(0, "a0")]));
    });
}

#[test]
fn routes_come_back_after_a_name_server_restart_and_stay_while_stale() {
    Bench::run(json!({ "slaves": 1, "replication": "controller" }), async |bench| {
        bench.inject(Fault::Crash(NodeName::fixed("ns")), Some(Time::secs(30))).await;
        bench.sleep(Time::secs(31)).await;
        bench.inject(Fault::StaleRoute, Some(Time::secs(10))).await;
        bench.inject(Fault::Promote { node: A1, lose_tail: false }, None).await;
        assert_eq!(route(bench).await, listed(&[(0, "a0"), (2, "a1")]));
        bench.sleep(Time::secs(10)).await;
        assert_eq!(route(bench).await, listed(&[(0, "a1"), (1, "a0")]));
    });
}

/// Whatever faults came before, the replicas end with one master and one log, and each stored message is either in it
/// or was reported lost.
#[test]
fn replicas_agree_once_random_faults_have_ended() {
    use lockstride_engine::random::{Rng, stream};
    use lockstride_rocketmq::cluster::Draft;

    const NODES: [&str; 4] = ["a0", "a1", "a2", "ns"];
    for seed in 0..200 {
        let mode = ["async", "sync", "controller", "controller-all-ack"][seed as usize % 4];
        Bench::run(json!({ "slaves": 2, "replication": mode }), async move |bench| {
            let mut chance = stream(seed, "faults");
            for _ in 0..30 {
                let [node, other] = [(); 2].map(|()| NodeName::fixed(NODES[chance.random_range(0..4)]));
                let links = Links { from: Some(node), to: Some(other), one_way: chance.random() };
                let fault = match chance.random_range(0..10) {
                    0 => Fault::Crash(node),
                    1 => Fault::Restart(node),
                    2 => Fault::Pause(node),
                    3 => Fault::Partition(links),
                    4 => Fault::Reset(links),
                    5 => Fault::HalfOpen(links),
                    6 => Fault::Refuse(links),
                    7 => Fault::Stall(links),
                    _ => Fault::Promote { node, lose_tail: chance.random() },
                };
                let length = Time::secs([1, 5, 20, 140][chance.random_range(0..4)]);
                bench.with(move |_, sim| sim.inject(fault, Some(length))).await;
                bench.sleep(Time::micros([1, 500, 300_000, 9_000_000][chance.random_range(0..4)])).await;
                bench.with(|cluster, sim| cluster.store(sim, &queue("T"), Draft::default()).unwrap()).await;
            }
            bench.sleep(Time::secs(300)).await;

            let master = bench.with(|cluster, _| cluster.master("a").unwrap()).await;
            let route = route(bench).await;
            assert_eq!((route.len(), route.get(&0)), (3, Some(&address(master.as_str()))), "seed {seed}");
            assert_eq!(bench.ask(master.as_str(), send(&[])).await.code, Code::SUCCESS, "seed {seed}");
            bench.sleep(Time::secs(1)).await;
            let kept = 31 - lost(bench) as i64;
            for node in &NODES[..3] {
                assert_eq!(length(bench, node).await, Reply::Offset(kept), "seed {seed}, {node}");
            }
        });
    }
}
