//! The key function, on the corners that River's fixture leaves out.

use lockstride_models::unique_keys::key::*;
use lockstride_models::unique_keys::{Abilities, Failure, Job, Key, KeyAnswer, Moment, Probe, Route};
use lockstride_models::{Time, stable_hash};
use sha2::{Digest, Sha256};

fn job(args: &str, paths: &[&[&str]]) -> Job {
    let paths = paths.iter().map(|path| path.iter().map(|name| (*name).into()).collect()).collect();
    Job { args: Some(args.into()), paths, by_args: true, exclude_kind: true, ..Job::default() }
}

fn hashed(args: &str, paths: &[&[&str]]) -> Result<String, Refusal> {
    Ok(job(args, paths).unique(Moment::default())?.unwrap().preimage.strip_prefix("&args=").unwrap().into())
}

#[test]
fn members_are_sorted_by_decoded_name_and_the_first_of_a_name_counts() {
    for (args, expected) in [
        (" { \"b\" : [1, 2] ,\n\"a\":-0.0 } ", r#"{"a":-0.0,"b":[1, 2]}"#),
        (r#"{"2":0,"10":0,"":0}"#, r#"{"":0,"10":0,"2":0}"#),
        ("{\"😀\":0,\"\u{e000}\":0}", "{\"\u{e000}\":0,\"😀\":0}"),
        (r#"{"\u0061":1,"a":2}"#, r#"{"a":1}"#),
        (r#"{"a\u0000":1,"a":2}"#, r#"{"a":2,"a\u0000":1}"#),
        (
            r#"{"account_number_2":0,"b":0,"account_number_10":0}"#,
            r#"{"account_number_10":0,"account_number_2":0,"b":0}"#,
        ),
        (r#"{"a\u003cb":0,"é<":0,"\/":"\/"}"#, r#"{"/":"\/","a<b":0,"é\u003c":0}"#),
        (r#"{"\ud83d":0}"#, "{\"\u{fffd}\":0}"),
        ("[]", "{}"),
    ] {
        assert_eq!(hashed(args, &[]).unwrap(), expected);
    }
    for args in ["[1]", "[[]]", "null", "\"x\"", "1"] {
        assert_eq!(hashed(args, &[]), Err(Refusal::NotAnObject));
    }
}

#[test]
fn selected_paths_are_literal_and_ordered_by_their_joined_names() {
    let entangled: &[&[&str]] = &[&["a.c"], &["a", "c"], &["a-b"]];
    for (args, paths, expected) in [
        (r#"{"a.c":3,"a":{"c":1},"a-b":2}"#, entangled, r#"{"a-b":2,"a":{"c":1},"a.c":3}"#),
        (r#"{"a":1,"a":{"b":2},"a":{"b":3}}"#, &[&["a", "b"]], r#"{"a":{"b":2}}"#),
        (r#"{"a":{},"b":null}"#, &[&["a", "x"], &["b"]], r#"{"b":null}"#),
        (r#"{"a":{"z":1},"a.c":2}"#, &[&["a", "b"], &["a.c"], &["a", "z"]], r#"{"a.c":2,"a":{"z":1}}"#),
        (r#"{"a":[{"b":1}]}"#, &[&["a", "b"]], ""),
    ] {
        assert_eq!(hashed(args, paths).unwrap(), expected);
    }
}

#[test]
fn periods_count_from_the_year_one() {
    for (period, now, start) in [
        ("7d", "2026-01-02T03:04:05.6789Z", "2025-12-29T00:00:00Z"),
        ("7m", "2026-01-02T03:04:05.6789Z", "2026-01-02T03:03:00Z"),
        ("1500ms", "2026-01-02T03:04:05.6789Z", "2026-01-02T03:04:04Z"),
        ("1h", "2026-01-02T08:29:59.999999999+05:30", "2026-01-02T02:00:00Z"),
        ("1500ms", "1969-12-31T23:59:59Z", "1969-12-31T23:59:58Z"),
    ] {
        let job = Job { by_period: period.parse().unwrap(), exclude_kind: true, ..Job::default() };
        assert_eq!(job.unique(now.parse().unwrap()).unwrap().unwrap().preimage, format!("&period={start}"));
    }
}

#[test]
fn it_accepts_the_same_texts_as_a_json_parser() {
    const PIECES: [&str; 24] = [
        "{", "}", "[", "]", ",", ":", "\"", "\"a\"", "\"a\":", "\\", "\\u00e9", "\\u00", "\\n", "\n", " ", "0", "1",
        "-", ".", "e", "+", "null", "tru", "é",
    ];
    let mut valid = 0;
    for seed in 0..60_000u64 {
        let text: String =
            (0..1 + seed % 6).map(|place| PIECES[stable_hash(&(seed, place)) as usize % PIECES.len()]).collect();
        let is_json = serde_json::from_str::<serde::de::IgnoredAny>(&text).is_ok();
        assert_eq!(!matches!(hashed(&text, &[]), Err(Refusal::BadArgs(_))), is_json, "{text:?}");
        valid += u32::from(is_json);
    }
    assert!(valid > 1000);
}

#[test]
fn a_special_byte_is_found_at_any_place_in_a_long_string() {
    for place in 0..300 {
        let args = |special: &str| {
            format!(r#"{{"a":"{}{special}{}"}}"#, "é".repeat(place / 2) + &"x"[..place % 2], "y".repeat(150))
        };
        assert_eq!(hashed(&args("\\\""), &[]).unwrap(), args("\\\""));
        for special in ["\u{1f}", "\\x"] {
            assert!(
                matches!(hashed(&args(special), &[]), Err(Refusal::BadArgs(BadArgs::NotJson { at, .. })) if at == place + 6)
            );
        }
        assert!(hashed(&args("\""), &[]).is_err());
    }
}

#[test]
fn the_limits_are_exact() {
    let nested = |depth: usize| format!("{}0{}", "{\"a\":".repeat(depth), "}".repeat(depth));
    assert!(hashed(&nested(DEEPEST_ARGS), &[]).is_ok());
    assert!(hashed(&nested(DEEPEST_ARGS), &[&["a"; DEEPEST_ARGS]]).is_ok());
    assert_eq!(hashed(&nested(DEEPEST_ARGS + 1), &[]), Err(BadArgs::TooDeep.into()));
    let wide = format!(r#"{{"a":[{}]}}"#, ["[]"; DEEPEST_ARGS].join(","));
    assert!(hashed(&wide, &[]).is_ok(), "what has been closed adds no depth");
    assert_eq!(BadArgs::TooLarge.to_string(), "the args are too large: the size limit is 16 MiB");
    let long = |size: usize| format!(r#"{{"a":"{}"}}"#, "x".repeat(size - 8));
    assert!(hashed(&long(LARGEST_ARGS), &[]).is_ok());
    assert_eq!(hashed(&long(LARGEST_ARGS + 1), &[]), Err(BadArgs::TooLarge.into()));
}

#[test]
fn go_compacts_text_and_escapes_markup_only() {
    assert_eq!(as_go_encodes(r#"{ "a \\": [1.0, "<\" é"] }"#), r#"{"a \\":[1.0,"\u003c\" é"]}"#);
}

#[test]
fn inputs_with_no_agreed_key_are_named() {
    let open =
        [job("{}", &[&["a"], &["a", "b"]]), job("{}", &[&["a", "1"]]), job("[]", &[&["a"]]), job(r#"["\ud800"]"#, &[])];
    assert!(open.iter().all(|job| job.open_point().is_some()));
    assert_eq!(job(r#"{"\ud83d\ude00":"\\ud800"}"#, &[&["a"], &["ab"]]).open_point(), None);
}

#[test]
fn a_likely_mistake_is_recovered_from_its_hash() {
    let week =
        Job { by_period: Time::secs(7 * 24 * 3600), by_queue: true, ..job(r#"{"a":1,"b":2}"#, &[&["a"], &["b"]]) };
    let probe = Probe { job: week.clone(), now: Moment::default() };
    let thursday = Job { by_period: Time::secs(1), scheduled_at: "2026-01-01T00:00:00Z".parse().ok(), ..week.clone() };
    for mistaken in [thursday, Job { paths: week.paths[..1].into(), ..week.clone() }] {
        let unique = mistaken.unique(probe.now).unwrap().unwrap();
        assert_eq!(Question::of(&probe).recover_preimage(&unique.key()), Some(unique.preimage));
    }
    let unrelated = job("{}", &[]).unique(probe.now).unwrap().unwrap();
    assert_eq!(Question::of(&probe).recover_preimage(&unrelated.key()), None);
}

#[test]
fn a_lone_surrogate_is_found_in_names_and_in_nested_values() {
    for args in [r#"{"\ud800":0,"b":0}"#, r#"{"a":{"b":"\ud800"},"c":0}"#] {
        assert!(job(args, &[]).open_point().is_some(), "{args}");
    }
}

#[test]
fn an_empty_set_of_states_is_open_only_when_it_stands_alone() {
    let alone = Job { by_state: Some(vec![]), ..Job::default() };
    assert!(alone.open_point().is_some());
    assert_eq!(Job { by_queue: true, ..alone.clone() }.open_point(), None);
    assert_eq!(Job { by_period: Time::secs(1), ..alone }.open_point(), None);
}

#[test]
fn a_tree_keeps_each_spelling() {
    let text = r#"{"\u0061":[1.0,"\/",[]],"b":{}}"#;
    let tree = Json::parse(text).unwrap();
    assert!(matches!(&tree.members()[0].1, Json::Array(items) if items.len() == 3));
    assert_eq!(tree.to_string(), text);
}

#[test]
fn a_job_is_named_by_the_features_that_it_has() {
    let has =
        |feature, job: Job| Features::of(&Question::of(&Probe { job, now: Moment::default() })).0.contains(&feature);
    let number = |digits| job(&format!(r#"{{"a":{}}}"#, "1".repeat(digits)), &[]);
    assert_eq!([15, 16].map(|digits| has(Feature::LongNumber, number(digits))), [false, true]);
    let paths: [&[&str]; 2] = [&["a"], &["a", "b"]];
    assert_eq!(paths.map(|path| has(Feature::NestedPath, job("{}", &[path]))), [false, true]);
    let periodic = |period: &str, at: &str| Job {
        by_period: period.parse().unwrap(),
        scheduled_at: at.parse().ok(),
        ..Job::default()
    };
    assert_eq!(["8h", "7h"].map(|period| has(Feature::OddPeriod, periodic(period, ""))), [false, true]);
    let monday_and_tuesday = ["2025-12-29T00:00:00Z", "2025-12-30T00:00:00Z"];
    assert_eq!(monday_and_tuesday.map(|at| has(Feature::InsidePeriod, periodic("7d", at))), [false, true]);
}

#[test]
fn a_slow_call_may_take_any_period_that_its_clock_passed() {
    let second = |second: i128| Moment::from_nanos(Moment::default().nanos() + second * 1_000_000_000).unwrap();
    let job = Job { by_period: Time::secs(10), ..Job::default() };
    let question = Question { route: Route::Insert, job: &job, clock: [second(5), second(35)] };
    let is_right = |at| {
        let unique = job.unique(second(at)).unwrap().unwrap();
        let answer = KeyAnswer { key: Some(unique.key()), mask: Some(unique.mask), preimage: None };
        question.flaws(Ok(&answer), &Abilities::default()).unwrap().is_empty()
    };
    assert_eq!([-1, 0, 10, 20, 39, 40].map(is_right), [false, true, true, true, true, false]);
}

#[test]
fn a_refusal_that_is_excused_gets_no_verdict() {
    let probe = Probe { job: job("{}", &[]), now: Moment::default() };
    let flaws = |any_job| {
        Question::of(&probe).flaws(Err(&Failure::error("no")), &Abilities { any_job, ..Abilities::default() })
    };
    assert_eq!([true, false].map(flaws), [Some(vec![Flaw::Refused]), None]);
}

#[test]
fn each_kind_of_likely_mistake_is_tried() {
    let scheduled_at = "2026-01-07T12:00:00+05:30".parse().ok();
    let selected = job(r#"{"c":3, "a":1,"b":2}"#, &[&["a"], &["b"]]);
    let probe =
        Probe { job: Job { by_period: Time::secs(7 * 24 * 3600), scheduled_at, ..selected }, now: Moment::default() };
    for (args, period) in [
        (r#"{"a":1,"b":2}"#, "2025-12-29T00:00:00Z"),
        (r#"{"a":1,"b":2}"#, "2026-01-12T00:00:00Z"),
        (r#"{"a":1,"b":2}"#, "2026-01-05T05:30:00+05:30"),
        (r#"{"a":1,"b":2,"c":3}"#, "2026-01-05T00:00:00Z"),
        (r#"{"c":3, "a":1,"b":2}"#, "2026-01-05T00:00:00Z"),
    ] {
        let preimage = format!("&args={args}&period={period}");
        let key = Key(Sha256::digest(&preimage).to_vec().into());
        assert_eq!(Question::of(&probe).recover_preimage(&key), Some(preimage));
    }
}

#[test]
fn a_key_that_ignores_the_selected_paths_is_recovered() {
    let probe = Probe { job: job(r#"{"c":[1, 2],"a":1,"b":2}"#, &[&["a"], &["b"]]), now: Moment::default() };
    let preimage = r#"&args={"a":1,"b":2,"c":[1, 2]}"#;
    let key = Key(Sha256::digest(preimage).to_vec().into());
    assert_eq!(Question::of(&probe).recover_preimage(&key).as_deref(), Some(preimage));
}
