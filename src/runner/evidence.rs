//! Turns a run that went wrong into what reports show, and the files that go with it.

use std::collections::BTreeSet;

use lockstride_engine::{Case, Ending, Outcome};
use lockstride_models::{EventId, Level, Line, Misconduct, Violation};
use lockstride_reports::terminal::TimelineRow;
use lockstride_reports::text::indented;
use lockstride_reports::{Digest, FORMAT, Finding, Problem, Replay, ShownEvent, command, store};

use super::Entrant;
use super::entrant::HostKind;
use crate::saved_case::SavedCase;
use crate::{Registry, Run};

const EVENTS_BEFORE: EventId = 24;
const EVENTS_AFTER: EventId = 4;
const FAULTS_SHOWN: usize = 8;
const LOG_LINES_SHOWN: usize = 15;

/// Paths inside `--out`, and contents.
pub(super) type Files = Vec<(String, String)>;

pub(super) struct Witness<'a> {
    pub run: &'a Run,
    pub entrant: &'a Entrant,
    pub case: &'a Case,
    pub outcome: &'a Outcome,
}

impl Witness<'_> {
    pub fn finding(&self, violation: &Violation, known: bool) -> (Finding, Files) {
        let saved = self.saved(Some(violation));
        let (must, stem) = (violation.rule.level == Level::Must, saved.file_stem());
        let case = format!("{}/{stem}.json", if must || self.run.strict { "cases" } else { "differences" });
        let mut files = vec![(case.clone(), store::to_json(&saved))];
        let mut attach = |name: String, text: &dyn Fn() -> String| {
            let text = (must && self.run.out.is_some()).then(text).filter(|text| !text.is_empty())?;
            files.push((name.clone(), text));
            Some(name)
        };
        let history = attach(format!("histories/{stem}.txt"), &|| self.history());
        let stderr = attach(format!("histories/{stem}.stderr.txt"), &|| self.logs());
        let observed = match &self.outcome.ending {
            Ending::Target(_, how) if ends_the_run(self.outcome, violation) => {
                format!("{} ({how})", violation.breach.observed)
            }
            _ => violation.breach.observed.clone(),
        };
        let finding = Finding {
            rule: violation.rule.id.into(),
            shape: violation.shape.clone(),
            kind: violation.breach.kind,
            known,
            count: 1,
            expected: violation.breach.expected.clone(),
            observed,
            scenario: self.case.scenario.clone(),
            seed: self.case.seed,
            steps: self.case.steps.len(),
            steps_before_shrinking: self.case.steps.len(),
            replay: if self.entrant.host == HostKind::RealTime { Replay::RealTime } else { Replay::NotChecked },
            divergence: None,
            command: self.command(&case),
            case,
            history,
            stderr,
            script: self.script(),
            saved_case: serde_json::json!(saved),
            events: self.events_around(violation),
            broken_at: violation.event,
            place: None,
        };
        (finding, files)
    }

    pub fn problem(&self, misconduct: Option<Misconduct>, message: &str) -> (Problem, Files) {
        let saved = self.saved(None);
        let case = format!("problems/{}.json", saved.file_stem());
        let logs = self.logs();
        let lines: Vec<_> = logs.lines().collect();
        let log = lines[lines.len().saturating_sub(LOG_LINES_SHOWN)..].join("\n");
        let problem = Problem { misconduct, message: message.into(), count: 1, log, command: self.command(&case) };
        (problem, vec![(case, store::to_json(&saved))])
    }

    fn saved(&self, violation: Option<&Violation>) -> SavedCase {
        SavedCase {
            format: FORMAT,
            target: self.entrant.target.name.clone(),
            version: self.entrant.target.version.clone(),
            host: self.entrant.host_name(),
            real_time: self.entrant.setting.real_time,
            rule: violation.map(|violation| violation.rule.id.into()),
            shape: violation.map(|violation| violation.shape.clone()),
            hash: Digest(self.outcome.hash),
            case: self.case.clone(),
        }
    }

    /// Replays the case saved at `case` or, if none is, draws it again.
    fn command(&self, case: &str) -> String {
        let (run, target) = (self.run, self.entrant.target.spelling.as_str());
        let among_cases = || Some(run.cases.as_ref()?.join(case.strip_prefix("cases/")?));
        let peer = self.entrant.companion_in(self.case).map(|companion| &companion.target.spelling);
        let run = &peer.filter(|peer| !run.partners.contains(peer)).into_iter().fold(run.clone(), Run::against);
        let in_out = || Some(run.out.as_ref()?.join(case));
        match (run.replayed.clone().or_else(in_out).or_else(among_cases), self.library_call()) {
            (Some(path), Some(call)) => format!("{call}.replay({path:?})"),
            (Some(path), None) => command(&["replay", &path.to_string_lossy(), "--target", target], run),
            (None, Some(call)) => {
                format!("{call}.scenario({:?}).seed({}).seeds(1)", self.case.scenario, self.case.seed)
            }
            (None, None) => {
                let seed = self.case.seed.to_string();
                command(&["run", target, "--scenario", &self.case.scenario, "--seed", &seed, "--seeds", "1"], run)
            }
        }
    }

    /// How a replay begins, if it needs a target or a suite that lives in a test, beyond the command line's reach.
    fn library_call(&self) -> Option<String> {
        let target = &self.entrant.target;
        let registry = if Registry::bundled().suite(&self.case.suite).is_ok() { "" } else { ".registry(..)" };
        match target.own_code() {
            Some(_) => Some(format!("Run::own({:?}, ..){registry}", target.spelling)),
            None => (!registry.is_empty()).then(|| format!("Run::new({:?}){registry}", target.spelling)),
        }
    }

    fn script(&self) -> Vec<String> {
        let topology = &self.case.topology;
        let topology = (!topology.is_empty()).then(|| format!(" topology  {}", serde_json::json!(topology)));
        let warming = self.entrant.warming.as_ref().filter(|_| self.case.warm_start);
        let warm_up = warming.map(|warming| format!("  warm-up  {}", warming.describe()));
        warm_up.into_iter().chain(topology).chain(self.case.steps.iter().map(ToString::to_string)).collect()
    }

    fn history(&self) -> String {
        let rows: String = self.outcome.history.lines().map(|line| format!("{}\n", TimelineRow(&line))).collect();
        anstream::adapter::strip_str(&rows).to_string()
    }

    fn logs(&self) -> String {
        let logs = self.outcome.host.logs.iter();
        logs.map(|(node, log)| indented(log, &format!("{node}: "))).collect()
    }

    fn events_around(&self, violation: &Violation) -> Vec<ShownEvent> {
        let (history, broken) = (&self.outcome.history, violation.event);
        let faults = (0..broken).rev().filter(|id| history.is_fault(*id)).take(FAULTS_SHOWN);
        let evidence: BTreeSet<_> = faults.chain(violation.breach.evidence.iter().copied()).chain([broken]).collect();
        let mut shown = evidence.clone();
        shown.extend(broken.saturating_sub(EVENTS_BEFORE)..=broken + EVENTS_AFTER);
        let show = |line: Line| ShownEvent {
            evidence: evidence.contains(&line.id),
            detail: if evidence.contains(&line.id) { history.detail(line.id) } else { Default::default() },
            line,
        };
        shown.into_iter().filter_map(|id| history.line(id)).map(show).collect()
    }
}

fn command(words: &[&str], run: &Run) -> String {
    let partners = run.partners.iter().flat_map(|partner| ["--against", partner]);
    command::line(words.iter().copied().chain(partners))
}

/// Whether the model blamed this violation on the very event that cut the run short.
pub(super) fn ends_the_run(outcome: &Outcome, violation: &Violation) -> bool {
    outcome.history.line(violation.event + 1).is_none()
}

/// Where two runs of one case part.
pub(super) fn divergence(first: &Outcome, second: &Outcome, came_back: bool) -> String {
    let view = |outcome: &Outcome, id| outcome.history.line(id).map(|line| (line, outcome.history.detail(id)));
    let (a, b) = (0..).map(|id| (view(first, id), view(second, id))).find(|(a, b)| a != b || a.is_none()).unzip();
    let show = |event: Option<Option<(Line, _)>>| match event.flatten() {
        Some((line, _)) => anstream::adapter::strip_str(&TimelineRow(&line).to_string()).to_string(),
        None => " nothing more".into(),
    };
    let verdict = if came_back { "broke the rule too" } else { "did not break the rule" };
    format!("the second run {verdict}; they part at\nfirst: {}\nsecond:{}", show(a), show(b))
}
