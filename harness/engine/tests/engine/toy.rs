//! A client `c1` that pings a server `s1` over one connection, and dials again when it has none.

use std::fmt;
use std::net::{Ipv4Addr, SocketAddrV4};

use bytes::{Bytes, BytesMut};
use lockstride_engine::scenario::Scenario;
use lockstride_engine::source::{Diagnostic, Source};
use lockstride_engine::*;
use lockstride_models::{ConnId, Entry, Ledger, Model, NodeName, Note, Rule, Time};
use serde::{Deserialize, Serialize};

lockstride_models::rules! { "toy"; TOY_1 = "TOY-1", Must, "client", "Nothing", "Never checked."; }

const CLIENT: NodeName = NodeName::fixed("c1");
const SERVER: NodeName = NodeName::fixed("s1");
const ADDRESS: SocketAddrV4 = SocketAddrV4::new(Ipv4Addr::LOCALHOST, 7);

#[derive(Clone, Copy, Hash, Serialize)]
pub enum Frame {
    Ping(i64),
    Pong(i64, i32),
}

impl fmt::Display for Frame {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Frame::Ping(id) => write!(f, "ping {id}"),
            Frame::Pong(id, code) => write!(f, "pong {id}, code {code}"),
        }
    }
}

#[derive(Hash, Serialize)]
pub struct Seen(NodeName, String);

impl fmt::Display for Seen {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(&self.1)
    }
}

impl Note for Seen {
    fn kind(&self) -> &'static str {
        "seen"
    }

    fn node(&self) -> NodeName {
        self.0
    }
}

pub struct Echo<const RELIABLE: bool>;

impl<const RELIABLE: bool> Protocol for Echo<RELIABLE> {
    type Frame = Frame;
    type Note = Seen;
    type Timer = ();
    type Codec = NoSockets;
    const REQUESTS: &[&str] = &["ping"];
    const NOTES: &[&str] = &["seen"];
    const RELIABLE: bool = RELIABLE;

    fn label(frame: &Frame) -> Label<'_> {
        let role = match *frame {
            Frame::Ping(id) => Role::Request(id),
            Frame::Pong(id, _) => Role::Answer(id),
        };
        Label { kind: "ping", subject: "", role }
    }

    fn error_answer(request: &Frame, code: i32) -> Option<Frame> {
        let Frame::Ping(id) = *request else { return None };
        Some(Frame::Pong(id, code))
    }
}

pub struct NoSockets;

impl Codec<Frame> for NoSockets {
    fn new(_: SocketAddrV4) -> Self {
        NoSockets
    }

    fn decode(&mut self, _: &mut BytesMut, _: &AddressMap) -> Result<Option<(Frame, Bytes)>, String> {
        unreachable!("every node is simulated")
    }

    fn encode(&mut self, _: &Frame, _: Option<&Bytes>, _: &AddressMap) -> Bytes {
        unreachable!("every node is simulated")
    }
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Topology {}

#[derive(Deserialize)]
#[serde(rename_all = "kebab-case", deny_unknown_fields)]
pub enum Op {
    Ping { count: u32 },
    Alarm { after: Time },
}

#[derive(Default)]
pub struct Toy<const RELIABLE: bool = true> {
    conn: Option<ConnId>,
    pings: i64,
}

struct Unjudged;

impl Model<Frame, Seen> for Unjudged {
    fn observe(&mut self, _: &Entry<Frame, Seen>, _: &mut Ledger) {}
}

impl<const RELIABLE: bool> World for Toy<RELIABLE> {
    type Protocol = Echo<RELIABLE>;
    type Topology = Topology;
    type Op = Op;

    fn nodes(_: &Topology) -> Vec<NodeName> {
        vec![CLIENT, SERVER]
    }

    fn model(_: &Topology, _: &Setting) -> Box<dyn Model<Frame, Seen>> {
        Box::new(Unjudged)
    }

    fn new(sim: &mut Sim<Self::Protocol>, _: Topology, _: &Subject) -> Self {
        [CLIENT, SERVER].into_iter().for_each(|node| sim.add_node(node));
        sim.listen(SERVER, ADDRESS);
        Toy::default()
    }

    fn apply(&mut self, sim: &mut Sim<Self::Protocol>, op: Op) {
        match op {
            Op::Alarm { after } => sim.set_timer(SERVER, after, ()),
            Op::Ping { count } => {
                let conn = *self.conn.get_or_insert_with(|| sim.connect(CLIENT, ADDRESS));
                for _ in 0..count {
                    self.pings += 1;
                    sim.send(CLIENT, conn, Frame::Ping(self.pings));
                }
            }
        }
    }

    fn handle(&mut self, sim: &mut Sim<Self::Protocol>, input: Input<Self::Protocol>) {
        match input {
            Input::Frame(hop, frame) => {
                sim.note(Seen(hop.to, frame.to_string()));
                if let Frame::Ping(id) = *frame {
                    sim.send(SERVER, hop.conn, Frame::Pong(id, 0));
                }
            }
            Input::Closed(hop, how) if hop.from == CLIENT => {
                self.conn = None;
                sim.note(Seen(CLIENT, format!("{how:?}")));
            }
            Input::Stopping(node) => sim.stop(node),
            Input::Heal => sim.set_timer(NodeName::HARNESS, Time::secs(10), ()),
            Input::Timer(NodeName::HARNESS, ()) => sim.finish(),
            Input::Timer(node, ()) => sim.note(Seen(node, "alarm".into())),
            _ => {}
        }
    }
}

impl<const RELIABLE: bool> Suite for Toy<RELIABLE> {
    fn name(&self) -> &'static str {
        "toy"
    }

    fn rules(&self) -> &'static [&'static Rule] {
        RULES
    }

    fn check(&self, case: &Case) -> Result<(), Mistake> {
        check::<Self>(case)
    }

    fn run(&self, case: &Case, subject: &Subject, setting: &Setting, host: &mut dyn Host) -> Outcome {
        simulate::<Self>(case, subject, setting, host)
    }
}

pub fn load(suite: &dyn Suite, text: &str) -> Result<Scenario, Diagnostic> {
    Scenario::load(Source::new("toy.toml", text), &[suite])
}

/// `steps` are inline tables.
pub fn play(suite: &dyn Suite, seed: u64, steps: &[&str]) -> Outcome {
    let text = format!("duration = \"60s\"\nstep = [{}]", steps.join(","));
    let case = load(suite, &text).unwrap().case(suite, seed, false).unwrap();
    let outcome = suite.run(&case, &Subject::Reference, &Setting::default(), &mut EventQueueHost);
    assert_eq!(outcome.ending, Ending::Finished);
    outcome
}
