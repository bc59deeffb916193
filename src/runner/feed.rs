//! Where a trial gets its cases: from scenarios, or from a search.

use std::sync::Arc;

use lockstride_engine::{Case, Outcome, Suite};
use lockstride_reports::LeftOut;

use super::Entrant;
use crate::{Error, Run, Target};

/// What a whole run asks of its targets.
pub(crate) trait Campaign: Sync {
    /// In words. Shards of one run must say the same.
    fn describe(&self) -> String;

    /// The suites in which it has something for `target`.
    fn suites(&self, target: &Target) -> Vec<Arc<dyn Suite>>;

    /// Whether a saved or known case belongs to what was asked for.
    fn includes(&self, case: &Case) -> bool;

    /// Whether it has a case of `target` in which `other` can be the peer.
    fn pairs(&self, _run: &Run, _target: &Target, _other: &Target) -> Result<bool, Error> {
        Ok(false)
    }

    /// Whether it asks for whole suites, and so for their recordings too.
    fn takes_recordings(&self) -> bool {
        false
    }

    fn shards_share_seed(&self) -> bool {
        true
    }

    /// Whether its cases may be changed: shrunk, or started warm.
    fn shrinks(&self) -> bool {
        true
    }

    fn feed<'a>(&'a self, run: &'a Run, entrant: &'a Entrant) -> Result<Box<dyn Feed + 'a>, Error>;
}

/// One target's cases. Several jobs use it at once.
pub(crate) trait Feed: Sync {
    fn next(&self) -> Result<Option<Job>, Error>;

    /// Hears how one of its jobs went.
    fn learn(&self, _job: &Job, _outcome: &Outcome) -> Result<(), Error> {
        Ok(())
    }

    /// Called once, after the last job.
    fn finish(&self) -> Result<(), Error> {
        Ok(())
    }

    /// From 0 to 1.
    fn share_done(&self) -> f64;

    /// Whether a finding is shrunk as soon as it is made. If not, that waits for the end, and the finding comes from
    /// the earliest job however many run side by side.
    fn is_long(&self) -> bool {
        false
    }

    /// The scenarios that it will not run.
    fn left_out(&self) -> Vec<LeftOut> {
        vec![]
    }
}

pub(crate) struct Job {
    /// Its place among the feed's jobs.
    pub order: u64,
    pub suite: Arc<dyn Suite>,
    pub case: Case,
    /// The rules that it is written to exercise. They are `unsupported` if the target cannot run it.
    pub aims: Vec<String>,
}
