//! Where links meet the sockets of real programs.

use std::collections::BTreeMap;
use std::net::SocketAddrV4;
use std::sync::Arc;

use bytes::{Bytes, BytesMut};
use lockstride_models::{Closing, ConnId, Event, Hop, NodeName, Time};

use super::links::{DIALLER, Item, LISTENER, Packet, Side};
use super::{Sim, Task};
use crate::host::{Action, Arrival, SocketId};
use crate::{Codec, Input, Protocol};

/// Between the pieces of a split frame, so that the program reads each alone.
const PIECE_GAP: Time = Time::micros(200);

pub(super) struct Sockets<P: Protocol> {
    open: BTreeMap<SocketId, Socket<P>>,
    /// What the host was last told of each way to a server.
    pub accepting: BTreeMap<(NodeName, SocketAddrV4), bool>,
}

struct Socket<P: Protocol> {
    conn: ConnId,
    side: Side,
    node: NodeName,
    codec: P::Codec,
    input: BytesMut,
}

impl<P: Protocol> Sockets<P> {
    pub fn new() -> Self {
        Sockets { open: BTreeMap::new(), accepting: BTreeMap::new() }
    }
}

impl<P: Protocol> Sim<'_, P> {
    pub(super) fn arrive(&mut self, arrival: Arrival) {
        match arrival {
            Arrival::Connected { socket, viewer, address } if self.is_up(viewer) => {
                let conn = self.connect(viewer, address);
                self.attach(socket, conn, DIALLER, address);
            }
            Arrival::Connected { socket, .. } => self.host.act(Action::Close { socket, reset: true }),
            Arrival::Read { socket, bytes } => self.read(socket, &bytes),
            Arrival::Closed { socket, reset } => {
                if let Some(Socket { conn, side, .. }) = self.sockets.open.remove(&socket) {
                    self.hang_up(conn, side, Closing::Own, reset);
                }
            }
            Arrival::Stdout { node, bytes } => self.read_stdout(node, &bytes),
            Arrival::Exited { node, how } => self.exited(node, &how),
        }
    }

    pub(super) fn dial(&mut self, conn: ConnId, address: SocketAddrV4, backend: SocketAddrV4) {
        let socket = SocketId::Dialled(conn.0);
        self.host.act(Action::Dial { socket, address: backend });
        self.attach(socket, conn, LISTENER, address);
    }

    fn attach(&mut self, socket: SocketId, conn: ConnId, side: Side, server: SocketAddrV4) {
        let Some(end) = self.links.end(conn, side) else { return };
        end.socket = Some(socket);
        let (node, codec) = (end.node, P::Codec::new(server));
        self.sockets.open.insert(socket, Socket { conn, side, node, codec, input: BytesMut::new() });
    }

    pub(super) fn close_socket(&mut self, socket: SocketId, reset: bool) {
        if self.sockets.open.remove(&socket).is_some() {
            self.host.act(Action::Close { socket, reset });
        }
    }

    fn read(&mut self, id: SocketId, mut bytes: &[u8]) {
        while let Some(socket) = self.sockets.open.get_mut(&id) {
            let (conn, side, node) = (socket.conn, socket.side, socket.node);
            let Some(addresses) = self.nodes.all.get(&node).and_then(|node| node.addresses.as_ref()) else { return };
            socket.input.extend_from_slice(std::mem::take(&mut bytes));
            match socket.codec.decode(&mut socket.input, addresses) {
                Ok(Some((frame, original))) => self.transmit(conn, side, frame, Some(original)),
                Ok(None) => return,
                Err(problem) => {
                    self.hang_up(conn, side, Closing::Reset, true);
                    self.inbox.push_back(Input::Malformed(node, problem));
                }
            }
        }
    }

    pub(super) fn write_frame(&mut self, hop: Hop, side: Side, id: SocketId, packet: Packet<P>) {
        let Some(socket) = self.sockets.open.get_mut(&id) else { return };
        let Some(addresses) = self.nodes.all.get(&hop.to).and_then(|node| node.addresses.as_ref()) else { return };
        let bytes = socket.codec.encode(&packet.frame, packet.original.as_ref(), addresses);
        self.write_bytes(hop, side, id, packet.frame, bytes);
    }

    pub(super) fn write_bytes(
        &mut self,
        hop: Hop,
        side: Side,
        socket: SocketId,
        frame: Arc<P::Frame>,
        mut bytes: Bytes,
    ) {
        let piece = bytes.split_to(self.faults.piece_length(hop, bytes.len()));
        self.host.act(Action::Write { socket, bytes: piece });
        if bytes.is_empty() {
            self.record(Event::Delivered(hop, frame));
            // Frames that came due between the pieces have spent their turn.
            self.release(hop.conn, side);
        } else if let Some(end) = self.links.end(hop.conn, side) {
            end.inbound.push_front((self.now + PIECE_GAP, Item::Rest(frame, bytes)));
            self.tasks.push(self.now + PIECE_GAP, Task::Deliver(hop.conn, side));
        }
    }

    /// A real program must meet a true refusal: to accept and then close is another fault.
    pub(super) fn update_refusals(&mut self) {
        for (&(viewer, address), told) in &mut self.sockets.accepting {
            let server = self.nodes.ports[&address].node;
            let accepting =
                self.nodes.all.get(&server).is_some_and(|node| node.up) && !self.faults.refuse(viewer, server);
            if std::mem::replace(told, accepting) != accepting {
                self.host.act(Action::Accept { viewer, address, accepting });
            }
        }
    }
}
