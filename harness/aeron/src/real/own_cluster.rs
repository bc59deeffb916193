//! A team's own nodes and load. They speak no protocol, so only their archives show how far they have got.

use lockstride_engine::Programs;
use lockstride_models::journal_ordering::history::{LOAD, Note};
use lockstride_models::{NodeName, Time};

use super::Processes;
use crate::protocol::Timer;
use crate::workload::PATIENCE;
use crate::worlds::archives::Archives;
use crate::{Input, Sim};

/// For the nodes to elect a leader.
const LOAD_STARTS: Time = Time::secs(8);
const STEPS_BEGIN: Time = Time::secs(12);
const LOOK_PERIOD: Time = Time::secs(2);

pub struct OwnCluster {
    processes: Processes,
    /// When the faults ended, and the highest `egressSeq` by then.
    healed: (Time, i64),
    last_seen: Vec<i64>,
}

impl OwnCluster {
    pub fn new(sim: &mut Sim, programs: &Programs) -> Option<OwnCluster> {
        let processes = Processes::start(sim, programs.get("node")?, programs.get("load")?, false);
        sim.note(Note::OwnEngine);
        sim.set_timer(LOAD, LOAD_STARTS, Timer::Launch(LOAD));
        sim.set_timer(NodeName::HARNESS, STEPS_BEGIN, Timer::WarmedUp);
        Some(OwnCluster { processes, healed: (Time::ZERO, 0), last_seen: vec![] })
    }

    pub fn handle(&mut self, sim: &mut Sim, input: &Input) {
        self.processes.handle(sim, input);
        match input {
            Input::Timer(_, Timer::WarmedUp) => sim.release_steps(),
            Input::Heal | Input::Timer(_, Timer::Settle) => {
                let Some(archives) = Archives::collect(sim) else { return };
                let ends = archives.ends();
                if let Input::Heal = input {
                    self.healed = (sim.now(), ends.iter().copied().max().unwrap_or_default());
                }
                sim.set_timer(NodeName::HARNESS, LOOK_PERIOD, Timer::Settle);
                self.look(sim, archives, ends);
            }
            _ => {}
        }
    }

    /// The load goes on until every node has journaled something new. Then the nodes must come to the same end.
    fn look(&mut self, sim: &mut Sim, archives: Archives, ends: Vec<i64>) {
        let (since, end_at_heal) = self.healed;
        let grown = ends.iter().filter(|end| **end > end_at_heal).count();
        let is_late = sim.now() - since >= PATIENCE;
        let is_still = std::mem::replace(&mut self.last_seen, ends.clone()) == ends;
        if sim.is_up(LOAD) {
            if grown == ends.len() || is_late {
                sim.stop(LOAD);
                self.last_seen.clear();
            }
        } else if grown == 0 {
            sim.harness_fault(format!(
                "no node journaled an entry of schema 3 in the {PATIENCE} after the faults, so their agreeing would \
                 prove nothing. The cluster is stuck, or the load has stopped sending"
            ));
        } else if is_still && (is_late || ends.iter().all(|end| *end == ends[0]))
            || sim.now() - since > PATIENCE + PATIENCE
        {
            archives.judge(sim);
        }
    }
}
