//! When faults may explain what a client reports.

use std::collections::{BTreeMap, BTreeSet};

use crate::unique_keys::{CLIENTS, Note, PRIMARY, STANDBY};
use crate::{Closing, ConnId, Entry, Event, EventId, Fault, NodeName};

/// Upstream allows an adapter this many.
const MOST_POOLED_CONNECTIONS: usize = 10;

/// Stretches of a history, which may overlap.
#[derive(Default)]
pub struct Spells {
    open: u32,
    last_end: Option<EventId>,
}

impl Spells {
    pub fn begin(&mut self) {
        self.open += 1;
    }

    pub fn end(&mut self, event: EventId) {
        (self.open, self.last_end) = (self.open.saturating_sub(1), Some(event));
    }

    /// Whether one reaches past this event.
    pub fn since(&self, event: EventId) -> bool {
        self.open > 0 || self.last_end > Some(event)
    }
}

#[derive(Default)]
pub struct Trouble {
    faults: Spells,
    outage: Outage,
    pub failover: Spells,
    pub is_promoted: bool,
    clients: BTreeMap<NodeName, Connections>,
}

#[derive(Clone, Copy, Default, PartialEq)]
enum Outage {
    #[default]
    None,
    Down,
    /// The process is back since this event, but may still be recovering.
    Starting(EventId),
}

#[derive(Default)]
struct Connections {
    /// Each that the client did not close by itself.
    broken: BTreeSet<ConnId>,
    closed: BTreeSet<ConnId>,
    last_break: Option<EventId>,
    /// The broken ones that its pool may not have noticed yet.
    spare_failures: usize,
    /// It has inserted nothing since one broke.
    is_recovering: bool,
}

impl Trouble {
    pub fn observe<F>(&mut self, entry: &Entry<F, Note>) {
        let primary = if self.is_promoted { STANDBY } else { PRIMARY };
        match &entry.event {
            Event::Fault(Fault::Promote { node: STANDBY, .. }, _) if !self.is_promoted && !self.failover.since(0) => {
                self.failover.begin();
                self.lose_primary();
            }
            Event::Fault(Fault::Promote { .. } | Fault::Reset(_), _) => {
                self.faults.begin();
                self.faults.end(entry.id);
            }
            Event::Fault(fault, _) => {
                self.faults.begin();
                if *fault == Fault::Restart(primary) {
                    self.lose_primary();
                }
            }
            Event::Lifted(_) => self.faults.end(entry.id),
            Event::Down(node) if *node == primary => self.lose_primary(),
            Event::Down(node) => drop(self.clients.remove(node)),
            Event::Up(node) if *node == primary && self.outage == Outage::Down && !self.failover.since(entry.id) => {
                self.outage = Outage::Starting(entry.id);
            }
            Event::Closed(hop, how) => {
                let Some(client) = [hop.from, hop.to].into_iter().find(|end| CLIENTS.contains(end)) else { return };
                let connections = self.clients.entry(client).or_default();
                if hop.from == client && *how == Closing::Own {
                    connections.closed.insert(hop.conn);
                } else if !connections.closed.contains(&hop.conn) {
                    let spare = connections.spare_failures + usize::from(connections.broken.insert(hop.conn));
                    connections.spare_failures = spare.min(MOST_POOLED_CONNECTIONS);
                    (connections.last_break, connections.is_recovering) = (Some(entry.id), true);
                }
            }
            _ => {}
        }
    }

    fn lose_primary(&mut self) {
        if std::mem::replace(&mut self.outage, Outage::Down) == Outage::None {
            self.faults.begin();
        }
    }

    pub fn promoted(&mut self, event: EventId) {
        self.lose_primary();
        (self.is_promoted, self.outage) = (true, Outage::Starting(event));
        self.failover.end(event);
    }

    /// A look that began at `asked` has been answered.
    pub fn primary_answered(&mut self, asked: EventId, event: EventId) {
        if matches!(self.outage, Outage::Starting(since) if since < asked) {
            self.outage = Outage::None;
            self.faults.end(event);
        }
    }

    /// Whether any fault has been at work since this event.
    pub fn since(&self, event: EventId) -> bool {
        self.faults.since(event)
    }

    pub fn touched(&self, client: NodeName, since: EventId) -> bool {
        self.since(since) || self.was_cut(client, since)
    }

    pub fn was_cut(&self, client: NodeName, since: EventId) -> bool {
        self.clients.get(&client).is_some_and(|connections| connections.last_break > Some(since))
    }

    /// Whether a dead connection in the client's pool may explain one more failure.
    pub fn excuse(&mut self, client: NodeName) -> bool {
        let spare = &mut self.clients.entry(client).or_default().spare_failures;
        std::mem::replace(spare, spare.saturating_sub(1)) > 0
    }

    pub fn is_recovering(&self, client: NodeName) -> bool {
        self.clients.get(&client).is_some_and(|connections| connections.is_recovering)
    }

    /// The client has reached the table. Returns whether that is its first time since a connection broke.
    pub fn recovered(&mut self, client: NodeName) -> bool {
        self.clients.get_mut(&client).is_some_and(|connections| std::mem::take(&mut connections.is_recovering))
    }
}
