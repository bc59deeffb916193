//! The server, the workload, and the client under test.

use std::collections::BTreeSet;
use std::net::{Ipv4Addr, SocketAddrV4};

use lockstride::engine::rpc::Message;
use lockstride::engine::{Input, Launch, Setting, Sim, Subject, World};
use lockstride::models::{Misconduct, Model, NodeName, Time};
use serde::Deserialize;

use crate::model::Checker;
use crate::protocol::{CLIENT, Call, Frame, SERVER, Timer, Wire};
use crate::reference::{Bug, Reference};

pub const ADDRESS: SocketAddrV4 = SocketAddrV4::new(Ipv4Addr::LOCALHOST, 7000);
const TIME_TO_FINISH: Time = Time::secs(2);

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Topology {}

#[derive(Deserialize)]
#[serde(rename_all = "kebab-case", deny_unknown_fields)]
pub enum Op {
    Add {},
}

#[derive(Default)]
pub struct Counter {
    /// On the server's disk, so a crash loses none.
    keys: BTreeSet<i64>,
    /// Calls that have not returned. The client makes one at a time.
    waiting: u32,
    /// None if the client is real.
    reference: Option<Reference>,
}

impl World for Counter {
    type Protocol = Wire;
    type Topology = Topology;
    type Op = Op;

    fn nodes(_: &Topology) -> Vec<NodeName> {
        vec![CLIENT, SERVER]
    }

    fn model(_: &Topology, _: &Setting) -> Box<dyn Model<Frame, Call>> {
        Box::new(Checker::default())
    }

    fn new(sim: &mut Sim<Wire>, _: Topology, subject: &Subject) -> Counter {
        sim.add_node(SERVER);
        sim.listen(SERVER, ADDRESS);
        let reference = match subject {
            Subject::Reference => Some(Reference::new(sim, None)),
            Subject::Mutant(name) => Some(Reference::new(sim, Bug::named(name))),
            Subject::Real(programs) => {
                sim.add_real_node(CLIENT);
                match programs.get("main") {
                    Some(adapter) => sim.launch(CLIENT, Launch::adapter(adapter.clone())),
                    None => sim.unsupported("an adapter"),
                }
                None
            }
        };
        Counter { reference, ..Counter::default() }
    }

    fn apply(&mut self, sim: &mut Sim<Wire>, Op::Add {}: Op) {
        self.waiting += 1;
        if self.waiting == 1 {
            self.begin_call(sim);
        }
    }

    fn handle(&mut self, sim: &mut Sim<Wire>, input: Input<Wire>) {
        match input {
            Input::Frame(hop, frame) if hop.to == SERVER => {
                let Frame::Add { key } = *frame else { return };
                self.keys.insert(key);
                sim.send(SERVER, hop.conn, Frame::Done { key, total: self.keys.len() });
            }
            Input::Adapter(_, Message::Answer { result: Ok(_), .. }) => self.end_call(sim),
            Input::Adapter(_, other) => sim.blame(Misconduct::Junk, format!("{CLIENT} sent {other:?}")),
            Input::Malformed(_, problem) => sim.blame(Misconduct::Malformed, problem),
            Input::Crashed(CLIENT) | Input::Stopping(CLIENT) => sim.unsupported("a client that keeps its key on disk"),
            Input::Stopping(node) => sim.stop(node),
            Input::Heal => sim.set_timer(NodeName::HARNESS, TIME_TO_FINISH, Timer::End),
            Input::Timer(_, Timer::End) => sim.finish(),
            input => {
                if self.reference.as_mut().is_some_and(|reference| reference.handle(sim, input)) {
                    self.end_call(sim);
                }
            }
        }
    }
}

impl Counter {
    fn begin_call(&mut self, sim: &mut Sim<Wire>) {
        sim.note(Call::Begins);
        match &mut self.reference {
            Some(reference) => reference.add(sim),
            None => sim.request(CLIENT, "add", &sim.address_for(CLIENT, ADDRESS), Time::secs(60)),
        }
    }

    fn end_call(&mut self, sim: &mut Sim<Wire>) {
        sim.note(Call::Returns);
        self.waiting -= 1;
        if self.waiting > 0 {
            self.begin_call(sim);
        }
    }
}
