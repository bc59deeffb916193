//! What simulated clients and servers say to each other: statements and their outcomes, never bytes.

use std::fmt;
use std::net::{Ipv4Addr, SocketAddrV4};

use lockstride_engine::{Label, NoCodec, Protocol, Role};
use lockstride_models::unique_keys::{Change, Key, Note, Row};
use serde::Serialize;

use super::table::Record;
use crate::Timer;

/// The primary's address moves to the standby when that is promoted.
pub const PRIMARY_ADDRESS: SocketAddrV4 = SocketAddrV4::new(Ipv4Addr::new(10, 0, 0, 1), 5432);
pub const STANDBY_ADDRESS: SocketAddrV4 = SocketAddrV4::new(Ipv4Addr::new(10, 0, 0, 2), 5432);

pub type Sim<'h> = lockstride_engine::Sim<'h, Statements>;
/// PostgreSQL's code for an error.
pub type SqlState = &'static str;
/// The rows that a statement returns, each with whether it was there before.
pub type Outcome = Result<Vec<(Row, bool)>, SqlState>;

#[derive(Clone, Debug, Hash, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum Statement {
    Begin,
    Commit,
    Rollback,
    /// The rows have no ids yet.
    Insert(Vec<Row>, OnConflict),
    /// The committed holders of these keys.
    Find(Vec<Key>),
    Notify {
        channel: &'static str,
        queues: Vec<String>,
    },
    Retry {
        id: i64,
        clear_key: bool,
    },
    Schedule,
    Change(i64, Change),
    TryLock(i64),
    Clear,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum OnConflict {
    /// Locks and returns the holder.
    Touch,
    /// The same, and gives it the new row's `scheduled_at`.
    Overwrite,
    /// Returns the holder only if the statement has not had to wait for it.
    Nothing,
    Fail,
}

#[derive(Debug, Hash, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum Frame {
    Request(i64, Statement),
    Answer(i64, &'static str, Outcome),
    /// From the standby: it has this many records.
    Follows(usize),
    Log(Record),
}

pub enum Alarm {
    Look,
    Redial,
    ChoreHeld,
    Schedule,
    /// A producer goes on after this request, unless it has done so since.
    Proceed(i64),
}

impl From<Alarm> for Timer<Alarm> {
    fn from(alarm: Alarm) -> Self {
        Timer::Stage(alarm)
    }
}

impl Statement {
    /// As a real server's frames are labelled: the kind, and the start of the SQL.
    pub fn label(&self) -> (&'static str, &'static str) {
        match self {
            Statement::Begin => ("begin", "BEGIN"),
            Statement::Commit => ("commit", "COMMIT"),
            Statement::Rollback => ("rollback", "ROLLBACK"),
            Statement::Insert(..) => ("execute", "INSERT"),
            Statement::Notify { .. } => ("execute", "SELECT pg_notify"),
            Statement::Find(_) | Statement::TryLock(_) => ("execute", "SELECT"),
            Statement::Retry { .. } | Statement::Schedule | Statement::Change(..) => ("execute", "UPDATE"),
            Statement::Clear => ("execute", "DELETE"),
        }
    }
}

impl fmt::Display for Frame {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Frame::Request(_, statement) => f.write_str(statement.label().1),
            Frame::Answer(_, _, Ok(rows)) if rows.is_empty() => f.write_str("done"),
            Frame::Answer(_, _, Ok(rows)) => write!(f, "done, rows: {}", rows.len()),
            Frame::Answer(_, _, Err(code)) => write!(f, "error {code}"),
            Frame::Follows(count) => write!(f, "has {count} commits"),
            Frame::Log(_) => f.write_str("a commit"),
        }
    }
}

pub struct Statements;

impl Protocol for Statements {
    type Frame = Frame;
    type Note = Note;
    type Timer = Timer<Alarm>;
    type Codec = NoCodec;

    const REQUESTS: &'static [&'static str] = lockstride_servers::REQUESTS;
    const NOTES: &'static [&'static str] = Note::KINDS;

    fn label(frame: &Frame) -> Label<'_> {
        let ((kind, subject), role) = match frame {
            Frame::Request(id, statement) => (statement.label(), Role::Request(*id)),
            Frame::Answer(id, kind, _) => ((*kind, ""), Role::Answer(*id)),
            Frame::Follows(_) | Frame::Log(_) => (("", ""), Role::Other),
        };
        Label { kind, subject, role }
    }

    fn is_stream(_: &Frame) -> bool {
        true
    }

    fn error_answer(_: &Frame, _: i32) -> Option<Frame> {
        None
    }
}
