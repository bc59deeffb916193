//! The primary and its standby as nodes, with the observer and the operator, who reach them directly.

use std::collections::BTreeMap;

use lockstride_engine::Input;
use lockstride_models::unique_keys::*;
use lockstride_models::{ConnId, Hop, NodeName, Time};

use super::server::{Caller, Server};
use super::wall_clock;
use super::wire::{Alarm, Frame, Outcome, PRIMARY_ADDRESS, STANDBY_ADDRESS, Sim, Statement, Statements};
use crate::{Report, Timer};

const LOOK: Time = Time::micros(10);
const REDIAL: Time = Time::millis(500);

pub struct Cluster {
    servers: BTreeMap<NodeName, Server>,
    primary: NodeName,
    /// The standby's connection as the primary knows it, and how many records have been sent on it.
    follower: Option<(ConnId, usize)>,
    upstream: Option<ConnId>,
    has_missed_notifications: bool,
    chore: Option<ChoreState>,
    pub reports: Vec<Report>,
}

struct ChoreState {
    hold: Time,
    /// How its transaction is to end, until that has been asked for.
    ending: Option<Statement>,
    is_holding: bool,
    outcome: Result<(), Failure>,
}

impl Cluster {
    pub fn new(sim: &mut Sim, topology: &Topology) -> Cluster {
        let mut servers = BTreeMap::new();
        for (node, address) in topology.servers().zip([PRIMARY_ADDRESS, STANDBY_ADDRESS]) {
            sim.add_node(node);
            sim.listen(node, address);
            let server: &mut Server = servers.entry(node).or_default();
            server.is_standby = node == STANDBY;
            server.is_synchronous = node == PRIMARY && topology.standby == Some(Replication::Synchronous);
        }
        let (follower, upstream, chore, reports) = (None, None, None, vec![]);
        let mut cluster =
            Cluster { servers, primary: PRIMARY, follower, upstream, has_missed_notifications: false, chore, reports };
        cluster.follow(sim);
        cluster
    }

    fn server(&mut self, node: NodeName) -> &mut Server {
        self.servers.entry(node).or_default()
    }

    fn follow(&mut self, sim: &mut Sim) {
        if let Some(standby) = self.servers.get(&STANDBY).filter(|server| server.is_standby) {
            let conn = *self.upstream.insert(sim.connect(STANDBY, PRIMARY_ADDRESS));
            sim.send(STANDBY, conn, Frame::Follows(standby.log.len()));
        }
    }

    pub fn look(&mut self, sim: &mut Sim) {
        sim.set_timer(NodeName::HARNESS, LOOK, Alarm::Look);
    }

    pub fn chore(&mut self, sim: &mut Sim, chore: &Chore) {
        if !sim.is_up(self.primary) {
            return self.reports.push(Report::ChoreEnded(Err(Failure::error("the primary is down"))));
        }
        let (statement, hold, commit) = match *chore {
            Chore::Change { id, change, hold, commit } => (Statement::Change(id, change), hold, commit),
            Chore::TryLock { id } => (Statement::TryLock(id), Time::ZERO, false),
            Chore::Clear => (Statement::Clear, Time::ZERO, true),
        };
        let ending = Some(if commit { Statement::Commit } else { Statement::Rollback });
        self.chore = Some(ChoreState { hold, ending, is_holding: false, outcome: Ok(()) });
        for statement in [Statement::Begin, statement] {
            self.server(self.primary).execute(Caller::Operator, 0, statement, wall_clock(sim));
        }
        self.deliver(sim, self.primary);
    }

