//! Where a queue may be started, and what an earlier take allows a commit.

use lockstride_models::rocketmq::adapter::Outcome::Success;
use lockstride_models::rocketmq::adapter::{Start, StartPolicy};
use lockstride_models::rocketmq::*;

use crate::NONE;
use crate::story::*;

const WRONG_START: &str = "OR-12: start is not the stored offset";

#[test]
fn the_last_offset_is_no_start_on_the_retry_topic() {
    for (topic, expected) in [("T".into(), None), (retry_topic("g"), Some("OR-12: wrong start with no offset stored"))]
    {
        let queue = Queue::new(topic, "a", 0);
        let mut story = Story::new(false);
        story.start_with(Start { from: Some(StartPolicy::Last), ..Start::default() }, &[]);
        let query = Request::QueryOffset { group: "g".into(), queue: queue.clone(), zero_if_missing: false };
        story.refused(query, Code::NO_OFFSET);
        story.exchange(Request::MaxOffset { queue: queue.clone() }, Reply::Offset(7));
        story.pull(queue, 7, [].into());
        assert_eq!(story.failures(), Vec::from_iter(expected));
    }
}

#[test]
fn a_pull_that_follows_the_brokers_answer_is_no_new_start() {
    for (offset, expected) in [(2, None), (1, Some(WRONG_START))] {
        let mut story = Story::new(false);
        story.start(None, &[]);
        story.take(5, 5);
        let asked = story.ask(Request::Pull(pull(8)));
        story.answer(asked, Code::NO_MATCH, pulled(2, [].into()));
        story.exchange(offset_query(), Reply::Offset(5));
        story.ask(Request::Pull(pull(offset)));
        assert_eq!(story.failures(), Vec::from_iter(expected));
    }
}

#[test]
fn a_start_below_zero_does_not_excuse_one_at_zero() {
    let mut story = Story::new(false);
    story.start(None, &[]);
    story.ask(Request::Pull(pull(-1)));
    story.take(5, 0);
    assert_eq!(story.failures(), ["OR-12: starts without asking for the offset", WRONG_START]);
}

#[test]
fn a_commit_may_pass_what_lay_before_an_earlier_start() {
    for steps_back in [false, true] {
        let mut story = Story::new(false);
        (0..8)
            .for_each(|offset| story.note(Fact::Stored { node: BROKER, message: message(offset), cause: Cause::Step }));
        story.start(None, &[]);
        story.take(5, 5);
        if steps_back {
            story.call(2, Success);
        }
        story.ask(Request::Unlock(locking()));
        story.take(0, 0);
        story.commit(5);
        assert_eq!(story.failures(), NONE);
        story.commit(6);
        assert_eq!(story.failures(), ["OR-14: commit passes a message that has had no call"]);
    }
}

#[test]
fn a_client_that_may_be_going_on_from_its_own_position_keeps_its_floor() {
    for (offset, expected) in [(3, None), (4, Some("OR-15: commit below the start of a queue taken again"))] {
        let mut story = Story::drained();
        story.lock(false);
        story.take(offset, offset);
        story.wait(1000);
        story.commit(2);
        assert_eq!(story.failures(), Vec::from_iter(expected));
    }
}

#[test]
fn the_search_tells_a_move_back_from_any_other() {
    let [back, nowhere, forward] = [2, 3, 4].map(|offset| {
        let mut story = Story::consuming(None);
        story.pull_out_of_range(offset);
        Vec::from_iter(story.ledger.states.into_keys())
    });
    assert_ne!(back, nowhere);
    assert_eq!(nowhere, forward);
}
