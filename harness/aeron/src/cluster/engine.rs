//! The reference's matching engine: price, then time.

use std::collections::{BTreeMap, VecDeque};

use lockstride_models::journal_ordering::history::{Applied, Command, CommandKind, MARKETS};
use lockstride_models::journal_ordering::{JournalEntry, Status, Terminal, Trade};

use crate::habits::WriterHabits;
use crate::mutant::{Planted, Switch::*};

/// All of it goes into a snapshot.
#[derive(Clone)]
pub struct Engine {
    planted: Planted,
    habits: WriterHabits,
    /// With what is left of each as its quantity.
    orders: BTreeMap<i64, Command>,
    /// The ids at each price of a market's side, oldest first.
    levels: BTreeMap<(i32, bool), BTreeMap<i64, VecDeque<i64>>>,
    last_trade_id: i64,
    trades_by_market: BTreeMap<i32, i64>,
}

/// The entries of the command that is being carried out.
struct Group<'a> {
    at: &'a Applied,
    entries: Vec<JournalEntry>,
}

impl Group<'_> {
    fn end(&mut self, order: &Command, status: Status) {
        self.entries.push(JournalEntry::Terminal(Terminal {
            egress_seq: self.at.position,
            timestamp: self.at.timestamp,
            order_id: order.id,
            oms_order_id: order.oms,
            user_id: order.user,
            market_id: order.market,
            status,
        }));
    }

    fn trade(&mut self, trade_id: i64, taker: &Command, maker: &Command, quantity: i64) {
        self.entries.push(JournalEntry::Trade(Trade {
            egress_seq: self.at.position,
            timestamp: self.at.timestamp,
            trade_id,
            market_id: maker.market,
            price: maker.price,
            quantity,
            taker_is_buy: taker.buy,
            taker_order_id: taker.id,
            taker_oms_order_id: taker.oms,
            taker_user_id: taker.user,
            maker_order_id: maker.id,
            maker_oms_order_id: maker.oms,
            maker_user_id: maker.user,
        }));
    }
}

fn is_valid(command: &Command) -> bool {
    command.price > 0 && command.quantity > 0
}

impl Engine {
    pub fn new(planted: Planted, habits: WriterHabits) -> Engine {
        let (orders, levels, trades_by_market) = Default::default();
        Engine { planted, habits, orders, levels, last_trade_id: 0, trades_by_market }
    }

    pub fn snapshot(&self) -> Engine {
        let mut saved = self.clone();
        if self.planted.is(SnapshotLacksOmsIds) {
            saved.orders.values_mut().for_each(|order| order.oms = 0);
        }
        if self.planted.is(RestartResetsTradeId) {
            saved.last_trade_id = 0;
        }
        saved
    }

    pub fn begin_term(&mut self) {
        if self.planted.is(FailoverResetsTradeId) {
            self.last_trade_id = 0;
        }
    }

    pub fn apply(&mut self, at: &Applied) -> Vec<JournalEntry> {
        let (command, mut group) = (at.command, Group { at, entries: vec![] });
        let unknown = Command { id: command.order, oms: 0, ..command };
        match (command.kind, self.orders.get(&command.order).copied()) {
            _ if !MARKETS.contains(&command.market) => {}
            (CommandKind::Limit | CommandKind::Take, _) => self.place(command, &mut group),
            (CommandKind::Cancel | CommandKind::Amend, None) if self.habits.ignores_unknown_orders => {}
            (CommandKind::Cancel, order) => {
                self.orders.remove(&command.order);
                group.end(&order.unwrap_or(unknown), Status::Cancelled);
            }
            (CommandKind::Amend, None) => group.end(&unknown, Status::Rejected),
            (CommandKind::Amend, Some(old)) => self.amend(old, command, &mut group),
        }
        if self.habits.trades_first {
            group.entries.sort_by_key(|entry| matches!(entry, JournalEntry::Terminal(_)));
        }
        group.entries
    }

    fn amend(&mut self, old: Command, amend: Command, group: &mut Group) {
        if !is_valid(&amend) {
            // A terminal would release the hold of an order that can still trade.
            if self.planted.is(RejectsRestingOrder) {
                group.end(&old, Status::Rejected);
            }
            return;
        }
        self.orders.remove(&old.id);
        if self.planted.is(AmendEndsOldOrder) {
            group.end(&old, Status::Cancelled);
        }
        let oms = if self.planted.is(AmendChangesOmsId) { amend.oms } else { old.oms };
        self.place(Command { id: amend.id, oms, price: amend.price, quantity: amend.quantity, ..old }, group);
    }

    fn place(&mut self, order: Command, group: &mut Group) {
        if !is_valid(&order) {
            return group.end(&order, Status::Rejected);
        }
        let mut left = order.quantity;
        while left > 0
            && let Some(maker) = self.best_maker(&order)
        {
            let quantity = left.min(maker.quantity);
            left -= quantity;
            self.fill(&order, maker, quantity, group);
        }
        let traded = left < order.quantity;
        if left == 0 {
            group.end(&order, Status::Filled);
        } else if order.kind == CommandKind::Take {
            group.end(&order, if traded { Status::Cancelled } else { Status::Rejected });
        } else {
            self.orders.insert(order.id, Command { quantity: left, ..order });
            let side = self.levels.entry((order.market, order.buy)).or_default();
            side.entry(order.price).or_default().push_back(order.id);
            if traded && self.planted.is(CancelsRestingTaker) {
                group.end(&order, Status::Cancelled);
            }
        }
    }

    /// An id stays in its level after its order has left the book, until it comes to the front.
    fn best_maker(&mut self, taker: &Command) -> Option<Command> {
        let side = self.levels.get_mut(&(taker.market, !taker.buy))?;
        loop {
            let mut level = if taker.buy { side.first_entry() } else { side.last_entry() }?;
            if if taker.buy { *level.key() > taker.price } else { *level.key() < taker.price } {
                return None;
            }
            match level.get().front().map(|id| self.orders.get(id)) {
                Some(Some(maker)) => return Some(*maker),
                Some(None) => drop(level.get_mut().pop_front()),
                None => drop(level.remove()),
            }
        }
    }

    fn fill(&mut self, taker: &Command, maker: Command, quantity: i64, group: &mut Group) {
        let counter = match self.planted.is(TradeIdPerMarket) {
            true => self.trades_by_market.entry(maker.market).or_default(),
            false => &mut self.last_trade_id,
        };
        *counter += 1;
        group.trade(*counter, taker, &maker, quantity);
        if quantity < maker.quantity {
            self.orders.insert(maker.id, Command { quantity: maker.quantity - quantity, ..maker });
            return;
        }
        self.orders.remove(&maker.id);
        if !self.planted.is(NoMakerFilled) {
            group.end(&maker, Status::Filled);
        }
        if let [.., trade, filled] = &mut group.entries[..]
            && self.planted.is(FilledBeforeTrade)
        {
            std::mem::swap(trade, filled);
        }
    }
}
