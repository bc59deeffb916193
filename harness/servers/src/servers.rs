//! The servers of one run: starting them, following their faults, and failing over.

use std::collections::BTreeMap;
use std::net::SocketAddrV4;

use lockstride_engine::host::ServerNeeds;
use lockstride_engine::{Input, Launch, Program, Protocol, Sim, rpc};
use lockstride_models::NodeName;
use rand::TryRngCore;
use rand::rngs::OsRng;

use crate::member::{Member, NAME, Situation, Start};
use crate::observer::{self, Job, METHOD, OBSERVER, Report};
use crate::{Layout, Login, Product, QueryId, Rows, SqlError};

/// What a world learns from [`Servers::handle`].
pub enum Heard<P: Protocol> {
    /// The input concerns someone else.
    Other(Input<P>),
    /// Every server is up and replicating. The times of the case count from now.
    Ready,
    /// The member answers again, after a crash or a restart.
    Serving(NodeName),
    /// The member has taken over, and accepts writes.
    Promoted(NodeName),
    Rows(QueryId, Result<Rows, SqlError>),
    /// From a channel given to [`Servers::listen`].
    Notification {
        channel: String,
        payload: String,
    },
    /// The listener's connection is gone, and with it all its channels.
    ListenerLost,
}

/// A world makes one in its `new`, and offers it every input first.
pub struct Servers {
    layout: Layout,
    program: Program,
    password: String,
    /// Empty if the run has ended for lack of them.
    members: Vec<Member>,
    primary: usize,
    opening: bool,
    promoting: bool,
    /// What the observer is waiting for on each member. A report with an older ticket is about an earlier life.
    tickets: BTreeMap<NodeName, u64>,
    last_number: u64,
}

impl Servers {
    /// Holds the case's steps until [`Heard::Ready`]. Ends the run as a harness fault if the servers cannot start.
    pub fn start<P: Protocol>(sim: &mut Sim<P>, layout: Layout) -> Servers {
        let (program, password, members, tickets) = Default::default();
        let (primary, opening, promoting, last_number) = (0, true, false, 0);
        let mut servers =
            Servers { layout, program, password, members, primary, opening, promoting, tickets, last_number };
        sim.hold_steps();
        if let Err(problem) = servers.open(sim) {
            sim.harness_fault(problem);
        }
        servers
    }

    fn open<P: Protocol>(&mut self, sim: &mut Sim<P>) -> Result<(), String> {
        let (product, recipe) = (self.layout.product, self.layout.product.recipe());
        let installed = product.find().map_err(|missing| missing.to_string())?;
        let needs = recipe.needs(installed, &self.layout)?;
        let env = [("LC_ALL", "C"), ("TZ", "UTC")].map(|(name, value)| (name.into(), value.into())).into();
        self.program = Program { command: installed.program.clone(), env, ..Program::default() };
        self.password = password(sim.has_private_network())?;

        let mut members = vec![];
        for (index, node) in self.layout.nodes().into_iter().enumerate() {
            let backends = sim.add_server(node, needs.clone()).ok_or("the host has no room for a server")?;
            sim.relay(node, product.member_address(index), backends[0]);
            sim.relay(node, product.peer_address(index), backends[recipe.peer_backend()]);
            members.push(Member { node, backends, peers: vec![] });
        }
        let addresses: Vec<_> = (0..members.len()).map(|index| product.peer_address(index)).collect();
        for member in &mut members {
            member.peers = addresses.iter().map(|&address| sim.address_for(member.node, address)).collect();
        }
        self.members = members;
        self.lead_to_primary(sim);

        sim.add_server(OBSERVER, ServerNeeds::default());
        self.launch_program(sim, 0);
        sim.launch(OBSERVER, observer::launch().map_err(|error| format!("cannot find our own executable: {error}"))?);
        self.await_member(sim, 0);
        Ok(())
    }

