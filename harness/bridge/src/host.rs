//! A simulator as the engine's host.

use std::collections::BTreeMap;
use std::net::{Ipv4Addr, SocketAddrV4};
use std::sync::Arc;

use lockstride_engine::host::{Action, Arrival, HostError, HostReport};
use lockstride_engine::{Case, Ending, Host, Outcome, Program, Setting, Subject, Suite, contain};
use lockstride_models::{Misconduct, NodeName, Time};

use crate::front::Switchboard;
use crate::{Front, Harness, Mailbox, Process};

/// What differs between turmoil and madsim.
pub trait Simulator {
    const NAME: &str;

    /// Starts a node that serves `front`, and returns its address.
    fn add_front(&mut self, front: Front) -> Result<Ipv4Addr, String>;

    /// Starts a node that runs `process` with the user's adapter.
    fn add_client(&mut self, node: NodeName, process: Process);

    /// Drops all of the node's tasks.
    fn kill(&mut self, node: NodeName);

    fn restart(&mut self, node: NodeName);

    /// Returns false if it cannot.
    fn set_paused(&mut self, node: NodeName, paused: bool) -> bool;

    /// Runs until there is mail or `deadline` has come, and returns the time. An error is that of the user's code.
    fn advance(&mut self, deadline: Time, mailbox: &Mailbox) -> Result<Time, String>;
}

/// Runs one case, with the simulator's clients as the target.
pub fn play<S: Simulator>(simulator: &mut S, suite: &dyn Suite, case: &Case, setting: &Setting) -> Outcome {
    let mailbox = Mailbox::default();
    let (switchboard, front) = Switchboard::new(mailbox.clone());
    let front = match simulator.add_front(front) {
        Ok(address) => address,
        Err(message) => return Outcome::not_run(Ending::Harness(message)),
    };
    let mut host = Bridge { simulator, mailbox, switchboard, front, processes: BTreeMap::new(), lacks: None };
    let subject = Subject::Real(Arc::new([("main".into(), Program::default())].into()));
    let outcome = suite.run(case, &subject, setting, &mut host);
    match host.lacks {
        Some(lacks) => Outcome { ending: Ending::Unsupported(lacks), ..outcome },
        None => outcome,
    }
}

struct Bridge<'s, S> {
    simulator: &'s mut S,
    mailbox: Mailbox,
    switchboard: Switchboard,
    front: Ipv4Addr,
    processes: BTreeMap<NodeName, Process>,
    /// What the case asked for, and the simulator cannot do.
    lacks: Option<String>,
}

impl<S: Simulator> Bridge<'_, S> {
    fn harness(&self, node: NodeName) -> Option<Harness> {
        self.processes.get(&node)?.harness()
    }

    fn launch(&mut self, node: NodeName) {
        let known = self.processes.contains_key(&node);
        let process = self.processes.entry(node).or_default();
        process.prepare(Harness::new(node, self.mailbox.clone()));
        if known { self.simulator.restart(node) } else { self.simulator.add_client(node, process.clone()) }
    }

    fn kill(&mut self, node: NodeName, how: Option<String>) {
        if let Some(harness) = self.harness(node) {
            harness.end(how);
            self.simulator.kill(node);
        }
    }

    fn cannot(&mut self, what: &str) {
        let lacks = self.lacks.get_or_insert(format!("{} cannot {what}", S::NAME));
        self.mailbox.fail(HostError::Harness(lacks.clone()));
    }

    fn set_paused(&mut self, node: NodeName, paused: bool) {
        if !self.simulator.set_paused(node, paused) {
            self.cannot("pause a client");
        }
    }
}

impl<S: Simulator> Host for Bridge<'_, S> {
    fn listen(&mut self, viewer: NodeName, address: SocketAddrV4) -> Result<SocketAddrV4, HostError> {
        Ok(SocketAddrV4::new(self.front, self.switchboard.listen(viewer, address)))
    }

    fn act(&mut self, action: Action) {
        match action {
            Action::Accept { viewer, address, accepting } => self.switchboard.set_accepting(viewer, address, accepting),
            Action::Write { socket, bytes } => self.switchboard.write(socket, bytes),
            Action::Close { socket, .. } => self.switchboard.close(socket),
            Action::Launch { node, launch } if launch.adapter => self.launch(node),
            Action::Launch { .. } | Action::Dial { .. } => self.cannot("run a real server"),
            Action::Stdin { node, bytes } => self.harness(node).iter().for_each(|harness| harness.hear(&bytes)),
            Action::Terminate { node } => self.kill(node, Some("a request to stop".into())),
            Action::Kill { node } => self.kill(node, None),
            Action::Pause { node } => self.set_paused(node, true),
            Action::Resume { node } => self.set_paused(node, false),
        }
    }

    fn wait(&mut self, deadline: Time, arrivals: &mut Vec<Arrival>) -> Result<Time, HostError> {
        let advanced = contain(|| self.simulator.advance(deadline, &self.mailbox));
        let now = advanced.unwrap_or_else(|message| Err(format!("a task panicked: {message}")));
        self.mailbox.collect(arrivals)?;
        now.map_err(|message| HostError::Target(Misconduct::Crash, message))
    }

    fn finish(&mut self) -> HostReport {
        self.processes.keys().copied().collect::<Vec<_>>().into_iter().for_each(|node| self.kill(node, None));
        HostReport::default()
    }
}
