//! What a job and its worker say to each other. Each request gets one answer.

use std::io::{self, Read, Write};
use std::net::SocketAddrV4;
use std::path::PathBuf;

use lockstride_engine::Program;
use lockstride_engine::host::{Action, Arrival, ServerNeeds};
use lockstride_models::{NodeName, Time};
use lockstride_sandbox::{Level, Snapshot};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use crate::RunSettings;

/// Begins a run. The answer is `Result<(), HostError>`.
#[derive(Serialize, Deserialize)]
pub struct Start {
    pub level: Level,
    pub settings: RunSettings,
    pub cpu: usize,
    /// For the programs' folders, at a level that has no private place for them.
    pub homes: Option<PathBuf>,
    pub warm: Option<Warm>,
}

/// The program that starts warm.
#[derive(Serialize, Deserialize)]
pub struct Warm {
    pub program: Program,
    /// The job's file with the memory of the saved process.
    pub memory: PathBuf,
    /// With none, the run is the warm-up itself, and takes no request. A second answer follows the first: a
    /// `Result<Snapshot, HostError>` and the CPU seconds, in a `Result`.
    pub snapshot: Option<Snapshot>,
}

/// Each answer is a `Result` with a `HostError`.
#[derive(Serialize, Deserialize)]
pub enum Request {
    /// For a `SocketAddrV4`.
    Listen(NodeName, SocketAddrV4),
    /// For `()`.
    CutDatagrams(Vec<(NodeName, NodeName)>),
    /// For a list of `SparseFile`.
    ReadFolder(NodeName, String),
    /// For a `Vec<SocketAddrV4>`.
    PrepareServer(NodeName, ServerNeeds),
    /// For a [`Woken`]. The actions happen at `now`, which may be later than the worker's last answer.
    Wait { now: Time, actions: Vec<Action>, deadline: Time },
    /// For a `HostReport`.
    Finish,
}

#[derive(Serialize, Deserialize)]
pub struct Woken {
    pub now: Time,
    pub arrivals: Vec<Arrival>,
    /// Unless the job acts, nothing happens before this.
    pub quiet_until: Time,
}

const PREFIX: usize = size_of::<u64>();

pub fn send(mut to: impl Write, message: &impl Serialize) -> io::Result<()> {
    let mut bytes = postcard::to_extend(message, vec![0; PREFIX]).map_err(io::Error::other)?;
    let length = (bytes.len() - PREFIX) as u64;
    bytes[..PREFIX].copy_from_slice(&length.to_ne_bytes());
    to.write_all(&bytes)
}

pub fn receive<T: DeserializeOwned>(mut from: impl Read) -> io::Result<T> {
    let mut length = [0; PREFIX];
    from.read_exact(&mut length)?;
    let mut bytes = vec![0; u64::from_ne_bytes(length) as usize];
    from.read_exact(&mut bytes)?;
    postcard::from_bytes(&bytes).map_err(io::Error::other)
}
