//! Recordings held against each other: replays, restarts and nodes.

use std::ops::Range;

use lockstride_models::journal_ordering::audit::{Audit, HOLE_BEFORE_PURGED_HEAD, Part, Tape};
use lockstride_models::journal_ordering::codec::{Layout, decode};
use lockstride_models::journal_ordering::{JO_12, JO_15, JO_16, JournalEntry, Status, Trade};
use rand::Rng;

use crate::{CLEAN, NODES, audited, broken, end, journal, random, tape, tape_in, tapes, trade};

const LENGTH: usize = 80;

/// What a node may record between restarts and reconnects. Each stretch may begin and end inside a group.
fn life(random: &mut impl Rng) -> Vec<Range<usize>> {
    let first = random.random_range(0..LENGTH / 2);
    let mut reached = first;
    let mut stretch = |_| {
        let start = random.random_range(first..=reached);
        let end = random.random_range(start..=LENGTH.min(reached + 40));
        reached = reached.max(end);
        start..end
    };
    (0..4).map(&mut stretch).collect()
}

fn whole_nodes(journals: [&[JournalEntry]; 3]) -> Vec<Tape> {
    journals.iter().enumerate().map(|(node, entries)| tape(node, 0, entries)).collect()
}

#[test]
fn any_lawful_slices_agree_and_share_what_they_all_have() {
    for seed in 0..400 {
        let (entries, mut random) = (journal(seed, LENGTH), random(seed));
        let lives = NODES.map(|_| life(&mut random));
        let audit = audited(&(0..3).flat_map(|node| tapes(node, &entries, &lives[node])).collect::<Vec<_>>());
        let has = |node: usize, index| lives[node].iter().any(|stretch| stretch.contains(&index));
        let shared: Vec<_> = (0..LENGTH).filter(|index| (0..3).all(|node| has(node, *index))).collect();
        assert_eq!((broken(&audit), audit.shared.entries), (vec![], shared.len() as u64), "seed {seed}: {lives:?}");
        let alone = audited(&[tape(0, 0, &shared.iter().map(|index| entries[*index]).collect::<Vec<_>>())]);
        for (node, summary) in audit.nodes.iter().enumerate() {
            let own = (0..LENGTH).filter(|index| has(node, *index)).count() as u64;
            assert_eq!((summary.entries, summary.digest), (own, alone.nodes[0].digest), "seed {seed}: {lives:?}");
        }
    }
}

#[test]
fn the_node_that_parts_from_the_others_is_named_at_that_entry() {
    let entries = journal(3, LENGTH);
    for (index, node) in (5..LENGTH - 5).zip((0..3).cycle()) {
        let verdict = |edit: &dyn Fn(&mut Vec<JournalEntry>)| {
            let (mut own, mut journals) = (entries.clone(), [&entries[..]; 3]);
            edit(&mut own);
            journals[node] = &own;
            let audit = audited(&whole_nodes(journals));
            let flaw = audit.flaws.found.iter().find(|flaw| flaw.rule == JO_12).unwrap();
            assert_eq!(
                (flaw.occurrences[0].place.node, flaw.occurrences[0].place.position),
                (NODES[node], index as i64)
            );
            assert_ne!(audit.nodes[node].digest, audit.nodes[(node + 1) % 3].digest);
            (flaw.shape, flaw.count)
        };
        let change = |own: &mut Vec<JournalEntry>| match &mut own[index] {
            JournalEntry::Trade(trade) => trade.quantity += 1,
            JournalEntry::Terminal(terminal) => terminal.user_id += 1,
        };
        let extra = end(entries[index].egress_seq(), 9999, Status::Cancelled);
        assert_eq!(verdict(&change), ("nodes differ in an entry", 1));
        assert_eq!(verdict(&|own| own.drain(index..=index).for_each(drop)), ("a recording lacks an entry", 1));
        assert_eq!(verdict(&|own| own.insert(index, extra)), ("an entry that another recording lacks", 1));
        if entries[index].egress_seq() == entries[index + 1].egress_seq() {
            assert_eq!(verdict(&|own| own.swap(index, index + 1)), ("entries in another order", 1));
        }
    }
}

#[test]
fn a_replay_must_repeat_each_byte() {
    let entries = journal(4, LENGTH);
    let first = tape(0, 0, &entries[..50]);
    let replayed = |edit: fn(&mut Trade)| {
        let mut again = entries[30..].to_vec();
        again.iter_mut().for_each(|entry| {
            if let JournalEntry::Trade(trade) = entry {
                edit(trade)
            }
        });
        audited(&[first.clone(), tape(0, 1, &again)])
    };
    let faithful = replayed(|_| {});
    assert_eq!(
        (broken(&faithful), [JO_12, JO_15, JO_16].map(|rule| faithful.flaws.checks(rule))),
        (vec![], [20, 1, 1])
    );
    assert_eq!(broken(&replayed(|trade| trade.maker_oms_order_id = 0)), [("JO-12", "a replay changes an entry")]);
    assert!(broken(&replayed(|trade| trade.trade_id += 500)).contains(&("JO-6", "one trade under two numbers")));
    let upgraded = audited(&[tape_in(Layout::A, 0, 0, &entries[..50]), tape(0, 1, &entries[30..])]);
    assert_eq!(broken(&upgraded), [("JO-12", "one entry in both layouts")]);
}

