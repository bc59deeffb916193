//! The reader's checker.

use lockstride_models::journal_ordering::history::{Position, ReaderChecker};

use super::*;

fn run(journal: impl IntoIterator<Item = Bytes>, notes: impl IntoIterator<Item = Note>) -> Ledger {
    let notes = journal.into_iter().map(Note::Journaled).chain(notes);
    judged(ReaderChecker::default(), notes.map(Event::Note).chain([Event::Finished]))
}

fn forwarding(entries: &[JournalEntry]) -> impl Iterator<Item = Note> {
    [Note::Epoch(Position::default())].into_iter().chain(entries.iter().copied().map(Note::Forwarded))
}

#[test]
fn a_reader_delivers_all_that_precedes_a_gap() {
    let journal = [trade(1), trade(2), trade(4)];
    let sending = |count: usize| run(journal.map(message), forwarding(&journal[..count]));
    assert_eq!(broken(&sending(1)), [("JO-21", "trades before the gap are kept back")]);
    assert_eq!(broken(&sending(2)), []);
    assert_eq!(broken(&sending(3)), [("JO-21", "a trade after the gap")]);
}

#[test]
fn an_invented_terminal_is_traced_to_the_foreign_message_with_its_order_id() {
    let inventing = |order| run([foreign()], forwarding(&[end(10, order, Status::Filled)]));
    assert_eq!(broken(&inventing(77)), [("JO-3", "another schema")]);
    assert_eq!(broken(&inventing(10)), [("JO-2", "an entry that the journal does not have")]);
}

#[test]
fn the_search_hears_whether_an_epoch_begins_inside_a_group_and_with_entries_left() {
    let journal = [trade(1), end(10, 2, Status::Filled), trade(2)];
    let cases = [(1, 10, 1, true, true), (2, 10, 1, false, true), (3, 20, 2, false, false)];
    for (sent, watermark, last_trade_id, inside_group, entries_left) in cases {
        let notes = journal[..sent].iter().copied().map(Note::Forwarded);
        let ledger = run(journal.map(message), notes.chain([Note::Epoch(Position { watermark, last_trade_id })]));
        let state = stable_hash(&(inside_group, entries_left, 0_u32));
        assert_eq!(Vec::from_iter(ledger.states.into_keys()), [state], "after {sent} entries");
    }
}
