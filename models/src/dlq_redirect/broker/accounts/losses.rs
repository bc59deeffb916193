//! What is gone, and whether a fault of the run excuses that (DL-16, DL-17).

use std::collections::BTreeMap;

use super::{Account, Accounts, Lineage};
use crate::dlq_redirect::broker::exchange::{Moment, Now};
use crate::dlq_redirect::broker::lineup::{Lineup, Shock, ShockKind};
use crate::dlq_redirect::broker::log::Record;
use crate::dlq_redirect::broker::write::{Outcome, Write, WriteId};
use crate::dlq_redirect::{DL_3, DL_8, DL_9, DL_11, DL_12, DL_16, DL_17, DL_18};
use crate::rocketmq::Message;
use crate::{Breach, BreachKind, EventId};

/// Of the records that were last seen in one era and have been looked for in another: the first that is gone, and the
/// last that is left.
#[derive(Default)]
pub struct Survivors(BTreeMap<(usize, usize), [Option<Found>; 2]>);

/// A record's physical offset, and the answer that showed what has become of it.
type Found = (i64, EventId);

impl Survivors {
    fn note(&mut self, now: &mut Now, eras: (usize, usize), record: &Record, is_left: bool) {
        let [first_gone, last_left] = self.0.entry(eras).or_default();
        let found = (record.message.physical_offset, now.id);
        if is_left {
            *last_left = (*last_left).max(Some(found));
        } else {
            *first_gone = Some(first_gone.map_or(found, |first| first.min(found)));
        }
        let hole = first_gone.zip(*last_left).filter(|(gone, left)| gone.0 < left.0);
        now.ledger.expect(DL_16, hole.is_none(), "the log has a hole after a crash or failover", || {
            let (gone, left) = hole.unwrap_or((found, found));
            let observed = format!("the record at {} is gone, but the later one at {} is there", gone.0, left.0);
            Breach::new("an unbroken beginning of the old log", observed).because([gone.1, left.1])
        });
    }
}

fn describe(message: &Message) -> String {
    format!("{} at {} offset {}", message.unique_key().unwrap_or("the message"), message.queue, message.queue_offset)
}

/// Whether the shock was free to lose the write's copy.
fn excuses(now: &Now, shock: &Shock, write: &Write) -> bool {
    let Outcome::Acknowledged { answered, replicated, .. } = write.outcome else { return true };
    // A release is a write of its own, which waits for nobody.
    let may_be_released = write.level > 0 && write.began.at + write.delay <= shock.at + now.deployment.slack();
    let written = if may_be_released { answered.at + write.delay + now.deployment.slack() } else { answered.at };
    // An operator may promote a slave that the controller has stopped waiting for.
    let forced = shock.kind == ShockKind::Promotion && now.deployment.controller;
    written >= shock.log_safe_before && (!replicated || may_be_released || forced)
}

impl Accounts {
    pub(super) fn survived(&mut self, now: &mut Now, lineup: &Lineup, record: &Record) {
        let stamp = lineup.stamp();
        if record.stamp.era != stamp.era {
            self.survivors.note(now, (record.stamp.era, stamp.era), record, true);
        } else if record.stamp != stamp {
            now.ledger.held(DL_16);
        }
    }

    /// A record that was pulled earlier is `replaced` by another, or lies beyond the end of its queue.
    pub(super) fn gone(&mut self, now: &mut Now, lineup: &Lineup, record: &Record, replaced: bool) {
        let (stamp, shocks) = (lineup.stamp(), lineup.shocks_since(record.stamp));
        let unprovoked = record.stamp.era == stamp.era;
        now.ledger.reach(("gone", replaced, shocks.last().map(|shock| shock.kind)));
        let breach = || {
            let observed = if replaced { "another record lies there" } else { "the queue ends before it" };
            Breach::new(format!("{} is still there", describe(&record.message)), observed).because([record.seen])
        };
        match shocks.last() {
            None => now.ledger.broke(DL_9, "a stored message changes with no fault", breach),
            Some(_) if unprovoked => now.ledger.broke(DL_16, "a message is gone after a clean restart", breach),
            Some(_) => self.survivors.note(now, (record.stamp.era, stamp.era), record, false),
        }
        let by_election = shocks.iter().all(|shock| shock.kind != ShockKind::Promotion);
        if now.deployment.hides_tail() && lineup.slaves() > 0 && by_election && !unprovoked {
            now.ledger.broke(DL_17, "consumers saw a record that no slave had", breach);
        }
        let Some(id) = record.write else { return };
        let account = &mut self.accounts[id];
        account.copies -= 1;
        account.closed |= unprovoked;
        // A delayed copy may yet be released again.
        if account.write.level == 0 || record.message.queue.topic != account.write.topic() {
            self.close(now, lineup, id, record.seen);
        }
    }

