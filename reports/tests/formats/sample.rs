//! A small result with every verdict in it.

use lockstride_reports::Results;
use serde_json::{Value, json};

/// Ends markup of every kind that we write.
pub const HOSTILE: &str = "<script>alert(1)</script> ]]> | ``` \"'&; \u{1b}[2J\u{7}\u{ffff}\n# @all [x](http://y)";

pub fn finding(rule: &str, shape: &str, known: bool, words: &str) -> Value {
    let event = |id: u32, at, kind, node: Option<&str>, peer: Option<&str>, text: &str, evidence| {
        json!({"id": id, "at": at, "kind": kind, "node": node, "peer": peer, "text": text, "evidence": evidence,
               "detail": {"body": words}})
    };
    json!({
        "rule": rule, "shape": shape, "kind": "wrong-answer", "known": known, "count": 3,
        "expected": "m0 is delivered again", "observed": format!("m1 is delivered: {words}"),
        "scenario": "refused", "seed": 7, "case": format!("cases/{rule}.json"), "steps": 2, "steps_before_shrinking": 9,
        "replay": "replayed", "command": format!("lockstride replay out/cases/{rule}.json"),
        "script": ["publish count=2", format!("error {words}")], "saved_case": {"format": 1, "steps": [words]},
        "events": [
            event(1, "0s", "fault", None, None, "error on send: code 1", true),
            event(4, "500ms", "sent", Some("c1"), Some("ns"), "route T", false),
            event(5, "510ms", "sent", Some("c1"), Some("a0"), &format!("send {words}"), true),
            event(6, "511ms", "lost", Some("c1"), Some("a0"), "answered by a fault: send", true),
            event(7, "512ms", "delivered", Some("a0"), Some("c1"), "send answered 1", true),
            event(8, "1s", "note", Some("c1"), None, "call 2 begins: m1", true),
        ],
        "broken_at": 8,
    })
}

/// `words` stands wherever a target or a user chooses the text.
pub fn results(words: &str) -> Results {
    let rules = [("MUST", 9), ("MUST", 4), ("MUST", 2), ("COMPAT", 1), ("MUST", 0), ("COMPAT", 0)];
    let rule = |(number, (level, checks))| {
        let lacks = (number == 5).then(|| format!("no attempts: {words}"));
        json!({"id": format!("T-{number}"), "level": level, "verdict": "pass", "checks": checks, "lacks": lacks})
    };
    let text = |(number, (level, _))| {
        json!({"id": format!("T-{number}"), "level": level, "suite": "toy", "role": "client",
               "title": format!("Title {number}"), "statement": format!("Statement {number} of %RETRY%<group>.")})
    };
    let target = json!({
        "name": format!("client {words}"), "version": "1.0", "kind": "real", "host": "full sandbox", "required": false,
        "runs": 12, "virtual_seconds": 3600.0, "cpu_seconds": 2.0, "wall_seconds": 1.5, "digest": "00000000000000ff",
        "rules": (1..).zip(rules).map(rule).collect::<Vec<_>>(),
        "findings": [finding("T-2", "after a refusal", false, words), finding("T-3", "at shutdown", true, words)],
        "differences": [finding("T-4", "sends once", false, words)],
        "no_longer_failing": [],
        "problems": [{"misconduct": "junk", "message": words, "count": 1, "log": words, "command": "lockstride replay p"}],
        "left_out": [{"scenario": "hours", "reason": words}], "faults_fired": {"error": 5}, "escapes": {},
    });
    let mut results: Results = serde_json::from_value(json!({
        "format": 1, "version": "0.0.0", "plan": "run toy, seed 1", "seed": 1, "complete": true, "strict": false,
        "targets": [target], "catalogue": (1..).zip(rules).map(text).collect::<Vec<_>>(),
    }))
    .unwrap();
    results.targets[0].settle_verdicts();
    results
}

/// With no finding and no problem.
pub fn clean() -> Results {
    let mut results = results("x");
    let target = &mut results.targets[0];
    (target.findings, target.differences, target.problems) = Default::default();
    target.settle_verdicts();
    results
}
