//! Our ends of the TCP connections of real programs. Nothing here blocks.

use std::collections::BTreeMap;
use std::io::{self, ErrorKind};
use std::net::{Ipv4Addr, SocketAddrV4};
use std::ops::Range;
use std::os::fd::AsFd;
use std::time::Duration;

use bytes::Bytes;
use lockstride_engine::host::{Arrival, HostError, SocketId};
use lockstride_models::{Misconduct, NodeName};
use rustix::io::Errno;
use socket2::{Domain, Socket, Type};

use crate::Doing;
use crate::clock::Watch;
use crate::outbox::{Outbox, read_some, without_blocking};

/// Apart from the ports that the sandbox and the kernel give to programs.
const COUNTED_PORTS: Range<u16> = 20_000..30_000;
/// The guard of all programs that start warm, which learn it before any run. Only for a private network.
pub const WARM_GUARD: SocketAddrV4 = SocketAddrV4::new(Ipv4Addr::LOCALHOST, COUNTED_PORTS.start - 1);
/// A peer that leaves this much unread is not read from either, which bounds what it can make us hold.
const LARGEST_BACKLOG: usize = 64 << 20;

/// Where our sockets get their addresses.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Ports {
    /// Any free port on loopback.
    Free,
    /// The same in every run. Only for a private network.
    #[cfg_attr(not(all(target_os = "linux", target_arch = "x86_64")), expect(dead_code))]
    Counted,
}

/// What a listener is for.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Door {
    /// This node's way to this address of the world.
    Way(NodeName, SocketAddrV4),
    /// What this node must never dial.
    Guard(NodeName),
    /// [`WARM_GUARD`].
    WarmGuard,
}

#[derive(Clone, Copy)]
pub enum Source {
    Listener(Door),
    Stream(SocketId),
}

pub struct Sockets {
    ports: Ports,
    counted: usize,
    listeners: BTreeMap<Door, Listener>,
    streams: BTreeMap<SocketId, Stream>,
    /// They keep the ports of real servers from being given to anyone else.
    reserved: Vec<Socket>,
    accepted: u32,
    /// As many as we had when descriptors ran out. Diallers then wait in the listeners' queues.
    most_streams: usize,
}

struct Listener {
    address: SocketAddrV4,
    advertised: SocketAddrV4,
    /// While it refuses, a socket that only keeps the port, if any.
    socket: Option<Socket>,
    accepting: bool,
}

struct Stream {
    socket: Socket,
    state: State,
    outbox: Outbox,
    /// The engine has closed it, and it goes once the outbox is empty.
    closing: bool,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum State {
    Connecting,
    Open,
    /// A call has failed, and the engine has yet to hear.
    Broken,
}

impl Sockets {
    pub fn new(ports: Ports) -> Sockets {
        Sockets {
            ports,
            counted: 0,
            listeners: BTreeMap::new(),
            streams: BTreeMap::new(),
            reserved: vec![],
            accepted: 0,
            most_streams: usize::MAX,
        }
    }

    pub fn listen(&mut self, door: Door) -> Result<SocketAddrV4, HostError> {
        if let Some(listener) = self.listeners.get(&door) {
            return Ok(listener.advertised);
        }
        let socket = if door == Door::WarmGuard { bind(WARM_GUARD) } else { self.bind_next() };
        socket.and_then(|socket| self.add_listener(door, socket, Ipv4Addr::LOCALHOST)).doing("open a port on loopback")
    }

    /// An address for a real server to listen on.
    pub fn reserve(&mut self) -> Result<SocketAddrV4, HostError> {
        let socket = self.bind_next().doing("find a free port")?;
        let address = address_of(&socket).doing("find a free port")?;
        // Only Linux lets the server bind a port that we still hold.
        self.reserved.extend(cfg!(target_os = "linux").then_some(socket));
        Ok(address)
    }

    pub fn listen_at(&mut self, door: Door, local: SocketAddrV4, advertised: Ipv4Addr) -> io::Result<SocketAddrV4> {
        self.add_listener(door, bind(local)?, advertised)
    }

