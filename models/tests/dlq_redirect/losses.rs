//! What each kind of deployment may lose.

use lockstride_models::rocketmq::{Code, Message, NAME_SERVER, property};
use lockstride_models::{ConnId, Event, Fault, Hop, Links, NodeName, Time};

use crate::story::{A0, A1, CLIENT, DLQ, RETRY, Story, copy_of, message};
use crate::{NOTHING, fail_over};

const SEEN_TOO_SOON: &str = "consumers saw a record that no slave had";
const LOST_IN_A_CRASH: (&str, &str) = ("DL-16", "an old write is lost in a crash");
const LOST_IN_A_FAILOVER: (&str, &str) = ("DL-16", "an old write is lost in a failover");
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
    for mut story in [lose(waiting_for(0, true), Story::crash, A0), lose(waiting_for(1, true), Story::promote, A1)] {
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

#[test]
fn a_controller_with_no_slave_holds_no_election_that_could_excuse_a_loss() {
    let mut story = lose(waiting_for(0, true), Story::restart, A0);
    assert_eq!(story.broken(), [("DL-16", "a message is gone after a clean restart")]);
}

#[test]
fn a_loss_is_put_down_to_a_crash_rather_than_a_clean_restart() {
    for faults in [[Story::restart, Story::crash], [Story::crash, Story::restart]] {
        let both = |story: &mut Story| {
            for fault in faults {
                story.wait(30);
                fault(story);
            }
        };
        assert_eq!(lose(Story::new(), both, A0).broken(), [LOST_IN_A_CRASH]);
    }
}

/// It is back at 10 s, warm at 13 s, and has had three flush periods at 28 s.
#[test]
fn a_restarted_master_owes_no_flush_until_it_is_warm() {
    for (millis, expected) in [(27_999, None), (28_000, Some(LOST_IN_A_CRASH))] {
        let mut story = Story::new();
        story.wait_until(Time::secs(10));
        story.restart();
        let crash = |story: &mut Story| {
            story.wait_until(Time::millis(millis));
            story.crash();
        };
        assert_eq!(lose(story, crash, A0).broken(), Vec::from_iter(expected), "a crash at {millis} ms");
    }
}

/// The last late frame arrives at 21 s. The servers have regrouped at 36 s, and the slave has the log at 46 s.
#[test]
fn a_slave_catches_up_only_after_the_last_delayed_frame() {
    for fault in [Fault::Delay, Fault::Join].map(|fault| fault(Links::default(), Time::secs(20))) {
        for (seconds, expected) in [(44, None), (45, Some(LOST_IN_A_FAILOVER))] {
            let mut story = Story::new();
            story.happen(Event::Fault(fault.clone(), None));
            story.happen(Event::Lifted(fault.clone()));
            let mut story = fail_over(story, Code::SUCCESS, seconds, |_| false);
            assert_eq!(story.broken(), Vec::from_iter(expected), "{seconds} s after {fault}");
        }
    }
}

#[test]
fn a_slave_that_cannot_reach_the_name_server_may_have_copied_nothing() {
    for (cut_from, expected) in [(NAME_SERVER, None), (CLIENT, Some(LOST_IN_A_FAILOVER))] {
        let mut story = Story::new();
        story
            .happen(Event::Fault(Fault::Partition(Links { from: Some(A1), to: Some(cut_from), one_way: false }), None));
        assert_eq!(fail_over(story, Code::SUCCESS, 60, |_| false).broken(), Vec::from_iter(expected));
    }
}

/// A failover may lose a topic and keep its records, which then cannot be read.
#[test]
fn a_lost_topic_hides_only_the_copies_that_belong_in_it() {
    for (reconsume_times, topic, expected) in [(0, RETRY, None), (17, DLQ, Some(LOST_IN_A_FAILOVER))] {
        let mut story = Story::new();
        let sent = Message { reconsume_times, ..message("m1", RETRY, 0) };
        story.send(A0, &sent, &copy_of(&sent, topic, 0), Code::SUCCESS);
        story.wait(60);
        story.promote();
        story.wait(10);
        story.read_topic(A1, RETRY, None);
        story.read(A1, DLQ, &[]);
        assert_eq!(story.broken(), Vec::from_iter(expected), "a copy in {topic}");
    }
}

#[test]
fn a_master_that_cannot_even_be_dialled_has_not_recovered() {
    for (seconds, expected) in [(90, None), (91, Some(("DL-16", "no master serves once the faults have ended")))] {
        let mut story = Story::new();
        story.crash();
        story.happen(Event::Healed);
        story.wait(seconds);
        story.happen(Event::Dialled(Hop { conn: ConnId(2), from: CLIENT, to: A0 }));
        assert_eq!(story.broken(), Vec::from_iter(expected));
    }
}
