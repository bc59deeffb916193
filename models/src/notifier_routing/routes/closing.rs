//! Judges a dispatch when it is over: who was left out, and the order of those who were not.

use super::calls::looks_magic;
use super::*;

impl Routes {
    pub(super) fn close(&mut self, dispatch: &Dispatch, judge: &mut Judge) {
        let covered = |own: &Registration| dispatch.node.is_none_or(|node| node == own.node);
        let start = dispatch.span.called;
        let Some(Envelope { route, .. }) = dispatch.reading.envelope() else {
            return judge.held(if matches!(dispatch.reading, Reading::Malformed(_)) { NR_8 } else { NR_9 });
        };
        if dispatch.node.is_none() && dispatch.calm != Some(judge.weather.epoch) {
            return;
        }
        let (mut owed, mut cancelled_before) = (vec![], 0);
        for (id, own) in self.registrations.iter().filter(|(_, own)| covered(own) && own.listen.done_before(start)) {
            let cancelled = own.cancel.is_some_and(|cancel| cancel.done_before(start));
            if own.route != *route {
                judge.held_if(if own.route.key == route.key { NR_5 } else { NR_4 }, !cancelled);
            } else if cancelled {
                cancelled_before += 1;
                judge.held(NR_12);
            } else if own.is_owed(dispatch, judge) {
                owed.push(*id);
            }
        }
        owed.sort_by_key(|id| self.registrations[id].listen.called);
        judge.ledger.reach((owed.len().min(3), cancelled_before.min(2), dispatch.was_changed(), dispatch.threw));
        let mut complete = true;
        for (place, id) in owed.iter().enumerate() {
            let own = &self.registrations[id];
            let sharers = owed[..=place].iter().filter(|other| self.registrations[other].handler == own.handler);
            if dispatch.calls_of(own.handler) < sharers.count() {
                complete = false;
                self.missed(*id, start, Some(dispatch), judge);
            } else if matches!(dispatch.reading, Reading::Lenient(_)) {
                judge.held(NR_9);
            } else {
                judge.held(NR_3);
                judge.held_if(NR_6, dispatch.node.is_some() && looks_magic(&route.key));
                judge.held_if(NR_10, dispatch.threw || own.threw);
                judge.held_if(NR_13, cancelled_before > 0);
                judge.held_if(NR_14, dispatch.was_changed());
                judge.held_if(NR_17, dispatch.is_repeat);
            }
        }
        if complete {
            self.judge_sequence(dispatch, &owed, judge);
            self.judge_snapshot(dispatch, route, judge);
        }
    }

    fn judge_sequence(&self, dispatch: &Dispatch, owed: &[Id], judge: &mut Judge) {
        let only_one = |own: &&Registration| self.sharers(own.handler) == 1;
        let owed: Vec<_> = owed.iter().map(|id| &self.registrations[id]).filter(only_one).collect();
        let turn = |own: &Registration| dispatch.calls.iter().find(|call| call.0 == own.handler).map(|call| call.1);
        for pair in
            owed.windows(2).filter(|pair| pair[0].node == pair[1].node && !pair[0].listen.overlaps(&pair[1].listen))
        {
            judge.expect(NR_11, turn(pair[0]) < turn(pair[1]), "another order", || {
                let breach = Breach::new(format!("handler {} first", pair[0].handler), "a later one comes before it");
                breach.because([pair[0].listen.called.id, pair[1].listen.called.id, dispatch.span.called.id])
            });
        }
    }

    fn judge_snapshot(&self, dispatch: &Dispatch, route: &Route, judge: &mut Judge) {
        let Some(runner) = dispatch.calls.first().and_then(|call| self.registrations.get(&call.0)) else { return };
        let changes = dispatch.added.iter().map(|id| (id, 0)).chain(dispatch.removed.iter().map(|id| (id, 1)));
        for (own, calls) in changes.filter_map(|(id, calls)| Some((self.registrations.get(id)?, calls))) {
            let was_listed = own.listen.done_before(dispatch.span.called) && own.cancels == 1;
            let alone = self.sharers(own.handler) == 1 && (own.node, &own.route) == (runner.node, route);
            // Without taps, each node's dispatch starts at a time of its own.
            let one_node = dispatch
                .calls
                .iter()
                .all(|call| self.registrations.get(&call.0).is_some_and(|other| other.node == own.node));
            if alone && one_node && (calls == 0 || was_listed) && !judge.disturbed() {
                let shape = if calls == 0 { "an added handler is called" } else { "a cancelled handler is left out" };
                judge.expect(NR_15, dispatch.calls_of(own.handler) == calls, shape, || {
                    Breach::new("the handlers of the dispatch's start", shape).because([dispatch.span.called.id])
                });
            }
        }
    }