    fn add_listener(&mut self, door: Door, socket: Socket, advertised: Ipv4Addr) -> io::Result<SocketAddrV4> {
        let address = start_listening(&socket)?;
        let advertised = SocketAddrV4::new(advertised, address.port());
        self.listeners.insert(door, Listener { address, advertised, socket: Some(socket), accepting: true });
        Ok(advertised)
    }

    fn bind_next(&mut self) -> io::Result<Socket> {
        let on_loopback = |port| bind(SocketAddrV4::new(Ipv4Addr::LOCALHOST, port));
        if self.ports == Ports::Free {
            return on_loopback(0);
        }
        for _ in COUNTED_PORTS {
            self.counted += 1;
            match on_loopback(COUNTED_PORTS.start + (self.counted % COUNTED_PORTS.len()) as u16) {
                Err(error) if error.kind() == ErrorKind::AddrInUse => {}
                bound => return bound,
            }
        }
        Err(ErrorKind::AddrInUse.into())
    }

    pub fn set_accepting(&mut self, door: Door, accepting: bool) -> Result<(), HostError> {
        let Some(listener) = self.listeners.get_mut(&door).filter(|listener| listener.accepting != accepting) else {
            return Ok(());
        };
        let action = format!("keep the port {}", listener.address);
        listener.accepting = accepting;
        if accepting {
            let socket = listener.socket.take().map_or_else(|| bind(listener.address), Ok).doing(&action)?;
            start_listening(listener.socket.insert(socket)).doing(&action)?;
        } else {
            listener.socket = None;
            // Elsewhere, a port that is bound but does not listen ignores a dial instead of refusing it.
            if cfg!(target_os = "linux") {
                listener.socket = Some(bind(listener.address).doing(&action)?);
            }
        }
        Ok(())
    }

    pub fn dial(&mut self, id: SocketId, address: SocketAddrV4) -> Result<(), HostError> {
        let socket = self.bind_next().doing("open a socket")?;
        let state = match socket.connect(&address.into()) {
            Ok(()) => State::Open,
            Err(error) if Errno::from_io_error(&error) == Some(Errno::INPROGRESS) => State::Connecting,
            Err(_) => State::Broken,
        };
        self.add_stream(id, socket, state);
        Ok(())
    }

    fn add_stream(&mut self, id: SocketId, socket: Socket, state: State) {
        let usable = socket.set_nonblocking(true).and_then(|()| socket.set_tcp_nodelay(true)).is_ok();
        let state = if usable { state } else { State::Broken };
        self.streams.insert(id, Stream { socket, state, outbox: Outbox::default(), closing: false });
    }

    pub fn write(&mut self, id: SocketId, bytes: &[u8]) {
        if let Some(stream) = self.streams.get_mut(&id) {
            stream.outbox.push(bytes);
        }
    }

    pub fn close(&mut self, id: SocketId, reset: bool) {
        let Some(stream) = self.streams.get_mut(&id) else { return };
        stream.closing = true;
        if reset {
            stream.flush();
            // It fails only if the peer has gone already.
            let _ = stream.socket.set_linger(Some(Duration::ZERO));
            self.streams.remove(&id);
        }
    }

    /// Writes what fits, and drops the sockets that are done with.
    pub fn flush(&mut self, buffer: &mut [u8], arrivals: &mut Vec<Arrival>) {
        self.streams.retain(|&socket, stream| {
            stream.flush();
            match (stream.state, stream.closing) {
                (State::Broken, false) => arrivals.push(Arrival::Closed { socket, reset: true }),
                (State::Broken, true) => {}
                // Unread bytes would turn the close into a reset.
                (State::Open, true) if stream.outbox.is_empty() => drop(read_some(&stream.socket, buffer)),
                _ => return true,
            }
            false
        });
    }

