//! Reads one recording, and judges what needs no other: JO-1, JO-5 and JO-6.

use super::{Flaws, Mark, Next, Occurrence, Origin, Place, Recording, Unjudged};
use crate::journal_ordering::codec::{self, Decoded, HEADER_LENGTH, Layout, Undecoded, VERSION};
use crate::journal_ordering::{JO_1, JO_5, JO_6, JournalEntry, Status};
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

/// A stretch of a recording with no damage in it.
#[derive(Clone, Debug)]
pub(super) struct Span {
    pub origin: Origin,
    pub first: Mark,
    pub last: Mark,
    pub trades: Option<(TradeMark, TradeMark)>,
    /// Where it lies among the merged entries of all nodes.
    pub merged: std::ops::Range<u64>,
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
    /// The `egressSeq` after which damage begins, for each place.
    pub damage_after: Vec<i64>,
    first: Head,
    first_trade: Option<TradeMark>,
    last_trade: TradeMark,
    foreign_at_last_entry: u64,
    foreign_at_last_trade: u64,
    /// After a step back, the `egressSeq` that had been reached.
    repeats_until: Option<i64>,
    entries: u64,
    trades: u64,
    spans: u64,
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
            damage_after: vec![],
            first: head,
            first_trade: None,
            last_trade: TradeMark { id: 0, position: 0, egress_seq: 0 },
            foreign_at_last_entry: 0,
            foreign_at_last_trade: 0,
            repeats_until: None,
            entries: 0,
            trades: 0,
            spans: 0,
        }
    }

    /// Goes to the first entry of the next span. False at the end of the recording.
    pub fn begin_span(&mut self, flaws: &mut Flaws) -> bool {
        (self.first_trade, self.repeats_until) = (None, None);
        loop {
            match self.read::<true>(flaws) {
                Next::Message => break,
                Next::Damage => {}
                Next::End => return false,
            }
        }
        self.first = self.head;
        self.spans += 1;
        true
    }

    /// Goes to the span's next entry. If it has none, `head` stays on its last.
    #[inline(always)]
    pub fn advance(&mut self, flaws: &mut Flaws) -> Next {
        self.read::<false>(flaws)
    }

    #[inline(always)]
    fn read<const FIRST: bool>(&mut self, flaws: &mut Flaws) -> Next {
        loop {
            match self.recording.advance() {
                Next::Message => {}
                Next::Damage => return self.damaged(),
                Next::End => return Next::End,
            }
            let message = self.recording.message();
            let length = message.len();
            match codec::decode(message) {
                Ok(decoded) => {
                    self.accept::<FIRST>(&decoded, length, flaws);
                    return Next::Message;
                }
                Err(why) if self.pass_over(why, flaws) => {}
                Err(_) => return self.damaged(),
            }
        }
    }

    #[inline(always)]
    fn accept<const FIRST: bool>(&mut self, decoded: &Decoded, length: usize, flaws: &mut Flaws) {
        let Decoded { entry, layout, header } = decoded;
        let (position, egress_seq, timestamp) = (self.recording.position(), entry.egress_seq(), entry.timestamp());
        // No branch asks whether a group goes on: that cannot be predicted.
        let before = self.head;
        let retimed = (egress_seq == before.egress_seq) & (timestamp != before.timestamp);
        if !FIRST && (egress_seq < before.egress_seq) | retimed {
            self.out_of_order(egress_seq, timestamp, flaws);
        }
        let (block, mut deed) = match entry {
            JournalEntry::Trade(trade) => {
                let mark = TradeMark { id: trade.trade_id, position, egress_seq };
                if self.first_trade.is_none() || self.last_trade.id.wrapping_add(1) != mark.id {
                    self.first_or_misnumbered(mark, flaws);
                }
                (self.last_trade, self.foreign_at_last_trade) = (mark, self.unjudged.foreign);
                self.trades += 1;
                (layout.trade_block(), Deed::Trade { taker: trade.taker_order_id, maker: trade.maker_order_id })
            }
            JournalEntry::Terminal(terminal) => {
                let known = (*layout == Layout::B).then_some(terminal.oms_order_id != 0);
                (layout.terminal_block(), Deed::Terminal { order: terminal.order_id, status: terminal.status, known })
            }
        };
        if length != HEADER_LENGTH + block || header.version != VERSION {
            self.irregular(flaws);
        }
        if let Some(until) = self.repeats_until {
            if egress_seq <= until { deed = Deed::Repeat } else { self.repeats_until = None }
        }
        self.head = Head { position, egress_seq, timestamp, deed };
        self.foreign_at_last_entry = self.unjudged.foreign;
        self.entries += 1;
    }

    fn place(&self) -> Place {
        self.origin.at(self.recording.position())
    }

    #[cold]
    fn damaged(&mut self) -> Next {
        if self.damage_after.last() != Some(&self.head.egress_seq) {
            self.damage_after.push(self.head.egress_seq);
        }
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
    fn irregular(&mut self, flaws: &mut Flaws) {
        let message = self.recording.message();
        let Ok(Decoded { entry, header, .. }) = codec::decode(message) else { return };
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

    /// The span that has just ended.
    pub fn span(&self, merged_to: u64) -> Span {
        let mark = |Head { position, egress_seq, timestamp, .. }| Mark {
            place: self.origin.at(position),
            egress_seq,
            timestamp,
        };
        Span {
            origin: self.origin,
            first: mark(self.first),
            last: mark(self.head),
            trades: self.first_trade.map(|first| (first, self.last_trade)),
            merged: self.merged_from..merged_to,
        }
    }

    /// At the end of the recording.
    pub fn close(&mut self, flaws: &mut Flaws) {
        self.unjudged.foreign_tail = self.unjudged.foreign - self.foreign_at_last_entry;
        flaws.checked(JO_1, self.entries - self.unjudged.extended);
        flaws.checked(JO_5, self.entries - self.spans);
        flaws.checked(JO_6, self.trades.saturating_sub(self.spans));
    }
}

fn malformed(observed: String) -> Breach {
    Breach::new("one entry in layout A or B", observed).kind(BreachKind::Malformed)
}
