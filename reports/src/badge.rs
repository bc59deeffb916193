//! An SVG badge that counts the MUST rules kept.

use askama::Template;
use lockstride_models::Level;

use crate::text::{plain, shortened};
use crate::{Results, Status, Verdict};

const LONGEST_LABEL: usize = 60;

#[derive(Template)]
#[template(path = "badge.svg", escape = "html")]
struct Badge {
    label: String,
    message: String,
    colour: &'static str,
}

impl Badge {
    fn width(text: &str) -> usize {
        text.chars().count() * 7 + 12
    }
}

/// A known failure is still a failure here, and a rule that was not checked is not kept.
pub fn render(results: &Results) -> String {
    let musts = || results.targets.iter().flat_map(|target| &target.rules).filter(|rule| rule.level == Level::Must);
    let having = |verdicts: &[Verdict]| musts().filter(|rule| verdicts.contains(&rule.verdict)).count();
    let (kept, broken, all) = (having(&[Verdict::Pass]), having(&[Verdict::Fail, Verdict::Known]), musts().count());
    let (message, colour) = match results.status() {
        _ if broken > 0 => (format!("{kept}/{all} MUST pass, {broken} fail"), "#b3261e"),
        Status::Fails => ("failed".into(), "#b3261e"),
        Status::Incomplete => ("no full verdict".into(), "#6b6b6b"),
        Status::Conforms => (format!("{kept}/{all} MUST pass"), if kept == all { "#1a7f37" } else { "#8a6100" }),
    };
    let label = match &results.targets[..] {
        [only] => shortened(&plain(&only.label()), LONGEST_LABEL),
        _ => "lockstride".into(),
    };
    Badge { label, message, colour }.to_string()
}
