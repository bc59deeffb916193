//! What has been written to each primitive, and the writes that must be refused: parts of NR-33 and NR-36.

use std::collections::BTreeMap;

use super::adapter::{Change, Command, Kind, Primitive, Returned};
use super::checker::OpenCall;
use super::judge::{Judge, LONGEST_AFTERMATH, Mark, Span};
use super::*;
use crate::{Breach, Time};

/// A journal entry's id, `N` or `N-M`, as numbers.
pub(super) type EntryId = (u64, u64);

pub(super) fn entry_id(text: &str) -> Option<EntryId> {
    let (major, minor) = text.split_once('-').unwrap_or((text, "0"));
    Some((major.parse().ok()?, minor.parse().ok()?))
}

pub(super) struct Write {
    pub life: usize,
    /// It is done when the store has taken it. If the call fails before that, it may still land at any time.
    pub span: Span,
    pub id: Option<EntryId>,
    /// Whether it surely had no effect.
    pub refused: bool,
}

/// A primitive from one `create` until its delete.
pub(super) struct Life {
    pub create: Span,
    pub complete: Option<Span>,
    pub delete: Option<Span>,
    /// The last write that the store took.
    pub newest: Option<Span>,
    pub earliest_expiry: Time,
    latest_expiry: Time,
    ttl: Time,
}

#[derive(Default)]
pub(super) struct Past {
    pub lives: Vec<Life>,
    /// By value.
    pub writes: BTreeMap<u32, Write>,
}

#[derive(Default)]
pub(super) struct Store(BTreeMap<Primitive, Past>);

impl Life {
    pub fn may_have_expired(&self, by: Time, judge: &Judge) -> bool {
        by + judge.slack >= self.earliest_expiry
    }

    /// By then it has surely expired. A write that a fault held up may have landed when the fault ended.
    pub fn latest_expiry(&self, judge: &Judge) -> Time {
        self.latest_expiry.max(judge.weather.calm_at + self.ttl)
    }

    /// Whether a server may have lost some of it.
    pub fn is_in_doubt(&self, judge: &Judge) -> bool {
        judge.weather.data_lost.is_some_and(|failover| self.create.called.at < failover.at + LONGEST_AFTERMATH)
    }

    /// Whether it is surely still there, with all that was written to it.
    pub fn is_intact(&self, judge: &Judge) -> bool {
        self.delete.is_none() && !self.may_have_expired(judge.now.at, judge) && !self.is_in_doubt(judge)
    }
}

impl Past {
    /// The writes of one life that the store has taken, with their values.
    pub fn stored_in(&self, life: usize) -> impl Iterator<Item = (u32, &Write)> {
        let stored = self.writes.iter().filter(move |(_, write)| write.life == life && write.span.done.is_some());
        stored.map(|(value, write)| (*value, write))
    }
}

impl Store {
    pub fn past(&self, primitive: &Primitive) -> Option<&Past> {
        self.0.get(primitive)
    }

    pub fn call(&mut self, open: &OpenCall) {
        let Command::Write { primitive, change, value, ttl_seconds } = &open.command else { return };
        let (past, span) = (self.0.entry(primitive.clone()).or_default(), Span::new(open.called));
        if *change == Change::Create {
            let ttl = Time::secs((*ttl_seconds).into());
            let (earliest_expiry, latest_expiry) = (open.called.at + ttl, Time::ZERO);
            let (complete, delete, newest) = (None, None, None);
            past.lives.push(Life { create: span, complete, delete, newest, earliest_expiry, latest_expiry, ttl });
        }
        let Some(life) = past.lives.last_mut() else { return };
        match change {
            Change::Complete => drop(life.complete.get_or_insert(span)),
            Change::Delete => drop(life.delete.get_or_insert(span)),
            Change::Create if primitive.kind != Kind::Atom => {}
            Change::Create | Change::Put => {
                past.writes.insert(*value, Write { life: past.lives.len() - 1, span, id: None, refused: false });
            }
        }
    }

    pub fn stored(&mut self, open: &OpenCall, id: Option<&str>, judge: &mut Judge) {
        let Command::Write { primitive, change, value, .. } = &open.command else { return };
        let Some(Past { lives, writes }) = self.0.get_mut(primitive) else { return };
        let Some(life) = lives.last_mut() else { return };
        if let Some(write) = writes.get_mut(value) {
            (write.span.done, write.id) = (Some(judge.now), id.and_then(entry_id));
            let earlier = life.newest;
            life.newest = earlier.filter(|earlier| earlier.called > open.called).or(Some(write.span));
            if life.is_intact(judge) {
                judge_acceptance(primitive.kind, life, earlier, open.called, judge);
            }
        }
        let span = match change {
            Change::Create => Some(&mut life.create),
            Change::Complete => life.complete.as_mut(),
            Change::Delete => life.delete.as_mut(),
            Change::Put => None,
        };
        span.into_iter().for_each(|span| _ = span.done.get_or_insert(judge.now));
        if renews(primitive.kind, *change) && !life.may_have_expired(judge.now.at, judge) {
            life.earliest_expiry = life.earliest_expiry.max(open.called.at + life.ttl);
        }
    }

    pub fn returned(&mut self, open: &OpenCall, returned: &Returned, judge: &mut Judge) {
        let Command::Write { primitive, change, value, .. } = &open.command else { return };
        let Some(Past { lives, writes }) = self.0.get_mut(primitive) else { return };
        let Some(life) = lives.last_mut() else { return };
        if renews(primitive.kind, *change) {
            life.latest_expiry = judge.now.at + life.ttl;
        }
        let (Some(write), Some(error), None) = (writes.get_mut(value), &returned.error, open.stored) else { return };
        // A client may send a write again after a fault, and so be refused by its own first try.
        write.refused = !judge.disturbed();
        let (rule, refusal, cause) = match primitive.kind {
            Kind::Mailbox => (NR_33, Returned::FULL, life.newest),
            Kind::Journal => (NR_36, Returned::COMPLETED, life.complete),
            Kind::Atom => return,
        };
        if write.refused && life.is_intact(judge) && cause.is_some_and(|cause| cause.done_before(open.called)) {
            judge.expect_here(rule, error == refusal, "a late write fails with another error", || {
                Breach::new(format!("the error `{refusal}`"), format!("{error:?}")).because([open.called.id])
            });
        }
    }
}

fn renews(kind: Kind, change: Change) -> bool {
    change == Change::Create || kind != Kind::Mailbox && change != Change::Delete
}

/// The store has taken a write that was called at `called`, after `earlier`.
fn judge_acceptance(kind: Kind, life: &Life, earlier: Option<Span>, called: Mark, judge: &mut Judge) {
    let (rule, shape, cause) = match (kind, earlier, life.complete) {
        (Kind::Mailbox, Some(first), _) => (NR_33, "a second delivery is accepted", first),
        (Kind::Journal, _, Some(complete)) if complete.done_before(called) => {
            (NR_36, "an append after completion is accepted", complete)
        }
        _ => return,
    };
    judge.broke_here(rule, shape, || {
        Breach::new("the write is refused", "it is stored").because([cause.called.id, called.id])
    });
}