    pub fn watches(&self) -> impl Iterator<Item = (Source, Watch<'_>)> {
        let listeners = self.listeners.iter().filter_map(|(&door, listener)| {
            let fd = listener
                .socket
                .as_ref()
                .filter(|_| listener.accepting && self.streams.len() < self.most_streams)?
                .as_fd();
            Some((Source::Listener(door), Watch { fd, read: true, write: false }))
        });
        listeners.chain(self.streams.iter().map(|(&id, stream)| {
            let read = stream.outbox.len() < LARGEST_BACKLOG;
            let write = stream.state == State::Connecting || !stream.outbox.is_empty();
            (Source::Stream(id), Watch { fd: stream.socket.as_fd(), read, write })
        }))
    }

    pub fn serve(&mut self, source: Source, buffer: &mut [u8], arrivals: &mut Vec<Arrival>) -> Result<(), HostError> {
        match source {
            Source::Listener(door) => self.accept(door, arrivals)?,
            Source::Stream(id) => self.read(id, buffer, arrivals),
        }
        Ok(())
    }

    fn accept(&mut self, door: Door, arrivals: &mut Vec<Arrival>) -> Result<(), HostError> {
        let Some(listener) = self.listeners.get(&door).and_then(|listener| listener.socket.as_ref()) else {
            return Ok(());
        };
        let stray = |who: &str| {
            let details = format!("{who} dialled the guard address, which stands in for a default outside server");
            Err(HostError::Target(Misconduct::Stray, details))
        };
        let (viewer, address) = match door {
            Door::Way(viewer, address) => (viewer, address),
            Door::Guard(node) => return stray(node.as_str()),
            Door::WarmGuard => return stray("a program that started warm"),
        };
        let stream = match without_blocking(|| listener.accept()) {
            Ok(Some((stream, _))) => stream,
            Ok(None) => return Ok(()),
            Err(error) if error.kind() == ErrorKind::ConnectionAborted => return Ok(()),
            Err(error) if Errno::from_io_error(&error) == Some(Errno::MFILE) && !self.streams.is_empty() => {
                self.most_streams = self.streams.len();
                return Ok(());
            }
            Err(error) => return Err(error).doing("accept a connection"),
        };
        self.accepted += 1;
        let socket = SocketId::Accepted(self.accepted);
        self.add_stream(socket, stream, State::Open);
        arrivals.push(Arrival::Connected { socket, viewer, address });
        Ok(())
    }

    fn read(&mut self, socket: SocketId, buffer: &mut [u8], arrivals: &mut Vec<Arrival>) {
        let Some(stream) = self.streams.get_mut(&socket) else { return };
        stream.state = State::Open;
        if stream.outbox.len() >= LARGEST_BACKLOG {
            return;
        }
        match read_some(&stream.socket, buffer) {
            Ok(None) => {}
            Err(_) => stream.state = State::Broken,
            Ok(Some([])) => {
                arrivals.extend((!stream.closing).then_some(Arrival::Closed { socket, reset: false }));
                self.streams.remove(&socket);
            }
            Ok(Some(_)) if stream.closing => {}
            Ok(Some(bytes)) => {
                // A delayed acknowledgement would hold the peer's next write for some real time.
                #[cfg(target_os = "linux")]
                let _ = stream.socket.set_tcp_quickack(true);
                arrivals.push(Arrival::Read { socket, bytes: Bytes::copy_from_slice(bytes) });
            }
        }
    }
}

impl Stream {
    fn flush(&mut self) {
        if self.state == State::Open && self.outbox.flush(&self.socket).is_err() {
            self.state = State::Broken;
        }
    }
}

fn bind(address: SocketAddrV4) -> io::Result<Socket> {
    let socket = Socket::new(Domain::IPV4, Type::STREAM, None)?;
    socket.set_nonblocking(true)?;
    socket.set_reuse_address(true)?;
    // Other algorithms pace their packets on real timers.
    #[cfg(target_os = "linux")]
    socket.set_tcp_congestion(b"reno")?;
    socket.bind(&address.into())?;
    Ok(socket)
}

fn start_listening(socket: &Socket) -> io::Result<SocketAddrV4> {
    socket.listen(1024)?;
    address_of(socket)
}

fn address_of(socket: &Socket) -> io::Result<SocketAddrV4> {
    socket.local_addr()?.as_socket_ipv4().ok_or_else(|| ErrorKind::AddrNotAvailable.into())
}
