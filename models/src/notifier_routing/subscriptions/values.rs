//! The values that a subscription delivers, and those that it owes.

use super::*;
use crate::notifier_routing::store::{Write, entry_id};

/// A store may read this many entries at a time, so faults beyond it have a shape of their own.
const BACKLOG: usize = 100;

impl Subscription {
    pub(super) fn value(&mut self, datum: &Datum, past: &Past, judge: &mut Judge) {
        let Some(write) = past.writes.get(&datum.value).filter(|write| !write.refused) else {
            self.derailed = true;
            return judge.broke_here(self.own_rule(), "a value that was not written", || {
                self.breach(format!("a value of {}", self.primitive), datum.to_string())
            });
        };
        if let Some(ended) = self.ended_at().filter(|_| self.ended.is_some_and(|(way, _)| way != Way::Interrupt)) {
            judge.expect(NR_23, write.span.called < ended, "a value written after the cancel", || {
                self.breach("nothing new", datum.to_string()).because([ended.id, write.span.called.id])
            });
        }
        if !past.lives[self.life].is_in_doubt(judge) {
            self.derailed |= !match self.primitive.kind {
                Kind::Atom => self.snapshot(datum, write, past, judge),
                Kind::Journal => self.entry(datum, write, past, judge),
                Kind::Mailbox => judge.expect_here(NR_33, self.got.is_empty(), "a second value", || {
                    self.breach("Completed", datum.to_string())
                }),
            };
        }
        self.judge_latency(write, judge);
        self.got.entry(datum.value).or_insert(judge.now);
        self.last = Some((datum.clone(), judge.now));
        self.unread = self.unread.saturating_sub(1);
    }

    fn snapshot(&self, datum: &Datum, write: &Write, past: &Past, judge: &mut Judge) -> bool {
        let breach = |expected: &str, cause: Mark| self.breach(expected, datum.to_string()).because([cause.id]);
        if let Some((_, at)) = self.last.as_ref().filter(|(last, _)| last.id == datum.id) {
            if let Some(nudge) = self.spurious_nudge.filter(|nudge| nudge > at) {
                judge.broke(NR_30, "a value is repeated", || breach("nothing", nudge));
            }
            judge.broke(NR_32, "the same token twice", || breach("a new token", *at));
            return false;
        }
        let newer = match &self.last {
            Some((last, _)) => past.writes.get(&last.value).map(|write| write.span),
            None => {
                let earlier = past.stored_in(self.life).map(|(_, write)| write.span);
                earlier.filter(|span| span.done_before(self.opened.called)).max_by_key(|span| span.called)
            }
        };
        let overtaken = newer.filter(|newer| write.span.done_before(newer.called));
        judge.expect_here(NR_32, overtaken.is_none(), "an outdated value", || {
            breach("no value older than this write", overtaken.unwrap_or(write.span).called)
        })
    }

    fn entry(&mut self, datum: &Datum, write: &Write, past: &Past, judge: &mut Judge) -> bool {
        let Some(id) = entry_id(&datum.id) else {
            judge.broke_here(NR_34, "an id that is no number", || self.breach("`N` or `N-M`", datum.to_string()));
            return false;
        };
        let range = self.range.replace(self.range.map_or((id, id), |(low, high)| (low.min(id), high.max(id))));
        let breach = |expected: &str| self.breach(expected, datum.to_string()).because([write.span.called.id]);
        let Some((_, highest)) = range else {
            let shape = if judge.disturbed() { "starts too early after a fault" } else { "starts too early" };
            return judge.expect_here(NR_35, !self.is_before_start(id, write, past), shape, || breach("a later entry"));
        };
        // After a fault a client may send an append again, which makes two entries of one value.
        let repeated = self.got.contains_key(&datum.value) && !judge.disturbed();
        let shape =
            if id == highest || self.got.contains_key(&datum.value) { "an entry is repeated" } else { "out of order" };
        judge.expect_here(NR_34, id > highest && !repeated, shape, || breach("a new entry with a higher id"))
    }

    fn is_before_start(&self, id: EntryId, write: &Write, past: &Past) -> bool {
        let old = |write: &Write| write.span.done_before(self.opened.called);
        match &self.start {
            Start::Current => old(write),
            Start::After(datum) => Some(id) <= entry_id(&datum.id),
            Start::Last { count } => {
                past.stored_in(self.life).filter(|(_, other)| old(other) && other.id > Some(id)).count()
                    >= *count as usize
            }
        }
    }

