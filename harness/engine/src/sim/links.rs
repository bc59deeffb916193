//! The link state machine: every connection, simulated or relayed, carries its frames through here.

use std::collections::{BTreeMap, VecDeque};
use std::net::SocketAddrV4;
use std::sync::Arc;

use bytes::Bytes;
use lockstride_models::{Closing, ConnId, Event, Hop, NodeName, Time};

use super::faults::Fate;
use super::{Sim, Task};
use crate::host::SocketId;
use crate::random::{self, Stream};
use crate::{Input, Protocol};

/// Which end of a connection.
pub(super) type Side = usize;
pub(super) const DIALLER: Side = 0;
pub(super) const LISTENER: Side = 1;

pub(super) struct Links<P: Protocol> {
    pub connections: BTreeMap<ConnId, Connection<P>>,
    dialled: u32,
    latency: (Time, Time),
    stream: Stream,
}

pub(super) struct Connection<P: Protocol> {
    pub ends: [End<P>; 2],
    pub address: SocketAddrV4,
}

pub(super) struct End<P: Protocol> {
    pub node: NodeName,
    pub state: State,
    /// For a real program.
    pub socket: Option<SocketId>,
    /// What travels to this end, by arrival time.
    pub inbound: VecDeque<(Time, Item<P>)>,
    last_due: Time,
    /// When the last frame of a byte stream was sent to it.
    last_streamed: Option<Time>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum State {
    /// The listener has yet to hear of the connection.
    Unaware,
    Open,
    Closed,
}

pub(super) enum Item<P: Protocol> {
    Open,
    Frame(Packet<P>),
    /// The rest of a frame that is being written in pieces.
    Rest(Arc<P::Frame>, Bytes),
    Close(Closing),
    /// Where a fault took a frame out of a byte stream. Both ends are reset.
    Cut,
}

pub(super) struct Packet<P: Protocol> {
    pub frame: Arc<P::Frame>,
    /// The bytes, if a real program sent them.
    pub original: Option<Bytes>,
    /// The code with which a fault answers it.
    pub error: Option<i32>,
}

impl<P: Protocol> Links<P> {
    pub fn new(seed: u64) -> Self {
        let latency = (Time::micros(100), Time::millis(1));
        Links { connections: BTreeMap::new(), dialled: 0, latency, stream: random::stream(seed, "latency") }
    }

    pub fn end(&mut self, conn: ConnId, side: Side) -> Option<&mut End<P>> {
        self.connections.get_mut(&conn).map(|connection| &mut connection.ends[side])
    }
}

impl<P: Protocol> Connection<P> {
    pub fn hop_from(&self, conn: ConnId, side: Side) -> Hop {
        Hop { conn, from: self.ends[side].node, to: self.ends[1 - side].node }
    }
}

impl<P: Protocol> Sim<'_, P> {
    /// Each frame takes a time in this range, 0.1 to 1 ms unless set.
    pub fn set_latency(&mut self, least: Time, most: Time) {
        self.links.latency = (least, most);
    }

    /// Dials a server. Frames may be sent at once; if nothing listens there, `Closed` follows.
    pub fn connect(&mut self, from: NodeName, address: SocketAddrV4) -> ConnId {
        self.links.dialled += 1;
        let conn = ConnId(self.links.dialled);
        let to = self.nodes.ports.get(&address).map_or(NodeName::HARNESS, |port| port.node);
        let (last_due, last_streamed) = (Time::ZERO, None);
        let end = |node, state| End { node, state, socket: None, inbound: VecDeque::new(), last_due, last_streamed };
        let ends = [end(from, State::Open), end(to, State::Unaware)];
        self.links.connections.insert(conn, Connection { ends, address });
        let hop = Hop { conn, from, to };
        self.record(Event::Dialled(hop));
        self.enqueue(hop, LISTENER, Time::ZERO, Item::Open);
        conn
    }

    /// Does nothing if `from`'s end is closed.
    pub fn send(&mut self, from: NodeName, conn: ConnId, frame: P::Frame) {
        if let Some(side) = self.open_side(from, conn) {
            self.transmit(conn, side, frame, None);
        }
    }

