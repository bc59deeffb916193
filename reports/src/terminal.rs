//! Results as a terminal shows them. The text has colour codes, for a stream that strips them where they do not belong.

use std::collections::BTreeMap;
use std::fmt::{self, Display, Formatter};

use anstyle::{AnsiColor, Style};
use lockstride_models::{Level, Line, LineKind};

use crate::text::{count, indented, plain};
use crate::view::Grid;
use crate::{Finding, Problem, Results, RuleText, Status, TargetResult, Verdict};

pub(crate) const BOLD: Style = Style::new().bold();
pub(crate) const DIM: Style = Style::new().dimmed();
pub(crate) const RED: Style = AnsiColor::Red.on_default().bold();
pub(crate) const GREEN: Style = AnsiColor::Green.on_default();
pub(crate) const YELLOW: Style = AnsiColor::Yellow.on_default();
const WIDTH: usize = 116;

fn style(verdict: Verdict) -> Style {
    match verdict {
        Verdict::Pass => GREEN,
        Verdict::Fail => RED,
        Verdict::Known | Verdict::Differs => YELLOW,
        Verdict::Unsupported | Verdict::Unexercised => DIM,
    }
}

/// A rule's id, level and whole text.
pub struct RuleReport<'a>(pub &'a RuleText);

impl Display for RuleReport<'_> {
    fn fmt(&self, f: &mut Formatter) -> fmt::Result {
        let rule = self.0;
        writeln!(f, "{BOLD}rule {}{BOLD:#} ({}): {}", plain(&rule.id), rule.level, plain(&rule.title))?;
        let options = textwrap::Options::new(WIDTH).initial_indent("  ").subsequent_indent("  ");
        writeln!(f, "{}", textwrap::fill(&plain(&rule.statement), options))
    }
}

/// One event of a timeline, without its line end.
pub struct TimelineRow<'a>(pub &'a Line);

impl Display for TimelineRow<'_> {
    fn fmt(&self, f: &mut Formatter) -> fmt::Result {
        let line = self.0;
        let (who, style) = match (line.kind, line.node, line.peer) {
            (LineKind::Fault, ..) => ("fault".into(), YELLOW),
            (LineKind::Delivered, Some(from), Some(to)) => (format!("{to} <- {from}"), Style::new()),
            (_, Some(from), Some(to)) => (format!("{from} -> {to}"), Style::new()),
            (_, Some(node), None) => (node.to_string(), Style::new()),
            _ => (String::new(), DIM),
        };
        write!(f, "{:>10}  {style}{who:<10} {}{style:#}", line.at, plain(&line.text))
    }
}

/// The argument for one finding, ending with the command that replays it.
pub struct FindingReport<'a> {
    pub results: &'a Results,
    pub target: &'a TargetResult,
    pub finding: &'a Finding,
}

impl Display for FindingReport<'_> {
    fn fmt(&self, f: &mut Formatter) -> fmt::Result {
        let FindingReport { results, target, finding } = self;
        let rule = results.rule(&finding.rule);
        let word = if rule.is_some_and(|rule| rule.level == Level::Compat) { "DIFFERS" } else { "FAIL" };
        let suite = rule.map_or("", |rule| &rule.suite);
        let heading = match finding.place {
            Some(place) => format!("{} at {place}: {}", target.label(), finding.kind),
            None => format!("{} {suite}/{}: {}", target.label(), finding.scenario, finding.kind),
        };
        writeln!(f, "{RED}{word}{RED:#} {}", plain(&heading))?;
        rule.into_iter().try_for_each(|rule| RuleReport(rule).fmt(f))?;
        writeln!(f, "\n  {BOLD}shape{BOLD:#}     {}", plain(&finding.shape))?;
        writeln!(f, "  {BOLD}expected{BOLD:#}  {}", plain(&finding.expected))?;
        writeln!(f, "  {BOLD}observed{BOLD:#}  {}\n", plain(&finding.observed))?;
        for event in finding.evidence() {
            write!(f, "{}", TimelineRow(&event.line))?;
            if event.line.id == finding.broken_at {
                write!(f, "  {RED}<- rule broken here{RED:#}")?;
            }
            writeln!(f)?;
        }
        writeln!(f, "\n{}", finding.provenance())?;
        if finding.script.len() <= 10 {
            finding.script.iter().try_for_each(|step| writeln!(f, " {}", plain(step)))?;
        }
        finding.divergence.iter().try_for_each(|divergence| f.write_str(&indented(divergence, "  ")))?;
        writeln!(f, "{}: {}", if finding.place.is_some() { "look" } else { "replay" }, plain(&finding.command))
    }
}

