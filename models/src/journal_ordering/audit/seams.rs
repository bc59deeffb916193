//! Judges where one recording ends and the next begins: JO-15, JO-16, and JO-6 across recordings.

use super::cursor::{Span, TradeMark};
use super::digest::Digest;
use super::{Flaws, NodeSummary, Occurrence, Origin, Place, Unjudged};
use crate::journal_ordering::{JO_6, JO_12, JO_15, JO_16};
use crate::{Breach, NodeName};

/// The shape of JO-16 that retention gives if it purges a recording and keeps an older one.
pub const HOLE_BEFORE_PURGED_HEAD: &str = "a hole before a purged recording";

/// What is kept of one node's recordings once they are read.
pub(super) struct History {
    pub summary: NodeSummary,
    pub digest: Digest,
    pub spans: Vec<Span>,
    /// It has entries from before the range that is read.
    pub reaches_back: bool,
    /// Each recording with damage, and an `egressSeq` after which that begins.
    damage: Vec<(i64, i64)>,
    /// Each recording that ends in foreign messages, and how many.
    foreign_tails: Vec<(i64, u64)>,
}

impl History {
    pub fn new(node: NodeName) -> History {
        let unjudged = Unjudged::default();
        let summary = NodeSummary { node, entries: 0, range: None, behind: 0, trades: None, digest: 0, unjudged };
        History {
            summary,
            digest: Digest::default(),
            spans: vec![],
            reaches_back: false,
            damage: vec![],
            foreign_tails: vec![],
        }
    }

    pub fn add_recording(
        &mut self,
        origin: Origin,
        span: Option<Span>,
        more: Unjudged,
        damage_after: Option<(i64, i64)>,
    ) {
        self.spans.extend(span);
        let unjudged = &mut self.summary.unjudged;
        unjudged.foreign += more.foreign;
        unjudged.extended += more.extended;
        let firsts = unjudged.first_foreign.into_iter().chain(more.first_foreign);
        unjudged.first_foreign = firsts.min_by_key(|(place, _)| *place);
        self.foreign_tails.extend((more.foreign_tail > 0).then_some((origin.recording, more.foreign_tail)));
        self.damage.extend(
            damage_after.into_iter().flat_map(<[i64; 2]>::from).map(|egress_seq| (origin.recording, egress_seq)),
        );
    }

    pub fn is_undamaged(&self) -> bool {
        self.damage.is_empty()
    }

    fn judge_holes(&mut self, flaws: &mut Flaws) {
        self.spans.sort_by_key(|span| span.first.place);
        self.damage.sort_unstable();
        let Some(first) = self.spans.first() else { return };
        if self.reaches_back && first.merged.start > 0 && !self.damaged_between(None, first) {
            hole(first, None, format!("{} entries that another recording has", first.merged.start), flaws);
        }
        let (mut furthest, mut highest) = (first, first.trades.map(|(_, last)| last.id));
        // A seam that only the next trade can vouch for.
        let mut open_seam = None;
        for span in &self.spans[1..] {
            if self.damaged_between(Some(furthest), span) {
                (highest, open_seam) = (None, None);
            } else if span.merged.start < furthest.merged.end {
                flaws.checked(JO_15, 1);
                flaws.checked(JO_16, 1);
            } else if span.merged.start > furthest.merged.end {
                let missing = span.merged.start - furthest.merged.end;
                hole(span, Some(furthest), format!("{missing} entries that another recording has"), flaws);
                (highest, open_seam) = (None, None);
            } else {
                open_seam = open_seam.or(Some((span, furthest)));
            }
            if let Some((first, last)) = span.trades {
                if let Some((before, (after, earlier))) = highest.zip(open_seam.take()) {
                    flaws.checked(JO_16, 1);
                    if first.id.saturating_sub(before) > 1 {
                        hole(after, Some(earlier), format!("trades {} to {}", before + 1, first.id - 1), flaws);
                    }
                }
                highest = highest.max(Some(last.id));
            }
            if span.merged.end >= furthest.merged.end {
                furthest = span;
            }
        }
    }

    /// Whether what lies between the two may be in a damaged part of the node's recordings.
    fn damaged_between(&self, earlier: Option<&Span>, later: &Span) -> bool {
        let from = earlier.map_or((i64::MIN, i64::MIN), |span| (span.origin.recording, span.last.egress_seq));
        let next = self.damage.get(self.damage.partition_point(|damage| *damage < from));
        next.is_some_and(|damage| *damage < (later.origin.recording, later.first.egress_seq))
    }

