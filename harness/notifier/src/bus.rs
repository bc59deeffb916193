//! The simulated transport: a server that sends each payload to every connection, and a client for each node.
//!
//! Its frames cross the engine's links, which lose, delay, repeat and reorder them. For the reference it also stands in
//! for a real server, under that server's name and with its encoding.

use std::collections::{BTreeMap, BTreeSet};
use std::net::{Ipv4Addr, SocketAddrV4};

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use lockstride_engine::Input;
use lockstride_models::notifier_routing::adapter::{Backend, Payload};
use lockstride_models::{ConnId, NodeName, Time};

use crate::habits::Habits;
use crate::{Flaw, Frame, Notifications, PLAIN, Sim, Timer};

const ADDRESS: SocketAddrV4 = SocketAddrV4::new(Ipv4Addr::LOCALHOST, 7000);
const CHANNEL: &str = "notifications";
const PLAIN_REDIAL: Time = Time::secs(1);

/// What a client of `backend` puts on the channel for `payload`.
pub(crate) fn encode(backend: Backend, payload: Payload) -> Payload {
    if backend == Backend::Postgresql { Payload(STANDARD.encode(payload.0).into()) } else { payload }
}

struct Client {
    conn: Option<ConnId>,
    /// What was published while there was no connection.
    backlog: Vec<Frame>,
    subscriptions: usize,
}

pub struct Bus {
    backend: Backend,
    flaw: Option<Flaw>,
    habits: Habits,
    server: NodeName,
    accepted: BTreeSet<ConnId>,
    /// [`PLAIN`] is the plain client.
    clients: BTreeMap<NodeName, Client>,
}

impl Bus {
    pub fn new(sim: &mut Sim, backend: Backend, servers: &[NodeName], nodes: &[NodeName], flaw: Option<Flaw>) -> Bus {
        servers.iter().chain(nodes).chain([&PLAIN]).for_each(|node| sim.add_node(*node));
        sim.listen(servers[0], ADDRESS);
        let mut client = |node| Client { conn: Some(sim.connect(node, ADDRESS)), backlog: vec![], subscriptions: 1 };
        let clients = nodes.iter().chain([&PLAIN]).map(|node| (*node, client(*node))).collect();
        Bus { backend, flaw, habits: Habits::of(sim), server: servers[0], accepted: BTreeSet::new(), clients }
    }

    /// What a node's router sends.
    pub fn send(&mut self, sim: &mut Sim, node: NodeName, payload: Payload) {
        let apart = self.flaw == Some(Flaw::ChannelForEachType) && payload.0.windows(7).any(|word| word == b"JOURNAL");
        self.publish(sim, node, if apart { "journals" } else { CHANNEL }, encode(self.backend, payload));
    }

    /// What the plain client sends, as it is.
    pub fn inject(&mut self, sim: &mut Sim, payload: Payload) {
        self.publish(sim, PLAIN, CHANNEL, payload);
    }

    fn publish(&mut self, sim: &mut Sim, node: NodeName, channel: &'static str, payload: Payload) {
        let Some(client) = self.clients.get_mut(&node) else { return };
        let frame = Frame::Publish { channel: channel.into(), payload };
        match client.conn {
            Some(conn) => sim.send(node, conn, frame),
            None if node != PLAIN && self.habits.drops_while_disconnected => {}
            None => client.backlog.push(frame),
        }
    }

    /// Returns the payloads that have arrived, each with its node. The plain client's are as they were published.
    pub fn handle(&mut self, sim: &mut Sim, input: Input<Notifications>) -> Vec<(NodeName, Payload)> {
        match input {
            Input::Accepted(hop) => drop(self.accepted.insert(hop.conn)),
            Input::Frame(hop, frame) => match &*frame {
                Frame::Publish { channel, payload } => {
                    let broadcast = Frame::Broadcast { channel: channel.clone(), payload: payload.clone() };
                    self.accepted.iter().for_each(|conn| sim.send(self.server, *conn, broadcast.clone()));
                }
                Frame::Broadcast { channel, payload } => return self.hear(hop.to, channel, payload),
                Frame::Wire(_) => {}
            },
            Input::Closed(hop, _) => match self.clients.get_mut(&hop.from) {
                Some(client) => {
                    client.conn = None;
                    let pause = if hop.from == PLAIN { PLAIN_REDIAL } else { self.habits.redial };
                    sim.set_timer(NodeName::HARNESS, pause, Timer::Redial(hop.from));
                }
                None => drop(self.accepted.remove(&hop.conn)),
            },
            Input::Timer(_, Timer::Redial(node)) => self.redial(sim, node),
            Input::Stopping(node) => sim.stop(node),
            Input::Promote { node, .. } if node != self.server => {
                sim.stop(std::mem::replace(&mut self.server, node));
                sim.listen(node, ADDRESS);
            }
            _ => {}
        }
        vec![]
    }

    fn redial(&mut self, sim: &mut Sim, node: NodeName) {
        let Some(client) = self.clients.get_mut(&node) else { return };
        let conn = *client.conn.insert(sim.connect(node, ADDRESS));
        client.backlog.drain(..).for_each(|frame| sim.send(node, conn, frame));
        client.subscriptions = match self.flaw {
            Some(Flaw::NeverResubscribes) => 0,
            Some(Flaw::ResubscribesTwice) => 2,
            _ => 1,
        };
    }

    fn hear(&mut self, node: NodeName, channel: &str, published: &Payload) -> Vec<(NodeName, Payload)> {
        if node == PLAIN {
            return (channel == CHANNEL).then(|| (node, published.clone())).into_iter().collect();
        }
        let Some(client) = self.clients.get_mut(&node) else { return vec![] };
        let mut bytes = published.0.clone();
        if self.backend == Backend::Postgresql {
            let Ok(decoded) = STANDARD.decode(&bytes) else {
                client.subscriptions *= usize::from(self.flaw != Some(Flaw::BadBase64EndsListener));
                return vec![];
            };
            bytes = decoded.into();
        }
        if self.flaw == Some(Flaw::TrimsPayloads) {
            bytes = bytes.slice_ref(bytes.trim_ascii());
        }
        vec![(node, Payload(bytes)); client.subscriptions]
    }
}
