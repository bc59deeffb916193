//! Compares what several recordings hold of one group: JO-12. A recording may begin or end anywhere in it.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet, VecDeque};
use std::ops::Range;

use super::cursor::Head;
use super::{Flaws, Next, Occurrence, Origin, Place};
use crate::Breach;
use crate::journal_ordering::codec::{self, Decoded, Layout};
use crate::journal_ordering::{Identity, JO_6, JO_12, JournalEntry, Trade};

pub(super) struct Record {
    pub head: Head,
    /// It is known to decode.
    pub message: Box<[u8]>,
}

pub(super) struct Piece {
    pub origin: Origin,
    pub node: usize,
    pub records: Vec<Record>,
    /// Its recording begins or resumes here, so the group may have earlier entries.
    pub opens: bool,
    pub then: Next,
    /// Of the entry after it, unless it closes.
    pub next_position: i64,
    /// Where it lies in the group.
    pub offset: usize,
}

impl Record {
    fn identity(&self) -> Option<Identity> {
        codec::decode(&self.message).ok().map(|decoded| decoded.entry.identity())
    }

    fn name(&self) -> String {
        self.identity().map(|identity| identity.to_string()).unwrap_or_default()
    }
}

impl Piece {
    /// Its recording ends or breaks off here, so the group may have later entries.
    pub fn closes(&self) -> bool {
        self.then != Next::Message
    }

    pub fn end(&self) -> usize {
        self.offset + self.records.len()
    }

    fn messages(&self) -> Vec<&[u8]> {
        self.records.iter().map(|record| &*record.message).collect()
    }

    fn place(&self, index: usize) -> Place {
        self.origin.at(self.records.get(index).map_or(self.next_position, |record| record.head.position))
    }
}

/// The group as far as the pieces so far tell it.
#[derive(Default)]
struct Group<'a> {
    entries: Vec<(&'a Record, Place)>,
    index: BTreeMap<Option<Identity>, usize>,
    /// Where a recording went on to the next group.
    ended: Option<Place>,
}

/// Sets each piece's offset, reports those that do not fit, and returns the length of the group.
pub(super) fn align(pieces: &mut [Piece], egress_seq: i64, flaws: &mut Flaws) -> usize {
    let (mut group, mut offsets) = (Group::default(), vec![0; pieces.len()]);
    let mut queue = by_trust(pieces);
    while !queue.is_empty() {
        let offset_of = |piece: &Piece| match piece.records.first().filter(|_| piece.opens) {
            Some(first) => group.index.get(&first.identity()).copied(),
            None => Some(0),
        };
        let fitting = queue.iter().enumerate().find_map(|(turn, &index)| Some((turn, offset_of(&pieces[index])?)));
        let (turn, offset) = fitting.unwrap_or_else(|| (0, group.stranger_offset(&pieces[queue[0]])));
        let Some(index) = queue.remove(turn) else { break };
        offsets[index] = offset;
        group.lay(&pieces[index], offset, egress_seq, flaws);
    }
    let length = group.entries.len();
    pieces.iter_mut().zip(offsets).for_each(|(piece, offset)| piece.offset = offset);
    length
}

/// First the pieces that have the group's start, and of those what most nodes say.
fn by_trust(pieces: &[Piece]) -> VecDeque<usize> {
    let mut voters: BTreeMap<Vec<&[u8]>, BTreeSet<usize>> = BTreeMap::new();
    for piece in pieces {
        voters.entry(piece.messages()).or_default().insert(piece.node);
    }
    let opening = pieces.iter().filter(|piece| piece.opens);
    let inner: BTreeSet<_> = opening.flat_map(|piece| piece.records.iter().skip(1).map(Record::identity)).collect();
    let mut order: Vec<usize> = (0..pieces.len()).collect();
    order.sort_by_cached_key(|&index| {
        let piece = &pieces[index];
        let starts_late = piece.opens && piece.records.first().is_some_and(|first| inner.contains(&first.identity()));
        // Of two pieces that do not meet, the one that stops inside the group is the earlier.
        let may_come_last = piece.opens && !piece.closes();
        let votes = if piece.opens && piece.closes() { 0 } else { voters[&piece.messages()].len() };
        let length = if piece.opens { 0 } else { piece.records.len() };
        (piece.opens, starts_late, may_come_last, Reverse((votes, length)))
    });
    order.into()
}

impl<'a> Group<'a> {
    /// For a piece whose first entry no other has.
    fn stranger_offset(&self, piece: &Piece) -> usize {
        if self.ended.is_some() { self.entries.len().saturating_sub(piece.records.len()) } else { self.entries.len() }
    }

