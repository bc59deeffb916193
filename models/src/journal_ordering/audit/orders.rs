//! Follows each order through one node's journal: JO-8 and JO-9.

use super::cursor::{Deed, Head};
use super::order_table::OrderTable;
use super::{Flaws, Occurrence, Origin};
use crate::Breach;
use crate::journal_ordering::{JO_8, JO_9, Status};

/// The shape of JO-9 that a refused amend gives, if it is journaled as REJECTED.
pub const TRADE_AFTER_REJECTED: &str = "a trade after REJECTED";

/// An entry's position and `egressSeq`.
type At = (i64, i64);

// The bit of a status is its number in the schema, less one.
const EXISTS: u8 = 1;
const FILLED: u8 = 2;
const CANCELLED: u8 = 4;
const REJECTED: u8 = 8;
const UNKNOWN: u8 = 1;
const RELEASED: u8 = CANCELLED | REJECTED;

pub(super) struct Orders {
    table: OrderTable,
    /// Terminals of orders that were not known to exist. Those with a status bit are in layout A, where they may have.
    early: OrderTable,
    any_early: bool,
    highest_traded: i64,
    /// How many terminals were of orders that exist, and how many of those were FILLED.
    ended: u64,
    filled: u64,
    pub early_terminals: u64,
}

impl Orders {
    pub fn new() -> Orders {
        let (table, early) = (OrderTable::new(), OrderTable::new());
        Orders { table, early, any_early: false, highest_traded: i64::MIN, ended: 0, filled: 0, early_terminals: 0 }
    }

    #[inline(always)]
    pub fn follow(&mut self, head: Head, origin: &Origin, flaws: &mut Flaws) {
        let at = (head.position, head.egress_seq);
        match head.deed {
            Deed::Trade { taker, maker } => {
                self.trades(taker, at, origin, flaws);
                self.trades(maker, at, origin, flaws);
                self.highest_traded = self.highest_traded.max(taker).max(maker);
            }
            Deed::Terminal { order, status, known } => {
                let bit = 1 << (status as u8 - 1);
                // Layout A does not say. But ids are given out in order, so one below a trading order's is taken.
                if known.unwrap_or(order <= self.highest_traded) | (bit == FILLED) {
                    (self.ended, self.filled) = (self.ended + 1, self.filled + u64::from(bit == FILLED));
                    if self.table.set(order, EXISTS | bit) & bit & FILLED != 0 {
                        second_filled(order, at, origin, flaws);
                    }
                } else {
                    self.perhaps_unknown(order, bit, known.is_none());
                }
            }
            Deed::Repeat => {}
        }
    }

    #[inline(never)]
    fn perhaps_unknown(&mut self, order: i64, bit: u8, may_exist: bool) {
        if self.table.set(order, 0) & EXISTS != 0 {
            self.table.set(order, bit);
            self.ended += 1;
        } else {
            self.early.set(order, if may_exist { bit } else { UNKNOWN });
            self.any_early |= may_exist;
        }
    }

    #[inline(always)]
    fn trades(&mut self, order: i64, at: At, origin: &Origin, flaws: &mut Flaws) {
        let before = self.table.set(order, EXISTS);
        if before & (FILLED | RELEASED) != 0 {
            trade_after_the_end(order, before, at, origin, flaws);
        }
        if self.any_early {
            self.count_if_early(order, before);
        }
    }

    #[inline(never)]
    fn count_if_early(&mut self, order: i64, before: u8) {
        self.early_terminals += u64::from(before == 0 && self.early.set(order, 0) & RELEASED != 0);
    }

    /// Adds the counts of the part that comes after this one, unless knowing this one would have changed what it found.
    pub fn join(&mut self, mut later: Orders) -> Option<()> {
        let ceiling = self.table.ceiling().max(self.early.ceiling());
        for (order, _) in later.table.orders(ceiling) {
            let earlier = self.table.set(order, 0);
            if earlier & (FILLED | RELEASED) != 0 || earlier == 0 && self.early.set(order, 0) & RELEASED != 0 {
                return None;
            }
        }
        for (order, bits) in later.early.orders(ceiling) {
            if self.table.set(order, 0) != 0 || bits & RELEASED != 0 && order <= self.highest_traded {
                (later.table.set(order, 0) == 0).then_some(())?;
                self.ended += 1;
            }
        }
        (self.ended, self.filled) = (self.ended + later.ended, self.filled + later.filled);
        self.early_terminals += later.early_terminals;
        Some(())
    }

    pub fn close(&self, flaws: &mut Flaws) {
        flaws.checked(JO_8, self.filled);
        flaws.checked(JO_9, self.ended - self.filled);
    }
}

#[cold]
#[inline(never)]
fn trade_after_the_end(order: i64, state: u8, at: At, origin: &Origin, flaws: &mut Flaws) {
    let (rule, shape, status) = if state & FILLED != 0 {
        (JO_8, "a trade after FILLED", Status::Filled)
    } else if state & CANCELLED != 0 {
        (JO_9, "a trade after CANCELLED", Status::Cancelled)
    } else {
        (JO_9, TRADE_AFTER_REJECTED, Status::Rejected)
    };
    let breach = || Breach::new(format!("no trade of order {order} after its {status}"), "a trade that names it");
    flaws.broke(rule, shape, || after_the_end(order, at, origin, breach()));
}

#[cold]
#[inline(never)]
fn second_filled(order: i64, at: At, origin: &Origin, flaws: &mut Flaws) {
    let breach = || Breach::new(format!("one FILLED for order {order}"), "a second FILLED");
    flaws.broke(JO_8, "a second FILLED", || after_the_end(order, at, origin, breach()));
}

fn after_the_end(order: i64, (position, egress_seq): At, origin: &Origin, breach: Breach) -> Occurrence {
    Occurrence { ended_order: Some(order), ..Occurrence::new(origin.at(position), Some(egress_seq), breach) }
}
