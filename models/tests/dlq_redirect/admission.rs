//! Which answers the checker can foretell, and where it must leave the broker the choice.

use lockstride_models::rocketmq::{Answer, Code, Kind, Message, Queue, Request, SendBack, TopicConfig};

use crate::NOTHING;
use crate::story::{A0, A1, RETRY, Story, message, sending, sending_back, setting};

const PERMISSION: &str = "brokerPermission";
const SEND_REFUSED: (&str, &str) = ("DL-6", "another code when nothing is wrong");

fn refuse(story: &mut Story, sent: &Message) {
    story.tell(A0, Request::Send(sending(sent).into()), Code::ILLEGAL_MESSAGE);
}

/// A writable broker answers it with code 1, and any other with 16.
fn send_back_nothing(story: &mut Story, code: Code) {
    story.tell(A0, Request::SendBack(sending_back(1 << 40, 0)), code);
}

#[test]
fn a_broker_may_refuse_a_body_from_1_mib_and_properties_from_16_kib() {
    for (short_by, expected) in [(1, Some(SEND_REFUSED)), (0, None)] {
        let long_body = Message { body: vec![b'x'; (1 << 20) - short_by].into(), ..message("m1", RETRY, 0) };
        let properties = [("name", "x".repeat((16 << 10) - "name".len() - short_by))].into_iter().collect();
        for sent in [long_body, Message { properties, ..message("m1", RETRY, 0) }] {
            let mut story = Story::new();
            refuse(&mut story, &sent);
            assert_eq!(story.breaches(), Vec::from_iter(expected), "{short_by} bytes below the limit");
        }
    }
}

#[test]
fn a_broker_can_choose_a_queue_only_if_one_is_writable() {
    for (write_queues, expected) in [(1, Some(SEND_REFUSED)), (0, None)] {
        let mut story = Story::new();
        story.set_topic(RETRY, TopicConfig { write_queues, ..TopicConfig::with_queues(1) });
        refuse(&mut story, &Message { queue: Queue::new(RETRY, "a", -1), ..message("m1", RETRY, 0) });
        assert_eq!(story.breaches(), Vec::from_iter(expected));
    }
}

#[test]
fn a_group_with_an_odd_name_need_not_be_created_on_demand() {
    let refused = ("DL-11", "another code when no message lies at the offset");
    for (group, expected) in [("g".repeat(120), Some(refused)), ("g".repeat(121), None), ("g g".into(), None)] {
        let mut story = Story::new();
        let back = SendBack { group: group.as_str().into(), ..sending_back(1 << 40, 0) };
        story.tell(A0, Request::SendBack(back), Code::NO_GROUP);
        assert_eq!(story.breaches(), Vec::from_iter(expected), "group {group}");
    }
}

#[test]
fn a_changed_permission_may_or_may_not_outlast_a_restart() {
    let ignored = ("DL-11", "another code when the broker is not writable");
    for (restarts, code, expected) in [
        (false, Code::NO_PERMISSION, None),
        (false, Code::SYSTEM_ERROR, Some(ignored)),
        (true, Code::NO_PERMISSION, None),
        (true, Code::SYSTEM_ERROR, None),
    ] {
        let mut story = Story::new();
        story.tell(A0, setting(PERMISSION, "4"), Code::SUCCESS);
        if restarts {
            story.restart();
        }
        story.read(A0, "T", &[]);
        story.wait(5);
        send_back_nothing(&mut story, code);
        assert_eq!(story.breaches(), Vec::from_iter(expected), "code {code}, restart: {restarts}");
    }
}

#[test]
fn either_of_two_overlapping_permissions_may_be_in_force() {
    for code in [Code::NO_PERMISSION, Code::SYSTEM_ERROR] {
        let mut story = Story::new();
        for id in ["4", "6"].map(|bits| story.ask(A0, setting(PERMISSION, bits))) {
            story.answer(A0, id, Answer::bare(Kind::UpdateSettings, Code::SUCCESS));
        }
        send_back_nothing(&mut story, code);
        assert_eq!(story.breaches(), NOTHING);
        assert_eq!(story.checks("DL-11"), 0, "what cannot be told is no pass");
    }
}

#[test]
fn a_slave_may_serve_pulls_as_soon_as_a_setting_that_could_allow_it_arrives() {
    let served = ("DL-15", "a slave accepts a pull");
    for (name, value, expected) in [(PERMISSION, "6", Some(served)), ("slaveReadEnable", "true", None)] {
        let mut story = Story::new();
        story.ask(A1, setting(name, value));
        story.read(A1, "T", &[message("m1", "T", 0)]);
        assert_eq!(story.breaches(), Vec::from_iter(expected), "{name}");
    }
}