    /// Gives `None` for an input that was the servers' alone.
    pub fn handle<P: Protocol>(&mut self, sim: &mut Sim<P>, input: Input<P>) -> Option<Heard<P>> {
        let node = match input {
            Input::Adapter(OBSERVER, message) => return self.hear(sim, message),
            Input::Crashed(node) | Input::Stopping(node) | Input::Started(node) => node,
            Input::Malformed(node, _) | Input::Promote { node, .. } => node,
            _ => return Some(Heard::Other(input)),
        };
        let Some(index) = self.index_of(node) else { return Some(Heard::Other(input)) };
        match input {
            Input::Crashed(_) => self.forget(sim, node),
            Input::Stopping(_) => {
                self.forget(sim, node);
                sim.terminate(node);
            }
            Input::Started(_) if self.is_fenced(index) => sim.stop(node),
            Input::Started(_) => self.launch(sim, index),
            Input::Malformed(_, problem) => sim.harness_fault(format!("cannot follow what {node} sends: {problem}")),
            _ => self.promote(sim, index),
        }
        None
    }

    fn hear<P: Protocol>(&mut self, sim: &mut Sim<P>, message: rpc::Message) -> Option<Heard<P>> {
        let rpc::Message::Call { params, .. } = message else { return None };
        let report = serde_json::from_value(params);
        match report.map_err(|error| sim.harness_fault(format!("the observer's report is not valid: {error}"))).ok()? {
            Report::Passed { node, ticket } if self.tickets.get(&node) == Some(&ticket) => self.passed(sim, node),
            Report::Passed { .. } => None,
            Report::GaveUp { node, why } => {
                sim.failed_to_start(node, &why);
                None
            }
            Report::Rows(id, rows) => Some(Heard::Rows(id, rows)),
            Report::Notification { channel, payload } => Some(Heard::Notification { channel, payload }),
            Report::ListenerLost => Some(Heard::ListenerLost),
        }
    }

    fn passed<P: Protocol>(&mut self, sim: &mut Sim<P>, node: NodeName) -> Option<Heard<P>> {
        let index = self.index_of(node)?;
        if !self.opening {
            let promoted = index == self.primary && std::mem::take(&mut self.promoting);
            return Some(if promoted { Heard::Promoted(node) } else { Heard::Serving(node) });
        }
        if index + 1 < self.members.len() {
            self.launch(sim, index + 1);
            return None;
        }
        self.opening = false;
        sim.release_steps();
        Some(Heard::Ready)
    }

    fn launch<P: Protocol>(&mut self, sim: &mut Sim<P>, index: usize) {
        self.launch_program(sim, index);
        self.await_member(sim, index);
    }

    fn launch_program<P: Protocol>(&self, sim: &mut Sim<P>, index: usize) {
        let Start { args, files } = self.layout.product.recipe().start(&self.situation(sim, index));
        let program = Program { args, ..self.program.clone() };
        sim.launch(self.members[index].node, Launch { program, files, adapter: false });
    }

    fn await_member<P: Protocol>(&mut self, sim: &mut Sim<P>, index: usize) {
        let (recipe, situation) = (self.layout.product.recipe(), self.situation(sim, index));
        let mut checks = recipe.readiness(&situation);
        if self.promoting && index == self.primary {
            checks.extend(recipe.promotion(&situation));
        }
        let (node, ticket) = (self.members[index].node, self.next_number());
        self.tickets.insert(node, ticket);
        sim.notify(OBSERVER, METHOD, &Job::Await { node, ticket, checks, hurry: self.opening });
    }

    fn forget<P: Protocol>(&mut self, sim: &mut Sim<P>, node: NodeName) {
        self.tickets.remove(&node);
        sim.notify(OBSERVER, METHOD, &Job::Forget(node));
    }

    fn promote<P: Protocol>(&mut self, sim: &mut Sim<P>, index: usize) {
        if index == self.primary || self.is_fenced(index) {
            return;
        }
        let old = std::mem::replace(&mut self.primary, index);
        let (node, was_up) = (self.members[old].node, sim.is_up(self.members[old].node));
        sim.stop(node);
        self.forget(sim, node);
        self.promoting = true;
        self.lead_to_primary(sim);
        self.await_member(sim, index);
        if was_up && !self.is_fenced(old) {
            sim.add_real_node(node);
            self.launch(sim, old);
        }
    }

    /// A former primary stays down, since it would accept writes. NATS has no such role.
    fn is_fenced(&self, index: usize) -> bool {
        self.layout.product != Product::Nats && index < self.primary
    }

