//! What every part of the checker needs: the event at hand, the state of the faults, and the ledger.

use super::adapter::Backend;
use crate::{Breach, Closing, Event, EventId, Fault, Ledger, Rule, Time};

/// A moment of the history. Marks order as their events do.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Mark {
    pub id: EventId,
    pub at: Time,
}

/// A call, and when it was known to have had its effect.
#[derive(Clone, Copy, Debug)]
pub struct Span {
    pub called: Mark,
    pub done: Option<Mark>,
}

impl Span {
    pub fn new(called: Mark) -> Span {
        Span { called, done: None }
    }

    pub fn done_before(&self, mark: Mark) -> bool {
        self.done.is_some_and(|done| done < mark)
    }

    pub fn overlaps(&self, other: &Span) -> bool {
        !self.done_before(other.called) && !other.done_before(self.called)
    }
}

/// What was in flight when a fault ended has arrived by then.
const AFTERMATH: Time = Time::millis(100);
/// A server that restarts or fails over may close connections for this long afterwards.
pub const LONGEST_AFTERMATH: Time = Time::secs(10);

/// The faults so far.
#[derive(Default)]
pub struct Weather {
    /// Counts the faults on a real backend. The simulated transport has none that the target could notice.
    pub epoch: u32,
    pub calm_at: Time,
    /// Whether the transport has had any fault.
    pub lossy: bool,
    /// The last failover, which may lose writes that had been acknowledged.
    pub data_lost: Option<Mark>,
    active: u32,
    last_fault: Time,
}

impl Weather {
    pub fn observe<F, N>(&mut self, event: &Event<F, N>, now: Mark, backend: Backend) {
        self.lossy |= matches!(event, Event::Fault(..));
        if backend == Backend::Simulated {
            return;
        }
        let mut lag = AFTERMATH;
        match event {
            Event::Fault(fault, _) => {
                self.active += u32::from(!matches!(fault, Fault::Reset(_) | Fault::Promote { .. }));
                if matches!(fault, Fault::Promote { .. }) {
                    self.data_lost = Some(now);
                }
                self.last_fault = now.at;
            }
            Event::Lifted(fault) => {
                self.active = self.active.saturating_sub(1);
                if let Fault::Delay(_, by) | Fault::Join(_, by) | Fault::Reorder(_, by) = fault {
                    lag += *by;
                }
                self.last_fault = now.at;
            }
            Event::Down(_) | Event::Up(_) if self.epoch > 0 => {}
            Event::Closed(hop, how)
                if self.epoch > 0
                    && *how != Closing::Own
                    && hop.from.family() == "n"
                    && now.at < self.last_fault + LONGEST_AFTERMATH => {}
            _ => return,
        }
        self.epoch += 1;
        self.calm_at = self.calm_at.max(now.at + lag);
    }
}

pub struct Judge<'a> {
    pub ledger: &'a mut Ledger,
    pub weather: &'a Weather,
    pub now: Mark,
    pub backend: Backend,
    /// How long "at once" may take.
    pub slack: Time,
}

impl Judge<'_> {
    pub fn disturbed(&self) -> bool {
        self.weather.epoch > 0
    }

    /// The number of this spell without faults, if it is one.
    pub fn calm(&self) -> Option<u32> {
        (self.weather.active == 0 && self.now.at >= self.weather.calm_at).then_some(self.weather.epoch)
    }

    pub fn since(&self, mark: Mark) -> Time {
        self.now.at - mark.at
    }

    pub fn held(&mut self, rule: &'static Rule) {
        self.ledger.held(rule);
    }

    pub fn held_if(&mut self, rule: &'static Rule, arose: bool) {
        if arose {
            self.ledger.held(rule);
        }
    }

    /// For what a backend has no part in, so that one fault is one finding on all of them.
    pub fn broke(&mut self, rule: &'static Rule, shape: &str, breach: impl FnOnce() -> Breach) {
        let backend = self.backend;
        self.ledger.broke(rule, shape, || {
            let breach = breach();
            Breach { observed: format!("{} (backend: {backend})", breach.observed), ..breach }
        });
    }

    /// For what may be the backend's doing: each backend has a finding of its own.
    pub fn broke_here(&mut self, rule: &'static Rule, shape: &str, breach: impl FnOnce() -> Breach) {
        self.broke(rule, &format!("{shape}, on {}", self.backend), breach);
    }

    pub fn expect(&mut self, rule: &'static Rule, holds: bool, shape: &str, breach: impl FnOnce() -> Breach) -> bool {
        if holds {
            self.held(rule)
        } else {
            self.broke(rule, shape, breach)
        }
        holds
    }

    pub fn expect_here(
        &mut self,
        rule: &'static Rule,
        holds: bool,
        shape: &str,
        breach: impl FnOnce() -> Breach,
    ) -> bool {
        if holds {
            self.held(rule)
        } else {
            self.broke_here(rule, shape, breach)
        }
        holds
    }
}
