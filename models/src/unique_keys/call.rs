//! What clients and the operator are asked to do, and what they answer.

use std::fmt;
use std::sync::Arc;

use serde::{Deserialize, Serialize};
use smol_str::SmolStr;

use super::{Job, Key, Mask, Moment, Row, State, Token};
use crate::Time;

/// A client has one call open at a time, and at most one transaction.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Call {
    /// Computes keys, with no database. Answered by [`Reply::Keys`].
    Keys(Arc<[Probe]>),
    /// Answered by [`Reply::Inserted`].
    Insert {
        tickets: Arc<[Ticket]>,
        /// False for the library's call that takes a single job.
        batch: bool,
        in_transaction: bool,
    },
    /// This and the next two are answered by [`Reply::Done`]. Any answer to those two ends the transaction.
    Begin,
    Commit,
    Rollback,
    /// Answered by [`Reply::Done`].
    Retry {
        id: i64,
    },
    /// Starts the client's maintenance services, with no worker on any queue in use. Answered by [`Reply::Done`].
    StartScheduler,
    StopScheduler,
}

/// A job whose key is wanted, with the time on the client's clock.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Probe {
    pub job: Job,
    pub now: Moment,
}

/// A job to insert, with the token for its metadata.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Ticket {
    pub token: Token,
    pub job: Job,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Reply {
    /// One for each probe, in order.
    Keys(Vec<Result<KeyAnswer, Failure>>),
    Inserted(Vec<Inserted>),
    Done,
    Failed(Failure),
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct KeyAnswer {
    /// Both absent for a job that is not unique.
    pub key: Option<Key>,
    pub mask: Option<Mask>,
    /// The text that was hashed, if the client can tell.
    pub preimage: Option<String>,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Inserted {
    pub row: Row,
    /// Absent if the adapter's method does not tell.
    pub duplicate: Option<bool>,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Failure {
    pub kind: FailureKind,
    /// PostgreSQL's error code, if the adapter gives it.
    pub sqlstate: Option<SmolStr>,
    /// For people. It is part of the history, so it must hold no port or process id.
    pub message: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum FailureKind {
    /// The library returned an error, its own or the database's.
    Error,
    /// The library was never asked, because it has no way to say this. Nothing is judged.
    Unsupported,
}

impl Failure {
    pub fn error(message: impl Into<String>) -> Failure {
        Failure { kind: FailureKind::Error, sqlstate: None, message: message.into() }
    }
}

/// What the operator does to the primary by SQL, one at a time, on a connection of its own.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Chore {
    /// Changes a row in a transaction, which stays open for `hold` once the statement is done.
    Change { id: i64, change: Change, hold: Time, commit: bool },
    /// `SELECT ... FOR UPDATE NOWAIT`, which fails with 55P03 if the row is locked.
    TryLock { id: i64 },
    /// Deletes every row.
    Clear,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Change {
    /// With `finalized_at` to match.
    State(State),
    /// Gives another value to each column but the id, the kind, the state and the two unique ones. The token stays.
    Edit,
    Delete,
}

/// The first few of a list.
pub(super) fn list(f: &mut fmt::Formatter, items: impl ExactSizeIterator<Item = impl fmt::Display>) -> fmt::Result {
    const SHOWN: usize = 4;
    let count = items.len();
    let shown: Vec<_> = items.take(SHOWN).map(|item| item.to_string()).collect();
    f.write_str(if count == 0 { "nothing" } else { "" })?;
    f.write_str(&shown.join("; "))?;
    if count > SHOWN { write!(f, "; and {} more", count - SHOWN) } else { Ok(()) }
}

impl fmt::Display for Call {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Call::Keys(probes) => match &**probes {
                [probe] => write!(f, "computes the key of {}", probe.job),
                _ => write!(f, "computes {} keys", probes.len()),
            },
            Call::Insert { tickets, in_transaction, .. } => {
                f.write_str(if *in_transaction { "inserts, in its transaction, " } else { "inserts " })?;
                list(f, tickets.iter().map(|ticket| format!("job {} {}", ticket.token, ticket.job)))
            }
            Call::Begin => f.write_str("begins a transaction"),
            Call::Commit => f.write_str("commits"),
            Call::Rollback => f.write_str("rolls back"),
            Call::Retry { id } => write!(f, "retries row {id}"),
            Call::StartScheduler => f.write_str("starts its scheduler"),
            Call::StopScheduler => f.write_str("stops its scheduler"),
        }
    }
}

impl fmt::Display for Reply {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Reply::Keys(answers) => match &answers[..] {
                [Ok(answer)] => write!(f, "returns {answer}"),
                [Err(failure)] => write!(f, "{failure}"),
                _ => write!(f, "returns {} answers", answers.len()),
            },
            Reply::Inserted(results) => {
                f.write_str("returns ")?;
                list(f, results.iter())
            }
            Reply::Done => f.write_str("succeeds"),
            Reply::Failed(failure) => write!(f, "{failure}"),
        }
    }
}

impl fmt::Display for KeyAnswer {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match &self.key {
            Some(key) if key.0.is_empty() => f.write_str("an empty key")?,
            Some(key) => write!(f, "key {key}")?,
            None => f.write_str("no key")?,
        }
        self.mask.iter().try_for_each(|mask| write!(f, ", states {mask}"))?;
        self.preimage.iter().try_for_each(|preimage| write!(f, ", the hash of {preimage}"))
    }
}

impl fmt::Display for Inserted {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "{}{}", self.row, if self.duplicate == Some(true) { ", as a duplicate" } else { "" })
    }
}

impl fmt::Display for Failure {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(if self.kind == FailureKind::Unsupported { "cannot do that" } else { "fails" })?;
        self.sqlstate.iter().try_for_each(|code| write!(f, " with {code}"))?;
        write!(f, ": {}", self.message)
    }
}

impl fmt::Display for Chore {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Chore::Change { id, change, hold, commit } => {
                match change {
                    Change::State(state) => write!(f, "makes row {id} {state}")?,
                    Change::Edit => write!(f, "edits row {id}")?,
                    Change::Delete => write!(f, "deletes row {id}")?,
                }
                write!(f, ", to {} after {hold}", if *commit { "commit" } else { "roll back" })
            }
            Chore::TryLock { id } => write!(f, "tries to lock row {id}"),
            Chore::Clear => f.write_str("empties the table"),
        }
    }
}
