//! What is still owed when the run ends, by which time every subscriber has been reading for a while.

use super::*;

/// A feeder may finish the round that it is in.
const READS_IN_A_ROUND: usize = 3;

impl Subscriptions {
    pub fn finish(&mut self, store: &Store, judge: &mut Judge) {
        let mut pollers = BTreeMap::<_, usize>::new();
        self.all.values().for_each(|own| *pollers.entry((own.node, own.key.clone())).or_default() += 1);
        for own in self.all.values_mut().filter(|own| own.opened.done.is_some()) {
            let Some(past) = store.past(&own.primitive) else { continue };
            own.judge_holes(past, judge);
            judge.held_if(NR_30, own.spurious_nudge.is_some());
            if own.terminal.is_none() {
                // Reads name only a key. Once there have been more than subscriptions, this one has had its turn.
                let place = (own.node, own.key.clone());
                let reads = self.watches.get(&place).and_then(|watch| watch.reads.iter().nth_back(pollers[&place]));
                let polled_by = reads.copied().unwrap_or_default().max(judge.now.at - LONGEST_POLL);
                own.judge_standstill(past, polled_by, judge);
            }
        }
        self.judge_agreement(store, judge);
        self.watches.iter().for_each(|((node, key), watch)| self.judge_release(*node, key, watch, judge));
    }

    /// Concurrent writes leave it open which is the latest, but it is the same one for everybody.
    fn judge_agreement(&self, store: &Store, judge: &mut Judge) {
        let mut latest = BTreeMap::new();
        for own in self.all.values().filter(|own| own.primitive.kind == Kind::Atom && own.is_live() && !own.derailed) {
            let intact = store.past(&own.primitive).is_some_and(|past| past.lives[own.life].is_intact(judge));
            let Some((datum, at)) = own.last.as_ref().filter(|_| intact) else { continue };
            if let Some((other, other_at)) = latest.insert(&own.primitive, (datum, at)) {
                judge.expect_here(NR_32, other.value == datum.value, "subscribers end at different values", || {
                    own.breach(other.to_string(), datum.to_string()).because([other_at.id, at.id])
                });
            }
        }
    }

    fn judge_release(&self, node: NodeName, key: &str, watch: &Watch, judge: &mut Judge) {
        let here: Vec<_> = self.all.values().filter(|own| own.node == node && own.key == key).collect();
        let inactive = || here.iter().filter(|own| own.inactive_since().is_some());
        let interrupted = inactive().find(|own| own.ended.is_some_and(|(way, _)| way == Way::Interrupt));
        let Some(own) = interrupted.or(inactive().next()) else { return };
        let cause = own.ended.filter(|_| own.inactive_since() == own.ended_at());
        let shape = format!("the feeder outlives {}", cause.map_or("the terminal", |(way, _)| way.promise().1));
        let (reads, spare) = (watch.idle_reads.len(), watch.handlers - (here.len() - inactive().count()) as i32);
        judge.expect(NR_23, reads <= READS_IN_A_ROUND * here.len() && spare <= 0, &shape, || {
            let observed = format!("{reads} more reads, and {} handlers left in the router", spare.max(0));
            let evidence = own.inactive_since().map(|mark| mark.id).into_iter().chain(watch.idle_reads.iter().copied());
            own.breach("no reads and no handler once it is inactive", observed).because(evidence.take(3))
        });
    }
}

impl Subscription {
    /// It has no terminal, and has had the chance to see all that happened before `polled_by`.
    fn judge_standstill(&mut self, past: &Past, polled_by: Time, judge: &mut Judge) {
        let life = &past.lives[self.life];
        let stuck = |own: &Self, expected: &str, cause: Mark| {
            own.breach(expected, "it never comes").kind(BreachKind::NoProgress).because([cause.id])
        };
        if let Some((way, span)) = self.ended {
            let (rule, cause) = if self.callback { (NR_25, way.promise().1) } else { way.promise() };
            let shape = match self.callback {
                true => format!("no terminal callback after {cause}"),
                false => format!("no terminal for {} after {cause}", self.primitive.kind.one()),
            };
            if way != Way::Interrupt {
                judge.broke(rule, &shape, || stuck(self, "Cancelled", span.called));
            }
            return;
        }
        if let Some((failed, true)) = self.read_failed {
            judge.broke(NR_31, "outlives a failed read", || stuck(self, "Errored", failed));
        }
        if let Some(told) =
            self.told_deleted.and_then(|told| told.done).filter(|_| self.life > 0 && life.delete.is_none())
        {
            judge.broke(NR_29, "outlives a stale Deleted", || stuck(self, "Deleted", told));
        }
        if life.is_in_doubt(judge) || self.derailed {
            return;
        }
        let Some((rule, lack, cause)) = self.owed(life, past, polled_by, judge) else {
            judge.held_if(self.own_rule(), life.is_intact(judge));
            return judge.held_if(NR_18, life.is_intact(judge) && judge.weather.lossy);
        };
        self.derailed = true;
        let unannounced = cause > self.opened.called && self.last_nudge.is_none_or(|nudge| nudge < cause);
        let breach = || stuck(self, lack, cause);
        match self.callback_threw {
            Some(threw) if rule != NR_26 => {
                judge.broke(NR_25, "silent after a callback threw", || breach().because([threw.id]))
            }
            _ => {
                let shape = format!("{} never gives {lack}", self.primitive.kind.one());
                judge.broke_here(if unannounced { NR_26 } else { rule }, &shape, breach);
            }
        }
    }

    /// What it should have delivered by now: under which rule, in words, and since when.
    fn owed(
        &self,
        life: &Life,
        past: &Past,
        polled_by: Time,
        judge: &Judge,
    ) -> Option<(&'static Rule, &'static str, Mark)> {
        if let Some(delete) = life.delete {
            // A subscriber that has missed the delete may go on with a primitive that is created again, and an append
            // that overlaps the delete may bring a journal back.
            let revived = past.lives.len() > self.life + 1
                || past
                    .writes
                    .values()
                    .any(|write| write.life == self.life && !write.refused && write.span.overlaps(&delete));
            return delete.done.filter(|_| !revived).map(|done| (NR_26, "a terminal after its delete", done));
        }
        if life.latest_expiry(judge) + judge.slack < polled_by.min(judge.now.at - POLL * 2) {
            return Some((NR_26, "a terminal after its expiry", life.newest.unwrap_or(life.create).called));
        }
        if !life.is_intact(judge) {
            return None;
        }
        let newest = life.newest.and_then(|newest| Some((newest.called, newest.done?)));
        match self.primitive.kind {
            Kind::Atom => {
                let (called, stored) = newest?;
                let last = self.last.as_ref().and_then(|(last, _)| past.writes.get(&last.value));
                last.is_none_or(|last| last.span.done_before(called)).then_some((NR_32, "its latest value", stored))
            }
            Kind::Mailbox => Some((NR_33, if self.got.is_empty() { "its value" } else { "Completed" }, newest?.1)),
            Kind::Journal => match self.first_lacking(past, judge, |_| true) {
                Some(write) => {
                    let rule = if self.overflowed {
                        NR_37
                    } else if self.opened.done_before(write.span.called) {
                        NR_34
                    } else {
                        NR_35
                    };
                    Some((rule, "an entry", write.span.done?.max(self.opened.called)))
                }
                None => Some((NR_36, "Completed", life.complete?.done?)),
            },
        }
    }
}