    fn summarise(mut self, blind_seams: u64, merged: u64) -> NodeSummary {
        let first = self.spans.iter().min_by_key(|span| span.merged.start);
        let last = self.spans.iter().max_by_key(|span| span.merged.end);
        self.summary.range = first.zip(last).map(|(first, last)| (first.first, last.last));
        self.summary.behind = merged - last.map_or(0, |span| span.merged.end);
        let trades = self.spans.iter().filter_map(|span| span.trades).map(|(first, last)| (first.id, last.id));
        self.summary.trades = trades.reduce(|all, more| (all.0.min(more.0), all.1.max(more.1)));
        let from = last.map_or(i64::MIN, |span| span.origin.recording);
        let tails = self.foreign_tails.iter().filter(|(recording, _)| *recording >= from);
        self.summary.unjudged.foreign_tail = tails.map(|(_, messages)| messages).sum();
        (self.summary.unjudged.blind_seams, self.summary.digest) = (blind_seams, self.digest.sum);
        self.summary
    }
}

fn hole(span: &Span, earlier: Option<&Span>, missing: String, flaws: &mut Flaws) {
    let shape = if span.origin.purged { HOLE_BEFORE_PURGED_HEAD } else { "a hole between recordings" };
    flaws.broke(JO_16, shape, || {
        let expected = format!("recording {} goes on from where the earlier ones end", span.origin.recording);
        let breach = Breach::new(expected, format!("missing before it: {missing}"));
        let occurrence = Occurrence::new(span.first.place, Some(span.first.egress_seq), breach);
        Occurrence { against: earlier.map(|span| span.last.place), ..occurrence }
    });
}

/// Recordings that share no command must not share a `tradeId`.
fn judge_numbers<'a>(spans: impl Iterator<Item = &'a Span>, across_nodes: bool, flaws: &mut Flaws) {
    let mut ends: Vec<(TradeMark, bool, Place)> = vec![];
    for (span, (first, last)) in spans.filter_map(|span| Some((span, span.trades?))) {
        ends.extend([(first, false, span.origin.at(first.position)), (last, true, span.origin.at(last.position))]);
    }
    ends.sort_by_key(|(trade, is_last, _)| (trade.egress_seq, *is_last));
    let mut latest: Option<(TradeMark, Place)> = None;
    for (trade, is_last, place) in ends {
        if is_last {
            latest = Some((trade, place));
        } else if let Some((earlier, against)) = latest.filter(|(_, at)| (at.node != place.node) == across_nodes) {
            let (rule, shape) = match across_nodes {
                true => (JO_12, "nodes give one tradeId to different commands"),
                false => (JO_6, "tradeId starts again in another recording"),
            };
            if trade.id <= earlier.id {
                let breach = Breach::new(format!("a tradeId above {}", earlier.id), format!("trade {}", trade.id));
                flaws.broke(rule, shape, || Occurrence::new(place, Some(trade.egress_seq), breach).against(against));
            }
        }
    }
}

/// The places among the merged entries that no span reaches across.
fn cuts(histories: &[History]) -> Vec<u64> {
    let mut ranges: Vec<_> = histories.iter().flat_map(|node| &node.spans).map(|span| &span.merged).collect();
    ranges.sort_by_key(|range| range.start);
    let (mut cuts, mut reached) = (vec![], 0);
    for range in ranges {
        cuts.extend((range.start > 0 && range.start >= reached).then_some(range.start));
        reached = reached.max(range.end);
    }
    cuts
}

pub(super) fn judge(mut histories: Vec<History>, merged: u64, flaws: &mut Flaws) -> Vec<NodeSummary> {
    for history in &mut histories {
        history.judge_holes(flaws);
        judge_numbers(history.spans.iter(), false, flaws);
    }
    // Inside one node a number that starts again has been reported already.
    if !flaws.has_broken(JO_6) {
        judge_numbers(histories.iter().flat_map(|history| &history.spans), true, flaws);
    }
    let cuts = cuts(&histories);
    let summarise = |history: History| {
        let blind = history.spans.iter().skip(1).filter(|span| cuts.binary_search(&span.merged.start).is_ok()).count();
        history.summarise(blind as u64, merged)
    };
    histories.into_iter().map(summarise).collect()
}
