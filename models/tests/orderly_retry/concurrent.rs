//! A concurrent listener's failed messages.

use lockstride_models::rocketmq::adapter::{self, Listener, Outcome, Start, StartPolicy};
use lockstride_models::rocketmq::{Code, Reply};

use crate::NONE;
use crate::story::{Story, message, offset_query, queue};

const LOST: [&str; 1] = ["OR-40: commit past a failed message: no handover after a failure"];

fn consuming(from: Option<StartPolicy>) -> Story {
    let mut story = Story::new(false);
    story.start_with(Start { listener: Listener::Concurrent, from, ..Start::default() }, &[]);
    story.pull(queue(), 0, (0..3).map(message).collect());
    story
}

fn commit_past_a_failure(from: Option<StartPolicy>, meanwhile: impl Fn(&mut Story)) -> Vec<String> {
    let mut story = consuming(from);
    story.call(0, Outcome::ReconsumeLater);
    meanwhile(&mut story);
    story.commit(1);
    story.failures()
}

#[test]
fn a_failed_message_is_given_up_only_where_a_broker_says_to_go_on() {
    let no_offset = |story: &mut Story| {
        let asked = story.ask(offset_query());
        story.answer(asked, Code::NO_OFFSET, Reply::Empty);
    };
    assert_eq!(commit_past_a_failure(None, |_| {}), LOST);
    assert_eq!(commit_past_a_failure(None, |story| story.exchange(offset_query(), Reply::Offset(0))), LOST);
    assert_eq!(commit_past_a_failure(None, |story| story.exchange(offset_query(), Reply::Offset(1))), NONE);
    assert_eq!(commit_past_a_failure(None, |story| story.pull_out_of_range(1)), NONE);
    assert_eq!(commit_past_a_failure(Some(StartPolicy::Last), no_offset), NONE);
    assert_eq!(commit_past_a_failure(Some(StartPolicy::First), no_offset), LOST);
}

#[test]
fn a_batch_succeeds_up_to_its_acknowledged_index() {
    let mut story = consuming(None);
    story.batch(&[0, 1, 2], adapter::Reply { ack_index: Some(1), ..Default::default() });
    story.commit(2);
    assert_eq!(story.failures(), NONE);
    story.commit(3);
    let expected = "OR-40: commit past a failed message: no handover beyond the acknowledged index";
    assert_eq!(story.failures(), [expected]);
}
