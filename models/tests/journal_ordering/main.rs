//! The journal suite's checkers on written histories and recordings.

use lockstride_models::journal_ordering::audit::{Audit, Flaw, Flaws, Occurrence, Part, Place, Tape, audit};
use lockstride_models::journal_ordering::codec::{Layout, encode};
use lockstride_models::journal_ordering::history::{Findings, NODES, Note, Recorded, WriterChecker};
use lockstride_models::journal_ordering::*;
use lockstride_models::{Breach, Entry, Event, Ledger, Time, stable_hash};

/// Trade `number` of a lawful journal, between two new orders.
fn trade(number: i64) -> JournalEntry {
    let (taker_order_id, maker_order_id) = (2 * number + 1, 2 * number);
    let lawful = Trade { egress_seq: 10 * number, trade_id: number, price: 1, quantity: 1, ..Trade::default() };
    JournalEntry::Trade(Trade { taker_order_id, maker_order_id, ..lawful })
}

fn end(egress_seq: i64, order_id: i64, status: Status) -> JournalEntry {
    let (user_id, market_id, timestamp, oms_order_id) = (1, 1, 0, 1);
    JournalEntry::Terminal(Terminal { egress_seq, order_id, user_id, market_id, status, timestamp, oms_order_id })
}

fn tape(entries: &[JournalEntry]) -> Tape {
    Tape { messages: entries.iter().map(|entry| encode(entry, Layout::B).into()).collect(), ..Tape::new(NODES[0], 0) }
}

fn audited(entries: &[JournalEntry]) -> Audit {
    audit([tape(entries).reader()])
}

/// Nodes with an engine of their own, of which `n0` has restarted. Each has recordings with so many trades.
fn own_engine(lengths: [&[i64]; 3]) -> Vec<String> {
    let recorded = |length: &i64| Recorded { id: 0, start: 0, entries: (1..=*length).map(trade).collect() };
    let archives =
        NODES.into_iter().zip(lengths).map(|(node, own)| Note::Archived(node, own.iter().map(recorded).collect()));
    let notes = archives.chain([Note::Audited(Findings(Flaws::default()))]).map(Event::Note);
    let (mut checker, mut ledger) = (WriterChecker::default(), Ledger::default());
    for (id, event) in (0..).zip([Event::<(), _>::Note(Note::OwnEngine), Event::Up(NODES[0])].into_iter().chain(notes))
    {
        ledger.judge(&mut checker, &Entry { id, at: Time::ZERO, event }, 0);
    }
    assert!(ledger.tallies[JO_13.id].unsupported.is_some());
    ledger.violations.iter().map(|seen| format!("{}: {}", seen.rule.id, seen.breach.observed)).collect()
}

#[test]
fn nodes_with_their_own_engine_must_end_together_and_record_anew_after_a_restart() {
    assert_eq!(own_engine([&[1, 3], &[3], &[3]]), [""; 0]);
    assert_eq!(own_engine([&[1, 3], &[2], &[3]]), ["JO-12: n1 has them to 20"]);
    assert_eq!(own_engine([&[3], &[3], &[3]]), ["JO-14: n0 has 1 recordings"]);
}

#[test]
fn a_history_keeps_the_shapes_that_an_audit_found() {
    let [clean, gap] = [2, 3].map(|next| Findings(audited(&[trade(1), trade(next)]).flaws));
    assert_eq!(serde_json::json!(gap), serde_json::json!([["JO-6", "a gap in tradeId"]]));
    assert_ne!(stable_hash(&clean), stable_hash(&gap));
}

#[test]
fn only_the_first_occurrences_are_kept_and_all_are_counted() {
    let broken = |times| {
        let (mut flaws, place) = (Flaws::default(), Place { node: NODES[0], recording: 0, position: 0 });
        (0..times).for_each(|_| flaws.broke(JO_6, "shape", || Occurrence::new(place, None, Breach::new("", ""))));
        flaws
    };
    assert_eq!(broken(Flaw::KEPT + 1).found[0].occurrences.len(), Flaw::KEPT);
    let mut both = broken(5);
    both.absorb(broken(Flaw::KEPT));
    assert_eq!((both.found[0].occurrences.len(), both.checks(JO_6), both.checks(JO_5)), (Flaw::KEPT, 1005, 0));
}

/// Enough orders that their states lie in several pages.
#[test]
fn an_order_that_has_ended_is_remembered_among_thousands_and_across_a_cut() {
    let earlier = (1..=7000).flat_map(|number| [trade(number), end(10 * number, 2 * number, Status::Filled)]);
    let earlier: Vec<_> = earlier.collect();
    let later = |maker_order_id| {
        let JournalEntry::Trade(next) = trade(7001) else { unreachable!() };
        // Its own dense orders give the later part a page there too.
        let takers = (1..40).map(move |above| end(70_010, (maker_order_id | 1) - 2 * above, Status::Filled));
        Vec::from_iter([JournalEntry::Trade(Trade { maker_order_id, ..next })].into_iter().chain(takers))
    };
    for order in [100, 2048, 4094, 4095, 4096, 6500, 6501, 8192, 14_000, 14_001] {
        let (has_ended, later) = (order % 2 == 0, later(order));
        let whole = audited(&[&earlier[..], &later].concat());
        let named = whole.flaws.found.iter().map(|flaw| flaw.occurrences[0].ended_order);
        assert_eq!(Vec::from_iter(named), Vec::from_iter(has_ended.then_some(Some(order))));
        let [first, second] = [&earlier, &later].map(|entries| Part::read([tape(entries).reader()]));
        assert_eq!(first.join(second).is_none(), has_ended, "order {order}");
    }
}

#[test]
fn a_digest_is_the_same_in_every_release() {
    let journal: Vec<_> =
        (1..=3).flat_map(|number| [trade(number), end(10 * number, 2 * number, Status::Filled)]).collect();
    assert_eq!(audited(&journal).nodes[0].digest, 0x295a_aa6b_7e6f_7504);
}
