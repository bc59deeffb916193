//! The writer's checker: groups against the committed log.

use lockstride_models::journal_ordering::history::{Applied, Command, CommandKind};

use super::*;

/// Every node applies the commands, at positions 10, 20 and so on, and records these entries.
fn run(commands: &[Command], entries: &[JournalEntry]) -> Ledger {
    let mut notes = Vec::from_iter(commands.iter().copied().map(Note::Submitted));
    for node in NODES {
        let log = (1..).zip(commands).map(|(turn, &command)| Applied { position: 10 * turn, timestamp: 0, command });
        notes.extend(log.map(|applied| Note::Applied(node, applied)));
        notes.push(Note::Archived(node, vec![Recorded { id: 0, start: 0, entries: entries.into() }]));
    }
    notes.push(Note::Audited(Findings(audited(entries).flaws)));
    judged(WriterChecker::default(), notes.into_iter().map(Event::Note))
}

fn limit(id: i64, buy: bool) -> Command {
    Command { id, kind: CommandKind::Limit, order: 0, oms: 1, user: 1, market: 1, buy, price: 1, quantity: 1 }
}

/// The second command buys all of the first.
fn deal(maker_order_id: i64, taker_order_id: i64) -> Trade {
    Trade {
        egress_seq: 20,
        trade_id: 1,
        market_id: 1,
        taker_order_id,
        taker_user_id: 1,
        maker_order_id,
        maker_user_id: 1,
        price: 1,
        quantity: 1,
        taker_is_buy: true,
        timestamp: 0,
        taker_oms_order_id: 1,
        maker_oms_order_id: 1,
    }
}

fn crossing(trade: Trade) -> Ledger {
    let (maker, taker) = (trade.maker_order_id, trade.taker_order_id);
    let group = [JournalEntry::Trade(trade), end(20, maker, Status::Filled), end(20, taker, Status::Filled)];
    run(&[limit(maker, false), limit(taker, true)], &group)
}

#[test]
fn an_order_needs_a_price_and_a_quantity_above_zero() {
    let order = |price, quantity| [Command { price, quantity, ..limit(1, true) }];
    assert_eq!(broken(&run(&order(1, 1), &[])), []);
    for invalid in [order(0, 1), order(1, 0), order(-1, 1)] {
        assert_eq!(broken(&run(&invalid, &[end(10, 1, Status::Rejected)])), []);
        assert_eq!(broken(&run(&invalid, &[])), [("JO-7", "an order ends without a terminal")]);
    }
}

#[test]
fn orders_at_one_price_cross_whichever_was_sent_first() {
    for (maker, taker) in [(1, 2), (2, 1)] {
        assert_eq!(broken(&crossing(deal(maker, taker))), []);
        let silent = run(&[limit(maker, false), limit(taker, true)], &[]);
        assert_eq!(broken(&silent), [("JO-7", "a trade is missing")]);
    }
}

#[test]
fn a_trade_without_an_oms_id_is_still_that_trade() {
    for trade in [Trade { taker_oms_order_id: 0, ..deal(1, 2) }, Trade { maker_oms_order_id: 0, ..deal(1, 2) }] {
        assert_eq!(broken(&crossing(trade)), [("JO-11", "a group of another shape")]);
    }
    let dearer = crossing(Trade { price: 2, ..deal(1, 2) });
    assert_eq!(broken(&dearer), [("JO-7", "a trade that the book does not give")]);
}
