//! The reference consumer.

use std::collections::BTreeMap;

use lockstride_models::journal_ordering::history::{Asset, Balance, Deposit, Hold, Position, State, UNIT};
use lockstride_models::journal_ordering::{JournalEntry, Terminal, Trade};

use super::Consumer;
use crate::habits::ConsumerHabits;
use crate::mutant::{Planted, Switch::*};

#[derive(Clone, Default)]
pub struct Accounts {
    planted: Planted,
    habits: ConsumerHabits,
    position: Position,
    balances: BTreeMap<(i64, Asset), Balance>,
    /// By user and key, with what is left of each as its amount.
    holds: BTreeMap<(i64, i64), Hold>,
}

/// One side of a trade.
#[derive(Clone, Copy)]
struct Party {
    user: i64,
    key: i64,
}

impl Party {
    fn new(user: i64, order_id: i64, oms_order_id: i64) -> Party {
        Party { user, key: Some(oms_order_id).filter(|id| *id != 0).unwrap_or(order_id) }
    }
}

impl Accounts {
    pub fn new(planted: Planted, habits: ConsumerHabits) -> Accounts {
        Accounts { planted, habits, ..Accounts::default() }
    }

    fn balance(&mut self, user: i64, asset: Asset) -> &mut Balance {
        self.balances.entry((user, asset)).or_insert(Balance { user, asset, available: 0, locked: 0 })
    }

    fn settle(&mut self, trade: Trade) -> bool {
        if trade.trade_id <= self.position.last_trade_id && !self.planted.is(SettlesRepeat) {
            return false;
        }
        self.position.last_trade_id = self.position.last_trade_id.max(trade.trade_id);
        let mut buyer = Party::new(trade.taker_user_id, trade.taker_order_id, trade.taker_oms_order_id);
        let mut seller = Party::new(trade.maker_user_id, trade.maker_order_id, trade.maker_oms_order_id);
        if !trade.taker_is_buy {
            std::mem::swap(&mut buyer, &mut seller);
        }
        let cost = match self.planted.is(MultipliesIn64Bits) {
            true => trade.price.wrapping_mul(trade.quantity) / UNIT,
            false => (trade.price as i128 * trade.quantity as i128 / UNIT as i128) as i64,
        };
        self.pay(buyer, seller, Asset::Quote, cost) | self.pay(seller, buyer, Asset::Base, trade.quantity)
    }

    /// Returns whether the payer's hold fell short.
    fn pay(&mut self, payer: Party, payee: Party, asset: Asset, amount: i64) -> bool {
        let mut short = amount;
        if let Some(hold) = self.holds.get_mut(&(payer.user, payer.key)).filter(|hold| hold.asset == asset) {
            let drawn = amount.min(hold.amount);
            hold.amount -= drawn;
            short -= drawn;
            self.balance(payer.user, asset).locked -= drawn;
        }
        let available = &mut self.balance(payer.user, asset).available;
        let unpaid = (short - *available).max(0);
        *available -= short - unpaid;
        self.balance(payee.user, asset).available += if self.planted.is(PaysInFull) { amount } else { amount - unpaid };
        short > 0
    }

    fn release(&mut self, terminal: Terminal) -> Result<(), String> {
        let oms_order_id = if self.planted.is(ReleasesByOrderId) { 0 } else { terminal.oms_order_id };
        let Party { user, key } = Party::new(terminal.user_id, terminal.order_id, oms_order_id);
        match self.holds.get(&(user, key)).copied() {
            None if self.planted.is(FailsOnUnknownOrder) => return Err(format!("no hold {key}")),
            Some(hold) if !hold.managed || self.planted.is(ReleasesManagedHold) => {
                let balance = self.balance(user, hold.asset);
                balance.locked -= hold.amount;
                balance.available += hold.amount;
                if !self.planted.is(ReleasesTwice) {
                    self.holds.remove(&(user, key));
                }
            }
            _ => {}
        }
        Ok(())
    }
}

impl Consumer for Accounts {
    fn deposit(&mut self, Deposit { user, asset, amount }: Deposit) {
        self.balance(user, asset).available += amount;
    }

    fn hold(&mut self, hold: Hold) {
        let balance = self.balance(hold.user, hold.asset);
        if balance.available >= hold.amount {
            balance.available -= hold.amount;
            balance.locked += hold.amount;
            self.holds.insert((hold.user, hold.key), hold);
        }
    }

    fn apply(&mut self, entry: JournalEntry) -> Result<bool, String> {
        let fault = match entry {
            JournalEntry::Trade(trade) => self.settle(trade),
            JournalEntry::Terminal(terminal) => self.release(terminal).map(|()| false)?,
        };
        self.position.watermark = self.position.watermark.max(entry.egress_seq());
        Ok(fault)
    }

    fn state(&self) -> State {
        let mut balances: Vec<_> = self.balances.values().copied().collect();
        if self.habits.lists_balances_backwards {
            balances.retain(|balance| (balance.available, balance.locked) != (0, 0));
            balances.reverse();
        }
        State { position: self.position, balances, fault: false }
    }

    fn snapshot(&self) -> Box<dyn Consumer> {
        let position = if self.planted.is(SnapshotLacksPosition) { Position::default() } else { self.position };
        Box::new(Accounts { position, ..self.clone() })
    }
}
