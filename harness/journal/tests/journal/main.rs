//! The checks of recordings, on journals that are made up here and on those that real Aeron wrote.

mod agreement;
mod entries;
mod files;
mod live;
mod recorded;

use std::ops::Range;

use bytes::Bytes;
use lockstride_journal::{Archive, Checked, Image, check};
use lockstride_models::NodeName;
use lockstride_models::journal_ordering::audit::{Audit, Tape, audit};
use lockstride_models::journal_ordering::codec::{Layout, encode};
use lockstride_models::journal_ordering::{JournalEntry, Status, Terminal, Trade};
use rand::{Rng, SeedableRng};
use rand_chacha::ChaCha8Rng;

const NODES: [NodeName; 3] = [NodeName::fixed("n0"), NodeName::fixed("n1"), NodeName::fixed("n2")];
const EPOCH: i64 = 1_783_641_600_000;
/// High enough that an entry does not end in zeros.
const OMS: i64 = 1 << 60;
const CLEAN: [(&str, &str); 0] = [];

fn random(seed: u64) -> ChaCha8Rng {
    ChaCha8Rng::seed_from_u64(seed)
}

fn trade(egress_seq: i64, trade_id: i64, taker_order_id: i64, maker_order_id: i64) -> JournalEntry {
    JournalEntry::Trade(Trade {
        egress_seq,
        trade_id,
        taker_order_id,
        maker_order_id,
        price: 100_000_000,
        quantity: 50_000_000,
        timestamp: EPOCH + egress_seq,
        taker_oms_order_id: OMS + taker_order_id,
        maker_oms_order_id: OMS + maker_order_id,
        ..Trade::default()
    })
}

fn end(egress_seq: i64, order_id: i64, status: Status) -> JournalEntry {
    let (timestamp, oms_order_id) = (EPOCH + egress_seq, OMS + order_id);
    JournalEntry::Terminal(Terminal { egress_seq, order_id, user_id: 7, market_id: 1, status, timestamp, oms_order_id })
}

/// A journal that keeps every rule.
fn journal(seed: u64, length: usize) -> Vec<JournalEntry> {
    let (mut random, mut entries, mut book, mut trades) = (random(seed), vec![], vec![], 0);
    for order in 1.. {
        let egress_seq = 64 * order;
        if entries.len() >= length {
            break;
        } else if book.len() < 4 || random.random_ratio(1, 2) {
            book.push(order);
        } else if random.random_ratio(1, 4) {
            entries.push(end(egress_seq, book.swap_remove(random.random_range(0..book.len())), Status::Cancelled));
        } else {
            for _ in 0..random.random_range(1..4) {
                let maker = book.swap_remove(random.random_range(0..book.len()));
                trades += 1;
                entries.extend([trade(egress_seq, trades, order, maker), end(egress_seq, maker, Status::Filled)]);
            }
            entries.push(end(egress_seq, order, Status::Filled));
        }
    }
    entries.truncate(length);
    entries
}

fn tape_in(layout: Layout, node: usize, recording: i64, entries: &[JournalEntry]) -> Tape {
    let messages = entries.iter().map(|entry| Bytes::from(encode(entry, layout))).collect();
    Tape { messages, ..Tape::new(NODES[node], recording) }
}

fn tape(node: usize, recording: i64, entries: &[JournalEntry]) -> Tape {
    tape_in(Layout::B, node, recording, entries)
}

/// One node's recordings of these stretches of a journal.
fn tapes(node: usize, entries: &[JournalEntry], stretches: &[Range<usize>]) -> Vec<Tape> {
    (0..).zip(stretches).map(|(recording, stretch)| tape(node, recording, &entries[stretch.clone()])).collect()
}

fn audited(tapes: &[Tape]) -> Audit {
    audit(tapes.iter().map(Tape::reader))
}

/// Each rule that broke, with its shape.
fn broken(audit: &Audit) -> Vec<(&'static str, &'static str)> {
    audit.flaws.found.iter().map(|flaw| (flaw.rule.id, flaw.shape)).collect()
}

fn checked(image: Image) -> Checked {
    check(&[Archive::in_memory(NODES[0], image).unwrap()], None).unwrap()
}
