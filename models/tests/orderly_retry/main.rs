//! The orderly-retry checker on written histories: clients unlike the reference, and histories without notes.
//! The mutants cover what the reference can be made to do wrong.

mod concurrent;
mod excuses;
mod failover;
mod handovers;
mod positions;
mod stalls;
mod story;
mod timing;

use std::sync::Arc;

use lockstride_models::orderly_retry::*;
use lockstride_models::rocketmq::adapter::Feature;
use lockstride_models::rocketmq::adapter::Outcome::{Panic, Success, Suspend};
use lockstride_models::rocketmq::*;
use lockstride_models::{ConnId, Event, Fault, Links, Misconduct};
use story::{BROKER, CLIENT, Story, locking, message, publication};

const NONE: [&str; 0] = [];

fn send_back(delay_level: i32) -> Request {
    Request::SendBack(SendBack {
        group: "g".into(),
        physical_offset: 0,
        delay_level,
        max_reconsume_times: Some(5),
        origin_topic: None,
        origin_id: None,
    })
}

fn copy_in(topic: Name) -> Arc<Message> {
    Arc::new(Message { queue: Queue::new(topic, "a", 0), physical_offset: 900, ..(*message(0)).clone() })
}

#[test]
fn a_skipped_message_is_reported_once_and_later_faults_still_show() {
    let mut story = Story::consuming(None);
    story.call(1, Success);
    story.call(2, Success);
    assert_eq!(story.failures(), ["OR-10: delivery passes a message that has had no call"]);
    story.call(2, Success);
    story.commit(-1);
    assert_eq!(story.failures()[1..], ["OR-11: repeat after a success", "OR-14: negative commit"]);
}

#[test]
fn a_call_may_race_with_a_refusal_for_longer_in_real_time() {
    for (real_time, gap, lawful) in [(false, 50, true), (false, 500, false), (true, 3000, true), (true, 6000, false)] {
        let mut story = Story::new(real_time);
        story.start(None, &[]);
        story.take(0, 0);
        story.lock(false);
        story.wait(gap);
        story.call(0, Success);
        assert_eq!(story.failures(), Vec::from_iter((!lawful).then_some("OR-1: call after a refusal")), "{gap} ms");
    }
}

#[test]
fn a_refusal_that_comes_after_the_client_has_stopped_waiting_is_excused() {
    let mut story = Story::consuming(None);
    let renewal = story.ask_for_lock();
    story.wait(5000);
    story.answer(renewal, Code::SUCCESS, Reply::Locked([].into()));
    story.wait(1000);
    story.call(0, Success);
    assert_eq!(story.failures(), NONE);
}

#[test]
fn an_unanswered_renewal_ends_the_tenure_and_allows_repeats() {
    let mut story = Story::consuming(None);
    story.call(0, Success);
    story.ask_for_lock();
    story.wait(2000);
    story.call(0, Success);
    assert_eq!(story.failures(), NONE);
}

#[test]
fn after_a_late_acknowledgement_a_client_may_repeat_or_go_on() {
    for (delay, next, expected) in
        [(4000, 0, None), (4000, 1, None), (10, 1, None), (10, 0, Some("OR-28: repeat after an acknowledgement"))]
    {
        let mut story = Story::consuming(Some(0));
        story.call(0, Suspend);
        let send = story.ask(Request::Send(publication(0, 1, 0).into()));
        story.wait(delay);
        story.answer(send, Code::SLAVE_TIMEOUT, Reply::Empty);
        story.call(next, Success);
        assert_eq!(story.failures(), Vec::from_iter(expected), "answer after {delay} ms, then offset {next}");
    }
}

#[test]
fn a_send_back_differs_and_settles() {
    let mut story = Story::consuming(Some(0));
    story.call(0, Suspend);
    story.exchange(send_back(-1), Reply::Empty);
    story.commit(1);
    assert_eq!(story.failures(), NONE);
    assert!(story.ledger.violation("OR-32", "send-back in place of a publication").is_some());
    assert_eq!([OR_28, OR_30, OR_31].map(|rule| story.checks(rule)), [1, 1, 1]);
}

#[test]
fn a_handover_that_asks_for_a_retry_fails_only_if_it_gets_one() {
    for (topic, expected) in
        [(dlq_topic("g"), None), (SCHEDULE_TOPIC.into(), Some("OR-30: send-back that asks for a retry"))]
    {
        let mut story = Story::consuming(Some(0));
        story.note(Fact::Stored { node: BROKER, message: message(0), cause: Cause::Step });
        story.call(0, Suspend);
        let cause = Cause::Request { conn: ConnId(1), id: story.ask(send_back(0)).0 };
        story.note(Fact::Stored { node: BROKER, message: copy_in(topic), cause });
        assert_eq!(story.failures(), Vec::from_iter(expected));
    }
}