/// What went wrong for one target, and its verdicts in brief.
pub struct TargetReport<'a> {
    pub results: &'a Results,
    pub target: &'a TargetResult,
}

impl Display for TargetReport<'_> {
    fn fmt(&self, f: &mut Formatter) -> fmt::Result {
        let TargetReport { results, target } = *self;
        let label = plain(&target.label()).into_owned();
        if let Some(reason) = &target.skipped {
            return write!(f, "{YELLOW}SKIP{YELLOW:#} {label}\n{}", indented(reason, "  "));
        }
        for finding in results.failures(target) {
            writeln!(f, "{}", FindingReport { results, target, finding })?;
        }
        for known in &target.no_longer_failing {
            let what = format!("{label}: the known failure of {} ({}) no longer shows", known.rule, known.shape);
            writeln!(f, "{RED}FIXED{RED:#} {}", plain(&what))?;
            writeln!(f, "  If it is fixed, remove its entry. Its case: {}\n", plain(&known.case))?;
        }
        target.problems.iter().try_for_each(|problem| write_problem(f, &label, problem))?;
        self.write_heading(f, &label)?;
        let wrapped = textwrap::Options::new(WIDTH).initial_indent("  ").subsequent_indent("  ");
        target.scope.iter().try_for_each(|scope| writeln!(f, "{}", textwrap::fill(&plain(scope), &wrapped)))?;
        results.suites().into_iter().try_for_each(|suite| self.write_suite(f, suite))?;
        let mut reasons: BTreeMap<&str, Vec<&str>> = BTreeMap::new();
        target.left_out.iter().for_each(|left| reasons.entry(&left.reason).or_default().push(&left.scenario));
        for (reason, scenarios) in reasons {
            writeln!(f, "  {DIM}left out{DIM:#} {}: {}", plain(&scenarios.join(", ")), plain(reason))?;
        }
        for missing in &target.missing {
            write!(f, "{YELLOW}SKIP{YELLOW:#} part of {label}\n{}", indented(missing, "  "))?;
        }
        target.escapes.iter().try_for_each(|(escape, times)| {
            writeln!(f, "  {YELLOW}may not replay{YELLOW:#}: {} ({times})", plain(escape))
        })
    }
}

