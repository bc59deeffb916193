//! Connections, requests and their timeouts.

use std::collections::{BTreeMap, BTreeSet};
use std::net::SocketAddrV4;

use lockstride_models::rocketmq::{Answer, Frame, Kind, Request};
use lockstride_models::{ConnId, Time};

use super::timers::TimerKey;
use super::{Client, Then};
use crate::Surroundings;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Silence {
    Timeout,
    ConnectionLost,
}

pub type Response = Result<Answer, Silence>;

#[derive(Default)]
pub struct Remoting {
    /// The servers that are connected once `outbox` is flushed.
    open: BTreeSet<SocketAddrV4>,
    connections: BTreeMap<SocketAddrV4, ConnId>,
    /// `None` closes the connection.
    outbox: Vec<(SocketAddrV4, Option<Frame>)>,
    pending: BTreeMap<i32, Pending>,
    last_id: i32,
}

struct Pending {
    server: SocketAddrV4,
    timeout: TimerKey,
    then: Then<Response>,
}

impl Remoting {
    pub fn flush(&mut self, outside: &mut dyn Surroundings) {
        for (server, frame) in self.outbox.drain(..) {
            if let Some(frame) = frame {
                let conn = *self.connections.entry(server).or_insert_with(|| outside.connect(server));
                outside.send(conn, frame);
            } else if let Some(conn) = self.connections.remove(&server) {
                outside.close(conn);
            }
        }
    }

    pub fn close_all(&mut self) {
        self.pending.clear();
        self.outbox.extend(std::mem::take(&mut self.open).into_iter().map(|server| (server, None)));
    }
}

impl Client {
    pub(super) fn ask(
        &mut self,
        server: SocketAddrV4,
        request: Request,
        timeout: Time,
        then: impl FnOnce(&mut Client, Response) + 'static,
    ) {
        // Java closes the connection when a request that it blocks on times out. It does not block on a pull.
        let (kind, closes) = (request.kind(), request.kind() != Kind::Pull && !self.habits.keeps_silent_connection);
        let then = move |client: &mut Client, response| {
            client.burn_fuse(kind, &response);
            then(client, response);
        };
        let id = self.post(server, request, Frame::request);
        let timeout = self.after(timeout, move |client| {
            let Some(pending) = client.remoting.pending.remove(&id) else { return };
            if closes {
                client.disconnect(server);
            }
            (pending.then)(client, Err(Silence::Timeout));
        });
        self.remoting.pending.insert(id, Pending { server, timeout, then: Box::new(then) });
    }

    /// Makes the requests one after the other, whatever their answers.
    pub(super) fn ask_each(
        &mut self,
        mut requests: Vec<(SocketAddrV4, Request)>,
        timeout: Time,
        then: fn(&mut Client),
    ) {
        match requests.pop() {
            Some((server, request)) => {
                self.ask(server, request, timeout, move |client, _| client.ask_each(requests, timeout, then));
            }
            None => then(self),
        }
    }

    pub(super) fn tell(&mut self, server: SocketAddrV4, request: Request) {
        self.post(server, request, Frame::oneway);
    }

    fn post(&mut self, server: SocketAddrV4, request: Request, frame: fn(i32, Request) -> Frame) -> i32 {
        if self.remoting.open.insert(server) && !matches!(request.kind(), Kind::Route | Kind::Heartbeat) {
            self.heartbeat_to(server);
        }
        self.remoting.last_id = self.remoting.last_id.wrapping_add(1);
        self.remoting.outbox.push((server, Some(frame(self.remoting.last_id, request))));
        self.remoting.last_id
    }

    pub(super) fn receive(&mut self, frame: &Frame) {
        match frame {
            Frame::Answer { id, answer } => self.conclude(*id, Ok(answer.clone())),
            Frame::Request { request: Request::MembersChanged { .. }, .. }
                if !self.habits.ignores_notice_of_members =>
            {
                self.rebalance_soon()
            }
            _ => {}
        }
    }

    fn conclude(&mut self, id: i32, response: Response) {
        if let Some(pending) = self.remoting.pending.remove(&id) {
            self.timers.cancel(pending.timeout);
            (pending.then)(self, response);
        }
    }

    pub(super) fn connection_lost(&mut self, conn: ConnId) {
        if let Some((&server, _)) = self.remoting.connections.iter().find(|(_, known)| **known == conn) {
            self.disconnect(server);
            if self.habits.polls_after_lost_connection && Some(server) != self.options.name_server {
                self.poll_routes();
            }
        }
    }

    pub(super) fn disconnect(&mut self, server: SocketAddrV4) {
        self.remoting.open.remove(&server);
        self.remoting.outbox.push((server, None));
        let lost = self.remoting.pending.iter().filter(|(_, pending)| pending.server == server);
        for id in lost.map(|(id, _)| *id).collect::<Vec<_>>() {
            self.conclude(id, Err(Silence::ConnectionLost));
        }
    }
}
