//! Joins the workload, the target and its transport.

use lockstride_engine::{Input, Program, Setting, Subject, World};
use lockstride_models::notifier_routing::adapter::{Backend, Call, Command, Open, Report, Returned};
use lockstride_models::notifier_routing::{Checker, Note};
use lockstride_models::{Model, NodeName};
use lockstride_notifier::*;
use lockstride_servers::{Servers, Standby};

/// In an adapter's environment: the backends that it takes.
const BACKENDS: &str = "NOTIFIER_BACKENDS";

pub struct NotifierWorld {
    topology: Topology,
    backend: Backend,
    workload: Workload,
    /// An adapter starts once its servers are up.
    target: Option<Target>,
    transport: Transport,
}

enum Transport {
    Simulated(Bus),
    Real(Box<Servers>, Program),
    /// The case cannot be run.
    None,
}

fn adapter_of(subject: &Subject) -> Option<&Program> {
    if let Subject::Real(programs) = subject { programs.get("main") } else { None }
}

/// The backend on which `subject` runs a case. The error says why there is none.
fn backend_for(topology: &Topology, subject: &Subject) -> Result<Backend, String> {
    let Subject::Real(_) = subject else { return Ok(topology.backend.unwrap_or(Backend::Simulated)) };
    let listed = adapter_of(subject).and_then(|program| program.env.get(BACKENDS)).map_or("simulated", String::as_str);
    let read = |name: &str| serde_json::from_value(name.trim().into()).map_err(|error| format!("{BACKENDS}: {error}"));
    let backends: Vec<Backend> = listed.split(',').map(read).collect::<Result<_, _>>()?;
    let backend = topology.backend.unwrap_or(backends[0]);
    if backends.contains(&backend) { Ok(backend) } else { Err(format!("it does not run on the {backend} backend")) }
}

impl World for NotifierWorld {
    type Protocol = Notifications;
    type Topology = Topology;
    type Op = Op;

    fn nodes(topology: &Topology) -> Vec<NodeName> {
        // A scenario that leaves the backend open names the servers of each, and those that are absent are passed by.
        let backends: &[_] = match topology.backend {
            Some(Backend::Simulated) => &[Backend::Simulated],
            Some(_) => &[Backend::Redis, Backend::Postgresql, Backend::Nats],
            None => &[Backend::Simulated, Backend::Redis, Backend::Postgresql, Backend::Nats],
        };
        let widest = Topology { standby: Standby::Asynchronous, ..topology.clone() };
        topology.clients().into_iter().chain(backends.iter().flat_map(|backend| widest.servers(*backend))).collect()
    }

    fn check(topology: &Topology, op: &Op) -> Result<(), String> {
        op.check(topology)
    }

    fn model(topology: &Topology, setting: &Setting) -> Box<dyn Model<Frame, Note>> {
        Box::new(Checker::new(&topology.clients(), topology.queue, setting.real_time))
    }

    fn new(sim: &mut Sim, topology: Topology, subject: &Subject) -> NotifierWorld {
        let chosen = backend_for(&topology, subject);
        let backend = *chosen.as_ref().unwrap_or(&Backend::Simulated);
        let workload = Workload::new(backend, topology.clients());
        let mut world = NotifierWorld { topology, backend, workload, target: None, transport: Transport::None };
        match (chosen, adapter_of(subject)) {
            (Err(reason), _) => sim.unsupported(reason),
            (Ok(_), Some(program)) => world.prepare_adapter(sim, program),
            (Ok(_), None) => world.start_reference(sim, subject),
        }
        world.settle(sim);
        world
    }

    fn apply(&mut self, sim: &mut Sim, op: Op) {
        self.workload.apply(sim, op);
        self.settle(sim);
    }

    fn handle(&mut self, sim: &mut Sim, input: Input<Notifications>) {
        let input = match &mut self.transport {
            Transport::Real(servers, program) => match servers.handle(sim, input) {
                Some(lockstride_servers::Heard::Other(input)) => input,
                Some(lockstride_servers::Heard::Ready) => {
                    let open = open(&self.topology, self.backend, |node| servers.url(sim, node));
                    return self.target = Some(launch(sim, program, open));
                }
                _ => return,
            },
            _ => input,
        };
        guarded(sim, |sim| self.take(sim, input));
        self.settle(sim);
    }
}

/// A panic is the target's crash only if a user's router takes part.
fn guarded<T>(sim: &mut Sim, work: impl FnOnce(&mut Sim) -> T) -> Option<T> {
    if sim.own_code::<OwnRouter>().is_some() { sim.call_own_code(ADAPTER, work) } else { Some(work(sim)) }
}

fn open(topology: &Topology, backend: Backend, url: impl Fn(NodeName) -> String) -> Open {
    let nodes = topology.clients().into_iter().map(|node| (node, url(node))).collect();
    Open { backend, queue: topology.queue, nodes, plain_url: url(PLAIN) }
}

