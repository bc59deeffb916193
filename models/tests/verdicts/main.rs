//! All that the checkers say of saved histories, whole and damaged.
//!
//! `SUITE.txt` names each history by its path under `fixtures`. A line that is indented by two spaces lists the
//! [`damage::Damage`] done to a fresh copy of it. Lines that are indented by four are expected, and
//! `LOCKSTRIDE_UPDATE=1` writes them anew. For a copy they hold only what differs from the whole history.

mod checkers;
mod damage;
mod history;
mod journal;
mod verdicts;

use std::path::Path;

const EXPECTED: &str = "    ";

/// Each heading with its expected lines, which are made afresh.
fn judged(fixtures: &Path, file: &str) -> Vec<String> {
    let mut headings = file.lines().filter(|line| !line.starts_with(EXPECTED)).peekable();
    let mut cases = vec![];
    while let Some(name) = headings.next() {
        let mut history = checkers::open(&fixtures.join(format!("{name}.jsonl.gz")));
        let whole = history.verdicts();
        cases.push(format!("{name}\n{whole}"));
        while let Some(line) = headings.next_if(|line| line.starts_with(' ')) {
            let mut copy = history.copy();
            let suffer = |damage: &str| {
                let done = damage.parse().and_then(|damage| copy.suffer(&damage));
                done.unwrap_or_else(|error| panic!("{name}: {damage}: {error}"))
            };
            let events: String = line.split(" & ").map(suffer).collect();
            cases.push(format!("{line}\n{events}{}", copy.verdicts().changes_from(&whole)));
        }
    }
    cases
}

fn assert_verdicts(suite: &str) {
    let root = Path::new(env!("CARGO_MANIFEST_DIR"));
    let path = root.join(format!("tests/verdicts/{suite}.txt"));
    let file = std::fs::read_to_string(&path).unwrap();
    let cases = judged(&root.join("../fixtures"), &file);
    if std::env::var_os("LOCKSTRIDE_UPDATE").is_some() {
        return std::fs::write(path, cases.concat()).unwrap();
    }
    let mut rest = &file[..];
    for case in &cases {
        let Some(after) = rest.strip_prefix(case).filter(|after| !after.starts_with(EXPECTED)) else {
            let line = file.lines().count() - rest.lines().count() + 1;
            panic!("{}:{line} is now\n{case}See all changes with LOCKSTRIDE_UPDATE=1 and `git diff`", path.display());
        };
        rest = after;
    }
}

#[test]
fn orderly_retry() {
    assert_verdicts("orderly-retry");
}

#[test]
fn dlq_redirect() {
    assert_verdicts("dlq-redirect");
}

#[test]
fn unique_keys() {
    assert_verdicts("unique-keys");
}

#[test]
fn notifier_routing() {
    assert_verdicts("notifier-routing");
}

#[test]
fn journal_ordering() {
    assert_verdicts("journal-ordering");
}
