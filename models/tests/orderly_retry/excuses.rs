//! What excuses a call or a commit, and what only seems to.

use lockstride_models::rocketmq::adapter::Outcome::{Success, Suspend};
use lockstride_models::rocketmq::*;
use lockstride_models::{Closing, ConnId, Event, Fault, Hop, NodeName};

use crate::story::{BROKER, CLIENT, Story, locking, publication, pull, queue};
use crate::{NONE, send_back};

fn reset() -> Event<Frame, Note> {
    Event::Closed(Hop { conn: ConnId(1), from: CLIENT, to: BROKER }, Closing::Reset)
}

fn call_later(mut story: Story) -> Vec<String> {
    story.wait(500);
    story.call(0, Success);
    story.failures()
}

#[test]
fn a_grant_that_was_asked_for_before_an_unlock_is_void() {
    let mut story = Story::consuming(None);
    let renewal = story.ask_for_lock();
    story.ask(Request::Unlock(locking()));
    story.answer(renewal, Code::SUCCESS, Reply::Locked([queue()].into()));
    assert_eq!(call_later(story), ["OR-1: call after an unlock"]);
}

#[test]
fn a_refusal_binds_unless_it_was_overtaken_or_may_not_have_been_read() {
    let mut overtaken = Story::consuming(None);
    let older = overtaken.ask_for_lock();
    overtaken.wait(10);
    overtaken.lock(true);
    overtaken.answer(older, Code::SUCCESS, Reply::Locked([].into()));
    assert_eq!(call_later(overtaken), NONE);

    for (millis, expected) in [(10, None), (200, Some("OR-1: call after a refusal"))] {
        let mut story = Story::consuming(None);
        story.lock(false);
        story.wait(millis);
        story.event(reset());
        assert_eq!(call_later(story), Vec::from_iter(expected));
    }
}

#[test]
fn a_real_broker_that_fails_may_have_lost_what_was_pulled() {
    let promotion = Event::Fault(Fault::Promote { node: NodeName::fixed("a1"), lose_tail: true }, None);
    for (event, is_excused) in [(Event::Down(BROKER), true), (promotion, true), (reset(), false)] {
        let mut story = Story::consuming(None);
        story.event(event);
        story.commit(2);
        let expected = (!is_excused).then_some("OR-14: commit passes a message that has had no call");
        assert_eq!(story.failures(), Vec::from_iter(expected));
    }
}

#[test]
fn a_handover_that_lost_its_connection_settles_nothing() {
    let mut story = Story::consuming(Some(0));
    story.call(0, Suspend);
    story.ask(Request::Send(publication(0, 1, 0).into()));
    story.event(reset());
    story.commit(1);
    assert_eq!(story.failures(), ["OR-29: commit passes a message whose handover lost its connection"]);
}

#[test]
fn the_requests_of_another_group_neither_settle_nor_accuse() {
    let Request::SendBack(back) = send_back(-1) else { unreachable!() };
    let send = SendMessage { queue: Queue::new(retry_topic("other"), "a", 0), ..publication(0, 1, 0) };
    let mut story = Story::consuming(Some(0));
    story.call(0, Suspend);
    story.exchange(Request::SendBack(SendBack { group: "other".into(), ..back }), Reply::Empty);
    story.exchange(Request::Send(send.into()), Reply::Empty);
    let dead_letter = SendMessage { queue: Queue::new(dlq_topic("other"), "a", 0), ..publication(0, 1, 0) };
    story.exchange(Request::Send(dead_letter.into()), Reply::Empty);
    story.ask(Request::Pull(Pull { group: "other".into(), commit: Some(3), ..pull(3) }));
    assert_eq!(story.failures(), NONE);
    story.commit(1);
    assert_eq!(story.failures(), ["OR-14: commit passes a message whose handover is due and has not been sent"]);
}

#[test]
fn a_commit_never_goes_below_the_start() {
    let mut story = Story::new(false);
    story.start(None, &[]);
    story.take(5, 5);
    story.wait(1000);
    story.commit(5);
    assert_eq!(story.failures(), NONE);
    story.commit(4);
    assert_eq!(story.failures(), ["OR-15: commit below the start offset"]);
}

#[test]
fn a_request_for_the_brokers_assignment_differs() {
    for (code, differs) in [(400, true), (999, false)] {
        let mut story = Story::consuming(None);
        story.ask(Request::Unknown { code, raw: Default::default() });
        assert_eq!(story.ledger.violation("OR-6", "leaves the assignment to the broker").is_some(), differs);
    }
}
