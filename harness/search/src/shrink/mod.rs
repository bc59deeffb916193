//! Makes a failing case smaller while it still fails.

mod steps;
mod values;

use std::cell::RefCell;
use std::collections::BTreeSet;

use lockstride_engine::{Case, Suite};
use lockstride_models::stable_hash;
use proptest::strategy::ValueTree;
use proptest::test_runner::{Config, TestCaseError, TestError, TestRunner};

use steps::DropSteps;
use values::{Aim, SimplifyValues};

/// The smallest form of `case` that `still_fails` in at most `most_runs` calls.
///
/// `case` is taken to fail, and is not run again. The changes that gain most come first, so a few dozen runs go a
/// long way. No case is tried twice, and none that the suite refuses.
pub fn shrink(case: &Case, suite: &dyn Suite, most_runs: usize, still_fails: &mut dyn FnMut(&Case) -> bool) -> Case {
    let still_fails = RefCell::new(still_fails);
    let test = |candidate: Case| match candidate == *case || still_fails.borrow_mut()(&candidate) {
        true => Err(TestCaseError::fail("the rule still breaks")),
        false => Ok(()),
    };
    // The tree keeps the budget, because proptest complains on stderr when it reaches its own.
    let config = Config {
        max_shrink_iters: u32::MAX - 1,
        max_shrink_time: 0,
        verbose: 0,
        failure_persistence: None,
        ..Config::default()
    };
    match TestRunner::new(config).run_one(CaseTree::new(case.clone(), suite, most_runs), test) {
        Err(TestError::Fail(_, smallest)) => smallest,
        _ => case.clone(),
    }
}

/// One kind of change, tried at each place in a case.
trait Pass {
    /// The next smaller form of `best`, which is the last proposal if that was kept.
    fn propose(&mut self, best: &Case) -> Option<Case>;
    fn judged(&mut self, kept: bool);
}

/// The passes of one round. The last is the first to be made.
fn round() -> Vec<Box<dyn Pass>> {
    let values = |aim| Box::new(SimplifyValues::new(aim)) as Box<dyn Pass>;
    let steps = Box::<DropSteps>::default();
    vec![values(Aim::Times), values(Aim::Details), values(Aim::Sizes), values(Aim::Whole), steps]
}

/// A case and its simpler forms, for proptest's runner.
pub struct CaseTree<'s> {
    suite: &'s dyn Suite,
    best: Case,
    /// Proposed, and not yet judged.
    candidate: Option<Case>,
    passes: Vec<Box<dyn Pass>>,
    round_gained: bool,
    tried: BTreeSet<u64>,
    runs_left: usize,
}

impl<'s> CaseTree<'s> {
    /// It offers at most `most_runs` simpler cases.
    pub fn new(case: Case, suite: &'s dyn Suite, most_runs: usize) -> Self {
        let tried = BTreeSet::from([stable_hash(&case)]);
        CaseTree {
            suite,
            best: case,
            candidate: None,
            passes: round(),
            round_gained: false,
            tried,
            runs_left: most_runs,
        }
    }

    fn advance(&mut self, kept: bool) -> bool {
        if let (Some(candidate), Some(pass)) = (self.candidate.take(), self.passes.last_mut()) {
            pass.judged(kept);
            if kept {
                (self.best, self.round_gained) = (candidate, true);
            }
        }
        self.candidate = self.next_candidate();
        self.candidate.is_some()
    }

    fn next_candidate(&mut self) -> Option<Case> {
        self.runs_left = self.runs_left.checked_sub(1)?;
        loop {
            if self.passes.is_empty() && std::mem::take(&mut self.round_gained) {
                self.passes = round();
            }
            let pass = self.passes.last_mut()?;
            let Some(proposal) = pass.propose(&self.best) else {
                self.passes.pop();
                continue;
            };
            let reshaped = proposal.topology != self.best.topology;
            let valid = match reshaped {
                true => without_refused_steps(proposal, self.suite),
                false => self.suite.check(&proposal).is_ok().then_some(proposal),
            };
            match valid.filter(|case| self.tried.insert(stable_hash(case))) {
                Some(case) => return Some(case),
                None => pass.judged(false),
            }
        }
    }
}

/// A node that leaves the topology takes with it the steps that name it.
pub(crate) fn without_refused_steps(mut case: Case, suite: &dyn Suite) -> Option<Case> {
    while let Err(mistake) = suite.check(&case) {
        case.steps.remove(mistake.step.filter(|index| *index < case.steps.len())?);
    }
    Some(case)
}

impl ValueTree for CaseTree<'_> {
    type Value = Case;

    fn current(&self) -> Case {
        self.candidate.as_ref().unwrap_or(&self.best).clone()
    }

    fn simplify(&mut self) -> bool {
        self.advance(true)
    }

    fn complicate(&mut self) -> bool {
        self.advance(false)
    }
}
