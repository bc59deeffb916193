//! The checkers on written histories: faults that no mutant has, and lawful answers that ours never gives.

mod admission;
mod budget;
mod copies;
mod locks;
mod losses;
mod offsets;
mod story;
mod topics;

use lockstride_models::rocketmq::{Code, Message};
use lockstride_models::{Event, Fault};

use self::story::{A0, A1, DLQ, RETRY, Story, copy_of, message};

const NOTHING: [(&str, &str); 0] = [];

#[test]
fn a_second_dead_letter_needs_a_second_handover() {
    for (handovers, broken) in [(1, &[("DL-3", "a second copy with no cause")][..]), (2, &[])] {
        let mut story = Story::new();
        let sent = Message { reconsume_times: 17, ..message("m1", RETRY, 0) };
        let copies = [0, 1].map(|offset| copy_of(&sent, DLQ, offset));
        copies.iter().take(handovers).for_each(|copy| story.send(A0, &sent, copy, Code::SUCCESS));
        story.read(A0, DLQ, &copies);
        assert_eq!(story.broken(), broken);
    }
}

#[test]
fn a_dead_letter_that_nobody_sent_is_caught() {
    let mut story = Story::new();
    story.read(A0, DLQ, &[message("m1", DLQ, 0)]);
    assert_eq!(story.broken(), [("DL-3", "a copy that nobody asked for")]);
}

#[test]
fn a_missing_copy_is_judged_only_once_both_topics_have_been_read() {
    for (topics, broken) in [(&[RETRY][..], &[][..]), (&[RETRY, DLQ], &[("DL-3", "acknowledged, and stored nowhere")])]
    {
        let mut story = Story::new();
        let sent = message("m1", RETRY, 0);
        story.send(A0, &sent, &sent, Code::SUCCESS);
        story.wait(1);
        topics.iter().for_each(|topic| story.read(A0, topic, &[]));
        assert_eq!(story.broken(), broken);
        assert_eq!(story.checks("DL-3"), broken.len() as u64, "what was not seen is no pass");
    }
}

/// Two messages are sent and read. After `seconds` the slave is promoted, and has those that are `left`.
fn fail_over(mut story: Story, code: Code, seconds: u64, left: impl Fn(&Message) -> bool) -> Story {
    let sent = [message("m1", "T", 0), message("m2", "U", 1)];
    for message in &sent {
        story.send(A0, message, message, code);
        story.read(A0, &message.queue.topic, std::slice::from_ref(message));
    }
    story.wait(seconds);
    story.promote();
    story.wait(10);
    for message in &sent {
        story.read(A1, &message.queue.topic, Vec::from_iter(left(message).then(|| message.clone())).as_slice());
    }
    story
}

#[test]
fn a_failover_may_lose_the_tail_and_nothing_else() {
    let mut tail = fail_over(Story::new(), Code::SUCCESS, 1, |message| message.queue.topic == "T");
    assert_eq!(tail.broken(), NOTHING);
    assert_eq!(tail.checks("DL-17"), 1);

    let mut hole = fail_over(Story::new(), Code::SUCCESS, 1, |message| message.queue.topic == "U");
    assert_eq!(hole.broken(), [("DL-16", "the log has a hole after a crash or failover")]);

    let mut old = fail_over(Story::new(), Code::SUCCESS, 60, |_| false);
    assert_eq!(old.broken(), [("DL-16", "an old write is lost in a failover")]);
}

#[test]
fn a_synchronous_master_vouches_only_for_code_0() {
    let mut vouched = fail_over(Story::synchronous(), Code::SUCCESS, 1, |_| false);
    assert_eq!(vouched.broken(), [("DL-16", "a send that waited for a slave is lost in a failover")]);
    assert_eq!(fail_over(Story::synchronous(), Code::SLAVE_TIMEOUT, 1, |_| false).broken(), NOTHING);
}

#[test]
fn a_crash_may_lose_a_fresh_message_but_a_clean_restart_may_not() {
    let restart = (Fault::Restart(A0), &[("DL-16", "a message is gone after a clean restart")][..]);
    for (fault, broken) in [restart, (Fault::Crash(A0), &[])] {
        let (mut story, sent) = (Story::new(), [message("m1", "T", 0)]);
        story.send(A0, &sent[0], &sent[0], Code::SUCCESS);
        story.read(A0, "T", &sent);
        [Event::Fault(fault, None), Event::Down(A0), Event::Up(A0)].into_iter().for_each(|event| story.happen(event));
        for _ in 0..2 {
            story.read(A0, "T", &[]);
            story.wait(5);
        }
        assert_eq!(story.broken(), broken);
    }
}

#[test]
fn requests_that_overlap_may_be_served_in_either_order() {
    let mut story = Story::new();
    let [first, second] = ["x", "y"].map(|client| story.ask_for_lock(client));
    story.answer_lock(first, false);
    story.answer_lock(second, true);
    assert_eq!(story.broken(), NOTHING);

    let mut story = Story::new();
    let first = story.ask_for_lock("x");
    story.answer_lock(first, false);
    assert_eq!(story.broken(), [("DL-1", "refuses a free lock")]);
}

#[test]
fn one_message_sent_over_and_over_takes_linear_time() {
    let mut story = Story::new();
    let sent = message("m1", "T", 0);
    let copies: Vec<_> = (0..20_000).map(|offset| copy_of(&sent, "T", offset)).collect();
    copies.iter().for_each(|copy| story.send(A0, &sent, copy, Code::SUCCESS));
    story.wait(1);
    story.read(A0, "T", &copies);
    assert_eq!(story.broken(), NOTHING);
}