    /// Goes through the writes that have no copy, as far as their topics have been read.
    pub fn audit(&mut self, now: &mut Now, lineup: &Lineup) {
        for id in 0..self.accounts.len() {
            if let Some(missed) = self.found_missing(now, lineup, &self.accounts[id].write) {
                self.close(now, lineup, id, missed.id);
            }
        }
    }

    /// The reading by which every topic that might hold the write's copy should have shown it.
    fn found_missing(&self, now: &Now, lineup: &Lineup, write: &Write) -> Option<Moment> {
        let (stamp, dead_letter) = (lineup.stamp(), write.is_dead_letter());
        let answered = write.answered()?.at + now.deployment.slack();
        let due = if write.is_exhausted() == Some(true) { answered } else { answered + write.delay };
        let read = |topic, belongs_there: bool| {
            // A failover may lose a topic and keep its records.
            let absent =
                self.log.found_absent(&topic, stamp).filter(|_| !belongs_there || write.stamp.era == stamp.era);
            self.log.read_fully(&topic, stamp).into_iter().chain(absent).find(|moment| moment.at > due)
        };
        let own = read(write.topic(), dead_letter != Some(true))?;
        match write.dead_letter_topic() {
            Some(topic) => {
                read(topic, dead_letter != Some(false)).map(|dead| if dead_letter == Some(true) { dead } else { own })
            }
            None => Some(own),
        }
    }

    /// The verdict on a write whose copy is nowhere to be found.
    fn close(&mut self, now: &mut Now, lineup: &Lineup, id: WriteId, evidence: EventId) {
        let account = &mut self.accounts[id];
        if account.copies > 0 || std::mem::replace(&mut account.closed, true) {
            return;
        }
        let Account { write, repeats, .. } = &self.accounts[id];
        let Outcome::Acknowledged { answered, replicated, .. } = write.outcome else { return };
        match write.stores {
            Some(true) => {}
            Some(false) => return now.ledger.held(if write.is_send() { DL_8 } else { DL_11 }),
            None => return,
        }
        let shocks = lineup.shocks_since(write.stamp);
        if let Some(shock) = shocks.iter().find(|shock| excuses(now, shock, write)) {
            now.ledger.reach(("lost", write.is_send(), write.level > 0, shock.kind));
            return now.ledger.held(DL_17);
        }

        // Its copy may have been booked to a write that is like it, and that can spare one.
        let kin = self.by_lineage.get(&Lineage::of(write)).into_iter().flatten().map(|other| &self.accounts[*other]);
        let alike: Vec<_> = kin.filter(|other| other.copies > 0 && other.write.is_like(write)).collect();
        let is_excused = |write: &Write| {
            let shocks = lineup.shocks_since(write.stamp);
            write.answered().is_none() || write.stores != Some(true) || shocks.iter().any(|s| excuses(now, s, write))
        };
        if alike.iter().any(|other| other.copies > 1 || is_excused(&other.write)) {
            return;
        }

        let delayed = write.level > 0 && write.is_exhausted() != Some(true);
        let in_the_way = |shock: &&Shock| !delayed || shock.at <= answered.at + write.delay + now.deployment.slack();
        let shock = shocks.iter().filter(in_the_way).max_by_key(|shock| shock.kind != ShockKind::Restart);
        let (rule, shape) = match shock.map(|shock| shock.kind) {
            _ if repeats.is_some_and(|earlier| self.accounts[earlier].copies > 0) => {
                (DL_18, "a repeat is not stored again".into())
            }
            Some(kind) if delayed => (DL_16, format!("a waiting copy is lost in {}", kind.words())),
            Some(kind) if replicated => (DL_16, format!("a send that waited for a slave is lost in {}", kind.words())),
            Some(kind) => (DL_16, format!("an old write is lost in {}", kind.words())),
            None if delayed => (DL_12, "a delayed copy never comes".into()),
            None => (if write.is_send() { DL_3 } else { DL_9 }, "acknowledged, and stored nowhere".into()),
        };
        now.ledger.broke(rule, &shape, || {
            let topic = write.dead_letter_topic().filter(|_| write.is_dead_letter() == Some(true));
            let waited = if delayed { format!(" after {}", write.delay) } else { String::new() };
            let expected = format!("a copy from {write} in {}{waited}", topic.unwrap_or_else(|| write.topic()));
            Breach::new(expected, "there is none, and no fault of the run was free to lose it")
                .kind(if delayed { BreachKind::NoProgress } else { BreachKind::WrongAnswer })
                .because(write.events().chain(shock.map(|shock| shock.event)).chain([evidence]))
        });
    }
}
