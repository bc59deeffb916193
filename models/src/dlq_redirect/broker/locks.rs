//! The lock table of one broker process (DL-1, DL-2), and what it means for a send (DL-4).

use std::collections::{BTreeMap, BTreeSet};

use super::exchange::{Exchange, Now, succeeded};
use super::lineup::Role;
use crate::dlq_redirect::{DL_1, DL_2, DL_16};
use crate::rocketmq::{Answer, Locking, Name, Queue, Reply};
use crate::{Breach, ConnId, EventId, Rule, Time};

#[derive(Default)]
pub struct Locks {
    /// The latest lock on each queue, by group.
    table: BTreeMap<Name, BTreeMap<Queue, Lock>>,
    /// The connections over which locks were taken, for as long as they are open and registered.
    attended: BTreeSet<ConnId>,
    /// How often the process has gone down.
    life: u32,
    /// No lock of any group lasts beyond this.
    last_expiry: Time,
}

struct Lock {
    /// `None` if it cannot be told whether anybody holds it, or who.
    holder: Option<Name>,
    /// It surely lasts until the first of these, and surely not beyond the second.
    expiry: (Time, Time),
    /// When it would have run out with no renewal.
    first_expiry: Time,
    granted: EventId,
    conn: ConnId,
    life: u32,
    released: Option<EventId>,
    /// An unlock by another client.
    meddled: Option<EventId>,
}

/// The state of a lock during an exchange.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Standing {
    Held,
    Unsure,
    Released,
    Expired,
    /// It would still hold, had the process not gone down.
    Forgotten,
}

/// What the locks say about a send to a group's retry topic.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Locked {
    Yes(EventId),
    Unsure,
    /// With the lock that comes nearest to counting, if there is one.
    No(Option<NearMiss>),
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum NearMiss {
    OtherBroker,
    OtherGroup,
    Ended,
    BeforeRestart,
}

impl Locks {
    fn standing(&self, lock: &Lock, began: Time, ended: Time) -> Standing {
        match lock {
            Lock { released: Some(_), .. } => Standing::Released,
            Lock { expiry: (_, latest), .. } if *latest < began => Standing::Expired,
            Lock { life, .. } if *life != self.life => Standing::Forgotten,
            Lock { holder: Some(_), expiry: (earliest, _), .. } if ended < *earliest => Standing::Held,
            _ => Standing::Unsure,
        }
    }

    fn get(&self, group: &str, queue: &Queue) -> Option<&Lock> {
        self.table.get(group)?.get(queue)
    }

    pub fn holds(&self, group: &str, queue: &Queue, now: Time) -> bool {
        self.get(group, queue).is_some_and(|lock| self.standing(lock, now, now) == Standing::Held)
    }

    /// A send arrives at `now` and is dealt with by `at_latest`.
    pub fn of_group(&self, group: &str, now: Time, at_latest: Time) -> Locked {
        let (mut unsure, mut near) = (false, (now <= self.last_expiry).then_some(NearMiss::OtherGroup));
        for lock in self.table.get(group).into_iter().flat_map(BTreeMap::values) {
            match self.standing(lock, now, at_latest) {
                Standing::Held => return Locked::Yes(lock.granted),
                Standing::Unsure => unsure = true,
                Standing::Released | Standing::Expired => near = near.max(Some(NearMiss::Ended)),
                Standing::Forgotten => near = Some(NearMiss::BeforeRestart),
            }
        }
        if unsure { Locked::Unsure } else { Locked::No(near) }
    }

    /// The connection has closed, or its client has unregistered.
    pub fn abandoned(&mut self, conn: ConnId) {
        self.attended.remove(&conn);
    }

    pub fn went_down(&mut self) {
        self.life += 1;
    }

    /// `held_elsewhere` lists the requested queues that another process has granted to somebody.
    pub fn lock(
        &mut self,
        now: &mut Now,
        exchange: &Exchange,
        locking: &Locking,
        answer: Option<&Answer>,
        held_elsewhere: &BTreeSet<&Queue>,
    ) {
        let granted: Option<BTreeSet<&Queue>> = match answer {
            Some(Answer { reply: Reply::Locked(queues), .. }) => Some(queues.iter().collect()),
            Some(Answer { code, .. }) if exchange.at_ease => {
                let rule = if exchange.role == Role::Master { DL_1 } else { DL_2 };
                now.ledger.broke(rule, "a lock request gets an error", || {
                    Breach::new("code 0 and the queues granted", format!("code {code}")).because([exchange.began.id])
                });
                None
            }
            _ => None,
        };
        for queue in locking.queues.iter() {
            let outcome = granted.as_ref().filter(|_| !exchange.contended).map(|granted| granted.contains(queue));
            let lawful = outcome.is_some_and(|granted| {
                self.judge(now, exchange, locking, queue, granted, held_elsewhere.contains(queue))
            });
            match outcome {
                Some(true) => self.grant(now, exchange, &locking.group, queue, Some(&locking.client)),
                Some(false) if lawful => {}
                _ => self.grant(now, exchange, &locking.group, queue, None),
            }
        }
        self.attended.insert(exchange.conn);
    }

