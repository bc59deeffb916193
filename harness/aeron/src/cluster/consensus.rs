//! One member's part in electing a leader and replicating its log, after Raft.

use lockstride_engine::random::{self, Stream};
use lockstride_models::journal_ordering::history::{Command, NODES, Note};
use lockstride_models::{ConnId, Time};
use serde::Serialize;

use crate::Sim;
use crate::op::Quirk;
use crate::protocol::{Frame, Timer, address};

#[derive(Clone, Copy, Debug, Hash, Serialize)]
pub struct LogEntry {
    pub term: u64,
    pub timestamp: i64,
    pub item: Item,
}

#[derive(Clone, Copy, Debug, Hash, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum Item {
    NewTerm,
    Command(Command),
    Snapshot,
    Quirk(Quirk),
}

pub struct Consensus {
    member: usize,
    stream: Stream,
    heartbeat: Time,
    // These three are on disk.
    pub term: u64,
    has_voted: bool,
    pub log: Vec<LogEntry>,

    pub committed: usize,
    role: Role,
    election_due: Time,
    /// Each member sends on connections that it has dialled itself.
    lines: [Option<ConnId>; 3],
}

enum Role {
    Follower,
    Candidate,
    /// How much of the log each member has been sent.
    Leader {
        sent: [usize; 3],
    },
}

impl Consensus {
    pub fn new(sim: &Sim, member: usize, heartbeat: Time) -> Consensus {
        Consensus {
            member,
            stream: sim.stream(NODES[member].as_str()),
            heartbeat,
            term: 0,
            has_voted: false,
            log: vec![],
            committed: 0,
            role: Role::Follower,
            election_due: Time::ZERO,
            lines: [None; 3],
        }
    }

    pub fn start(&mut self, sim: &mut Sim, committed: usize) {
        (self.committed, self.role, self.lines) = (committed, Role::Follower, [None; 3]);
        self.put_off_election(sim);
        self.tick(sim);
    }

    pub fn is_leader(&self) -> bool {
        matches!(self.role, Role::Leader { .. })
    }

    pub fn tick(&mut self, sim: &mut Sim) {
        let pause = random::time_between(&mut self.stream, self.heartbeat, self.heartbeat * 3 / 2);
        sim.set_timer(NODES[self.member], pause, Timer::Election);
        if self.is_leader() {
            self.replicate(sim);
        } else if sim.now() >= self.election_due {
            self.stand(sim);
        }
    }

    pub fn stand(&mut self, sim: &mut Sim) {
        (self.term, self.has_voted, self.role) = (self.term + 1, true, Role::Candidate);
        self.put_off_election(sim);
        for peer in self.peers() {
            self.send(sim, peer, Frame::Canvass { term: self.term, log: self.end_of(self.log.len()) });
        }
    }

    /// For the leader.
    pub fn append(&mut self, sim: &mut Sim, item: Item) {
        self.log.push(LogEntry { term: self.term, timestamp: sim.setting().wall_millis(sim.now()), item });
        self.replicate(sim);
    }

    pub fn forget(&mut self, conn: ConnId) {
        self.lines.iter_mut().for_each(|line| *line = line.filter(|open| *open != conn));
    }

    pub fn hear(&mut self, sim: &mut Sim, peer: usize, frame: &Frame) {
        let (Frame::Canvass { term, .. }
        | Frame::Vote { term }
        | Frame::Append { term, .. }
        | Frame::Appended { term, .. }) = *frame
        else {
            return;
        };
        if term > self.term {
            (self.term, self.has_voted, self.role) = (term, false, Role::Follower);
        }
        match (frame, &mut self.role) {
            // This tells a leader that has been deposed.
            (Frame::Append { .. }, _) if term < self.term => self.report(sim, peer, None),
            _ if term < self.term => {}
            (Frame::Canvass { log, .. }, _) => self.consider(sim, peer, *log),
            // With its own, one vote is a majority.
            (Frame::Vote { .. }, Role::Candidate) => {
                self.role = Role::Leader { sent: [self.log.len(); 3] };
                sim.note(Note::Leads(NODES[self.member]));
                self.append(sim, Item::NewTerm);
            }
            (Frame::Append { after, entries, committed, .. }, _) => {
                self.role = Role::Follower;
                self.put_off_election(sim);
                let length = self.store(*after, entries);
                self.committed = self.committed.max(length.unwrap_or_default().min(*committed));
                self.report(sim, peer, length);
            }
            (Frame::Appended { length, fitted: false, .. }, Role::Leader { sent }) => sent[peer] = *length,
            (Frame::Appended { length, .. }, Role::Leader { .. }) => {
                // An entry of an earlier term is committed only by a later one of ours.
                let is_ours = self.end_of(*length).0 == self.term;
                self.committed = self.committed.max(if is_ours { *length } else { 0 });
            }
            _ => {}
        }
    }

    fn consider(&mut self, sim: &mut Sim, candidate: usize, log: (u64, usize)) {
        if !self.has_voted && log >= self.end_of(self.log.len()) {
            self.has_voted = true;
            self.put_off_election(sim);
            self.send(sim, candidate, Frame::Vote { term: self.term });
        }
    }

    /// Gives how much of the log is now known to be the leader's, if the entries fit.
    fn store(&mut self, after: (u64, usize), entries: &[LogEntry]) -> Option<usize> {
        if after.1 > self.log.len() || self.end_of(after.1) != after {
            return None;
        }
        let known = self.log[after.1..].iter().zip(entries).take_while(|(own, new)| own.term == new.term).count();
        if known < entries.len() {
            self.log.truncate(after.1 + known);
            self.log.extend(&entries[known..]);
        }
        Some(after.1 + entries.len())
    }

    fn report(&mut self, sim: &mut Sim, leader: usize, stored: Option<usize>) {
        let length = stored.unwrap_or(self.committed);
        self.send(sim, leader, Frame::Appended { term: self.term, length, fitted: stored.is_some() });
    }

    fn replicate(&mut self, sim: &mut Sim) {
        for peer in self.peers() {
            let Role::Leader { sent } = &mut self.role else { return };
            let from = std::mem::replace(&mut sent[peer], self.log.len()).min(self.log.len());
            let (after, entries) = (self.end_of(from), self.log[from..].to_vec());
            self.send(sim, peer, Frame::Append { term: self.term, after, entries, committed: self.committed });
        }
    }

    /// The last term and the length of the log's first `length` entries.
    fn end_of(&self, length: usize) -> (u64, usize) {
        (length.checked_sub(1).and_then(|last| self.log.get(last)).map_or(0, |entry| entry.term), length)
    }

    fn peers(&self) -> [usize; 2] {
        [(self.member + 1) % 3, (self.member + 2) % 3]
    }

    fn put_off_election(&mut self, sim: &Sim) {
        self.election_due = sim.now() + random::time_between(&mut self.stream, self.heartbeat * 5, self.heartbeat * 10);
    }

    fn send(&mut self, sim: &mut Sim, peer: usize, frame: Frame) {
        let own = NODES[self.member];
        let conn = *self.lines[peer].get_or_insert_with(|| sim.connect(own, address(peer)));
        sim.send(own, conn, frame);
    }
}
