//! Drawing cases from scenario files, and what people are told of their mistakes.

use lockstride_engine::Case;
use lockstride_models::Time;
use proptest::prelude::*;
use proptest::test_runner::RngSeed;

use crate::toy::{Toy, load};

const RANGES: &str = r#"
duration = { virtual = "90s", real = "9s" }

[[step]]
repeat = { between = [2, 4] }
at = { between = ["1s", "5s"] }
do = "ping"
count = { one-of = [1, { between = [10, 12] }] }
"#;

fn case(text: &str, seed: u64, real_time: bool) -> Case {
    let toy = Toy::<true>::default();
    load(&toy, text).unwrap().case(&toy, seed, real_time).unwrap()
}

fn mistake(step: &str) -> String {
    load(&Toy::<true>::default(), &format!("duration = \"1m\"\n\n[[step]]\n{step}\n")).unwrap_err().0
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), cases: 64, ..ProptestConfig::default() })]

    #[test]
    fn a_case_keeps_to_its_ranges_and_survives_as_json(seed: u64) {
        let drawn = case(RANGES, seed, false);
        prop_assert!((2..=4).contains(&drawn.steps.len()) && drawn.steps.is_sorted_by_key(|step| step.at));
        for step in &drawn.steps {
            prop_assert!((Time::secs(1)..=Time::secs(5)).contains(&step.at));
            prop_assert!([1, 10, 11, 12].contains(&step.fields["count"].as_u64().unwrap()));
        }
        prop_assert_eq!(serde_json::from_str::<Case>(&serde_json::to_string(&drawn).unwrap()).unwrap(), drawn);
    }
}

#[test]
fn real_time_has_values_of_its_own() {
    assert_eq!([false, true].map(|real_time| case(RANGES, 1, real_time).duration), [90, 9].map(Time::secs));
}

#[test]
fn a_file_saved_on_windows_gives_the_same_case() {
    let saved = format!("\u{feff}{}", RANGES.replace('\n', "\r\n").replace("90s", "1m 30s"));
    assert_eq!(case(&saved, 7, false), case(RANGES, 7, false));
}

#[test]
fn mistakes_are_shown_in_place_with_the_nearest_name() {
    let steps = [
        "do = \"pign\"",
        "do = \"ping\"\ncuont = 1",
        "do = \"ping\"\ncount = { one-of = [1, 2, \"many\"] }",
        "do = \"ping\"\ncount = { between = [5, 1] }",
        "at = 5\ndo = \"reset\"",
        "do = \"crash\"\nnode = \"s2\"",
        "do = \"error\"\nrequest = \"pong\"\ncode = 1",
        "do = \"delay\"",
        "do = \"lose\"\npercent = 5",
        "do = \"reset\"\non = { event = \"sene\" }",
        "do = reset",
    ];
    insta::assert_snapshot!(steps.map(mistake).join("\n\n"));
}
