//! The last moment at which locks, pulls, suspends and shutdowns are excused, and the first at which they are not.

use lockstride_models::orderly_retry::*;
use lockstride_models::rocketmq::adapter::Outcome::{Success, Suspend};
use lockstride_models::rocketmq::adapter::{self, Start};
use lockstride_models::rocketmq::*;

use crate::NONE;
use crate::story::*;

#[test]
fn a_queue_outside_the_share_goes_within_a_rebalance_of_its_last_call() {
    let differs = |millis| {
        let mut story = Story::consuming(None);
        story.lose_share();
        story.wait(1000);
        story.call(0, Success);
        story.idle(20);
        story.finish_after(millis);
        story.broke(OR_6, "holds a queue outside its share")
    };
    assert_eq!([5000, 5001].map(differs), [false, true]);
}

#[test]
fn java_unlocks_during_a_call_only_once_the_lock_is_old() {
    let differs = |millis| {
        let mut story = Story::consuming(None);
        let call = story.begin([delivery(0)]);
        story.wait(millis);
        story.lose_share();
        story.wait(5000);
        story.end(call, result(Success));
        story.broke(OR_8, "keeps an old lock until the call ends")
    };
    assert_eq!([20_250, 20_251].map(differs), [false, true]);
}

#[test]
fn a_renewal_may_leave_out_a_queue_that_has_only_just_been_taken() {
    let differs = |millis| {
        let mut story = Story::consuming(None);
        story.wait(20_000);
        story.on(second_queue(), |story| story.take(0, 0));
        story.wait(millis);
        story.lock(true);
        story.broke(OR_3, "a renewal leaves out a held queue")
    };
    assert_eq!([250, 251].map(differs), [false, true]);
}

#[test]
fn asking_again_for_a_lock_counts_only_while_messages_wait() {
    let checks = |mut story: Story| {
        story.lock(false);
        story.wait(3100);
        story.ask_for_lock();
        story.checks(OR_4)
    };
    assert_eq!([Story::consuming(None), Story::drained()].map(checks), [1, 0]);
}

#[test]
fn a_refused_take_is_retried_soon_if_the_route_was_known_before() {
    let differs = |millis| {
        let mut story = Story::new(false);
        story.start(None, &[]);
        story.wait(millis);
        story.lock(false);
        story.wait(5000);
        story.ask_for_lock();
        story.broke(OR_7, "slow to try for a queue again")
    };
    assert_eq!([0, 1].map(differs), [false, true]);
}

#[test]
fn a_take_that_is_under_way_is_judged_in_spite_of_a_rebalance() {
    let differs = |millis| {
        let mut story = Story::new(false);
        story.start(None, &[]);
        story.lock(true);
        story.exchange(offset_query(), Reply::Offset(0));
        story.wait(millis);
        story.lose_share();
        story.ask(Request::Pull(pull(0)));
        story.broke(OR_7, "no second offset query")
    };
    assert_eq!([4000, 4001].map(differs), [true, false]);
}

#[test]
fn the_pause_after_a_failed_pull_is_free_under_flow_control_or_a_new_lock() {
    let differs = |lock_age, code| {
        let mut story = Story::consuming(None);
        story.wait(lock_age);
        story.refused(Request::Pull(pull(3)), code);
        story.wait(20);
        story.ask(Request::Pull(pull(3)));
        story.broke(OR_17, "another pause after a failed pull")
    };
    assert!(differs(1, Code::SYSTEM_ERROR));
    assert!(!differs(1, Code::FLOW_CONTROL));
    assert!(!differs(0, Code::SYSTEM_ERROR));
}

#[test]
fn an_empty_pull_moves_the_offset_unless_it_races_with_a_call() {
    let differs = |millis| {
        let mut story = Story::consuming(None);
        story.wait(1000);
        story.batch(&[0, 1, 2], result(Success));
        let asked = story.ask(Request::Pull(pull(3)));
        story.wait(millis);
        story.answer(asked, Code::NO_MATCH, pulled(5, [].into()));
        story.ask(Request::Pull(Pull { commit: Some(3), ..pull(5) }));
        story.broke(OR_16, "an empty pull does not move the offset")
    };
    assert_eq!([100, 101].map(differs), [false, true]);
}

#[test]
fn a_short_suspend_is_blamed_on_a_message_that_has_only_just_come() {
    for (millis, expected) in
        [(49, "OR-24: a new message ends the suspend"), (50, "OR-24: suspend is shorter than the listener set")]
    {
        let mut story = Story::consuming(None);
        story.batch(&[0], adapter::Reply { suspend_ms: Some(1000), ..result(Suspend) });
        story.pull(queue(), 3, [message(3)].into());
        story.wait(millis);
        story.call(0, Success);
        assert_eq!(story.failures(), [expected]);
    }
}

fn consuming_with(settings: Start) -> Story {
    let mut story = Story::new(false);
    story.start_with(settings, &[]);
    story.take(0, 0);
    story
}

#[test]
fn a_suspend_of_minus_one_leaves_the_length_to_the_setting() {
    for (suspend_ms, expected) in [(-1, Some("OR-24: suspend is shorter than the consumer's setting")), (1, None)] {
        let mut story = consuming_with(Start { suspend_ms: Some(2000), ..Start::default() });
        story.batch(&[0], adapter::Reply { suspend_ms: Some(suspend_ms), ..result(Suspend) });
        story.wait(500);
        story.call(0, Success);
        assert_eq!(story.failures(), Vec::from_iter(expected));
    }
}

#[test]
fn a_shutdown_waits_for_a_call_up_to_twice_its_setting() {
    let differs = |millis| {
        let mut story = consuming_with(Start { await_termination_ms: Some(1000), ..Start::default() });
        let call = story.begin([delivery(0)]);
        story.note(Note::Stopping { node: CLIENT });
        story.wait(millis);
        story.end(call, result(Success));
        story.broke(OR_47, "waits for a running call")
    };
    assert_eq!([3150, 3151].map(differs), [false, true]);
}

#[test]
fn a_final_commit_is_due_unless_a_result_is_fresh_or_a_handover_is_under_way() {
    let failures = |millis, hands_over| {
        let mut story = Story::consuming(Some(0));
        story.call(0, Success);
        if hands_over {
            story.call(1, Suspend);
            story.ask(Request::Send(publication(1, 1, 0).into()));
        }
        story.wait(millis);
        story.note(Note::Stopping { node: CLIENT });
        story.note(Note::Stopped { node: CLIENT });
        story.finish_after(0);
        story.failures()
    };
    assert_eq!(failures(101, false), ["OR-46: no final commit"]);
    assert_eq!(failures(100, false), NONE);
    assert_eq!(failures(101, true), NONE);
}
