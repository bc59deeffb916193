//! The text formats, and the status that they state.

use anstream::adapter::strip_str;
use insta::assert_snapshot;
use lockstride_reports::markdown::{Issue, Report, RulePage};
use lockstride_reports::terminal::{Conclusion, TargetReport, VerdictTable};
use lockstride_reports::{Results, Status, Verdict, badge, command, junit, store};

use crate::sample::{HOSTILE, clean, results};

fn terminal(results: &Results) -> String {
    let target = &results.targets[0];
    format!("{}\n{}{}", TargetReport { results, target }, VerdictTable(results), Conclusion(results))
}

fn issue(results: &Results) -> String {
    let target = &results.targets[0];
    Issue { results, target, finding: &target.findings[0] }.to_string()
}

#[test]
fn each_format_reads_as_it_did() {
    let results = &results("x");
    assert_snapshot!("terminal", strip_str(&terminal(results)));
    assert_snapshot!("markdown", Report(results));
    assert_snapshot!("issue", issue(results));
    assert_snapshot!("junit", junit::render(results));
    assert_snapshot!("badge", badge::render(results));
    assert_snapshot!("rules", RulePage { suite: "toy", rules: &results.catalogue[..2] });
}

#[test]
fn hostile_text_cannot_steer_a_terminal() {
    let shown = terminal(&results(HOSTILE));
    assert!(!shown.contains("\u{1b}[2J") && !shown.contains('\u{7}') && shown.contains("\\u{1b}[2J"));
}

#[test]
fn hostile_text_adds_no_markdown() {
    use pulldown_cmark::{Event, Options, Parser};
    let structure = |text: String| {
        let events = Parser::new_ext(&text, Options::all()).filter(|event| !matches!(event, Event::Text(_)));
        events.map(|event| format!("{event:?}")).collect::<Vec<_>>()
    };
    let (plain, hostile) = (&results("x"), &results(HOSTILE));
    assert_eq!(structure(Report(hostile).to_string()), structure(Report(plain).to_string()));
    assert_eq!(structure(issue(hostile)), structure(issue(plain)));
}

#[test]
fn hostile_text_is_spelled_in_entities_in_mermaid() {
    let text = issue(&results(HOSTILE));
    let arrow = text.lines().find(|line| line.contains("->>") && line.contains("alert")).unwrap();
    let label = arrow.split_once(": ").unwrap().1;
    assert!(label.contains("#60;script#62;") && !label.contains(['<', '>', '`', '"', '|', '&']), "{label}");
}

#[test]
fn another_parser_reads_the_junit_with_hostile_text_in_it() {
    let read = junit_parser::from_reader(junit::render(&results(HOSTILE)).as_bytes()).unwrap();
    let suite = &read.suites[0];
    assert_eq!((suite.tests, suite.failures, suite.errors), (7, 1, 1));
    assert_eq!(suite.cases.iter().filter(|case| case.status.is_success()).count(), 1);
    assert!(suite.name.starts_with("client <script>alert(1)</script> ]]>"));
}

#[test]
fn hostile_text_stays_text_in_the_badge() {
    assert!(!badge::render(&results(HOSTILE)).contains("<script"));
}

#[test]
fn only_a_whole_run_that_checked_a_must_rule_conforms() {
    let status = |change: fn(&mut Results)| {
        let mut results = clean();
        change(&mut results);
        let junit = junit::render(&results);
        assert_eq!(junit.contains("<failure") || junit.contains("<error"), results.status() != Status::Conforms);
        results.status()
    };
    assert_eq!(status(|_| {}), Status::Conforms);
    assert_eq!(status(|results| results.complete = false), Status::Incomplete);
    assert_eq!(status(|results| results.targets[0].rules.drain(..3).for_each(drop)), Status::Incomplete);
    assert_eq!(status(|results| results.targets[0].skipped = Some("no JDK".into())), Status::Incomplete);
    assert_eq!(results("x").status(), Status::Fails, "a broken rule comes before a run without a verdict");
}

#[test]
fn rules_that_are_unsupported_for_one_reason_share_a_line() {
    let mut results = clean();
    let rules = &mut results.targets[0].rules;
    (rules[5].verdict, rules[5].lacks) = (Verdict::Unsupported, rules[4].lacks.clone());
    let shown = strip_str(&terminal(&results)).to_string();
    assert!(shown.contains("    unsupported T-5 T-6: no attempts: x\n"), "{shown}");
}

#[test]
fn json_cannot_steer_a_terminal_and_reads_back_the_same() {
    let results = results("\u{9b}2J \u{7f} \u{202e} é");
    let json = store::to_json(&results);
    assert!(!json.contains(['\u{9b}', '\u{7f}', '\u{202e}']) && json.contains('é'));
    assert_eq!(serde_json::from_str::<Results>(&json).unwrap(), results);
}

#[test]
fn a_result_keeps_only_commands_that_we_write() {
    let is_kept = |command: &str| {
        let mut sent = results("x");
        sent.targets[0].findings[0].command = command.into();
        sent.targets[0].problems[0].command = command.into();
        let read = serde_json::from_str::<Results>(&store::to_json(&sent)).unwrap();
        assert_eq!(read.targets[0].findings[0].command, read.targets[0].problems[0].command);
        read == sent
    };
    for ours in [
        &command::line(["replay", "my café/it's $HOME; `a`.json", "--target", "a@1+b", "--against", "b c.toml"]),
        "lockstride run mutant:x --scenario failover --seed 3 --seeds 1",
        "lockstride journal dump 'a b/archive' --recording 0 --from=-1 --to=7",
        r#"Run::own("mine", ..).replay("cases/a b.json")"#,
        r#"Run::own("mine", ..).scenario("failover").seed(12).seeds(1)"#,
    ] {
        assert!(is_kept(ours), "{ours}");
    }
    for other in [
        "touch x",
        "lockstride exec -- touch x",
        "lockstride replay a; touch x",
        "lockstride replay a\ntouch x",
        "lockstride replay \"$(touch x)\"",
        "lockstride replay a > x",
        "lockstride replay a # b",
        "lockstride run reference --write-known x",
        "lockstride run reference '--out=x'",
        r#"Run::own("$(touch x)", ..).replay("a")"#,
        r#"Run::own("a", ..).replay(touch("x"))"#,
    ] {
        assert!(!is_kept(other), "{other}");
    }
}
