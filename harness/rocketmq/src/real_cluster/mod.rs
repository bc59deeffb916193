//! The real name server and brokers, as a component that a world can have in place of the simulated cluster.

mod operator;
mod settings;
mod start_up;
mod workload;

use std::net::{Ipv4Addr, SocketAddrV4};
use std::sync::Arc;

use lockstride_engine::{Launch, Programs};
use lockstride_models::rocketmq::{NAME_SERVER, Queue, address_of};
use lockstride_models::{Misconduct, NodeName, Time};

use self::operator::{Heard, Operator};
pub use self::settings::SMALL_STORE;
use self::start_up::{Next, StartUp};
use self::workload::Workload;
use crate::cluster::{Draft, Topology};
use crate::{Input, Sim, Timer};

/// Where the world finds the controller, which runs inside the name server.
pub const CONTROLLER: SocketAddrV4 = SocketAddrV4::new(Ipv4Addr::LOCALHOST, 9878);

/// The servers listen here but announce the world's addresses, where nothing listens. So whoever reaches them has been
/// given a way by the engine, and is subject to its faults.
const BACKEND: Ipv4Addr = Ipv4Addr::new(127, 0, 0, 2);

/// A world makes one in its `new`, and offers it every input first, as it would a [`crate::Cluster`].
///
/// The case's steps wait until every broker is in the route, with the topology's topics, and every slave follows its
/// master. Then the world gets [`Timer::Ready`]. After a crash or a restart, a server resets connections until it has
/// started again.
pub struct RealCluster {
    topology: Topology,
    programs: Arc<Programs>,
    operator: Operator,
    start_up: Option<StartUp>,
    workload: Workload,
}

impl RealCluster {
    /// `programs` are those of the target `rocketmq-broker`. Ends the run if the host or the servers cannot do it.
    pub fn new(sim: &mut Sim, topology: Topology, programs: Arc<Programs>) -> RealCluster {
        let start_up = Some(StartUp::new(&topology));
        let (operator, workload) = Default::default();
        let mut cluster = RealCluster { topology, programs, operator, start_up, workload };
        if !sim.has_private_network() {
            sim.unsupported(
                "a real broker opens a port on every interface, so it runs only in a network namespace of its own, \
                 which needs the full sandbox (see `lockstride doctor`)",
            );
        } else if let Err(lack) = settings::check(&cluster.topology, &cluster.programs) {
            sim.unsupported(lack);
        } else {
            sim.hold_steps();
            for (node, address) in ports(&cluster.topology) {
                sim.add_real_node(node);
                sim.relay(node, address, SocketAddrV4::new(BACKEND, address.port()));
            }
            cluster.work(sim);
        }
        cluster
    }

    /// Gives the input back if it concerns anyone besides the servers.
    pub fn handle(&mut self, sim: &mut Sim, input: Input) -> Option<Input> {
        let has = |node| self.topology.nodes().any(|server| server == node);
        match input {
            Input::Crashed(node) if has(node) => {}
            Input::Stopping(node) if has(node) => sim.terminate(node),
            Input::Started(node) if has(node) => self.launch(sim, node),
            Input::Malformed(node, problem) if has(node) => {
                sim.blame(Misconduct::Malformed, format!("{node}: {problem}"))
            }
            Input::Promote { .. } => {
                sim.unsupported("only its controller promotes a real slave: crash or pause the master instead")
            }
            Input::StaleRoute(_) => sim.unsupported("a real name server cannot be made to keep a stale route"),
            input => match self.operator.handle(sim, input) {
                Heard::Other(input) => return Some(input),
                Heard::Nothing => {}
                Heard::Rested => self.work(sim),
                Heard::Answer(answer) => {
                    let went_on = match &mut self.start_up {
                        Some(start_up) => start_up.hear(answer.as_ref()),
                        None => self.workload.hear(answer.as_ref()),
                    };
                    if went_on { self.work(sim) } else { self.operator.rest(sim) }
                }
            },
        }
        None
    }

    fn work(&mut self, sim: &mut Sim) {
        if let Some(start_up) = &mut self.start_up {
            match start_up.next(sim) {
                Some(Next::Launch(node)) => {
                    self.launch(sim, node);
                    self.work(sim);
                }
                Some(Next::Ask(address, request)) => self.operator.ask(sim, address, request),
                None => {
                    self.start_up = None;
                    sim.set_timer(NodeName::HARNESS, Time::ZERO, Timer::Ready);
                    sim.release_steps();
                }
            }
        } else if let Some((address, request)) = self.operator.is_free().then(|| self.workload.next(sim)).flatten() {
            self.operator.ask(sim, address, request);
        }
    }

    fn launch(&self, sim: &mut Sim, node: NodeName) {
        let program = self.programs.get(settings::program_name(node)).cloned().unwrap_or_default();
        let files = settings::files(sim, &self.topology, node, self.start_up.is_some());
        sim.launch(node, Launch { program, files, adapter: false });
    }

    pub fn topology(&self) -> &Topology {
        &self.topology
    }

    /// The queues of one of the topology's topics, sorted.
    pub fn queues(&self, topic: &str) -> Vec<Queue> {
        workload::queues(&self.topology, topic)
    }

    /// Sends a message to the queue's master, after those given before, and again until it is stored.
    pub fn store(&mut self, sim: &mut Sim, queue: &Queue, draft: Draft) {
        self.workload.publish(queue.clone(), draft);
        self.work(sim);
    }

    /// From now on, keeps asking the masters what the group has left to consume of the topic and of its retry topic.
    pub fn watch_consumption(&mut self, sim: &mut Sim, group: &str, topic: &str) {
        self.workload.watch(&self.topology, group, topic);
        self.work(sim);
    }

    /// Whether, when last asked, all was stored, no message was delayed, and the group's offsets were at the ends.
    pub fn is_all_consumed(&self) -> bool {
        self.workload.is_all_consumed()
    }
}

/// Every address of the world at which a server listens.
fn ports(topology: &Topology) -> impl Iterator<Item = (NodeName, SocketAddrV4)> + use<> {
    let replication = topology.broker_nodes().filter_map(|node| {
        let address = address_of(node)?;
        Some((node, SocketAddrV4::new(*address.ip(), address.port() + 1)))
    });
    let controller = topology.replication.has_controller().then_some((NAME_SERVER, CONTROLLER));
    topology.nodes().filter_map(|node| Some((node, address_of(node)?))).chain(replication).chain(controller)
}
