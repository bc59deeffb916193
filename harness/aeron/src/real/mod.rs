//! Drives the programs of a real target.

mod cluster;
mod limits;
mod methods;
mod own_cluster;
mod reader;
pub mod source;

use lockstride_engine::rpc::Message;
use lockstride_engine::{Launch, Program, Programs};
use lockstride_models::journal_ordering::history::{LOAD, NODES};
use lockstride_models::{Misconduct, NodeName, Time};
use serde_json::json;

pub use self::cluster::RealCluster;
pub use self::limits::lacks;
pub use self::methods::adapter_protocol;
pub use self::own_cluster::OwnCluster;
pub use self::reader::RealReader;
use crate::protocol::{Timer, member};
use crate::{Input, Sim};

/// For an adapter to answer.
pub const PATIENCE: Time = Time::secs(30);

const JOURNAL_PORT: u16 = 9010;
/// Aeron takes the mark files of a dead process for live ones for 10 s, and does not start until then.
const SHORTEST_DOWNTIME: Time = Time::secs(11);

/// A target with a single program may give it as `[run]`.
pub fn sole<'a>(programs: &'a Programs, name: &str) -> Option<&'a Program> {
    programs.get(name).or(programs.get("main"))
}

fn host(node: NodeName) -> String {
    format!("127.0.1.{}", member(node).unwrap_or(NODES.len()) + 1)
}

/// Starts `program` with the world's own placeholders filled in.
fn launch(sim: &mut Sim, node: NodeName, program: &Program, adapter: bool) {
    let hosts = NODES.map(host);
    let values = [
        ("{node}", member(node).map(|member| member.to_string()).unwrap_or_default()),
        ("{host}", host(node)),
        ("{hosts}", hosts.join(",")),
        ("{archives}", hosts.map(|host| format!("{host}:{JOURNAL_PORT}")).join(",")),
    ];
    let mut program = program.clone();
    for text in program.args.iter_mut().chain(program.env.values_mut()) {
        *text = values.iter().fold(std::mem::take(text), |text, (name, value)| text.replace(name, value));
    }
    sim.launch(node, Launch { adapter, ..Launch::adapter(program) });
}

pub fn ask(sim: &mut Sim, node: NodeName, method: &'static str) {
    sim.request(node, method, &json!({}), PATIENCE);
}

/// Ends the run if the input is an error that an adapter gives for an answer.
pub fn refuse_errors(sim: &mut Sim, input: &Input) {
    if let Input::Adapter(node, Message::Answer { method, result: Err(error) }) = input {
        sim.blame(Misconduct::Crash, format!("{node} failed in `{method}`: {}", error.message));
    }
}

/// The processes of a cluster and its load, which it starts again after faults.
struct Processes {
    node: Program,
    load: Program,
    adapters: bool,
    /// When each member last went down.
    down_since: [Time; 3],
}

impl Processes {
    fn start(sim: &mut Sim, node: &Program, load: &Program, adapters: bool) -> Processes {
        let processes = Processes { node: node.clone(), load: load.clone(), adapters, down_since: [Time::ZERO; 3] };
        sim.hold_steps();
        sim.partition_datagrams();
        for name in NODES.into_iter().chain([LOAD]) {
            sim.add_real_node(name);
        }
        NODES.into_iter().for_each(|name| processes.launch(sim, name));
        processes
    }

    fn launch(&self, sim: &mut Sim, name: NodeName) {
        launch(sim, name, if name == LOAD { &self.load } else { &self.node }, self.adapters);
    }

    fn handle(&mut self, sim: &mut Sim, input: &Input) {
        match *input {
            Input::Crashed(name) | Input::Stopping(name) => {
                member(name).into_iter().for_each(|member| self.down_since[member] = sim.now());
                if sim.is_up(name) {
                    sim.terminate(name);
                }
            }
            Input::Started(name) => {
                let due = member(name).map_or(Time::ZERO, |member| self.down_since[member] + SHORTEST_DOWNTIME);
                sim.set_timer(name, due.max(sim.now()) - sim.now(), Timer::Launch(name));
            }
            Input::Timer(_, Timer::Launch(name)) => self.launch(sim, name),
            _ => {}
        }
    }
}