    /// Returns whether the answer was lawful.
    fn judge(
        &self,
        now: &mut Now,
        exchange: &Exchange,
        locking: &Locking,
        queue: &Queue,
        granted: bool,
        held_elsewhere: bool,
    ) -> bool {
        let lock = self.get(&locking.group, queue);
        let standing = lock.map(|lock| self.standing(lock, exchange.began.at, now.at));
        let own = lock.is_some_and(|lock| lock.holder.as_ref() == Some(&locking.client));
        let (rule, due, circumstances): (&Rule, _, _) = match lock.zip(standing) {
            Some((_, Standing::Held | Standing::Unsure)) if own => (DL_1, true, "its own lock"),
            Some((_, Standing::Unsure)) => return true,
            Some((lock, Standing::Held)) => match lock {
                Lock { conn, .. } if !self.attended.contains(conn) => (DL_2, false, "a lock whose holder has left"),
                Lock { meddled: Some(_), .. } => (DL_1, false, "a held lock that another client tried to release"),
                Lock { first_expiry, .. } if *first_expiry < now.at => (DL_1, false, "a lock that was renewed"),
                _ => (DL_1, false, "a held lock"),
            },
            Some((_, Standing::Forgotten)) if !own => (DL_16, true, "a lock from before the restart"),
            _ if held_elsewhere => (DL_2, true, "a lock that is held only on another process"),
            _ if exchange.role != Role::Master => (DL_2, true, "a free lock on a slave"),
            Some((_, Standing::Expired)) => (DL_1, true, "a lock whose lease has run out"),
            Some((_, Standing::Released)) => (DL_1, true, "a lock that was released"),
            _ => (DL_1, true, "a free lock"),
        };
        now.ledger.reach(("lock", circumstances));
        let [should, did] = [due, granted].map(|granted| if granted { "grants" } else { "refuses" });
        now.ledger.expect(rule, granted == due, &format!("{did} {circumstances}"), || {
            let (node, Locking { client, group, .. }) = (exchange.node, locking);
            let earlier = lock.into_iter().flat_map(|lock| [Some(lock.granted), lock.meddled, lock.released]);
            Breach::new(
                format!("{node} {should} {queue} to {client} of {group}: {circumstances}"),
                format!("it {did} it"),
            )
            .because(earlier.flatten().chain([exchange.began.id]))
        })
    }

    fn grant(&mut self, now: &Now, exchange: &Exchange, group: &Name, queue: &Queue, holder: Option<&Name>) {
        let (lease, error) = (now.deployment.lease, now.deployment.clock_error());
        let expiry = (exchange.began.at + lease - error, now.at + lease + error);
        let renewed = self.get(group, queue).filter(|lock| {
            lock.holder.as_ref() == holder && self.standing(lock, exchange.began.at, now.at) == Standing::Held
        });
        let lock = Lock {
            holder: holder.cloned(),
            expiry,
            first_expiry: renewed.map_or(expiry.0, |lock| lock.first_expiry),
            granted: now.id,
            conn: exchange.conn,
            life: self.life,
            released: None,
            meddled: None,
        };
        self.last_expiry = expiry.1;
        self.table.entry(group.clone()).or_default().insert(queue.clone(), lock);
    }

    pub fn unlock(&mut self, exchange: &Exchange, locking: &Locking, answer: Option<&Answer>) {
        let Some(locks) = self.table.get_mut(&locking.group) else { return };
        for queue in locking.queues.iter() {
            let Some(lock) = locks.get_mut(queue).filter(|lock| lock.released.is_none()) else { continue };
            match &lock.holder {
                Some(holder) if *holder != locking.client => lock.meddled = Some(exchange.began.id),
                Some(_) if succeeded(answer) && !exchange.contended => lock.released = Some(exchange.began.id),
                _ => lock.holder = None,
            }
        }
    }
}
