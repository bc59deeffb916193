//! Which failure a publication is about, what it carries, where it goes, and when one may be missing.

use std::io::Read;
use std::sync::Arc;

use flate2::Compression;
use flate2::read::ZlibEncoder;
use lockstride_models::NodeName;
use lockstride_models::orderly_retry::*;
use lockstride_models::rocketmq::adapter::Outcome::{Success, Suspend};
use lockstride_models::rocketmq::adapter::{self, Delivery};
use lockstride_models::rocketmq::*;

use crate::NONE;
use crate::story::*;

const BOTH_MASTERS: [(i64, NodeName); 2] = [(MASTER_ID, BROKER), (MASTER_ID, OTHER_BROKER)];

fn send(count: i32) -> Request {
    Request::Send(publication(0, count, 0).into())
}

fn send_to(broker: &str, id: i32, offset: i64) -> Request {
    Request::Send(SendMessage { queue: Queue::new(retry_topic("g"), broker, id), ..publication(offset, 1, 0) }.into())
}

/// Copies of one message have failed on two queues.
fn both_failed(budget: i32) -> Story {
    let mut story = Story::consuming_two(Some(budget));
    story.call(0, Suspend);
    story.on(second_queue(), |story| story.call(0, Suspend));
    story
}

#[track_caller]
fn assert_settles(mut story: Story, count: i32, queue: Queue) {
    story.exchange(send(count), Reply::Empty);
    story.on(queue, |story| story.commit(1));
    assert_eq!(story.failures(), NONE);
}

#[test]
fn of_two_copies_a_send_is_for_the_one_that_has_had_no_call_since() {
    let mut story = both_failed(0);
    story.call(0, Success);
    assert_settles(story, 1, second_queue());
}

#[test]
fn of_two_copies_a_send_is_for_the_one_whose_budget_is_spent() {
    let mut story = both_failed(1);
    story.on(second_queue(), |story| story.call(0, Suspend));
    assert_settles(story, 2, second_queue());
}

#[test]
fn of_two_copies_a_send_is_for_the_one_whose_counter_it_has() {
    let mut story = Story::consuming_two(Some(0));
    story.call(0, Suspend);
    story.on(second_queue(), |story| story.batch(&[0], adapter::Reply { counter: Some(4), ..result(Suspend) }));
    assert_settles(story, 5, second_queue());
}

#[test]
fn of_two_copies_a_second_send_is_a_resend_only_once_the_first_has_failed() {
    let mut unanswered = both_failed(0);
    unanswered.ask(send(1));
    assert_settles(unanswered, 1, second_queue());

    let mut refused = both_failed(0);
    refused.refused(send(1), Code::BUSY);
    assert_settles(refused, 1, queue());
}

#[test]
fn the_loss_of_another_connection_does_not_end_a_handover() {
    let mut story = Story::consuming(Some(0));
    story.call(0, Suspend);
    story.ask(send(1));
    story.reset(OTHER_BROKER);
    story.commit(1);
    assert_eq!(story.failures(), ["OR-14: commit passes a message whose handover is under way"]);
}

#[test]
fn a_body_that_cannot_be_read_may_be_passed_on_as_it_was_stored() {
    for (stored, expected) in [(sys_flag::COMPRESSED, None), (0, Some("OR-31: plain body is marked as compressed"))] {
        let mut story = Story::new(false);
        story.start(Some(0), &[]);
        story.lock(true);
        story.exchange(offset_query(), Reply::Offset(0));
        story.pull(queue(), 0, [Arc::new(Message { sys_flag: stored, ..(*message(0)).clone() })].into());
        story.call(0, Suspend);
        story.ask(Request::Send(SendMessage { sys_flag: sys_flag::COMPRESSED, ..publication(0, 1, 0) }.into()));
        assert_eq!(story.failures(), Vec::from_iter(expected));
    }
}

#[test]
fn a_body_may_be_compressed_for_its_publication() {
    for (text, expected) in [("m0", None), ("m1", Some("OR-31: body differs"))] {
        let mut body = vec![];
        ZlibEncoder::new(text.as_bytes(), Compression::fast()).read_to_end(&mut body).unwrap();
        let mut story = Story::consuming(Some(0));
        story.call(0, Suspend);
        let send = SendMessage { sys_flag: sys_flag::COMPRESSED, body: body.into(), ..publication(0, 1, 0) };
        story.ask(Request::Send(send.into()));
        assert_eq!(story.failures(), Vec::from_iter(expected));
    }
}

