//! A world with one simulated server, `s`, which echoes lines, and a script for each of the nodes `g1`, `g2` and so on.

use std::fmt;
use std::net::{Ipv4Addr, SocketAddrV4};

use bytes::{Bytes, BytesMut};
use lockstride_engine::{AddressMap, Codec, Input, Label, Launch, Program, Protocol, Role};
use lockstride_engine::{Setting, Sim, Subject, World, rpc};
use lockstride_models::{Entry, Ledger, Model, NodeName, Note, Time};
use serde::{Deserialize, Serialize};

const SERVER: NodeName = NodeName::fixed("s");
const ADDRESS: SocketAddrV4 = SocketAddrV4::new(Ipv4Addr::LOCALHOST, 7);

/// `say(x)` puts text in the history, and `done()` ends the run once every script has called it.
const PYTHON_PRELUDE: &str = r#"
import os, signal, socket, sys, time
def say(*words): print('{"jsonrpc":"2.0","method":"say","params":"%s"}' % " ".join(map(str, words)), flush=True)
def done(): say("done"); time.sleep(1000)
def dial(name="SERVER"):
    host, port = os.environ[name].split(":")
    stream = socket.socket()
    stream.connect((host, int(port)))
    return stream
"#;

pub fn python(script: &str) -> Vec<String> {
    ["python3", "-S", "-c", &format!("{PYTHON_PRELUDE}{script}")].map(String::from).into()
}

pub fn shell(script: &str) -> Vec<String> {
    ["sh", "-c", script].map(String::from).into()
}

pub fn program(command: &[String]) -> Program {
    let env = [("PATH", "/usr/local/bin:/usr/bin:/bin"), ("GUARD", "{guard}")];
    let env = env.map(|(name, value)| (name.into(), value.into())).into();
    Program { command: command[0].clone().into(), args: command[1..].into(), env, folder: None }
}

#[derive(Deserialize)]
pub struct Topology {
    scripts: Vec<Vec<String>>,
    #[serde(default)]
    datagrams: bool,
    /// The scripts get the server's address on stdin, so that all are the same program.
    #[serde(default)]
    alike: bool,
}

#[derive(Deserialize)]
pub enum Op {}

pub struct Toy {
    scripts: Vec<(NodeName, Vec<String>)>,
    running: usize,
    alike: bool,
}

impl Toy {
    fn launch(&self, sim: &mut Sim<Lines>, node: NodeName) {
        let Some((_, script)) = self.scripts.iter().find(|(name, _)| *name == node) else { return };
        let mut launch = Launch::adapter(program(script));
        let server = sim.address_for(node, ADDRESS).to_string();
        if self.alike {
            sim.launch(node, launch);
            return sim.notify(node, "go", &server);
        }
        launch.program.env.insert("SERVER".into(), server);
        launch.files.insert("settings".into(), "store={home}/store".into());
        sim.launch(node, launch);
    }
}

impl World for Toy {
    type Protocol = Lines;
    type Topology = Topology;
    type Op = Op;

    fn nodes(topology: &Topology) -> Vec<NodeName> {
        (1..=topology.scripts.len()).map(|number| format!("g{number}").parse().unwrap()).chain([SERVER]).collect()
    }

    fn model(_: &Topology, _: &Setting) -> Box<dyn Model<Line, Said>> {
        Box::new(Lines)
    }

    fn new(sim: &mut Sim<Lines>, topology: Topology, _: &Subject) -> Toy {
        sim.add_node(SERVER);
        sim.listen(SERVER, ADDRESS);
        if topology.datagrams {
            sim.partition_datagrams();
        }
        let scripts: Vec<_> = Toy::nodes(&topology).into_iter().zip(topology.scripts).collect();
        let toy = Toy { running: scripts.len(), scripts, alike: topology.alike };
        for (node, _) in &toy.scripts {
            sim.add_real_node(*node);
            toy.launch(sim, *node);
        }
        sim.set_timer(NodeName::HARNESS, Time::ZERO, ());
        toy
    }

    fn apply(&mut self, _: &mut Sim<Lines>, op: Op) {
        match op {}
    }

    fn handle(&mut self, sim: &mut Sim<Lines>, input: Input<Lines>) {
        match input {
            // Most of these ticks fall between the scripts' own timers, which the host may skip.
            Input::Timer(node, ()) => sim.set_timer(node, Time::millis(70), ()),
            Input::Frame(hop, line) => sim.send(SERVER, hop.conn, Line(line.0.clone())),
            Input::Adapter(node, rpc::Message::Call { params, .. }) => {
                sim.note(Said(node, params.as_str().unwrap().into()));
                self.running -= usize::from(params == "done");
                if self.running == 0 {
                    sim.finish();
                }
            }
            Input::Stopping(node) => sim.terminate(node),
            Input::Started(node) => self.launch(sim, node),
            Input::Heal => sim.harness_fault("the scripts are not done"),
            _ => {}
        }
    }
}

pub struct Lines;

#[derive(Hash, Serialize)]
pub struct Line(Bytes);

#[derive(Hash, Serialize)]
pub struct Said(NodeName, String);

impl Protocol for Lines {
    type Frame = Line;
    type Note = Said;
    type Timer = ();
    type Codec = Lines;

    const REQUESTS: &[&str] = &["line"];
    const NOTES: &[&str] = &["said"];

    fn label(_: &Line) -> Label<'_> {
        Label { kind: "line", subject: "", role: Role::OneWay }
    }

    fn error_answer(_: &Line, _: i32) -> Option<Line> {
        None
    }
}

impl Codec<Line> for Lines {
    fn new(_: SocketAddrV4) -> Lines {
        Lines
    }

    fn decode(&mut self, input: &mut BytesMut, _: &AddressMap) -> Result<Option<(Line, Bytes)>, String> {
        let bytes = input.ends_with(b"\n").then(|| input.split().freeze());
        Ok(bytes.map(|bytes| (Line(bytes.clone()), bytes)))
    }

    fn encode(&mut self, line: &Line, _: Option<&Bytes>, _: &AddressMap) -> Bytes {
        line.0.clone()
    }
}

impl Model<Line, Said> for Lines {
    fn observe(&mut self, _: &Entry<Line, Said>, _: &mut Ledger) {}
}

impl fmt::Display for Line {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "{} bytes", self.0.len())
    }
}

impl fmt::Display for Said {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "says {}", self.1)
    }
}

impl Note for Said {
    fn kind(&self) -> &'static str {
        "said"
    }

    fn node(&self) -> NodeName {
        self.0
    }
}
