//! The observer: a guest that runs SQL for the world, and finds out when servers are ready.
//!
//! A server in the sandbox stands still whenever the engine runs, so only another guest can wait for it. The observer
//! is the current executable, started again and taken over before `main`. It goes straight to the servers, so no fault
//! on a link touches it and its traffic is not in the history.

mod checks;
mod guest;
mod sessions;

use std::net::SocketAddrV4;
use std::path::PathBuf;

use lockstride_engine::{Launch, Program};
use lockstride_models::NodeName;
use serde::{Deserialize, Serialize};

pub(crate) const OBSERVER: NodeName = NodeName::fixed("observer");
/// The method of the notifications both ways.
pub(crate) const METHOD: &str = "observe";
const VARIABLE: &str = "LOCKSTRIDE_INTERNAL_OBSERVER";

/// Values are in PostgreSQL's text form. Several statements give all their rows in one list.
pub type Rows = Vec<Vec<Option<String>>>;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct QueryId(pub(crate) u64);

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, thiserror::Error)]
#[error("{message}")]
pub struct SqlError {
    /// The SQLSTATE. There is none if the connection failed.
    pub code: Option<String>,
    pub message: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub(crate) struct Database {
    pub node: NodeName,
    pub port: u16,
}

impl Database {
    /// Relative to the observer's own home, which keeps the path of the socket within its limit of about 100 bytes.
    fn home(self) -> PathBuf {
        ["..", self.node.as_str()].iter().collect()
    }
}

/// Something to try until it passes.
#[derive(Debug, Serialize, Deserialize)]
pub(crate) enum Check {
    /// Its last row must start with `true`.
    Sql { database: Database, sql: String },
    /// What comes back on a new connection must contain `expect`.
    Talk { address: SocketAddrV4, send: String, expect: String },
    /// Marks the server's System V segment to go with its last process. It would outlast a killed server.
    ReleaseSharedMemory(Database),
}

#[derive(Debug, Serialize, Deserialize)]
pub(crate) enum Job {
    /// Replaces the node's earlier checks. With `hurry`, it gives up after a while.
    Await {
        node: NodeName,
        ticket: u64,
        checks: Vec<Check>,
        hurry: bool,
    },
    /// Drops the node's checks, and its sessions once they are idle.
    Forget(NodeName),
    Query {
        id: QueryId,
        database: Database,
        session: String,
        sql: String,
    },
    Listen {
        id: QueryId,
        database: Database,
        channel: String,
    },
}

#[derive(Debug, Serialize, Deserialize)]
pub(crate) enum Report {
    Passed { node: NodeName, ticket: u64 },
    GaveUp { node: NodeName, why: String },
    Rows(QueryId, Result<Rows, SqlError>),
    Notification { channel: String, payload: String },
    ListenerLost,
}

pub(crate) fn launch() -> std::io::Result<Launch> {
    // The link still works when a rebuild has replaced the file.
    let command = if cfg!(target_os = "linux") { "/proc/self/exe".into() } else { std::env::current_exe()? };
    let env = [(VARIABLE.into(), "1".into())].into();
    Ok(Launch::adapter(Program { command, env, ..Program::default() }))
}
