//! The node that holds the servers' sockets inside the simulator.

use std::collections::BTreeMap;
use std::io;
use std::net::SocketAddrV4;
use std::sync::{Arc, Mutex};

use bytes::{Bytes, BytesMut};
use lockstride_engine::host::{Arrival, HostError, SocketId};
use lockstride_models::NodeName;
use tokio::io::{AsyncRead, AsyncReadExt, AsyncWrite, AsyncWriteExt};
use tokio::sync::mpsc::{UnboundedReceiver, UnboundedSender, unbounded_channel};

use crate::Mailbox;
use crate::mailbox::lock;

const FIRST_PORT: u16 = 20_000;
const READ_SIZE: usize = 16 << 10;

/// A simulator's TCP listener. Connections to its port are refused once it is dropped, and open ones go on.
pub trait Network: Sized + Send + Sync + 'static {
    type Stream: AsyncRead + AsyncWrite + Send + 'static;

    fn spawn(task: impl Future<Output = ()> + Send + 'static);

    fn bind(port: u16) -> impl Future<Output = io::Result<Self>> + Send;

    fn accept(&self) -> impl Future<Output = io::Result<Self::Stream>> + Send;
}

/// The half that runs inside the simulator.
pub struct Front {
    ways: UnboundedReceiver<Way>,
    sockets: Sockets,
}

/// The half that the engine acts on.
pub(crate) struct Switchboard {
    ways: UnboundedSender<Way>,
    accepting: BTreeMap<(NodeName, SocketAddrV4), UnboundedSender<bool>>,
    sockets: Sockets,
}

/// Each client has its own port for each server, so that one client alone can be refused.
struct Way {
    viewer: NodeName,
    address: SocketAddrV4,
    port: u16,
    accepting: UnboundedReceiver<bool>,
}

#[derive(Clone)]
struct Sockets {
    mailbox: Mailbox,
    open: Arc<Mutex<Open>>,
}

#[derive(Default)]
struct Open {
    outboxes: BTreeMap<SocketId, UnboundedSender<Bytes>>,
    accepted: u32,
}

impl Switchboard {
    pub fn new(mailbox: Mailbox) -> (Switchboard, Front) {
        let (sender, ways) = unbounded_channel();
        let sockets = Sockets { mailbox, open: Arc::default() };
        (Switchboard { ways: sender, accepting: BTreeMap::new(), sockets: sockets.clone() }, Front { ways, sockets })
    }

    /// Returns the front's port.
    pub fn listen(&mut self, viewer: NodeName, address: SocketAddrV4) -> u16 {
        let (sender, accepting) = unbounded_channel();
        let port = FIRST_PORT + self.accepting.len() as u16;
        self.accepting.insert((viewer, address), sender);
        self.ways.send(Way { viewer, address, port, accepting }).ok();
        port
    }

    pub fn set_accepting(&self, viewer: NodeName, address: SocketAddrV4, accepting: bool) {
        self.accepting.get(&(viewer, address)).and_then(|way| way.send(accepting).ok());
    }

    pub fn write(&self, socket: SocketId, bytes: Bytes) {
        lock(&self.sockets.open).outboxes.get(&socket).and_then(|outbox| outbox.send(bytes).ok());
    }

    /// Neither simulator can be told to reset a connection, so the client reads the end of the stream.
    pub fn close(&self, socket: SocketId) {
        lock(&self.sockets.open).outboxes.remove(&socket);
    }
}

impl Front {
    pub async fn serve<N: Network>(mut self) {
        while let Some(way) = self.ways.recv().await {
            let sockets = self.sockets.clone();
            N::spawn(async move {
                if let Err(error) = way.listen::<N>(&sockets).await {
                    sockets.mailbox.fail(HostError::Harness(format!("cannot listen in the simulator: {error}")));
                }
            });
        }
    }
}

impl Way {
    async fn listen<N: Network>(mut self, sockets: &Sockets) -> io::Result<()> {
        // The engine tells only of changes, so its words take turns.
        loop {
            let listener = N::bind(self.port).await?;
            loop {
                tokio::select! {
                    biased;
                    _ = self.accepting.recv() => break,
                    stream = listener.accept() => sockets.adopt::<N>(stream?, self.viewer, self.address),
                }
            }
            drop(listener);
            if self.accepting.recv().await.is_none() {
                return Ok(());
            }
        }
    }
}

impl Sockets {
    fn adopt<N: Network>(&self, stream: N::Stream, viewer: NodeName, address: SocketAddrV4) {
        let (outbox, writes) = unbounded_channel();
        let mut open = lock(&self.open);
        open.accepted += 1;
        let socket = SocketId::Accepted(open.accepted);
        open.outboxes.insert(socket, outbox);
        self.mailbox.post(Arrival::Connected { socket, viewer, address });
        let sockets = self.clone();
        N::spawn(async move {
            let (reader, writer) = tokio::io::split(stream);
            let ended = tokio::select! {
                biased;
                ended = sockets.read_all(socket, reader) => ended,
                ended = write_all(writer, writes) => ended,
            };
            if lock(&sockets.open).outboxes.remove(&socket).is_some() {
                sockets.mailbox.post(Arrival::Closed { socket, reset: ended.is_err() });
            }
        });
    }

    async fn read_all(&self, socket: SocketId, mut reader: impl AsyncRead + Unpin) -> io::Result<()> {
        let mut buffer = BytesMut::with_capacity(READ_SIZE);
        while reader.read_buf(&mut buffer).await? > 0 {
            if lock(&self.open).outboxes.contains_key(&socket) {
                self.mailbox.post(Arrival::Read { socket, bytes: Bytes::copy_from_slice(&buffer) });
            }
            buffer.clear();
        }
        Ok(())
    }
}

async fn write_all(mut writer: impl AsyncWrite + Unpin, mut writes: UnboundedReceiver<Bytes>) -> io::Result<()> {
    let mut pieces = vec![];
    // madsim takes a millisecond for each flush, so what is due together goes together.
    while writes.recv_many(&mut pieces, usize::MAX).await > 0 {
        let bytes = std::mem::take(&mut pieces).concat();
        if writer.write_all(&bytes).await.and(writer.flush().await).is_err() {
            // The reader finds the end too, after whatever the client sent before it.
            writes.close();
            return std::future::pending().await;
        }
    }
    Ok(())
}
