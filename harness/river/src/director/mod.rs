//! Plays a case on a stage, and writes down all that happens.

mod client;
mod diagnosis;
mod errand;
mod examination;
mod ops;
mod watch;

use std::collections::BTreeMap;
use std::sync::Arc;

use lockstride_engine::random::Stream;
use lockstride_engine::{Input, Protocol, Setting, Sim, Subject, World};
use lockstride_models::unique_keys::*;
use lockstride_models::{Model, NodeName, Time};

use self::client::Client;
use self::errand::{Context, Insistence, Move, Script};
use self::examination::Examination;
use self::ops::Task;
pub use self::ops::narrowed_case;
use self::watch::Watch;
use crate::{Report, Stage, Timer};

/// Once the faults are over, the run ends if no call is answered for this long.
const PATIENCE: Time = Time::secs(120);
/// For the backends of cut connections to end, so that the rows settle every unknown outcome.
const SETTLING: Time = Time::secs(2);

pub enum Tick {
    Wake(NodeName),
    LookAgain,
    Settled,
    Patience,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Phase {
    /// Until every client is ready.
    Opening,
    Playing,
    /// The clients finish their errands, roll back, and show that they can still insert.
    Healing,
    Settling,
    /// Suspect jobs are tried one by one.
    Examining,
}

pub struct Director<S> {
    stage: S,
    topology: Topology,
    clients: BTreeMap<NodeName, Client>,
    watch: Watch,
    stream: Stream,
    last_token: Token,
    phase: Phase,
    has_met_faults: bool,
    last_progress: Time,
}

impl<S: Stage> World for Director<S> {
    type Protocol = S::Protocol;
    type Topology = Topology;
    type Op = Op;

    fn nodes(topology: &Topology) -> Vec<NodeName> {
        topology.servers().chain(topology.clients()).collect()
    }

    fn check(topology: &Topology, op: &Op) -> Result<(), String> {
        ops::check(topology, op)
    }

    fn model(topology: &Topology, setting: &Setting) -> Box<dyn Model<<S::Protocol as Protocol>::Frame, Note>> {
        Box::new(Checker::new(topology, setting.real_time))
    }

    fn new(sim: &mut Sim<S::Protocol>, topology: Topology, subject: &Subject) -> Self {
        sim.hold_steps();
        let mut director = Director {
            stage: S::new(sim, &topology, subject),
            clients: topology.clients().map(|name| (name, Client::default())).collect(),
            topology,
            watch: Watch::default(),
            stream: sim.stream("jobs"),
            last_token: 0,
            phase: Phase::Opening,
            has_met_faults: false,
            last_progress: Time::ZERO,
        };
        director.advance(sim);
        director
    }

    fn apply(&mut self, sim: &mut Sim<S::Protocol>, op: Op) {
        match ops::task(op, &self.watch) {
            Some(Task::Errand(client, errand)) => self.client(client).errands.push_back(errand),
            Some(Task::Chore(chore)) => self.watch.want_chore(chore, None),
            None => {}
        }
        self.advance(sim);
    }

    fn handle(&mut self, sim: &mut Sim<S::Protocol>, input: Input<S::Protocol>) {
        match &input {
            Input::Crashed(node) | Input::Stopping(node) if self.clients.contains_key(node) => {
                self.client(*node).forget_process()
            }
            Input::Started(node) if !self.clients.contains_key(node) => self.watch.want_look(None),
            Input::Fault(_) => self.has_met_faults = true,
            Input::Heal => self.heal(sim),
            _ => {}
        }
        match input {
            Input::Timer(_, Timer::Director(tick)) => self.tick(sim, tick),
            other => self.stage.handle(sim, other),
        }
        self.advance(sim);
    }
}

impl<S: Stage> Director<S> {
    fn client(&mut self, name: NodeName) -> &mut Client {
        self.clients.entry(name).or_default()
    }

    fn set_timer(sim: &mut Sim<S::Protocol>, after: Time, tick: Tick) {
        sim.set_timer(NodeName::HARNESS, after, Timer::Director(tick));
    }

    fn tick(&mut self, sim: &mut Sim<S::Protocol>, tick: Tick) {
        match tick {
            Tick::Wake(client) => (self.client(client).is_waiting, self.last_progress) = (false, sim.now()),
            Tick::LookAgain => self.watch.retry_look(),
            Tick::Settled => self.examine_suspects(),
            Tick::Patience if sim.now() - self.last_progress < PATIENCE => {
                Self::set_timer(sim, PATIENCE, Tick::Patience)
            }
            Tick::Patience if self.watch.is_blind => {
                sim.harness_fault("the database did not come back after the faults")
            }
            Tick::Patience if self.clients.values().any(|client| client.open.is_some()) => sim.finish(),
            Tick::Patience => sim.harness_fault("the run stands still, though no client has a call open"),
        }
    }

