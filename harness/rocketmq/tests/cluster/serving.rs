//! What depends on time, which the comparison with the real broker leaves out.

use lockstride_models::Time;
use lockstride_models::rocketmq::{Code, Pull, Reply, Request};
use serde_json::json;

use crate::bench::Bench;
use crate::requests::*;

#[test]
fn a_lock_lasts_for_one_lease_after_its_renewal() {
    Bench::run(json!({}), async |bench| {
        assert!(is_granted(bench.ask("a0", lock("x")).await));
        bench.sleep(Time::secs(50)).await;
        assert!(is_granted(bench.ask("a0", lock("x")).await));
        bench.sleep(Time::secs(59)).await;
        assert!(!is_granted(bench.ask("a0", lock("y")).await));
        bench.sleep(Time::secs(2)).await;
        assert!(is_granted(bench.ask("a0", lock("y")).await));
    });
}

#[test]
fn a_hold_ends_with_a_match_or_at_a_scan() {
    Bench::run(json!({}), async |bench| {
        let conn = bench.dial("a0").await;
        let held =
            |offset| Request::Pull(Pull { hold_ms: Some(15_000), expression: Some("A".into()), ..pull("T", offset) });
        assert_eq!(bench.call(conn, held(0)).await.code, Code::NOTHING_NEW);
        assert_eq!(bench.now().as_millis() / 1000, 20);

        let id = bench.begin(conn, held(0)).await;
        bench.call(conn, send(&[("TAGS", "A")])).await;
        assert_eq!(messages(&bench.answer(conn, id).await).len(), 1);
        assert_eq!(bench.now().as_millis() / 1000, 20);

        let id = bench.begin(conn, held(1)).await;
        bench.call(conn, send(&[("TAGS", "B")])).await;
        assert_eq!(bench.answer(conn, id).await.code, Code::NO_MATCH);
        assert_eq!(bench.now().as_millis() / 1000, 25);
    });
}

#[test]
fn a_delayed_message_comes_just_after_its_delay() {
    Bench::run(json!({}), async |bench| {
        for (offset, (level, delay)) in [("3", 10), ("99", 7200)].into_iter().enumerate() {
            bench.ask("a0", send(&[("DELAY", level)])).await;
            bench.sleep(Time::secs(delay) - Time::millis(10)).await;
            let pull = Request::Pull(pull("T", offset as i64));
            assert_eq!(bench.ask("a0", pull.clone()).await.code, Code::NOTHING_NEW);
            bench.sleep(Time::millis(111)).await;
            assert_eq!(bench.ask("a0", pull).await.code, Code::SUCCESS);
        }
    });
}

#[test]
fn silent_connections_and_members_are_dropped() {
    Bench::run(json!({}), async |bench| {
        let (silent, busy, to_name_server) = (bench.dial("a0").await, bench.dial("a0").await, bench.dial("ns").await);
        let members = Request::Members { group: "g".into() };
        bench.call(busy, heartbeat("x", vec![consumer("g", vec![])])).await;
        bench.sleep(Time::secs(119)).await;
        assert_eq!(bench.call(busy, members.clone()).await.reply, Reply::Members(["x".into()].into()));
        assert!(!bench.is_closed(silent));
        bench.sleep(Time::secs(2)).await;
        assert!(bench.is_closed(silent) && bench.is_closed(to_name_server) && !bench.is_closed(busy));
        bench.sleep(Time::secs(10)).await;
        assert!(bench.is_closed(busy));
        assert_eq!(bench.ask("a0", members).await.code, Code::SYSTEM_ERROR);
    });
}

#[test]
fn idle_hours_add_nothing_to_the_history() {
    Bench::run(json!({ "brokers": 2, "slaves": 2, "replication": "controller-all-ack" }), async |bench| {
        bench.ask("a0", send(&[])).await;
        bench.ask("a0", commit(1)).await;
        bench.sleep(Time::secs(60)).await;
        let before = bench.events();
        bench.sleep(Time::secs(20 * 3600)).await;
        assert_eq!(bench.events(), before);
        assert_eq!(bench.ask("ns", Request::Route { topic: "T".into() }).await.code, Code::SUCCESS);
    });
}
