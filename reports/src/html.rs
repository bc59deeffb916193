//! One HTML file that needs no network: a grid of verdicts, each leading to its evidence.

use askama::Template;
use lockstride_models::{LineKind, NodeName};

use crate::text::{plain, shortened};
use crate::view::lanes;
use crate::{Finding, Results, Status, TargetResult, Verdict};

const FIRST_LANE: usize = 110;
const LANE_GAP: usize = 160;
const FIRST_ROW: usize = 56;
const ROW_HEIGHT: usize = 28;
/// Of the diagram's monospaced text, in tenths of a pixel.
const LETTER_WIDTH: usize = 73;
const LEAST_WIDTH: usize = 860;

#[derive(Template)]
#[template(path = "report.html")]
struct Page<'a> {
    results: &'a Results,
}

pub fn render(results: &Results) -> String {
    Page { results }.to_string()
}

impl Page<'_> {
    const VERDICTS: [Verdict; 6] =
        [Verdict::Fail, Verdict::Known, Verdict::Differs, Verdict::Unsupported, Verdict::Unexercised, Verdict::Pass];

    fn status_class(&self) -> &'static str {
        match self.results.status() {
            Status::Conforms => "pass",
            Status::Incomplete => "differs",
            Status::Fails => "fail",
        }
    }

    /// Ids are made of places, so that no text of a result reaches one.
    fn target_id(&self, target: &TargetResult) -> String {
        let place = self.results.targets.iter().position(|listed| std::ptr::eq(listed, target));
        format!("t{}", place.unwrap_or(0))
    }

    fn rule_id(&self, rule: &str) -> String {
        format!("r{}", self.results.catalogue.iter().position(|text| text.id == rule).unwrap_or(0))
    }

    fn finding_id(&self, target: &TargetResult, finding: &Finding) -> String {
        let place = target.breaches().position(|listed| std::ptr::eq(listed, finding));
        format!("{}-f{}", self.target_id(target), place.unwrap_or(0))
    }

    /// A cell leads to its first new breach, else to its first known one, else to the rule and its counts.
    fn evidence_id(&self, target: &TargetResult, rule: &str) -> String {
        match target.breaches_of(rule).min_by_key(|finding| finding.known) {
            Some(finding) => self.finding_id(target, finding),
            None => self.rule_id(rule),
        }
    }
}

/// The events around a breach as an SVG sequence diagram.
#[derive(Template)]
#[template(path = "diagram.svg", escape = "html")]
struct Diagram {
    width: usize,
    height: usize,
    lanes: Vec<(usize, NodeName)>,
    rows: Vec<Row>,
}

struct Row {
    y: usize,
    at: String,
    text: String,
    text_x: usize,
    /// From, to and the direction of the head, for what passes between two nodes.
    arrow: Option<(usize, usize, i32)>,
    /// The lane, for what happens in one node.
    dot: Option<usize>,
    lost: bool,
    classes: String,
}

impl Diagram {
    fn of(finding: &Finding) -> Diagram {
        let lanes: Vec<_> = (FIRST_LANE..).step_by(LANE_GAP).zip(lanes(finding.surroundings())).collect();
        let width = LEAST_WIDTH.max(FIRST_LANE + LANE_GAP * lanes.len() + 300);
        let lane = |node: Option<NodeName>| lanes.iter().find(|lane| Some(lane.1) == node).map(|lane| lane.0);
        let mut rows = vec![];
        for (y, event) in (FIRST_ROW..).step_by(ROW_HEIGHT).zip(finding.surroundings()) {
            let (line, broken) = (&event.line, event.line.id == finding.broken_at);
            let (from, to) = (lane(line.node), lane(line.peer));
            let text_x = from.into_iter().chain(to).min().unwrap_or(FIRST_LANE) + 8;
            let prefix = match line.kind {
                _ if broken => "✗ RULE BROKEN: ",
                LineKind::Fault => "FAULT: ",
                LineKind::Delivered => "arrives: ",
                _ => "",
            };
            let classes = [(event.evidence, "evidence"), (broken, "broken"), (line.kind == LineKind::Fault, "fault")];
            rows.push(Row {
                y,
                at: line.at.to_string(),
                text: shortened(&format!("{prefix}{}", plain(&line.text)), (width - text_x) * 10 / LETTER_WIDTH),
                text_x,
                arrow: from.zip(to).map(|(from, to)| (from, to, if from < to { -7 } else { 7 })),
                dot: from.filter(|_| to.is_none()),
                lost: line.kind == LineKind::Lost,
                classes: classes.iter().filter(|class| class.0).map(|class| class.1).collect::<Vec<_>>().join(" "),
            });
        }
        Diagram { width, height: FIRST_ROW + ROW_HEIGHT * rows.len(), lanes, rows }
    }
}
