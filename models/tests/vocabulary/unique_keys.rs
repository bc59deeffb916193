//! What a River client can be asked, and the settings of a run.

use lockstride_models::unique_keys::*;
use serde_json::{Value, json};

use crate::{read, refusal};

fn asked(abilities: &Abilities, route: Route, job: Value) -> Value {
    json!(abilities.fit(route, &read(job)))
}

#[test]
fn an_adapter_of_the_profile_inserts_only_echo_jobs_that_it_can_express() {
    let (profile, full) = (Abilities::default(), Abilities { any_job: true, ..Abilities::default() });
    let echo = json!({"by-period": "1s 1ms", "by-state": ["running"]});
    assert_eq!(asked(&profile, Route::Insert, echo.clone()), echo);
    for job in [
        json!({"kind": "other"}),
        json!({"args": "{}"}),
        json!({"paths": [["a"]]}),
        json!({"by-state": ["asleep"]}),
        json!({"by-period": "1s 1us"}),
    ] {
        assert_eq!(asked(&profile, Route::Insert, job.clone()), Value::Null);
        assert_eq!(asked(&full, Route::Insert, job.clone()), job);
    }
}

#[test]
fn an_adapter_of_the_profile_is_asked_for_the_keys_of_its_own_kinds() {
    let asked = |job| asked(&Abilities::default(), Route::Key, job);
    let fancy = json!({
        "by-queue": true, "message": "m", "types": ["shared"], "pending": true, "priority": 2, "max-attempts": 3,
        "tags": ["tag"],
    });
    let simple = json!({"kind": "conformance_simple", "args": r#"{"id":42}"#, "queue": "default", "by-queue": true});
    assert_eq!(asked(fancy), simple);
    let all = json!({"kind": "conformance_all_args", "args": r#"{"a":1}"#, "queue": "default", "by-args": true});
    assert_eq!(asked(json!({"args": r#"{ "a": 1 }"#, "by-args": true})), all);
    assert_eq!(asked(json!({"args": "{}"})), Value::Null, "it would hash a job that has no option");

    let selected = |kind, paths| asked(json!({"kind": kind, "args": "{}", "by-args": true, "paths": paths}));
    for (kind, count) in [("conformance_selected_args", 4), ("conformance_dotted_selected_args", 9)] {
        let paths = profile_paths(kind);
        assert_eq!(selected(kind, paths.clone())["paths"].as_array().unwrap().len(), count);
        assert_eq!(selected(kind, paths[1..].into()), Value::Null);
    }
}

#[test]
fn a_refusal_is_excused_only_for_what_a_client_cannot_hold() {
    let excused = |any_job, route, job, sqlstate: Option<&str>| {
        let failure = read(json!({"kind": "error", "sqlstate": sqlstate, "message": ""}));
        Abilities { any_job, ..Abilities::default() }.may_refuse(route, &read(job), &failure)
    };
    assert!(excused(false, Route::Key, json!({"kind": "conformance_all_args"}), None));
    assert!(!excused(false, Route::Key, json!({"kind": "conformance_simple"}), None));
    assert!(!excused(true, Route::Key, json!({"kind": "conformance_all_args"}), None));
    assert!(excused(true, Route::Insert, json!({"args": r#"{"a":"\u0000"}"#}), None));
    assert!(excused(true, Route::Insert, json!({}), Some("22003")));
    assert!(!excused(true, Route::Insert, json!({}), Some("23505")));
}

#[test]
fn a_topology_names_its_nodes() {
    let nodes = |json| {
        let topology: Topology = read(json);
        Vec::from_iter(topology.clients().chain(topology.servers()))
    };
    assert_eq!(nodes(json!({"database": false, "zone": "XST-5:30"})), [CLIENTS[0]]);
    assert_eq!(nodes(json!({})), [CLIENTS[0], PRIMARY]);
    let replicated = json!({"clients": 2, "standby": "synchronous", "on-standby": "c2"});
    assert_eq!(nodes(replicated), [CLIENTS[0], CLIENTS[1], PRIMARY, STANDBY]);
}

#[test]
fn a_topology_that_cannot_be_built_is_refused() {
    for (topology, cause) in [
        (json!({"clients": 0}), "`clients` is from 1 to 4"),
        (json!({"clients": 5}), "`clients` is from 1 to 4"),
        (json!({"standby": "synchronous", "database": false}), "`standby` needs the database"),
        (json!({"zone": "X Y"}), "`zone` is a value for TZ"),
        (json!({"on-standby": "c1"}), "`on-standby` needs `standby`"),
        (json!({"standby": "synchronous", "on-standby": "c2"}), "`on-standby` names one of the clients"),
    ] {
        assert!(refusal::<Topology>(topology).starts_with(cause), "{cause}");
    }
}

#[test]
fn columns_keep_their_text_forms() {
    assert_eq!(read::<Key>(json!("0f7A")).0, [0x0f, 0x7a][..]);
    assert_eq!(["0f7", "0g"].map(Key::from_hex), [None, None]);
    assert_eq!(read::<Moment>(json!("2001-02-03T04:05:06+05:30")).to_string(), "2001-02-03T04:05:06+05:30");
    let finals = State::ALL.into_iter().filter(|state| state.is_final());
    assert_eq!(Vec::from_iter(finals), [State::Cancelled, State::Completed, State::Discarded]);
    assert!(Reply::Keys(vec![Err(Failure::error("no such state"))]).to_string().contains("no such state"));
}
