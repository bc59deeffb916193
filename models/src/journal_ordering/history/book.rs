//! The checker's own order book: what each committed command should add to the journal.

use std::collections::{BTreeMap, BTreeSet};

use super::{Applied, Command, CommandKind, MARKETS};
use crate::journal_ordering::{JournalEntry, Status, Terminal, Trade};

/// One command's group. Trades have no `tradeId`.
#[derive(Default)]
pub(super) struct Expected {
    pub entries: Vec<JournalEntry>,
    /// It ends no order and makes no trade, so only its shape is at stake.
    pub changes_nothing: bool,
    /// The order that an accepted amend replaces.
    pub replaced: Option<i64>,
    pub refuses_resting_order: bool,
}

/// Market, side, how poor the price is for a taker, and order id.
type Rank = (i32, bool, i64, i64);

#[derive(Default)]
pub(super) struct Book {
    /// With what is left of each as its quantity.
    resting: BTreeMap<i64, Command>,
    ranks: BTreeSet<Rank>,
    /// Orders that amends have made, with the OMS id that each inherits.
    pub replacements: BTreeMap<i64, i64>,
}

fn rank(order: &Command) -> Rank {
    (order.market, order.buy, if order.buy { -order.price } else { order.price }, order.id)
}

fn ending(at: &Applied, order: &Command, status: Status) -> JournalEntry {
    JournalEntry::Terminal(Terminal {
        egress_seq: at.position,
        order_id: order.id,
        user_id: order.user,
        market_id: order.market,
        status,
        timestamp: at.timestamp,
        oms_order_id: order.oms,
    })
}

impl Book {
    pub fn expect(&mut self, at: &Applied) -> Expected {
        let command = at.command;
        let named = self.resting.get(&command.order).copied();
        let answer = |status| {
            let subject = Command { id: command.order, oms: named.map_or(0, |order| order.oms), ..command };
            Expected { entries: vec![ending(at, &subject, status)], changes_nothing: true, ..Expected::default() }
        };
        let valid = command.price > 0 && command.quantity > 0;
        match (command.kind, named) {
            _ if !MARKETS.contains(&command.market) => Expected { changes_nothing: true, ..Expected::default() },
            (CommandKind::Cancel, _) => {
                named.iter().for_each(|order| self.remove(order));
                Expected { changes_nothing: named.is_none(), ..answer(Status::Cancelled) }
            }
            (CommandKind::Amend, Some(old)) if valid => {
                self.remove(&old);
                self.replacements.insert(command.id, old.oms);
                let order = Command { id: command.id, price: command.price, quantity: command.quantity, ..old };
                Expected { entries: self.cross(at, order), replaced: Some(old.id), ..Expected::default() }
            }
            (CommandKind::Amend, _) => Expected { refuses_resting_order: named.is_some(), ..answer(Status::Rejected) },
            _ if valid => Expected { entries: self.cross(at, command), ..Expected::default() },
            _ => Expected { entries: vec![ending(at, &command, Status::Rejected)], ..Expected::default() },
        }
    }

    fn remove(&mut self, order: &Command) {
        self.resting.remove(&order.id);
        self.ranks.remove(&rank(order));
    }

    fn cross(&mut self, at: &Applied, mut taker: Command) -> Vec<JournalEntry> {
        let poorest = rank(&Command { buy: !taker.buy, id: i64::MAX, ..taker });
        let acceptable = (taker.market, !taker.buy, i64::MIN, i64::MIN)..=poorest;
        let mut entries = vec![];
        while taker.quantity > 0
            && let Some(&(.., id)) = self.ranks.range(acceptable.clone()).next()
            && let Some(maker) = self.resting.get_mut(&id)
        {
            let quantity = taker.quantity.min(maker.quantity);
            taker.quantity -= quantity;
            maker.quantity -= quantity;
            let maker = *maker;
            entries.push(JournalEntry::Trade(Trade {
                egress_seq: at.position,
                trade_id: 0,
                market_id: taker.market,
                taker_order_id: taker.id,
                taker_user_id: taker.user,
                maker_order_id: maker.id,
                maker_user_id: maker.user,
                price: maker.price,
                quantity,
                taker_is_buy: taker.buy,
                timestamp: at.timestamp,
                taker_oms_order_id: taker.oms,
                maker_oms_order_id: maker.oms,
            }));
            if maker.quantity == 0 {
                self.remove(&maker);
                entries.push(ending(at, &maker, Status::Filled));
            }
        }
        match (taker.quantity, taker.kind, entries.is_empty()) {
            (0, ..) => entries.push(ending(at, &taker, Status::Filled)),
            (_, CommandKind::Take, true) => entries.push(ending(at, &taker, Status::Rejected)),
            (_, CommandKind::Take, false) => entries.push(ending(at, &taker, Status::Cancelled)),
            _ => {
                self.ranks.insert(rank(&taker));
                self.resting.insert(taker.id, taker);
            }
        }
        entries
    }
}
