//! Judges a history by UK-1 to UK-36.
//!
//! The table is known only through the observer's sights, so a reply is judged at the first sight that began after
//! it. A call that fails while a fault may be at work has an unknown outcome, which the rows settle.

mod comebacks;
mod failures;
mod inserts;
mod keys;
mod notifications;
mod sights;
mod table;
mod trouble;
mod units;

use std::collections::BTreeMap;

use self::table::Table;
use self::trouble::{Spells, Trouble};
use self::units::{Unit, Work};
use super::key::WallClock;
use super::{Abilities, Call, Chore, Note, Replication, Reply, Topology};
use crate::{Entry, Event, EventId, Ledger, Model, NodeName, Time};

pub struct Checker {
    replication: Option<Replication>,
    on_standby: Option<NodeName>,
    real_time: bool,
    /// Of the event being judged.
    now: Stamp,
    clients: BTreeMap<NodeName, Client>,
    /// Answered, and waiting for a sight.
    unsettled: Vec<Attempt>,
    table: Table,
    clock: WallClock,
    work: Work,
    trouble: Trouble,
    /// When rows may have changed by other means than an insert: chores, retries and schedulers.
    meddling: Spells,
    chore: Option<(Chore, Stamp)>,
    /// The last call or chore that may change the table.
    last_stir: EventId,
    keys: keys::Keys,
    ids: inserts::Ids,
    notifications: notifications::Notifications,
    schedulers: comebacks::Schedulers,
}

#[derive(Clone, Copy, Default)]
struct Stamp {
    event: EventId,
    at: Time,
}

#[derive(Default)]
struct Client {
    abilities: Abilities,
    open: Option<Attempt>,
    /// Its place in [`Work::units`].
    transaction: Option<usize>,
}

/// One call.
struct Attempt {
    client: NodeName,
    call: Call,
    began: Stamp,
    /// When the look began whose sight was the last before the call.
    known_at: EventId,
    /// What it commits with, if it writes jobs.
    unit: Option<usize>,
    ended: Stamp,
    reply: Reply,
    /// A fault may explain a failure.
    disturbed: bool,
    /// When it began, the last sight showed the table as it was, and nothing else was under way.
    is_alone: bool,
}

impl Checker {
    pub fn new(topology: &Topology, real_time: bool) -> Checker {
        Checker {
            replication: topology.standby,
            on_standby: topology.on_standby,
            real_time,
            now: Stamp::default(),
            clients: BTreeMap::new(),
            unsettled: vec![],
            table: Table::default(),
            clock: WallClock::default(),
            work: Work::default(),
            trouble: Trouble::default(),
            meddling: Spells::default(),
            chore: None,
            last_stir: 0,
            keys: Default::default(),
            ids: Default::default(),
            notifications: Default::default(),
            schedulers: Default::default(),
        }
    }

    fn note(&mut self, note: &Note, ledger: &mut Ledger) {
        match note {
            Note::Ready { client, abilities } => {
                self.clients.entry(*client).or_default().abilities = abilities.clone();
                if !(abilities.retry || abilities.scheduler || abilities.partner.is_some()) {
                    ledger.unsupported(super::UK_28, "a way to retry a job or to run the scheduler");
                }
            }
            Note::Called { client, call } => self.called(*client, call),
            Note::Replied { client, reply } => self.as_client(*client, ledger, |this, ledger| {
                this.replied(*client, reply, ledger);
            }),
            Note::Looking => self.table.looking = self.now,
            Note::Saw { changed, gone, clock, notifications, missed_notifications } => {
                self.clock = WallClock::new(*clock, self.table.looking.at, self.now.at);
                self.trouble.primary_answered(self.table.looking.event, self.now.event);
                self.saw(changed, gone, ledger);
                self.heard(notifications, *missed_notifications, ledger);
                self.settle(ledger);
            }
            Note::ChoreBegan(chore) => {
                self.chore = Some((chore.clone(), self.now));
                if !matches!(chore, Chore::TryLock { .. }) {
                    self.stir();
                    self.meddling.begin();
                }
            }
            Note::ChoreEnded(outcome) => match self.chore.take() {
                Some((Chore::TryLock { id }, began)) => self.tried_lock(id, began, outcome, ledger),
                _ => self.meddling.end(self.now.event),
            },
            Note::Promoted => self.trouble.promoted(self.now.event),
            Note::Narrowed { route, probe, flaw, .. } => self.keys.narrowed(*route, probe, *flaw, ledger),
        }
    }

    /// What a partner does on its own is not our target's doing, so it goes into no verdict.
    fn as_client(&mut self, client: NodeName, ledger: &mut Ledger, judge: impl FnOnce(&mut Self, &mut Ledger)) {
        if self.is_partner(client) { judge(self, &mut Ledger::default()) } else { judge(self, ledger) }
    }

    fn is_partner(&self, client: NodeName) -> bool {
        self.clients.get(&client).is_some_and(|client| client.abilities.partner.is_some())
    }

