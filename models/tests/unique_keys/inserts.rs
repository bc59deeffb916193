//! Duplicates: what they wait for, what they use up, and whom they may name.

use lockstride_models::unique_keys::*;
use lockstride_models::{Event, Fault, Level, Time};

use crate::story::{C1, Story, failed, inserted, row, unique};

const HOLD: Time = Time::secs(1);

fn duplicate_of(row: Row) -> Reply {
    Reply::Inserted(vec![Inserted { row, duplicate: Some(true) }])
}

/// Row 1 holds the key of the message `a`.
fn with_holder() -> (Story, Row) {
    let (mut story, ticket) = (Story::new(), unique(1, "a"));
    story.add(C1, &ticket, row(&ticket));
    (story, row(&ticket))
}

fn begin_to_delete_the_holder(story: &mut Story) {
    story.note(Note::ChoreBegan(Chore::Change { id: 1, change: Change::Delete, hold: HOLD, commit: false }));
}

#[test]
fn an_insert_must_wait_while_the_operator_surely_has_the_holder_locked() {
    let (locked, tick) = (Time::millis(100), Time::nanos(1));
    for (called, answered, expected) in [
        (locked + tick, HOLD - tick, Some("UK-27: an insert does not wait for a change to the holder")),
        (locked, HOLD - tick, None),
        (locked + tick, HOLD, None),
    ] {
        let (mut story, holder) = with_holder();
        begin_to_delete_the_holder(&mut story);
        story.wait(called);
        story.insert(C1, &[unique(2, "a")], false, None);
        story.wait(answered - called);
        story.note(Note::Replied { client: C1, reply: duplicate_of(holder) });
        assert_eq!(story.failures(), Vec::from_iter(expected), "{called} {answered}");
    }
}

#[test]
fn a_transaction_that_locked_the_holder_first_does_not_wait_for_the_operator() {
    let (mut story, holder) = with_holder();
    story.call(C1, Call::Begin, Some(Reply::Done));
    story.insert(C1, &[unique(2, "a")], true, Some(duplicate_of(holder.clone())));
    begin_to_delete_the_holder(&mut story);
    story.wait(HOLD / 2);
    story.insert(C1, &[unique(3, "a")], true, Some(duplicate_of(holder)));
    assert_eq!(story.failures(), [""; 0]);
}

#[test]
fn a_duplicate_uses_up_an_id() {
    for (id, expected) in [(2, Some("UK-20: a duplicate takes no id")), (3, None)] {
        let (mut story, holder) = with_holder();
        story.insert(C1, &[unique(2, "a")], false, Some(duplicate_of(holder)));
        story.add(C1, &unique(3, "b"), Row { id, ..row(&unique(3, "b")) });
        assert_eq!(story.broken(Level::Compat), Vec::from_iter(expected));
    }
}

#[test]
fn a_repeated_key_aborts_a_transaction_and_an_empty_batch_does_not() {
    for (batch, refusal, expected) in [
        (
            vec![unique(1, "a"), unique(2, "a")],
            failed("21000"),
            Some("UK-23: a transaction goes on after a repeated key"),
        ),
        (vec![], Some(Reply::Failed(Failure::error("no jobs"))), None),
    ] {
        let mut story = Story::new();
        story.call(C1, Call::Begin, Some(Reply::Done));
        story.call(C1, Call::Insert { tickets: batch.into(), batch: true, in_transaction: true }, refusal);
        story.insert(C1, &[unique(3, "b")], true, inserted([row(&unique(3, "b"))]));
        assert_eq!(story.broken(Level::Compat), Vec::from_iter(expected));
    }
}

#[test]
fn a_duplicate_of_no_holder_is_put_down_to_a_failover_only_if_that_lost_the_row() {
    for (gone, rule) in [(&[1][..], "UK-36"), (&[], "UK-27")] {
        let mut story = Story::with(Some(Replication::Asynchronous), None);
        let discarded = Row { state: State::Discarded, ..row(&unique(1, "a")) };
        story.add(C1, &unique(1, "a"), discarded.clone());
        story.happen(Event::Fault(Fault::Promote { node: STANDBY, lose_tail: true }, None));
        story.note(Note::Promoted);
        story.see(&[], gone);
        story.insert(C1, &[unique(2, "a")], false, Some(duplicate_of(discarded)));
        story.see(&[], &[]);
        let stale = format!("{rule}: a duplicate of a row that does not hold the key");
        assert_eq!(story.failures(), ["UK-18: a job does not start available", &stale]);
    }
}
