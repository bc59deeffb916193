//! What a master may answer when asked for a committed offset (DL-9, DL-16, DL-18, DL-22).

use std::collections::{BTreeMap, VecDeque};

use super::exchange::{Exchange, Now};
use super::lineup::{Role, Shock, ShockKind};
use crate::dlq_redirect::{DL_9, DL_16, DL_18, DL_22};
use crate::rocketmq::{Name, Queue};
use crate::{Breach, EventId, Time};

/// Stands for "no stored offset".
pub const NONE: i64 = -1;

/// The least and the greatest value that an offset may have.
#[derive(Clone, Copy, PartialEq, Eq)]
struct Span(i64, i64);

impl Span {
    fn of(offset: i64) -> Span {
        Span(offset, offset)
    }

    fn with(self, other: Span) -> Span {
        Span(self.0.min(other.0), self.1.max(other.1))
    }
}

struct Period {
    from: Time,
    span: Span,
    /// The commit or the answer that set its lower end.
    set_by: Option<EventId>,
}

struct Offset {
    /// Oldest first, and never empty. The last one is in force.
    periods: VecDeque<Period>,
    /// What other processes were told, which any failover may bring to light.
    strays: Option<Span>,
    highest: i64,
    /// Since it was last certain: its value then, and the gravest shock.
    shaken: Option<(i64, Shock)>,
    /// When it was last certain.
    certain_at: EventId,
}

#[derive(Default)]
pub struct Offsets {
    table: BTreeMap<(Name, Queue), Offset>,
    /// Each group's latest acknowledged send-back.
    sent_back: BTreeMap<Name, EventId>,
}

impl Offset {
    fn current(&self) -> &Period {
        &self.periods[self.periods.len() - 1]
    }

    fn begin(&mut self, from: Time, span: Span, set_by: Option<EventId>) {
        self.highest = self.highest.max(span.1);
        if self.current().span != span {
            self.periods.push_back(Period { from, span, set_by });
        }
    }

    fn settle(&mut self, now: &Now, offset: i64) {
        self.begin(now.at, Span::of(offset), Some(now.id));
        (self.shaken, self.certain_at) = (None, now.id);
    }
}

impl Offsets {
    fn of(&mut self, group: &Name, queue: &Queue) -> &mut Offset {
        self.table.entry((group.clone(), queue.clone())).or_insert_with(|| Offset {
            periods: [Period { from: Time::ZERO, span: Span::of(NONE), set_by: None }].into(),
            strays: None,
            highest: NONE,
            shaken: None,
            certain_at: 0,
        })
    }

    /// A commit has arrived, and may take effect at any time from now on.
    pub fn may_commit(&mut self, now: &Now, role: Role, (group, queue): (&Name, &Queue), value: i64, safe: Time) {
        let (offset, span) = (self.of(group, queue), Span::of(value.max(NONE)));
        if role != Role::Master {
            offset.strays = Some(offset.strays.map_or(span, |strays| strays.with(span)));
        }
        if role != Role::Slave {
            let Period { span: before, set_by, .. } = *offset.current();
            offset.begin(now.at, before.with(span), set_by);
        }
        while offset.periods.get(1).is_some_and(|next| next.from < safe) {
            offset.periods.pop_front();
        }
    }

    pub fn has_committed(&mut self, now: &Now, (group, queue): (&Name, &Queue), value: i64) {
        self.of(group, queue).settle(now, value.max(NONE));
    }

    pub fn sent_back(&mut self, now: &Now, group: &Name) {
        self.sent_back.insert(group.clone(), now.id);
    }

    pub fn shaken(&mut self, shock: &Shock) {
        for offset in self.table.values_mut() {
            let safe = offset.periods.iter().rposition(|period| period.from < shock.tables_safe_before).unwrap_or(0);
            let since_safe = || offset.periods.range(safe..);
            let mut span = since_safe().fold(offset.current().span, |span, period| span.with(period.span));
            let set_by = since_safe().find(|period| period.span.0 == span.0).and_then(|period| period.set_by);
            if shock.kind.is_failover() {
                span = offset.strays.map_or(span, |strays| span.with(strays));
                // A slave keeps an offset that its master has since lost.
                span.1 = if span.0 == NONE { span.1.max(offset.highest) } else { span.1 };
            }
            let (latest, earlier) = offset.shaken.unwrap_or((offset.current().span.1, *shock));
            let is_graver = shock.kind.is_failover() || earlier.kind == ShockKind::Restart;
            offset.shaken = Some((latest, if is_graver { *shock } else { earlier }));
            offset.begin(shock.at, span, set_by);
        }
    }

    /// The master's answer to a query.
    pub fn read(&mut self, now: &mut Now, exchange: &Exchange, (group, queue): (&Name, &Queue), seen: i64) {
        let sent_back = self.sent_back.get(group).copied();
        let offset = self.of(group, queue);
        if exchange.contended || offset.certain_at > exchange.began.id {
            return;
        }
        let Period { span: Span(least, most), set_by, .. } = *offset.current();
        let sent_back = sent_back.filter(|event| *event > offset.certain_at);
        let (rule, cause, event) = match offset.shaken {
            Some((_, Shock { kind: kind @ ShockKind::Restart, event, .. })) => (DL_16, kind.words(), Some(event)),
            Some((_, Shock { kind, event, .. })) => (DL_22, kind.words(), Some(event)),
            None if sent_back.is_some() => (DL_9, "a send-back", sent_back),
            None => (DL_22, "no fault", None),
        };
        let lawful = (least..=most).contains(&seen);
        if !lawful || least != NONE && event.is_some() {
            let shape = format!("an offset {} after {cause}", if seen < least { "falls back" } else { "moves on" });
            now.ledger.expect(rule, lawful, &shape, || {
                let due = if least == most { show(least) } else { format!("{} to {most}", show(least)) };
                Breach::new(format!("{group} has {queue} at {due}, after {cause}"), format!("it is at {}", show(seen)))
                    .because(set_by.into_iter().chain(event))
            });
        }
        if let Some((latest, shock)) = offset.shaken {
            now.ledger.reach(("offset", shock.kind, least == NONE, seen.cmp(&latest)));
            if lawful && seen < latest && shock.kind != ShockKind::Restart {
                now.ledger.held(DL_18);
            }
        }
        offset.settle(now, seen);
    }
}

fn show(offset: i64) -> String {
    if offset == NONE { "no offset".into() } else { offset.to_string() }
}
