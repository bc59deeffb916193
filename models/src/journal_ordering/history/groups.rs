//! Compares one command's group with what the checker's book expects: JO-7, JO-10 and JO-11.

use super::Applied;
use super::book::{Book, Expected};
use crate::journal_ordering::{JO_7, JO_10, JO_11, JournalEntry, Terminal, Trade};
use crate::{Breach, EventId, Ledger};

/// What tells the entries of one group apart, even if trades are misnumbered: the maker, or the order that ends.
pub(super) fn subject(entry: &JournalEntry) -> (bool, i64) {
    match entry {
        JournalEntry::Trade(trade) => (true, trade.maker_order_id),
        JournalEntry::Terminal(terminal) => (false, terminal.order_id),
    }
}

/// Without the fields that other rules judge.
fn bare(entry: &JournalEntry) -> JournalEntry {
    match *entry {
        JournalEntry::Trade(trade) => JournalEntry::Trade(Trade { trade_id: 0, timestamp: 0, ..trade }),
        JournalEntry::Terminal(terminal) => JournalEntry::Terminal(Terminal { timestamp: 0, ..terminal }),
    }
}

/// The part of an entry that moves money.
fn substance(entry: &JournalEntry) -> Result<Trade, i64> {
    match bare(entry) {
        JournalEntry::Trade(trade) => Ok(Trade { taker_oms_order_id: 0, maker_oms_order_id: 0, ..trade }),
        JournalEntry::Terminal(terminal) => Err(terminal.order_id),
    }
}

fn listed(entries: &[JournalEntry]) -> String {
    let texts: Vec<_> = entries.iter().map(|entry| entry.to_string().replace("trade 0:", "trade:")).collect();
    if texts.is_empty() { "no entry".into() } else { texts.join("; ") }
}

pub(super) struct Group<'a> {
    pub applied: &'a Applied,
    pub event: EventId,
    pub expected: &'a Expected,
    pub observed: &'a [JournalEntry],
}

impl Group<'_> {
    pub fn judge(&self, book: &Book, ledger: &mut Ledger) {
        if self.is_complete(ledger) & self.keeps_amends(book, ledger) {
            let same = self.observed.iter().map(bare).eq(self.expected.entries.iter().map(bare));
            let shape = match self.expected.refuses_resting_order {
                true => "a refused amend of a resting order",
                false => "a group of another shape",
            };
            ledger.expect(JO_11, same, shape, || self.breach());
        }
    }

    fn breach(&self) -> Breach {
        let expected = format!("for command {}: {}", self.applied.command.id, listed(&self.expected.entries));
        Breach::new(expected, listed(self.observed)).because([self.event])
    }

    fn is_complete(&self, ledger: &mut Ledger) -> bool {
        let due = if self.expected.changes_nothing { &[] } else { &self.expected.entries[..] };
        let lacks = |entries: &[JournalEntry], one| entries.iter().all(|other| substance(other) != substance(one));
        let missing = due.iter().find(|entry| lacks(self.observed, entry));
        let extra = self.observed.iter().any(|entry| substance(entry).is_ok() && lacks(due, entry));
        let shape = match missing {
            _ if extra => "a trade that the book does not give",
            Some(JournalEntry::Trade(_)) => "a trade is missing",
            Some(JournalEntry::Terminal(_)) => "an order ends without a terminal",
            None if due.is_empty() => return true,
            None => "",
        };
        ledger.expect(JO_7, shape.is_empty(), shape, || self.breach())
    }

    fn keeps_amends(&self, book: &Book, ledger: &mut Ledger) -> bool {
        let mut kept = self.expected.replaced.is_none_or(|old| {
            let ended = self.observed.iter().any(|entry| substance(entry) == Err(old));
            ledger.expect(JO_10, !ended, "a terminal for the replaced order", || self.breach())
        });
        for entry in self.observed {
            let named = match entry {
                JournalEntry::Trade(trade) => {
                    [(trade.taker_order_id, trade.taker_oms_order_id), (trade.maker_order_id, trade.maker_oms_order_id)]
                }
                JournalEntry::Terminal(terminal) => [(terminal.order_id, terminal.oms_order_id), (0, 0)],
            };
            // 0 says that the id is unknown.
            for (order, oms) in named.into_iter().filter(|(_, oms)| *oms != 0) {
                kept &= book.replacements.get(&order).is_none_or(|inherited| {
                    ledger.expect(JO_10, oms == *inherited, "the replacement has another OMS id", || {
                        Breach::new(format!("order {order} with OMS id {inherited}"), format!("OMS id {oms}"))
                            .because([self.event])
                    })
                });
            }
        }
        kept
    }
}
