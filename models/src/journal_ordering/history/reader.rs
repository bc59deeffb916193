//! Judges a reader by what it forwards. Which node it reads, and when, is its own business.

use std::cmp::Ordering;
use std::collections::{BTreeMap, BTreeSet};

use super::{CONSUMER, Note, Position, READER};
use crate::journal_ordering::codec::{self, HEADER_LENGTH, Layout, Undecoded, VERSION};
use crate::journal_ordering::*;
use crate::{Breach, BreachKind, Entry, Event, EventId, Fault, Ledger, Model};

/// Where a terminal has its `orderId`.
const ORDER_ID: std::ops::Range<usize> = HEADER_LENGTH + 8..HEADER_LENGTH + 16;

#[derive(Default)]
pub struct ReaderChecker {
    journal: Vec<Item>,
    places: BTreeMap<Identity, usize>,
    last_trade_id: i64,
    /// Messages that are no entries.
    oddities: Vec<Oddity>,
    /// The place of the first trade after a missing one.
    gap: Option<usize>,
    /// The place of the first entry that the consumer lacks, now and in its snapshot.
    frontier: usize,
    saved_frontier: usize,
    epoch: Epoch,
    faults_in_force: u32,
    /// The last event since the reader's start that called for a new epoch.
    disturbance: Option<EventId>,
    /// It has passed over entries, which has been reported. It may be stuck for that reason.
    out_of_order: bool,
}

#[derive(Clone, Copy)]
struct Item {
    entry: JournalEntry,
    /// In layout B, of version 1.
    usual: bool,
    event: EventId,
}

struct Oddity {
    /// The place of the entry after it.
    before: usize,
    why: Undecoded,
    /// The order that it would end, if it were read as a terminal.
    order_id: Option<i64>,
    event: EventId,
}

#[derive(Default)]
struct Epoch {
    /// Its watermark is fixed, and its last trade follows what is forwarded.
    position: Position,
    event: EventId,
    /// The frontier when it began.
    first_new: usize,
    forwarded: BTreeSet<usize>,
}

impl<F> Model<F, Note> for ReaderChecker {
    fn observe(&mut self, entry: &Entry<F, Note>, ledger: &mut Ledger) {
        let event = entry.id;
        match &entry.event {
            Event::Note(Note::Journaled(message)) => self.extend(message, event),
            Event::Note(Note::Epoch(position)) => {
                let inside_group = self.egress_seq(self.frontier) == Some(position.watermark);
                ledger.reach((inside_group, self.frontier < self.journal.len(), self.faults_in_force.min(2)));
                self.epoch = Epoch { position: *position, event, first_new: self.frontier, ..Epoch::default() };
            }
            Event::Note(Note::Forwarded(forwarded)) => self.take(forwarded, ledger),
            Event::Note(Note::ConsumerSnapshotted) => self.saved_frontier = self.frontier,
            Event::Note(Note::Disconnected | Note::Reconnected(_)) => self.disturbance = Some(event),
            Event::Down(CONSUMER) => self.frontier = self.saved_frontier,
            Event::Up(READER) if self.faults_in_force == 0 => self.disturbance = None,
            Event::Fault(fault, _) => {
                self.faults_in_force += u32::from(!matches!(fault, Fault::Reset(_) | Fault::Promote { .. }));
                self.disturbance = Some(event);
            }
            Event::Lifted(_) => self.faults_in_force = self.faults_in_force.saturating_sub(1),
            Event::Finished => self.conclude(ledger),
            _ => {}
        }
    }
}

impl ReaderChecker {
    fn extend(&mut self, message: &[u8], event: EventId) {
        let place = self.journal.len();
        match codec::decode(message) {
            Ok(codec::Decoded { entry, header, .. }) => {
                let blocks = [Layout::B.trade_block(), Layout::B.terminal_block()];
                let usual = blocks.contains(&header.block_length.into()) && header.version == VERSION;
                if let JournalEntry::Trade(trade) = entry
                    && std::mem::replace(&mut self.last_trade_id, trade.trade_id) + 1 != trade.trade_id
                {
                    self.gap.get_or_insert(place);
                }
                self.places.insert(entry.identity(), place);
                self.journal.push(Item { entry, usual, event });
            }
            Err(why) => {
                let order_id = message.get(ORDER_ID).map(|field| i64::from_le_bytes(codec::bytes(field, 0)));
                self.oddities.push(Oddity { before: place, why, order_id, event });
            }
        }
    }

