//! Where the servers share the machine's network, users and files.

use std::path::Path;

use lockstride_hosts::Level;
use lockstride_servers::Product;
use serde_json::json;

use crate::{Script, ask, promote, said, sql};

const OTHER_HOSTS: [(Level, bool); 3] = [(Level::Reduced, false), (Level::Full, true), (Level::None, true)];

#[test]
fn each_server_needs_its_password() {
    let trials = [
        (Product::Postgres, "SELECT 1", ["1", "28P01"]),
        (Product::Redis, "PING", ["+PONG", "-WRONGPASS"]),
        (Product::Nats, "server", ["nats0", "-ERR 'Authorization Violation'"]),
    ];
    for ((product, text, expected), (level, real_time)) in
        trials.into_iter().flat_map(|trial| OTHER_HOSTS.map(|host| (trial, host)))
    {
        let wrong = json!({"do": "ask", "text": text, "change": [":pw", ":px"]});
        let Some(outcome) = Script::new(product, "none", [ask(text), wrong]).run_at(level, real_time) else { continue };
        assert_eq!(said(&outcome), expected, "{level}");
        assert!(outcome.history.lines().all(|line| !line.text.contains("pw")));
    }
}

#[test]
fn postgres_fails_over_and_leaves_nothing_behind() {
    let traces = "SELECT pg_backend_pid(), current_setting('data_directory'), \
                  regexp_replace(split_part(pg_read_file('postmaster.pid'), E'\\n', 7), '.* ', '')";
    for (level, real_time) in OTHER_HOSTS {
        let steps = [ask("INSERT INTO t VALUES (1)"), sql(traces), promote("pg1"), sql("SELECT n FROM t")];
        let Some(outcome) = Script::new(Product::Postgres, "synchronous", steps).run_at(level, real_time) else {
            continue;
        };
        let said = said(&outcome);
        assert!(said.contains(&r#"rows [["1"]]"#.into()), "{level}: {said:?}");
        if level == Level::Full {
            continue;
        }
        let row = said.iter().find_map(|text| serde_json::from_str(text.strip_prefix("rows ")?).ok());
        let [[backend, folder, segment]]: [[String; 3]; 1] = row.unwrap();
        assert!(!Path::new(&folder).parent().unwrap().exists());
        if cfg!(target_os = "linux") {
            // An orphan that has ended may not have been reaped yet, but then it has no executable.
            assert!(!Path::new(&format!("/proc/{backend}/exe")).exists());
            let segments = std::fs::read_to_string("/proc/sysvipc/shm").unwrap();
            assert!(segments.lines().all(|line| line.split_whitespace().nth(1) != Some(&segment)));
        }
    }
}
