//! The books of one broker name: each copy has a write that made it, and each acknowledged write has a copy.
//!
//! `causes` finds the write for a copy. `losses` deals with a copy that is gone and a write that has none.

mod causes;
mod losses;

use std::collections::{BTreeMap, BTreeSet};

use super::exchange::{Exchange, Moment, Now, says_stored};
use super::lineup::{Lineup, Role};
use super::locks::Locked;
use super::log::{Log, Record};
use super::write::{Outcome, Source, Write, WriteId};
use crate::dlq_redirect::{DL_13, DL_17};
use crate::rocketmq::{Answer, Code, Message, Name, Pull, Pulled, Queue, Reply, SCHEDULE_TOPIC, property};
use crate::{Breach, Time, stable_hash};

/// To keep the work linear, a message that is written more often than this is no longer followed.
const MOST_WRITES_OF_A_MESSAGE: usize = 64;

#[derive(Default)]
pub struct Accounts {
    pub log: Log,
    accounts: Vec<Account>,
    by_lineage: BTreeMap<Lineage, Vec<WriteId>>,
    /// By the physical offset in a send's answer.
    by_receipt: BTreeMap<i64, WriteId>,
    /// The topics that were written to in a way that the checker could not follow.
    unfollowed: BTreeSet<Name>,
    /// When delayed copies fall due, by topic.
    due: BTreeSet<(Name, Time)>,
    /// The latest write to be released, by queue and level.
    released: BTreeMap<(Queue, usize), WriteId>,
    survivors: losses::Survivors,
}

struct Account {
    write: Write,
    /// How many of its copies have been seen and are not known to be gone.
    copies: u32,
    /// An earlier write that asked for the same copy.
    repeats: Option<WriteId>,
    /// Its fate has been judged, or cannot be.
    closed: bool,
}

/// What all writes of one message have in common.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
enum Lineage {
    Key(Name),
    /// The hash of the body, for a send that leaves the key to the broker.
    Body(u64),
}

impl Lineage {
    fn of(write: &Write) -> Lineage {
        match (write.key(), &write.source) {
            (Some(key), _) => Lineage::Key(key.into()),
            (None, Source::Send(send)) => Lineage::Body(stable_hash(&send.body)),
            (None, Source::SendBack { original, .. }) => Lineage::Body(stable_hash(&original.body)),
        }
    }
}

impl Accounts {
    pub fn open(&mut self, write: Write) -> WriteId {
        let (id, kin) = (self.accounts.len(), self.by_lineage.entry(Lineage::of(&write)).or_default());
        let mut earlier = kin.iter().copied().take(MOST_WRITES_OF_A_MESSAGE);
        let repeats = earlier.rfind(|other| self.accounts[*other].write.is_like(&write));
        kin.push(id);
        if kin.len() == MOST_WRITES_OF_A_MESSAGE + 1 {
            kin.iter().filter(|other| **other != id).for_each(|other| self.accounts[*other].closed = true);
        }
        if write.level > 0 && write.is_dead_letter() == Some(false) {
            self.due.insert((write.topic(), write.began.at + write.delay));
        }
        self.accounts.push(Account { write, copies: 0, repeats, closed: kin.len() > MOST_WRITES_OF_A_MESSAGE });
        id
    }

    /// Records may turn up in this topic that no write accounts for.
    pub fn stop_following(&mut self, topic: Name) {
        self.unfollowed.insert(topic);
    }

    /// A later request may have overtaken the write, and changed the locks or the group first.
    pub fn contend(&mut self, id: WriteId) {
        let write = &mut self.accounts[id].write;
        if let Some(handover) = &mut write.handover {
            (handover.locked, handover.group_maximum) = (Locked::Unsure, None);
            let hangs_on_them = matches!(write.source, Source::SendBack { .. }) || write.stores == Some(false);
            write.stores.take_if(|_| hangs_on_them);
        }
    }

    pub fn answered(&mut self, now: &Now, exchange: &Exchange, id: WriteId, answer: &Answer, slaves: usize) {
        let write = &mut self.accounts[id].write;
        let receipt = match &answer.reply {
            Reply::Sent(receipt) => Some(receipt.clone()),
            _ => None,
        };
        if exchange.role == Role::Slave {
            if answer.code == Code::BUSY {
                write.outcome = Outcome::RefusedBySlave(now.id);
            }
        } else if answer.code == Code::SUCCESS || write.is_send() && says_stored(answer.code) {
            let waits = write.properties().get(property::WAIT).is_none_or(|wait| wait.eq_ignore_ascii_case("true"));
            // Without a controller, any one slave will do, and it need not be the one that is promoted.
            let vouched = now.deployment.sends_wait && (slaves == 1 || slaves > 1 && now.deployment.controller);
            let replicated = vouched && waits && write.is_send() && answer.code == Code::SUCCESS;
            if let Some(receipt) = &receipt {
                self.log.widen(&write.topic(), receipt.queue_id.saturating_add(1));
            }
            write.outcome = Outcome::Acknowledged { answered: now.moment(), receipt, replicated };
            self.by_receipt.extend(write.physical_offset().map(|offset| (offset, id)));
        }
    }

    pub fn falls_due(&self, topic: &Name, after: Time, before: Time) -> bool {
        after < before && self.due.range((topic.clone(), after)..(topic.clone(), before)).next().is_some()
    }

    /// The master's answer to a pull. What it lacks counts only if it is `steady`.
    pub fn pulled(&mut self, now: &mut Now, lineup: &Lineup, reading: &Reading, steady: bool) {
        let Reading { pull, pulled, code, asked } = *reading;
        let stamp = lineup.stamp();
        if pull.queue.topic == SCHEDULE_TOPIC {
            return pulled.messages.iter().for_each(|waiting| judge_waiting(now, waiting));
        }
        for message in pulled.messages.iter() {
            let write = match self.log.take(message) {
                Some(record) if record.message == *message => {
                    self.survived(now, lineup, &record);
                    record.write
                }
                replaced => {
                    replaced.into_iter().for_each(|record| self.gone(now, lineup, &record, true));
                    self.find_cause(now, lineup, message)
                }
            };
            self.log.put(Record { message: message.clone(), write, seen: now.id, stamp });
        }
        if !steady || pulled.min_offset > 0 {
            return;
        }
        for record in self.log.cut(&pull.queue, pulled.max_offset, asked.id) {
            self.gone(now, lineup, &record, false);
        }
        self.log.ends(&pull.queue, pulled.max_offset, stamp, Moment { id: now.id, at: asked.at });
        if pull.offset > pulled.max_offset && stamp.era > 0 {
            now.ledger.expect(DL_17, code == Code::OFFSET_MOVED, "a consumer that is ahead is not told", || {
                let expected = format!("code 21, since {} ends at {}", pull.queue, pulled.max_offset);
                Breach::new(expected, format!("code {code}")).because([asked.id])
            });
        }
    }
}

/// A pull and its answer.
#[derive(Clone, Copy)]
pub struct Reading<'a> {
    pub pull: &'a Pull,
    pub asked: Moment,
    pub code: Code,
    pub pulled: &'a Pulled,
}

fn judge_waiting(now: &mut Now, waiting: &Message) {
    let level = waiting.properties.get(property::DELAY);
    let is_filed = level.and_then(|level| level.parse::<i64>().ok()) == Some(i64::from(waiting.queue.id) + 1);
    now.ledger.expect(DL_13, is_filed, "a delayed copy waits in another queue", || {
        Breach::new(
            "each delayed copy in the queue one below its level",
            format!("level {level:?} in {}", waiting.queue),
        )
    });
}
