//! The processes of one broker name: which is the master, and what each restart and failover was allowed to lose.
//!
//! No frame announces an election. So from the first fault that could cause one, the master counts as unknown, until
//! the servers have been left alone for a while and the name server names it.

use std::collections::BTreeMap;

use super::deployment::{Deployment, REGROUPING, WARM_UP};
use super::exchange::Now;
use super::surroundings::Surroundings;
use crate::rocketmq::NAME_SERVER;
use crate::{EventId, NodeName, Time};

/// A commit is safe after this many flush or copy periods (DL-22).
const PERIODS: u64 = 3;
/// A connected slave has a record after this long.
const REPLICATION_TIME: Time = Time::secs(10);

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Role {
    Master,
    Slave,
    Unsure,
}

/// A place in the series of shocks.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Stamp {
    /// How many shocks there have been.
    pub life: usize,
    /// How many of them may have lost something.
    pub era: usize,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum ShockKind {
    Restart,
    Crash,
    Promotion,
    /// The beginning or the end of a time in which a controller may have changed the master.
    Election,
}

impl ShockKind {
    pub fn words(self) -> &'static str {
        match self {
            ShockKind::Restart => "a clean restart",
            ShockKind::Crash => "a crash",
            ShockKind::Promotion | ShockKind::Election => "a failover",
        }
    }

    pub fn is_failover(self) -> bool {
        matches!(self, ShockKind::Promotion | ShockKind::Election)
    }
}

/// Something that happened to the master.
#[derive(Clone, Copy)]
pub struct Shock {
    pub kind: ShockKind,
    pub at: Time,
    pub event: EventId,
    /// Records written before this instant must survive it.
    pub log_safe_before: Time,
    /// So must the offsets, topics and groups of this instant, or later ones.
    pub tables_safe_before: Time,
}

/// Works out how old a change must be to have had enough healthy time in one stretch.
struct Window {
    needs: Time,
    healthy_since: Option<Time>,
    safe_before: Time,
}

impl Window {
    fn new(needs: Time) -> Window {
        Window { needs, healthy_since: Some(Time::ZERO), safe_before: Time::ZERO }
    }

    fn safe_before(&self, now: Time) -> Time {
        match self.healthy_since {
            Some(since) if since + self.needs <= now => now - self.needs,
            _ => self.safe_before,
        }
    }

    /// `healthy_from` counts only if the stretch begins now.
    fn update(&mut self, now: Time, healthy_from: Option<Time>) {
        self.safe_before = self.safe_before(now);
        self.healthy_since = healthy_from.map(|from| self.healthy_since.unwrap_or(from));
    }
}

struct Replica {
    runs: bool,
    /// `None` from when it runs again until its first answer, since a real program takes a while to start.
    warm_at: Option<Time>,
    /// Since when nothing from the master can have reached it.
    cut_off_since: Option<Time>,
}

pub struct Lineup {
    replicas: BTreeMap<NodeName, Replica>,
    master: Option<NodeName>,
    shocks: Vec<Shock>,
    /// The last shock that came while the master was known.
    last_sure_shock: Option<Shock>,
    era: usize,
    /// When the name server's word on the master can be trusted again.
    regrouped_at: Option<Time>,
    /// Whether any fault has ever come between the master and the name server.
    pub registration_disturbed: bool,
    disk: Window,
    log_copy: Window,
    table_copy: Window,
}

impl Lineup {
    pub fn new(deployment: &Deployment, name: &str) -> Lineup {
        let nodes = || deployment.processes.iter().copied().filter(|node| node.family() == name);
        let replica = |node| (node, Replica { runs: true, warm_at: Some(Time::ZERO), cut_off_since: None });
        Lineup {
            replicas: nodes().map(replica).collect(),
            master: nodes().next(),
            shocks: vec![],
            last_sure_shock: None,
            era: 0,
            regrouped_at: Some(Time::ZERO),
            registration_disturbed: false,
            disk: Window::new(deployment.flush_period * PERIODS),
            log_copy: Window::new(REPLICATION_TIME),
            table_copy: Window::new(deployment.copy_period * PERIODS),
        }
    }

    pub fn stamp(&self) -> Stamp {
        Stamp { life: self.shocks.len(), era: self.era }
    }

    pub fn shocks_since(&self, stamp: Stamp) -> &[Shock] {
        &self.shocks[stamp.life..]
    }

    pub fn slaves(&self) -> usize {
        self.replicas.len() - 1
    }

    pub fn role(&self, node: NodeName) -> Role {
        self.master.map_or(Role::Unsure, |master| if master == node { Role::Master } else { Role::Slave })
    }

    pub fn is_at_ease(&self, node: NodeName, at: Time) -> bool {
        self.replicas.get(&node).is_some_and(|replica| replica.runs && replica.warm_at.is_some_and(|warm| warm <= at))
    }

    pub fn slaves_are_connected(&self, at: Time) -> bool {
        self.log_copy.healthy_since.is_some_and(|since| since <= at)
    }

    pub fn cut_off_since(&self, node: NodeName) -> Option<Time> {
        self.replicas.get(&node)?.cut_off_since
    }

