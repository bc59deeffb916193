//! A host for programs that someone else starts.

use std::io;
use std::net::{Ipv4Addr, SocketAddrV4};

use lockstride_engine::Host;
use lockstride_models::NodeName;

use crate::local::LocalHost;
use crate::real_time::RealTime;
use crate::sockets::{Door, Ports, Sockets};

/// The listeners of a server that runs in real time until it is interrupted, at addresses that its user picks.
pub struct Front(Sockets);

impl Front {
    #[expect(clippy::new_without_default, reason = "it changes a limit of the process")]
    pub fn new() -> Front {
        // Each client takes a descriptor. If the limit cannot rise, fewer are served at once.
        let limit = rustix::process::getrlimit(rustix::process::Resource::Nofile);
        let highest = rustix::process::Rlimit { current: limit.maximum, ..limit };
        let _ = rustix::process::setrlimit(rustix::process::Resource::Nofile, highest);
        Front(Sockets::new(Ports::Free))
    }

    /// Listens on `local` for `viewer`'s connections to the world's `address`. Returns what `viewer` is told to dial:
    /// that port on `advertised`.
    pub fn open(
        &mut self,
        viewer: NodeName,
        address: SocketAddrV4,
        local: SocketAddrV4,
        advertised: Ipv4Addr,
    ) -> io::Result<SocketAddrV4> {
        self.0.listen_at(Door::Way(viewer, address), local, advertised)
    }

    /// Time starts here.
    pub fn into_host(self) -> impl Host {
        LocalHost::new(RealTime::endless(), self.0, std::env::temp_dir())
    }
}
