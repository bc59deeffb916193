//! An SBE message gives the entry that its block spells, and nodes that hold the same messages agree.
//!
//! The input is messages, each after a byte that gives its length.

use bytes::Bytes;
use lockstride_models::NodeName;
use lockstride_models::journal_ordering::audit::{Tape, audit};
use lockstride_models::journal_ordering::codec::{HEADER_LENGTH, Layout, Undecoded, decode, encode};
use lockstride_models::journal_ordering::{JournalEntry, Status, Terminal, Trade};

pub fn check(input: &[u8]) -> bool {
    let accepted = super::parts(input).filter(|message| is_read_as_written(message)).count();
    let messages: Vec<_> = super::parts(input).map(Bytes::copy_from_slice).collect();
    let tapes = ["n0", "n1"].map(|node| Tape { messages: messages.clone(), ..Tape::new(NodeName::fixed(node), 0) });
    let audit = super::in_proportion(input, 4 << 20, || audit(tapes.iter().map(Tape::reader)));
    let [one, other] = &audit.nodes[..] else { panic!("{:?}", audit.nodes) };
    assert_eq!((one.entries, one.digest, one.behind), (other.entries, other.digest, other.behind));
    assert!(one.entries <= messages.len() as u64);
    accepted > 0
}

fn is_read_as_written(message: &[u8]) -> bool {
    let Ok(decoded) = decode(message) else { return false };
    let (again, end) =
        (encode(&decoded.entry, decoded.layout), HEADER_LENGTH + usize::from(decoded.header.block_length));
    // Template and schema, then the block. Its length and the version may be those of a later schema.
    assert_eq!(again[2..6], message[2..6]);
    assert!(message[HEADER_LENGTH..end].starts_with(&again[HEADER_LENGTH..]));
    assert_eq!(decoded.layout == Layout::B, encode(&decoded.entry, Layout::B).len() <= end);
    assert_eq!(decode(&message[..end]), Ok(decoded));
    assert_eq!(decode(&message[..end - 1]), Err(Undecoded::Cut { length: end - 1 }));
    assert_eq!(
        serde_json::from_str::<JournalEntry>(&serde_json::to_string(&decoded.entry).unwrap()).unwrap(),
        decoded.entry
    );
    true
}

/// Trades, each of which fills both its orders.
pub(super) fn messages(trades: i64, layout: Layout) -> Vec<Bytes> {
    let command = |trade_id: i64| {
        let (egress_seq, timestamp, taker, maker) = (64 * trade_id, 1 << 60, 2 * trade_id, 2 * trade_id + 1);
        let (price, quantity, market_id, user_id, status) = (1, 1, 1, 7, Status::Filled);
        let orders = Trade { taker_order_id: taker, maker_order_id: maker, ..Trade::default() };
        let trade = Trade { egress_seq, trade_id, market_id, price, quantity, timestamp, ..orders };
        let end = |order_id| Terminal { egress_seq, order_id, user_id, market_id, status, timestamp, oms_order_id: -1 };
        [JournalEntry::Trade(trade), JournalEntry::Terminal(end(maker)), JournalEntry::Terminal(end(taker))]
    };
    (1..=trades).flat_map(command).map(|entry| encode(&entry, layout).into()).collect()
}

pub fn samples() -> Vec<Vec<u8>> {
    [(1, Layout::A), (1, Layout::B), (3, Layout::B)]
        .map(|(trades, layout)| super::joined(messages(trades, layout)))
        .into()
}
