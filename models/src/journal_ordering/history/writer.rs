//! Judges the nodes: at the end of a run, their archives against each other and against the committed log.

use std::collections::{BTreeMap, BTreeSet};

use super::book::Book;
use super::committed::{Log, Witnesses};
use super::groups::{Group, subject};
use super::{NODES, Note, Recorded};
use crate::journal_ordering::audit::Flaws;
use crate::journal_ordering::*;
use crate::{Breach, BreachKind, Entry, Event, EventId, Ledger, Model, NodeName};

#[derive(Default)]
pub struct WriterChecker {
    own_engine: bool,
    witnesses: Witnesses,
    nodes: BTreeMap<NodeName, Node>,
}

#[derive(Default)]
struct Node {
    restarts: usize,
    /// Starts that got as far as a recording.
    starts: usize,
    reconnects: usize,
    reconnects_since_start: usize,
    snapshots: usize,
    /// The event since which its archive holds entries back.
    pressure: Option<EventId>,
    stalled: bool,
    /// Positions applied under pressure since it last started, each with the cause.
    pressed: BTreeMap<i64, EventId>,
    /// Positions applied again since it last started.
    replayed: BTreeSet<i64>,
    /// The highest watermark that retention was given.
    purge: Option<(i64, EventId)>,
    recordings: Vec<Recorded>,
    archived: EventId,
    /// By `egressSeq`, with repeats dropped.
    groups: BTreeMap<i64, Vec<JournalEntry>>,
}

impl<F> Model<F, Note> for WriterChecker {
    fn observe(&mut self, entry: &Entry<F, Note>, ledger: &mut Ledger) {
        match &entry.event {
            Event::Note(note) => self.hear(note, entry.id, ledger),
            Event::Up(name) => {
                self.witnesses.restart(*name);
                let node = self.nodes.entry(*name).or_default();
                node.restarts += 1;
                (node.reconnects_since_start, node.pressure, node.stalled) = (0, None, false);
                (node.pressed, node.replayed) = Default::default();
            }
            Event::Down(name) => {
                let node = self.nodes.entry(*name).or_default();
                let leaders = self.witnesses.leaders.len().min(3);
                ledger.reach((
                    node.stalled,
                    node.snapshots.min(2),
                    node.restarts.min(2),
                    node.purge.is_some(),
                    leaders,
                ));
            }
            Event::Healed => self.witnesses.healed = Some(entry.id),
            _ => {}
        }
    }
}

impl WriterChecker {
    fn hear(&mut self, note: &Note, event: EventId, ledger: &mut Ledger) {
        let node = self.nodes.entry(crate::Note::node(note)).or_default();
        match *note {
            Note::OwnEngine => {
                self.own_engine = true;
                for rule in [JO_7, JO_10, JO_11, JO_13, JO_17, JO_18] {
                    ledger.unsupported(rule, "it needs Lockstride's engine in the nodes, to know the committed log");
                }
            }
            Note::Submitted(command) => self.witnesses.submit(command),
            Note::Acknowledged(id) => self.witnesses.acknowledge(id, event),
            Note::Ready(_) => node.starts += 1,
            Note::Leads(_) => self.witnesses.leaders.push(event),
            Note::Applied(name, applied) => {
                node.replayed.extend(self.witnesses.apply(name, applied, event).then_some(applied.position));
                node.pressed.extend(node.pressure.map(|cause| (applied.position, cause)));
                node.pressure = node.pressure.filter(|_| node.stalled);
            }
            Note::Snapshotted(..) => node.snapshots += 1,
            Note::Stalled(_, stalled) => (node.stalled, node.pressure) = (stalled, stalled.then_some(event)),
            Note::Reconnected(_) => {
                node.reconnects += 1;
                node.reconnects_since_start += 1;
                node.pressure.get_or_insert(event);
            }
            Note::Purged(_, watermark) => node.purge = node.purge.max(Some((watermark, event))),
            Note::Archived(_, ref recordings) => node.file(recordings, event),
            Note::Audited(ref findings) => self.conclude(&findings.0, ledger),
            _ => {}
        }
    }

