//! Redis and NATS.

use lockstride_servers::Product::{Nats, Redis};
use serde_json::json;

use crate::{Script, ask, briefly, partition, promote};

#[test]
fn redis_keeps_its_data_and_can_lose_a_command_or_its_answer() {
    let cut = |fault| json!({"do": fault, "request": "command", "subject": "INCR n"});
    let count = || ask("INCR n");
    let steps = [cut("lose-request"), count(), cut("lose-answer"), count(), briefly("crash", "redis0"), count()];
    let steps = steps.into_iter().chain([briefly("restart", "redis0"), count(), count()]);
    let (gone, back) = ("no connection", "redis0 serves");
    Script::new(Redis, "none", steps).says(&[gone, gone, back, ":2", back, gone, ":3"]);
}

#[test]
fn a_redis_replica_takes_over_without_the_tail() {
    let count = || ask("INCR n");
    let steps = [count(), partition("redis1", "redis0"), count(), promote("redis1"), count(), count()];
    let steps = steps.into_iter().chain([briefly("crash", "redis1"), count(), count()]);
    let expected = [":1", ":2", "redis1 leads", "no connection", ":2", "redis1 serves", "no connection", ":3"];
    Script::new(Redis, "asynchronous", steps).says(&expected);
}

#[test]
fn nats_keeps_its_streams_and_can_lose_an_answer() {
    let create = ask(r#"$JS.API.STREAM.CREATE.s {"name":"s"}"#);
    let cut = json!({"do": "lose-answer", "request": "publish", "subject": "s"});
    let steps = [create, ask("s one"), cut, ask("s two"), briefly("crash", "nats0"), ask("s three")];
    let steps = steps.into_iter().chain([briefly("restart", "nats0"), ask("s four"), ask("s five")]);
    let (gone, back) = ("no connection", "nats0 serves");
    Script::new(Nats, "none", steps).says(&[r#""done""#, "1", gone, back, "3", back, gone, "4"]);
}

#[test]
fn another_nats_member_takes_over() {
    let create = ask(r#"$JS.API.STREAM.CREATE.s {"name":"s","num_replicas":3}"#);
    let mut steps = vec![create, ask("s one"), ask("server"), promote("nats1")];
    // Time for an election.
    steps.extend(vec![json!({"do": "rest"}); 4]);
    steps.extend([ask("server"), ask("server"), ask("s two")]);
    let expected = [r#""done""#, "1", "nats0", "nats0 serves", "nats1 leads", "no connection", "nats1", "2"];
    Script::new(Nats, "asynchronous", steps).says(&expected);
}
