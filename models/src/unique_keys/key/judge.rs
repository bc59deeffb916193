//! Compares the key that a client gave with the right one.

use serde::{Deserialize, Serialize};

use super::{Refusal, Unique, as_go_encodes};
use crate::Time;
use crate::unique_keys::{Abilities, Failure, FailureKind, Job, KeyAnswer, Moment, Probe, Route, Row, Token};

/// Keeps a call that was held up for hours from costing a hash for each second.
const MOST_PERIODS: usize = 10_000;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Flaw {
    Key,
    Mask,
    /// A job with no unique option has a key or a mask.
    Unique,
    /// A valid job is refused.
    Refused,
    /// An invalid one is not.
    Accepted,
}

/// One job as a client was asked for it.
pub struct Question<'a> {
    pub route: Route,
    pub job: &'a Job,
    /// The earliest and the latest that the client's clock can have read.
    pub clock: [Moment; 2],
}

impl<'a> Question<'a> {
    pub fn of(probe: &'a Probe) -> Question<'a> {
        Question { route: Route::Key, job: &probe.job, clock: [probe.now; 2] }
    }

    pub fn expected(&self) -> Result<Option<Unique>, Refusal> {
        self.expected_at(self.clock[0])
    }

    fn expected_at(&self, now: Moment) -> Result<Option<Unique>, Refusal> {
        match (self.route, &self.job.args) {
            (Route::Insert, Some(args)) => Job { args: Some(as_go_encodes(args)), ..self.job.clone() }.unique(now),
            _ => self.job.unique(now),
        }
    }

    /// What the row that an insert returned says of the job with this token.
    pub fn answer_in(&self, row: &Row, token: Token) -> KeyAnswer {
        // A holder's mask is its own, and says nothing of this job's.
        let mask =
            if row.token == Some(token) { row.mask } else { self.expected().ok().flatten().map(|unique| unique.mask) };
        KeyAnswer { key: row.key.clone(), mask, preimage: None }
    }

    /// What is wrong with an answer; nothing if no verdict can be given.
    pub fn flaws(&self, answer: Result<&KeyAnswer, &Failure>, abilities: &Abilities) -> Option<Vec<Flaw>> {
        if self.job.open_point().is_some() {
            return None;
        }
        Some(match (self.expected(), answer) {
            (Err(Refusal::BadArgs(_)), _) | (_, Err(Failure { kind: FailureKind::Unsupported, .. })) => return None,
            (Err(_), Err(_)) => vec![],
            (Err(_), Ok(_)) => vec![Flaw::Accepted],
            (Ok(_), Err(failure)) if abilities.may_refuse(self.route, self.job, failure) => return None,
            (Ok(_), Err(_)) => vec![Flaw::Refused],
            (Ok(None), Ok(KeyAnswer { key: None, mask: None, .. })) => vec![],
            (Ok(None), Ok(_)) => vec![Flaw::Unique],
            (Ok(expected), Ok(answer)) => {
                let is_given = |unique: &Option<Unique>| unique.as_ref().map(Unique::key) == answer.key;
                let key = is_given(&expected) || self.later_periods().any(|unique| is_given(&unique));
                let mask = expected.map(|unique| unique.mask) == answer.mask;
                [(Flaw::Key, key), (Flaw::Mask, mask)].into_iter().filter(|(_, right)| !right).map(|it| it.0).collect()
            }
        })
    }

    fn later_periods(&self) -> impl Iterator<Item = Option<Unique>> {
        let [from, until] = self.clock.map(Moment::nanos);
        let by_clock = self.job.has_period() && self.job.scheduled_at.is_none() && from < until;
        let step = i128::from(self.job.by_period.as_nanos());
        let instants = (0..).map(move |count| until - count * step).take_while(move |at| by_clock && *at > from);
        instants.take(MOST_PERIODS).filter_map(|at| self.expected_at(Moment::from_nanos(at)?).ok())
    }
}

/// Ties the time of a run to the wall clock, which the database and its clients share.
#[derive(Clone, Copy, Debug, Default)]
pub struct WallClock {
    /// The least and the most that it can have read at time zero, in nanoseconds since 1970.
    origin: [i128; 2],
}

impl WallClock {
    const SLACK: i128 = 100_000_000;

    /// It read `reading` at some time between these two.
    pub fn new(reading: Moment, from: Time, until: Time) -> WallClock {
        let origin = |at: Time| reading.nanos() - i128::from(at.as_nanos());
        WallClock { origin: [origin(until) - Self::SLACK, origin(from) + Self::SLACK] }
    }

    /// The earliest and the latest that it can have read between two times.
    pub fn between(&self, from: Time, until: Time) -> [Moment; 2] {
        let reading = |origin, at: Time| Moment::from_nanos(origin + i128::from(at.as_nanos())).unwrap_or_default();
        [reading(self.origin[0], from), reading(self.origin[1], until)]
    }
}
