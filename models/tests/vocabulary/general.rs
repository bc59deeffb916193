//! Times, names, faults and the ledger.

use std::time::Duration;

use lockstride_models::unique_keys::Moment;
use lockstride_models::wire::{Message, Turn};
use lockstride_models::{Entry, Event, Fault, KeyedBy, Ledger, Links, Model, NodeName, Requests, Time, orderly_retry};
use schemars::schema_for;
use serde_json::json;

use crate::{read, refusal};

const C1: NodeName = NodeName::fixed("c1");
const A0: NodeName = NodeName::fixed("a0");

#[test]
fn times_convert_and_saturate() {
    let mut time = Time::secs(1) + Time::millis(500);
    time += Time::micros(250_000);
    assert_eq!((time, time.as_millis(), time.as_secs_f64()), (Time::nanos(1_750_000_000), 1750, 1.75));
    assert_eq!((format!("{time} {time:?}"), time.as_nanos()), ("1.750s 1.75s".into(), 1_750_000_000));
    assert_eq!([time, Time::secs(2)].map(|time| time.round_up(Time::secs(1))), [Time::secs(2); 2]);
    assert_eq!([Time::from(Duration::MAX), Time::NEVER + time, Time::NEVER * 2], [Time::NEVER; 3]);
    assert_eq!(time - Time::NEVER, Time::ZERO);
}

#[test]
fn a_time_needs_its_unit() {
    assert_eq!(read::<Time>(json!("1m 30s")), Time::secs(90));
    assert_eq!(json!(Time::secs(90)), "1m 30s");
    assert!(refusal::<Time>(json!(90)).contains("expected a time with its unit"));
}

#[test]
fn a_node_name_is_short_and_plain() {
    assert_eq!(format!("{:?}", read::<NodeName>(json!("node-10a"))), "node-10a");
    for name in ["", "a b", "a/b", "é", "node-1000"] {
        assert!(refusal::<NodeName>(json!(name)).contains("is not a node name"), "{name}");
    }
}

#[test]
fn schemas_describe_the_text_forms() {
    for (name, schema) in
        [("Time", schema_for!(Time)), ("NodeName", schema_for!(NodeName)), ("Moment", schema_for!(Moment))]
    {
        assert_eq!([schema.get("title"), schema.get("type")], [Some(&json!(name)), Some(&json!("string"))]);
    }
    assert_eq!(schema_for!(KeyedBy<NodeName, Time>).get("title").unwrap(), "TimeByNodeName");
    let inline = json!({
        "type": "object",
        "propertyNames": {"$ref": "#/$defs/NodeName"},
        "additionalProperties": {"$ref": "#/$defs/Time"},
    });
    assert_eq!(schema_for!(Vec<KeyedBy<NodeName, Time>>).get("items"), Some(&inline));
}

#[test]
fn a_fault_strikes_only_what_it_names() {
    let links = |one_way| Links { from: Some(NodeName::fixed("c")), to: Some(A0), one_way };
    assert_eq!([true, false].map(|one_way| links(one_way).carries(A0, C1)), [false, true]);
    assert!(links(true).carries(C1, A0) && !links(false).carries(C1, NodeName::fixed("a1")));

    let requests: Requests = read(json!({"request": "send", "subject": "%RETRY%", "from": "c", "to": "a0"}));
    assert!(requests.matches("send", "%RETRY%g", C1, A0));
    for (kind, subject, from, to) in [
        ("pull", "%RETRY%g", C1, A0),
        ("send", "T", C1, A0),
        ("send", "%RETRY%g", A0, A0),
        ("send", "%RETRY%g", C1, C1),
    ] {
        assert!(!requests.matches(kind, subject, from, to), "{kind} {subject} {from} {to}");
    }
}

#[test]
fn faults_say_what_they_do() {
    for (fault, words) in [
        (json!({"delay": [{"from": "c1"}, "2s"]}), "delay c1 <-> all, by 2.000s"),
        (json!({"lose": [{"to": "a", "one-way": true}, 5]}), "lose all -> a, 5%"),
        (json!({"half-open": {}}), "half-open all <-> all"),
        (json!({"promote": {"node": "a1", "lose_tail": true}}), "promote a1, losing the tail"),
        (
            json!({"error": [{"request": "lock", "nth": 2, "times": 3}, 1]}),
            "error on lock, from number 2, 3 in a row: code 1",
        ),
    ] {
        assert_eq!(read::<Fault>(fault).to_string(), words);
    }
}

#[test]
fn a_tally_keeps_every_kind_of_fault_under_which_its_rule_was_checked() {
    struct Content;
    impl Model<(), ()> for Content {
        fn observe(&mut self, _: &Entry<(), ()>, ledger: &mut Ledger) {
            ledger.held(orderly_retry::OR_1);
        }
    }
    let mut ledger = Ledger::default();
    for faults in [0b011, 0b110] {
        ledger.judge(&mut Content, &Entry { id: 0, at: Time::ZERO, event: Event::Healed }, faults);
    }
    assert_eq!((ledger.tallies["OR-1"].checks, ledger.tallies["OR-1"].under_faults), (2, 0b111));
}

#[test]
fn a_servers_message_is_of_a_known_kind() {
    let saved = |kind, subject| json!({"kind": kind, "subject": subject, "length": 9, "turn": Turn::OneWay});
    assert_eq!(read::<Message>(saved("sync", "")).to_string(), "sync (9 B)");
    assert_eq!(read::<Message>(saved("listen", "jobs")).to_string(), "listen: jobs (9 B)");
    assert!(refusal::<Message>(saved("shout", "")).contains("unknown variant `shout`"));
}
