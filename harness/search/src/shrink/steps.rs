//! Deletes steps, many at a time while that works.

use lockstride_engine::Case;

use super::Pass;

/// Works through the steps, likeliest to be needless first. It doubles its bite after a success and halves it after a
/// failure, so it takes a few runs for each step that matters, however many do not.
#[derive(Default)]
pub struct DropSteps {
    /// How many steps, in that order, have proved to be needed.
    needed: usize,
    /// Zero before the first proposal.
    bite: usize,
    /// How many of the next steps are known to hold a needed one; zero if none are.
    suspects: usize,
}

impl Pass for DropSteps {
    fn propose(&mut self, best: &Case) -> Option<Case> {
        let mut order: Vec<usize> = (0..best.steps.len()).rev().collect();
        order.sort_by_key(|&index| !best.steps[index].is_fault());
        let open = order.get(self.needed..).filter(|open| !open.is_empty())?;
        if self.bite == 0 {
            self.bite = open.len().div_ceil(3);
        }
        // The last few are the workload itself, which seldom goes all at once.
        self.bite = self.bite.min(open.len().div_ceil(2));
        let mut doomed = open[..self.bite].to_vec();
        doomed.sort_unstable();
        let kept = best.steps.iter().enumerate().filter(|(index, _)| doomed.binary_search(index).is_err());
        Some(Case { steps: kept.map(|(_, step)| step.clone()).collect(), ..best.clone() })
    }

    fn judged(&mut self, kept: bool) {
        self.suspects = if kept { self.suspects.saturating_sub(self.bite) } else { self.bite };
        (self.needed, self.bite, self.suspects) = match self.suspects {
            0 => (self.needed, self.bite * 2, 0),
            1 => (self.needed + 1, 1, 0),
            several => (self.needed, several / 2, several),
        };
    }
}