    fn egress_seq(&self, place: usize) -> Option<i64> {
        self.journal.get(place).map(|item| item.entry.egress_seq())
    }

    fn take(&mut self, forwarded: &JournalEntry, ledger: &mut Ledger) {
        let Some(&place) = self.places.get(&forwarded.identity()) else { return self.invented(forwarded, ledger) };
        let Item { entry, usual, event } = self.journal[place];
        if !usual || *forwarded != entry {
            let shape = if usual { "a field of layout B is misread" } else { "another layout is misread" };
            ledger.expect(JO_2, *forwarded == entry, shape, || {
                let json = |entry| serde_json::to_string(entry).unwrap_or_default();
                Breach::new(json(&entry), json(forwarded)).because([event])
            });
        }
        let is_repeat = !self.epoch.forwarded.insert(place) || place < self.epoch.first_new;
        if let Some(gap) = self.gap.filter(|gap| place >= *gap) {
            let is_trade = matches!(entry, JournalEntry::Trade(_));
            let shape = if is_trade { "a trade after the gap" } else { "a terminal after the gap" };
            ledger.broke(JO_21, shape, || {
                Breach::new("nothing more", format!("it forwards {entry}")).because([self.journal[gap].event])
            });
        } else {
            match entry {
                JournalEntry::Trade(trade) => self.count(&trade, ledger),
                JournalEntry::Terminal(_) if is_repeat => self.repeated(&entry, ledger),
                JournalEntry::Terminal(_) => {}
            }
            match place.cmp(&self.frontier) {
                Ordering::Greater => self.skipped_to(place, ledger),
                Ordering::Equal => self.advanced(place, ledger),
                Ordering::Less => {}
            }
        }
        self.frontier = self.frontier.max(place + 1);
    }

    fn invented(&self, forwarded: &JournalEntry, ledger: &mut Ledger) {
        let order_id = if let JournalEntry::Terminal(terminal) = forwarded { Some(terminal.order_id) } else { None };
        let source = self.oddities.iter().find(|oddity| order_id.is_some() && oddity.order_id == order_id);
        let (rule, shape) = match source.map(|oddity| oddity.why) {
            Some(Undecoded::Foreign(header)) if header.schema_id == codec::SCHEMA_ID => (JO_3, "an unknown template"),
            Some(Undecoded::Foreign(_)) => (JO_3, "another schema"),
            Some(_) => (JO_2, "a message that is too short is taken for an entry"),
            None => (JO_2, "an entry that the journal does not have"),
        };
        ledger.broke(rule, shape, || {
            Breach::new("only entries of the journal", format!("it forwards {forwarded}"))
                .because(source.map(|oddity| oddity.event))
        });
    }

    fn count(&mut self, trade: &Trade, ledger: &mut Ledger) {
        let next = self.epoch.position.last_trade_id + 1;
        self.epoch.position.last_trade_id = trade.trade_id.max(next - 1);
        let shape = if trade.trade_id < next { "a trade is sent again" } else { "a new trade is dropped" };
        // In the first epoch there may have been nothing to drop.
        if trade.trade_id != next || self.epoch.first_new > 0 {
            ledger.expect(JO_20, trade.trade_id == next, shape, || {
                Breach::new(format!("trade {next}"), format!("it forwards trade {}", trade.trade_id))
                    .because([self.epoch.event])
            });
        }
    }

    fn repeated(&self, terminal: &JournalEntry, ledger: &mut Ledger) {
        let watermark = self.epoch.position.watermark;
        ledger.expect(JO_23, terminal.egress_seq() >= watermark, "a terminal below the watermark", || {
            Breach::new(format!("no terminal below {watermark}"), format!("it forwards {terminal}"))
                .because([self.epoch.event])
        });
    }