#[test]
fn the_origin_is_the_unique_key_or_the_id_that_the_listener_saw() {
    for (origin, expected) in [("key0", None), ("seen", None), ("else", Some("OR-31: origin id is not the message id"))]
    {
        let mut story = Story::consuming(Some(0));
        let call = story.begin([Delivery { id: "seen".into(), ..delivery(0) }]);
        story.end(call, result(Suspend));
        let mut send = publication(0, 1, 0);
        send.properties.set(property::ORIGIN_MESSAGE_ID, origin);
        story.ask(Request::Send(send.into()));
        assert_eq!(story.failures(), Vec::from_iter(expected), "{origin}");
    }
}

#[test]
fn a_long_run_of_sends_to_the_own_broker_differs() {
    let differs = |broker, sends| {
        let mut story = Story::consuming(Some(0));
        story.learn(&retry_topic("g"), route(&BOTH_MASTERS, 1));
        story.pull(queue(), 3, (3..sends).map(message).collect());
        for offset in 0..sends {
            story.call(offset, Suspend);
            story.exchange(send_to(broker, 0, offset), Reply::Empty);
        }
        story.broke(OR_34, "publishes only to the message's own broker")
    };
    assert_eq!([differs("a", 24), differs("a", 25), differs("b", 25)], [false, true, false]);
}

#[test]
fn a_send_may_follow_a_route_that_has_only_just_been_replaced() {
    for former in [DEFAULT_TOPIC.into(), retry_topic("g")] {
        let differs = |millis| {
            let mut story = Story::consuming(Some(0));
            story.learn(&former, route(&[(MASTER_ID, BROKER)], 4));
            story.wait(1000);
            story.learn(&retry_topic("g"), route(&[(MASTER_ID, BROKER)], 1));
            story.wait(millis);
            story.call(0, Suspend);
            story.ask(send_to("a", 2, 0));
            story.broke(OR_34, "publishes to a queue that the route does not offer")
        };
        assert_eq!([100, 101].map(differs), [false, true], "{former}");
    }
}

#[test]
fn a_resend_is_due_in_the_first_half_of_the_deadline() {
    let differs = |millis| {
        let mut story = Story::consuming(Some(0));
        story.call(0, Suspend);
        let asked = story.ask(send(1));
        story.wait(millis);
        story.answer(asked, Code::BUSY, Reply::Empty);
        story.wait(1000);
        story.call(0, Success);
        story.broke(OR_33, "gives up before the third send")
    };
    assert_eq!([1499, 1500].map(differs), [true, false]);
}

#[test]
fn no_resend_comes_after_the_deadline() {
    let differs = |millis| {
        let mut story = Story::consuming(Some(0));
        story.call(0, Suspend);
        story.ask(send(1));
        story.wait(millis);
        story.ask(send(1));
        story.broke(OR_33, "resends after the deadline")
    };
    assert_eq!([3250, 3251].map(differs), [false, true]);
}

#[test]
fn a_missing_handover_is_excused_unless_the_retry_route_was_known_and_whole() {
    let failures = |servers: &[_], millis, lookup_fails| {
        let mut story = Story::consuming(Some(0));
        story.learn(&retry_topic("g"), route(servers, 1));
        if lookup_fails {
            story.refused(Request::Route { topic: retry_topic("g") }, Code::NO_TOPIC);
        }
        story.wait(millis);
        story.call(0, Suspend);
        story.wait(1000);
        story.call(0, Success);
        story.failures()
    };
    assert_eq!(
        failures(&BOTH_MASTERS, 1, false),
        ["OR-21: no handover at the budget of 0, after a call that asked to suspend"]
    );
    assert_eq!(failures(&BOTH_MASTERS, 0, false), NONE);
    assert_eq!(failures(&BOTH_MASTERS, 1, true), NONE);
    assert_eq!(failures(&[(MASTER_ID, BROKER), (1, OTHER_BROKER)], 1, false), NONE);
}
