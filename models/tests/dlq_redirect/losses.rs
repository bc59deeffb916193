//! What each kind of deployment may lose.

use lockstride_models::rocketmq::{Code, property};
use lockstride_models::{Event, Fault, NodeName, Time};

use crate::story::{A0, A1, Story, message};
use crate::{NOTHING, fail_over};

const SEEN_TOO_SOON: &str = "consumers saw a record that no slave had";
const NODES: [NodeName; 3] = [A0, A1, NodeName::fixed("a2")];

fn waiting_for(slaves: usize, controller: bool) -> Story {
    Story::with(|deployment| {
        deployment.processes = NODES[..=slaves].into();
        (deployment.controller, deployment.sends_wait) = (controller, true);
    })
}

/// A message is sent and read, and `master` does not have it after the fault.
fn lose(mut story: Story, fault: impl Fn(&mut Story), master: NodeName) -> Story {
    let sent = [message("m1", "T", 0)];
    story.send(A0, &sent[0], &sent[0], Code::SUCCESS);
    story.read(A0, "T", &sent);
    fault(&mut story);
    for _ in 0..2 {
        story.wait(20);
        story.look_up(master);
        story.read(master, "T", &[]);
    }
    story
}

#[test]
fn one_of_two_slaves_is_no_promise_without_a_controller() {
    assert_eq!(fail_over(waiting_for(2, false), Code::SUCCESS, 1, |_| false).broken(), NOTHING);
}

#[test]
fn an_election_must_keep_what_all_slaves_acknowledged() {
    for slaves in [1, 2] {
        let mut story = lose(waiting_for(slaves, true), Story::crash, A1);
        assert_eq!(story.broken(), [("DL-16", "a send that waited for a slave is lost in a failover")]);
        assert!(story.ledger.violation("DL-17", SEEN_TOO_SOON).is_some());
    }
}

#[test]
fn a_controller_promises_nothing_without_a_slave_or_against_an_operator() {
    let promote = |story: &mut Story| story.happen(Event::Fault(Fault::Promote { node: A1, lose_tail: true }, None));
    for mut story in [lose(waiting_for(0, true), Story::crash, A0), lose(waiting_for(1, true), promote, A1)] {
        assert_eq!(story.broken(), NOTHING);
        assert_eq!((story.checks("DL-17"), story.ledger.violation("DL-17", SEEN_TOO_SOON)), (1, None));
    }
}

/// It is sent at 1 s and due at 31 s. The disk has a write after 15 s, and a broker may be 500 ms off.
#[test]
fn a_crash_may_lose_a_delayed_message_only_soon_after_it_is_stored_or_released() {
    let (waiting, released) = (("DL-16", "a waiting copy is lost in a crash"), ("DL-12", "a delayed copy never comes"));
    for (millis, expected) in
        [(10_000, None), (30_300, Some(waiting)), (30_700, None), (46_300, None), (46_700, Some(released))]
    {
        let mut story = Story::with(|deployment| deployment.delay_levels = vec![Time::secs(30)]);
        let mut sent = message("m1", "T", 0);
        sent.properties.set(property::DELAY, "1");
        story.send(A0, &sent, &sent, Code::SUCCESS);
        story.wait_until(Time::millis(millis));
        story.crash();
        for _ in 0..2 {
            story.wait(30);
            story.read(A0, "T", &[]);
        }
        assert_eq!(story.broken(), Vec::from_iter(expected), "a crash at {millis} ms");
    }
}
