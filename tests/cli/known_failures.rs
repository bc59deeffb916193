//! `--known` and `--write-known`.

use crate::{Desk, FAILING};

fn with_known_file() -> Desk {
    let desk = Desk::new();
    desk.run(&format!("{FAILING} --write-known mine/known.toml --out first")).exits(1);
    desk
}

#[test]
fn a_known_failure_still_runs_and_is_counted_apart() {
    let desk = with_known_file();
    desk.run(&format!("{FAILING} --known mine/known.toml")).exits(0).says("Nothing new");
    let target = &desk.json("lockstride-out/result.json")["targets"][0];
    let rule = target["rules"].as_array().unwrap().iter().find(|rule| rule["id"] == "OR-29").unwrap();
    assert_eq!(rule["verdict"], "known");
    assert!(target["runs"].as_u64() > Some(2));
}

#[test]
fn an_entry_excuses_no_other_shape_of_its_rule() {
    let desk = with_known_file();
    let text = desk.read("mine/known.toml");
    desk.write("mine/known.toml", &text[..text.rfind("[[known]]").unwrap()]);
    assert!(desk.read("mine/known.toml").contains("OR-29"));
    desk.run(&format!("{FAILING} --known mine/known.toml")).exits(1).says("breaks OR-29");
}

#[test]
fn a_known_failure_whose_case_passes_fails_the_run_until_it_is_removed() {
    let desk = with_known_file();
    desk.write(
        "mine/known.toml",
        &desk.read("mine/known.toml").replace("\"mutant:moves-on-after-failed-sends", "\"reference"),
    );
    let run = "run reference --scenario handover-refused --seeds 1 --known mine/known.toml";
    desk.run(&format!("{run} --write-known mine/known.toml")).exits(1).says("no longer shows");
    desk.run(run).exits(0);
}

#[test]
fn a_mistake_in_the_file_is_shown_in_place() {
    let desk = with_known_file();
    desk.write("mine/known.toml", &desk.read("mine/known.toml").replace("cases/", "lost/"));
    desk.run(&format!("{FAILING} --known mine/known.toml")).exits(2).says("mine/known.toml:").says("cannot read");
}
