//! A journal that is read in two parts gets the verdict of the whole, or the parts are not joined.

use super::*;

fn joined(earlier: &Tape, later: &Tape) -> Option<Audit> {
    Part::read([worn(earlier)]).join(Part::read([worn(later)])).map(Part::judge)
}

fn whole(earlier: &Tape, later: &Tape) -> Audit {
    audit_all(&[recording(0, 0, earlier.messages.iter().chain(&later.messages).cloned())])
}

#[test]
fn parts_with_damage_or_foreign_messages_are_not_joined() {
    let (earlier, later) = (trades(0, 0, &[1, 2, 3]), trades(0, 0, &[4, 5]));
    let summary = |audit: Audit| (audit.shared, audit.nodes[0].digest);
    assert_eq!(joined(&earlier, &later).map(summary), Some(summary(whole(&earlier, &later))));
    assert!(joined(&trades(0, 0, &[1, DAMAGE, 3]), &later).is_none());
    assert!(joined(&earlier, &trades(0, 0, &[4, DAMAGE, 6])).is_none());
    assert!(joined(&earlier, &recording(0, 0, [message(trade(4)), foreign()])).is_none());
}

#[test]
fn a_cancel_after_the_cut_ends_an_order_only_if_that_existed_before_it() {
    // Order 10 has traded and order 4 is older, which in layout A shows that it exists. Order 20 may be yet to come.
    let (a, b) = (Layout::A, Layout::B);
    let cases = [(a, 10, true), (a, 4, true), (a, 20, false), (b, 10, true), (b, 4, false), (b, 20, false)];
    for (layout, order_id, exists) in cases {
        let written = |entries: &[_]| recording(0, 0, entries.iter().map(|entry| encode(entry, layout).into()));
        let earlier = written(&[trade(5), end(50, 30, Status::Filled)]);
        let JournalEntry::Terminal(cancel) = end(55, order_id, Status::Cancelled) else { unreachable!() };
        let cancel = JournalEntry::Terminal(Terminal { oms_order_id: 0, ..cancel });
        for (maker, breaks) in [(12, false), (order_id, exists)] {
            let case = format!("layout {layout:?}, cancel of {order_id}, trade of {maker}");
            let later = written(&[cancel, fill(6, 60, maker)]);
            let verdict = |audit: Audit| (shapes(&audit), audit.flaws.checks(JO_9));
            let expected = (Vec::from_iter(breaks.then_some(("JO-9", "a trade after CANCELLED"))), u64::from(exists));
            assert_eq!(verdict(whole(&earlier, &later)), expected, "{case}");
            assert_eq!(joined(&earlier, &later).map(verdict), (!breaks).then_some(expected), "{case}");
        }
    }
}

/// Dense ids are kept in pages of 4,096, and others one by one.
#[test]
fn a_trade_after_filled_is_seen_across_a_cut_however_the_ids_lie() {
    for order in [-3900, 200, 4300, 8191, 8400, 12_500] {
        for (before, after) in [(0, 0), (50, 0), (0, 50), (50, 50)] {
            let filled = |egress_seq, below: i64| end(egress_seq, order - below, Status::Filled);
            let earlier = tape(&Vec::from_iter((0..=before).map(|step| filled(5, step))));
            for (maker, breaks) in [(order, true), (order + 1, false)] {
                let case = format!("order {order} among {before} and {after} others, trade of {maker}");
                let others = (1..=after).map(|step| end(10, order - 50 - step, Status::Rejected));
                let later = tape(&Vec::from_iter(others.chain([fill(1, 10, maker)])));
                let expected = Vec::from_iter(breaks.then_some(("JO-8", "a trade after FILLED")));
                assert_eq!(shapes(&whole(&earlier, &later)), expected, "{case}");
                assert_eq!(joined(&earlier, &later).is_none(), breaks, "{case}");
            }
        }
    }
}
