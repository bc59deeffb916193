//! One node's connections to the servers, and the requests that wait on them.

use std::collections::BTreeMap;

use lockstride_models::rocketmq::{Answer, Frame, Request, address_of};
use lockstride_models::{ConnId, NodeName, Time};

use super::Timer;
use crate::{Input, Sim};

/// Longer than a master waits for its slave.
const TIMEOUT: Time = Time::secs(4);

/// `P` says what a request was for.
pub struct Line<P> {
    node: NodeName,
    connections: BTreeMap<NodeName, ConnId>,
    waiting: BTreeMap<i32, (NodeName, P)>,
    last_id: i32,
}

impl<P> Line<P> {
    pub fn new(sim: &mut Sim, node: NodeName) -> Line<P> {
        sim.add_node(node);
        Line { node, connections: BTreeMap::new(), waiting: BTreeMap::new(), last_id: 0 }
    }

    pub fn is_idle(&self) -> bool {
        self.waiting.is_empty()
    }

    /// Whatever happens, [`Line::ended_by`] gives `purpose` back.
    pub fn ask(&mut self, sim: &mut Sim, server: NodeName, version: i32, request: Request, purpose: P) {
        self.last_id += 1;
        self.waiting.insert(self.last_id, (server, purpose));
        sim.set_timer(NodeName::HARNESS, TIMEOUT, Timer::Timeout(self.node, self.last_id));
        if let Some(address) = address_of(server).filter(|_| sim.is_up(self.node)) {
            let conn = *self.connections.entry(server).or_insert_with(|| sim.connect(self.node, address));
            sim.send(self.node, conn, Frame::Request { id: self.last_id, oneway: false, version, request });
        }
    }

    /// Returns what was waiting on that connection.
    pub fn hang_up(&mut self, sim: &mut Sim, server: NodeName) -> Vec<P> {
        if let Some(conn) = self.connections.remove(&server) {
            sim.close(self.node, conn);
        }
        let ended: Vec<i32> =
            self.waiting.iter().filter(|(_, (asked, _))| *asked == server).map(|(id, _)| *id).collect();
        ended.iter().filter_map(|id| Some(self.waiting.remove(id)?.1)).collect()
    }

    /// The requests that this input ends, with the answer if there is one.
    pub fn ended_by<'i>(&mut self, sim: &mut Sim, input: &'i Input) -> Vec<(P, Option<&'i Answer>)> {
        let failed = match *input {
            Input::Frame(hop, ref frame) if hop.to == self.node => {
                let Frame::Answer { id, answer } = &**frame else { return vec![] };
                return self.waiting.remove(id).map(|(_, purpose)| (purpose, Some(answer))).into_iter().collect();
            }
            Input::Closed(hop, _) if self.connections.get(&hop.to) == Some(&hop.conn) => Some(hop.to),
            Input::Timer(_, crate::Timer::Probe(Timer::Timeout(node, id))) if node == self.node => {
                self.waiting.get(&id).map(|(server, _)| *server)
            }
            Input::Stopping(node) if node == self.node => {
                sim.stop(node);
                None
            }
            _ => None,
        };
        failed.into_iter().flat_map(|server| self.hang_up(sim, server)).map(|purpose| (purpose, None)).collect()
    }
}
