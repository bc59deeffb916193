//! What supplies time, sockets and processes to a run.

use std::any::Any;
use std::collections::BTreeMap;
use std::net::SocketAddrV4;
use std::path::PathBuf;

use bytes::Bytes;
use lockstride_models::{Misconduct, NodeName, Time};
use serde::{Deserialize, Serialize};

/// A host serves one run. It only moves bytes and time: links and faults are the engine's.
pub trait Host {
    /// Opens a way for the real program `viewer` to reach the world's `address`, and returns what it must dial.
    fn listen(&mut self, viewer: NodeName, address: SocketAddrV4) -> Result<SocketAddrV4, HostError>;

    /// Whether its programs are alone in a network namespace.
    fn has_private_network(&self) -> bool {
        false
    }

    /// The user's code, if that is the target. See [`crate::OwnCode::new`].
    fn own_code(&self) -> Option<&dyn Any> {
        None
    }

    /// From now on, the second node of each pair gets no UDP datagram from the first.
    fn cut_datagrams(&mut self, _cuts: Vec<(NodeName, NodeName)>) -> Result<(), HostError> {
        Err(HostError::Harness("this host cannot drop datagrams".into()))
    }

    /// The files below a folder of the node's home, as they are now.
    fn read_folder(&mut self, node: NodeName, _folder: &str) -> Result<Vec<SparseFile>, HostError> {
        Err(HostError::Harness(format!("this host keeps no files for {node}")))
    }

    /// Prepares the home of a server that belongs to the harness, and returns the addresses for it to listen on.
    fn prepare_server(&mut self, node: NodeName, _needs: ServerNeeds) -> Result<Vec<SocketAddrV4>, HostError> {
        Err(HostError::Harness(format!("this host cannot run the real server {node}")))
    }

    /// Actions take effect in order, by the next `wait`, which also reports any failure.
    fn act(&mut self, action: Action);

    /// Lets time pass until something arrives or `deadline` comes, and returns the time. Programs run only here.
    /// With nothing added to `arrivals`, the time returned is not before `deadline`.
    fn wait(&mut self, deadline: Time, arrivals: &mut Vec<Arrival>) -> Result<Time, HostError>;

    /// Ends every program.
    fn finish(&mut self) -> HostReport;
}

/// A file whose bytes are zeros from the end of `start` up to `length`.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct SparseFile {
    pub path: String,
    pub start: Bytes,
    pub length: usize,
}

/// What a server needs of its host besides a [`Launch`].
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct ServerNeeds {
    /// A folder of which its home starts as a copy.
    pub template: Option<PathBuf>,
    /// How many free ports on loopback.
    pub ports: usize,
    /// It does not start as root, or in a home that is root's.
    pub refuses_root: bool,
    /// [`Action::Terminate`] must send it SIGINT.
    pub stops_on_interrupt: bool,
}

/// A command with nothing left to defaults.
///
/// In `args` and `env`, the host replaces `{home}` with the node's private folder, which lasts for the run, and
/// `{guard}` with a loopback address that ends the run if it is dialled.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Program {
    pub command: PathBuf,
    pub args: Vec<String>,
    /// The whole environment. `HOME` is `{home}` unless it is set here.
    pub env: BTreeMap<String, String>,
    /// The working folder; `{home}` if absent.
    pub folder: Option<PathBuf>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Launch {
    pub program: Program,
    /// Files to write into `{home}` first, by relative path. `{home}` is replaced in their text too.
    pub files: BTreeMap<String, String>,
    /// Whether it speaks JSON-RPC on stdin and stdout. If not, its stdout goes to its log.
    pub adapter: bool,
}

impl Launch {
    pub fn adapter(program: Program) -> Launch {
        Launch { program, files: BTreeMap::new(), adapter: true }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub enum SocketId {
    /// Numbered by the host.
    Accepted(u32),
    /// Numbered by the engine.
    Dialled(u32),
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Action {
    /// Whether what `listen` opened takes connections, as it does at first, or refuses them.
    Accept {
        viewer: NodeName,
        address: SocketAddrV4,
        accepting: bool,
    },
    /// Connects to a real server. A failure arrives as `Closed`.
    Dial {
        socket: SocketId,
        address: SocketAddrV4,
    },
    /// Never blocks: the host keeps what does not fit.
    Write {
        socket: SocketId,
        bytes: Bytes,
    },
    /// An orderly close comes after what was written. Nothing more arrives from this socket.
    Close {
        socket: SocketId,
        reset: bool,
    },
    Launch {
        node: NodeName,
        launch: Launch,
    },
    Stdin {
        node: NodeName,
        bytes: Bytes,
    },
    /// SIGTERM. `Exited` arrives when it has ended.
    Terminate {
        node: NodeName,
    },
    /// SIGKILL. Nothing more arrives from this process, not even `Exited`. The node may be launched again.
    Kill {
        node: NodeName,
    },
    Pause {
        node: NodeName,
    },
    Resume {
        node: NodeName,
    },
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Arrival {
    /// `viewer` has dialled what `listen` gave it for `address`.
    Connected {
        socket: SocketId,
        viewer: NodeName,
        address: SocketAddrV4,
    },
    Read {
        socket: SocketId,
        bytes: Bytes,
    },
    /// The program's end is closed, and the host has forgotten the socket.
    Closed {
        socket: SocketId,
        reset: bool,
    },
    Stdout {
        node: NodeName,
        bytes: Bytes,
    },
    /// `how` is in words: "exit code 1", "signal SIGSEGV".
    Exited {
        node: NodeName,
        how: String,
    },
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum HostError {
    /// A tested program's doing, with the details.
    Target(Misconduct, String),
    /// Ours, or the machine's.
    Harness(String),
    /// See [`crate::interrupt`].
    Interrupted,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct HostReport {
    /// Used outside the engine's thread: by the programs, and by whatever supervised them.
    pub cpu_seconds: f64,
    /// The end of each program's stderr.
    pub logs: BTreeMap<NodeName, String>,
    /// Counts of what may keep the run from replaying, if not zero.
    pub escapes: BTreeMap<String, u64>,
}

/// The host for runs in which every node is simulated: time jumps to the next deadline.
pub struct EventQueueHost;

impl Host for EventQueueHost {
    fn listen(&mut self, viewer: NodeName, _: SocketAddrV4) -> Result<SocketAddrV4, HostError> {
        Err(HostError::Harness(format!("the event queue cannot host the real program {viewer}")))
    }

    fn act(&mut self, _: Action) {}

    fn wait(&mut self, deadline: Time, _: &mut Vec<Arrival>) -> Result<Time, HostError> {
        Ok(deadline)
    }

    fn finish(&mut self) -> HostReport {
        HostReport::default()
    }
}
