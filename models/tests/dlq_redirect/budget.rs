//! What frees a concurrent consumer from its budget (DL-20).

use std::sync::Arc;

use lockstride_models::dlq_redirect::{ConcurrentChecker, Headings};
use lockstride_models::rocketmq::adapter::{self, Delivery, Listener, Outcome, Start};
use lockstride_models::rocketmq::{Answer, Code, Frame, Kind, Note, Pulled, Reply, Request};
use lockstride_models::{ConnId, Entry, Event, Hop, Ledger, Time};

use crate::story::{A0, CLIENT, DLQ, message, sending_back};

type Events = Vec<Event<Frame, Note>>;

fn answered(id: i32, answer: Answer) -> Event<Frame, Note> {
    Event::Delivered(Hop { conn: ConnId(1), from: A0, to: CLIENT }, Arc::new(Frame::Answer { id, answer }))
}

/// A pull finds the message in this topic.
fn found_in(topic: &str) -> Events {
    let messages = [Arc::new(message("m1", topic, 0))].into();
    let pulled = Pulled { next_offset: 1, min_offset: 0, max_offset: 1, suggested_broker: 0, messages };
    vec![answered(0, Answer::success(Kind::Pull, Reply::Pulled(pulled)))]
}

/// A call fails and sets this level, and the send-back gets this code.
fn round(call: u32, level: i32, code: Code) -> Events {
    let delivery = Delivery { topic: "T".into(), queue_topic: "T".into(), broker: "a".into(), ..Delivery::default() };
    let reply = adapter::Reply { outcome: Outcome::ReconsumeLater, delay_level: Some(level), ..Default::default() };
    let back = Frame::request(1, Request::SendBack(sending_back(0, level)));
    vec![
        Event::Note(Note::CallBegan { node: CLIENT, call, messages: [delivery].into() }),
        Event::Note(Note::CallEnded { node: CLIENT, call, reply }),
        Event::Sent(Hop { conn: ConnId(1), from: CLIENT, to: A0 }, Arc::new(back)),
        answered(1, Answer::bare(Kind::SendBack, code)),
    ]
}

/// The shapes in which DL-20 breaks, for a consumer that has pulled the message.
fn breaches(budget: i32, steps: [Events; 2]) -> Vec<String> {
    let settings =
        Start { group: "g".into(), listener: Listener::Concurrent, budget: Some(budget), ..Start::default() };
    let start = Event::Note(Note::Starting { node: CLIENT, settings: settings.into(), lacks: Arc::default() });
    let (mut checker, mut ledger) = (ConcurrentChecker::new(Headings::OWN, false), Ledger::default());
    for (id, event) in (1..).zip([start].into_iter().chain(found_in("T")).chain(steps.into_iter().flatten())) {
        ledger.judge(&mut checker, &Entry { id, at: Time::secs(1), event }, 0);
    }
    ledger
        .violations
        .into_iter()
        .filter(|violation| violation.rule.id == "DL-20")
        .map(|violation| violation.shape)
        .collect()
}

#[test]
fn a_listener_gives_a_message_up_only_with_a_negative_level() {
    for (level, expected) in [(-1, None), (0, Some("too few calls under a set budget"))] {
        assert_eq!(breaches(2, [round(1, level, Code::SUCCESS), found_in(DLQ)]), Vec::from_iter(expected));
    }
}

#[test]
fn only_a_broker_that_is_set_up_to_refuse_excuses_a_further_call() {
    for (code, expected) in [
        (Code::NO_PERMISSION, None),
        (Code::NO_GROUP, None),
        (Code::NO_TOPIC, None),
        (Code::SYSTEM_ERROR, Some("too many calls under a budget of none")),
    ] {
        assert_eq!(breaches(0, [1, 2].map(|call| round(call, 0, code))), Vec::from_iter(expected), "code {code}");
    }
}
