//! Real Archives for a real reader. Each records what one simulated node journals, and shares that node's fate.

use bytes::Bytes;
use lockstride_engine::host::ServerNeeds;
use lockstride_engine::{Program, Programs};
use lockstride_models::NodeName;
use lockstride_models::journal_ordering::JO_1;

use super::methods::Record;
use super::{PATIENCE, ask};
use crate::Sim;

pub const OPEN: &str = "open";
pub const RECORD: &str = "record";

const PROGRAM: &str = "archive";

pub struct Sources(Program);

impl Sources {
    /// From the target itself or, with `--against`, from another.
    pub fn find(sim: &Sim, programs: &Programs) -> Option<Sources> {
        let partner = || sim.setting().partners.get(JO_1.role)?.get(PROGRAM);
        programs.get(PROGRAM).or_else(partner).cloned().map(Sources)
    }

    pub fn launch(&self, sim: &mut Sim, node: NodeName) {
        super::launch(sim, node, &self.0, true);
    }
}

/// It belongs to the harness, so the reader is not blamed for what it does.
pub fn add(sim: &mut Sim, node: NodeName) {
    sim.add_server(node, ServerNeeds::default());
}

pub fn open(sim: &mut Sim, node: NodeName) {
    ask(sim, node, OPEN);
}

pub fn record(sim: &mut Sim, node: NodeName, messages: &[Bytes]) {
    let messages = messages.iter().map(|message| format!("{message:02x}")).collect();
    sim.request(node, RECORD, &Record { messages }, PATIENCE);
}
