//! How a subscription ends: its terminal, the cause of that, and what follows.

use super::*;

impl Way {
    /// The rule that promises Cancelled, and the name of the cause.
    pub(super) fn promise(self) -> (&'static Rule, &'static str) {
        match self {
            Way::Cancel => (NR_22, "a cancel"),
            Way::Stop => (NR_38, "a stop"),
            Way::TooLate => (NR_39, "a stop"),
            Way::Interrupt => (NR_31, "an interrupt"),
        }
    }
}

impl Subscription {
    /// The cancel or stop that was called at `called` has returned.
    pub(super) fn note_end(&mut self, called: Mark, judge: &Judge) {
        if let Some((_, span)) = self.ended.as_mut().filter(|(_, span)| span.called == called) {
            span.done = Some(judge.now);
        }
    }

    /// From when it has surely been ended by its own node.
    pub(super) fn ended_at(&self) -> Option<Mark> {
        Some(self.ended?.1.done?.max(self.opened.done?))
    }

    pub(super) fn inactive_since(&self) -> Option<Mark> {
        self.terminal.map(|(_, mark)| mark).into_iter().chain(self.ended_at()).min()
    }

    pub(super) fn next_returned(
        &mut self,
        called: Mark,
        returned: &Returned,
        past: &Past,
        bystander: &'static Rule,
        judge: &mut Judge,
    ) {
        let Some(item) = &returned.item else {
            let observed = || format!("{:?}", returned.error.as_deref().unwrap_or("nothing"));
            return judge.broke(NR_21, "`next` throws", || self.breach("a value, Timeout or a terminal", observed()));
        };
        if let Some((terminal, first)) = self.terminal {
            let repeats = *item == Item::End(terminal) && judge.since(called) <= judge.slack;
            judge.expect(
                NR_20,
                repeats,
                &format!("the terminal of {} does not stay", self.primitive.kind.one()),
                || self.breach(format!("{terminal:?} again, at once"), item.to_string()).because([first.id, called.id]),
            );
        } else if returned.interrupted {
            judge.expect(NR_31, returned.active == Some(false), "active after an interrupt", || {
                self.breach("inactive", "it is active").because([called.id])
            });
            if returned.active == Some(false) {
                self.ended.get_or_insert((Way::Interrupt, Span { called: judge.now, done: Some(judge.now) }));
            }
            self.deliver(item, past, bystander, judge);
        } else {
            self.judge_waking(called, item, judge);
            if matches!(item, Item::Value(_)) && self.ended.is_none() && !self.may_be_stopped {
                judge.expect(NR_24, returned.active != Some(false), "inactive before the terminal", || {
                    self.breach("active until the terminal is read", "it is inactive")
                });
            }
            self.deliver(item, past, bystander, judge);
        }
        if self.terminal.is_some() && returned.active == Some(true) {
            judge.broke(NR_20, "active after the terminal", || self.breach("inactive", "it is active"));
        }
        self.waiting = None;
    }

    /// After a cancel or a stop, `next` no longer waits.
    fn judge_waking(&self, called: Mark, item: &Item, judge: &mut Judge) {
        let (Some((way, span)), Some(ended)) = (self.ended, self.ended_at()) else { return };
        let (rule, cause) = way.promise();
        let wait = judge.since(called.max(ended));
        let breach = || {
            let breach = self.breach("a buffered value or a terminal, at once", format!("{item} after {wait}"));
            breach.kind(BreachKind::NoProgress).because([span.called.id, called.id])
        };
        if wait <= judge.slack || way == Way::Interrupt {
            return;
        }
        match called < ended {
            true => judge.broke(rule, &format!("{cause} does not wake `next`"), breach),
            false => judge.broke(rule, &format!("no terminal for {} after {cause}", self.primitive.kind.one()), breach),
        }
    }

    pub(super) fn deliver(&mut self, item: &Item, past: &Past, bystander: &'static Rule, judge: &mut Judge) {
        match item {
            Item::Timeout => {}
            Item::Value(datum) => self.value(datum, past, judge),
            Item::End(terminal) => {
                self.terminal = Some((*terminal, judge.now));
                let way = self.ended.map(|(way, _)| way);
                judge.ledger.reach((self.primitive.kind, terminal, way, self.callback, self.overflowed, judge.backend));
                if self.judge_cause(*terminal, past, bystander, judge) {
                    self.judge_choice(*terminal, past, judge);
                    self.judge_buffer(*terminal, past, judge);
                }
            }
        }
    }

    /// Whether something that allows `terminal` had begun by then.
    fn has_cause(&self, terminal: Terminal, by: Mark, past: &Past, judge: &Judge) -> bool {
        let lives = &past.lives[self.life..];
        let begun = |span: Option<Span>| span.is_some_and(|span| span.called < by);
        let deleted = lives.iter().any(|life| begun(life.delete));
        match (terminal, self.primitive.kind) {
            (Terminal::Completed, Kind::Atom) => false,
            (Terminal::Completed, Kind::Journal) => lives.iter().any(|life| begun(life.complete)),
            (Terminal::Completed, Kind::Mailbox) => {
                past.writes.values().any(|write| write.life >= self.life && begun(Some(write.span)))
            }
            (Terminal::Deleted, _) => deleted || begun(self.told_deleted),
            (Terminal::Expired, _) => {
                deleted || lives.iter().any(|life| life.may_have_expired(by.at, judge) || life.is_in_doubt(judge))
            }
            (Terminal::Errored, _) => self.read_failed.is_some_and(|(failed, _)| failed < by),
            (Terminal::Cancelled, _) => self.may_be_stopped || self.ended.is_some(),
        }
    }

