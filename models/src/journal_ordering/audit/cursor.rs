//! Reads one recording, and judges what needs no other: JO-1, JO-5 and JO-6.

use super::{Flaws, Mark, Next, Occurrence, Origin, Place, Recording, Unjudged};
use crate::journal_ordering::codec::{self, Decoded, HEADER_LENGTH, Layout, Undecoded, VERSION};
use crate::journal_ordering::{JO_1, JO_5, JO_6, JournalEntry, Status, Trade};
use crate::{Breach, BreachKind};

/// What the rules need of an entry.
#[derive(Clone, Copy, Debug)]
pub(super) struct Head {
    pub position: i64,
    pub egress_seq: i64,
    pub timestamp: i64,
    pub deed: Deed,
}

#[derive(Clone, Copy, Debug)]
pub(super) enum Deed {
    Trade {
        taker: i64,
        maker: i64,
    },
    /// Only layout B tells whether the engine knew the order.
    Terminal {
        order: i64,
        status: Status,
        known: Option<bool>,
    },
    /// The recording has stepped back, which is reported once.
    Repeat,
}

#[derive(Clone, Copy, Debug)]
pub(super) struct TradeMark {
    pub id: i64,
    pub position: i64,
    pub egress_seq: i64,
}

impl Head {
    #[inline(always)]
    pub fn of(Decoded { entry, layout, .. }: &Decoded, position: i64) -> Head {
        let deed = match entry {
            JournalEntry::Trade(trade) => Deed::Trade { taker: trade.taker_order_id, maker: trade.maker_order_id },
            JournalEntry::Terminal(terminal) => {
                let known = (*layout == Layout::B).then_some(terminal.oms_order_id != 0);
                Deed::Terminal { order: terminal.order_id, status: terminal.status, known }
            }
        };
        Head { position, egress_seq: entry.egress_seq(), timestamp: entry.timestamp(), deed }
    }

    /// JO-5.
    #[inline(always)]
    pub fn may_follow(&self, before: &Head) -> bool {
        // One comparison, since a branch on whether the group goes on could not be predicted.
        i128::from(self.egress_seq) - i128::from(before.egress_seq) >= i128::from(self.timestamp != before.timestamp)
    }
}

impl TradeMark {
    #[inline(always)]
    pub fn of(trade: &Trade, position: i64) -> TradeMark {
        TradeMark { id: trade.trade_id, position, egress_seq: trade.egress_seq }
    }

    /// JO-6.
    #[inline(always)]
    pub fn follows(&self, before: &TradeMark) -> bool {
        before.id.checked_add(1) == Some(self.id)
    }
}

/// A recording from its first entry to its last.
#[derive(Clone, Debug)]
pub(super) struct Span {
    pub origin: Origin,
    pub first: Mark,
    pub last: Mark,
    pub trades: Option<(TradeMark, TradeMark)>,
    /// Where it lies among the merged entries of all nodes.
    pub merged: std::ops::Range<u64>,
}

impl Span {
    pub fn extend(&mut self, rest: Span) {
        let both = self.trades.zip(rest.trades).map(|((first, _), (_, last))| (first, last));
        self.trades = both.or(self.trades).or(rest.trades);
        (self.last, self.merged.end) = (rest.last, rest.merged.end);
    }
}

pub(super) struct Cursor<R> {
    pub recording: R,
    pub origin: Origin,
    pub node: usize,
    /// Its place among all recordings.
    pub ordinal: usize,
    pub head: Head,
    /// Whether its node's orders follow this recording, of those that overlap.
    pub guides: bool,
    pub merged_from: u64,
    pub unjudged: Unjudged,
    /// The `egressSeq` after which its first and its last damage begin.
    pub damage_after: Option<(i64, i64)>,
    /// What has been read, up to the last damage or the end.
    pub span: Option<Span>,
    first: Head,
    first_trade: Option<TradeMark>,
    pub last_trade: TradeMark,
    foreign_at_last_entry: u64,
    foreign_at_last_trade: u64,
    /// After a step back, the `egressSeq` that had been reached.
    repeats_until: Option<i64>,
    entries: u64,
    trades: u64,
    stretches: u64,
}

