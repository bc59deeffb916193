//! Outcomes that the simulated table never brings about.

use lockstride_models::unique_keys::*;
use lockstride_models::{Closing, ConnId, Event, Fault, Hop, Time};

use crate::story::{C1, C2, Story, failed, inserted, moment, plain, row, unique};

const NONE: [&str; 0] = [];

fn with_wrong_key(ticket: &Ticket) -> Row {
    Row { key: Key::from_hex("00"), ..row(ticket) }
}

fn hourly(token: Token, scheduled_at: Option<Moment>) -> Ticket {
    Ticket { token, job: Job { by_period: Time::secs(3600), scheduled_at, ..Job::default() } }
}

/// The client dies during a batch of a plain job and `second`, and only the first has a row.
fn half_a_batch(mut story: Story, second: Ticket) -> Vec<String> {
    story.insert(C1, &[plain(8), second], false, None);
    story.happen(Event::Down(C1));
    story.see(&[row(&plain(8))], &[]);
    story.failures()
}

#[test]
fn a_batch_with_no_answer_stands_whole_unless_the_rest_may_be_duplicates() {
    for (second, is_owed) in [
        (plain(9), true),
        (unique(9, "free"), true),
        (unique(9, "held"), false),
        (hourly(9, Some(Moment::default())), true),
        (hourly(9, None), false),
    ] {
        let mut story = Story::new();
        story.add(C1, &unique(1, "held"), row(&unique(1, "held")));
        let expected = Vec::from_iter(is_owed.then_some("UK-21: part of a failed batch stands"));
        assert_eq!(half_a_batch(story, second.clone()), expected, "{}", second.job);
    }
}

#[test]
fn a_client_with_wrong_keys_may_have_met_a_duplicate_that_the_rules_do_not_know() {
    let mut story = Story::new();
    story.add(C1, &unique(1, "a"), with_wrong_key(&unique(1, "a")));
    let failures = half_a_batch(story, unique(9, "free"));
    assert!(failures.len() == 1 && failures[0].contains("wrong key"), "{failures:?}");
}

#[test]
fn a_commit_with_no_answer_keeps_all_that_its_inserts_returned_or_nothing() {
    for (is_cut, rows, expected) in [
        (false, 0, None),
        (false, 2, None),
        (false, 1, Some("UK-24: part of a transaction stands")),
        (true, 1, Some("UK-32: part of a transaction that was cut stands")),
    ] {
        let (mut story, tickets) = (Story::new(), [plain(1), plain(2)]);
        story.call(C1, Call::Begin, Some(Reply::Done));
        story.insert(C1, &tickets, true, inserted(tickets.iter().map(row)));
        let never_asked = Failure { kind: FailureKind::Unsupported, ..Failure::error("no") };
        story.insert(C1, &[plain(3)], true, Some(Reply::Failed(never_asked)));
        if is_cut {
            story.happen(Event::Closed(Hop { conn: ConnId(1), from: C1, to: PRIMARY }, Closing::Reset));
        }
        story.call(C1, Call::Commit, None);
        story.happen(Event::Down(C1));
        story.see(&Vec::from_iter(tickets[..rows].iter().map(row)), &[]);
        assert_eq!(story.failures(), Vec::from_iter(expected));
    }
}

#[test]
fn a_synchronous_failover_may_lose_only_what_was_never_acknowledged() {
    for is_acknowledged in [true, false] {
        let mut story = Story::with(Some(Replication::Synchronous), None);
        story.insert(C1, &[plain(1)], false, inserted([row(&plain(1))]).filter(|_| is_acknowledged));
        story.happen(Event::Down(C1));
        story.see(&[row(&plain(1))], &[]);
        story.happen(Event::Fault(Fault::Promote { node: STANDBY, lose_tail: false }, None));
        story.note(Note::Promoted);
        story.see(&[], &[1]);
        assert_eq!(story.failures(), Vec::from_iter(is_acknowledged.then_some("UK-35: a job is lost")));
    }
}

#[test]
fn a_clash_with_a_partner_counts_only_if_our_key_is_the_wrong_one() {
    let clash = |first, second| {
        let mut story = Story::with(None, Some("other"));
        story.add(first, &unique(1, "a"), row(&unique(1, "a")));
        story.add(second, &unique(2, "a"), with_wrong_key(&unique(2, "a")));
        story.failures()
    };
    assert_eq!(clash(C1, C2), NONE);
    assert!(clash(C2, C1).contains(&"UK-17: two holders of one key, one from another target".into()));
}

#[test]
fn a_batch_is_not_blamed_for_a_statement_that_has_never_worked() {
    for (earlier, expected) in [
        (None, "UK-18: fails with 42703, in an insert"),
        (Some((C2, unique(1, "a"))), "UK-18: fails with 42703, in an insert"),
        (Some((C1, plain(1))), "UK-18: fails with 42703, in an insert"),
        (Some((C1, unique(1, "a"))), "UK-21: a valid batch fails"),
    ] {
        let mut story = Story::new();
        earlier.iter().for_each(|(client, ticket)| story.add(*client, ticket, row(ticket)));
        story.insert(C1, &[unique(2, "b"), unique(3, "c")], false, failed("42703"));
        story.see(&[], &[]);
        assert_eq!(story.failures(), [expected], "{earlier:?}");
    }
}

