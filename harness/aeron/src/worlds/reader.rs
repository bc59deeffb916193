//! The world that judges readers: the simulated cluster writes, and a stand-in for the consumer takes what they forward.

use lockstride_engine::{Setting, Subject, World};
use lockstride_models::journal_ordering::codec::{self, Undecoded};
use lockstride_models::journal_ordering::history::{CONSUMER, NODES, Note, READER, ReaderChecker};
use lockstride_models::journal_ordering::{Identity, JournalEntry};
use lockstride_models::{Model, NodeName};
use schemars::JsonSchema;
use serde::Deserialize;

use crate::cluster::Cluster;
use crate::mutant::Planted;
use crate::op::Op;
use crate::protocol::{Frame, Journaling};
use crate::reader::{Reader, Sink};
use crate::real::source::Sources;
use crate::real::{RealReader, sole};
use crate::workload::Workload;
use crate::{Input, Sim};

/// For how many looks a reader is watched once it has forwarded all that it should.
const LAST_LOOKS: u32 = 4;

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
#[schemars(rename = "JournalReaderTopology")]
pub struct Topology {}

pub struct ReaderWorld {
    workload: Workload,
    cluster: Cluster,
    reader: Option<Player>,
    sink: Sink,
    goal: Goal,
    quiet_looks: u32,
}

enum Player {
    Simulated(Reader),
    Real(RealReader),
}

/// How far a reader can get, which only decides when the run ends.
#[derive(Default)]
struct Goal {
    /// How much of the journal has been looked at.
    messages: usize,
    last: Option<Identity>,
    trades: i64,
    is_final: bool,
}

impl Goal {
    fn extend(&mut self, message: &[u8]) {
        self.messages += 1;
        match codec::decode(message).map(|decoded| decoded.entry) {
            Ok(JournalEntry::Trade(trade)) if trade.trade_id != self.trades + 1 => self.is_final = true,
            Ok(entry) if !self.is_final => {
                self.trades += i64::from(matches!(entry, JournalEntry::Trade(_)));
                self.last = Some(entry.identity());
            }
            Err(Undecoded::Foreign(_)) => {}
            _ => self.is_final = true,
        }
    }
}

impl World for ReaderWorld {
    type Protocol = Journaling;
    type Topology = Topology;
    type Op = Op;

    fn nodes(_: &Topology) -> Vec<NodeName> {
        NODES.into_iter().chain([READER, CONSUMER]).collect()
    }

    fn check(_: &Topology, op: &Op) -> Result<(), String> {
        op.check(true)
    }

    fn model(_: &Topology, _: &Setting) -> Box<dyn Model<Frame, Note>> {
        Box::<ReaderChecker>::default()
    }

    fn new(sim: &mut Sim, _: Topology, subject: &Subject) -> Self {
        let (reader, sources) = match subject {
            Subject::Real(programs) => match (sole(programs, "reader"), Sources::find(sim, programs)) {
                (Some(program), Some(sources)) => (Some(Player::Real(RealReader::new(sim, program))), Some(sources)),
                (program, _) => {
                    sim.harness_fault(match program {
                        Some(_) => "a reader needs real Archives to replay: add `--against aeron`",
                        None => "a reader's target file needs `[program.reader]` or `[run]`",
                    });
                    (None, None)
                }
            },
            _ => (Some(Player::Simulated(Reader::start(sim, Planted::of(subject)))), None),
        };
        sim.add_node(CONSUMER);
        let (workload, cluster) = (Workload::new(sim), Cluster::new(sim, Planted::default(), sources));
        ReaderWorld { workload, cluster, reader, sink: Sink::default(), goal: Goal::default(), quiet_looks: 0 }
    }

    fn apply(&mut self, sim: &mut Sim, op: Op) {
        match self.workload.apply(sim, &mut self.cluster, op) {
            Some(Op::Plant { what }) => self.cluster.plant(sim, what),
            Some(Op::Disconnect { after_trades }) => self.sink.disconnect(sim, after_trades),
            Some(Op::SnapshotConsumer {}) => self.sink.take_snapshot(sim),
            _ => {}
        }
        if let Some(Player::Real(reader)) = &mut self.reader {
            reader.tell_of_break(sim, &self.sink);
        }
    }

    fn handle(&mut self, sim: &mut Sim, input: Input) {
        self.cluster.handle(sim, &input);
        let at_rest = self.workload.handle(sim, &mut self.cluster, &input);
        for message in &self.cluster.journal[self.goal.messages..] {
            self.goal.extend(message);
            sim.note(Note::Journaled(message.clone()));
        }
        match input {
            Input::Crashed(CONSUMER) => self.sink.go_down(sim),
            Input::Stopping(CONSUMER) => {
                self.sink.go_down(sim);
                sim.stop(CONSUMER);
            }
            Input::Heal => self.sink.mend(),
            _ => {}
        }
        match &mut self.reader {
            Some(Player::Simulated(reader)) => reader.handle(sim, &mut self.sink, &input),
            Some(Player::Real(reader)) => reader.handle(sim, &mut self.sink, &input),
            None => {}
        }
        if let Some(at_rest) = at_rest {
            let is_done = at_rest && self.goal.last.is_none_or(|last| self.sink.has(last));
            self.quiet_looks = if is_done { self.quiet_looks + 1 } else { 0 };
            if self.quiet_looks > LAST_LOOKS || self.workload.is_out_of_patience(sim) {
                sim.finish();
            }
        }
    }
}