impl<R: Recording> Cursor<R> {
    pub fn new(recording: R, node: usize, ordinal: usize) -> Cursor<R> {
        let head = Head { position: 0, egress_seq: i64::MIN, timestamp: 0, deed: Deed::Repeat };
        Cursor {
            origin: recording.origin(),
            recording,
            node,
            ordinal,
            head,
            guides: false,
            merged_from: 0,
            unjudged: Unjudged::default(),
            damage_after: None,
            span: None,
            first: head,
            first_trade: None,
            last_trade: TradeMark { id: 0, position: 0, egress_seq: 0 },
            foreign_at_last_entry: 0,
            foreign_at_last_trade: 0,
            repeats_until: None,
            entries: 0,
            trades: 0,
            stretches: 0,
        }
    }

    /// Goes to the first entry of the next stretch without damage. False at the end of the recording.
    pub fn begin_stretch(&mut self, flaws: &mut Flaws) -> bool {
        (self.first_trade, self.repeats_until) = (None, None);
        loop {
            match self.read(true, flaws) {
                Next::Message => break,
                Next::Damage => {}
                Next::End => return false,
            }
        }
        self.first = self.head;
        self.stretches += 1;
        true
    }

    /// Goes to the stretch's next entry. If it has none, `head` stays on its last.
    pub fn advance(&mut self, flaws: &mut Flaws) -> Next {
        self.read(false, flaws)
    }

    fn read(&mut self, first: bool, flaws: &mut Flaws) -> Next {
        loop {
            match self.recording.advance() {
                Next::Message => {}
                Next::Damage => return self.damaged(),
                Next::End => return Next::End,
            }
            match codec::decode(self.recording.message()) {
                Ok(decoded) => {
                    self.accept(&decoded, first, flaws);
                    return Next::Message;
                }
                Err(why) if self.pass_over(why, flaws) => {}
                Err(_) => return self.damaged(),
            }
        }
    }

    fn accept(&mut self, decoded: &Decoded, first: bool, flaws: &mut Flaws) {
        let mut head = Head::of(decoded, self.recording.position());
        if !first && !head.may_follow(&self.head) {
            self.out_of_order(head.egress_seq, head.timestamp, flaws);
        }
        if let JournalEntry::Trade(trade) = &decoded.entry {
            let trade = TradeMark::of(trade, head.position);
            if self.first_trade.is_none() || !trade.follows(&self.last_trade) {
                self.first_or_misnumbered(trade, flaws);
            }
            (self.last_trade, self.foreign_at_last_trade) = (trade, self.unjudged.foreign);
            self.trades += 1;
        }
        if !decoded.is_regular(self.recording.message().len()) {
            self.irregular(decoded, flaws);
        }
        self.repeats_until = self.repeats_until.filter(|until| head.egress_seq <= *until);
        if self.repeats_until.is_some() {
            head.deed = Deed::Repeat;
        }
        (self.head, self.foreign_at_last_entry) = (head, self.unjudged.foreign);
        self.entries += 1;
    }

    /// The last `tradeId`, unless the next entries need more care than a sprint takes.
    pub fn steady_at(&self) -> Option<i64> {
        (self.first_trade.is_some() && self.repeats_until.is_none()).then_some(self.last_trade.id)
    }

    /// After a sprint.
    pub fn have_taken(&mut self, entries: u64, head: Head, last_trade: TradeMark) {
        let trades = last_trade.id.abs_diff(self.last_trade.id);
        if trades > 0 {
            self.foreign_at_last_trade = self.unjudged.foreign;
        }
        (self.head, self.last_trade) = (head, last_trade);
        (self.entries, self.trades) = (self.entries + entries, self.trades + trades);
    }

    fn place(&self) -> Place {
        self.origin.at(self.recording.position())
    }

    #[cold]
    fn damaged(&mut self) -> Next {
        let egress_seq = self.head.egress_seq;
        self.damage_after.get_or_insert((egress_seq, egress_seq)).1 = egress_seq;
        Next::Damage
    }

