//! What a subscription delivers, and how it ends.

use lockstride_models::Time;
use lockstride_models::notifier_routing::adapter::*;

use crate::story::{QUEUE, Story, TICK, TTL_SECONDS};

fn create(story: &mut Story, kind: Kind, name: &str) -> Primitive {
    let primitive = Primitive { kind, name: name.into() };
    story.write(&primitive, Change::Create, 0);
    primitive
}

fn subscribe(subscription: Id, primitive: &Primitive) -> Command {
    Command::Subscribe { subscription, primitive: primitive.clone(), start: Start::Current, callback: false }
}

/// Subscription 1 follows a new primitive.
fn following(kind: Kind) -> (Story, Primitive) {
    let mut story = Story::untapped();
    let primitive = create(&mut story, kind, "a");
    story.call(subscribe(1, &primitive));
    (story, primitive)
}

#[test]
fn a_subscribe_may_fail_only_after_a_fault_or_a_delete() {
    for (has_fault, is_deleted, expected) in
        [(false, false, Some("NR-34: a subscribe fails, on redis")), (true, false, None), (false, true, None)]
    {
        let mut story = Story::untapped();
        let journal = create(&mut story, Kind::Journal, "a");
        if has_fault {
            story.outage();
        }
        if is_deleted {
            story.write(&journal, Change::Delete, 0);
        }
        let call = story.begin(subscribe(1, &journal));
        story.end(call, Returned { error: Some("no".into()), ..Returned::default() });
        assert_eq!(story.broken(), Vec::from_iter(expected), "{has_fault} {is_deleted}");
    }
}

#[test]
fn a_write_renews_the_time_to_live_of_an_atom_but_not_of_a_mailbox() {
    let early = "NR-21: Expired without a cause, for an atom, on redis";
    for (kind, expected) in [(Kind::Atom, Some(early)), (Kind::Mailbox, None)] {
        let (mut story, primitive) = following(kind);
        let half = Time::secs(TTL_SECONDS.into()) / 2;
        story.wait(half);
        let datum = story.write(&primitive, Change::Put, 1);
        story.next(1, Item::Value(datum));
        story.wait(half);
        story.next(1, Item::End(Terminal::Expired));
        assert_eq!(story.broken(), Vec::from_iter(expected), "{kind}");
    }
}

#[test]
fn a_failover_may_lose_what_is_created_in_the_next_ten_seconds() {
    let early = "NR-21: Expired without a cause, for a journal, on redis";
    for (gap, expected) in [(Time::secs(10) - TICK, None), (Time::secs(10), Some(early))] {
        let mut story = Story::untapped();
        story.failover();
        story.wait(gap);
        let journal = create(&mut story, Kind::Journal, "a");
        story.call(subscribe(1, &journal));
        story.next(1, Item::End(Terminal::Expired));
        assert_eq!(story.broken(), Vec::from_iter(expected), "{gap}");
    }
}

#[test]
fn a_failover_may_bring_back_a_completed_journal_but_completes_no_new_one() {
    let uncaused = "NR-21: Completed without a cause, for a journal, on redis";
    for (has_forerunner, expected) in [(true, None), (false, Some(uncaused))] {
        let mut story = Story::untapped();
        if has_forerunner {
            let forerunner = create(&mut story, Kind::Journal, "a");
            story.write(&forerunner, Change::Complete, 0);
            story.write(&forerunner, Change::Delete, 0);
        }
        let journal = create(&mut story, Kind::Journal, "a");
        story.call(subscribe(1, &journal));
        story.failover();
        story.next(1, Item::End(Terminal::Completed));
        assert_eq!(story.broken(), Vec::from_iter(expected));
    }
}

