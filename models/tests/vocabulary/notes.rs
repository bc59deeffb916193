//! The names by which a step waits for a note.

use lockstride_models::{NodeName, Note, journal_ordering, notifier_routing, rocketmq, unique_keys};
use serde_json::json;

use crate::read;

const NODE: NodeName = NodeName::fixed("n1");

#[test]
fn a_fact_is_waited_for_by_its_own_kind() {
    let fact = rocketmq::Fact::TailLost { node: NODE, messages: [].into() };
    assert_eq!([rocketmq::Note::Started { node: NODE }, fact.into()].map(|note| note.kind()), ["started", "tail-lost"]);
    assert_eq!(unique_keys::Note::Looking.kind(), "look");
}

#[test]
fn each_kind_of_the_notifier_suite_has_a_note() {
    let call = json!({"call": {"call": 1, "command": {"do": "cancel", "subscription": 2}}});
    let reports = [
        json!({"is": "returned", "call": 1}),
        json!({"is": "handled", "handler": 1, "key": "a", "signal": "changed"}),
        json!({"is": "callback", "subscription": 2, "item": {"end": "cancelled"}}),
        json!({"is": "sent", "call": 1, "payload": ""}),
        json!({"is": "received", "payload": ""}),
        json!({"is": "stored", "call": 1}),
        json!({"is": "read", "key": "a"}),
    ];
    let happenings = [call].into_iter().chain(reports.map(|report| json!({"report": report})));
    let kinds = happenings.map(|happened| notifier_routing::Note { node: NODE, happened: read(happened) }.kind());
    assert_eq!(Vec::from_iter(kinds), notifier_routing::Note::KINDS);
}

#[test]
fn each_kind_of_the_journal_suite_has_a_note() {
    use journal_ordering::history::Note;
    let command = json!({
        "id": 1, "kind": "cancel", "order": 0, "oms": 0, "user": 0, "market": 1, "buy": true, "price": 0, "quantity": 0,
    });
    let notes = [
        Note::Acknowledged(1),
        Note::Leads(NODE),
        Note::Applied(NODE, read(json!({"position": 1, "timestamp": 0, "command": command}))),
        Note::Snapshotted(NODE, 1),
        Note::Epoch(Default::default()),
        Note::Forwarded(journal_ordering::JournalEntry::Trade(Default::default())),
        Note::Answered(Ok(Default::default())),
    ];
    assert_eq!(notes.map(|note| note.kind()), Note::KINDS);
}
