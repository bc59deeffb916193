//! One simulated node: its service takes the committed log through the engine and into the ring.

use bytes::Bytes;
use lockstride_models::NodeName;
use lockstride_models::journal_ordering::history::{Applied, Command, NODES, Note};

use super::consensus::{Consensus, Item, LogEntry};
use super::engine::Engine;
use super::scribe::Scribe;
use super::writer::Writer;
use crate::Sim;
use crate::habits::WriterHabits;
use crate::mutant::{Planted, Switch::*};

pub struct Node {
    name: NodeName,
    planted: Planted,
    habits: WriterHabits,
    pub consensus: Consensus,
    pub writer: Writer,
    service: Service,
    /// On disk.
    snapshot: Service,
    /// The length of the log at the last start.
    replay_end: usize,
    pub last_command: i64,
}

#[derive(Clone)]
struct Service {
    /// How much of the log it has been through.
    applied: usize,
    engine: Engine,
    scribe: Scribe,
    /// How much of the journal that has given.
    messages: usize,
}

impl Node {
    pub fn new(sim: &Sim, member: usize, planted: Planted, mirrored: bool) -> Node {
        let (name, habits) = (NODES[member], WriterHabits::of(sim));
        let service = Service {
            applied: 0,
            engine: Engine::new(planted, habits),
            scribe: Scribe::new(planted, habits.layout),
            messages: 0,
        };
        let (consensus, writer) =
            (Consensus::new(sim, member, habits.heartbeat), Writer::new(name, planted, habits, mirrored));
        Node {
            name,
            planted,
            habits,
            consensus,
            writer,
            snapshot: service.clone(),
            service,
            replay_end: 0,
            last_command: 0,
        }
    }

    pub fn start(&mut self, sim: &mut Sim) {
        (self.service, self.replay_end, self.last_command) = (self.snapshot.clone(), self.consensus.log.len(), 0);
        self.writer.start(sim);
        self.consensus.start(sim, self.service.applied);
    }

    /// Goes through the log as far as it may. Adds the messages that no node has written yet to `journal`.
    pub fn serve(&mut self, sim: &mut Sim, journal: &mut Vec<Bytes>) {
        let is_hasty = self.planted.is(JournalsBeforeCommit) && self.consensus.is_leader();
        let end = if is_hasty { self.consensus.log.len() } else { self.consensus.committed };
        while self.service.applied < end && !self.writer.blocks() {
            let LogEntry { timestamp, item, .. } = self.consensus.log[self.service.applied];
            // What comes before a snapshot is never replayed, so it must be in the recording first.
            if matches!(item, Item::Snapshot)
                && self.writer.unrecorded() > 0
                && !self.planted.is(SnapshotAheadOfRecording)
            {
                return;
            }
            self.service.applied += 1;
            let position = self.service.applied as i64 * self.habits.log_entry_length;
            let mut messages = vec![];
            match item {
                Item::NewTerm => self.service.engine.begin_term(),
                Item::Command(command) => messages = self.carry_out(sim, position, timestamp, command),
                Item::Quirk(quirk) => messages.extend(self.service.scribe.plant(quirk, position, timestamp)),
                Item::Snapshot => {
                    if !self.habits.replays_whole_log {
                        self.snapshot = Service { engine: self.service.engine.snapshot(), ..self.service };
                    }
                    sim.note(Note::Snapshotted(self.name, position));
                    self.writer.snapshot_taken(sim);
                }
            }
            messages.into_iter().for_each(|message| self.write(sim, message, journal));
        }
    }

    fn carry_out(&mut self, sim: &mut Sim, position: i64, timestamp: i64, command: Command) -> Vec<Bytes> {
        let mut applied = Applied { position, timestamp, command };
        sim.note(Note::Applied(self.name, applied));
        self.last_command = command.id;
        if self.consensus.is_leader() && self.consensus.log[self.service.applied - 1].term == self.consensus.term {
            sim.note(Note::Acknowledged(command.id));
        }
        if self.planted.is(CountsEgressSeq) {
            applied.position = self.service.messages as i64 + 1;
        }
        if self.planted.is(WallClockTimestamps) {
            applied.timestamp = sim.setting().wall_millis(sim.now());
        }
        self.service.engine.apply(&applied).iter().filter_map(|entry| self.service.scribe.write(entry)).collect()
    }

    fn write(&mut self, sim: &mut Sim, message: Bytes, journal: &mut Vec<Bytes>) {
        self.service.messages += 1;
        journal.extend((self.service.messages > journal.len()).then(|| message.clone()));
        let is_silent = self.planted.is(OnlyLeaderJournals) && !self.consensus.is_leader()
            || self.planted.is(SilentReplay) && self.service.applied <= self.replay_end;
        if !is_silent {
            self.writer.push(sim, message);
        }
    }
}
