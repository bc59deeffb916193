//! Which write a copy is booked to, and which writes owe one.

use lockstride_models::Time;
use lockstride_models::rocketmq::{Answer, Code, GroupConfig, Kind, Message, Request, property};

use crate::NOTHING;
use crate::story::{A0, DLQ, RETRY, Story, copy_of, marked, message, sending_back};

const NOT_REPEATED: (&str, &str) = ("DL-18", "a repeat is not stored again");

fn delayed(level: &str) -> Message {
    let mut sent = message("m1", "T", 0);
    sent.properties.set(property::DELAY, level);
    sent
}

/// The first copies in the queue, all released from level 1.
fn released(count: i64) -> Vec<Message> {
    let mut copy = marked(delayed("1"));
    copy.properties.set(property::REAL_TOPIC, "T");
    copy.properties.set(property::REAL_QID, "0");
    (0..count).map(|offset| Message { physical_offset: 1000 + offset * 100, ..copy_of(&copy, "T", offset) }).collect()
}

#[test]
fn a_copy_goes_to_a_write_that_has_none_before_it_counts_as_a_second_release() {
    let (mut story, sent) = (Story::new(), delayed("1"));
    (0..2).for_each(|place| story.send(A0, &sent, &copy_of(&sent, "T", place), Code::SUCCESS));
    story.wait(1);
    story.read(A0, "T", &released(1));
    story.crash();
    for _ in 0..2 {
        story.wait(5);
        story.read(A0, "T", &released(2));
    }
    assert_eq!(story.breaches(), NOTHING);
    assert_eq!(story.checks("DL-17"), 0, "nothing was lost");
}

/// The second copy bears the wrong level, and so looks like a second release of the first write.
#[test]
fn a_write_is_not_called_lost_while_its_like_has_a_copy_to_spare() {
    for (copies, expected) in [(1, Some(NOT_REPEATED)), (2, None)] {
        let mut story = Story::with(|deployment| deployment.delay_levels = vec![Time::secs(1), Time::secs(5)]);
        for (place, sent) in (0..).zip(["1", "2"].map(delayed)) {
            story.send(A0, &sent, &copy_of(&sent, "T", place), Code::SUCCESS);
        }
        story.wait(60);
        story.crash();
        for _ in 0..2 {
            story.wait(5);
            story.read(A0, "T", &released(copies));
        }
        assert_eq!(story.breaches(), Vec::from_iter(expected), "{copies} copies");
    }
}

#[test]
fn a_message_is_followed_through_64_writes_and_no_more() {
    let surplus = ("DL-3", "a second copy with no cause");
    for (writes, stored, expected) in
        [(64, 64, None), (64, 65, Some(surplus)), (64, 63, Some(NOT_REPEATED)), (65, 66, None), (65, 64, None)]
    {
        let (mut story, sent) = (Story::new(), message("m1", "T", 0));
        let copies: Vec<_> = (0..66).map(|offset| marked(copy_of(&sent, "T", offset))).collect();
        copies[..writes].iter().for_each(|copy| story.send(A0, &sent, copy, Code::SUCCESS));
        story.wait(1);
        story.read(A0, "T", &copies[..stored]);
        assert_eq!(story.breaches(), Vec::from_iter(expected), "{stored} copies of {writes} writes");
    }
}

#[test]
fn a_send_back_owes_no_copy_if_its_group_may_have_lost_its_retry_queues_first() {
    for (overtaken, expected) in [(false, Some(("DL-9", "acknowledged, and stored nowhere"))), (true, None)] {
        let mut story = Story::new();
        story.read(A0, "T", &[message("m1", "T", 0)]);
        let id = story.ask(A0, Request::SendBack(sending_back(0, -1)));
        if overtaken {
            let config = GroupConfig { retry_queues: 0, ..GroupConfig::default() };
            story.tell(A0, Request::UpdateGroup { group: "g".into(), config }, Code::SUCCESS);
        }
        story.answer(A0, id, Answer::bare(Kind::SendBack, Code::SUCCESS));
        story.wait(1);
        [RETRY, DLQ].iter().for_each(|topic| story.read(A0, topic, &[]));
        assert_eq!(story.breaches(), Vec::from_iter(expected));
    }
}

#[test]
fn a_transaction_that_shows_as_a_dead_letter_breaks_the_rule_for_sends() {
    let mut story = Story::new();
    let mut sent = Message { reconsume_times: 17, ..message("m1", RETRY, 0) };
    sent.properties.set(property::TRAN_MSG, "true");
    let copy = marked(copy_of(&sent, DLQ, 0));
    story.send(A0, &sent, &copy, Code::SUCCESS);
    story.read(A0, DLQ, &[copy]);
    assert_eq!(story.breaches(), [("DL-8", "a transaction shows as a dead letter")]);
}
