//! One client's errands, and the call that it has open.

use std::collections::{BTreeMap, VecDeque};

use lockstride_models::Time;
use lockstride_models::unique_keys::key::{Features, Question, WallClock};
use lockstride_models::unique_keys::*;

use super::diagnosis::Diagnosis;
use super::errand::{Answered, Errand};
use super::examination::flaws_of_insert;

#[derive(Default)]
pub struct Client {
    /// Absent until its process is ready.
    pub abilities: Option<Abilities>,
    pub errands: VecDeque<Box<dyn Errand>>,
    pub open: Option<(Call, Time)>,
    /// For a look, a chore or a pause.
    pub is_waiting: bool,
    pub last: Option<Answered>,
    pub in_transaction: bool,
    is_scheduling: bool,
    pub diagnosis: Diagnosis,
    /// Jobs whose inserts looked wrong, to be tried on their own when the case is over.
    pub suspects: BTreeMap<Features, Job>,
}

impl Client {
    pub fn is_idle(&self) -> bool {
        self.errands.is_empty() && self.open.is_none() && !self.is_waiting
    }

    pub fn can(&self, call: &Call) -> bool {
        let Some(abilities) = &self.abilities else { return false };
        match call {
            Call::Keys(_) => true,
            Call::Insert { tickets, .. } => tickets.iter().all(|ticket| abilities.can_insert(&ticket.job)),
            Call::Begin => !self.in_transaction,
            Call::Commit | Call::Rollback => self.in_transaction,
            Call::Retry { .. } => abilities.retry,
            Call::StartScheduler => abilities.scheduler && !self.is_scheduling,
            Call::StopScheduler => self.is_scheduling,
        }
    }

    /// Returns whether the call may have touched the table.
    pub fn answered(&mut self, reply: Reply, now: Time, wall: &WallClock) -> bool {
        let (Some((call, began)), Some(abilities)) = (self.open.take(), &self.abilities) else { return false };
        match call {
            Call::Begin => self.in_transaction = reply == Reply::Done,
            Call::Commit | Call::Rollback => self.in_transaction = false,
            // A start that failed may still have left something to stop.
            Call::StartScheduler => self.is_scheduling = true,
            Call::StopScheduler => self.is_scheduling = false,
            _ => {}
        }
        let answered = Answered { call, reply, clock: wall.between(began, now) };
        if let Call::Insert { tickets, .. } = &answered.call {
            let flawed = tickets
                .iter()
                .zip(flaws_of_insert(&answered, abilities))
                .filter(|(_, flaws)| flaws.iter().flatten().count() > 0);
            for (Ticket { job, .. }, _) in flawed {
                let features = Features::of(&Question { route: Route::Insert, job, clock: answered.clock });
                self.suspects.entry(features).or_insert_with(|| job.clone());
            }
        }
        !matches!(self.last.insert(answered).call, Call::Keys(_) | Call::Begin)
    }

    pub fn forget_process(&mut self) {
        (self.abilities, self.open, self.in_transaction, self.is_scheduling) = (None, None, false, false);
    }
}
