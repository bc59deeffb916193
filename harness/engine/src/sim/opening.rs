//! The time before the first step, in which real servers start.

use lockstride_models::{NodeName, Time};

use super::{Sim, Task};
use crate::host::HostReport;
use crate::{Ending, Protocol};

const LOG_LINES_SHOWN: usize = 30;

pub(super) struct Opening<P: Protocol> {
    /// The steps and the healing, at the times that the case gives them.
    held: Vec<(Time, Task<P>)>,
    /// How many parts of the world have yet to release them.
    holders: u32,
    failed: Option<NodeName>,
}

impl<P: Protocol> Sim<'_, P> {
    /// Whether real programs have a network of their own, in which any port is free and nobody else can reach them.
    pub fn has_private_network(&self) -> bool {
        self.host.has_private_network()
    }

    /// Keeps the case from beginning until [`Sim::release_steps`] has been called as often. For a world's `new`.
    pub fn hold_steps(&mut self) {
        if let Some(opening) = &mut self.opening {
            opening.holders += 1;
            return;
        }
        let tasks = std::iter::from_fn(|| self.tasks.next_deadline().zip(self.tasks.pop()));
        let (held, others): (Vec<_>, _) = tasks.partition(|(_, task)| matches!(task, Task::Arm(_) | Task::Heal));
        others.into_iter().for_each(|(at, task)| self.tasks.push(at, task));
        self.opening = Some(Opening { held, holders: 1, failed: None });
    }

    /// The times of the case count from now.
    pub fn release_steps(&mut self) {
        self.opening.iter_mut().for_each(|opening| opening.holders -= 1);
        for (at, task) in
            self.opening.take_if(|opening| opening.holders == 0).into_iter().flat_map(|opening| opening.held)
        {
            self.tasks.push(self.now + at, task);
        }
    }

    /// While steps are held: ends the run with no verdict, and with the end of the node's log.
    pub fn failed_to_start(&mut self, node: NodeName, why: &str) {
        if let Some(opening) = self.opening.as_mut().filter(|_| self.ending.is_none()) {
            opening.failed = Some(node);
        }
        self.harness_fault(format!("{node} did not start: {why}"));
    }

    pub(super) fn with_log_of_failed_start(&self, ending: Ending, report: &HostReport) -> Ending {
        match (ending, self.opening.as_ref().and_then(|opening| report.logs.get(&opening.failed?))) {
            (Ending::Harness(message), Some(log)) => {
                let lines: Vec<_> = log.lines().collect();
                let end = lines[lines.len().saturating_sub(LOG_LINES_SHOWN)..].join("\n");
                Ending::Harness(format!("{message}. Its log ends:\n{end}"))
            }
            (ending, _) => ending,
        }
    }
}
