//! Walks all recordings in step. While those that overlap say the same, one comparison of bytes is all it takes.

use std::collections::BTreeMap;

use super::cursor::Cursor;
use super::digest::Digest;
use super::group::{self, Piece, Record};
use super::orders::Orders;
use super::part::{Node, Part};
use super::seams::History;
use super::sprint::Course;
use super::{Flaws, Next, Recording, Shared};
use crate::NodeName;
use crate::journal_ordering::JO_12;

/// A sprint may be this much longer than twice the one before, so little is compared in vain where sprints are short.
const SHORTEST_STRIDE: usize = 64;

pub(super) struct Merge<R> {
    /// Each is on the journal's next entry, if all is well.
    active: Vec<Cursor<R>>,
    /// By the `egressSeq` at which they join.
    waiting: BTreeMap<(i64, usize), Cursor<R>>,
    nodes: Vec<Node>,
    /// How many entries the nodes have had between them.
    merged: u64,
    shared: Shared,
    flaws: Flaws,
}

impl<R: Recording> Merge<R> {
    pub fn new(recordings: impl IntoIterator<Item = R>) -> Merge<R> {
        let (waiting, shared, flaws) = Default::default();
        let mut merge = Merge { active: vec![], waiting, nodes: vec![], merged: 0, shared, flaws };
        for (ordinal, recording) in recordings.into_iter().enumerate() {
            let origin = recording.origin();
            let node = merge.node_named(origin.node);
            merge.nodes[node].history.reaches_back |= origin.reaches_back;
            merge.enqueue(Cursor::new(recording, node, ordinal));
        }
        merge
    }

    fn node_named(&mut self, name: NodeName) -> usize {
        self.nodes.iter().position(|node| node.history.summary.node == name).unwrap_or_else(|| {
            self.nodes.push(Node { orders: Orders::new(), history: History::new(name) });
            self.nodes.len() - 1
        })
    }

    pub fn finish(mut self) -> Part {
        while !self.active.is_empty() || !self.waiting.is_empty() {
            if !self.go_in_step() {
                self.settle_group();
            }
        }
        Part { nodes: self.nodes, merged: self.merged, shared: self.shared, flaws: self.flaws }
    }

    fn enqueue(&mut self, mut cursor: Cursor<R>) {
        if cursor.begin_stretch(&mut self.flaws) {
            self.waiting.insert((cursor.head.egress_seq, cursor.ordinal), cursor);
        } else {
            self.close(cursor);
        }
    }

    fn close(&mut self, mut cursor: Cursor<R>) {
        cursor.close(&mut self.flaws);
        self.nodes[cursor.node].history.add_recording(cursor.origin, cursor.span, cursor.unjudged, cursor.damage_after);
    }

    fn end_stretch(&mut self, mut cursor: Cursor<R>, how: Next, merged_to: u64) {
        cursor.end_stretch(merged_to);
        cursor.guides = false;
        if how == Next::End { self.close(cursor) } else { self.enqueue(cursor) }
    }

    /// Gives each node that has an active recording a guide, and returns how many do.
    fn appoint_guides(&mut self) -> usize {
        let mut guided = vec![false; self.nodes.len()];
        self.active.iter().filter(|cursor| cursor.guides).for_each(|cursor| guided[cursor.node] = true);
        for cursor in &mut self.active {
            cursor.guides |= !std::mem::replace(&mut guided[cursor.node], true);
        }
        guided.into_iter().filter(|guided| *guided).count()
    }

    /// Takes entries until a recording ends or breaks off, which gives true, or until recordings differ or another is due to join.
    fn go_in_step(&mut self) -> bool {
        let all_nodes = self.appoint_guides() == self.nodes.len();
        let due = self.waiting.first_key_value().map(|((egress_seq, _), _)| *egress_seq);
        let Merge { active, nodes, flaws, .. } = self;
        let Some(lead) = active.first() else { return false };
        let (first_egress_seq, mut last_egress_seq) = (lead.head.egress_seq, 0);
        let (mut taken, mut digest, mut stride, mut ended) = (0, Digest::default(), 0, vec![]);
        while ended.is_empty() && due.is_none_or(|due| active[0].head.egress_seq < due) {
            let message = active[0].recording.message();
            if active[1..].iter().any(|other| other.recording.message() != message) {
                break;
            }
            if all_nodes {
                digest.push(message);
            }
            taken += 1;
            let mut most = alike_ahead(active, 2 * stride + SHORTEST_STRIDE);
            for (index, cursor) in active.iter_mut().enumerate() {
                let mut orders = Some(&mut nodes[cursor.node].orders).filter(|_| cursor.guides);
                orders.iter_mut().for_each(|orders| orders.follow(cursor.head, &cursor.origin, flaws));
                let last = due.map_or(i64::MAX, |due| due - 1);
                let course = Course { most, last_egress_seq: last, orders, digests: all_nodes && index == 0 };
                // The others have the same bytes and the same last trade, so they get as far as the first.
                let (sprinted, more) = cursor.sprint(course, flaws);
                digest.append(more);
                (most, last_egress_seq) = (sprinted, cursor.head.egress_seq);
                ended.extend(Some((index, cursor.advance(flaws))).filter(|(_, how)| *how != Next::Message));
            }
            (taken, stride) = (taken + most as u64, most);
        }
        flaws.checked(JO_12, taken * (active.len() - 1) as u64);
        for guide in active.iter().filter(|cursor| cursor.guides) {
            let history = &mut nodes[guide.node].history;
            history.summary.entries += taken;
            history.digest.append(digest);
        }
        self.merged += taken;
        self.shared.extend(Shared { entries: if all_nodes { taken } else { 0 }, first_egress_seq, last_egress_seq });
        for &(index, how) in ended.iter().rev() {
            let cursor = self.active.remove(index);
            self.end_stretch(cursor, how, self.merged);
        }
        !ended.is_empty()
    }

