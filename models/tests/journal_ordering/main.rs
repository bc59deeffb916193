//! The journal suite's checkers on written histories and recordings.

mod cuts;
mod digests;
mod reader;
mod recordings;
mod seams;
mod writer;

use bytes::Bytes;
use lockstride_models::journal_ordering::audit::{
    Audit, Flaw, Flaws, Next, Occurrence, Origin, Part, Place, Recording, Tape, TapeReader, audit,
};
use lockstride_models::journal_ordering::codec::{Layout, encode};
use lockstride_models::journal_ordering::history::{Findings, NODES, Note, Recorded, WriterChecker};
use lockstride_models::journal_ordering::{self, *};
use lockstride_models::{Breach, Entry, Event, Ledger, Model, Time, stable_hash};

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

/// Trade `number`, made by another command or with another maker.
fn fill(number: i64, egress_seq: i64, maker_order_id: i64) -> JournalEntry {
    let JournalEntry::Trade(lawful) = trade(number) else { unreachable!() };
    JournalEntry::Trade(Trade { egress_seq, maker_order_id, ..lawful })
}

fn message(entry: JournalEntry) -> Bytes {
    encode(&entry, Layout::B).into()
}

/// The entry's message with another value in one byte of its header.
fn reheaded(entry: JournalEntry, at: usize, value: u8) -> Bytes {
    let mut message = encode(&entry, Layout::B);
    message[at] = value;
    message.into()
}

/// A message of schema 9, which looks like the terminal of order 77.
fn foreign() -> Bytes {
    reheaded(end(10, 77, Status::Filled), 4, 9)
}

fn recording(node: usize, id: i64, messages: impl IntoIterator<Item = Bytes>) -> Tape {
    Tape { messages: messages.into_iter().collect(), ..Tape::new(NODES[node], id) }
}

fn tape(entries: &[JournalEntry]) -> Tape {
    recording(0, 0, entries.iter().copied().map(message))
}

/// Among the numbers of `trades`, a part that cannot be read.
const DAMAGE: i64 = 0;

fn trades(node: usize, id: i64, numbers: &[i64]) -> Tape {
    recording(
        node,
        id,
        numbers.iter().map(|&number| if number == DAMAGE { Bytes::new() } else { message(trade(number)) }),
    )
}

/// Reads a tape as an archive is read: an empty message is damage, which has been reported elsewhere.
struct Worn<'a> {
    reader: TapeReader<'a>,
    reaches_back: bool,
}

fn worn(tape: &Tape) -> Worn<'_> {
    Worn { reader: tape.reader(), reaches_back: false }
}

impl Recording for Worn<'_> {
    fn origin(&self) -> Origin {
        Origin { reaches_back: self.reaches_back, ..self.reader.origin() }
    }

    fn advance(&mut self) -> Next {
        match self.reader.advance() {
            Next::Message if self.message().is_empty() => Next::Damage,
            next => next,
        }
    }

    fn message(&self) -> &[u8] {
        self.reader.message()
    }

    fn position(&self) -> i64 {
        self.reader.position()
    }

    fn upcoming(&self) -> impl Iterator<Item = (i64, &[u8])> {
        self.reader.upcoming().take_while(|(_, message)| !message.is_empty())
    }

    fn skip(&mut self, messages: usize, position: i64) {
        self.reader.skip(messages, position);
    }
}

fn audit_all(tapes: &[Tape]) -> Audit {
    audit(tapes.iter().map(worn))
}

fn shapes(audit: &Audit) -> Vec<(&'static str, &'static str)> {
    audit.flaws.found.iter().map(|flaw| (flaw.rule.id, flaw.shape)).collect()
}

fn judged(mut checker: impl Model<(), Note>, events: impl IntoIterator<Item = Event<(), Note>>) -> Ledger {
    let mut ledger = Ledger::default();
    for (id, event) in (0..).zip(events) {
        ledger.judge(&mut checker, &Entry { id, at: Time::ZERO, event }, 0);
    }
    ledger
}

fn broken(ledger: &Ledger) -> Vec<(&str, &str)> {
    ledger.violations.iter().map(|seen| (seen.rule.id, &*seen.shape)).collect()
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
    let start = [Event::Note(Note::OwnEngine), Event::Up(NODES[0])];
    let ledger = judged(WriterChecker::default(), start.into_iter().chain(notes));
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
        // Its own dense orders give the later part a page there too.
        let takers = (1..40).map(move |above| end(70_010, (maker_order_id | 1) - 2 * above, Status::Filled));
        Vec::from_iter([fill(7001, 70_010, maker_order_id)].into_iter().chain(takers))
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
