//! Raw JSON args are accepted and decoded as `serde_json` does it, and are hashed with each value's own spelling.

use std::collections::BTreeMap;

use lockstride_models::unique_keys::key::{BadArgs, DEEPEST_ARGS, Json, Refusal, Text, compact};
use lockstride_models::unique_keys::{Job, Moment, Path};
use serde_json::value::RawValue;

pub fn check(input: &[u8]) -> bool {
    let text = String::from_utf8_lossy(input);
    let tree = super::in_proportion(text.as_bytes(), 4 << 10, || Json::parse(&text));
    if tree == Err(BadArgs::TooDeep) {
        assert!(text.matches(['[', '{']).count() > DEEPEST_ARGS);
        return false;
    }
    assert_eq!(tree.is_ok(), serde_json::from_str::<&RawValue>(&text).is_ok(), "{tree:?}");
    let Ok(tree) = tree else {
        assert!(matches!(hashed(&text, vec![]), Err(Refusal::BadArgs(_))));
        assert!(matches!(hashed(&text, vec![vec!["a".into()]]), Err(Refusal::BadArgs(_))));
        return false;
    };
    assert_eq!(tree.to_string(), compact(&text));
    assert_strings_are_decoded(&tree);

    // Of several members with one name, the first counts.
    let sorted: BTreeMap<_, _> = named(&tree).into_iter().rev().collect();
    match hashed(&text, vec![]) {
        Ok(all) => assert_eq!(named(&all), Vec::from_iter(sorted.clone())),
        Err(refusal) => assert!(refusal == Refusal::NotAnObject && !matches!(tree, Json::Object(_))),
    }
    if let Some((name, value)) = sorted.last_key_value() {
        assert_eq!(named(&hashed(&text, vec![vec![(*name).into()]]).unwrap()), [(*name, *value)]);
    }
    true
}

fn named(object: &Json) -> Vec<(&str, &Json)> {
    object.members().iter().map(|(name, value)| (name.decoded.as_str(), value)).collect()
}

fn hashed(args: &str, paths: Vec<Path>) -> Result<Json, Refusal> {
    let job = Job { args: Some(args.into()), paths, by_args: true, exclude_kind: true, ..Job::default() };
    let preimage = job.unique(Moment::default())?.unwrap().preimage;
    Ok(Json::parse(preimage.strip_prefix("&args=").unwrap()).unwrap())
}

fn assert_strings_are_decoded(tree: &Json) {
    let assert_decoded = |text: &Text| match serde_json::from_str::<String>(&format!("\"{}\"", text.spelled)) {
        Ok(decoded) => assert_eq!(text.decoded, decoded),
        Err(_lone_surrogate) => assert!(text.decoded.contains(char::REPLACEMENT_CHARACTER)),
    };
    match tree {
        Json::Word(_) => {}
        Json::String(text) => assert_decoded(text),
        Json::Array(items) => items.iter().for_each(assert_strings_are_decoded),
        Json::Object(members) => {
            for (name, value) in members {
                assert_decoded(name);
                assert_strings_are_decoded(value);
            }
        }
    }
}

pub fn samples() -> Vec<Vec<u8>> {
    let long = format!(r#"{{"a long shared start 2":"{}\n","a long shared start 1":"é"}}"#, "x".repeat(150));
    let texts = [
        r#"{"b":1.50,"a":{"z":[true,false,null],"y":-0e+7},"b":2}"#,
        " {\n\t\"\\u0061\" : \"\\ud83d\\ude00\\ud800<\\\"\\\\\\/\\b\" , \"a\" : [ ] }\r\n",
        "[]",
        "[[1E-2],{}]",
        &long,
    ];
    texts.map(Vec::from).into()
}