    /// No shock to come can take the tables back to before this instant.
    pub fn tables_safe_before(&self, now: Time) -> Time {
        let copied = if self.slaves() > 0 { self.table_copy.safe_before(now) } else { Time::NEVER };
        self.disk.safe_before(now).min(copied)
    }

    pub fn heard_from(&mut self, node: NodeName, now: Time) {
        if let Some(replica) = self.replicas.get_mut(&node).filter(|replica| replica.runs) {
            replica.warm_at.get_or_insert(now + WARM_UP);
        }
    }

    fn shock(&mut self, now: &Now, kind: ShockKind, log_is_kept: bool) {
        let (log_safe_before, tables_safe_before) = match kind {
            ShockKind::Restart => (Time::NEVER, Time::NEVER),
            ShockKind::Crash => (self.disk.safe_before(now.at), self.disk.safe_before(now.at)),
            _ if log_is_kept => (Time::NEVER, self.tables_safe_before(now.at)),
            _ => (self.log_copy.safe_before(now.at), self.tables_safe_before(now.at)),
        };
        let mut shock = Shock { kind, at: now.at, event: now.id, log_safe_before, tables_safe_before };
        if self.master.is_some() {
            self.last_sure_shock = Some(shock);
        } else if let Some(sure) = self.last_sure_shock {
            // The election may have come at any time since, so healthy time that followed it made nothing safe.
            (shock.log_safe_before, shock.tables_safe_before) = (sure.log_safe_before, sure.tables_safe_before);
        }
        self.shocks.push(shock);
        self.era += usize::from(kind != ShockKind::Restart);
    }

    pub fn went_down(&mut self, now: &Now, node: NodeName, clean: bool) {
        if self.master == Some(node) {
            self.shock(now, if clean { ShockKind::Restart } else { ShockKind::Crash }, false);
        }
    }

    /// A process has come or gone, which may start an election or end one.
    pub fn changed(&mut self, node: NodeName) {
        if self.replicas.contains_key(&node) {
            self.regrouped_at = None;
        }
    }

    pub fn promote(&mut self, now: &Now, node: NodeName, lose_tail: bool) {
        if !self.replicas.contains_key(&node) || self.master == Some(node) {
            return;
        }
        let by_controller = now.deployment.controller;
        self.shock(now, ShockKind::Promotion, !lose_tail && !by_controller);
        (self.master, self.regrouped_at) = ((!by_controller).then_some(node), None);
        self.registration_disturbed = true;
        for window in [&mut self.disk, &mut self.log_copy, &mut self.table_copy] {
            window.update(now.at, None);
        }
        for replica in self.replicas.values_mut() {
            replica.warm_at = replica.warm_at.map(|_| now.at + WARM_UP);
            replica.cut_off_since = None;
        }
    }

    /// The name server lists this master, in an answer to a request that arrived at `asked`.
    pub fn listed(&mut self, now: &Now, node: NodeName, asked: Time, surroundings: &Surroundings) {
        if self.master.is_none() && self.regrouped_at.is_some_and(|at| at <= asked) && self.is_at_ease(node, asked) {
            self.shock(now, ShockKind::Election, false);
            self.master = Some(node);
            self.survey(now, surroundings, Time::ZERO);
        }
    }

    /// Takes stock after a change in the faults. What they held back arrives within `aftermath`.
    pub fn survey(&mut self, now: &Now, surroundings: &Surroundings, aftermath: Time) {
        let nodes: Vec<NodeName> = self.replicas.keys().copied().collect();
        let registers = |node| surroundings.runs(NAME_SERVER) && !surroundings.may_part(node, NAME_SERVER);
        let master_registers = self.master.is_some_and(|master| surroundings.runs(master) && registers(master));
        self.registration_disturbed |= !master_registers || surroundings.routes_are_stale();
        if now.deployment.controller && self.slaves() > 0 && self.master.is_some() && !master_registers {
            self.shock(now, ShockKind::Election, false);
            self.master = None;
        }

        let in_touch =
            nodes.iter().all(|&one| nodes.iter().all(|&other| one == other || !surroundings.may_part(one, other)));
        let undisturbed = in_touch && nodes.iter().all(|&node| registers(node) && !surroundings.is_hindered(node));
        let regrouped_at = now.at + aftermath + REGROUPING;
        let trusted = undisturbed && !surroundings.routes_are_stale();
        self.regrouped_at = trusted.then(|| self.regrouped_at.unwrap_or(regrouped_at));
        let replicating = undisturbed && nodes.iter().all(|&node| surroundings.runs(node));
        for window in [&mut self.log_copy, &mut self.table_copy] {
            window.update(now.at, replicating.then_some(regrouped_at));
        }
        let flushing = self.master.is_some_and(|master| surroundings.runs(master));
        self.disk.update(now.at, flushing.then_some(now.at + WARM_UP));

        for (&node, replica) in &mut self.replicas {
            replica.runs = surroundings.runs(node);
            replica.warm_at.take_if(|_| !replica.runs);
            let cut_off = self.master.is_some_and(|master| master != node && surroundings.cuts_off(master, node));
            replica.cut_off_since = cut_off.then(|| replica.cut_off_since.unwrap_or(now.at));
        }
    }
}