    fn conclude(&mut self, flaws: &Flaws, ledger: &mut Ledger) {
        self.nodes.retain(|name, _| NODES.contains(name));
        flaws.enter(ledger, |place| self.nodes.get(&place.node).map(|node| node.archived));
        self.nodes.iter().for_each(|(name, node)| node.judge_recordings(*name, self.own_engine, ledger));
        // What cannot be read would seem to be missing.
        if flaws.found.iter().any(|flaw| [JO_1, JO_29, JO_31].contains(&flaw.rule)) {
            return;
        }
        if self.own_engine {
            return self.judge_ends(ledger);
        }
        let log = self.witnesses.log();
        self.witnesses.judge(&log, &NODES, ledger);
        // A node that has left the log behind is not held against the other rules too.
        self.nodes.retain(|name, node| node.follows(*name, &log, ledger));
        self.judge_groups(&log, ledger);
    }

    fn judge_ends(&self, ledger: &mut Ledger) {
        let end = |node: &Node| node.groups.last_key_value().map_or(0, |(egress_seq, _)| *egress_seq);
        let furthest = self.nodes.values().map(end).max().unwrap_or_default();
        for (name, node) in self.nodes.iter().filter(|(_, node)| end(node) < furthest) {
            ledger.broke(JO_12, "a node's journal ends early", || {
                Breach::new(format!("entries up to egressSeq {furthest}"), format!("{name} has them to {}", end(node)))
                    .kind(BreachKind::NoProgress)
                    .because([node.archived])
            });
        }
    }

    fn judge_groups(&self, log: &Log, ledger: &mut Ledger) {
        let (mut book, mut traded) = (Book::default(), false);
        for (&position, (applied, event)) in &log.commands {
            let expected = book.expect(applied);
            let is_first_trade = !traded && matches!(expected.entries.first(), Some(JournalEntry::Trade(_)));
            traded |= is_first_trade;
            let keepers = self.nodes.iter().filter(|(name, node)| {
                position <= self.witnesses.highest(**name) && node.purge.is_none_or(|(below, _)| position >= below)
            });
            let Some(observed) = keepers.clone().map(|(_, node)| node.group(position)).max_by_key(|group| group.len())
            else {
                continue;
            };
            Group { applied, event: *event, expected: &expected, observed }.judge(&book, ledger);
            if let Some(JournalEntry::Trade(trade)) = observed.first().filter(|_| is_first_trade) {
                ledger.expect(JO_6, trade.trade_id == 1, "the first trade is not number 1", || {
                    Breach::new("trade 1", format!("trade {}", trade.trade_id)).because([*event])
                });
            }
            keepers.for_each(|(name, node)| node.judge_share(*name, observed, *event, ledger));
        }
    }
}

impl Node {
    fn file(&mut self, recordings: &[Recorded], event: EventId) {
        (self.recordings, self.archived) = (recordings.into(), event);
        let mut seen = BTreeSet::new();
        for entry in recordings.iter().flat_map(|recording| &recording.entries) {
            if seen.insert((entry.egress_seq(), subject(entry))) {
                self.groups.entry(entry.egress_seq()).or_default().push(*entry);
            }
        }
    }

    fn group(&self, position: i64) -> &[JournalEntry] {
        self.groups.get(&position).map_or(&[], Vec::as_slice)
    }

    fn judge_recordings(&self, name: NodeName, own_engine: bool, ledger: &mut Ledger) {
        // A process that is killed early may not have opened one.
        let fewest = if own_engine { 1 + self.restarts.min(1) } else { self.starts + self.reconnects };
        let (most, count) = (1 + self.restarts + self.reconnects, self.recordings.len());
        ledger.expect(JO_14, (fewest..=most).contains(&count), "another number of recordings", || {
            let expected = format!("one for each of {} starts and {} reconnects", 1 + self.restarts, self.reconnects);
            Breach::new(expected, format!("{name} has {count} recordings")).because([self.archived])
        });
        // An engine that is not ours may run its retention at any time.
        let unpurged = self.recordings.iter().filter(|_| self.purge.is_none() && !own_engine);
        for Recorded { id, start, .. } in unpurged.filter(|recording| recording.start != 0) {
            ledger.broke(JO_14, "a recording begins past position 0", || {
                Breach::new("position 0", format!("recording {id} of {name} begins at {start}"))
                    .because([self.archived])
            });
        }
    }

