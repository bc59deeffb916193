//! The real stage: adapters of River's clients, on the system's own PostgreSQL.

mod client;
mod descriptor;
mod excuses;
mod observer;
mod operator;
mod protocol;
mod requests;
mod rows;
mod schema;

use std::collections::{BTreeMap, VecDeque};

use lockstride_engine::{Input, Label, Programs, Protocol, Subject};
use lockstride_models::unique_keys::{Call, Chore, Note, Replication, STANDBY, Topology};
use lockstride_models::wire::Message;
use lockstride_models::{Misconduct, NodeName, Time};
use lockstride_servers::{Heard, Layout, Product, Servers, Splitter, Standby};

use self::client::Client;
pub use self::descriptor::read_descriptor;
pub use self::excuses::excuse;
use self::observer::Observer;
use self::operator::Operator;
pub use self::protocol::adapter_protocol;
use crate::{Report, Stage, Timer};

const DATABASE_URL: &str = "RIVER_CONFORMANCE_DATABASE_URL";
const APPLICATION_NAME: &str = "RIVER_CONFORMANCE_APPLICATION_NAME";
/// For a run with no database. Dialling it ends the run.
const NO_DATABASE: &str = "postgres://nobody@{guard}/nothing?sslmode=disable";
/// Computing takes no time in the sandbox, and too many answers in one instant would count as a flood.
const PAUSE_BEFORE_KEYS: Time = Time::millis(1);

type Sim<'h> = lockstride_engine::Sim<'h, Postgres>;

/// What this machine lacks for a run with a database.
pub fn missing_for_database() -> Option<String> {
    let server = Product::Postgres.find().err().map(|missing| missing.to_string());
    server.or_else(|| schema::migrations().err().map(String::from))
}

pub fn database_notice() -> Option<String> {
    let is_set = std::env::var_os(DATABASE_URL).is_some_and(|url| !url.is_empty());
    is_set.then(|| format!("{DATABASE_URL} is ignored: Lockstride touches no database but those that it starts"))
}

/// Whether the adapter may connect as it starts, even if it is only to compute keys.
fn expects_database(programs: &Programs) -> bool {
    programs.values().any(|program| program.env.contains_key(descriptor::DATABASE_KIND))
}

pub struct Postgres;

impl Protocol for Postgres {
    type Frame = Message;
    type Note = Note;
    type Timer = Timer<Alarm>;
    type Codec = Splitter;

    const REQUESTS: &'static [&'static str] = lockstride_servers::REQUESTS;
    const NOTES: &'static [&'static str] = Note::KINDS;

    fn label(frame: &Message) -> Label<'_> {
        lockstride_servers::label(frame)
    }

    fn error_answer(_: &Message, _: i32) -> Option<Message> {
        None
    }

    fn is_stream(_: &Message) -> bool {
        true
    }
}

pub enum Alarm {
    Call(NodeName, Call),
    /// The time of this look is up.
    Look(u64),
    /// A chore has held its transaction for long enough.
    Held,
}

pub struct RealStage {
    topology: Topology,
    servers: Option<Servers>,
    clients: BTreeMap<NodeName, Client>,
    launched: bool,
    observer: Observer,
    operator: Operator,
    reports: VecDeque<Report>,
}

impl Stage for RealStage {
    type Timer = Alarm;
    type Protocol = Postgres;

    fn new(sim: &mut Sim, topology: &Topology, subject: &Subject) -> RealStage {
        let own = if let Subject::Real(programs) = subject { programs.clone() } else { Default::default() };
        let with_database = topology.database || expects_database(&own) && missing_for_database().is_none();
        let servers = with_database.then(|| start_servers(sim, topology));
        let client = |(place, node)| match sim.setting().peer.as_ref().filter(|_| place % 2 == 1) {
            Some(peer) => (node, Client::new(node, peer.programs.clone(), Some(peer.name.as_str().into()))),
            None => (node, Client::new(node, own.clone(), None)),
        };
        let clients: BTreeMap<_, _> = topology.clients().enumerate().map(client).collect();
        clients.keys().for_each(|node| sim.add_real_node(*node));
        let (observer, operator, reports) = Default::default();
        let mut stage =
            RealStage { topology: topology.clone(), servers, clients, launched: false, observer, operator, reports };
        stage.move_on(sim);
        stage
    }

