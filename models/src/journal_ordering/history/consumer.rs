//! Judges a consumer by how each instruction changes its balances and its position.

use std::collections::BTreeMap;

use super::{Asset, CONSUMER, Hold, Instruction, Note, Position, State, UNIT};
use crate::journal_ordering::*;
use crate::{Breach, Entry, Event, EventId, Ledger, Model, Rule};

#[derive(Default)]
pub struct ConsumerChecker {
    books: Books,
    /// Where it has stood since its last snapshot. It may come back at any of these.
    earlier: Vec<Books>,
    snapshot: Option<EventId>,
    open: Option<(Instruction, EventId)>,
    /// It went down with an instruction open, which it may have carried out.
    unsure: bool,
}

#[derive(Clone, Default)]
struct Books {
    position: Position,
    /// Available and locked, unless both are zero.
    balances: BTreeMap<(i64, Asset), (i128, i128)>,
    /// By user and key.
    holds: BTreeMap<(i64, i64), Held>,
}

#[derive(Clone, Copy)]
struct Held {
    asset: Asset,
    /// Unknown once the consumer has mishandled it.
    rest: Option<i128>,
    managed: bool,
    event: EventId,
}

/// What one instruction should have done.
struct Due {
    rule: &'static Rule,
    shape: &'static str,
    holds: Vec<(i64, i64)>,
    fault: bool,
}

impl<F> Model<F, Note> for ConsumerChecker {
    fn observe(&mut self, entry: &Entry<F, Note>, ledger: &mut Ledger) {
        match &entry.event {
            Event::Note(Note::Instructed(instruction)) => self.open = Some((*instruction, entry.id)),
            Event::Down(CONSUMER) => {
                self.unsure |= self.open.take().is_some_and(|(open, _)| open != Instruction::State {});
            }
            Event::Note(Note::Answered(answer)) => match (self.open.take(), answer) {
                (Some((Instruction::State {}, _)), Ok(state)) => self.restore(state, ledger),
                (Some((instruction, event)), _) => self.follow(instruction, event, answer, ledger),
                (None, _) => {}
            },
            _ => {}
        }
    }
}

impl ConsumerChecker {
    fn restore(&mut self, state: &State, ledger: &mut Ledger) {
        self.earlier.push(self.books.clone());
        let observed = Books::of(state);
        let found = self.earlier.iter().rposition(|books| books.looks_like(&observed));
        if let Some(snapshot) = self.snapshot.filter(|_| found.is_some() || !self.unsure) {
            ledger.expect(JO_25, found.is_some(), "a restart does not restore position and balances together", || {
                let expected = format!("{}, with its balances, or a later state", self.earlier[0].position);
                Breach::new(expected, format!("{}; {}", state.position, observed.unlike(&self.earlier[0])))
                    .because([snapshot])
            });
        }
        match found {
            Some(index) => self.books = self.earlier.split_off(index).swap_remove(0),
            None => {
                let holds = self.books.holds.iter().map(|(key, held)| (*key, Held { rest: None, ..*held }));
                self.books = Books { holds: holds.collect(), ..observed };
            }
        }
        self.unsure = false;
    }

    fn follow(&mut self, given: Instruction, event: EventId, answer: &Result<State, String>, ledger: &mut Ledger) {
        let before = self.books.clone();
        let due = self.books.carry_out(given, event);
        if let Some(due) = &due {
            ledger.reach((due.shape, self.snapshot.is_some()));
            self.judge(due, &before, event, answer, ledger);
        }
        match answer {
            Ok(state) => self.books = Books { holds: std::mem::take(&mut self.books.holds), ..Books::of(state) },
            Err(_) => (self.books.position, self.books.balances) = (before.position, before.balances.clone()),
        }
        if given == (Instruction::Snapshot {}) && answer.is_ok() {
            (self.earlier, self.snapshot) = (vec![], Some(event));
        } else {
            self.earlier.push(before);
        }
    }

    fn judge(
        &mut self,
        due: &Due,
        before: &Books,
        event: EventId,
        answer: &Result<State, String>,
        ledger: &mut Ledger,
    ) {
        let holds = || due.holds.iter().filter_map(|key| before.holds.get(key));
        let evidence = || holds().map(|held| held.event).chain([event]);
        let state = match answer {
            Ok(state) => state,
            Err(error) => {
                self.books.doubt(if due.rule == JO_27 { &[] } else { &due.holds });
                let shape = format!("it fails on {}", due.shape);
                return ledger.broke(due.rule, &shape, || Breach::new("no failure", error).because(evidence()));
            }
        };
        let (expected, observed) = (&self.books, Books::of(state));
        let rule = if due.rule == JO_27 { JO_27 } else { JO_25 };
        ledger.expect(rule, state.position == expected.position, &format!("the position after {}", due.shape), || {
            Breach::new(expected.position.to_string(), state.position.to_string()).because([event])
        });
        if holds().any(|held| held.rest.is_none()) {
            return self.books.doubt(&due.holds);
        }
        if state.fault != due.fault {
            let (wanted, got) = if due.fault { ("a fault", "none") } else { ("no fault", "one") };
            let shape = format!("the fault report of {}", due.shape);
            ledger.broke(JO_28, &shape, || Breach::new(wanted, format!("it reports {got}")).because(evidence()));
        }
        let breach = || Breach::new(expected.unlike(&observed), observed.unlike(expected)).because(evidence());
        if !ledger.expect(due.rule, observed.balances == expected.balances, due.shape, breach) {
            self.books.doubt(&due.holds);
        }
    }
}