    /// Whether an earlier life, which a failover may bring back, allowed Completed.
    fn had_completed(&self, past: &Past) -> bool {
        match self.primitive.kind {
            Kind::Atom => false,
            Kind::Journal => past.lives[..self.life].iter().any(|life| life.complete.is_some()),
            Kind::Mailbox => past.writes.values().any(|write| write.life < self.life),
        }
    }

    fn judge_cause(&self, terminal: Terminal, past: &Past, bystander: &'static Rule, judge: &mut Judge) -> bool {
        let caused = self.has_cause(terminal, judge.now, past, judge)
            || terminal == Terminal::Completed && past.lives[self.life].is_in_doubt(judge) && self.had_completed(past);
        let again = if self.life > 0 { " that was created again" } else { "" };
        let shape = format!("{terminal:?} without a cause, for {}{again}", self.primitive.kind.one());
        let breach = || self.breach("a terminal that something has caused", format!("{terminal:?}"));
        match self.spurious_nudge.filter(|_| !caused && self.life == 0 && self.ended.is_none()) {
            Some(nudge) => judge.broke_here(NR_30, &shape, || breach().because([nudge.id])),
            None if terminal == Terminal::Cancelled && !caused => judge.broke(bystander, &shape, breach),
            None => drop(judge.expect_here(NR_21, caused, &shape, breach)),
        }
        caused
    }

    /// Among the terminals that have a cause, some come first.
    fn judge_choice(&self, terminal: Terminal, past: &Past, judge: &mut Judge) {
        let life = &past.lives[self.life];
        let breach =
            |due: Terminal, cause: Mark| self.breach(format!("{due:?}"), format!("{terminal:?}")).because([cause.id]);
        let before_the_end = |mark: &Mark| self.ended.is_none_or(|(_, span)| *mark < span.called);
        let told = self.told_deleted.and_then(|told| told.done).filter(before_the_end);
        if let (Some((way, span)), Some(ended)) =
            (self.ended.filter(|(way, _)| *way != Way::Interrupt), self.ended_at())
        {
            judge.expect(
                way.promise().0,
                self.has_cause(terminal, ended, past, judge) || terminal == Terminal::Cancelled,
                "a later terminal wins",
                || breach(Terminal::Cancelled, span.called),
            );
        }
        if let Some((way, _)) = self.ended.filter(|_| terminal == Terminal::Cancelled && self.ended_at().is_none()) {
            judge.held(way.promise().0);
        }
        match (told, life.delete) {
            (Some(told), Some(delete)) if delete.called < told => {
                // One that only polls may not have had its terminal by the time of the cancel.
                let cancel = self.ended.map_or(judge.now, |(_, span)| span.called);
                let had_it = self.heeded_deleted.is_some_and(|heeded| heeded.at + judge.slack < cancel.at);
                if terminal == Terminal::Cancelled && !had_it {
                    judge.broke(NR_29, "a Deleted notification does not end it", || breach(Terminal::Deleted, told));
                } else {
                    judge.expect(NR_20, terminal != Terminal::Cancelled, "a cancel replaces Deleted", || {
                        breach(Terminal::Deleted, told)
                    });
                }
            }
            (_, None) if self.life > 0 && terminal == Terminal::Deleted => judge.held(NR_29),
            (_, Some(delete))
                if self.told_deleted.is_none() && matches!(terminal, Terminal::Deleted | Terminal::Expired) =>
            {
                judge.expect(NR_28, terminal == Terminal::Expired, "Deleted with no notification", || {
                    breach(Terminal::Expired, delete.called)
                });
            }
            _ => {}
        }
        if self.read_failed.is_some() && terminal == Terminal::Errored {
            judge.held(NR_31);
        }
        if terminal == Terminal::Completed {
            self.judge_completion(past, judge);
        }
        if matches!(terminal, Terminal::Expired | Terminal::Deleted) && self.told_deleted.is_none() {
            judge.held(NR_26);
        }
    }

    /// A subscriber that had read nothing when it was deleted or cancelled still gets what was waiting for it.
    fn judge_buffer(&self, terminal: Terminal, past: &Past, judge: &mut Judge) {
        let cause = match terminal {
            Terminal::Deleted | Terminal::Expired => past.lives[self.life].delete,
            Terminal::Cancelled => self.ended.map(|(_, span)| span),
            _ => None,
        };
        let Some(cause) = cause.map(|span| span.called).filter(|_| !self.callback && !judge.disturbed()) else {
            return;
        };
        let settled = |span: &Span| span.done.is_some_and(|done| done.at + POLL + judge.slack < cause.at);
        let buffered = past
            .stored_in(self.life)
            .find(|(_, write)| settled(&write.span) && self.opened.done_before(write.span.called));
        let undisturbed = !past.lives[self.life].may_have_expired(cause.at, judge)
            && self.read_failed.is_none()
            && self.told_deleted.is_none_or(|told| told.called > cause);
        if let Some((_, write)) = buffered.filter(|_| undisturbed && self.got.values().all(|got| *got > cause)) {
            let shape = format!("{terminal:?} replaces the buffered value of {}", self.primitive.kind.one());
            judge.expect(NR_24, !self.got.is_empty(), &shape, || {
                self.breach("the buffered value first", format!("{terminal:?}"))
                    .because([write.span.called.id, cause.id])
            });
        }
    }
}
