//! What each fault does to what the nodes see.

use lockstride_engine::Outcome;
use lockstride_models::LineKind;

use crate::toy::{Toy, play};

const PING_AT_1: &str = r#"{ at = "1s", do = "ping", count = 1 }"#;
const PING_AT_3: &str = r#"{ at = "3s", do = "ping", count = 1 }"#;
const PING_AT_9: &str = r#"{ at = "9s", do = "ping", count = 1 }"#;
const THREE_PINGS: &str = r#"{ at = "1s", do = "ping", count = 3 }"#;

/// What `node` saw, each with its second.
fn seen_in(outcome: &Outcome, node: &str) -> Vec<String> {
    let notes = outcome.history.lines().filter(|line| line.kind == LineKind::Note);
    let own = notes.filter(|line| line.node.is_some_and(|name| name.as_str() == node));
    own.map(|line| format!("{}s {}", line.at.as_millis() / 1000, line.text)).collect()
}

fn seen(node: &str, steps: &[&str]) -> Vec<String> {
    seen_in(&play(&Toy::<true>::default(), 1, steps), node)
}

#[test]
fn a_seed_gives_one_history_and_another_seed_another() {
    let hash = |seed| play(&Toy::<true>::default(), seed, &[THREE_PINGS]).hash;
    assert_eq!(hash(1), hash(1));
    assert_ne!(hash(1), hash(2));
}

#[test]
fn a_stream_keeps_its_order_when_a_delay_ends() {
    let delay = r#"{ do = "delay", by = "4s", for = "2s", from = "c1", one-way = true }"#;
    assert_eq!(seen("s1", &[delay, PING_AT_1, PING_AT_3]), ["5s ping 1", "5s ping 2"]);
}

#[test]
fn joined_frames_arrive_together() {
    let join = r#"{ do = "join", by = "5s", to = "s", one-way = true }"#;
    assert_eq!(seen("s1", &[join, PING_AT_1, PING_AT_3]), ["5s ping 1", "5s ping 2"]);
}

#[test]
fn a_partition_holds_frames_until_it_ends() {
    let cut = r#"{ do = "partition", for = "5s" }"#;
    assert_eq!(seen("s1", &[cut, PING_AT_1, PING_AT_3]), ["5s ping 1", "5s ping 2"]);
}

