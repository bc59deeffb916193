//! Routes that change, masters that go, and brokers that come back.

use lockstride_models::orderly_retry::*;
use lockstride_models::rocketmq::adapter::Outcome::{Success, Suspend};
use lockstride_models::rocketmq::*;
use lockstride_models::{Event, Fault, Links};

use crate::story::*;
use crate::{NONE, send_back};

fn slave_alone() -> Route {
    route(&[(1, SLAVE)], 1)
}

fn slave_promoted() -> Route {
    route(&[(MASTER_ID, SLAVE)], 1)
}

fn slave_added() -> Route {
    route(&[(MASTER_ID, BROKER), (1, SLAVE)], 1)
}

fn restart_broker(story: &mut Story) {
    story.event(Event::Down(BROKER));
    story.reset(BROKER);
    story.event(Event::Up(BROKER));
}

#[test]
fn a_lock_request_never_goes_to_a_former_master() {
    for route in [slave_alone(), slave_promoted()] {
        let mut story = Story::consuming(None);
        story.learn("T", route);
        story.wait(40_000);
        story.ask_for_lock();
        assert_eq!(story.failures(), ["OR-42: lock to a former master"]);
    }
}

#[test]
fn a_commit_may_go_to_a_former_master_while_a_route_in_use_has_no_master() {
    let failures = |topic: &str, millis_before| {
        let mut story = Story::consuming(None);
        story.learn(topic, route(&[(1, BROKER)], 1));
        story.wait(millis_before);
        story.learn("T", slave_promoted());
        story.wait(40_000);
        story.commit(0);
        story.failures()
    };
    assert_eq!(failures(&retry_topic("g"), 1), NONE);
    assert_eq!(failures(DEFAULT_TOPIC, 0), NONE);
    assert_eq!(failures(DEFAULT_TOPIC, 1), ["OR-42: commit to a former master"]);
}

#[test]
fn only_a_send_back_can_be_lost_on_a_former_master_that_is_down() {
    let is_lost = |handover, is_down| {
        let mut story = Story::consuming(Some(0));
        story.call(0, Suspend);
        story.exchange(handover, Reply::Empty);
        if is_down {
            story.event(Event::Down(BROKER));
        }
        story.learn("T", slave_promoted());
        story.wait(40_000);
        story.call(1, Suspend);
        story.wait(1000);
        story.call(1, Success);
        story.broke(OR_42, "no handover of a message that a former master stored")
    };
    assert!(is_lost(send_back(-1), true));
    assert!(!is_lost(send_back(-1), false));
    assert!(!is_lost(Request::Send(publication(0, 1, 0).into()), true));
}

#[test]
fn a_queue_without_a_master_is_taken_only_under_an_earlier_lock() {
    let differs = |locks_first| {
        let mut story = Story::new(false);
        story.start(None, &[]);
        if locks_first {
            story.lock(true);
        }
        story.learn("T", slave_alone());
        story.wait(2000);
        story.ask_at(SLAVE, Request::Pull(pull(0)));
        story.broke(OR_43, "takes a queue that has no master")
    };
    assert_eq!([true, false].map(differs), [false, true]);
}

#[test]
fn pulls_from_a_slave_lose_the_commit_bit_within_a_second() {
    let differs = |millis| {
        let mut story = Story::drained();
        story.learn("T", slave_alone());
        story.wait(millis);
        story.ask_at(SLAVE, Request::Pull(Pull { commit: Some(3), ..pull(3) }));
        story.broke(OR_43, "pull from a slave has the commit bit")
    };
    assert_eq!([1000, 1001].map(differs), [false, true]);
}

#[test]
fn pulls_from_the_master_have_the_commit_bit_one_poll_after_a_change() {
    let differs = |millis| {
        let mut story = Story::drained();
        story.learn("T", slave_added());
        story.wait(millis);
        story.ask(Request::Pull(pull(3)));
        story.broke(OR_16, "pull without the commit bit")
    };
    assert_eq!([30_000, 30_001].map(differs), [false, true]);
}

#[test]
fn a_lone_slave_gets_a_commit_within_three_periods() {
    let differs = |commits, millis: u64| {
        let mut story = Story::drained();
        story.learn("T", slave_alone());
        story.wait(1);
        if commits {
            story.ask_at(SLAVE, Request::Commit { group: "g".into(), queue: queue(), offset: 3 });
        }
        story.finish_after(millis - 1);
        story.broke(OR_43, "does not commit to the slave")
    };
    assert_eq!([differs(false, 15_250), differs(false, 15_251), differs(true, 15_251)], [false, true, false]);
}

#[test]
fn a_renewal_is_due_only_if_the_last_came_after_the_route_changed() {
    let differs = |millis| {
        let mut story = Story::drained();
        story.learn("T", slave_added());
        story.wait(millis);
        story.lock(true);
        story.finish_after(25_000);
        story.broke(OR_3, "renews less often")
    };
    assert_eq!([0, 1].map(differs), [false, true]);
}

#[test]
fn an_early_poll_just_after_a_lost_connection_differs() {
    let differs = |polled: Route, after_poll: u64, after_loss| {
        let mut story = Story::consuming(None);
        story.wait(30_000);
        story.learn("T", polled);
        story.wait(after_poll - after_loss);
        story.reset(BROKER);
        story.wait(after_loss);
        story.ask(Request::Route { topic: "T".into() });
        story.broke(OR_44, "asks for the route when a connection fails")
    };
    let unchanged = || route(&[(MASTER_ID, BROKER)], 1);
    assert!(differs(unchanged(), 14_749, 1999));
    assert!(!differs(unchanged(), 14_750, 1999));
    assert!(!differs(unchanged(), 14_749, 2000));
    assert!(!differs(slave_added(), 14_749, 1999));
}

#[test]
fn a_broker_that_is_back_gets_a_heartbeat_unless_something_is_in_the_way() {
    let differs = |route_age, is_split, millis| {
        let mut story = Story::consuming(None);
        story.wait(route_age);
        restart_broker(&mut story);
        if is_split {
            story.event(Event::Fault(Fault::Split(Links::default()), None));
        }
        story.lock(true);
        story.finish_after(millis);
        story.broke(OR_45, "no heartbeat on a new connection")
    };
    assert!(differs(1, false, 2251));
    assert!(!differs(1, false, 2250));
    assert!(!differs(1, true, 2251));
    assert!(!differs(0, false, 2251));
}

#[test]
fn a_client_that_has_made_calls_keeps_its_position_over_a_restart() {
    let differs = |mut story: Story, millis| {
        restart_broker(&mut story);
        story.wait(millis);
        story.ask(offset_query());
        story.broke(OR_45, "starts afresh after a broker's restart")
    };
    assert!(differs(Story::drained(), 59_999));
    assert!(!differs(Story::drained(), 60_000));
    assert!(!differs(Story::consuming(None), 59_999));
}