/// Two rows with one key, put into these states by the operator. Only `available`, `pending`, `running` and
/// `scheduled` hold it.
fn rivals(states: [State; 2]) -> (Story, [Row; 2]) {
    let mut story = Story::new();
    let by_state = Some(key::REQUIRED_STATES.map(|state| state.name().into()).into());
    let tickets = [1, 2].map(|token| Ticket { token, job: Job { by_state: by_state.clone(), ..unique(0, "a").job } });
    let scheduled_at = "2020-01-01T00:00:00Z".parse().unwrap();
    let rows = [0, 1].map(|place| Row { state: states[place], scheduled_at, ..row(&tickets[place]) });
    for (ticket, changed) in tickets.iter().zip(&rows) {
        story.add(C1, ticket, row(ticket));
        let change = Change::State(changed.state);
        story.note(Note::ChoreBegan(Chore::Change { id: changed.id, change, hold: Time::ZERO, commit: true }));
        story.note(Note::ChoreEnded(Ok(())));
        story.see(std::slice::from_ref(changed), &[]);
    }
    (story, rows)
}

#[test]
fn the_scheduler_lets_the_holder_go_on_and_marks_its_rival() {
    for (holder, mark, expected) in [
        (State::Available, Some("scheduler_discarded"), None),
        (State::Available, None, Some("UK-28: a due job whose key is held is not discarded")),
        (State::Discarded, Some("scheduler_discarded"), Some("UK-28: a due holder does not go on beside a due rival")),
    ] {
        let (mut story, [first, second]) = rivals([State::Retryable, State::Scheduled]);
        story.call(C1, Call::StartScheduler, Some(Reply::Done));
        story.call(C1, Call::StopScheduler, Some(Reply::Done));
        let rival = Row { state: State::Discarded, conflict: mark.map(Into::into), ..first };
        story.see(&[rival, Row { state: holder, ..second }], &[]);
        assert_eq!(story.broken(UK_28.level), Vec::from_iter(expected));
    }
}

#[test]
fn a_rival_that_the_scheduler_may_take_early_leaves_the_outcome_open() {
    // The scheduler's lookahead, and what the server's clock may be off by.
    let horizon = Time::secs(60) + Time::millis(100);
    for (due, expected) in [(horizon - Time::nanos(1), None), (horizon, Some("UK-28: a due holder does not go on"))] {
        let (mut story, [rival, holder]) = rivals([State::Retryable, State::Scheduled]);
        story.note(Note::ChoreBegan(Chore::Change { id: 1, change: Change::Edit, hold: Time::ZERO, commit: true }));
        story.note(Note::ChoreEnded(Ok(())));
        story.see(&[Row { scheduled_at: moment(due), ..rival }], &[]);
        story.call(C1, Call::StartScheduler, Some(Reply::Done));
        story.call(C1, Call::StopScheduler, Some(Reply::Done));
        story.see(&[Row { state: State::Discarded, ..holder }], &[]);
        assert_eq!(story.failures(), Vec::from_iter(expected), "{due}");
    }
}

#[test]
fn a_retry_of_a_running_row_brings_nothing_back_and_may_succeed() {
    for (state, expected) in [
        (State::Completed, "UK-28: a retry gets past the key's holder"),
        (State::Running, "UK-17: two holders of one key"),
    ] {
        let (mut story, _) = rivals([state, State::Pending]);
        story.call(C1, Call::Retry { id: 1 }, Some(Reply::Done));
        story.see(&[], &[]);
        assert_eq!(story.failures(), [expected]);
    }
}

#[test]
fn two_rows_with_the_key_of_the_current_period_are_two_holders() {
    let mut story = Story::new();
    story.wait(Time::secs(1));
    for ticket in [hourly(1, None), hourly(2, None)] {
        story.add(C1, &ticket, row(&ticket));
    }
    assert_eq!(story.failures(), ["UK-17: two holders of one key"]);
}

#[test]
fn refusing_a_valid_set_of_states_breaks_the_rule_for_masks() {
    let mut story = Story::new();
    let by_state = Some(key::REQUIRED_STATES.map(|state| state.name().into()).into());
    let probe = Probe { job: Job { by_state, ..Job::default() }, now: Moment::default() };
    story.call(C1, Call::Keys([probe].into()), Some(Reply::Keys(vec![Err(Failure::error("no"))])));
    assert_eq!(story.failures(), ["UK-14: refuses a valid set of states"]);
}

#[test]
fn a_retry_that_the_library_cannot_be_asked_for_is_not_judged() {
    let refusal = "UK-28: a retry fails though no other row holds the key";
    for (kind, expected) in [(FailureKind::Error, Some(refusal)), (FailureKind::Unsupported, None)] {
        let (mut story, _) = rivals([State::Completed, State::Completed]);
        story.call(C1, Call::Retry { id: 1 }, Some(Reply::Failed(Failure { kind, ..Failure::error("no") })));
        story.see(&[], &[]);
        assert_eq!(story.broken(UK_28.level), Vec::from_iter(expected));
    }
}

#[test]
fn a_partners_own_fault_is_not_ours() {
    for (client, expected) in [(C1, Some("UK-31: an insert reports success with no row")), (C2, None)] {
        let mut story = Story::with(None, Some("other"));
        story.insert(client, &[plain(1)], false, inserted([row(&plain(1))]));
        story.see(&[], &[]);
        assert_eq!(story.failures(), Vec::from_iter(expected));
    }
}