#[test]
fn without_the_clusters_facts_a_retry_shows_when_it_is_pulled() {
    let mut story = Story::consuming(Some(0));
    story.call(0, Suspend);
    story.exchange(Request::Send(publication(0, 0, 0).into()), Reply::Empty);
    assert_eq!(story.failures(), NONE);
    let copy = copy_in(retry_topic("g"));
    let query = Request::QueryOffset { group: "g".into(), queue: copy.queue.clone(), zero_if_missing: true };
    story.exchange(query, Reply::Offset(0));
    story.pull(copy.queue.clone(), 0, [copy].into());
    assert_eq!(story.failures(), ["OR-30: send with too low a count"]);
}

#[test]
fn frames_alone_show_a_wrong_start_and_a_damaged_publication() {
    let mut story = Story::new(true);
    story.take(5, 0);
    story.commit(1);
    story.ask(Request::Send(SendMessage { flag: 0, ..publication(1, 1, 0) }.into()));
    assert_eq!(story.failures(), ["OR-12: start is not the stored offset", "OR-31: flag differs"]);
    assert_eq!([OR_1, OR_14, OR_21].map(|rule| story.checks(rule)), [0, 0, 0]);
}

#[test]
fn a_commit_may_pass_only_what_the_brokers_lost() {
    for lost in [true, false] {
        let mut story = Story::consuming(None);
        (0..3).for_each(|offset| story.call(offset, Success));
        story.note(Fact::Stored { node: BROKER, message: message(3), cause: Cause::Step });
        if lost {
            story.note(Fact::TailLost { node: BROKER, messages: [message(3)].into() });
        }
        story.commit(4);
        let expected = (!lost).then_some("OR-14: commit passes a message that has had no call");
        assert_eq!(story.failures(), Vec::from_iter(expected));
    }
}

#[test]
fn a_deadline_runs_from_the_end_of_the_last_fault() {
    let mut story = Story::consuming(None);
    let fault = Fault::Split(Links::default());
    story.event(Event::Fault(fault.clone(), None));
    story.call(0, Suspend);
    story.idle(600);
    story.event(Event::Lifted(fault));
    story.idle(170);
    assert_eq!(story.failures(), NONE);
    story.idle(10);
    assert_eq!(story.failures(), ["OR-19: a failed message does not come again"]);
}

#[test]
fn a_consumer_that_never_goes_for_a_queue_makes_no_progress() {
    let mut story = Story::new(false);
    story.note(Fact::Stored { node: BROKER, message: message(0), cause: Cause::Step });
    story.start(None, &[]);
    story.event(Event::Healed);
    story.wait(171_000);
    story.event(Event::Finished);
    assert_eq!(story.failures(), ["OR-41: never asks for a queue"]);
}

#[test]
fn a_crash_breaks_progress_once_the_client_consumes() {
    let mut starting = Story::new(false);
    starting.start(None, &[]);
    starting.event(Event::Aborted(Misconduct::Crash));
    assert_eq!(starting.failures(), NONE);

    let mut story = Story::consuming(None);
    story.call(0, Panic);
    story.event(Event::Aborted(Misconduct::Crash));
    assert_eq!(story.failures(), ["OR-41: crashed after a call that panicked"]);
}

#[test]
fn a_shutdown_neither_settles_a_suspended_message_nor_leaves_calls_behind() {
    let mut story = Story::consuming(None);
    story.call(0, Suspend);
    story.note(Note::Stopping { node: CLIENT });
    story.commit(1);
    story.note(Note::Stopped { node: CLIENT });
    story.wait(1000);
    story.call(0, Success);
    assert_eq!(
        story.failures(),
        ["OR-46: commit passes a message whose call asked to suspend", "OR-46: call after shutdown has returned"]
    );
}

#[test]
fn a_call_that_shows_just_after_an_unlock_overlapped_it() {
    let mut story = Story::consuming(None);
    story.note(Note::Stopping { node: CLIENT });
    story.ask(Request::Unlock(locking()));
    story.call(0, Success);
    assert_eq!(story.failures(), ["OR-2: unlock during a call at shutdown"]);
}

#[test]
fn a_rule_counts_only_when_its_condition_arises() {
    let mut story = Story::new(false);
    story.start(None, &[Feature::DeliveryAttempt]);
    story.take(0, 0);
    (0..17).for_each(|_| story.call(0, Suspend));
    assert_eq!([OR_19, OR_20, OR_21, OR_24].map(|rule| story.checks(rule)), [16, 0, 0, 0]);
    story.call(0, Success);
    assert_eq!(story.checks(OR_20), 1);
    assert_eq!(story.ledger.tallies["OR-23"].unsupported.as_deref(), Some("no DeliveryAttempt"));
}
