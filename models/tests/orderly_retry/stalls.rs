//! A queue that stands still is blamed on the rule that its last event belongs to.

use lockstride_models::orderly_retry::*;
use lockstride_models::rocketmq::adapter::Outcome::{Rollback, Success, Suspend};
use lockstride_models::rocketmq::adapter::{self, Start};
use lockstride_models::rocketmq::{Cause, Code, Fact, Reply, Request};
use lockstride_models::{Event, NodeName};

use crate::NONE;
use crate::story::*;

const NO_CALL: &str = "OR-41: a buffered message gets no call";

fn handed_over(code: Code) -> Story {
    let mut story = Story::consuming(Some(0));
    story.call(0, Suspend);
    let send = story.ask(Request::Send(publication(0, 1, 0).into()));
    story.answer(send, code, Reply::Empty);
    story
}

fn stalled(mut story: Story) -> Vec<String> {
    story.idle(200);
    story.failures()
}

#[test]
fn after_a_handover() {
    assert_eq!(stalled(handed_over(Code::BUSY)), ["OR-29: queue stands still after a failed handover"]);

    let mut acknowledged = handed_over(Code::SUCCESS);
    acknowledged.commit(1);
    assert_eq!(stalled(acknowledged), ["OR-28: queue stands still after an acknowledgement"]);

    let mut unlocked = handed_over(Code::BUSY);
    unlocked.lock(false);
    assert_eq!(stalled(unlocked), ["OR-41: a buffered message gets no call after a break in the lock"]);
}

#[test]
fn after_a_retry_that_succeeded() {
    let mut story = Story::consuming(None);
    story.call(0, Suspend);
    story.wait(1000);
    story.call(0, Success);
    story.commit(1);
    assert_eq!(stalled(story), [NO_CALL]);
}

#[test]
fn after_an_offset_out_of_range() {
    let mut story = Story::consuming(None);
    story.pull_out_of_range(0);
    assert_eq!(stalled(story), ["OR-41: queue stands still after pull result 21"]);
}

#[test]
fn the_suspend_is_added_to_the_time_allowed() {
    let mut story = Story::consuming(None);
    story.idle(10);
    story.call(0, Suspend);
    story.idle(170);
    story.wait(500);
    story.event(Event::Finished);
    assert_eq!(story.failures(), NONE);
}

#[test]
fn pulls_may_pause_near_a_full_buffer_and_must_beyond_it() {
    let differs = |buffered: i64, shape| {
        let mut story = Story::consuming(None);
        story.wait(10);
        story.pull(queue(), 3, (3..buffered).map(message).collect());
        story.wait(2000);
        story.pull(queue(), buffered, [].into());
        story.ledger.violation("OR-17", shape).is_some()
    };
    assert_eq!([936, 937, 950].map(|buffered| differs(buffered, "pause between pulls")), [true, false, false]);
    assert_eq!([1064, 1065].map(|buffered| differs(buffered, "pulls with a full buffer")), [false, true]);
}

fn store(story: &mut Story, offset: i64) {
    story.note(Fact::Stored { node: BROKER, message: message(offset), cause: Cause::Step });
}

#[test]
fn the_suspend_after_a_rollback_is_added_too() {
    for (millis, expected) in [(1000, None), (1001, Some(NO_CALL))] {
        let mut story = Story::consuming(None);
        story.batch(&[0], adapter::Reply { auto_commit: Some(false), ..result(Rollback) });
        story.idle(170);
        story.finish_after(millis);
        assert_eq!(story.failures(), Vec::from_iter(expected));
    }
}

#[test]
fn a_call_of_over_a_second_excuses_the_other_queues() {
    for (millis, expected) in [(1000, Some(NO_CALL)), (1001, None)] {
        let mut ended = Story::consuming_two(None);
        ended.on(second_queue(), |story| {
            let call = story.begin([delivery(0)]);
            story.wait(millis);
            story.end(call, result(Success));
            story.commit(1);
        });
        ended.idle(170);
        assert_eq!(ended.failures(), Vec::from_iter(expected));

        let mut running = Story::consuming_two(None);
        running.idle(170);
        running.on(second_queue(), |story| {
            story.lock(true);
            story.begin([delivery(0)]);
        });
        running.finish_after(millis);
        assert_eq!(running.failures(), Vec::from_iter(expected));
    }
}

/// The run ends with a stall, `millis` after `act`.
fn stalled_after(mut story: Story, millis: u64, act: impl FnOnce(&mut Story)) -> Vec<String> {
    story.idle(90);
    act(&mut story);
    story.idle(80);
    story.finish_after(millis - 80_000);
    story.failures()
}

#[test]
fn a_pull_names_the_stall_for_half_the_time_allowed() {
    for (millis, expected) in
        [(84_999, "OR-41: pulls do not bring a stored message"), (85_000, "OR-41: pulls have stopped")]
    {
        let mut story = Story::drained();
        store(&mut story, 3);
        assert_eq!(stalled_after(story, millis, |story| story.pull(queue(), 3, [].into())), [expected]);
    }
}

#[test]
fn so_does_a_retry_on_another_queue() {
    for (millis, expected) in [(84_999, "OR-19: a queue waits while another is retried"), (85_000, NO_CALL)] {
        let fail = |story: &mut Story| {
            story.lock(true);
            story.call(0, Suspend);
        };
        assert_eq!(
            stalled_after(Story::consuming_two(None), millis, |story| story.on(second_queue(), fail)),
            [expected]
        );
    }
}

#[test]
fn a_forbidden_pull_excuses_a_queue_that_is_then_taken_again() {
    let mut story = Story::drained();
    store(&mut story, 3);
    story.idle(100);
    story.refused(Request::Pull(pull(3)), Code::NO_PERMISSION);
    story.ask(Request::Unlock(locking()));
    story.lock(true);
    story.exchange(offset_query(), Reply::Offset(3));
    story.ask(Request::Pull(pull(3)));
    story.idle(170);
    assert_eq!(story.failures(), NONE);
    story.finish_after(1);
    assert_eq!(story.failures(), ["OR-41: pulls have stopped"]);
}

#[test]
fn an_idle_consumer_is_late_only_for_a_message_that_it_subscribes_to() {
    let is_late = |expression: &str, millis| {
        let mut story = Story::new(false);
        store(&mut story, 0);
        story.start_with(Start { expression: expression.into(), ..Start::default() }, &[]);
        story.event(Event::Healed);
        story.finish_after(millis);
        story.broke(OR_41, "never asks for a queue")
    };
    assert_eq!([is_late("*", 170_000), is_late("*", 170_001), is_late("A", 170_001)], [false, true, false]);
}

#[test]
fn two_members_may_share_a_queue_only_for_the_time_allowed() {
    let is_shared = |millis| {
        let mut story = Story::new(false);
        let members = [CLIENT, NodeName::fixed("c2")];
        for member in members {
            story.client = member;
            story.start(None, &[]);
            story.take(0, 0);
        }
        story.wait(millis);
        for member in members {
            story.client = member;
            story.lock(true);
            story.call(0, Success);
        }
        story.finish_after(0);
        story.broke(OR_5, "two members consume a queue")
    };
    assert_eq!([170_000, 170_001].map(is_shared), [false, true]);
}
