//! What differs between real and virtual time: how programs run, and how time passes.

use std::collections::BTreeMap;
use std::os::fd::{BorrowedFd, OwnedFd};
use std::path::PathBuf;
use std::process::ExitStatus;

use lockstride_engine::host::{HostError, HostReport};
use lockstride_models::{NodeName, Time};

pub trait Clock {
    fn now(&self) -> Time;

    fn spawn(&mut self, node: NodeName, command: Command) -> Result<(), HostError>;

    /// Does nothing if the node has no program.
    fn control(&mut self, node: NodeName, control: Control) -> Result<(), HostError>;

    fn cut_datagrams(&mut self, _cuts: Vec<(NodeName, NodeName)>) -> Result<(), HostError> {
        Err(HostError::Harness("datagrams cannot be dropped in real time".into()))
    }

    fn wait(&mut self, deadline: Time, watched: &[Watch]) -> Result<Wake, HostError>;

    /// Kills every program. The report has no logs.
    fn finish(&mut self) -> HostReport;
}

pub struct Command {
    pub program: PathBuf,
    pub args: Vec<String>,
    pub env: BTreeMap<String, String>,
    pub folder: PathBuf,
    pub stdio: [OwnedFd; 3],
    /// We are root, and the program must not see that.
    pub hide_root: bool,
    /// The home of a program that warms up, or that starts as a copy of one which has.
    #[cfg_attr(not(all(target_os = "linux", target_arch = "x86_64")), expect(dead_code))]
    pub warm_home: Option<PathBuf>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Control {
    Terminate,
    Interrupt,
    /// With all its descendants. No [`Wake::Exited`] follows.
    Kill,
    Pause,
    Resume,
}

/// An error or a hang-up always counts as ready.
pub struct Watch<'a> {
    pub fd: BorrowedFd<'a>,
    pub read: bool,
    pub write: bool,
}

pub enum Wake {
    /// The deadline has come, and nothing is ready.
    Deadline,
    /// The indices of what is ready.
    Ready(Vec<usize>),
    Exited(NodeName, ExitStatus),
}