#[test]
fn a_hole_shows_by_trade_ids_or_by_another_node() {
    const HOLE: [(&str, &str); 1] = [("JO-16", "a hole between recordings")];
    let entries = journal(5, LENGTH);
    assert_eq!(broken(&audited(&tapes(0, &entries, &[0..30, 0..0, 45..LENGTH]))), HOLE);
    assert_eq!(broken(&audited(&tapes(0, &entries, &[0..30, 45..60, 10..LENGTH]))), HOLE);
    let purged = [tape(0, 0, &entries[..30]), Tape { purged: 45, ..tape(0, 1, &entries) }];
    assert_eq!(broken(&audited(&purged)), [("JO-16", HOLE_BEFORE_PURGED_HEAD)]);

    let lost = 30 + entries[30..].iter().position(|entry| matches!(entry, JournalEntry::Terminal(_))).unwrap();
    let mut recordings = tapes(0, &entries, &[0..lost, lost + 1..LENGTH]);
    let alone = audited(&recordings);
    assert_eq!((broken(&alone), alone.nodes[0].unjudged.blind_seams), (CLEAN.into(), 1));
    recordings.push(tape(1, 0, &entries));
    assert_eq!(broken(&audited(&recordings)), HOLE);
}

#[test]
fn trade_ids_must_not_start_again() {
    let (before, after) = ([trade(1, 1, 2, 1), trade(2, 2, 3, 1)], [trade(5, 1, 4, 1)]);
    let restarted = audited(&[tape(0, 0, &before), tape(0, 1, &after)]);
    assert_eq!(broken(&restarted), [("JO-6", "tradeId starts again in another recording")]);
    let strangers = audited(&[tape(0, 0, &before), tape(1, 0, &after)]);
    assert_eq!(broken(&strangers), [("JO-12", "nodes give one tradeId to different commands")]);
}

#[test]
fn two_parts_that_join_say_what_the_whole_says() {
    let essence = |audit: Audit| {
        let mut flaws: Vec<_> = audit.flaws.found.iter().map(|flaw| (flaw.rule.id, flaw.count)).collect();
        flaws.sort_unstable();
        (flaws, audit.shared, audit.nodes)
    };
    let mut joined = [0, 0];
    for seed in 0..1500 {
        let (mut entries, mut random) = (journal(seed, LENGTH), random(seed));
        let layout = if random.random() { Layout::A } else { Layout::B };
        for _ in 0..seed % 3 {
            let (index, order) = (random.random_range(0..LENGTH), random.random_range(0..60));
            match (&mut entries[index], random.random()) {
                (JournalEntry::Trade(trade), true) => trade.trade_id += 1,
                (JournalEntry::Trade(trade), false) => trade.maker_order_id = order,
                (JournalEntry::Terminal(terminal), true) => terminal.order_id = order + 100 * (index as i64 % 2),
                (JournalEntry::Terminal(terminal), false) => {
                    (terminal.order_id, terminal.status, terminal.oms_order_id) = (order, Status::Cancelled, 0);
                }
            }
        }
        let stretches = [0..random.random_range(1..LENGTH), random.random_range(0..LENGTH / 2)..LENGTH];
        let mut all = vec![tape_in(layout, 0, 0, &entries[stretches[0].clone()])];
        all.extend([tape_in(layout, 0, 1, &entries[stretches[1].clone()]), tape_in(layout, 1, 0, &entries[9..70])]);
        if seed % 7 == 0 {
            all[2].messages.remove(random.random_range(0..60));
        }
        let cut = entries[random.random_range(0..LENGTH)].egress_seq();
        let [earlier, later] = [true, false].map(|earlier| {
            let mut part = all.clone();
            let keeps = |message: &bytes::Bytes| (decode(message).unwrap().entry.egress_seq() < cut) == earlier;
            for tape in &mut part {
                let start = tape.messages.iter().position(keeps).unwrap_or(0);
                tape.messages.truncate(start + tape.messages.iter().filter(|message| keeps(message)).count());
                tape.purged = start;
            }
            Part::read(part.iter().map(Tape::reader))
        });
        if let Some(part) = earlier.join(later) {
            let whole = essence(audited(&all));
            joined[usize::from(whole.0.is_empty())] += 1;
            assert_eq!(essence(part.judge()), whole, "seed {seed}");
        }
    }
    assert!(joined[0] > 100 && joined[1] > 300, "{joined:?}");
}
