//! Markdown, with Mermaid diagrams: for a pull request, a job summary, an upstream tracker or the manual.

use std::fmt::{self, Display, Formatter};

use lockstride_models::LineKind;

use crate::terminal::TimelineRow;
use crate::text::{count, indented, plain, shortened};
use crate::view::{Grid, lanes};
use crate::{Finding, Results, RuleText, TargetResult, Verdict, store};

/// Keeps a report inside the size that trackers accept. The other failures get one line each.
const FAILURES_ARGUED: usize = 20;
const LONGEST_LABEL: usize = 80;

/// Text that can start no markup, link or mention, also inside a table.
struct Text<T>(T);

impl<T: Display> Display for Text<T> {
    fn fmt(&self, f: &mut Formatter) -> fmt::Result {
        let text = self.0.to_string();
        let unlinked = plain(&text).replace("://", ":\u{200b}//").replace("www.", "www\u{200b}.");
        unlinked.chars().try_for_each(|c| match c {
            '<' | '>' | '&' | '|' => write!(f, "&#{};", c as u32),
            '@' | '#' => write!(f, "{c}&#8203;"),
            '\\' | '`' | '*' | '_' | '[' | ']' | '~' | '$' => write!(f, "\\{c}"),
            _ => write!(f, "{c}"),
        })
    }
}

fn write_block(f: &mut Formatter, language: &str, text: &str) -> fmt::Result {
    let longest_run = text.split(|c| c != '`').map(str::len).max().unwrap_or(0);
    let fence = "`".repeat(longest_run.max(2) + 1);
    writeln!(f, "{fence}{language}\n{}{fence}\n", indented(text, ""))
}

/// A whole result.
pub struct Report<'a>(pub &'a Results);

impl Display for Report<'_> {
    fn fmt(&self, f: &mut Formatter) -> fmt::Result {
        let results = self.0;
        let (heading, details) = results.conclusion();
        writeln!(f, "# Conformance report\n\n**{heading}**{}.\n", Text(details))?;
        writeln!(f, "Lockstride {}: {}.\n", Text(&results.version), Text(&results.plan))?;
        writeln!(f, "| Target | Kind | Host | Runs | Verdicts |\n|---|---|---|--:|---|")?;
        for target in &results.targets {
            let verdicts = target.skipped.as_ref().map(|reason| format!("skipped: {reason}"));
            let missing: String =
                target.missing.iter().map(|missing| format!("; skipped in part: {missing}")).collect();
            let verdicts = Text(verdicts.unwrap_or_else(|| target.all_verdict_counts() + &missing));
            let (label, host) = (Text(target.label()), Text(&target.host));
            writeln!(f, "| {label} | {} | {host} | {} | {verdicts} |", target.nature(), target.runs)?;
        }
        for (target, scope) in results.targets.iter().filter_map(|target| Some((target, target.scope.as_ref()?))) {
            writeln!(f, "\n**{}**: {}", Text(target.label()), Text(scope))?;
        }
        for journals in results.targets.iter().filter_map(|target| target.journals.as_ref()) {
            writeln!(f)?;
            write_block(f, "text", &journals.lines().join("\n"))?;
        }
        results.grids().iter().try_for_each(|grid| write_grid(f, grid))?;
        results.targets.iter().try_for_each(|target| write_remarks(f, target))?;
        let failures = results.targets.iter().flat_map(|target| results.failures(target).map(move |one| (target, one)));
        for (target, finding) in failures.take(FAILURES_ARGUED) {
            writeln!(f, "\n## {}\n", Text(title(target, finding)))?;
            write_argument(f, results, finding)?;
            write_block(f, "console", &finding.command)?;
        }
        Ok(())
    }
}

fn write_grid(f: &mut Formatter, Grid { suite, rules, targets }: &Grid) -> fmt::Result {
    let legend =
        "The number says how often the rule's condition arose. `known` marks a failure that is already on file.";
    write!(f, "\n## {}\n\n{legend}\n\n| Rule | Level |", Text(suite))?;
    targets.iter().try_for_each(|target| write!(f, " {} |", Text(target.label())))?;
    writeln!(f, "\n|---|---|{}", "---|".repeat(targets.len()))?;
    for rule in rules {
        write!(f, "| {} {} | {} |", Text(&rule.id), Text(&rule.title), rule.level)?;
        for result in targets.iter().map(|target| target.rule(&rule.id)) {
            match result.map(|result| (result.verdict.symbol(), result.verdict, result.checks)) {
                Some((symbol, Verdict::Fail, checks)) => write!(f, " **{symbol} fail** {checks} |")?,
                Some((symbol, verdict, 0)) => write!(f, " {symbol} {verdict} |")?,
                Some((symbol, verdict, checks)) => write!(f, " {symbol} {verdict} {checks} |")?,
                None => write!(f, " |")?,
            }
        }
        writeln!(f)?;
    }
    Ok(())
}

fn write_remarks(f: &mut Formatter, target: &TargetResult) -> fmt::Result {
    let mut rows: Vec<_> = target.remarks().map(|(verdict, rule, why)| (verdict.to_string(), rule, why)).collect();
    rows.extend(target.no_longer_failing.iter().map(|known| ("no longer fails".into(), &*known.rule, &*known.shape)));
    let cut_short = |runs| format!("no verdict in {}", count(runs, "run"));
    rows.extend(target.problems.iter().map(|problem| (cut_short(problem.count), "", &*problem.message)));
    if !rows.is_empty() {
        writeln!(f, "\n## {}\n\n| Rule | Verdict | Circumstances |\n|---|---|---|", Text(target.label()))?;
    }
    rows.into_iter().try_for_each(|(verdict, rule, why)| writeln!(f, "| {} | {verdict} | {} |", Text(rule), Text(why)))
}

