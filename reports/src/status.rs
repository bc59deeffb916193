//! What a result comes to.

use lockstride_models::Level;

use crate::{Results, TargetResult};

/// In order of precedence.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Status {
    Conforms,
    /// There is no full verdict.
    Incomplete,
    /// A MUST rule broke, or the case of a known failure passes.
    Fails,
}

impl Status {
    pub fn exit_code(self) -> u8 {
        match self {
            Status::Conforms => 0,
            Status::Fails => 1,
            Status::Incomplete => 3,
        }
    }
}

impl TargetResult {
    fn was_all_skipped(&self) -> bool {
        self.skipped.is_some() || !self.missing.is_empty() && self.rules.iter().all(|rule| rule.checks == 0)
    }
}

impl Results {
    pub fn status(&self) -> Status {
        self.objections().into_iter().map(|(status, _)| status).max().unwrap_or(Status::Conforms)
    }

    /// Each reason why the status is not `Conforms`.
    pub fn objections(&self) -> Vec<(Status, String)> {
        let mut objections: Vec<_> = self.targets.iter().flat_map(|target| self.objections_to(target)).collect();
        if !self.complete {
            objections.push((Status::Incomplete, "the run was stopped before its end".into()));
        } else if objections.is_empty() && self.targets.iter().all(TargetResult::was_all_skipped) {
            objections.push((Status::Incomplete, "no target was run".into()));
        }
        objections
    }

    fn objections_to(&self, target: &TargetResult) -> Vec<(Status, String)> {
        let name = &target.name;
        if target.skipped.is_some() {
            return target.required.then(|| (Status::Incomplete, format!("{name} was skipped"))).into_iter().collect();
        }
        let mut broken: Vec<&str> = self.failures(target).map(|finding| finding.rule.as_str()).collect();
        broken.dedup();
        let cut_short: u64 = target.problems.iter().map(|problem| problem.count).sum();
        let judged = target.rules.iter().any(|rule| rule.level == Level::Must && rule.checks > 0);
        // A shard may get no run at all; the merged result must have some.
        let judged = judged || self.shard.is_some() && target.runs == 0;
        let partly_skipped = !target.missing.is_empty();
        let objections = [
            (!broken.is_empty(), Status::Fails, format!("{name} breaks {}", broken.join(", "))),
            (!target.no_longer_failing.is_empty(), Status::Fails, format!("a known failure of {name} no longer shows")),
            (cut_short > 0, Status::Incomplete, format!("{name} has runs without a verdict: {cut_short}")),
            (partly_skipped && target.required, Status::Incomplete, format!("scenarios of {name} were skipped")),
            (
                !judged && cut_short == 0 && !partly_skipped,
                Status::Incomplete,
                format!("no MUST rule was checked on {name}"),
            ),
        ];
        let objections =
            objections.into_iter().filter(|(holds, ..)| *holds).map(|(_, status, reason)| (status, reason));
        let doubts = target.journals.iter().flat_map(|journals| &journals.doubts);
        objections.chain(doubts.map(|doubt| (Status::Incomplete, doubt.clone()))).collect()
    }
}
