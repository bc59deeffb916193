//! Follows each order through one node's journal: JO-8 and JO-9.

use super::cursor::{Deed, Head};
use super::order_table::OrderTable;
use super::{Flaws, Occurrence, Origin};
use crate::Breach;
use crate::journal_ordering::{JO_8, JO_9, Status};

/// The shape of JO-9 that a refused amend gives, if it is journaled as REJECTED.
pub const TRADE_AFTER_REJECTED: &str = "a trade after REJECTED";

const EXISTS: u8 = 1;
const FILLED: u8 = 2;
const CANCELLED: u8 = 4;
const REJECTED: u8 = 8;
const RELEASED: u8 = CANCELLED | REJECTED;

pub(super) struct Orders {
    table: OrderTable,
    /// Terminals that may be for orders still to come.
    early: OrderTable,
    any_early: bool,
    highest_traded: i64,
    filled: u64,
    released: u64,
    pub early_terminals: u64,
}

impl Orders {
    pub fn new() -> Orders {
        let (table, early) = (OrderTable::new(), OrderTable::new());
        Orders { table, early, any_early: false, highest_traded: i64::MIN, filled: 0, released: 0, early_terminals: 0 }
    }

    #[inline(always)]
    pub fn follow(&mut self, head: &Head, origin: &Origin, flaws: &mut Flaws) {
        match head.deed {
            Deed::Trade { taker, maker } => {
                self.trades(taker, head, origin, flaws);
                self.trades(maker, head, origin, flaws);
                self.highest_traded = self.highest_traded.max(taker).max(maker);
            }
            Deed::Terminal { order, status: Status::Filled, .. } => {
                self.filled += 1;
                if self.table.set(order, EXISTS | FILLED) & FILLED != 0 {
                    let breach = move || Breach::new(format!("one FILLED for order {order}"), "a second FILLED");
                    flaws.broke(JO_8, "a second FILLED", || after_the_end(order, head, origin, breach()));
                }
            }
            Deed::Terminal { order, status, known } => {
                let bit = if status == Status::Cancelled { CANCELLED } else { REJECTED };
                // Layout A does not say. But ids are given out in order, so one below a trading order's is taken.
                if known.unwrap_or(order <= self.highest_traded) {
                    self.table.set(order, EXISTS | bit);
                    self.released += 1;
                } else {
                    self.perhaps_unknown(order, bit, known.is_none());
                }
            }
            Deed::Repeat => {}
        }
    }

    fn perhaps_unknown(&mut self, order: i64, bit: u8, may_exist: bool) {
        if self.table.set(order, 0) & EXISTS != 0 {
            self.table.set(order, bit);
            self.released += 1;
        } else if may_exist {
            self.early.set(order, bit);
            self.any_early = true;
        }
    }

    #[inline(always)]
    fn trades(&mut self, order: i64, head: &Head, origin: &Origin, flaws: &mut Flaws) {
        let before = self.table.set(order, EXISTS);
        if before & (FILLED | RELEASED) != 0 {
            trade_after_the_end(order, before, head, origin, flaws);
        }
        if self.any_early && before == 0 && self.early.set(order, 0) != 0 {
            self.early_terminals += 1;
        }
    }

    pub fn close(&self, flaws: &mut Flaws) {
        flaws.checked(JO_8, self.filled);
        flaws.checked(JO_9, self.released);
    }
}

#[cold]
fn trade_after_the_end(order: i64, state: u8, head: &Head, origin: &Origin, flaws: &mut Flaws) {
    let (rule, shape, status) = if state & FILLED != 0 {
        (JO_8, "a trade after FILLED", Status::Filled)
    } else if state & CANCELLED != 0 {
        (JO_9, "a trade after CANCELLED", Status::Cancelled)
    } else {
        (JO_9, TRADE_AFTER_REJECTED, Status::Rejected)
    };
    let breach = || Breach::new(format!("no trade of order {order} after its {status}"), "a trade that names it");
    flaws.broke(rule, shape, || after_the_end(order, head, origin, breach()));
}

fn after_the_end(order: i64, head: &Head, origin: &Origin, breach: Breach) -> Occurrence {
    Occurrence { ended_order: Some(order), ..Occurrence::new(origin.at(head.position), Some(head.egress_seq), breach) }
}