fn title(target: &TargetResult, finding: &Finding) -> String {
    format!("{}, {}: {}", target.label(), finding.rule, finding.shape)
}

fn write_argument(f: &mut Formatter, results: &Results, finding: &Finding) -> fmt::Result {
    if let Some(rule) = results.rule(&finding.rule) {
        writeln!(f, "> **{} ({}), {}.** {}\n", Text(&rule.id), rule.level, Text(&rule.title), Text(&rule.statement))?;
    }
    writeln!(f, "- **Expected:** {}\n- **Observed:** {}", Text(&finding.expected), Text(&finding.observed))?;
    writeln!(f, "- **Case:** {}; {}\n", Text(&finding.scenario), finding.provenance())?;
    if !finding.script.is_empty() {
        write_block(f, "text", &finding.script.join("\n"))?;
    }
    write_block(f, "mermaid", &Mermaid(finding).to_string())
}

/// One finding, to paste into the tracker of the target's own project.
pub struct Issue<'a> {
    pub results: &'a Results,
    pub target: &'a TargetResult,
    pub finding: &'a Finding,
}

impl Display for Issue<'_> {
    fn fmt(&self, f: &mut Formatter) -> fmt::Result {
        let Issue { results, target, finding } = *self;
        writeln!(f, "# {}\n", Text(title(target, finding)))?;
        let (version, label, host) = (Text(&results.version), Text(target.label()), Text(&target.host));
        writeln!(f, "Found by Lockstride {version}, a conformance harness, in {label} (host: {host}).\n")?;
        target.scope.iter().try_for_each(|scope| writeln!(f, "{}\n", Text(scope)))?;
        write_argument(f, results, finding)?;
        writeln!(f, "## Timeline\n")?;
        let rows: String = finding.evidence().map(|event| format!("{}\n", TimelineRow(&event.line))).collect();
        write_block(f, "text", &anstream::adapter::strip_str(&rows).to_string())?;
        writeln!(f, "## To reproduce\n\nSave the case below as the file that this command names, and run it:\n")?;
        write_block(f, "console", &finding.command)?;
        writeln!(f, "<details><summary>The case</summary>\n")?;
        write_block(f, "json", &store::to_json(&finding.saved_case))?;
        writeln!(f, "</details>")
    }
}

struct Mermaid<'a>(&'a Finding);

impl Display for Mermaid<'_> {
    fn fmt(&self, f: &mut Formatter) -> fmt::Result {
        let lanes = lanes(self.0.evidence());
        let lane = |node| lanes.iter().position(|lane| Some(*lane) == node).unwrap_or(0);
        writeln!(f, "sequenceDiagram")?;
        lanes.iter().enumerate().try_for_each(|(place, node)| writeln!(f, "  participant n{place} as {node}"))?;
        let across = format!("Note over n0,n{}", lanes.len() - 1);
        for line in self.0.evidence().map(|event| &event.line) {
            let (from, to) = (lane(line.node), lane(line.peer));
            let shape = match line.kind {
                LineKind::Sent => format!("n{from}->>n{to}"),
                LineKind::Delivered | LineKind::Connection => format!("n{from}-->>n{to}"),
                LineKind::Lost => format!("n{from}-xn{to}"),
                LineKind::Note => format!("Note over n{from}"),
                LineKind::Fault | LineKind::End => across.clone(),
            };
            write!(f, "  {shape}: {} {}", line.at, if line.kind == LineKind::Fault { "FAULT " } else { "" })?;
            for c in shortened(&plain(&line.text), LONGEST_LABEL).chars() {
                let safe = c.is_alphanumeric() || " ,./()=-…".contains(c);
                if safe { write!(f, "{c}")? } else { write!(f, "#{};", c as u32)? }
            }
            writeln!(f)?;
            if line.id == self.0.broken_at {
                writeln!(f, "  {across}: the rule breaks here")?;
            }
        }
        Ok(())
    }
}

/// The manual's page of one suite's rules.
pub struct RulePage<'a> {
    pub suite: &'a str,
    pub rules: &'a [RuleText],
}

/// Inside backticks an escape would show as it is written.
fn with_code_spans(text: &str) -> String {
    let Some((before, (code, after))) =
        text.split_once('`').and_then(|(before, rest)| Some((before, rest.split_once('`')?)))
    else {
        return Text(text).to_string();
    };
    format!("{}`{}`{}", Text(before), plain(code), with_code_spans(after))
}

impl Display for RulePage<'_> {
    fn fmt(&self, f: &mut Formatter) -> fmt::Result {
        let suite = Text(self.suite);
        writeln!(f, "# Rules of {suite}\n\nMade by `lockstride list rules --suite {suite} --markdown`.")?;
        writeln!(
            f,
            "A MUST rule is a guarantee that users see. A COMPAT rule is what the reference implementation does."
        )?;
        for RuleText { id, level, role, title, statement, .. } in self.rules {
            let statement = textwrap::fill(&with_code_spans(statement), 120);
            writeln!(f, "\n## {}\n\n**{}.** {level}, for a {}.\n\n{statement}", Text(id), Text(title), Text(role))?;
        }
        Ok(())
    }
}