    fn heal(&mut self, sim: &mut Sim<S::Protocol>) {
        (self.phase, self.last_progress) = (Phase::Healing, sim.now());
        Self::set_timer(sim, PATIENCE, Tick::Patience);
        for (name, client) in &mut self.clients {
            client.errands.push_back(Box::new(Script::new([Move::Call(Call::Rollback)])));
            if self.has_met_faults && self.topology.database && self.topology.on_standby != Some(*name) {
                client.errands.push_back(Box::new(Script::new([Move::Pause(SETTLING)])));
                client.errands.push_back(Box::new(Insistence::new(Job::default())));
            }
        }
    }

    fn examine_suspects(&mut self) {
        self.phase = Phase::Examining;
        for (name, client) in self.clients.iter_mut().filter(|_| self.topology.database) {
            self.watch.want_look(Some(*name));
            client.is_waiting = true;
            let suspects =
                std::mem::take(&mut client.suspects).into_values().filter(|_| self.topology.on_standby != Some(*name));
            let probes = suspects.map(|job| Probe { job, now: Moment::default() });
            client.errands.push_back(Box::new(Examination::of(Route::Insert, probes)));
        }
    }

    /// Takes the stage's reports and makes every move that can be made, until neither is left.
    fn advance(&mut self, sim: &mut Sim<S::Protocol>) {
        let mut report = None;
        loop {
            if let Some(report) = report {
                self.hear(sim, report);
            }
            for name in self.topology.clients() {
                while let Some(next) = self.next_move(name) {
                    self.make(sim, name, next);
                }
            }
            self.watch.start(sim, &mut self.stage);
            report = self.stage.report();
            if report.is_none() {
                break;
            }
        }
        match self.phase {
            _ if !self.watch.is_idle() || !self.clients.values().all(Client::is_idle) => {}
            Phase::Healing => {
                self.phase = Phase::Settling;
                Self::set_timer(sim, if self.has_met_faults { SETTLING } else { Time::ZERO }, Tick::Settled);
            }
            Phase::Examining => sim.finish(),
            Phase::Opening | Phase::Playing | Phase::Settling => {}
        }
    }

    fn hear(&mut self, sim: &mut Sim<S::Protocol>, report: Report) {
        match report {
            Report::Ready(client, abilities) => {
                sim.note(Note::Ready { client, abilities: abilities.clone() });
                self.client(client).abilities = Some(abilities);
                self.await_look(client);
                if self.phase == Phase::Opening && self.clients.values().all(|client| client.abilities.is_some()) {
                    self.phase = Phase::Playing;
                    sim.release_steps();
                }
            }
            Report::Replied(client, reply) => {
                sim.note(Note::Replied { client, reply: reply.clone() });
                self.last_progress = sim.now();
                let clock = self.watch.clock;
                if self.client(client).answered(reply, sim.now(), &clock) {
                    self.await_look(client);
                }
            }
            Report::Saw(sight) => {
                self.watch.saw::<S>(sim, sight).into_iter().for_each(|client| self.client(client).is_waiting = false);
            }
            Report::ChoreEnded(outcome) => {
                sim.note(Note::ChoreEnded(outcome));
                self.last_progress = sim.now();
                self.watch.chore_ended();
            }
            Report::Promoted => {
                sim.note(Note::Promoted);
                self.watch.want_look(None);
            }
        }
    }

    fn await_look(&mut self, client: NodeName) {
        if self.topology.database {
            self.client(client).is_waiting = true;
            self.watch.want_look(Some(client));
        }
    }

    fn next_move(&mut self, name: NodeName) -> Option<Move> {
        let client = self.clients.get_mut(&name).filter(|client| client.open.is_none() && !client.is_waiting)?;
        loop {
            let context = Context {
                client: name,
                abilities: client.abilities.as_ref()?,
                last: client.last.take(),
                diagnosis: &mut client.diagnosis,
                stream: &mut self.stream,
                rows: self.watch.rows.len(),
                is_healed: self.phase != Phase::Playing,
            };
            match client.errands.front_mut()?.next(context) {
                Some(next) => return Some(next),
                None => client.errands.pop_front(),
            };
        }
    }

    fn make(&mut self, sim: &mut Sim<S::Protocol>, name: NodeName, next: Move) {
        let call = match next {
            Move::Call(call) => Some(call),
            Move::Insert { jobs, batch } => {
                let tickets: Arc<[_]> =
                    (self.last_token + 1..).zip(jobs).map(|(token, job)| Ticket { token, job }).collect();
                self.last_token += tickets.len() as Token;
                Some(Call::Insert { tickets, batch, in_transaction: self.client(name).in_transaction })
            }
            Move::Retry { row } => self.watch.id_of(row).map(|id| Call::Retry { id }),
            Move::Chore(chore) => {
                self.client(name).is_waiting = true;
                return self.watch.want_chore(chore, Some(name));
            }
            Move::Pause(length) => {
                self.client(name).is_waiting = true;
                return Self::set_timer(sim, length, Tick::Wake(name));
            }
            Move::Inject(fault, length) => return sim.inject(fault, Some(length)),
            Move::Note(note) => return sim.note(note),
        };
        if let Some(call) = call.filter(|call| self.client(name).can(call)) {
            sim.note(Note::Called { client: name, call: call.clone() });
            self.stage.call(sim, name, &call);
            self.client(name).open = Some((call, sim.now()));
        }
    }
}
