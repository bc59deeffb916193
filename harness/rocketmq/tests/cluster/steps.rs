//! Topologies, and what a scenario's steps do to the cluster directly.

use lockstride_models::Time;
use lockstride_models::rocketmq::{Code, Kind, Perm, Pull, Queue, Reply, Request};
use lockstride_rocketmq::cluster::{Draft, Topology};
use serde_json::json;

use crate::bench::Bench;
use crate::requests::*;

#[test]
fn a_topology_past_a_limit_is_refused_with_the_cause() {
    for (topology, cause) in [
        (json!({ "brokers": 5 }), "5 is not between 1 and 4"),
        (json!({ "slaves": -1 }), "-1 is not between 0 and 3"),
        (json!({ "delay-levels": [] }), "give 1 to 64 delay levels"),
        (json!({ "topics": ["a b"] }), "a name consists of"),
        (json!({ "slave": 1 }), "unknown field `slave`"),
    ] {
        let error = serde_json::from_value::<Topology>(topology).unwrap_err().to_string();
        assert!(error.contains(cause), "{error}");
    }
}

#[test]
fn a_stored_message_wakes_a_hold_and_can_be_trimmed_or_truncated() {
    Bench::run(json!({}), async |bench| {
        let conn = bench.dial("a0").await;
        let id = bench.begin(conn, Request::Pull(Pull { hold_ms: Some(15_000), ..pull("T", 0) })).await;
        bench.sleep(Time::secs(1)).await;
        for _ in 0..5 {
            bench.with(|cluster, sim| cluster.store(sim, &queue("T"), Draft::default())).await.unwrap();
        }
        assert_eq!(messages(&bench.answer(conn, id).await).len(), 5);
        assert!(bench.now() < Time::secs(2));

        bench.with(|cluster, sim| cluster.trim(sim, &queue("T"), 2)).await;
        bench.with(|cluster, sim| cluster.truncate(sim, &queue("T"), 4)).await;
        for (offset, next) in [(0, 2), (5, 4)] {
            let answer = bench.call(conn, Request::Pull(pull("T", offset))).await;
            let Reply::Pulled(pulled) = answer.reply else { panic!() };
            assert_eq!((answer.code, pulled.next_offset), (Code::OFFSET_MOVED, next));
        }
        assert!(!bench.with(|cluster, _| cluster.is_all_committed("g", "T")).await);
        bench.with(|cluster, sim| cluster.set_offset(sim, "g", &queue("T"), 4)).await;
        assert!(bench.with(|cluster, _| cluster.is_all_committed("g", "T")).await);
        for nowhere in [Queue::new("T", "b", 0), Queue::new("T", "a", 4)] {
            assert_eq!(bench.with(move |cluster, sim| cluster.store(sim, &nowhere, Draft::default())).await, None);
        }
    });
}

#[test]
fn healing_undoes_what_steps_made_up_hid_and_forbade() {
    Bench::run(json!({}), async |bench| {
        let conn = bench.dial("a0").await;
        bench.call(conn, heartbeat("x", vec![consumer("g", vec![])])).await;
        bench.unread(conn);
        bench
            .with(|cluster, sim| {
                cluster.make_up_member(sim, "g", "ghost", true);
                assert!(cluster.make_up_lock(sim, "g", "ghost", &queue("T"), Time::NEVER));
                cluster.set_permission(sim, "T", Perm::WRITE);
                cluster.hide_route("T", true);
            })
            .await;
        bench.read(conn, |frame| frame.kind() == Kind::MembersChanged).await;

        for healed in [false, true] {
            let succeeds = async |node, request| bench.ask(node, request).await.code == Code::SUCCESS;
            assert_eq!(succeeds("a0", Request::Members { group: "g".into() }).await, !healed);
            assert_eq!(succeeds("ns", Request::Route { topic: "T".into() }).await, healed);
            assert_eq!(is_granted(bench.ask("a0", lock("x")).await), healed);
            assert_eq!(bench.ask("a0", Request::Pull(pull("T", 0))).await.code != Code::NO_PERMISSION, healed);
            bench.sleep(Time::secs(25 * 3600)).await;
        }
    });
}
