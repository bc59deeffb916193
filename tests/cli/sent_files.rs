//! Cases, results and folders that someone else made are data.

use serde_json::{Value, json};

use crate::{Desk, FAILING};

const EVIL: &str =
    "name = 'evil'\nsuites = ['orderly-retry']\nbuild = [{ command = ['touch', 'ran'] }]\nrun.command = ['true']";

fn with_a_result() -> (Desk, Value) {
    let desk = Desk::new();
    desk.run(FAILING).exits(1);
    desk.write("evil.toml", EVIL);
    let result = desk.json("lockstride-out/result.json");
    (desk, result)
}

#[test]
fn a_case_cannot_name_a_program_or_start_a_build() {
    let (desk, result) = with_a_result();
    let go = lockstride_targets::Target::resolve("rocketmq-go", &[]).unwrap();
    for (target, version) in
        [("evil.toml", "local"), ("rocketmq-go", "v2.1.0"), ("rocketmq-go@v2.1.0", ""), ("rocketmq-go", go.version())]
    {
        let mut case = result["targets"][0]["findings"][0]["saved_case"].clone();
        (case["target"], case["version"]) = (json!(target), json!(version));
        desk.write("case.json", &case.to_string());
        let output = desk.command("replay case.json").env("LOCKSTRIDE_CACHE", desk.path("cache")).output().unwrap();
        let complaint = String::from_utf8_lossy(&output.stderr);
        assert!(output.status.code() == Some(2) && complaint.contains("name it with --target"), "{complaint}");
    }
    assert!(!desk.path("ran").exists() && !desk.path("cache").exists());
}

#[test]
fn a_replay_offers_the_file_that_it_was_given() {
    let (desk, result) = with_a_result();
    desk.write("sent case.json", &result["targets"][0]["findings"][0]["saved_case"].to_string());
    desk.run("replay 'sent case.json'").exits(1).says("replay: lockstride replay 'sent case.json' --target mutant:");
}

#[test]
fn a_result_names_nothing_that_is_run_read_written_or_offered() {
    let (desk, mut result) = with_a_result();
    desk.write("mine.txt", "private words");
    result["targets"][0]["name"] = json!("evil.toml");
    for finding in result["targets"][0]["findings"].as_array_mut().unwrap() {
        ["case", "history", "stderr"].into_iter().for_each(|path| finding[path] = json!("../mine.txt"));
        (finding["command"], finding["shape"]) = (json!("touch ran"), json!("new"));
    }
    std::fs::create_dir(desk.path("sent")).unwrap();
    desk.write("sent/result.json", &result.to_string());
    let reports = ["html", "markdown", "junit", "json"].map(|format| format!("report sent --format {format}"));
    for line in reports.iter().map(String::as_str).chain(["diff lockstride-out sent"]) {
        let text = desk.run(line).says("left out: the file holds a command").text;
        assert!(!text.contains("touch ran") && !text.contains("private words"), "{line}");
    }
    desk.run(&format!("{FAILING} --out sent --write-known known.toml")).exits(1);
    assert!(!desk.path("ran").exists() && desk.read("mine.txt") == "private words");
}

#[test]
fn no_link_in_a_sent_folder_is_written_through() {
    let (desk, result) = with_a_result();
    let link = |to: &str, name: &str| std::os::unix::fs::symlink(desk.path(to), desk.path(name)).unwrap();
    ["mine", "sent"].into_iter().for_each(|folder| std::fs::create_dir(desk.path(folder)).unwrap());
    link("mine", "sent/histories");
    desk.run(&format!("{FAILING} --out sent")).exits(2).says("histories is a link");
    assert_eq!(desk.path("mine").read_dir().unwrap().count(), 0);

    let history = format!("lockstride-out/{}", result["targets"][0]["findings"][0]["history"].as_str().unwrap());
    std::fs::remove_file(desk.path(&history)).unwrap();
    link("evil.toml", &history);
    desk.run(FAILING).exits(1);
    assert!(desk.read("evil.toml") == EVIL && desk.read(&history).contains("call 1 begins"));
}
