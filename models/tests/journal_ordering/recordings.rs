//! What an audit makes of one recording, and of what several hold of one group.

use lockstride_models::journal_ordering::audit::Shared;

use super::*;

const GAP: (&str, &str) = ("JO-6", "a gap in tradeId");
const REPEAT: (&str, &str) = ("JO-6", "tradeId repeats or falls");
const AFTER_FILLED: (&str, &str) = ("JO-8", "a trade after FILLED");

#[test]
fn a_gap_is_across_foreign_messages_only_if_one_came_since_the_last_trade() {
    let after_foreign = |rest: [JournalEntry; 3]| {
        let messages = [message(trade(1)), foreign()].into_iter().chain(rest.map(message));
        shapes(&audit_all(&[recording(0, 0, messages)]))
    };
    let [maker, taker] = [2, 3].map(|order| end(10, order, Status::Filled));
    assert_eq!(after_foreign([maker, taker, trade(2)]), []);
    assert_eq!(after_foreign([maker, taker, trade(3)]), [("JO-6", "a gap in tradeId, across foreign messages")]);
    assert_eq!(after_foreign([maker, trade(2), trade(4)]), [GAP]);
}

#[test]
fn an_entry_of_a_later_version_is_counted_and_is_no_check_of_the_layout() {
    let later = |number| reheaded(trade(number), 6, 2);
    let audit = audit_all(&[recording(0, 0, [message(trade(1)), later(2), later(3), message(trade(4)), later(5)])]);
    assert_eq!(shapes(&audit), []);
    assert_eq!(audit.nodes[0].unjudged.extended, 3);
    assert_eq!([JO_1, JO_5, JO_6].map(|rule| audit.flaws.checks(rule)), [2, 4, 4]);
}

#[test]
fn a_misnumbered_trade_is_held_against_its_orders_unless_the_recording_has_stepped_back() {
    let filled = |egress_seq| end(egress_seq, 2, Status::Filled);
    assert_eq!(shapes(&audited(&[trade(1), filled(10), trade(1), filled(10)])), [REPEAT]);
    assert_eq!(shapes(&audited(&[trade(1), filled(10), fill(3, 10, 2)])), [GAP, AFTER_FILLED]);
    assert_eq!(shapes(&audited(&[trade(1), filled(20), fill(1, 20, 2)])), [REPEAT, AFTER_FILLED]);
}

#[test]
fn flaws_inside_one_group_are_listed_in_the_order_of_the_recording() {
    let group = [trade(1), end(10, 2, Status::Filled), fill(2, 10, 2), fill(4, 10, 8)];
    assert_eq!(shapes(&audited(&group)), [AFTER_FILLED, GAP]);
}

/// Three entries of one group, and one of the next.
fn two_groups() -> [Bytes; 4] {
    [trade(1), end(10, 2, Status::Filled), end(10, 3, Status::Filled), trade(2)].map(message)
}

#[test]
fn nodes_may_begin_at_different_entries_of_one_group() {
    for starts in [[0, 1], [1, 0], [0, 2], [2, 0]] {
        let audit = audit_all(&[0, 1].map(|node| recording(node, 0, two_groups().into_iter().skip(starts[node]))));
        assert_eq!(shapes(&audit), [], "{starts:?}");
        assert_eq!(audit.shared.entries, 4 - starts[0].max(starts[1]) as u64, "{starts:?}");
    }
}

#[test]
fn a_recording_may_go_on_inside_the_group_in_which_the_one_before_stops() {
    for stop in [1, 2] {
        let mut first = two_groups().to_vec();
        let second = first.split_off(stop);
        let audit = audit_all(&[recording(0, 0, first), recording(0, 1, second)]);
        assert_eq!((shapes(&audit), audit.nodes[0].entries), (vec![], 4), "{stop}");
    }
}

#[test]
fn losing_the_first_of_two_like_trades_is_not_a_renumbering() {
    let JournalEntry::Trade(second) = trade(2) else { unreachable!() };
    let twin = JournalEntry::Trade(Trade { trade_id: 3, ..second });
    let whole = |node| recording(node, 0, [trade(1), trade(2), twin, trade(4)].map(message));
    let audit = audit_all(&[whole(0), whole(1), recording(2, 0, [trade(1), twin, trade(4)].map(message))]);
    assert_eq!(shapes(&audit), [GAP, ("JO-12", "a recording lacks an entry")]);
}

#[test]
fn the_shared_range_is_what_every_node_has() {
    let shared = |other| audit_all(&[trades(0, 0, &[1, 2, 3]), trades(1, 0, other)]).shared;
    assert_eq!(shared(&[2, 3, 4]), Shared { entries: 2, first_egress_seq: 20, last_egress_seq: 30 });
    assert_eq!(shared(&[4, 5]), Shared::default());
}