#[test]
fn a_one_way_partition_lets_the_other_way_through_and_heals_with_the_run() {
    let steps = [r#"{ do = "partition", from = "s1", one-way = true }"#, PING_AT_1];
    assert_eq!(seen("s1", &steps), ["1s ping 1"]);
    assert_eq!(seen("c1", &steps), ["60s pong 1, code 0"]);
}

#[test]
fn a_stall_catches_only_open_connections() {
    assert_eq!(seen("s1", &[r#"{ do = "stall" }"#, PING_AT_1]), ["1s ping 1"]);
    let stall = r#"{ at = "2s", do = "stall", for = "5s" }"#;
    assert_eq!(seen("s1", &[PING_AT_1, stall, PING_AT_3]), ["1s ping 1", "7s ping 2"]);
}

#[test]
fn a_reset_loses_what_the_connection_held() {
    let steps = [PING_AT_1, r#"{ at = "2s", do = "stall" }"#, PING_AT_3, r#"{ at = "4s", do = "reset" }"#, PING_AT_9];
    assert_eq!(seen("c1", &steps), ["1s pong 1, code 0", "4s Reset", "9s pong 3, code 0"]);
}

#[test]
fn a_half_open_connection_swallows_frames_until_the_fault_ends() {
    let steps = [PING_AT_1, r#"{ at = "2s", do = "half-open", for = "5s" }"#, PING_AT_3, PING_AT_9];
    assert_eq!(seen("c1", &steps), ["1s pong 1, code 0", "7s Reset", "9s pong 3, code 0"]);
}

#[test]
fn a_refusal_ends_with_its_fault() {
    let steps = [r#"{ do = "refuse", for = "2s" }"#, PING_AT_1, PING_AT_3];
    assert_eq!(seen("c1", &steps), ["1s Refused", "3s pong 2, code 0"]);
}

#[test]
fn a_crash_ends_timers_and_connections_and_the_node_comes_back() {
    let (alarm, crash) =
        (r#"{ do = "alarm", after = "8s" }"#, r#"{ at = "2s", do = "crash", node = "s1", for = "5s" }"#);
    let steps = [alarm, PING_AT_1, crash, PING_AT_3, PING_AT_9];
    assert_eq!(seen("s1", &steps), ["1s ping 1", "2s is down", "7s starts again", "9s ping 3"]);
    assert_eq!(seen("c1", &steps), ["1s pong 1, code 0", "2s Reset", "3s Refused", "9s pong 3, code 0"]);
}

#[test]
fn a_restart_closes_connections_in_order() {
    let steps = [PING_AT_1, r#"{ at = "2s", do = "restart", node = "s1" }"#, PING_AT_9];
    assert_eq!(seen("c1", &steps), ["1s pong 1, code 0", "2s Peer", "9s pong 2, code 0"]);
}

#[test]
fn a_pause_holds_timers_and_frames() {
    let steps = [r#"{ do = "alarm", after = "2s" }"#, r#"{ do = "pause", node = "s1", for = "5s" }"#, PING_AT_1];
    assert_eq!(seen("s1", &steps), ["5s alarm", "5s ping 1"]);
}

#[test]
fn an_error_answers_the_nth_request_in_the_servers_place() {
    let steps = [r#"{ do = "error", request = "ping", code = 14, nth = 2 }"#, THREE_PINGS];
    assert_eq!(seen("s1", &steps), ["1s ping 1", "1s ping 3"]);
    assert_eq!(seen("c1", &steps), ["1s pong 1, code 0", "1s pong 2, code 14", "1s pong 3, code 0"]);
}

#[test]
fn a_lost_answer_was_served_and_a_lost_request_was_not() {
    let steps = [r#"{ do = "lose-request" }"#, r#"{ do = "lose-answer", nth = 2 }"#, THREE_PINGS];
    assert_eq!(seen("s1", &steps), ["1s ping 2", "1s ping 3"]);
    assert_eq!(seen("c1", &steps), ["1s pong 3, code 0"]);
}

#[test]
fn a_fault_with_a_length_strikes_every_request_in_it() {
    let steps = [r#"{ do = "lose-request", for = "2s" }"#, THREE_PINGS, PING_AT_3];
    assert_eq!(seen("s1", &steps), ["3s ping 4"]);
}

#[test]
fn a_late_answer_is_overtaken() {
    let steps = [r#"{ do = "delay-answer", by = "4s" }"#, PING_AT_1, PING_AT_3];
    assert_eq!(seen("c1", &steps), ["3s pong 2, code 0", "5s pong 1, code 0"]);
}

#[test]
fn a_step_can_wait_for_the_nth_event() {
    let reset = r#"{ do = "reset", on = { event = "ping-answer", nth = 2, after = "2s" } }"#;
    assert_eq!(seen("c1", &[reset, PING_AT_1, PING_AT_3]), ["1s pong 1, code 0", "3s pong 2, code 0", "5s Reset"]);
}

#[test]
fn only_faults_that_had_an_effect_count_as_fired() {
    let steps = [r#"{ do = "lose-answer" }"#, r#"{ at = "30s", do = "partition", for = "1s" }"#, PING_AT_1];
    assert_eq!(play(&Toy::<true>::default(), 1, &steps).faults_fired, [("lose-answer", 1)].into());
}

#[test]
fn an_unreliable_transport_loses_repeats_and_reorders() {
    let pings = |fault: &str| {
        let outcome = play(&Toy::<false>::default(), 1, &[fault, r#"{ at = "1s", do = "ping", count = 100 }"#]);
        let numbers = seen_in(&outcome, "s1").into_iter().map(|text| text.rsplit(' ').next().unwrap().parse().unwrap());
        numbers.collect::<Vec<u32>>()
    };
    assert!((30..70).contains(&pings(r#"{ do = "lose", percent = 50 }"#).len()));
    assert!((130..170).contains(&pings(r#"{ do = "duplicate", percent = 50 }"#).len()));
    let reordered = pings(r#"{ do = "reorder", by = "1s" }"#);
    assert!(reordered.len() == 100 && !reordered.is_sorted());
}