    /// Reads what each recording has left of the next group, and lays the pieces over each other.
    fn settle_group(&mut self) {
        let due = self.waiting.first_key_value().map(|((egress_seq, _), _)| *egress_seq);
        let Some(egress_seq) = self.active.iter().map(|cursor| cursor.head.egress_seq).chain(due).min() else { return };
        let joined = self.active.len();
        while let Some(entry) = self.waiting.first_entry().filter(|entry| entry.key().0 == egress_seq) {
            self.active.push(entry.remove());
        }
        if let ([only], 0) = (&mut self.active[..], joined) {
            only.merged_from = self.merged;
            return;
        }
        let read = |(index, cursor)| read_piece(cursor, egress_seq, index >= joined, &mut self.flaws);
        let mut pieces: Vec<Piece> = self.active.iter_mut().enumerate().map(read).collect();
        let length = group::align(&mut pieces, egress_seq, &mut self.flaws);
        self.follow_pieces(&pieces, length, egress_seq);
        let start = self.merged;
        self.merged += length as u64;
        for (mut cursor, piece) in std::mem::take(&mut self.active).into_iter().zip(pieces) {
            if piece.opens {
                cursor.merged_from = start + piece.offset as u64;
            }
            match piece.then {
                Next::Message => self.active.push(cursor),
                how => self.end_stretch(cursor, how, start + piece.end().min(length) as u64),
            }
        }
    }

    /// Gives each node its own entries of the group, each once.
    fn follow_pieces(&mut self, pieces: &[Piece], length: usize, egress_seq: i64) {
        let shared = group::shared(pieces, self.nodes.len());
        let mut order: Vec<usize> = (0..pieces.len()).collect();
        order.sort_by_key(|&index| (!self.active[index].guides, pieces[index].offset));
        // For each node, how far it has got, and whether a piece that goes on has become its guide.
        let mut progress = vec![(0, false); self.nodes.len()];
        for (index, piece) in order.into_iter().map(|index| (index, &pieces[index])) {
            let ((reached, guided), Node { orders, history }) =
                (&mut progress[piece.node], &mut self.nodes[piece.node]);
            if *guided {
                continue;
            }
            for (at, record) in (piece.offset..).zip(&piece.records).filter(|(at, _)| at >= reached) {
                orders.follow(record.head, &piece.origin, &mut self.flaws);
                history.summary.entries += 1;
                if shared.contains(&at) {
                    history.digest.push(&record.message);
                }
            }
            (*reached, *guided) = (piece.end().max(*reached), !piece.closes());
            self.active[index].guides = *guided;
        }
        let entries = shared.end.min(length).saturating_sub(shared.start) as u64;
        self.shared.extend(Shared { entries, first_egress_seq: egress_seq, last_egress_seq: egress_seq });
    }
}

/// How many of the next entries, up to `most`, the cursors can sprint through together.
fn alike_ahead<R: Recording>(cursors: &[Cursor<R>], most: usize) -> usize {
    let lead = &cursors[0];
    if lead.steady_at().is_none() || cursors.iter().any(|cursor| cursor.steady_at() != lead.steady_at()) {
        return 0;
    }
    cursors[1..].iter().fold(most, |most, other| {
        let pairs = lead.recording.upcoming().zip(other.recording.upcoming()).take(most);
        pairs.take_while(|((_, ours), (_, theirs))| ours == theirs).count()
    })
}

fn read_piece<R: Recording>(cursor: &mut Cursor<R>, egress_seq: i64, opens: bool, flaws: &mut Flaws) -> Piece {
    let (mut records, mut then) = (vec![], Next::Message);
    while then == Next::Message && cursor.head.egress_seq == egress_seq {
        records.push(Record { head: cursor.head, message: cursor.recording.message().into() });
        then = cursor.advance(flaws);
    }
    let Cursor { origin, node, head, .. } = *cursor;
    Piece { origin, node, records, opens, then, next_position: head.position, offset: 0 }
}