    fn call(&mut self, sim: &mut Sim, client: NodeName, call: &Call) {
        match call {
            Call::Keys(_) => sim.set_timer(client, PAUSE_BEFORE_KEYS, Timer::Stage(Alarm::Call(client, call.clone()))),
            _ => self.call_now(sim, client, call),
        }
    }

    fn look(&mut self, sim: &mut Sim) {
        match &mut self.servers {
            Some(servers) => self.observer.look(sim, servers),
            None => self.reports.push_back(Report::Saw(None)),
        }
    }

    fn chore(&mut self, sim: &mut Sim, chore: &Chore) {
        match &mut self.servers {
            Some(servers) => self.operator.begin(sim, servers, chore),
            None => sim.harness_fault("a chore needs a database"),
        }
    }

    fn handle(&mut self, sim: &mut Sim, input: Input<Postgres>) {
        let Some(servers) = &mut self.servers else { return self.handle_own(sim, input) };
        match servers.handle(sim, input) {
            Some(Heard::Other(input)) => self.handle_own(sim, input),
            Some(Heard::Serving(node)) if node != servers.primary() => {}
            Some(Heard::Ready | Heard::Serving(_)) => self.observer.listen(sim, servers),
            Some(Heard::Promoted(_)) => {
                self.observer.listen(sim, servers);
                self.reports.push_back(Report::Promoted);
            }
            Some(Heard::Rows(id, rows)) if self.operator.awaits(id) => {
                self.reports.extend(self.operator.go_on(sim, servers, rows.err()).map(Report::ChoreEnded));
            }
            Some(Heard::Rows(id, rows)) => self.observer.take_rows(sim, servers, id, rows),
            Some(Heard::Notification { channel, payload }) => self.observer.take_notification(&channel, payload),
            Some(Heard::ListenerLost) => self.observer.lose_listener(),
            None => {}
        }
        self.move_on(sim);
    }

    fn report(&mut self) -> Option<Report> {
        self.reports.pop_front()
    }
}

fn start_servers(sim: &mut Sim, topology: &Topology) -> Servers {
    let standby = match topology.standby {
        None => Standby::None,
        Some(Replication::Synchronous) => Standby::Synchronous,
        Some(Replication::Asynchronous) => Standby::Asynchronous,
    };
    let setup = schema::migrations().map_err(|why| sim.harness_fault(why)).unwrap_or_default().to_vec();
    Servers::start(sim, Layout { setup, ..Layout::new(Product::Postgres, standby) })
}

impl RealStage {
    fn move_on(&mut self, sim: &mut Sim) {
        self.reports.extend(self.observer.take_ended().map(Report::Saw));
        if !self.launched && (self.servers.is_none() || self.observer.is_listening()) {
            self.launched = true;
            self.topology.clients().for_each(|node| self.launch(sim, node));
        }
    }

    fn launch(&mut self, sim: &mut Sim, node: NodeName) {
        let url = match &self.servers {
            Some(servers) if self.topology.on_standby == Some(node) => servers.url_of(sim, node, STANDBY),
            Some(servers) => servers.url(sim, node),
            None => NO_DATABASE.into(),
        };
        if let Some(client) = self.clients.get_mut(&node) {
            client.launch(sim, url, self.topology.zone.as_deref());
        }
    }

    fn call_now(&mut self, sim: &mut Sim, node: NodeName, call: &Call) {
        let reply = self.clients.get_mut(&node).and_then(|client| client.call(sim, call));
        self.reports.extend(reply.map(|reply| Report::Replied(node, reply)));
    }

    fn handle_own(&mut self, sim: &mut Sim, input: Input<Postgres>) {
        match input {
            Input::Adapter(node, message) => {
                self.reports.extend(self.clients.get_mut(&node).and_then(|client| client.hear(sim, message)));
            }
            Input::Timer(_, Timer::Stage(Alarm::Call(node, call))) => self.call_now(sim, node, &call),
            Input::Timer(_, Timer::Stage(Alarm::Look(look))) => self.observer.give_up(look),
            Input::Timer(_, Timer::Stage(Alarm::Held)) => {
                self.servers.iter_mut().for_each(|servers| self.operator.end_transaction(sim, servers));
            }
            Input::Stopping(node) => sim.stop(node),
            Input::Started(node) => self.launch(sim, node),
            Input::Malformed(node, problem) => {
                sim.blame(Misconduct::Junk, format!("{node} sent PostgreSQL a malformed message: {problem}"));
            }
            _ => {}
        }
    }
}