    /// Whether the message is merely foreign.
    #[cold]
    fn pass_over(&mut self, why: Undecoded, flaws: &mut Flaws) -> bool {
        let place = self.place();
        let shape = match why {
            Undecoded::Foreign(header) => {
                self.unjudged.foreign += 1;
                self.unjudged.first_foreign.get_or_insert((place, header));
                return true;
            }
            Undecoded::Cut { .. } => "a message shorter than its block",
            Undecoded::ShortBlock(_) => "a block shorter than layout A",
            Undecoded::Enum { .. } => "an enum value outside the schema",
        };
        flaws.broke(JO_1, shape, || Occurrence::new(place, None, malformed(why.to_string())));
        false
    }

    #[cold]
    fn irregular(&mut self, Decoded { entry, header, .. }: &Decoded, flaws: &mut Flaws) {
        let message = self.recording.message();
        let shape = if header.version > VERSION {
            // A later version may add fields, and data after the block.
            self.unjudged.extended += 1;
            return;
        } else if header.version < VERSION {
            "a version below 1"
        } else if message.len() > HEADER_LENGTH + usize::from(header.block_length) {
            "bytes after the block"
        } else {
            "a block of neither layout"
        };
        flaws.broke(JO_1, shape, || {
            let (length, block, version) = (message.len(), header.block_length, header.version);
            let observed = format!("a message of {length} bytes, with blockLength {block} and version {version}");
            Occurrence::new(self.place(), Some(entry.egress_seq()), malformed(observed))
        });
    }

    #[cold]
    fn out_of_order(&mut self, egress_seq: i64, timestamp: i64, flaws: &mut Flaws) {
        let before = self.head;
        let falls = egress_seq < before.egress_seq;
        flaws.broke(JO_5, if falls { "egressSeq falls" } else { "two timestamps in one group" }, || {
            let breach = if falls {
                Breach::new(format!("egressSeq {} or more", before.egress_seq), format!("egressSeq {egress_seq}"))
            } else {
                Breach::new(format!("the group's timestamp, {}", before.timestamp), format!("timestamp {timestamp}"))
            };
            Occurrence::new(self.place(), Some(egress_seq), breach).against(self.origin.at(before.position))
        });
    }

    #[cold]
    fn first_or_misnumbered(&mut self, trade: TradeMark, flaws: &mut Flaws) {
        let (place, before) = (self.place(), self.last_trade);
        let at = |expected: String| {
            Occurrence::new(place, Some(trade.egress_seq), Breach::new(expected, format!("trade {}", trade.id)))
        };
        if self.first_trade.is_none() {
            self.first_trade = Some(trade);
            if trade.id < 1 {
                flaws.broke(JO_6, "a tradeId below 1", || at("a tradeId of 1 or more".into()));
            }
            return;
        }
        let shape = if trade.id <= before.id {
            "tradeId repeats or falls"
        } else if self.unjudged.foreign > self.foreign_at_last_trade {
            "a gap in tradeId, across foreign messages"
        } else {
            "a gap in tradeId"
        };
        if trade.id <= before.id && trade.egress_seq <= before.egress_seq {
            self.repeats_until = self.repeats_until.max(Some(self.head.egress_seq));
        }
        let expected = || format!("trade {}", i128::from(before.id) + 1);
        flaws.broke(JO_6, shape, || at(expected()).against(self.origin.at(before.position)));
    }

    /// Adds the stretch that has just ended to `span`.
    pub fn end_stretch(&mut self, merged_to: u64) {
        let mark = |Head { position, egress_seq, timestamp, .. }| Mark {
            place: self.origin.at(position),
            egress_seq,
            timestamp,
        };
        let stretch = Span {
            origin: self.origin,
            first: mark(self.first),
            last: mark(self.head),
            trades: self.first_trade.map(|first| (first, self.last_trade)),
            merged: self.merged_from..merged_to,
        };
        match &mut self.span {
            Some(span) => span.extend(stretch),
            none => *none = Some(stretch),
        }
    }

    /// At the end of the recording.
    pub fn close(&mut self, flaws: &mut Flaws) {
        self.unjudged.foreign_tail = self.unjudged.foreign - self.foreign_at_last_entry;
        flaws.checked(JO_1, self.entries - self.unjudged.extended);
        flaws.checked(JO_5, self.entries - self.stretches);
        flaws.checked(JO_6, self.trades.saturating_sub(self.stretches));
    }
}

fn malformed(observed: String) -> Breach {
    Breach::new("one entry in layout A or B", observed).kind(BreachKind::Malformed)
}