#[test]
fn a_deleted_notification_of_another_type_is_no_cause() {
    let uncaused = "NR-21: Deleted without a cause, for a journal, on redis";
    for (kind, expected) in [("JOURNAL", None), ("ATOM", Some(uncaused))] {
        let (mut story, journal) = following(Kind::Journal);
        let text = format!(r#"{{"key":"{}","primitiveType":"{kind}","eventType":"DELETED"}}"#, journal.route().key);
        story.report(Report::Received { payload: Payload(text.into()) });
        story.report(Report::Dispatched { threw: None });
        story.next(1, Item::End(Terminal::Deleted));
        assert_eq!(story.broken(), Vec::from_iter(expected), "{kind}");
    }
}

#[test]
fn a_missed_delete_owes_no_terminal_once_the_primitive_is_created_again() {
    let stuck = "NR-26: a journal never gives a terminal after its delete, on redis";
    for (is_created_again, expected) in [(true, None), (false, Some(stuck))] {
        let (mut story, journal) = following(Kind::Journal);
        story.write(&journal, Change::Delete, 0);
        if is_created_again {
            story.write(&journal, Change::Create, 0);
        }
        story.wait(Time::secs(40));
        assert_eq!(story.broken(), Vec::from_iter(expected));
    }
}

#[test]
fn a_second_stop_that_overlaps_a_start_need_not_cancel_anything() {
    let mut story = Story::untapped();
    let journal = create(&mut story, Kind::Journal, "a");
    story.call(Command::Stop { background: false });
    let open = [Command::Start, subscribe(1, &journal)].map(|command| story.begin(command));
    story.call(Command::Stop { background: false });
    open.into_iter().for_each(|call| story.end(call, Returned::default()));
    let entry = story.write(&journal, Change::Put, 1);
    story.next(1, Item::Value(entry));
    assert_eq!(story.broken(), [""; 0]);
}

#[test]
fn a_handler_that_stays_is_put_down_to_an_interrupt_before_a_cancel() {
    let (mut story, journal) = following(Kind::Journal);
    story.call(subscribe(2, &journal));
    let hooked = |on| Report::Hooked { key: journal.route().key, on };
    story.report(hooked(true));
    story.report(hooked(true));
    story.call(Command::Cancel { subscription: 1 });
    story.report(hooked(false));
    story.next(1, Item::End(Terminal::Cancelled));
    let call = story.begin(Command::Next { subscription: 2, timeout_millis: 1000 });
    story.call(Command::Interrupt { subscription: 2 });
    let item = Some(Item::Timeout);
    story.end(call, Returned { item, interrupted: true, active: Some(false), ..Returned::default() });
    assert_eq!(story.broken(), ["NR-23: the feeder outlives an interrupt"]);
}

#[test]
fn only_its_own_journal_fills_a_subscriptions_queue() {
    for (busy, expected) in [
        ("a", "NR-37: entries are dropped from a full queue, on redis"),
        ("b", "NR-34: an entry is left out, on redis"),
    ] {
        let (mut story, journal) = following(Kind::Journal);
        create(&mut story, Kind::Journal, "b");
        let [first, _, third] = [1, 2, 3].map(|id| story.write(&journal, Change::Put, id));
        for id in 4..4 + QUEUE {
            story.write(&Primitive { kind: Kind::Journal, name: busy.into() }, Change::Put, id);
        }
        story.next(1, Item::Value(first));
        story.next(1, Item::Value(third));
        assert_eq!(story.broken(), [expected]);
    }
}

#[test]
fn an_entry_that_shares_the_first_ones_id_is_left_out_and_not_before_the_start() {
    let (mut story, journal) = following(Kind::Journal);
    let [first, _, third] = [1, 1, 2].map(|id| story.write(&journal, Change::Put, id));
    story.next(1, Item::Value(first));
    story.next(1, Item::Value(third));
    assert_eq!(story.broken(), ["NR-34: an entry is left out, on redis"]);
}

#[test]
fn one_value_may_come_under_two_ids_only_after_a_fault() {
    for (has_fault, expected) in [(true, None), (false, Some("NR-34: an entry is repeated, on redis"))] {
        let (mut story, journal) = following(Kind::Journal);
        if has_fault {
            story.outage();
        }
        let entry = story.write(&journal, Change::Put, 2);
        story.next(1, Item::Value(Datum { id: "1".into(), ..entry }));
        story.next(1, Item::Value(entry));
        assert_eq!(story.broken(), Vec::from_iter(expected));
    }
}

#[test]
fn a_failover_excuses_completed_only_if_an_earlier_life_gave_cause() {
    for kind in [Kind::Atom, Kind::Journal, Kind::Mailbox] {
        let mut story = Story::untapped();
        let primitive = create(&mut story, kind, "a");
        story.write(&primitive, Change::Delete, 0);
        story.write(&primitive, Change::Create, 1);
        story.call(subscribe(1, &primitive));
        story.failover();
        story.next(1, Item::End(Terminal::Completed));
        let uncaused = format!("NR-21: Completed without a cause, for {} that was created again, on redis", kind.one());
        assert_eq!(story.broken(), [uncaused]);
    }
}

#[test]
fn an_entry_that_shares_the_last_ones_id_is_still_owed() {
    let (mut story, journal) = following(Kind::Journal);
    let [first, _] = [1, 1].map(|id| story.write(&journal, Change::Put, id));
    story.write(&journal, Change::Complete, 0);
    story.next(1, Item::Value(first));
    story.next(1, Item::End(Terminal::Completed));
    assert_eq!(story.broken(), ["NR-34: an entry is left out, on redis"]);
}
