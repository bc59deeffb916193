//! What becomes of `--out` when it is shared, full, or holds someone else's files.

use std::io::{BufRead, BufReader};
use std::process::{Command, Stdio};

use lockstride::OutFolder;
use lockstride::reports::store;

use crate::{Desk, FAILING, support};

const PASSING: &str = "run reference --scenario three-minutes --seeds 1";

impl Desk {
    /// Every file in it can be read, and every file that a result names is there.
    #[track_caller]
    pub fn assert_sound(&self, out: &str) {
        let out = self.path(out);
        for path in
            ["result.json", "previous-result.json"].map(|name| out.join(name)).iter().filter(|path| path.exists())
        {
            let results = store::read_results(path).unwrap();
            for finding in results.targets.iter().flat_map(|target| target.breaches()) {
                let mut names = [&finding.case].into_iter().chain(&finding.history).chain(&finding.stderr);
                assert!(names.all(|name| out.join(name).is_file()), "{path:?} has lost a file of {}", finding.case);
            }
        }
        for folder in ["cases", "corpus", "differences", "findings", "problems"] {
            let paths = out.join(folder).read_dir().into_iter().flatten().map(|entry| entry.unwrap().path());
            for path in paths.filter(|path| path.extension().is_some_and(|ending| ending == "json")) {
                store::read::<serde_json::Value>(&path, "case").unwrap();
            }
        }
    }
}

#[test]
fn a_second_command_waits_and_both_results_are_kept() {
    let desk = Desk::new();
    let held = OutFolder::claim(&desk.path("out"), |_| panic!("nobody has it")).unwrap();
    let mut children = [FAILING, PASSING].map(|line| {
        desk.command(&format!("{line} --out out")).stdout(Stdio::null()).stderr(Stdio::piped()).spawn().unwrap()
    });
    for child in &mut children {
        let mut note = String::new();
        BufReader::new(child.stderr.as_mut().unwrap()).read_line(&mut note).unwrap();
        assert!(note.contains("waiting for another command"), "{note}");
    }
    assert!(!desk.path("out/result.json").exists());
    drop(held);
    assert_eq!(children.map(|mut child| child.wait().unwrap().code()), [Some(1), Some(0)]);
    desk.assert_sound("out");
    let [last, previous] = ["out/result.json", "out/previous-result.json"].map(|name| desk.json(name));
    assert!(last["complete"] == true && previous["complete"] == true && last["plan"] != previous["plan"]);
}

#[test]
fn files_that_we_did_not_write_stay_and_abandoned_drafts_go() {
    let desk = Desk::new();
    std::fs::create_dir_all(desk.path("out/cases")).unwrap();
    let theirs = ["out/notes.txt", "out/.draft-1", "out/cases/README"];
    theirs.iter().chain(&["out/result.json", "out/cases/.lockstride-draft-x"]).for_each(|name| desk.write(name, "{}"));
    desk.run(&format!("{FAILING} --out out")).exits(2).says("It would be replaced");
    assert_eq!(desk.read("out/result.json"), "{}");

    std::fs::remove_file(desk.path("out/result.json")).unwrap();
    desk.run(&format!("{FAILING} --out out")).exits(1);
    assert!(theirs.iter().all(|name| desk.read(name) == "{}"));
    assert!(!desk.path("out/cases/.lockstride-draft-x").exists());
}

#[test]
fn a_report_can_go_to_a_redirected_descriptor() {
    let desk = Desk::new();
    desk.run(PASSING).exits(0);
    let file = std::fs::File::create(desk.path("badge")).unwrap();
    assert!(
        desk.command("report lockstride-out --format badge --out /dev/fd/1").stdout(file).status().unwrap().success()
    );
    assert!(desk.read("badge").contains("<svg"));
}

/// On a disk of `$1` bytes: saves a result, makes the run that follows, and copies out what is left.
const ON_A_SMALL_DISK: &str = r#"size=$1; shift; mount -t tmpfs -o "size=$size" tmpfs disk || exit 99
    cp -r before/. disk; "$@" --out disk; code=$?; cp -r disk "after-$size"; exit $code"#;

fn can_mount() -> bool {
    lockstride_hosts::level().is_ok_and(|probe| probe.level == lockstride_hosts::Level::Full)
        || support::skip("a full disk", "it needs user namespaces").unwrap_or(false)
}

#[test]
fn a_run_on_a_full_disk_accuses_nobody() {
    if !can_mount() {
        return;
    }
    let desk = Desk::new();
    let adapter = "['sh', '-c', 'cat /dev/zero > \"$HOME/log\"; echo junk; cat > /dev/null']";
    desk.write("mine.toml", &format!("name = 'mine'\nsuites = ['orderly-retry']\nrun.command = {adapter}"));
    std::fs::create_dir(desk.path("disk")).unwrap();
    let mut shell = Command::new("unshare");
    shell.args(["-Urm", "sh", "-c", r#"mount -t tmpfs -o size=4m tmpfs disk && exec "$@""#, "sh"]);
    shell.args([env!("CARGO_BIN_EXE_lockstride"), "run", "mine.toml", "--scenario", "in-order"]).current_dir(&desk.0);
    let output = shell.env("TMPDIR", desk.path("disk")).env("LOCKSTRIDE_SANDBOX", "none").output().unwrap();
    let text = String::from_utf8_lossy(&output.stdout);
    assert!(output.status.code() == Some(3) && text.contains("not in the target\n  no space is left"), "{text}");
}

#[test]
fn a_full_disk_is_named_and_loses_no_result() {
    if !can_mount() {
        return;
    }
    let desk = Desk::new();
    desk.run(&format!("{PASSING} --out before")).exits(0);
    std::fs::create_dir(desk.path("disk")).unwrap();
    let before = desk.read("before/result.json");
    let mut codes = vec![];
    for size in [2, 3, 4, 6, 9, 14, 100].map(|times| (times * before.len()).to_string()) {
        let mut shell = Command::new("unshare");
        shell.args(["-Urm", "sh", "-c", ON_A_SMALL_DISK, "sh", &size, env!("CARGO_BIN_EXE_lockstride")]);
        let output = shell.args(FAILING.split(' ')).current_dir(&desk.0).output().unwrap();
        let complaint = String::from_utf8_lossy(&output.stderr);
        let code = output.status.code().unwrap();
        assert!(code == 1 || code == 3 && complaint.contains("No space left"), "{size}: {code}, {complaint}");
        codes.push(code);
        let after = format!("after-{size}");
        desk.assert_sound(&after);
        let is_kept = |name| std::fs::read_to_string(desk.path(&after).join(name)).is_ok_and(|text| text == before);
        assert!(is_kept("result.json") || is_kept("previous-result.json"), "{size}");
    }
    assert!(codes.contains(&1) && codes.contains(&3), "{codes:?}");
}
