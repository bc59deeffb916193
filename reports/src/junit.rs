//! JUnit XML: a test suite for each target, and a test case for each rule.

use std::time::Duration;

use quick_junit::{NonSuccessKind, Property, Report, TestCase, TestCaseStatus, TestSuite};

use crate::terminal::FindingReport;
use crate::text::{indented, plain};
use crate::{Results, RuleResult, Status, TargetResult, Verdict};

/// The report has a failure or an error exactly when `run` would not have exited with 0.
pub fn render(results: &Results) -> String {
    let mut report = Report::new("lockstride");
    report.add_test_suites(results.targets.iter().map(|target| target_suite(results, target)));
    let reasons = results.objections().into_iter().filter(|(status, _)| *status == Status::Incomplete);
    let errors =
        reasons.map(|(_, reason)| case(&reason, "lockstride", TestCaseStatus::non_success(NonSuccessKind::Error)));
    let mut whole = TestSuite::new("no full verdict");
    whole.add_test_cases(errors);
    report.add_test_suites((whole.tests > 0).then_some(whole));
    report.to_string().expect("writing to memory does not fail")
}

fn case(name: &str, class: &str, status: TestCaseStatus) -> TestCase {
    let mut case = TestCase::new(&*plain(name), status);
    case.set_classname(&*plain(class));
    case
}

fn explained(mut status: TestCaseStatus, message: &str, details: &str) -> TestCaseStatus {
    status.set_message(&*plain(message));
    if !details.is_empty() {
        status.set_description(details);
    }
    status
}

fn target_suite(results: &Results, target: &TargetResult) -> TestSuite {
    let label = target.label();
    let mut suite = TestSuite::new(&*plain(&label));
    suite.add_properties(target.scope.iter().map(|scope| Property::new("scope", &*plain(scope))));
    suite.set_time(Duration::try_from_secs_f64(target.wall_seconds).unwrap_or_default());
    if let Some(reason) = &target.skipped {
        suite.add_test_case(case("all rules", &label, explained(TestCaseStatus::skipped(), reason, "")));
    }
    for missing in &target.missing {
        suite.add_test_case(case("skipped scenarios", &label, explained(TestCaseStatus::skipped(), missing, "")));
    }
    for rule in &target.rules {
        let (class, title) = results.rule(&rule.id).map_or(("", ""), |text| (&text.suite, &text.title));
        let status = rule_status(results, target, rule);
        suite.add_test_case(case(&format!("{} {title}", rule.id), &format!("{label}.{class}"), status));
    }
    for known in &target.no_longer_failing {
        let status = explained(TestCaseStatus::non_success(NonSuccessKind::Failure), "its case now passes", "");
        suite.add_test_case(case(&format!("known failure of {}: {}", known.rule, known.shape), &label, status));
    }
    for (number, problem) in (1..).zip(&target.problems) {
        let details = indented(&format!("{}\n{}", problem.log, problem.command), "");
        let status = explained(TestCaseStatus::non_success(NonSuccessKind::Error), &problem.message, &details);
        suite.add_test_case(case(&format!("runs without a verdict, kind {number}"), &label, status));
    }
    suite
}

fn rule_status(results: &Results, target: &TargetResult, rule: &RuleResult) -> TestCaseStatus {
    let failures = results.failures(target).filter(|finding| finding.rule == rule.id);
    let details: String = failures.map(|finding| format!("{}\n", FindingReport { results, target, finding })).collect();
    let remarks = target.remarks().filter(|(_, id, _)| *id == rule.id);
    let message: Vec<_> = remarks.map(|(verdict, _, why)| format!("{verdict}: {why}")).collect();
    match rule.verdict {
        Verdict::Pass => TestCaseStatus::success(),
        _ if !details.is_empty() => {
            let details = anstream::adapter::strip_str(&details).to_string();
            explained(TestCaseStatus::non_success(NonSuccessKind::Failure), &message.join("; "), &details)
        }
        Verdict::Unexercised => explained(TestCaseStatus::skipped(), "unexercised", ""),
        _ => explained(TestCaseStatus::skipped(), &message.join("; "), ""),
    }
}