    /// The first entry that the subscription surely owes and has not delivered, among those that `due` accepts.
    pub(super) fn first_lacking<'p>(
        &self,
        past: &'p Past,
        judge: &Judge,
        due: impl Fn(&Write) -> bool,
    ) -> Option<&'p Write> {
        let opened = self.opened.done?;
        let first_owed = match &self.start {
            Start::After(datum) => entry_id(&datum.id).map(|(major, minor)| (major, minor.saturating_add(1))),
            // An append that was sent twice would be among the last n twice.
            Start::Last { count } if !judge.disturbed() => {
                let earlier =
                    past.writes.values().filter(|write| write.life == self.life && write.span.called < opened);
                let mut ids: Vec<_> =
                    earlier.filter(|write| !write.refused).map(|write| write.id.unwrap_or((u64::MAX, 0))).collect();
                ids.sort_unstable();
                ids.get(ids.len().saturating_sub(*count as usize)).copied()
            }
            _ => None,
        };
        let first_owed = first_owed.into_iter().chain(self.range.map(|(lowest, _)| lowest)).min();
        let owed =
            |write: &Write| write.span.called > opened || first_owed.is_some_and(|first| write.id >= Some(first));
        let lacking = past
            .stored_in(self.life)
            .filter(|(value, write)| !self.got.contains_key(value) && owed(write) && due(write));
        lacking.map(|(_, write)| write).min_by_key(|write| write.id)
    }

    /// Entries up to the highest that it has delivered.
    pub(super) fn judge_holes(&mut self, past: &Past, judge: &mut Judge) {
        let life = &past.lives[self.life];
        let Some((lowest, highest)) = self.range.filter(|_| !self.derailed && !life.is_in_doubt(judge)) else { return };
        // What was delivered after a delete or an expiry may be of a journal that lacks the rest.
        let whole =
            |at: &Mark| life.delete.is_none_or(|delete| *at < delete.called) && !life.may_have_expired(at.at, judge);
        let sure = self.got.iter().filter(|(_, at)| whole(at)).filter_map(|(value, _)| past.writes.get(value)?.id);
        let Some(top) = sure.filter(|id| *id <= highest).max() else { return };
        let Some(write) = self.first_lacking(past, judge, |write| write.id <= Some(top)) else {
            judge.held_if(NR_37, self.overflowed);
            return;
        };
        let (rule, shape) = match write.id < Some(lowest) {
            true => (NR_35, "starts too late"),
            false if self.overflowed => (NR_37, "entries are dropped from a full queue"),
            false => (NR_34, "an entry is left out"),
        };
        self.derailed = true;
        judge.broke_here(rule, shape, || self.breach("this entry", "only later ones").because([write.span.called.id]));
    }

    pub(super) fn judge_completion(&self, past: &Past, judge: &mut Judge) {
        let life = &past.lives[self.life];
        if self.primitive.kind == Kind::Mailbox {
            judge.expect_here(NR_33, !self.got.is_empty(), "Completed without the value", || {
                self.breach("the value", "Completed")
            });
        } else if let Some(complete) = life.complete.filter(|_| life.is_intact(judge) && !self.derailed) {
            let top = self.range.map(|(_, highest)| highest);
            let lacking =
                self.first_lacking(past, judge, |write| write.span.done_before(complete.called) && write.id > top);
            let shape = match (self.got.len() >= BACKLOG, judge.disturbed()) {
                (true, _) => "Completed before the end of a backlog",
                (false, true) => "Completed before the last entry, after a fault",
                (false, false) => "Completed before the last entry",
            };
            judge.expect_here(NR_36, lacking.is_none(), shape, || {
                let observed = format!("Completed after {} entries", self.got.len());
                let evidence = lacking.map(|write| write.span.called.id).into_iter().chain([complete.called.id]);
                self.breach("every entry first", observed).because(evidence)
            });
        }
    }

    fn judge_latency(&self, write: &Write, judge: &mut Judge) {
        let Some(stored) = write.span.done.filter(|stored| self.opened.done_before(*stored)) else { return };
        let nudge = self.last_nudge.filter(|nudge| *nudge > stored);
        judge.held_if(NR_26, nudge.is_none() && judge.weather.lossy);
        if self.waiting.is_some_and(|waiting| waiting < stored) && !judge.disturbed() {
            let due = nudge.map_or(Time::NEVER, |nudge| nudge.at).min(stored.at + POLL);
            let (wait, shape) =
                (judge.since(stored), if nudge.is_some() { "slow after a notification" } else { "slow poll" });
            judge.expect_here(NR_27, judge.now.at <= due + judge.slack, shape, || {
                self.breach(format!("the value by {due}"), format!("{wait} after the write")).because([stored.id])
            });
        }
    }
}