    /// Gives back what is not for a server.
    pub fn handle(&mut self, sim: &mut Sim, input: Input<Statements>) -> Option<Input<Statements>> {
        let (primary, now) = (self.primary, wall_clock(sim));
        match input {
            Input::Timer(_, Timer::Stage(Alarm::Look)) => self.see(sim),
            Input::Timer(_, Timer::Stage(Alarm::Redial)) => self.follow(sim),
            Input::Timer(_, Timer::Stage(Alarm::ChoreHeld)) => {
                if let Some(ending) =
                    self.chore.as_mut().filter(|chore| chore.is_holding).and_then(|chore| chore.ending.take())
                {
                    self.server(primary).execute(Caller::Operator, 0, ending, now);
                    self.deliver(sim, primary);
                }
            }
            Input::Frame(hop, frame) if self.servers.contains_key(&hop.to) => self.receive(sim, hop, &frame),
            Input::Closed(hop, _) if Some(hop.conn) == self.upstream && hop.from == STANDBY => {
                sim.set_timer(STANDBY, REDIAL, Alarm::Redial);
            }
            Input::Closed(hop, _) if self.servers.contains_key(&hop.from) => {
                self.server(hop.from).disconnect(Caller::Client(hop.conn), now);
                self.deliver(sim, hop.from);
            }
            Input::Crashed(node) if self.servers.contains_key(&node) => self.lose(node),
            Input::Stopping(node) if self.servers.contains_key(&node) => self.stop(sim, node),
            Input::Started(PRIMARY) if primary != PRIMARY => sim.stop(PRIMARY),
            Input::Started(STANDBY) => self.follow(sim),
            Input::Promote { node: STANDBY, .. } if primary == PRIMARY => {
                self.stop(sim, PRIMARY);
                self.upstream.take().into_iter().for_each(|conn| sim.close(STANDBY, conn));
                (self.primary, self.server(STANDBY).is_standby) = (STANDBY, false);
                sim.listen(STANDBY, PRIMARY_ADDRESS);
                self.reports.push(Report::Promoted);
            }
            other => return Some(other),
        }
        None
    }

    fn stop(&mut self, sim: &mut Sim, node: NodeName) {
        self.lose(node);
        sim.stop(node);
    }

    fn lose(&mut self, node: NodeName) {
        self.server(node).crash();
        if node == self.primary {
            self.has_missed_notifications = true;
            let failure = self.chore.take().map(|_| Failure::error("the primary went down"));
            self.reports.extend(failure.map(|failure| Report::ChoreEnded(Err(failure))));
        }
    }

    fn see(&mut self, sim: &mut Sim) {
        let sight = (sim.is_up(self.primary) && !sim.is_paused(self.primary)).then(|| Sight {
            rows: self.server(self.primary).table.rows.values().cloned().collect(),
            clock: wall_clock(sim),
            notifications: std::mem::take(&mut self.server(self.primary).notifications),
            missed_notifications: std::mem::take(&mut self.has_missed_notifications),
        });
        self.reports.push(Report::Saw(sight));
    }

    fn receive(&mut self, sim: &mut Sim, hop: Hop, frame: &Frame) {
        let (server, now) = (self.servers.entry(hop.to).or_default(), wall_clock(sim));
        match frame {
            Frame::Request(id, statement) => server.execute(Caller::Client(hop.conn), *id, statement.clone(), now),
            Frame::Follows(count) => {
                server.standby_has(*count, now);
                self.follower = self.follower.filter(|(conn, _)| *conn >= hop.conn).or(Some((hop.conn, *count)));
            }
            Frame::Log(record) if Some(hop.conn) == self.upstream => {
                server.table.apply(record);
                server.log.push(record.clone());
                sim.send(STANDBY, hop.conn, Frame::Follows(server.log.len()));
            }
            Frame::Log(_) | Frame::Answer(..) => {}
        }
        self.deliver(sim, hop.to);
    }

    fn deliver(&mut self, sim: &mut Sim, node: NodeName) {
        if let Some((conn, sent)) = self.follower.as_mut().filter(|_| node == PRIMARY) {
            let log = &self.servers[&PRIMARY].log;
            log[std::mem::replace(sent, log.len())..]
                .iter()
                .for_each(|record| sim.send(PRIMARY, *conn, Frame::Log(record.clone())));
        }
        for (caller, id, kind, outcome) in std::mem::take(&mut self.server(node).answers) {
            match caller {
                Caller::Client(conn) => sim.send(node, conn, Frame::Answer(id, kind, outcome)),
                Caller::Operator => self.operator_hears(sim, kind, outcome),
            }
        }
    }

    fn operator_hears(&mut self, sim: &mut Sim, kind: &str, outcome: Outcome) {
        let Some(chore) = self.chore.as_mut().filter(|_| kind != "begin") else { return };
        if let Err(code) = outcome {
            chore.outcome = Err(super::client::database_error(code));
        }
        if std::mem::replace(&mut chore.is_holding, true) {
            self.reports.extend(self.chore.take().map(|chore| Report::ChoreEnded(chore.outcome)));
        } else {
            // On the server's own timer, so that it dies with the transaction.
            sim.set_timer(self.primary, chore.hold, Alarm::ChoreHeld);
        }
    }
}
