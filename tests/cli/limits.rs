//! Input past the limits of `docs/limits.md` is refused, in little memory and time.

use std::fs::File;
use std::process::Command;

use crate::{Desk, Ran};

/// Each command that reads a file, with `@` for that, and its limit in MiB.
const READERS: [(&str, u64); 11] = [
    ("run reference --scenario @", 4),
    ("fuzz reference --runs 1 --scenario @", 4),
    ("serve --scenario @", 4),
    ("run @", 4),
    ("run reference --known @", 4),
    (concat!("journal check '", env!("CARGO_MANIFEST_DIR"), "/fixtures/journal/layout-a' --known @"), 4),
    ("key --kind k --args-file @", 16),
    ("key --cases @", 256),
    ("replay @", 256),
    ("report @ --format json", 256),
    ("diff @ @", 256),
];

impl Desk {
    /// With 1 GB of address space, and 20 s of CPU time.
    #[track_caller]
    fn refuses(&self, line: &str, cause: &str) {
        let mut command = Command::new("sh");
        command.args(["-c", "ulimit -v 976562; ulimit -t 20; exec \"$@\"", "sh", env!("CARGO_BIN_EXE_lockstride")]);
        let output = command.args(shlex::split(line).unwrap()).current_dir(&self.0).output().unwrap();
        let text = format!("{line}: {}\n{}", output.status, String::from_utf8_lossy(&output.stderr));
        assert!(text.len() < 2000, "{line}: a message of {} bytes", text.len());
        Ran { code: output.status.code().unwrap_or(-1), text }.exits(2).says(cause);
    }
}

#[test]
fn an_endless_or_huge_file_is_refused_by_every_reader() {
    let desk = Desk::new();
    File::create(desk.path("huge")).unwrap().set_len(100 << 30).unwrap();
    for (line, mib) in READERS {
        for file in ["/dev/zero", "./huge"] {
            desk.refuses(&line.replace('@', file), &format!("{file}: it is too large: the size limit is {mib} MiB"));
        }
    }
}

#[test]
fn deep_nesting_is_refused() {
    let desk = Desk::new();
    let mixed = format!("x = {}1{}", format!("{{{}a = ", "a.".repeat(70)).repeat(70), "}".repeat(70));
    for text in [format!("x = {}", "[".repeat(100_000)), format!("{}a = 1", "a.".repeat(100_000)), mixed] {
        desk.write("deep", &text);
        for (line, _) in READERS.iter().filter(|(_, mib)| *mib == 4) {
            desk.refuses(&line.replace('@', "./deep"), "the limit is 80 levels");
        }
    }
    let deep = "[".repeat(100_000) + &"]".repeat(100_000);
    desk.write("deep", &format!(r#"{{"format": 1, "topology": {{"x": {deep}}}}}"#));
    desk.refuses("replay deep", "recursion limit");
}

#[test]
fn a_small_scenario_cannot_ask_for_too_much() {
    let desk = Desk::new();
    let many = |item: &dyn Fn(usize) -> String, count| Vec::from_iter((0..count).map(item)).join(",");
    let step = |fields: &str| format!("step = [{{{fields}}}]");
    for (text, cause) in [
        (step("do = 'reset', repeat = { between = [1, 10001] }"), "`repeat` is at most 10000"),
        ("[[step]]\ndo = 'reset'\nrepeat = 10000\n".repeat(1000), "at most 100000 steps"),
        (step(&format!("do = 'add-member', repeat = 10000, id = '{}'", "x".repeat(1 << 20))), "16 MiB of repeated"),
        (step("do = 'reset', at = '1000years'"), "at most 365 days"),
        (step("do = 'publish', count = { one-of = [1, 4000000000] }"), "at most 100000 messages"),
        (step("do = 'publish', count = 25000, repeat = 100"), "at most 1000000 messages"),
        (step("do = 'publish', size = 4000000, repeat = 100"), "and 512 MiB"),
        (
            step(&format!("do = 'publish', count = 25000, properties = {{{}}}", many(&|n| format!("k{n}='v'"), 999))),
            "512 MiB",
        ),
        ("step = [{ do = 'set-topic', queues = 1024 }, { do = 'publish', count = 25000 }]".into(), "1000000 messages"),
        (format!("topology.cluster.topics = ['T', {}]", many(&|n| format!("'t{n}'"), 64)), "at most 64 topics"),
        ("topology.cluster.queues = 1025".into(), "between 1 and 1024"),
        ("topology.consumers = 1000000".into(), "`consumers` is at most"),
        (format!("topology.x = [{}]", "{a=0},".repeat(600_000)), "limit on tables and lists"),
    ] {
        desk.write("s.toml", &format!("suite = 'orderly-retry'\nduration = '1s'\n{text}"));
        desk.refuses("run reference --scenario s.toml", cause);
    }
}

#[test]
fn a_case_file_has_the_same_limits() {
    let desk = Desk::new();
    let heading = r#""format": 1, "target": "reference", "version": "", "host": "", "hash": "0", "scenario": "s",
        "suite": "dlq-redirect", "role": "client", "seed": 1, "duration": "1s", "topology": {}"#;
    for (step, count, cause) in [
        (r#"{"do":"reset"}"#, 3_000_000, "at most 100000 steps"),
        (r#"{"do":"reset","at":"2years"}"#, 1, "step 1: a run lasts at most 365 days"),
        (r#"{"do":"publish","count":25000}"#, 11, "step 11: a case publishes at most"),
    ] {
        desk.write("case.json", &format!(r#"{{{heading}, "steps": [{}]}}"#, vec![step; count].join(",")));
        desk.refuses("replay case.json", cause);
    }
}