fn hold_key(user: i64, order_id: i64, oms_order_id: i64) -> (i64, i64) {
    (user, if oms_order_id == 0 { order_id } else { oms_order_id })
}

impl Books {
    fn of(state: &State) -> Books {
        let mut books = Books { position: state.position, ..Books::default() };
        state.balances.iter().for_each(|one| books.add(one.user, one.asset, one.available.into(), one.locked.into()));
        books
    }

    fn looks_like(&self, other: &Books) -> bool {
        self.position == other.position && self.balances == other.balances
    }

    /// Its own balances, where the two differ.
    fn unlike(&self, other: &Books) -> String {
        let mut accounts: Vec<_> = self.balances.keys().chain(other.balances.keys()).copied().collect();
        accounts.sort_unstable();
        accounts.dedup();
        accounts.retain(|account| self.balances.get(account) != other.balances.get(account));
        let describe = |(user, asset)| {
            let (available, locked) = self.balance(user, asset);
            format!("user {user} has {available} {asset} available and {locked} locked")
        };
        let texts: Vec<_> = accounts.into_iter().map(describe).collect();
        if texts.is_empty() { "the same balances".into() } else { texts.join("; ") }
    }

    fn balance(&self, user: i64, asset: Asset) -> (i128, i128) {
        self.balances.get(&(user, asset)).copied().unwrap_or_default()
    }

    fn add(&mut self, user: i64, asset: Asset, available: i128, locked: i128) {
        let had = self.balance(user, asset);
        match (had.0 + available, had.1 + locked) {
            (0, 0) => self.balances.remove(&(user, asset)),
            sum => self.balances.insert((user, asset), sum),
        };
    }

    fn doubt(&mut self, keys: &[(i64, i64)]) {
        keys.iter().for_each(|key| self.holds.get_mut(key).into_iter().for_each(|held| held.rest = None));
    }

    /// Only entries have something due. After any other instruction the balances are what the consumer says.
    fn carry_out(&mut self, instruction: Instruction, event: EventId) -> Option<Due> {
        match instruction {
            Instruction::Hold(Hold { user, key, asset, amount, managed }) => {
                if self.balance(user, asset).0 >= amount.into() {
                    self.holds.insert((user, key), Held { asset, rest: Some(amount.into()), managed, event });
                }
            }
            Instruction::Apply(entry) => {
                self.position.watermark = self.position.watermark.max(entry.egress_seq());
                return Some(match entry {
                    JournalEntry::Trade(trade) => self.settle(&trade),
                    JournalEntry::Terminal(terminal) => self.release(&terminal),
                });
            }
            Instruction::Deposit(_) | Instruction::Snapshot {} | Instruction::State {} => {}
        }
        None
    }

    fn release(&mut self, terminal: &Terminal) -> Due {
        let key = hold_key(terminal.user_id, terminal.order_id, terminal.oms_order_id);
        let (rule, shape) = match self.holds.get_mut(&key) {
            None => (JO_27, "a terminal for an unknown hold"),
            Some(Held { managed: true, .. }) => (JO_27, "a terminal for a managed hold"),
            Some(Held { rest: Some(0), .. }) => (JO_27, "a terminal for a finished hold"),
            Some(Held { asset, rest, .. }) => {
                let (asset, rest) = (*asset, rest.replace(0).unwrap_or_default());
                self.add(key.0, asset, rest, -rest);
                (JO_26, "a terminal for an open hold")
            }
        };
        Due { rule, shape, holds: vec![key], fault: false }
    }

    fn settle(&mut self, trade: &Trade) -> Due {
        let taker = hold_key(trade.taker_user_id, trade.taker_order_id, trade.taker_oms_order_id);
        let maker = hold_key(trade.maker_user_id, trade.maker_order_id, trade.maker_oms_order_id);
        let holds = vec![taker, maker];
        if trade.trade_id <= self.position.last_trade_id {
            return Due { rule: JO_25, shape: "a repeated trade", holds, fault: false };
        }
        self.position.last_trade_id = trade.trade_id;
        let (buyer, seller) = if trade.taker_is_buy { (taker, maker) } else { (maker, taker) };
        let cost = i128::from(trade.price) * i128::from(trade.quantity) / i128::from(UNIT);
        let legs = [(buyer, seller.0, Asset::Quote, cost), (seller, buyer.0, Asset::Base, trade.quantity.into())];
        let mut fault = false;
        for (key @ (payer, _), payee, asset, owed) in legs {
            let rest = self.holds.get_mut(&key).filter(|held| held.asset == asset).and_then(|held| held.rest.as_mut());
            let from_hold = rest.as_ref().map_or(0, |rest| owed.min(**rest));
            rest.into_iter().for_each(|rest| *rest -= from_hold);
            let from_available = (owed - from_hold).min(self.balance(payer, asset).0.max(0));
            self.add(payer, asset, -from_available, -from_hold);
            self.add(payee, asset, from_hold + from_available, 0);
            fault |= from_hold < owed;
        }
        let shape = if fault { "a trade that a hold does not cover" } else { "a trade that its holds cover" };
        Due { rule: JO_28, shape, holds, fault }
    }
}
