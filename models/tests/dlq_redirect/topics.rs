//! How topics come to be, and that they stay (DL-14, DL-16).

use lockstride_models::rocketmq::{
    Answer, Code, Consumer, DEFAULT_TOPIC, Heartbeat, NAME_SERVER, Queue, Reply, Request, SendMessage, StartFrom,
    TopicConfig,
};

use crate::NOTHING;
use crate::story::{A0, DLQ, RETRY, Story, message, sending};

const SET_UP_DIFFERENTLY: (&str, &str) = ("DL-14", "the retry topic is set up differently");

fn heartbeat() -> Request {
    let consumer = Consumer {
        group: "g".into(),
        push: true,
        broadcasting: false,
        start_from: StartFrom::First,
        subscriptions: vec![],
    };
    Request::Heartbeat(Heartbeat { client: "x".into(), producer_groups: vec![], consumers: vec![consumer] }.into())
}

#[test]
fn a_send_sets_the_number_of_queues_only_through_the_usual_default_topic() {
    for (default_topic, expected) in [(DEFAULT_TOPIC, Some(SET_UP_DIFFERENTLY)), ("other", None)] {
        let mut story = Story::new();
        let send =
            SendMessage { default_topic: default_topic.into(), default_queues: 4, ..sending(&message("m1", RETRY, 0)) };
        story.tell(A0, Request::Send(send.into()), Code::SUCCESS);
        story.read_topic(A0, RETRY, Some(1));
        assert_eq!(story.breaches(), Vec::from_iter(expected), "{default_topic}");
    }
}

#[test]
fn the_heartbeat_of_an_unknown_group_creates_no_topic_unless_another_change_is_under_way() {
    for (alone, expected) in [(true, Some(SET_UP_DIFFERENTLY)), (false, None)] {
        let mut story = Story::with(|deployment| deployment.auto_create_groups = false);
        let other = (!alone).then(|| story.ask_for_lock("y"));
        story.tell(A0, heartbeat(), Code::SUCCESS);
        other.into_iter().for_each(|id| story.answer_lock(id, true));
        story.read_topic(A0, RETRY, Some(1));
        assert_eq!(story.breaches(), Vec::from_iter(expected));
    }
}

#[test]
fn a_clean_restart_keeps_a_topic() {
    for (queues, expected) in [(Some(1), None), (None, Some(("DL-16", "a topic is gone after a clean restart")))] {
        let mut story = Story::new();
        story.set_topic("T", TopicConfig::with_queues(1));
        story.restart();
        story.read_topic(A0, "T", queues);
        assert_eq!(story.breaches(), Vec::from_iter(expected));
    }
}

#[test]
fn a_name_server_that_does_not_know_a_new_topic_has_not_been_told() {
    for (code, expected) in [(Code::NO_TOPIC, Some(("DL-14", "a new topic has no route"))), (Code::SYSTEM_ERROR, None)]
    {
        let mut story = Story::new();
        story.tell(A0, heartbeat(), Code::SUCCESS);
        story.wait(1);
        story.tell(NAME_SERVER, Request::Route { topic: RETRY.into() }, code);
        assert_eq!(story.breaches(), Vec::from_iter(expected));
    }
}

#[test]
fn dead_letters_alone_are_confined_to_queue_0() {
    let astray = ("DL-14", "dead letters lie in a queue that the topic lacks");
    for (topic, id, expected) in [(DLQ, 0, None), (DLQ, 1, Some(astray)), (RETRY, 1, None)] {
        let mut story = Story::new();
        story.set_topic(topic, TopicConfig::with_queues(1));
        story.exchange(A0, Request::MaxOffset { queue: Queue::new(topic, "a", id) }, Reply::Offset(1));
        assert_eq!(story.breaches(), Vec::from_iter(expected), "queue {id} of {topic}");
    }
}

#[test]
fn a_heartbeat_may_find_a_group_that_a_later_request_sets_up() {
    let mut story = Story::with(|deployment| deployment.auto_create_groups = false);
    let id = story.ask(A0, heartbeat());
    story.tell(A0, Request::UpdateGroup { group: "g".into(), config: Default::default() }, Code::SUCCESS);
    story.answer(A0, id, Answer::bare(heartbeat().kind(), Code::SUCCESS));
    story.read_topic(A0, RETRY, Some(1));
    assert_eq!(story.breaches(), NOTHING);
}
