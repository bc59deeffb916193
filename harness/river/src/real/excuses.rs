//! Runs that judged nothing, through no fault of the adapter.

use lockstride_engine::{Ending, Outcome, Programs};
use lockstride_models::unique_keys::{FailureKind, Note, Reply};
use serde::Deserialize;

use super::{expects_database, missing_for_database};

/// Gives such a run the ending that says why.
pub fn excuse(outcome: Outcome, programs: &Programs) -> Outcome {
    if outcome.ledger.tallies.values().any(|tally| tally.checks > 0) {
        return outcome;
    }
    let ending = match outcome.ending {
        Ending::Finished => first_lack(&outcome).map(Ending::Unsupported),
        // It may have wanted the database that we could not give it.
        Ending::Harness(_) | Ending::Target(..) if expects_database(programs) && notes(&outcome).next().is_none() => {
            missing_for_database().map(Ending::Skipped)
        }
        _ => None,
    };
    Outcome { ending: ending.unwrap_or(outcome.ending), ..outcome }
}

fn notes(outcome: &Outcome) -> impl Iterator<Item = Note> {
    outcome.history.lines().filter_map(|line| Note::deserialize(&outcome.history.detail(line.id)["note"]).ok())
}

fn first_lack(outcome: &Outcome) -> Option<String> {
    let failures = notes(outcome).flat_map(|note| match note {
        Note::Replied { reply: Reply::Failed(failure), .. } => vec![failure],
        Note::Replied { reply: Reply::Keys(answers), .. } => answers.into_iter().filter_map(Result::err).collect(),
        _ => vec![],
    });
    failures.filter(|failure| failure.kind == FailureKind::Unsupported).map(|failure| failure.message).next()
}