fn launch(sim: &mut Sim, program: &Program, open: Open) -> Target {
    sim.hold_steps();
    Target::launch(sim, program, open)
}

impl NotifierWorld {
    fn start_bus(&mut self, sim: &mut Sim, flaw: Option<Flaw>) {
        let (servers, nodes) = (self.topology.servers(self.backend), self.topology.clients());
        self.transport = Transport::Simulated(Bus::new(sim, self.backend, &servers, &nodes, flaw));
    }

    fn start_reference(&mut self, sim: &mut Sim, subject: &Subject) {
        let own = sim.own_code::<OwnRouter>();
        let flaw = match subject {
            Subject::Real(_) if own.is_none() => return sim.harness_fault("the target has no `[run]` program"),
            Subject::Mutant(name) => Flaw::named(name),
            _ => None,
        };
        self.start_bus(sim, flaw);
        sim.hold_steps();
        let reference = guarded(sim, |sim| Reference::new(sim, &self.topology, flaw, own));
        self.target = reference.map(|reference| Target::Reference(Box::new(reference)));
    }

    fn prepare_adapter(&mut self, sim: &mut Sim, program: &Program) {
        let Some(layout) = self.topology.layout(self.backend) else {
            self.start_bus(sim, None);
            sim.add_real_node(ADAPTER);
            return self.target = Some(launch(sim, program, open(&self.topology, self.backend, |_| String::new())));
        };
        if let Err(missing) = layout.product.find() {
            return sim.skip(missing.to_string());
        }
        self.transport = Transport::Real(Box::new(Servers::start(sim, layout)), program.clone());
        // Each node has addresses of its own, so that a fault can strike its connections alone.
        self.topology.clients().into_iter().chain([PLAIN, ADAPTER]).for_each(|node| sim.add_real_node(node));
    }

    fn take(&mut self, sim: &mut Sim, input: Input<Notifications>) {
        match (input, &mut self.target, &mut self.transport) {
            (Input::Heal, ..) => self.workload.heal(sim),
            (Input::Fault(fault), ..) if fault.node().is_some_and(|node| self.topology.clients().contains(&node)) => {
                sim.unsupported("the nodes share one process, so only a server can crash, restart or pause");
            }
            (Input::Fault(fault), ..) => self.workload.note_fault(sim.now(), &fault),
            (Input::Timer(_, Timer::Workload(chore)), ..) => self.workload.do_chore(sim, chore),
            (Input::Timer(_, Timer::Reference(alarm)), Some(Target::Reference(reference)), _) => {
                reference.ring(sim, alarm)
            }
            (Input::Adapter(_, message), Some(Target::Adapter(adapter)), _) => adapter.hear(sim, message),
            (Input::Malformed(node, problem), ..) => {
                sim.harness_fault(format!("cannot follow what {node} sends: {problem}"))
            }
            (input, Some(target), Transport::Simulated(bus)) => {
                for (node, payload) in bus.handle(sim, input) {
                    if node != PLAIN {
                        target.deliver(sim, node, payload);
                    } else if self.workload.is_overhearing() {
                        self.workload.hear(sim, node, Report::Overheard { payload }, None);
                    }
                }
            }
            _ => {}
        }
    }

    /// Passes orders and reports back and forth, until neither side has any.
    fn settle(&mut self, sim: &mut Sim) {
        guarded(sim, |sim| while self.pass_report(sim) || self.pass_orders(sim) {});
    }

    fn pass_report(&mut self, sim: &mut Sim) -> bool {
        match self.target.as_mut().and_then(Target::take_heard) {
            None => return false,
            Some(Heard::Ready(lacks)) => self.workload.begin(sim, lacks),
            Some(Heard::Report(node, report, ticket)) => {
                if let (Report::Sent { payload, .. }, Transport::Simulated(bus)) = (&report, &mut self.transport)
                    && !self.workload.cannot_send(node)
                {
                    bus.send(sim, node, payload.clone());
                }
                self.workload.hear(sim, node, report, ticket);
            }
        }
        true
    }

    fn pass_orders(&mut self, sim: &mut Sim) -> bool {
        let Some(target) = self.target.as_mut().filter(|_| !self.workload.orders.is_empty()) else { return false };
        for order in std::mem::take(&mut self.workload.orders) {
            match (order, &mut self.transport) {
                (Order::Call(Call { call, node: PLAIN, command }), Transport::Simulated(bus)) => {
                    if let Command::Publish { payload } = command {
                        bus.inject(sim, payload);
                    }
                    self.workload.hear(sim, PLAIN, Report::Returned(Returned { call, ..Returned::default() }), None);
                }
                (Order::Call(call), _) => target.call(sim, call),
                (Order::Reply(ticket, reply), _) => target.reply(sim, ticket, reply),
            }
        }
        true
    }
}
