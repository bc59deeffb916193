//! Payloads, and whom a notification must and may reach when the router has no taps.

use lockstride_models::Time;
use lockstride_models::notifier_routing::adapter::*;

use crate::story::{SLACK, Story, TICK};

const CANCEL: Command = Command::Unlisten { registration: 1 };

fn route(key: &str) -> Route {
    Route { kind: Kind::Atom, key: key.into() }
}

fn listen(story: &mut Story) {
    story.call(Command::Listen { registration: 1, handler: 1, route: route("a") });
}

fn notify(story: &mut Story) -> CallId {
    story.call(Command::Notify { route: route("a"), signal: Signal::Changed })
}

fn hear(story: &mut Story, message: CallId) {
    story.report(Report::Handled { handler: 1, key: "a".into(), signal: Signal::Changed, message: Some(message) });
}

#[test]
fn a_backspace_and_a_form_feed_have_their_short_escapes() {
    for (key, spelling, expected) in [
        ("\x08", r"\b", None),
        ("\x0c", r"\f", None),
        ("\x08", r"\u0008", Some("NR-2: other bytes")),
        ("\x0c", r"\u000C", Some("NR-2: other bytes")),
    ] {
        let mut story = Story::new();
        let call = story.begin(Command::Notify { route: route(key), signal: Signal::Changed });
        let text = format!(r#"{{"key":"{spelling}","primitiveType":"ATOM","eventType":"CHANGED"}}"#);
        story.report(Report::Sent { call, payload: Payload(text.into()) });
        story.end(call, Returned::default());
        assert_eq!(story.broken(), Vec::from_iter(expected), "{spelling}");
    }
}

#[test]
fn a_new_handler_may_hear_only_what_can_still_be_on_its_way() {
    for (has_fault, gap, expected) in [
        (false, SLACK, None),
        (false, SLACK + TICK, Some("NR-7: an earlier notification is replayed")),
        (true, SLACK + TICK, None),
    ] {
        let mut story = Story::untapped();
        if has_fault {
            story.outage();
        }
        let message = notify(&mut story);
        story.wait(gap);
        listen(&mut story);
        hear(&mut story, message);
        assert_eq!(story.broken(), Vec::from_iter(expected), "{has_fault} {gap}");
    }
}

#[test]
fn a_fault_excuses_a_repeat_but_no_call_after_a_cancel() {
    for is_cancelled in [false, true] {
        let mut story = Story::untapped();
        listen(&mut story);
        if is_cancelled {
            story.call(CANCEL);
        }
        let message = notify(&mut story);
        story.outage();
        hear(&mut story, message);
        hear(&mut story, message);
        assert_eq!(story.broken(), Vec::from_iter(is_cancelled.then_some("NR-12: called after cancel")));
    }
}

#[test]
fn a_cancel_may_overtake_only_a_notification_that_can_still_be_on_its_way() {
    for (gap, expected) in [(SLACK, None), (SLACK + TICK, Some("NR-3: a handler is left out"))] {
        let mut story = Story::untapped();
        listen(&mut story);
        story.wait(Time::secs(1));
        notify(&mut story);
        story.wait(gap);
        story.call(CANCEL);
        story.wait(Time::secs(5));
        assert_eq!(story.broken(), Vec::from_iter(expected), "{gap}");
    }
}

#[test]
fn a_handler_added_after_a_fault_must_hear_once_it_has_had_time_to_reach_the_server() {
    let deaf = "NR-42: a handler added after a fault is deaf, on redis";
    for (gap, expected) in [(SLACK, None), (SLACK + TICK, Some(deaf))] {
        let mut story = Story::untapped();
        story.outage();
        listen(&mut story);
        story.wait(gap);
        notify(&mut story);
        story.wait(Time::secs(5));
        assert_eq!(story.broken(), Vec::from_iter(expected), "{gap}");
    }
}
