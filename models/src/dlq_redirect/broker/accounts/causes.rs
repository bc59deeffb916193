//! Finds the write that made a copy. A second copy needs a cause too (DL-18).
//!
//! A send-back's answer does not say which record it made, so the copy goes to the write that it fits best. Where
//! another pairing might have been the true one, nobody is accused.

use std::cmp::Reverse;

use super::{Account, Accounts, Lineage, MOST_WRITES_OF_A_MESSAGE};
use crate::dlq_redirect::broker::exchange::Now;
use crate::dlq_redirect::broker::inspection::{Flaws, inspect};
use crate::dlq_redirect::broker::lineup::{Lineup, ShockKind, Stamp};
use crate::dlq_redirect::broker::write::WriteId;
use crate::dlq_redirect::{DL_3, DL_9, DL_12, DL_13, DL_16, DL_18};
use crate::rocketmq::{DLQ_PREFIX, Message, RETRY_PREFIX};
use crate::{Breach, stable_hash};

impl Account {
    /// A crash or a failover may have set the schedule back.
    fn may_be_released_again(&self, copy: &Message, stamp: Stamp) -> bool {
        self.write.level > 0 && self.write.stamp.era != stamp.era && copy.queue.topic == self.write.topic()
    }

    /// It was acknowledged, it has one lawful course, and nothing since can have lost it.
    fn is_certain(&self, stamp: Stamp) -> bool {
        let write = &self.write;
        write.answered().is_some()
            && write.stores == Some(true)
            && write.is_dead_letter().is_some()
            && write.stamp.era == stamp.era
    }
}

impl Accounts {
    /// `None` if there are too many to follow.
    fn candidates(&self, copy: &Message, stamp: Stamp) -> Option<Vec<WriteId>> {
        let of = |lineage| self.by_lineage.get(&lineage).map_or(&[][..], Vec::as_slice);
        let keyed = copy.unique_key().map_or(&[][..], |key| of(Lineage::Key(key.into())));
        // Bodies are hashed only in a run that has needed it.
        let any_keyless = matches!(self.by_lineage.last_key_value(), Some((Lineage::Body(_), _)));
        let keyless = if any_keyless { of(Lineage::Body(stable_hash(&copy.body))) } else { &[] };
        if keyed.len().max(keyless.len()) > MOST_WRITES_OF_A_MESSAGE {
            return None;
        }
        let mut candidates = [keyed, keyless].concat();
        if candidates.is_empty() {
            let by_receipt = self.by_receipt.get(&copy.physical_offset).copied();
            candidates.extend(by_receipt.filter(|id| self.accounts[*id].write.stamp.era == stamp.era));
        }
        Some(candidates)
    }

    pub(super) fn find_cause(&mut self, now: &mut Now, lineup: &Lineup, copy: &Message) -> Option<WriteId> {
        let (stamp, topic) = (lineup.stamp(), &copy.queue.topic);
        let candidates = self.candidates(copy, stamp)?;
        let seen_at = now.at + now.deployment.clock_error();
        let flaws = |id: WriteId| inspect(&self.accounts[id].write, copy, seen_at, None);
        let (free, spent): (Vec<_>, Vec<_>) = candidates.iter().partition(|id| {
            let account = &self.accounts[**id];
            account.copies == 0 || account.may_be_released_again(copy, stamp)
        });
        let best = free.into_iter().map(|id| (flaws(id), id)).min_by_key(|&(flaws, id)| {
            let account @ Account { write, copies, .. } = &self.accounts[id];
            let named = write.stamp.era == stamp.era && write.physical_offset() == Some(copy.physical_offset);
            (
                !named,
                flaws,
                *copies > 0,
                !account.is_certain(stamp),
                write.answered().is_none(),
                Reverse(write.stamp.era),
                id,
            )
        });

        let all_certain = candidates.iter().all(|id| self.accounts[*id].is_certain(stamp));
        let may_be_swapped = || spent.iter().any(|id| flaws(*id) == Flaws::default());
        let unfollowed = self.unfollowed.contains(topic);
        let Some((flaws, id)) = best else {
            if !unfollowed {
                self.judge_surplus(now, copy, spent.last().copied());
            }
            return None;
        };
        if flaws == Flaws::default() || !(unfollowed || (!all_certain || flaws.must == 0) && may_be_swapped()) {
            inspect(&self.accounts[id].write, copy, seen_at, Some(now.ledger));
            self.judge_arrival(now, lineup, id, copy, all_certain && !unfollowed);
        } else if unfollowed && flaws.must > 0 {
            return None;
        }
        self.accounts[id].copies += 1;
        Some(id)
    }