    fn sharers(&self, handler: Id) -> usize {
        self.registrations.values().filter(|own| own.handler == handler).count()
    }

    /// The registration did not get the notification that began at `sent`. Its circumstances say which rule broke.
    pub(super) fn missed(&mut self, id: Id, sent: Mark, dispatch: Option<&Dispatch>, judge: &mut Judge) {
        let own = &self.registrations[&id];
        let breach = |cause: Option<EventId>| {
            let breach = Breach::new(format!("handler {} is called", own.handler), "it is not");
            breach.because([own.listen.called.id, sent.id].into_iter().chain(cause))
        };
        if dispatch.is_some_and(|dispatch| matches!(dispatch.reading, Reading::Lenient(_))) {
            return judge.broke(NR_9, "drops a payload", || breach(None));
        }
        if own.given_up {
            return;
        }
        let siblings =
            || self.registrations.values().filter(|other| (other.node, &other.route) == (own.node, &own.route));
        let cancel = |test: &dyn Fn(&Registration) -> bool| {
            siblings()
                .find_map(|other| other.cancel.filter(|cancel| cancel.called < sent && test(other)))
                .map(|cancel| cancel.called.id)
        };
        let untapped = dispatch.is_none_or(|dispatch| dispatch.node.is_none());
        // A router that asks its server for each key has calls that take time. One that was once heard was not lost.
        let overlapping = |call: &dyn Fn(&Registration) -> Option<Span>| {
            let others = self
                .registrations
                .values()
                .filter(|other| other.node == own.node && other.listen.called != own.listen.called);
            let found =
                others.filter_map(call).find(|span| untapped && own.heard.is_none() && span.overlaps(&own.listen));
            found.map(|span| span.called.id)
        };
        if let Some(cause) = cancel(&|other| other.handler == own.handler && other.cancels > 1) {
            judge.broke(NR_13, "a second cancel removes another registration of the handler", || breach(Some(cause)));
        } else if let Some(cause) = overlapping(&|other| other.cancel) {
            judge.broke_here(NR_13, "a subscribe that overlaps a cancel is lost", || breach(Some(cause)));
        } else if let Some(cause) = overlapping(&|other| Some(other.listen).filter(|listen| listen.done.is_some())) {
            judge.broke_here(NR_3, "a subscribe that overlaps another is lost", || breach(Some(cause)));
        } else if untapped && judge.disturbed() {
            let shape = if own.after_fault {
                "a handler added after a fault is deaf"
            } else {
                "a handler is deaf after a fault"
            };
            judge.broke_here(NR_42, shape, || breach(None).kind(BreachKind::NoProgress));
        } else if dispatch.is_some_and(Dispatch::was_changed) {
            judge.broke(NR_14, "a handler is skipped", || breach(None));
        } else if own.threw || dispatch.is_some_and(|dispatch| dispatch.threw) {
            judge.broke(NR_10, "a handler is left out after an exception", || breach(None));
        } else if let Some(cause) = cancel(&|_| true) {
            judge.broke(NR_13, "a handler is left out after another's cancel", || breach(Some(cause)));
        } else if let Some(junk) = self.junk.get(&own.node) {
            judge.broke(NR_8, "a handler is left out after junk", || breach(Some(*junk)));
        } else {
            judge.broke(NR_3, "a handler is left out", || breach(None));
        }
        self.registrations.entry(id).and_modify(|own| own.given_up = true);
    }
}

impl Registration {
    /// Whether the dispatch had to call it, given that it was registered for the route at the start.
    fn is_owed(&self, dispatch: &Dispatch, judge: &Judge) -> bool {
        let start = dispatch.span.called;
        if dispatch.node.is_some() {
            return self.cancel.is_none();
        }
        let sound =
            !judge.disturbed() || self.heard.is_some_and(|(epoch, at)| epoch == judge.weather.epoch && at < start);
        let sent = dispatch.span.done.unwrap_or(judge.now);
        sound
            && self.listen.done.is_some_and(|done| done.at + judge.slack < start.at)
            && self.cancel.is_none_or(|cancel| cancel.called.at > sent.at + judge.slack)
    }
}