    /// The peer learns of it after what was sent before.
    pub fn close(&mut self, node: NodeName, conn: ConnId) {
        if let Some(side) = self.open_side(node, conn) {
            self.hang_up(conn, side, Closing::Own, false);
        }
    }

    fn open_side(&self, node: NodeName, conn: ConnId) -> Option<Side> {
        self.links.connections.get(&conn)?.ends.iter().position(|end| end.node == node && end.state == State::Open)
    }

    pub(super) fn transmit(&mut self, conn: ConnId, side: Side, frame: P::Frame, original: Option<Bytes>) {
        let Some(connection) = self.links.connections.get(&conn) else { return };
        let (hop, frame) = (connection.hop_from(conn, side), Arc::new(frame));
        self.record(Event::Sent(hop, frame.clone()));
        let is_stream = P::is_stream(&frame);
        let Fate { copies, error, overtaken_for } = self.faults.fate(hop, P::label(&frame), is_stream);
        if is_stream && (copies == 0 || error.is_some()) {
            self.record(Event::Lost(hop, frame));
            return self.enqueue(hop, 1 - side, Time::ZERO, Item::Cut);
        }
        if copies == 0 {
            return self.record(Event::Lost(hop, frame));
        }
        for _ in 0..copies {
            let packet = Packet { frame: frame.clone(), original: original.clone(), error };
            self.enqueue(hop, 1 - side, overtaken_for, Item::Frame(packet));
        }
    }

    fn enqueue(&mut self, hop: Hop, side: Side, overtaken_for: Time, item: Item<P>) {
        let (least, most) = self.links.latency;
        let mut due = self.faults.delay(hop, self.now + random::time_between(&mut self.links.stream, least, most));
        let Some(end) = self.links.end(hop.conn, side) else { return };
        // A stream keeps its order, so nothing arrives before what was sent earlier.
        if matches!(&item, Item::Frame(packet) if P::is_stream(&packet.frame)) {
            // What was written together arrives together, and wakes its reader once.
            let together = end.last_streamed.replace(self.now) == Some(self.now);
            due = if together { end.last_due } else { due.max(end.last_due) } + overtaken_for;
            end.last_due = due;
        } else if overtaken_for == Time::ZERO {
            due = due.max(end.last_due);
            end.last_due = due;
        } else {
            due = due.max(end.last_due) + overtaken_for;
        }
        let overtaken = end.inbound.iter().rev().take_while(|(at, item)| *at > due && !matches!(item, Item::Rest(..)));
        end.inbound.insert(end.inbound.len() - overtaken.count(), (due, item));
        self.tasks.push(due, Task::Deliver(hop.conn, side));
    }

    /// Hands over one item, if it is due and nothing holds it.
    pub(super) fn deliver(&mut self, conn: ConnId, side: Side) {
        let Some(connection) = self.links.connections.get_mut(&conn) else { return };
        let hop = connection.hop_from(conn, 1 - side);
        let end = &mut connection.ends[side];
        if end.inbound.front().is_none_or(|(due, _)| *due > self.now)
            || self.nodes.is_paused(hop.to)
            || self.faults.hold(hop)
        {
            return;
        }
        let Some((_, item)) = end.inbound.pop_front() else { return };
        match (item, end.state, end.socket) {
            (Item::Open, State::Unaware, _) => self.accept(hop),
            (Item::Frame(Packet { frame, error: Some(code), .. }), State::Open, _) => {
                self.record(Event::Intercepted(hop, frame.clone()));
                if let Some(answer) = P::error_answer(&frame, code) {
                    self.transmit(conn, side, answer, None);
                }
            }
            (Item::Frame(packet), State::Open, Some(socket)) => self.write_frame(hop, side, socket, packet),
            (Item::Rest(frame, bytes), State::Open, Some(socket)) => self.write_bytes(hop, side, socket, frame, bytes),
            (Item::Frame(Packet { frame, .. }), State::Open, None) => {
                self.record(Event::Delivered(hop, frame.clone()));
                self.inbox.push_back(Input::Frame(hop, frame));
            }
            (Item::Frame(Packet { frame, .. }) | Item::Rest(frame, _), ..) => self.record(Event::Lost(hop, frame)),
            (Item::Close(how), ..) => self.shut(conn, side, how),
            (Item::Cut, ..) => self.reset(conn),
            (Item::Open, ..) => {}
        }
    }

