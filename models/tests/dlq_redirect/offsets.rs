//! What a master may answer when asked for a committed offset (DL-22).

use lockstride_models::Time;
use lockstride_models::rocketmq::{Answer, Code, Kind, Queue, Reply, Request};

use crate::NOTHING;
use crate::story::{A0, A1, Story};

const FALLS_BACK: (&str, &str) = ("DL-22", "an offset falls back after a crash");

fn commit(story: &mut Story, offset: i64) {
    story.tell(A0, Request::Commit { group: "g".into(), queue: Queue::new("T", "a", 0), offset }, Code::SUCCESS);
}

fn query(zero_if_missing: bool) -> Request {
    Request::QueryOffset { group: "g".into(), queue: Queue::new("T", "a", 0), zero_if_missing }
}

#[test]
fn zero_stands_for_no_offset_only_if_the_query_allows_it() {
    let invented = Some(("DL-22", "an offset moves on after no fault"));
    for (zero_if_missing, offset, expected) in [(true, 0, None), (false, 0, invented), (true, 1, invented)] {
        let mut story = Story::new();
        story.exchange(A0, query(zero_if_missing), Reply::Offset(offset));
        assert_eq!(story.breaches(), Vec::from_iter(expected), "{offset}, zero if missing: {zero_if_missing}");
    }
}

#[test]
fn a_query_may_miss_a_commit_that_overtakes_it() {
    let mut story = Story::new();
    commit(&mut story, 5);
    let id = story.ask(A0, query(false));
    commit(&mut story, 9);
    story.answer(A0, id, Answer::success(Kind::QueryOffset, Reply::Offset(5)));
    assert_eq!(story.breaches(), NOTHING);
}

/// It is committed at 20 s, and once more just before the crash, which changes nothing.
#[test]
fn a_commit_is_safe_once_three_flush_periods_are_over() {
    for (millis, expected) in [(35_000, None), (35_001, Some(FALLS_BACK))] {
        let mut story = Story::with(|deployment| deployment.processes = vec![A0]);
        for at in [20_000, millis] {
            story.wait_until(Time::millis(at));
            commit(&mut story, 9);
        }
        story.crash();
        story.tell(A0, query(false), Code::NO_OFFSET);
        assert_eq!(story.breaches(), Vec::from_iter(expected), "a crash at {millis} ms");
    }
}

#[test]
fn an_offset_that_was_set_back_stays_so_once_the_slave_has_copied_it() {
    for (seconds, expected) in [(60, None), (200, Some(("DL-22", "an offset moves on after a failover")))] {
        let mut story = Story::new();
        [9, 5].into_iter().for_each(|offset| commit(&mut story, offset));
        story.wait(seconds);
        story.promote();
        story.exchange(A1, query(false), Reply::Offset(9));
        assert_eq!(story.breaches(), Vec::from_iter(expected), "a failover after {seconds} s");
    }
}

#[test]
fn a_fall_is_put_down_to_a_crash_rather_than_a_clean_restart() {
    for faults in [[Story::restart, Story::crash], [Story::crash, Story::restart]] {
        let mut story = Story::new();
        commit(&mut story, 9);
        for fault in faults {
            story.wait(30);
            fault(&mut story);
        }
        story.exchange(A0, query(false), Reply::Offset(5));
        assert_eq!(story.breaches(), [FALLS_BACK]);
    }
}
