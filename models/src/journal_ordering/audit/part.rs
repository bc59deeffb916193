//! A journal that is cut at an `egressSeq`, so that its two parts can be read at the same time.

use super::orders::Orders;
use super::seams::{self, History};
use super::{Audit, Flaws, Recording, Shared, Unjudged, merge};
use crate::journal_ordering::{JO_5, JO_6, JO_8, JO_9};

/// What is kept of recordings, or of a range of them, once they are read.
pub struct Part {
    pub(super) nodes: Vec<Node>,
    /// How many entries the nodes have between them.
    pub(super) merged: u64,
    pub(super) shared: Shared,
    pub(super) flaws: Flaws,
}

pub(super) struct Node {
    pub orders: Orders,
    pub history: History,
}

impl Part {
    /// Each node's recordings must come in the order of their ids.
    pub fn read<R: Recording>(recordings: impl IntoIterator<Item = R>) -> Part {
        merge::Merge::new(recordings).finish()
    }

    /// Appends what the same recordings hold from the cut onwards. Gives nothing if a fault may reach across the cut:
    /// the journal must then be read in one piece.
    pub fn join(mut self, later: Part) -> Option<Part> {
        if !self.is_plain() || !later.is_plain() {
            return None;
        }
        for (node, more) in self.nodes.iter_mut().zip(later.nodes) {
            node.orders.join(more.orders)?;
            node.join_history(more.history, self.merged, &mut self.flaws)?;
        }
        self.merged += later.merged;
        self.shared.extend(later.shared);
        self.flaws.absorb(later.flaws);
        Some(self)
    }

    /// Whether each recording holds ordinary entries alone. What is found about an order stands by itself.
    fn is_plain(&self) -> bool {
        let plain =
            |Node { history, .. }: &Node| history.is_undamaged() && history.summary.unjudged == Unjudged::default();
        self.nodes.iter().all(plain) && self.flaws.found.iter().all(|flaw| [JO_8, JO_9].contains(&flaw.rule))
    }

    pub fn judge(self) -> Audit {
        let Part { nodes, merged, shared, mut flaws } = self;
        let close = |Node { orders, mut history }| {
            orders.close(&mut flaws);
            history.summary.unjudged.early_terminals = orders.early_terminals;
            history
        };
        let histories = nodes.into_iter().map(close).collect();
        Audit { nodes: seams::judge(histories, merged, &mut flaws), flaws, shared }
    }
}

impl Node {
    /// `cut` is how many merged entries come before `later`.
    fn join_history(&mut self, later: History, cut: u64, flaws: &mut Flaws) -> Option<()> {
        let history = &mut self.history;
        history.summary.entries += later.summary.entries;
        history.digest.append(later.digest);
        history.spans.sort_by_key(|span| span.origin.recording);
        let earlier = history.spans.len();
        for mut rest in later.spans {
            rest.merged = rest.merged.start + cut..rest.merged.end + cut;
            let found =
                history.spans[..earlier].binary_search_by_key(&rest.origin.recording, |span| span.origin.recording);
            let Ok(index) = found else {
                history.spans.push(rest);
                continue;
            };
            let span = &mut history.spans[index];
            let trades = span.trades.zip(rest.trades);
            if span.merged.end != rest.merged.start || trades.is_some_and(|((_, last), (next, _))| !next.follows(&last))
            {
                return None;
            }
            flaws.checked(JO_5, 1);
            flaws.checked(JO_6, trades.is_some().into());
            span.extend(rest);
        }
        Some(())
    }
}
