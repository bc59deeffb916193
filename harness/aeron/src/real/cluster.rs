//! A real Aeron Cluster around Lockstride's engine, whose adapters tell what each node is handed.

use lockstride_engine::Programs;
use lockstride_engine::rpc::Message;
use lockstride_models::journal_ordering::history::{Applied, Command, LOAD, NODES, Note};
use lockstride_models::{NodeName, Time};
use serde_json::Value;

use super::methods::{Acknowledged, Snapshotted};
use super::{PATIENCE, Processes, ask, refuse_errors};
use crate::protocol::{Timer, member};
use crate::workload::Nodes;
use crate::{Input, Sim};

pub const NODE: &str = "node-adapter";
const LOAD_PROGRAM: &str = "load-adapter";
const LONGEST_START: Time = Time::secs(60);

pub struct RealCluster {
    processes: Processes,
    has_begun: bool,
    leader: usize,
    applied: [i64; 3],
    stalled: [bool; 3],
}

impl RealCluster {
    pub fn new(sim: &mut Sim, programs: &Programs) -> Option<RealCluster> {
        let processes = Processes::start(sim, programs.get(NODE)?, programs.get(LOAD_PROGRAM)?, true);
        processes.launch(sim, LOAD);
        sim.set_timer(NodeName::HARNESS, LONGEST_START, Timer::WarmedUp);
        Some(RealCluster { processes, has_begun: false, leader: 0, applied: [0; 3], stalled: [false; 3] })
    }

    pub fn handle(&mut self, sim: &mut Sim, input: &Input) {
        self.processes.handle(sim, input);
        refuse_errors(sim, input);
        match input {
            Input::Timer(_, Timer::WarmedUp) if !self.has_begun => {
                sim.failed_to_start(NODES[0], &format!("the load found no cluster in {LONGEST_START}"))
            }
            Input::Started(node) => member(*node).into_iter().for_each(|member| {
                (self.applied[member], self.stalled[member]) = (0, false);
            }),
            Input::Adapter(node, Message::Call { method, params, .. }) => {
                if let Some(note) = self.hear(sim, *node, method, params) {
                    sim.note(note);
                }
            }
            Input::Adapter(node, Message::Answer { method, .. }) => match *method {
                "stall" | "resume" => sim.note(Note::Stalled(*node, *method == "stall")),
                "open" => sim.note(Note::Reconnected(*node)),
                _ => {}
            },
            _ => {}
        }
    }

    fn hear(&mut self, sim: &mut Sim, node: NodeName, method: &str, params: &Value) -> Option<Note> {
        match (member(node), method) {
            (Some(_), "ready") => return Some(Note::Ready(node)),
            (Some(member), "leads") => {
                self.leader = member;
                return Some(Note::Leads(node));
            }
            (Some(member), "applied") => {
                let applied: Applied = sim.read_params(node, method, params)?;
                self.applied[member] = applied.command.id;
                return Some(Note::Applied(node, applied));
            }
            (Some(_), "snapshotted") => {
                return sim
                    .read_params(node, method, params)
                    .map(|Snapshotted { position }| Note::Snapshotted(node, position));
            }
            (Some(_), _) => sim.refuse_method(node, method, &["ready", "leads", "applied", "snapshotted"]),
            (None, "acknowledged") => {
                return sim.read_params(node, method, params).map(|Acknowledged { id }| Note::Acknowledged(id));
            }
            (None, "ready") if self.has_begun => {}
            (None, "ready") => {
                self.has_begun = true;
                sim.release_steps();
            }
            (None, _) => sim.refuse_method(node, method, &["ready", "acknowledged"]),
        }
        None
    }
}

impl Nodes for RealCluster {
    fn submit(&mut self, sim: &mut Sim, command: Command) {
        sim.request(LOAD, "submit", &command, PATIENCE);
    }

    fn leader(&self) -> usize {
        self.leader
    }

    fn applied(&self) -> [i64; 3] {
        self.applied
    }

    fn snapshot(&mut self, sim: &mut Sim) {
        ask(sim, NODES[self.leader], "snapshot");
    }

    fn stall(&mut self, sim: &mut Sim, member: usize, stalled: bool) {
        if std::mem::replace(&mut self.stalled[member], stalled) != stalled {
            ask(sim, NODES[member], if stalled { "stall" } else { "resume" });
        }
    }

    fn reconnect(&mut self, sim: &mut Sim, member: usize) {
        // A stalled Archive could not begin the new recording.
        self.stall(sim, member, false);
        ask(sim, NODES[member], "open");
    }
}
