//! Runs an `async` script as the only client of a cluster, simulated or real.

use std::cell::RefCell;
use std::collections::{BTreeMap, VecDeque};
use std::future::poll_fn;
use std::net::SocketAddrV4;
use std::pin::Pin;
use std::rc::Rc;
use std::task::{Context, Poll, Waker};

use bytes::BytesMut;
use lockstride_engine::{AddressMap, Case, Codec as _, Ending, EventQueueHost, Setting, Subject, World, simulate};
use lockstride_hosts::{Hosts, RunSettings};
use lockstride_models::rocketmq::{Answer, Fact, Frame, Note, Request, address_of};
use lockstride_models::{ConnId, Entry, Event, Fault, Ledger, Model, NodeName, Time};
use lockstride_rocketmq::cluster::Topology;
use lockstride_rocketmq::wire::{Codec, HeaderType};
use lockstride_rocketmq::{Cluster, Input, RealCluster, RocketMq, Sim, Timer};
use lockstride_targets::Target;
use serde_json::Value;

const CLIENT: NodeName = NodeName::fixed("c1");
/// Longer than anything takes that a script waits for.
const PATIENCE: Time = Time::secs(600);

type Script = Pin<Box<dyn Future<Output = ()>>>;
type Job = Box<dyn FnOnce(&mut Servers, &mut Sim)>;

enum Servers {
    Simulated(Box<Cluster>),
    Real(Box<RealCluster>),
}

/// Both ends of a socket, so that every frame crosses the codec on its way.
struct Connection {
    ours: Codec,
    theirs: Codec,
    received: VecDeque<Frame>,
    closed: bool,
}

#[derive(Default)]
struct Shared {
    now: Time,
    job: Option<Job>,
    connections: BTreeMap<ConnId, Connection>,
    requests: i32,
    facts: Vec<Fact>,
    events: usize,
}

#[derive(Clone, Default)]
pub struct Bench(Rc<RefCell<Shared>>);

thread_local! {
    /// The engine makes the world itself, so this is how the world gets its script.
    static NEXT: RefCell<Option<(Bench, Script)>> = const { RefCell::new(None) };
}

/// Sends a frame through one codec's writer and another's reader.
pub fn cross(frame: &Frame, from: &mut Codec, to: &mut Codec) -> Frame {
    let addresses = AddressMap::default();
    let mut bytes = BytesMut::from(from.encode(frame, None, &addresses));
    let (frame, _) = to.decode(&mut bytes, &addresses).unwrap().unwrap();
    assert!(bytes.is_empty());
    frame
}

pub fn address(node: &str) -> SocketAddrV4 {
    address_of(NodeName::fixed(node)).unwrap()
}

impl Bench {
    pub fn run(topology: Value, script: impl AsyncFnOnce(&Bench) + 'static) {
        let case = Bench::prepare(topology, script);
        let outcome = simulate::<Scripted>(&case, &Subject::Reference, &Setting::default(), &mut EventQueueHost);
        assert_eq!(outcome.ending, Ending::Finished);
    }

    /// On the target `rocketmq-broker`, in real time.
    pub fn run_real(topology: Value, script: impl AsyncFnOnce(&Bench) + 'static) {
        let programs = Target::resolve("rocketmq-broker@5.5.1", &[]).unwrap().build().unwrap();
        let (case, mut hosts) = (Bench::prepare(topology, script), Hosts::new(0));
        let mut host = hosts.host(RunSettings::new(&case, true)).unwrap();
        let setting = Setting { real_time: true, ..Setting::default() };
        let outcome = simulate::<Scripted>(&case, &Subject::Real(programs.into()), &setting, &mut *host);
        assert_eq!(outcome.ending, Ending::Finished);
    }

    fn prepare(topology: Value, script: impl AsyncFnOnce(&Bench) + 'static) -> Case {
        let bench = Bench::default();
        NEXT.set(Some((bench.clone(), Box::pin(async move { script(&bench).await }))));
        let case = serde_json::json!({
            "suite": "", "scenario": "", "role": "", "seed": 1, "duration": "1day", "topology": topology, "steps": [],
        });
        serde_json::from_value(case).unwrap()
    }

    pub fn now(&self) -> Time {
        self.0.borrow().now
    }

    pub fn events(&self) -> usize {
        self.0.borrow().events
    }

    /// The facts since the last call.
    pub fn facts(&self) -> Vec<Fact> {
        std::mem::take(&mut self.0.borrow_mut().facts)
    }

