//! What one broker process keeps for itself, and what it may do as a slave (DL-15).

use std::collections::BTreeMap;

use super::exchange::{Exchange, Moment, Now, changes_state, succeeded};
use super::locks::Locks;
use crate::dlq_redirect::{DL_15, DL_16};
use crate::rocketmq::{Answer, Code, Heartbeat, Kind, Name, Perm, Properties, Queue, Reply};
use crate::{Breach, ConnId, EventId, Time};

const PERMISSION_SETTING: &str = "brokerPermission";

pub struct Process {
    pub locks: Locks,
    /// `None` if it cannot be told.
    pub writable: Option<bool>,
    /// Its other settings are still those of the deployment.
    pub as_deployed: bool,
    permission_changed: bool,
    open: BTreeMap<(ConnId, i32), Exchange>,
    /// How many of those change something, and the latest of them.
    changing: usize,
    latest_change: Option<(ConnId, i32)>,
    /// Each group's latest heartbeat, and whether the process has gone down since.
    heartbeats: BTreeMap<Name, (EventId, bool)>,
    /// The length that it last gave for each queue, as a slave.
    lengths: BTreeMap<Queue, (i64, Moment)>,
}

impl Process {
    pub fn new() -> Process {
        Process {
            locks: Locks::default(),
            writable: Some(true),
            as_deployed: true,
            permission_changed: false,
            open: BTreeMap::new(),
            changing: 0,
            latest_change: None,
            heartbeats: BTreeMap::new(),
            lengths: BTreeMap::new(),
        }
    }

    pub fn is_changing(&self) -> bool {
        self.changing > 0
    }

    /// Another change has arrived. Returns the one that it may overtake; any before that is contended already.
    pub fn contend(&mut self) -> Option<&Exchange> {
        let exchange = self.open.get_mut(&self.latest_change?)?;
        exchange.contended = true;
        Some(exchange)
    }

    /// Returns the exchange that had this id, if a client has used it twice.
    pub fn open(&mut self, id: i32, exchange: Exchange) -> Option<Exchange> {
        let key = (exchange.conn, id);
        let displaced = self.close(key);
        if changes_state(&exchange.request) {
            (self.changing, self.latest_change) = (self.changing + 1, Some(key));
        }
        self.open.insert(key, exchange);
        displaced
    }

    pub fn close(&mut self, key: (ConnId, i32)) -> Option<Exchange> {
        let exchange = self.open.remove(&key)?;
        self.changing -= usize::from(changes_state(&exchange.request));
        Some(exchange)
    }

    /// The exchanges that can no longer be answered: those of one connection, or all.
    pub fn abandon(&mut self, conn: Option<ConnId>) -> Vec<Exchange> {
        let (first, last) = conn.map_or((ConnId(0), ConnId(u32::MAX)), |conn| (conn, conn));
        let keys: Vec<_> = self.open.range((first, i32::MIN)..=(last, i32::MAX)).map(|(key, _)| *key).collect();
        keys.into_iter().filter_map(|key| self.close(key)).collect()
    }

    pub fn went_down(&mut self) {
        self.locks.went_down();
        self.heartbeats.values_mut().for_each(|(_, forgotten)| *forgotten = true);
        self.lengths.clear();
        // Whether a changed setting outlasts the process depends on how it is started.
        self.writable.take_if(|_| self.permission_changed);
    }

    /// The change is under way or, if `done`, has surely taken effect.
    pub fn change_settings(&mut self, settings: &Properties, done: bool) {
        self.as_deployed &= settings.iter().all(|(name, _)| name == PERMISSION_SETTING);
        if let Some(value) = settings.get(PERMISSION_SETTING) {
            let writable = value.parse().ok().map(|bits| Perm(bits).has(Perm::WRITE));
            self.permission_changed |= writable != Some(true);
            self.writable = writable.filter(|_| done || writable == self.writable);
        }
    }

    pub fn heartbeat(&mut self, now: &Now, heartbeat: &Heartbeat) {
        self.heartbeats.extend(heartbeat.consumers.iter().map(|consumer| (consumer.group.clone(), (now.id, false))));
    }

    pub fn listed_members(&self, now: &mut Now, group: &Name, answer: &Answer) {
        if let Some(&(heartbeat, true)) = self.heartbeats.get(group) {
            let has_members = matches!(&answer.reply, Reply::Members(members) if !members.is_empty());
            now.ledger.expect(DL_16, !has_members, "members outlast a restart", || {
                Breach::new(format!("no members of {group} before their next heartbeat"), answer.to_string())
                    .because([heartbeat])
            });
        }
    }

    pub fn answered_as_slave(&self, now: &mut Now, exchange: &Exchange, answer: &Answer) {
        let kind = exchange.request.kind();
        let must_refuse = match kind {
            Kind::Send | Kind::SendBack => true,
            Kind::Pull if self.as_deployed => !now.deployment.slave_read,
            Kind::Heartbeat | Kind::QueryOffset | Kind::Commit | Kind::Members => false,
            _ => return,
        };
        now.ledger.reach(("slave", kind));
        let (lawful, expected, shape) = if must_refuse {
            let what = if succeeded(Some(answer)) { "accepts" } else { "gives another code for" };
            (answer.code == Code::BUSY, "refuses it with code 2", format!("a slave {what} a {kind}"))
        } else {
            let refused = [Code::BUSY, Code::UNSUPPORTED, Code::UNAVAILABLE].contains(&answer.code);
            (!refused, "serves it", format!("a slave refuses a {kind}"))
        };
        now.ledger.expect(DL_15, lawful, &shape, || {
            Breach::new(format!("{} is a slave, and {expected}", exchange.node), answer.to_string())
                .because([exchange.began.id])
        });
    }

    /// A slave that hears nothing from its master has no business making a queue longer. `falls_due` says whether a
    /// delayed copy for the queue became due between two instants.
    pub fn measured_as_slave(
        &mut self,
        now: &mut Now,
        exchange: &Exchange,
        (queue, length): (&Queue, i64),
        cut_off_since: Option<Time>,
        falls_due: impl Fn(Time, Time) -> bool,
    ) {
        let slack = now.deployment.slack();
        let Some(since) = cut_off_since.filter(|since| *since + slack <= exchange.began.at) else { return };
        match self.lengths.get(queue).copied().filter(|(_, measured)| since <= measured.at) {
            Some((earlier, measured)) if length > earlier => {
                now.ledger.broke(DL_15, "a slave's queue grows without its master", || {
                    let node = exchange.node;
                    let expected = format!("{queue} stays at {earlier} messages on {node}, cut off since {since}");
                    Breach::new(expected, format!("it has {length}")).because([measured.id])
                });
            }
            Some((_, measured)) if falls_due(measured.at, exchange.began.at - slack) => now.ledger.held(DL_15),
            Some(_) => return,
            None => {}
        }
        self.lengths.insert(queue.clone(), (length, now.moment()));
    }
}
