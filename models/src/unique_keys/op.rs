//! The suite's topology and operations, as scenario files give them.

use schemars::JsonSchema;
use serde::{Deserialize, Deserializer, de};
use smol_str::SmolStr;

use super::{Job, Moment, Route, State};
use crate::{NodeName, Time};

pub const CLIENTS: [NodeName; 4] =
    [NodeName::fixed("c1"), NodeName::fixed("c2"), NodeName::fixed("c3"), NodeName::fixed("c4")];
pub const PRIMARY: NodeName = NodeName::fixed("pg0");
pub const STANDBY: NodeName = NodeName::fixed("pg1");
/// Reads the table, listens, and does the operator's chores. Faults cannot name it.
pub const OBSERVER: NodeName = NodeName::fixed("observer");

#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(remote = "Self", default, rename_all = "kebab-case", deny_unknown_fields)]
#[schemars(rename = "Topology")]
pub struct Topology {
    /// How many of `c1` to `c4` there are.
    pub clients: usize,
    /// False for a run that only computes keys.
    pub database: bool,
    /// Adds the standby `pg1`.
    pub standby: Option<Replication>,
    /// The client that is given the standby's address, and not the primary's.
    pub on_standby: Option<NodeName>,
    /// `TZ` for the clients, in the POSIX form, such as `XST-5:30`.
    pub zone: Option<SmolStr>,
    /// The second real target, which the runner writes into a case.
    #[schemars(skip)]
    pub peer: Option<SmolStr>,
}

impl Default for Topology {
    fn default() -> Topology {
        Topology { clients: 1, database: true, standby: None, on_standby: None, zone: None, peer: None }
    }
}

impl<'de> Deserialize<'de> for Topology {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Topology, D::Error> {
        let topology = Topology::deserialize(deserializer)?;
        // A case may come from anyone, and programs take a path in `TZ` for a file to read.
        let is_path = |zone: &str| zone.trim_start_matches(':').starts_with('/') || zone.contains("..");
        let is_zone = |zone: &SmolStr| {
            !is_path(zone) && zone.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"+-:/_,.<>".contains(&byte))
        };
        Err(de::Error::custom(match topology.on_standby {
            _ if !(1..=CLIENTS.len()).contains(&topology.clients) => "`clients` is from 1 to 4",
            _ if topology.standby.is_some() && !topology.database => "`standby` needs the database",
            _ if !topology.zone.iter().all(is_zone) => "`zone` is a value for TZ, such as \"XST-5:30\"",
            Some(_) if topology.standby.is_none() => "`on-standby` needs `standby`",
            Some(client) if !topology.clients().any(|known| known == client) => "`on-standby` names one of the clients",
            _ => return Ok(topology),
        }))
    }
}

impl Topology {
    pub fn clients(&self) -> impl Iterator<Item = NodeName> + use<> {
        CLIENTS.into_iter().take(self.clients)
    }

    pub fn servers(&self) -> impl Iterator<Item = NodeName> + use<> {
        [PRIMARY, STANDBY].into_iter().take(usize::from(self.database) * (1 + usize::from(self.standby.is_some())))
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum Replication {
    Synchronous,
    Asynchronous,
}

/// What generated jobs are to vary most.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum Aim {
    Options,
    Names,
    Values,
    Paths,
    Periods,
}

/// A client's operations wait for its earlier ones. `row` counts the table's rows by id, from 1.
#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case", rename_all_fields = "kebab-case", deny_unknown_fields)]
pub enum Op {
    /// Checks the key of one job.
    Key {
        #[serde(default = "first_client")]
        client: NodeName,
        #[serde(default)]
        job: Job,
        now: Option<Moment>,
        #[serde(default)]
        via: Route,
    },
    /// Checks the keys of generated jobs.
    Keys {
        #[serde(default = "first_client")]
        client: NodeName,
        count: u32,
        aim: Option<Aim>,
        #[serde(default)]
        via: Route,
    },
    /// In the client's transaction, if it has one.
    Insert {
        #[serde(default = "first_client")]
        client: NodeName,
        #[serde(default)]
        job: Job,
    },
    InsertMany {
        #[serde(default = "first_client")]
        client: NodeName,
        #[serde(default)]
        jobs: Vec<Job>,
    },
    Begin {
        #[serde(default = "first_client")]
        client: NodeName,
    },
    Commit {
        #[serde(default = "first_client")]
        client: NodeName,
    },
    Rollback {
        #[serde(default = "first_client")]
        client: NodeName,
    },
    /// Inserts jobs like this one, each with a message of its own. The connection is cut before the first request of
    /// the first insert, before its answer in the second, and so on through the protocol. Each job is then repeated.
    CutEachMessage {
        #[serde(default = "first_client")]
        client: NodeName,
        #[serde(default)]
        job: Job,
        /// Each round is a transaction with two inserts.
        #[serde(default)]
        transaction: bool,
    },
    Retry {
        #[serde(default = "first_client")]
        client: NodeName,
        row: u32,
    },
    /// Runs the client's scheduler for a while.
    Schedule {
        #[serde(default = "first_client")]
        client: NodeName,
    },
    SetState {
        row: u32,
        state: State,
        #[serde(default)]
        hold: Time,
        #[serde(default)]
        rollback: bool,
    },
    Delete {
        row: u32,
        #[serde(default)]
        hold: Time,
        #[serde(default)]
        rollback: bool,
    },
    Edit {
        row: u32,
    },
    TryLock {
        row: u32,
    },
}

fn first_client() -> NodeName {
    CLIENTS[0]
}
