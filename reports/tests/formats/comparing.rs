//! Merging and comparing results, and reading them back.

use anstream::adapter::strip_str;
use lockstride_reports::diff::Diff;
use lockstride_reports::{MergeError, Results, Shard, Status, Verdict, merge, store};

use crate::sample::{clean, finding, results};

fn shard(index: u32, results: Results) -> Results {
    Results { shard: Some(Shard { index, count: 2 }), build: "b".into(), ..results }
}

#[test]
fn shards_add_up_in_any_order() {
    let whole = merge(vec![shard(2, results("x")), shard(1, clean())]).unwrap();
    let target = &whole.targets[0];
    assert_eq!((target.runs, target.digest.0, target.rules[1].checks), (24, 0x1fe, 8));
    assert_eq!(target.rules[1].verdict, Verdict::Fail);
}

#[test]
fn shards_must_be_whole_and_of_one_run() {
    let refusal = |parts| merge(parts).unwrap_err();
    let (first, second) = (shard(1, clean()), shard(2, clean()));
    assert_eq!(refusal(vec![first.clone()]), MergeError::Missing("2/2".into()));
    assert_eq!(refusal(vec![second.clone()]), MergeError::Missing("1/2".into()));
    assert_eq!(refusal(vec![first.clone(), first.clone(), second.clone()]), MergeError::Repeated("1/2".into()));
    let rebuilt = Results { build: "c".into(), ..second.clone() };
    assert!(matches!(refusal(vec![first.clone(), rebuilt]), MergeError::Builds(..)));
    assert!(matches!(refusal(vec![first, Results { plan: "other".into(), ..second }]), MergeError::Plans(..)));
    assert!(matches!(refusal(vec![clean(), clean()]), MergeError::SameRun(_)));
}

#[test]
fn a_diff_tells_broken_from_fixed_from_no_longer_checked() {
    let mut old = results("x");
    old.targets[0].problems.clear();
    let mut new = clean();
    let target = &mut new.targets[0];
    target.version = "2.0".into();
    target.findings.push(serde_json::from_value(finding("T-1", "on a reset", false, "x")).unwrap());
    target.rules[2].checks = 0;
    target.settle_verdicts();
    let diff = Diff::between(&old, &new);
    assert_eq!(diff.status(), Status::Fails);
    insta::assert_snapshot!("diff", strip_str(&diff.to_string()));
    assert_eq!(Diff::between(&old, &old).status(), Status::Conforms);
    assert_eq!(Diff::between(&old, &clean()).status(), Status::Conforms);
    assert_eq!(Diff::between(&old, &Results { complete: false, ..clean() }).status(), Status::Incomplete);
}

#[test]
fn a_result_reads_back_and_a_bad_one_is_named_for_what_it_is() {
    let text = store::to_json(&results("x"));
    let read =
        |text: &str| store::parse::<Results>(text, "r.json".as_ref(), "result").map_err(|error| error.to_string());
    assert_eq!(read(&format!("\u{feff}{}", text.replace('\n', "\r\n"))), Ok(results("x")));
    let problem = |text: &str| read(text).unwrap_err();
    assert!(problem(&text[..500]).starts_with("r.json is not a result file: it is cut off"));
    assert!(problem(r#"{"tests": 3}"#).starts_with("r.json is not a result file: missing field `format`"));
    assert!(problem(r#"{"format": 2}"#).contains("a newer Lockstride"));
}
