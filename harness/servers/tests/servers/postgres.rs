//! PostgreSQL and its observer.

use lockstride_engine::Ending;
use lockstride_hosts::Level;
use lockstride_servers::Product::Postgres;
use serde_json::{Value, json};

use crate::{Script, ask, briefly, partition, promote, sql};

const ALL: &str = "SELECT string_agg(n::text, ' ' ORDER BY n) FROM t";

fn insert(n: u32) -> Value {
    ask(&format!("INSERT INTO t VALUES ({n})"))
}

#[test]
fn commits_outlast_a_crash_a_restart_and_a_pause() {
    let steps = [
        insert(1),
        briefly("crash", "pg0"),
        insert(2),
        insert(3),
        briefly("restart", "pg0"),
        insert(4),
        json!({"do": "pause", "node": "pg0", "for": "12s"}),
        insert(5),
        sql(ALL),
    ];
    let (inserted, back) = ("INSERT 0 1", "pg0 serves");
    let expected = [inserted, back, "no connection", inserted, back, "57P01", r#"rows [["1 3"]]"#, inserted];
    Script::new(Postgres, "none", steps).says(&expected);
}

#[test]
fn a_connection_is_cut_just_before_any_message_or_its_answer() {
    // Parse, bind, execute and sync go together, and the sync commits.
    let cuts = ["lose-request", "lose-answer"].into_iter().flat_map(|fault| (1..=4).map(move |nth| (fault, nth)));
    let steps =
        cuts.zip(1..).flat_map(|((fault, nth), n)| [ask("SELECT 0"), json!({"do": fault, "nth": nth}), insert(n)]);
    let expected = [&["0", "no connection"].repeat(8)[..], &["5 6 7 8"]].concat();
    Script::new(Postgres, "none", steps.chain([ask(ALL)])).says(&expected);
}

#[test]
fn a_commit_can_be_named() {
    let transaction =
        |fault, n| [json!({"do": fault, "request": "commit"}), ask("begin"), insert(n), ask("/* */ Commit")];
    let steps = [&transaction("lose-request", 1)[..], &transaction("lose-answer", 2), &[ask(ALL)]].concat();
    let expected = [&["BEGIN", "INSERT 0 1", "no connection"].repeat(2)[..], &["2"]].concat();
    Script::new(Postgres, "none", steps).says(&expected);
}

#[test]
fn a_half_open_connection_frees_its_locks_and_tells_its_client_later() {
    let steps = [
        ask("begin"),
        insert(1),
        json!({"do": "half-open", "for": "18s"}),
        ask("commit"),
        sql("INSERT INTO t VALUES (1)"),
    ];
    Script::new(Postgres, "none", steps).says(&["BEGIN", "INSERT 0 1", "rows []", "no connection"]);
}

#[test]
fn a_synchronous_standby_has_every_acknowledged_commit() {
    let on_standby = json!({"do": "ask", "node": "pg1", "text": "INSERT INTO t VALUES (9)"});
    let on_primary = json!({"do": "ask", "node": "pg0", "text": "INSERT INTO t VALUES (1)"});
    let steps = [on_standby, on_primary, partition("pg1", "pg0"), insert(2), promote("pg1"), insert(3), ask(ALL)];
    let expected = ["25006", "INSERT 0 1", "no connection", "pg1 leads", "INSERT 0 1", "1 3"];
    Script::new(Postgres, "synchronous", steps).says(&expected);
}

#[test]
fn an_asynchronous_standby_loses_the_tail_and_the_old_primary_stays_down() {
    let steps = [
        insert(1),
        partition("pg1", "pg0"),
        insert(2),
        json!({"do": "crash", "node": "pg0", "for": "7s"}),
        promote("pg1"),
        json!({"do": "ask", "node": "pg0", "text": "SELECT 0"}),
        briefly("crash", "pg1"),
        insert(3),
        sql(ALL),
    ];
    let inserted = "INSERT 0 1";
    let expected = [inserted, inserted, "pg1 leads", "no connection", "pg1 serves", inserted, r#"rows [["1 3"]]"#];
    Script::new(Postgres, "asynchronous", steps).says(&expected);
}

#[test]
fn the_observer_has_sessions_and_a_listener() {
    let other = |text| json!({"do": "sql", "session": "other", "text": text});
    let listen = |text| json!({"do": "listen", "text": text});
    let steps = [
        listen("public.a"),
        listen("b"),
        sql("BEGIN; INSERT INTO t VALUES (1); NOTIFY b, 'it'; SELECT NULL, 1.50"),
        other("INSERT INTO t VALUES (1)"),
        sql("SELECT count(*) FROM pg_stat_activity WHERE wait_event_type = 'Lock'"),
        sql("COMMIT; SELECT pg_sleep(1) IS NULL"),
        json!({"do": "crash", "node": "pg0", "for": "7s"}),
        sql("SELECT 0"),
        sql(ALL),
    ];
    let Some(outcome) = Script::new(Postgres, "none", steps).run_at(Level::Full, false) else { return };
    let mut said = crate::said(&outcome);
    said[4..7].sort();
    let before_crash = ["rows []", "rows []", r#"rows [[null,"1.50"]]"#, r#"rows [["1"]]"#, "b has it", "error 23505"];
    let after = [r#"rows [["f"]]"#, "listener lost", "error ", "pg0 serves", r#"rows [["1"]]"#];
    assert_eq!(said, [&before_crash[..], &after].concat());
}

#[test]
fn the_port_gives_no_way_to_files_or_programs() {
    let superuser = json!({"do": "ask", "text": "SELECT 0", "change": ["lockstride", "postgres"]});
    let steps = [ask("SELECT pg_read_file('PG_VERSION')"), ask("COPY t FROM PROGRAM 'true'"), superuser];
    Script::new(Postgres, "none", steps).says(&["42501", "42501", "28000"]);
}

#[test]
fn a_server_that_dies_unasked_is_a_harness_fault() {
    let steps = [sql("COPY t FROM PROGRAM 'kill -9 $(head -1 postmaster.pid)'"), sql("SELECT 0")];
    let Some(outcome) = Script::new(Postgres, "none", steps).run_at(Level::Full, false) else { return };
    assert_eq!(outcome.ending, Ending::Harness("pg0 ended with signal SIGKILL".into()));
}
