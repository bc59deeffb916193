//! The codec, and the rules that one recording shows.

use lockstride_models::journal_ordering::Status::{Cancelled, Filled, Rejected};
use lockstride_models::journal_ordering::codec::{Layout, Undecoded, decode, encode};
use lockstride_models::journal_ordering::{JO_1, JO_9, JournalEntry, Terminal};

use crate::{CLEAN, audited, broken, end, journal, tape, tape_in, trade};

/// `entries` follow enough others that the loop for long recordings meets them.
fn verdict(layout: Layout, entries: &[JournalEntry]) -> Vec<(&'static str, &'static str)> {
    let opening = [trade(1, 1, 1, 2), trade(2, 2, 3, 4), trade(3, 3, 5, 6)];
    broken(&audited(&[tape_in(layout, 0, 0, &[&opening, entries].concat())]))
}

fn unknown(egress_seq: i64, order: i64) -> JournalEntry {
    let JournalEntry::Terminal(terminal) = end(egress_seq, order, Cancelled) else { unreachable!() };
    JournalEntry::Terminal(Terminal { oms_order_id: 0, ..terminal })
}

#[test]
fn the_block_length_picks_the_layout() {
    let entry = trade(64, 1, 11, 10);
    let with_block = |block: u8, length: usize| {
        let mut message = encode(&entry, Layout::B);
        message.resize(length, 0xff);
        message[0] = block;
        decode(&message).map(|decoded| (decoded.layout, decoded.entry == entry))
    };
    assert_eq!(with_block(93, 101), Ok((Layout::B, true)));
    assert_eq!(with_block(120, 128), Ok((Layout::B, true)));
    assert_eq!(with_block(77, 101), Ok((Layout::A, false)));
    assert_eq!(with_block(92, 101), Ok((Layout::A, false)));
    assert!(matches!(with_block(76, 101), Err(Undecoded::ShortBlock(_))));
    assert_eq!(with_block(93, 100), Err(Undecoded::Cut { length: 100 }));
}

#[test]
fn a_malformed_entry_breaks_one_rule_and_is_no_gap() {
    type Edit = fn(&mut Vec<u8>);
    let edits: [(Edit, _); 6] = [
        (|message| message[76] = 255, "an enum value outside the schema"),
        (|message| message.truncate(50), "a message shorter than its block"),
        (|message| message[0] = 40, "a block shorter than layout A"),
        (|message| message.push(0), "bytes after the block"),
        (|message| message[6] = 0, "a version below 1"),
        (|message| message.splice(..1, [101]).for_each(drop), "a message shorter than its block"),
    ];
    for (edit, shape) in edits {
        let mut tape = tape(0, 0, &(1..10).map(|id| trade(id, id, 100 + id, 1)).collect::<Vec<_>>());
        let mut message = tape.messages[5].to_vec();
        edit(&mut message);
        tape.messages[5] = message.into();
        assert_eq!(broken(&audited(&[tape])), [("JO-1", shape)]);
    }
}

#[test]
fn a_longer_block_needs_a_later_version() {
    for (version, expected) in [(1, &[("JO-1", "a block of neither layout")][..]), (2, &[])] {
        let mut tape = tape(0, 0, &[trade(1, 1, 2, 1), trade(2, 2, 3, 1), trade(3, 3, 4, 1)]);
        let mut message = [&tape.messages[1][..], &[9; 8]].concat();
        (message[0], message[6]) = (101, version);
        tape.messages[1] = message.into();
        assert_eq!(broken(&audited(&[tape])), expected);
    }
}

#[test]
fn foreign_messages_are_counted_and_never_decoded() {
    let mut tape = tape(0, 0, &journal(1, 20));
    let mut foreign = encode(&trade(0, 999, 1, 2), Layout::B);
    foreign[4] = 4;
    for index in [20, 20, 10] {
        tape.messages.insert(index, foreign.clone().into());
    }
    let audit = audited(&[tape]);
    let unjudged = &audit.nodes[0].unjudged;
    assert_eq!((broken(&audit), audit.flaws.checks(JO_1)), (vec![], 20));
    assert_eq!((unjudged.foreign, unjudged.foreign_tail), (3, 2));
}

#[test]
fn each_rule_of_one_recording_catches_its_fault() {
    let JournalEntry::Terminal(retimed) = end(3, 5, Filled) else { unreachable!() };
    let faults: [(&[JournalEntry], _); 9] = [
        (&[end(2, 9, Cancelled)], ("JO-5", "egressSeq falls")),
        (&[JournalEntry::Terminal(Terminal { timestamp: 1, ..retimed })], ("JO-5", "two timestamps in one group")),
        (&[trade(4, 5, 7, 8), trade(5, 6, 9, 8)], ("JO-6", "a gap in tradeId")),
        (&[trade(4, 1, 7, 8), trade(5, 2, 9, 8)], ("JO-6", "tradeId repeats or falls")),
        (&[end(4, 7, Filled), trade(4, 4, 7, 8)], ("JO-8", "a trade after FILLED")),
        (&[end(3, 6, Filled), end(4, 6, Filled)], ("JO-8", "a second FILLED")),
        (&[end(4, 6, Cancelled), trade(5, 4, 7, 6)], ("JO-9", "a trade after CANCELLED")),
        (&[unknown(4, 6), trade(5, 4, 7, 6)], ("JO-9", "a trade after CANCELLED")),
        (&[end(4, 6, Rejected), trade(5, 4, 7, 6), end(5, 6, Filled)], ("JO-9", "a trade after REJECTED")),
    ];
    for (entries, expected) in faults {
        assert_eq!([verdict(Layout::A, entries), verdict(Layout::B, entries)], [[expected]; 2]);
    }
}

#[test]
fn terminals_may_repeat_or_name_an_order_still_to_come() {
    let entries = [end(3, 6, Filled), unknown(4, 6), unknown(5, 6), unknown(6, 50), trade(7, 4, 51, 50)];
    assert_eq!([verdict(Layout::A, &entries), verdict(Layout::B, &entries)], [CLEAN; 2]);
    let in_a = audited(&[tape_in(Layout::A, 0, 0, &entries)]);
    assert_eq!((in_a.nodes[0].unjudged.early_terminals, in_a.flaws.checks(JO_9)), (1, 2));
}

#[test]
fn an_order_that_never_traded_exists_if_its_terminal_has_an_oms_id() {
    let entries = [end(4, 50, Rejected), trade(5, 4, 51, 50)];
    assert_eq!(verdict(Layout::B, &entries), [("JO-9", "a trade after REJECTED")]);
}

#[test]
fn a_replay_into_the_same_recording_is_not_blamed_on_the_orders() {
    let entries = journal(2, 60);
    let again = 20 + entries[20..].iter().position(|entry| matches!(entry, JournalEntry::Trade(_))).unwrap();
    let audit = audited(&[tape(0, 0, &[&entries[..40], &entries[again..]].concat())]);
    assert_eq!(broken(&audit), [("JO-5", "egressSeq falls"), ("JO-6", "tradeId repeats or falls")]);
}
