//! The simulated cluster: three nodes that replicate a log, match its orders, and each record a journal.

mod consensus;
mod engine;
mod node;
pub mod scribe;
mod writer;

use std::collections::VecDeque;

use bytes::Bytes;
use lockstride_engine::rpc::Message;
use lockstride_models::NodeName;
use lockstride_models::journal_ordering::audit::Tape;
use lockstride_models::journal_ordering::history::{Command, NODES};

use self::consensus::Item;
pub use self::consensus::LogEntry;
use self::node::Node;
use crate::mutant::Planted;
use crate::op::Quirk;
use crate::protocol::{Timer, address, member};
use crate::real::source::{self, Sources};
use crate::workload::Nodes;
use crate::{Input, Sim};

pub struct Cluster {
    nodes: [Node; 3],
    /// Real Archives, which record what the nodes write.
    sources: Option<Sources>,
    /// Like a client, it stays with a leader until it hears of a newer one. The term, and the member.
    leader: (u64, usize),
    /// What waits for a leader.
    waiting: VecDeque<Item>,
    /// Every message that any node has written, once.
    pub journal: Vec<Bytes>,
}

impl Cluster {
    pub fn new(sim: &mut Sim, planted: Planted, sources: Option<Sources>) -> Cluster {
        let nodes = [0, 1, 2].map(|member| Node::new(sim, member, planted, sources.is_some()));
        let mut cluster = Cluster { nodes, sources, leader: (0, 0), waiting: VecDeque::new(), journal: vec![] };
        for (member, name) in NODES.into_iter().enumerate() {
            match cluster.sources {
                Some(_) => source::add(sim, name),
                None => sim.add_node(name),
            }
            sim.listen(name, address(member));
        }
        (0..NODES.len()).for_each(|member| cluster.start(sim, member));
        cluster.nodes[0].consensus.stand(sim);
        cluster
    }

    fn start(&mut self, sim: &mut Sim, member: usize) {
        self.sources.iter().for_each(|sources| sources.launch(sim, NODES[member]));
        self.nodes[member].start(sim);
    }

    pub fn handle(&mut self, sim: &mut Sim, input: &Input) {
        let Some(own) = concerned(input).and_then(member) else { return };
        let node = &mut self.nodes[own];
        match input {
            Input::Timer(_, Timer::Election) => node.consensus.tick(sim),
            Input::Timer(_, Timer::Flush) => node.writer.flushed(sim),
            Input::Adapter(_, Message::Answer { method: source::RECORD, .. }) => node.writer.flushed(sim),
            Input::Frame(hop, frame) => match member(hop.from) {
                Some(peer) => node.consensus.hear(sim, peer, frame),
                None => node.writer.serve(sim, hop.conn, frame),
            },
            Input::Closed(hop, _) => {
                node.consensus.forget(hop.conn);
                node.writer.forget(hop.conn);
            }
            Input::Promote { .. } => node.consensus.stand(sim),
            Input::Stopping(name) => sim.stop(*name),
            Input::Started(_) => self.start(sim, own),
            _ => {}
        }
        if self.nodes[own].consensus.is_leader() {
            self.leader = self.leader.max((self.nodes[own].consensus.term, own));
        }
        self.work(sim, own);
    }

    fn work(&mut self, sim: &mut Sim, member: usize) {
        let node = &mut self.nodes[member];
        if !sim.is_up(NODES[member]) || sim.is_paused(NODES[member]) {
            return;
        }
        if node.consensus.is_leader() && self.leader.1 == member {
            self.waiting.drain(..).for_each(|item| node.consensus.append(sim, item));
        }
        node.serve(sim, &mut self.journal);
    }

    fn propose(&mut self, sim: &mut Sim, item: Item) {
        self.waiting.push_back(item);
        self.work(sim, self.leader.1);
    }

    pub fn plant(&mut self, sim: &mut Sim, quirk: Quirk) {
        self.propose(sim, Item::Quirk(quirk));
    }

    pub fn purge(&mut self, sim: &mut Sim, member: usize, keep: Option<u32>) {
        if sim.is_up(NODES[member]) {
            self.nodes[member].writer.purge(sim, keep);
        }
    }

    pub fn tapes(&self, member: usize) -> &[Tape] {
        &self.nodes[member].writer.tapes
    }
}

fn concerned(input: &Input) -> Option<NodeName> {
    match input {
        Input::Frame(hop, _) => Some(hop.to),
        Input::Closed(hop, _) => Some(hop.from),
        Input::Timer(node, _) | Input::Adapter(node, _) | Input::Promote { node, .. } => Some(*node),
        Input::Stopping(node) | Input::Started(node) => Some(*node),
        _ => None,
    }
}

impl Nodes for Cluster {
    fn submit(&mut self, sim: &mut Sim, command: Command) {
        self.propose(sim, Item::Command(command));
    }

    fn leader(&self) -> usize {
        self.leader.1
    }

    fn applied(&self) -> [i64; 3] {
        self.nodes.each_ref().map(|node| node.last_command)
    }

    fn unrecorded(&self) -> usize {
        self.nodes.iter().map(|node| node.writer.unrecorded()).sum()
    }

    fn snapshot(&mut self, sim: &mut Sim) {
        self.propose(sim, Item::Snapshot);
    }

    fn stall(&mut self, sim: &mut Sim, member: usize, stalled: bool) {
        if sim.is_up(NODES[member]) {
            self.nodes[member].writer.stall(sim, stalled);
        }
    }

    fn reconnect(&mut self, sim: &mut Sim, member: usize) {
        if sim.is_up(NODES[member]) {
            self.nodes[member].writer.reconnect(sim);
        }
    }
}