    /// Every write that could have made this copy has one already.
    fn judge_surplus(&self, now: &mut Now, copy: &Message, latest: Option<WriteId>) {
        let observed = format!("{} offset {}", copy.queue, copy.queue_offset);
        match latest.map(|id| &self.accounts[id].write) {
            Some(write) => {
                now.ledger.broke(if write.is_send() { DL_3 } else { DL_9 }, "a second copy with no cause", || {
                    Breach::new(format!("one copy from {write}"), format!("one more, at {observed}"))
                        .because(write.events())
                });
            }
            None if [RETRY_PREFIX, DLQ_PREFIX].iter().any(|prefix| copy.queue.topic.starts_with(prefix)) => {
                now.ledger.broke(DL_3, "a copy that nobody asked for", || {
                    Breach::new("a send or a send-back for each retry and dead letter", format!("none for {observed}"))
                });
            }
            None => {}
        }
    }

    /// Judges when the copy came, and in which order. That needs the pairing to be `certain`.
    fn judge_arrival(&mut self, now: &mut Now, lineup: &Lineup, id: WriteId, copy: &Message, certain: bool) {
        let Account { write, copies, repeats, .. } = &self.accounts[id];
        let (topic, shocks) = (&copy.queue.topic, lineup.shocks_since(write.stamp));
        let (redirected, last_shock) = (*topic != write.topic(), shocks.last().map(|shock| shock.kind));
        let delayed = write.level > 0 && !redirected;
        now.ledger.reach((
            "copy",
            write.is_send(),
            redirected,
            delayed,
            (*copies).min(2),
            repeats.is_some(),
            last_shock,
        ));
        if *copies > 0 || repeats.is_some_and(|earlier| self.accounts[earlier].copies > 0) {
            now.ledger.held(DL_18);
        }
        let Some(answered) = write.answered().filter(|_| *copies == 0) else { return };
        let due = if delayed { answered.at + write.delay } else { answered.at };
        if delayed && shocks.iter().any(|shock| shock.kind == ShockKind::Restart && shock.at < due) {
            now.ledger.held(DL_16);
        }
        if !certain {
            return;
        }

        let stamp = lineup.stamp();
        let lacking = [self.log.read_fully(topic, stamp), self.log.found_absent(topic, stamp)].into_iter().flatten();
        let overdue = lacking.filter(|moment| moment.at > due + now.deployment.slack()).max_by_key(|moment| moment.at);
        let shape = match (redirected, delayed) {
            (true, _) => "a dead letter is delayed",
            (_, true) => "a delayed copy comes late",
            _ => "a copy with no level is delayed",
        };
        if overdue.is_some() || write.level > 0 {
            now.ledger.expect(DL_12, overdue.is_none(), shape, || {
                let missed = overdue.unwrap_or(answered);
                let observed = format!("it was not there at {}, and is now", missed.at);
                Breach::new(format!("the copy from {write} is in {topic} at {due}"), observed)
                    .because(write.events().chain([missed.id]))
            });
        }
        if delayed && let Some(before) = self.released.insert((copy.queue.clone(), write.level), id) {
            let earlier = &self.accounts[before];
            let comparable = earlier.is_certain(stamp) && earlier.repeats.is_none() && repeats.is_none();
            let overtaken = comparable && answered.id < earlier.write.began.id;
            now.ledger.expect(DL_13, !overtaken, "a level is released out of order", || {
                Breach::new(format!("the copy from {write} first"), format!("it follows that from {}", earlier.write))
                    .because([write.began.id, earlier.write.began.id])
            });
        }
    }
}