    /// Whether all its entries come from committed commands.
    fn follows(&self, name: NodeName, log: &Log, ledger: &mut Ledger) -> bool {
        let mut strays = log.strays.iter().filter(|(node, ..)| *node == name).peekable();
        if strays.peek().is_some() {
            for (_, applied, event) in strays {
                if let Some(entry) =
                    self.group(applied.position).iter().find(|own| own.timestamp() == applied.timestamp)
                {
                    ledger.broke(JO_13, "an entry of a command that was never committed", || {
                        Breach::new("no entry for it", format!("{name} has {entry}")).because([*event, self.archived])
                    });
                }
            }
            return false;
        }
        let end = log.commands.last_key_value().map_or(0, |(position, _)| *position);
        self.groups.range(..=end).flat_map(|(_, group)| group).all(|entry| {
            match log.commands.get(&entry.egress_seq()) {
                Some((applied, event)) => {
                    let expected = || format!("the command's cluster time, {}", applied.timestamp);
                    ledger.expect(
                        JO_5,
                        entry.timestamp() == applied.timestamp,
                        "a timestamp from another clock",
                        || {
                            Breach::new(expected(), format!("{name} has {} in {entry}", entry.timestamp()))
                                .because([*event])
                        },
                    );
                    true
                }
                None => ledger.expect(JO_5, false, "an egressSeq at which no command ends", || {
                    Breach::new("a command's position in the log", format!("{name} has {entry}"))
                        .because([self.archived])
                }),
            }
        })
    }

    /// Whether it has all of a group that it must have. The audit sees only holes between entries.
    fn judge_share(&self, name: NodeName, group: &[JournalEntry], applied: EventId, ledger: &mut Ledger) {
        let Some(position) = group.first().map(JournalEntry::egress_seq) else { return };
        let own = self.group(position);
        let missing = group.iter().find(|entry| own.iter().all(|own| subject(own) != subject(entry)));
        let breach = |cause: EventId| {
            let expected = missing.map(|entry| format!("{entry} on {name}")).unwrap_or_default();
            Breach::new(expected, "it is not in its archive").because([cause, applied, self.archived])
        };
        let is_head = self.groups.first_key_value().is_none_or(|(first, _)| position <= *first);
        let is_tail = self.groups.last_key_value().is_none_or(|(last, _)| position >= *last);
        if self.groups.is_empty() && self.recordings.iter().all(|recording| recording.start == 0) {
            ledger.broke(JO_12, "a node journals nothing", || breach(applied));
        } else if let Some((watermark, purged)) = self.purge.filter(|_| is_head) {
            let shape =
                if watermark > 0 { "an entry at or above the watermark" } else { "a purge without a watermark" };
            ledger.expect(JO_18, missing.is_none(), shape, || breach(purged));
        } else if let Some(cause) = self.pressed.get(&position) {
            ledger.expect(JO_17, missing.is_none(), "an entry is lost under backpressure", || breach(*cause));
        } else if missing.is_some() && is_tail {
            ledger.broke(JO_12, "a node's journal ends early", || breach(applied));
        } else if missing.is_some() && is_head {
            ledger.broke(JO_16, "a node's journal begins late", || breach(applied));
        }
        if self.replayed.contains(&position) && missing.is_none() {
            let mut since_start = self.recordings.iter().rev().take(1 + self.reconnects_since_start);
            let has =
                |recording: &Recorded| recording.entries.binary_search_by_key(&position, JournalEntry::egress_seq);
            let again = since_start.any(|recording| has(recording).is_ok());
            ledger.expect(JO_15, again, "a replayed command is not journaled again", || {
                Breach::new(format!("egressSeq {position} in the new recording of {name}"), "only in an earlier one")
                    .because([applied, self.archived])
            });
        }
    }
}
