//! Locks, and what they mean for a handover (DL-1, DL-2, DL-4).

use lockstride_models::rocketmq::{Answer, Code, Kind, Message, Request, property};
use lockstride_models::{ConnId, Event, Fault, Time};

use crate::story::{A0, DLQ, RETRY, Story, copy_of, marked, message, sending_back};

/// Client x takes the lock at 1 s. With the error of a clock, it surely lasts until just before 60.998 s.
fn locked() -> Story {
    let mut story = Story::new();
    story.grant_lock("x");
    story
}

#[test]
fn a_lock_that_is_freed_when_its_holder_unregisters_is_only_a_difference() {
    for conn in [1, 2] {
        let mut story = locked();
        let leave = Request::Unregister { client: "x".into(), producer_group: None, consumer_group: Some("g".into()) };
        story.tell(A0, leave, Code::SUCCESS);
        story.conn = ConnId(conn);
        story.grant_lock("y");
        assert_eq!(story.breaches(), [("DL-2", "grants a lock whose holder has left")]);
    }
}

#[test]
fn a_renewal_is_blamed_only_after_the_first_lease() {
    for (millis, shape) in [(60_998, "grants a held lock"), (60_999, "grants a lock that was renewed")] {
        let mut story = locked();
        story.wait(30);
        story.grant_lock("x");
        story.wait_until(Time::millis(millis));
        story.grant_lock("y");
        assert_eq!(story.breaches(), [("DL-1", shape)]);
    }
}

#[test]
fn a_broker_that_has_begun_to_stop_may_fail_a_lock_request() {
    for (stops, expected) in [(false, Some(("DL-1", "a lock request gets an error"))), (true, None)] {
        let mut story = Story::new();
        let id = story.ask_for_lock("x");
        if stops {
            story.happen(Event::Fault(Fault::Restart(A0), None));
        }
        story.answer(A0, id, Answer::bare(Kind::Lock, Code::SYSTEM_ERROR));
        assert_eq!(story.breaches(), Vec::from_iter(expected));
    }
}

/// A broker has 500 ms to deal with a send.
#[test]
fn a_lock_that_is_about_to_expire_need_not_redirect_a_send() {
    for (millis, expected) in [(60_497, Some(("DL-4", "retried although the group holds a lock"))), (60_498, None)] {
        let (mut story, sent) = (locked(), message("m1", RETRY, 0));
        story.wait_until(Time::millis(millis));
        story.send(A0, &sent, &sent, Code::SUCCESS);
        story.read(A0, RETRY, &[marked(sent)]);
        assert_eq!(story.breaches(), Vec::from_iter(expected), "a send at {millis} ms");
    }
}

#[test]
fn an_expired_lock_does_not_explain_a_send_back_that_is_dead_lettered_early() {
    let (mut story, original) = (locked(), [message("m1", "T", 0)]);
    story.wait(70);
    story.read(A0, "T", &original);
    story.tell(A0, Request::SendBack(sending_back(0, 0)), Code::SUCCESS);
    let mut copy = Message { reconsume_times: 1, physical_offset: 100, ..copy_of(&original[0], DLQ, 0) };
    copy.properties.set(property::RETRY_TOPIC, "T");
    copy.properties.set(property::ORIGIN_MESSAGE_ID, original[0].offset_id());
    story.read(A0, DLQ, &[copy]);
    assert_eq!(story.broken(), [("DL-9", "dead-lettered below the maximum")]);
}