    fn advanced(&self, place: usize, ledger: &mut Ledger) {
        let watermark = self.epoch.position.watermark;
        ledger.held(JO_19);
        if matches!(self.journal[place].entry, JournalEntry::Terminal(terminal) if terminal.egress_seq == watermark) {
            ledger.held(JO_22);
        }
        if place == self.epoch.first_new {
            let group = (0..place).rev().take_while(|earlier| self.egress_seq(*earlier) == Some(watermark));
            for earlier in group.filter(|earlier| matches!(self.journal[*earlier].entry, JournalEntry::Terminal(_))) {
                let again = self.epoch.forwarded.contains(&earlier);
                ledger.expect(JO_23, again, "a terminal at the watermark is not sent again", || {
                    Breach::new(format!("{} again", self.journal[earlier].entry), "it is left out")
                        .because([self.epoch.event])
                });
            }
        }
    }

    fn skipped_to(&mut self, place: usize, ledger: &mut Ledger) {
        self.out_of_order = true;
        let (due, sent) = (self.journal[self.frontier], self.journal[place]);
        let is_trade = |item: &Item| matches!(item.entry, JournalEntry::Trade(_));
        let skips_both_kinds = self.journal[self.frontier..place].iter().any(|item| is_trade(item) != is_trade(&due));
        let (rule, shape) = match (is_trade(&due), is_trade(&sent)) {
            (false, _) if due.entry.egress_seq() == self.epoch.position.watermark => {
                (JO_22, "a terminal at the watermark")
            }
            _ if skips_both_kinds && self.epoch.forwarded.len() == 1 => (JO_19, "an epoch begins too far on"),
            _ if !due.usual && sent.usual => (JO_2, "another layout is passed over"),
            (false, _) => (JO_22, "a terminal above the watermark"),
            // Its number has given that away.
            (true, true) => return,
            (true, false) => (JO_19, "a terminal goes ahead of a trade"),
        };
        ledger.broke(rule, shape, || {
            Breach::new(due.entry.to_string(), format!("it forwards {}", sent.entry))
                .because([self.epoch.event, due.event])
        });
    }

    fn conclude(&self, ledger: &mut Ledger) {
        let is_foreign = |oddity: &Oddity| matches!(oddity.why, Undecoded::Foreign(_));
        let broken = self.oddities.iter().find(|oddity| !is_foreign(oddity)).map(|oddity| oddity.before);
        let end = self.gap.into_iter().chain(broken).min().unwrap_or(self.journal.len());
        for oddity in self.oddities.iter().filter(|oddity| oddity.before <= self.frontier.min(end)) {
            ledger.held(if is_foreign(oddity) { JO_3 } else { JO_2 });
            if is_foreign(oddity) && oddity.before < self.frontier {
                ledger.held(JO_4);
            }
        }
        if self.frontier >= end {
            self.gap.filter(|gap| *gap == end).iter().for_each(|_| ledger.held(JO_21));
            self.disturbance.iter().for_each(|_| ledger.held(JO_24));
        } else if !self.out_of_order {
            self.stuck(ledger);
        }
    }

    fn stuck(&self, ledger: &mut Ledger) {
        let due = self.journal[self.frontier];
        let foreign = self.oddities.iter().find(|oddity| oddity.before == self.frontier);
        let only_trades_are_left = |gap: usize| {
            self.journal[self.frontier..gap].iter().all(|item| matches!(item.entry, JournalEntry::Trade(_)))
        };
        let (rule, shape, cause) = match (foreign, self.disturbance) {
            (Some(oddity), _) => (JO_4, "it stops at a foreign message", Some(oddity.event)),
            (_, Some(event)) => (JO_24, "it does not go on after a fault", Some(event)),
            _ if self.gap.is_some_and(only_trades_are_left) => (JO_21, "trades before the gap are kept back", None),
            _ if !due.usual => (JO_2, "it stops at another layout", None),
            _ if self.frontier == 0 => (JO_19, "it forwards nothing", None),
            _ => (JO_20, "it stops although no trade is missing", None),
        };
        ledger.broke(rule, shape, || {
            let observed = format!("the consumer has only {} of {} entries", self.frontier, self.journal.len());
            Breach::new(format!("{}, and all after it", due.entry), observed)
                .kind(BreachKind::NoProgress)
                .because(cause.into_iter().chain([self.epoch.event, due.event]))
        });
    }
}
