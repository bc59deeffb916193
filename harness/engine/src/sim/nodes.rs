//! Nodes, their addresses, and going down and up.

use std::collections::{BTreeMap, BTreeSet};
use std::net::SocketAddrV4;

use lockstride_models::{Event, NodeName, Time};

use super::Sim;
use super::adapters::Process;
use crate::host::{Action, ServerNeeds};
use crate::{AddressMap, Input, Protocol};

pub(super) struct Nodes<P: Protocol> {
    pub all: BTreeMap<NodeName, Node<P>>,
    pub ports: BTreeMap<SocketAddrV4, Port>,
    /// Real programs that belong to the harness.
    pub servers: BTreeSet<NodeName>,
}

pub(super) struct Node<P: Protocol> {
    pub up: bool,
    pub paused: bool,
    /// A `restart` fault has asked it to stop.
    restarting: bool,
    life: u32,
    /// Timers that came due during a pause.
    overdue: Vec<P::Timer>,
    /// Where a real program finds the servers; none for a simulated node.
    pub addresses: Option<AddressMap>,
    pub process: Option<Process>,
}

#[derive(Clone, Copy)]
pub(super) struct Port {
    pub node: NodeName,
    /// Where a real server itself listens.
    pub backend: Option<SocketAddrV4>,
}

impl<P: Protocol> Node<P> {
    fn new(addresses: Option<AddressMap>) -> Self {
        Node { up: true, paused: false, restarting: false, life: 0, overdue: vec![], addresses, process: None }
    }
}

impl<P: Protocol> Nodes<P> {
    pub fn new() -> Self {
        let all = BTreeMap::from([(NodeName::HARNESS, Node::new(None))]);
        Nodes { all, ports: BTreeMap::new(), servers: BTreeSet::new() }
    }

    pub fn life(&self, name: NodeName) -> u32 {
        self.all.get(&name).map_or(0, |node| node.life)
    }

    pub fn is_paused(&self, name: NodeName) -> bool {
        self.all.get(&name).is_some_and(|node| node.paused)
    }

    pub fn ring(&mut self, name: NodeName, life: u32, timer: P::Timer) -> Option<Input<P>> {
        let node = self.all.get_mut(&name).filter(|node| node.up && node.life == life)?;
        if node.paused {
            node.overdue.push(timer);
            return None;
        }
        Some(Input::Timer(name, timer))
    }
}