    pub async fn with<R: 'static>(&self, job: impl FnOnce(&mut Cluster, &mut Sim) -> R + 'static) -> R {
        self.act(|servers, sim| match servers {
            Servers::Simulated(cluster) => job(cluster, sim),
            Servers::Real(_) => panic!("only the simulated cluster can be reached directly"),
        })
        .await
    }

    async fn act<R: 'static>(&self, job: impl FnOnce(&mut Servers, &mut Sim) -> R + 'static) -> R {
        let result = Rc::new(RefCell::new(None));
        let slot = result.clone();
        self.0.borrow_mut().job = Some(Box::new(move |servers, sim| *slot.borrow_mut() = Some(job(servers, sim))));
        self.until(|_| result.take()).await
    }

    async fn until<R>(&self, mut ready: impl FnMut(&mut Shared) -> Option<R>) -> R {
        poll_fn(|_| ready(&mut self.0.borrow_mut()).map_or(Poll::Pending, Poll::Ready)).await
    }

    pub async fn sleep(&self, length: Time) {
        let end = self.now() + length;
        self.act(move |_, sim| sim.set_timer(CLIENT, length, Timer::Ready)).await;
        self.until(|shared| (shared.now >= end).then_some(())).await;
    }

    /// Returns once the cluster has felt it.
    pub async fn inject(&self, fault: Fault, length: Option<Time>) {
        self.act(move |_, sim| sim.inject(fault, length)).await;
        self.sleep(Time::millis(10)).await;
    }

    pub async fn dial(&self, node: &str) -> ConnId {
        let server = address(node);
        let conn = self.act(move |_, sim| sim.connect(CLIENT, server)).await;
        let (ours, theirs) = (Codec::new(server), Codec::new(server));
        let connection = Connection { ours, theirs, received: VecDeque::new(), closed: false };
        self.0.borrow_mut().connections.insert(conn, connection);
        conn
    }

    pub async fn close(&self, conn: ConnId) {
        self.act(move |_, sim| sim.close(CLIENT, conn)).await;
    }

    pub fn is_closed(&self, conn: ConnId) -> bool {
        self.0.borrow().connections[&conn].closed
    }

    pub async fn write(&self, conn: ConnId, frame: &Frame, header_type: HeaderType) {
        let frame = {
            let mut shared = self.0.borrow_mut();
            let Connection { ours, theirs, .. } = shared.connections.get_mut(&conn).unwrap();
            (ours.header_type, theirs.header_type) = (header_type, header_type);
            cross(frame, ours, theirs)
        };
        self.act(move |_, sim| sim.send(CLIENT, conn, frame)).await;
    }

    /// The first frame received that is `wanted`.
    pub async fn read(&self, conn: ConnId, wanted: impl Fn(&Frame) -> bool) -> Frame {
        let deadline = self.now() + PATIENCE;
        self.until(|shared| {
            let Connection { received, closed, .. } = shared.connections.get_mut(&conn).unwrap();
            let frame = received.iter().position(&wanted).and_then(|place| received.remove(place));
            assert!(frame.is_some() || !*closed && shared.now < deadline, "the frame never came");
            frame
        })
        .await
    }

    /// Takes all that has been received and not read.
    pub fn unread(&self, conn: ConnId) -> Vec<Frame> {
        self.0.borrow_mut().connections.get_mut(&conn).unwrap().received.drain(..).collect()
    }

    pub async fn begin(&self, conn: ConnId, request: Request) -> i32 {
        self.0.borrow_mut().requests += 1;
        let id = self.0.borrow().requests;
        self.write(conn, &Frame::request(id, request), HeaderType::Json).await;
        id
    }

    pub async fn answer(&self, conn: ConnId, request: i32) -> Answer {
        match self.read(conn, |frame| matches!(frame, Frame::Answer { id, .. } if *id == request)).await {
            Frame::Answer { answer, .. } => answer,
            _ => unreachable!(),
        }
    }

    pub async fn call(&self, conn: ConnId, request: Request) -> Answer {
        let id = self.begin(conn, request).await;
        self.answer(conn, id).await
    }

    /// One request, on a connection of its own.
    pub async fn ask(&self, node: &str, request: Request) -> Answer {
        let conn = self.dial(node).await;
        let answer = self.call(conn, request).await;
        self.close(conn).await;
        answer
    }
}

impl Model<Frame, Note> for Bench {
    fn observe(&mut self, entry: &Entry<Frame, Note>, _: &mut Ledger) {
        let mut shared = self.0.borrow_mut();
        shared.events += 1;
        if let Event::Note(Note::Fact(fact)) = &entry.event {
            shared.facts.push(fact.clone());
        }
    }
}

struct Scripted {
    servers: Servers,
    bench: Bench,
    script: Script,
}

#[derive(serde::Deserialize)]
enum NoOp {}

impl World for Scripted {
    type Protocol = RocketMq;
    type Topology = Topology;
    type Op = NoOp;

    fn nodes(topology: &Topology) -> Vec<NodeName> {
        topology.nodes().collect()
    }

    fn model(_: &Topology, _: &Setting) -> Box<dyn Model<Frame, Note>> {
        Box::new(NEXT.with_borrow(|next| next.as_ref().unwrap().0.clone()))
    }

    fn new(sim: &mut Sim, topology: Topology, subject: &Subject) -> Scripted {
        let (bench, script) = NEXT.take().unwrap();
        sim.add_node(CLIENT);
        let servers = match subject {
            Subject::Real(programs) => Servers::Real(Box::new(RealCluster::new(sim, topology, programs.clone()))),
            _ => {
                sim.set_timer(CLIENT, Time::ZERO, Timer::Ready);
                Servers::Simulated(Box::new(Cluster::new(sim, topology, None)))
            }
        };
        Scripted { servers, bench, script }
    }

    fn apply(&mut self, _: &mut Sim, op: NoOp) {
        match op {}
    }

    fn handle(&mut self, sim: &mut Sim, input: Input) {
        let input = match &mut self.servers {
            Servers::Simulated(cluster) => cluster.handle(sim, input),
            Servers::Real(cluster) => cluster.handle(sim, input),
        };
        let Some(input) = input else { return };
        let mut shared = self.bench.0.borrow_mut();
        shared.now = sim.now();
        match input {
            Input::Frame(hop, frame) => {
                let Connection { ours, theirs, received, .. } = shared.connections.get_mut(&hop.conn).unwrap();
                received.push_back(cross(&frame, theirs, ours));
            }
            Input::Closed(hop, _) => shared.connections.get_mut(&hop.conn).unwrap().closed = true,
            _ => {}
        }
        drop(shared);
        while self.script.as_mut().poll(&mut Context::from_waker(Waker::noop())).is_pending() {
            let Some(job) = self.bench.0.borrow_mut().job.take() else { return };
            job(&mut self.servers, sim);
        }
        sim.finish();
    }
}