impl TargetReport<'_> {
    fn write_heading(&self, f: &mut Formatter, label: &str) -> fmt::Result {
        let target = self.target;
        if let Some(journals) = &target.journals {
            let nodes = count(journals.nodes.len(), "node");
            writeln!(f, "{BOLD}{label}{BOLD:#}: the files of {nodes}, read in {:.1} s", target.wall_seconds)?;
            return journals.lines().iter().try_for_each(|line| writeln!(f, "  {}", plain(line)));
        }
        writeln!(
            f,
            "{BOLD}{label}{BOLD:#} ({}): {}, {:.0} s simulated in {:.1} s ({}); digest {}",
            target.nature(),
            count(target.runs, "run"),
            target.virtual_seconds,
            target.wall_seconds,
            plain(&target.host),
            target.digest
        )
    }

    fn write_suite(&self, f: &mut Formatter, suite: &str) -> fmt::Result {
        let in_suite = |id: &str| self.results.rule(id).is_some_and(|text| text.suite == suite);
        let counts = self.target.verdict_counts(in_suite);
        if !counts.is_empty() {
            writeln!(f, "  {}: {counts}", plain(suite))?;
        }
        let mut lacks: Vec<(&str, Vec<&str>)> = vec![];
        for (verdict, rule, why) in self.target.remarks().filter(|(_, rule, _)| in_suite(rule)) {
            match lacks.iter_mut().find(|(lack, _)| *lack == why) {
                _ if verdict != Verdict::Unsupported => write_remark(f, verdict, rule, why)?,
                Some((_, rules)) => rules.push(rule),
                None => lacks.push((why, vec![rule])),
            }
        }
        // Files leave most rules unsupported, all for one reason.
        let mut lacks = lacks.iter().filter(|_| self.target.journals.is_none());
        lacks.try_for_each(|(lack, rules)| write_remark(f, Verdict::Unsupported, &rules.join(" "), lack))
    }
}

fn write_remark(f: &mut Formatter, verdict: Verdict, rules: &str, why: &str) -> fmt::Result {
    let (style, rules) = (style(verdict), plain(rules));
    let gap = if rules.contains(' ') { ": " } else { " " };
    writeln!(f, "    {style}{verdict:<11}{style:#} {rules:<6}{gap}{}", plain(why))
}

fn write_problem(f: &mut Formatter, label: &str, problem: &Problem) -> fmt::Result {
    let what = problem.misconduct.map_or("met a fault in the harness, not in the target".into(), |how| how.to_string());
    writeln!(f, "{RED}NO VERDICT{RED:#} in {}: {label} {what}", count(problem.count, "run"))?;
    f.write_str(&indented(&problem.message, "  "))?;
    f.write_str(&indented(&problem.log, "  | "))?;
    writeln!(f, "replay: {}\n", plain(&problem.command))
}

/// For each suite, every rule by every target that it binds.
pub struct VerdictTable<'a>(pub &'a Results);

impl Display for VerdictTable<'_> {
    fn fmt(&self, f: &mut Formatter) -> fmt::Result {
        for Grid { suite, rules, targets } in self.0.grids() {
            let labels: Vec<_> = targets.iter().map(|target| plain(&target.label()).into_owned()).collect();
            let width = |label: &String| label.chars().count().max("unsupported".len());
            let title_width = rules.iter().map(|rule| rule.title.chars().count()).max().unwrap_or(0);
            write!(f, "{BOLD}{:<width$}", plain(suite), width = title_width + 14)?;
            labels.iter().try_for_each(|label| write!(f, "  {label:<0$}", width(label)))?;
            writeln!(f, "{BOLD:#}")?;
            for rule in rules {
                write!(f, "{:<6} {:<6} {:<title_width$}", plain(&rule.id), rule.level, plain(&rule.title))?;
                for (place, (target, label)) in targets.iter().zip(&labels).enumerate() {
                    let width = if place + 1 < targets.len() { width(label) } else { 0 };
                    match target.rule(&rule.id).map(|result| (result.verdict, style(result.verdict))) {
                        Some((verdict, style)) => write!(f, "  {style}{verdict:<width$}{style:#}")?,
                        None => write!(f, "  {:<width$}", "-")?,
                    }
                }
                writeln!(f)?;
            }
            writeln!(f)?;
        }
        Ok(())
    }
}

/// The last line: what the exit code means.
pub struct Conclusion<'a>(pub &'a Results);

impl Display for Conclusion<'_> {
    fn fmt(&self, f: &mut Formatter) -> fmt::Result {
        let (heading, details) = self.0.conclusion();
        let style = match self.0.status() {
            Status::Conforms => GREEN,
            Status::Incomplete => YELLOW,
            Status::Fails => RED,
        };
        writeln!(f, "{style}{heading}{style:#}{}", plain(&details))
    }
}