impl<P: Protocol> Sim<'_, P> {
    /// Adds a simulated node, or brings back one that was stopped.
    pub fn add_node(&mut self, name: NodeName) {
        self.add(name, None);
    }

    /// Adds a node that is a real program, or brings back one that was stopped. It can reach every server. Without
    /// [`Sim::launch`], it stands for programs that someone else starts.
    pub fn add_real_node(&mut self, name: NodeName) {
        if self.add(name, Some(AddressMap::default())) {
            for address in self.nodes.ports.keys().copied().collect::<Vec<_>>() {
                self.open_way(name, address);
            }
        }
    }

    /// Adds a real node that belongs to the harness, so that its misconduct is a harness fault and no finding. Returns
    /// the addresses for its program to listen on, or none if the run has ended for lack of them.
    pub fn add_server(&mut self, name: NodeName, needs: ServerNeeds) -> Option<Vec<SocketAddrV4>> {
        self.add_real_node(name);
        self.nodes.servers.insert(name);
        self.host.prepare_server(name, needs).map_err(|error| self.end(error.into())).ok()
    }

    fn add(&mut self, name: NodeName, addresses: Option<AddressMap>) -> bool {
        let new = !self.nodes.all.contains_key(&name);
        if new {
            self.nodes.all.insert(name, Node::new(addresses));
        } else {
            self.come_up(name);
        }
        new
    }

    /// Makes a simulated node a server.
    pub fn listen(&mut self, node: NodeName, address: SocketAddrV4) {
        self.add_port(address, Port { node, backend: None });
    }

    /// Makes a real node a server: connections to `address` are relayed to `backend`, where its program listens.
    /// A second call moves the address, for new connections.
    pub fn relay(&mut self, node: NodeName, address: SocketAddrV4, backend: SocketAddrV4) {
        self.add_port(address, Port { node, backend: Some(backend) });
    }

    fn add_port(&mut self, address: SocketAddrV4, port: Port) {
        if self.nodes.ports.insert(address, port).is_some() {
            return self.update_refusals();
        }
        let real = self.nodes.all.iter().filter(|(_, node)| node.addresses.is_some());
        for viewer in real.map(|(name, _)| *name).collect::<Vec<_>>() {
            self.open_way(viewer, address);
        }
    }

    fn open_way(&mut self, viewer: NodeName, address: SocketAddrV4) {
        match (self.host.listen(viewer, address), self.nodes.all.get_mut(&viewer)) {
            (Ok(real), Some(Node { addresses: Some(addresses), .. })) => addresses.insert(address, real),
            (Ok(_), _) => {}
            (Err(error), _) => self.end(error.into()),
        }
        self.sockets.accepting.insert((viewer, address), true);
        self.update_refusals();
    }

    /// What `viewer` must be told to dial, to reach the world's `address`.
    pub fn address_for(&self, viewer: NodeName, address: SocketAddrV4) -> SocketAddrV4 {
        let addresses = self.nodes.all.get(&viewer).and_then(|node| node.addresses.as_ref());
        addresses.map_or(address, |addresses| addresses.to_real(address))
    }

    pub fn is_up(&self, name: NodeName) -> bool {
        self.nodes.all.get(&name).is_some_and(|node| node.up)
    }

    pub fn is_paused(&self, name: NodeName) -> bool {
        self.nodes.is_paused(name)
    }

    /// Takes the node down, with an orderly close of its connections. A real program is killed.
    pub fn stop(&mut self, name: NodeName) {
        let restarting = self.nodes.all.get(&name).is_some_and(|node| node.restarting);
        if self.go_down(name, false) && restarting && !self.faults.keep_down(name) {
            self.start_again(name);
        }
    }

    pub(super) fn ask_to_stop(&mut self, name: NodeName) -> bool {
        let Some(node) = self.nodes.all.get_mut(&name).filter(|node| node.up && !node.restarting) else { return false };
        node.restarting = true;
        self.set_paused(name, false);
        self.inbox.push_back(Input::Stopping(name));
        true
    }

    pub(super) fn crash(&mut self, name: NodeName) -> bool {
        let crashed = self.go_down(name, true);
        if crashed {
            self.inbox.push_back(Input::Crashed(name));
        }
        crashed
    }

    fn go_down(&mut self, name: NodeName, reset: bool) -> bool {
        let Some(node) = self.nodes.all.get_mut(&name).filter(|node| node.up) else { return false };
        (node.up, node.paused, node.restarting, node.life) = (false, false, false, node.life + 1);
        node.overdue.clear();
        if node.process.take().is_some() {
            self.host.act(Action::Kill { node: name });
        }
        self.inbox.retain(|input| match input {
            Input::Accepted(hop) | Input::Frame(hop, _) => hop.to != name,
            Input::Closed(hop, _) => hop.from != name,
            Input::Adapter(node, _) => *node != name,
            _ => true,
        });
        self.record(Event::Down(name));
        self.close_all_of(name, reset);
        self.update_refusals();
        true
    }

    pub(super) fn start_again(&mut self, name: NodeName) {
        if self.come_up(name) {
            self.inbox.push_back(Input::Started(name));
        }
    }

    fn come_up(&mut self, name: NodeName) -> bool {
        let Some(node) = self.nodes.all.get_mut(&name).filter(|node| !node.up) else { return false };
        (node.up, node.life) = (true, node.life + 1);
        self.record(Event::Up(name));
        self.update_refusals();
        true
    }

    /// Returns whether that changed anything.
    pub(super) fn set_paused(&mut self, name: NodeName, paused: bool) -> bool {
        let Some(node) = self.nodes.all.get_mut(&name).filter(|node| node.up && node.paused != paused) else {
            return false;
        };
        node.paused = paused;
        if node.process.is_some() {
            self.host.act(if paused { Action::Pause { node: name } } else { Action::Resume { node: name } });
        }
        for timer in std::mem::take(&mut node.overdue) {
            self.set_timer(name, Time::ZERO, timer);
        }
        self.release_held();
        true
    }
}