    fn called(&mut self, client: NodeName, call: &Call) {
        let unit = self.unit_for(client, call);
        let is_alone = !self.meddling.since(self.table.known_at) && self.work.pending.is_empty();
        match call {
            Call::Keys(_) | Call::StopScheduler => {}
            Call::StartScheduler => {
                self.stir();
                self.start_shift(client, is_alone);
            }
            _ => self.stir(),
        }
        if matches!(call, Call::Retry { .. }) {
            self.meddling.begin();
        }
        let (call, began, known_at) = (call.clone(), self.now, self.table.known_at);
        let attempt = Attempt {
            client,
            call,
            began,
            known_at,
            unit,
            ended: began,
            reply: Reply::Done,
            disturbed: false,
            is_alone,
        };
        self.clients.entry(client).or_default().open = Some(attempt);
    }

    fn replied(&mut self, client: NodeName, reply: &Reply, ledger: &mut Ledger) {
        let Some(Client { open, abilities, .. }) = self.clients.get_mut(&client) else { return };
        let Some(mut attempt) = open.take() else { return };
        if let (Call::Keys(probes), Reply::Keys(answers)) = (&attempt.call, reply) {
            if abilities.partner.is_none() {
                self.keys.computed(probes, answers, abilities, self.now.event, ledger);
            }
            return;
        }
        (attempt.ended, attempt.reply) = (self.now, reply.clone());
        let since = self.unit(&attempt).map_or(attempt.began.event, |unit| unit.began);
        attempt.disturbed = self.trouble.touched(client, since);
        // A retry that a fault cut off may yet take effect at any time.
        if matches!(attempt.call, Call::Retry { .. }) && !(attempt.disturbed && matches!(reply, Reply::Failed(_))) {
            self.meddling.end(self.now.event);
        }
        match reply {
            Reply::Failed(failure) => self.failed(&mut attempt, failure, ledger),
            Reply::Inserted(results) => self.inserted(&attempt, results, ledger),
            Reply::Done | Reply::Keys(_) => {}
        }
        self.advance_unit(&attempt);
        self.expect_notifications(&attempt);
        if attempt.call == Call::StopScheduler {
            self.end_shift(client);
        }
        self.unsettled.push(attempt);
    }

    fn settle(&mut self, ledger: &mut Ledger) {
        let seen = self.unsettled.partition_point(|attempt| attempt.ended.event < self.table.known_at);
        for attempt in self.unsettled.drain(..seen).collect::<Vec<_>>() {
            self.as_client(attempt.client, ledger, |this, ledger| {
                match (&attempt.call, &attempt.reply) {
                    (Call::Insert { tickets, .. }, Reply::Inserted(results)) => {
                        this.settle_insert(&attempt, tickets, results, ledger);
                    }
                    (Call::Retry { id }, _) => this.settle_retry(&attempt, *id, ledger),
                    (Call::StopScheduler, _) => this.settle_scheduler(&attempt, ledger),
                    _ => {}
                }
                this.settle_unit(&attempt, ledger);
            });
        }
    }

    fn stir(&mut self) {
        self.last_stir = self.now.event;
    }

    fn unit(&self, attempt: &Attempt) -> Option<&Unit> {
        self.work.units.get(attempt.unit?)
    }

    /// Whatever the client had begun may or may not take effect.
    fn client_died(&mut self, name: NodeName) {
        let Some(client) = self.clients.get_mut(&name) else { return };
        let open = client.open.take();
        for unit in client.transaction.take().into_iter().chain(open.as_ref().and_then(|attempt| attempt.unit)) {
            self.work.abandon(unit);
        }
        self.end_shift(name);
    }

    fn finish(&mut self, ledger: &mut Ledger) {
        for client in self.clients.keys().copied().collect::<Vec<_>>() {
            self.as_client(client, ledger, |this, ledger| {
                this.never_answered(client, ledger);
                this.settle_unknown_units(client, ledger);
            });
        }
    }
}

impl<F> Model<F, Note> for Checker {
    fn observe(&mut self, entry: &Entry<F, Note>, ledger: &mut Ledger) {
        self.now = Stamp { event: entry.id, at: entry.at };
        self.trouble.observe(entry);
        match &entry.event {
            Event::Note(note) => self.note(note, ledger),
            Event::Down(node) => {
                // Ids that no commit used may be given out again after a crash or a failover.
                self.ids = Default::default();
                self.client_died(*node);
            }
            Event::Finished => self.finish(ledger),
            _ => {}
        }
        if matches!(entry.event, Event::Finished | Event::Aborted(_)) {
            self.keys.blame_the_rest(ledger);
            let has_written =
                |sent: &units::Sent| sent.first_seen.is_some() && !self.is_partner(self.work.units[sent.unit].client);
            if !self.keys.has_made_one && !self.work.jobs.values().any(has_written) {
                ledger.found_idle();
            }
        }
    }
}