    fn lead_to_primary<P: Protocol>(&self, sim: &mut Sim<P>) {
        let Member { node, backends, .. } = &self.members[self.primary];
        sim.relay(*node, self.layout.product.service_address(), backends[0]);
    }

    fn situation<P: Protocol>(&self, sim: &Sim<P>, index: usize) -> Situation<'_> {
        let Servers { members, password, .. } = self;
        let (primary, standby, opening) = (self.primary, self.layout.standby, self.opening);
        Situation { members, index, primary, standby, password, opening, private: sim.has_private_network() }
    }

    fn index_of(&self, node: NodeName) -> Option<usize> {
        self.members.iter().position(|member| member.node == node)
    }

    fn next_number(&mut self) -> u64 {
        self.last_number += 1;
        self.last_number
    }
}

/// How clients reach the servers. A viewer must have been added with [`Sim::add_real_node`].
impl Servers {
    /// The member that [`Servers::address`] leads to.
    pub fn primary(&self) -> NodeName {
        self.layout.nodes()[self.primary]
    }

    /// What `viewer` dials for the primary, before and after a failover.
    pub fn address<P: Protocol>(&self, sim: &Sim<P>, viewer: NodeName) -> SocketAddrV4 {
        sim.address_for(viewer, self.layout.product.service_address())
    }

    /// Other users can read a program's arguments, so pass the password by its environment or its stdin. Keep it out
    /// of the history too: outside the full sandbox it differs in each run.
    pub fn login(&self) -> Login<'_> {
        Login { user: NAME, password: &self.password, database: NAME }
    }

    /// [`Servers::address`] with [`Servers::login`].
    pub fn url<P: Protocol>(&self, sim: &Sim<P>, viewer: NodeName) -> String {
        self.layout.product.recipe().url(self.address(sim, viewer), &self.password)
    }

    /// The URL of one member, whatever its role.
    pub fn url_of<P: Protocol>(&self, sim: &Sim<P>, viewer: NodeName, node: NodeName) -> String {
        let address = self.layout.product.member_address(self.index_of(node).unwrap_or(self.primary));
        self.layout.product.recipe().url(sim.address_for(viewer, address), &self.password)
    }
}

/// SQL on PostgreSQL, as its superuser. Each call is answered by one [`Heard::Rows`].
impl Servers {
    /// Runs `sql` on the primary. A session is one connection: its queries run in order and can keep a transaction
    /// open, while other sessions go on beside it. After a loss it connects again.
    pub fn query<P: Protocol>(&mut self, sim: &mut Sim<P>, session: &str, sql: impl Into<String>) -> QueryId {
        self.query_on(sim, self.primary(), session, sql)
    }

    pub fn query_on<P: Protocol>(
        &mut self,
        sim: &mut Sim<P>,
        node: NodeName,
        session: &str,
        sql: impl Into<String>,
    ) -> QueryId {
        self.order(sim, node, |id, database| Job::Query { id, database, session: session.into(), sql: sql.into() })
    }

    /// Listens on the primary. The answer comes when that is in force.
    pub fn listen<P: Protocol>(&mut self, sim: &mut Sim<P>, channel: &str) -> QueryId {
        self.order(sim, self.primary(), |id, database| Job::Listen { id, database, channel: channel.into() })
    }

    fn order<P: Protocol>(
        &mut self,
        sim: &mut Sim<P>,
        node: NodeName,
        job: impl FnOnce(QueryId, observer::Database) -> Job,
    ) -> QueryId {
        let id = QueryId(self.next_number());
        match self.index_of(node).filter(|_| self.layout.product == Product::Postgres) {
            Some(index) => sim.notify(OBSERVER, METHOD, &job(id, self.members[index].database())),
            None => sim.harness_fault(format!("{node} is no PostgreSQL server of this run")),
        }
        id
    }
}

/// Random, unless nobody else can reach the servers: then a fixed one keeps runs alike to the last byte.
fn password(private: bool) -> Result<String, String> {
    let mut bytes = [0; 16];
    if !private {
        OsRng.try_fill_bytes(&mut bytes).map_err(|error| format!("cannot draw a password: {error}"))?;
    }
    Ok(format!("pw{:032x}", u128::from_ne_bytes(bytes)))
}
