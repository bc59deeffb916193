//! A queue that stands still is blamed on the rule that its last event belongs to.

use lockstride_models::Event;
use lockstride_models::rocketmq::adapter::Outcome::{Success, Suspend};
use lockstride_models::rocketmq::{Code, Reply, Request};

use crate::NONE;
use crate::story::{Story, message, publication, queue};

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
    assert_eq!(stalled(story), ["OR-41: a buffered message gets no call"]);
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