    fn lay(&mut self, piece: &'a Piece, offset: usize, egress_seq: i64, flaws: &mut Flaws) {
        flaws.checked(JO_12, self.entries.len().saturating_sub(offset).min(piece.records.len()) as u64);
        let mut own: Option<BTreeSet<_>> = None;
        for index in 0..piece.records.len() + usize::from(!piece.closes()) {
            let (record, place) = (piece.records.get(index), piece.place(index));
            let at = |against, expected: String, observed: String| {
                Occurrence::new(place, Some(egress_seq), Breach::new(expected, observed)).against(against)
            };
            match (record, self.entries.get(offset + index), self.ended) {
                (Some(record), Some((theirs, _)), _) if record.message == theirs.message => {}
                (Some(record), None, None) => {
                    self.index.entry(record.identity()).or_insert(self.entries.len());
                    self.entries.push((record, place));
                }
                (None, None, _) => self.ended = self.ended.or(Some(place)),
                (Some(record), None, Some(against)) => {
                    let expected = || format!("no more entries at egressSeq {egress_seq}, as in {against}");
                    return flaws.broke(JO_12, EXTRA, || at(against, expected(), record.name()));
                }
                (record, Some(&(theirs, against)), _) => {
                    let own = own.get_or_insert_with(|| piece.records.iter().map(Record::identity).collect());
                    let lacks = !own.contains(&theirs.identity());
                    let expected = |what: String| format!("{what}, as in {against}");
                    let extra = record.is_some_and(|record| !self.index.contains_key(&record.identity()));
                    let change = record.and_then(|record| Change::between(theirs, record, lacks && extra));
                    if let Some(change) = change {
                        let occurrence = || at(against, expected(change.fields(0)), change.fields(1));
                        if change.renumbers() {
                            flaws.broke(JO_6, "one trade under two numbers", occurrence);
                        }
                        flaws.broke(JO_12, change.shape(place.node == against.node), occurrence);
                        continue;
                    }
                    let shape = match (lacks, extra) {
                        (true, true) => "another entry in the same place",
                        (true, false) => "a recording lacks an entry",
                        (false, true) => EXTRA,
                        (false, false) => "entries in another order",
                    };
                    let observed = || record.map_or("an entry of a later command".into(), Record::name);
                    return flaws.broke(JO_12, shape, || at(against, expected(theirs.name()), observed()));
                }
            }
        }
    }
}

const EXTRA: &str = "an entry that another recording lacks";

/// Two records of one entry that are not the same bytes.
struct Change([Decoded; 2]);

impl Change {
    /// With `strangers`, neither recording has the other's entry, so a trade may also have changed its number.
    fn between(theirs: &Record, ours: &Record, strangers: bool) -> Option<Change> {
        let change = Change([codec::decode(&theirs.message).ok()?, codec::decode(&ours.message).ok()?]);
        (theirs.identity() == ours.identity() || strangers && change.renumbers()).then_some(change)
    }

    fn renumbers(&self) -> bool {
        let [JournalEntry::Trade(theirs), JournalEntry::Trade(ours)] = self.0.map(|decoded| decoded.entry) else {
            return false;
        };
        theirs.trade_id != ours.trade_id && Trade { trade_id: ours.trade_id, ..theirs } == ours
    }

    fn shape(&self, same_node: bool) -> &'static str {
        let [theirs, ours] = self.0.map(|decoded| codec::encode(&decoded.entry, Layout::A));
        if self.0[0].layout != self.0[1].layout && theirs == ours {
            "one entry in both layouts"
        } else if same_node {
            "a replay changes an entry"
        } else {
            "nodes differ in an entry"
        }
    }

    /// The entry on one side, with the fields in which it differs from the other.
    fn fields(&self, side: usize) -> String {
        let [own, other] = [side, 1 - side].map(|side| serde_json::json!(self.0[side].entry));
        let fields = own.as_object().into_iter().flatten().filter(|(name, value)| other[name] != **value);
        let mut fields: Vec<_> = fields.map(|(name, value)| format!("{name} {value}")).collect();
        let Decoded { entry, header, .. } = self.0[side];
        if header != self.0[1 - side].header {
            fields.push(format!("blockLength {}, version {}", header.block_length, header.version));
        } else if fields.is_empty() {
            fields.push(["certain", "other"][side].to_owned() + " bytes after the known fields");
        }
        format!("{} with {}", entry.identity(), fields.join(", "))
    }
}

/// The part of the group that all nodes have. It has no end if they all go on.
pub(super) fn shared(pieces: &[Piece], nodes: usize) -> Range<usize> {
    let mut reach = vec![(usize::MAX, 0); nodes];
    for piece in pieces {
        let (start, end) = &mut reach[piece.node];
        *start = piece.offset.min(*start);
        *end = if piece.closes() { piece.end().max(*end) } else { usize::MAX };
    }
    reach.into_iter().fold(0..usize::MAX, |all, (start, end)| all.start.max(start)..all.end.min(end))
}