    fn accept(&mut self, hop: Hop) {
        let Some(address) = self.links.connections.get(&hop.conn).map(|connection| connection.address) else { return };
        let refused = !self.is_up(hop.to) || self.faults.refuse(hop.from, hop.to);
        let port = self.nodes.ports.get(&address).copied().filter(|_| !refused);
        let Some(end) = self.links.end(hop.conn, LISTENER) else { return };
        end.state = if port.is_some() { State::Open } else { State::Closed };
        match port.map(|port| port.backend) {
            Some(Some(backend)) => self.dial(hop.conn, address, backend),
            Some(None) => self.inbox.push_back(Input::Accepted(hop)),
            None => {
                let back = Hop { conn: hop.conn, from: hop.to, to: hop.from };
                self.enqueue(back, DIALLER, Time::ZERO, Item::Close(Closing::Refused));
                self.forget_if_closed(hop.conn);
            }
        }
    }

    /// Closes one end, and sends word to the other.
    pub(super) fn hang_up(&mut self, conn: ConnId, side: Side, how: Closing, reset: bool) {
        let Some(hop) = self.links.connections.get(&conn).map(|connection| connection.hop_from(conn, side)) else {
            return;
        };
        self.enqueue(hop, 1 - side, Time::ZERO, Item::Close(if reset { Closing::Reset } else { Closing::Peer }));
        self.shut(conn, side, how);
    }

    pub(super) fn reset(&mut self, conn: ConnId) {
        self.shut(conn, LISTENER, Closing::Reset);
        self.shut(conn, DIALLER, Closing::Reset);
    }

    /// Closes one end.
    pub(super) fn shut(&mut self, conn: ConnId, side: Side, how: Closing) {
        let Some(connection) = self.links.connections.get_mut(&conn) else { return };
        let hop = connection.hop_from(conn, side);
        let end = &mut connection.ends[side];
        if std::mem::replace(&mut end.state, State::Closed) == State::Open {
            match end.socket.take() {
                Some(socket) => self.close_socket(socket, how != Closing::Peer),
                None if how != Closing::Own => self.inbox.push_back(Input::Closed(hop, how)),
                None => {}
            }
            self.record(Event::Closed(hop, how));
        }
        self.forget_if_closed(conn);
    }

    fn forget_if_closed(&mut self, conn: ConnId) {
        let closed = |connection: &Connection<P>| connection.ends.iter().all(|end| end.state == State::Closed);
        if !self.links.connections.get(&conn).is_some_and(closed) {
            return;
        }
        let Some(mut connection) = self.links.connections.remove(&conn) else { return };
        for side in [LISTENER, DIALLER] {
            let hop = connection.hop_from(conn, 1 - side);
            for (_, item) in connection.ends[side].inbound.drain(..) {
                if let Item::Frame(Packet { frame, .. }) | Item::Rest(frame, _) = item {
                    self.record(Event::Lost(hop, frame));
                }
            }
        }
    }

    pub(super) fn close_all_of(&mut self, node: NodeName, reset: bool) {
        for conn in self.links.connections.keys().copied().collect::<Vec<_>>() {
            if let Some(side) = self.open_side(node, conn) {
                self.hang_up(conn, side, Closing::Own, reset);
            }
        }
    }

    /// Tries again whatever a fault or a pause has held up.
    pub(super) fn release_held(&mut self) {
        for conn in self.links.connections.keys().copied().collect::<Vec<_>>() {
            for side in [LISTENER, DIALLER] {
                self.release(conn, side);
            }
        }
    }

    pub(super) fn release(&mut self, conn: ConnId, side: Side) {
        let Some(end) = self.links.end(conn, side) else { return };
        let overdue = end.inbound.iter().take_while(|(due, _)| *due <= self.now).count();
        (0..overdue).for_each(|_| self.tasks.push(self.now, Task::Deliver(conn, side)));
    }
}
