//! Judges consumers with a concurrent listener (DL-19 to DL-21). Orderly ones are passed over.
//!
//! This file follows each process's pulls, calls and handovers. What they mean is decided by `custody` (DL-19),
//! `budget` and `inaction` (DL-20) and `manner` (DL-21).

mod budget;
mod custody;
mod inaction;
mod manner;
mod process;

use std::collections::BTreeMap;
use std::sync::Arc;

use self::budget::Budget;
use self::custody::Custody;
use self::inaction::Inaction;
use self::process::Process;
use super::{DL_19, DL_20, DL_21};
use crate::rocketmq::adapter::{Feature, Listener};
use crate::rocketmq::{DLQ_PREFIX, Fact, Frame, Kind, Message, Name, Note, Queue, RETRY_PREFIX, Reply};
use crate::{Breach, Entry, Event, EventId, Fault, Ledger, Model, NodeName, Rule, Time};

/// How long a consumer may take to get round to a message once nothing is in its way: a route poll, a heartbeat, two
/// rebalances and a pull that times out, with some to spare.
pub const PATIENCE: Time = Time::secs(170);

/// The rules under which the three concerns are reported.
#[derive(Clone, Copy)]
pub struct Headings {
    pub custody: &'static Rule,
    pub budget: &'static Rule,
    /// `None` leaves the manner of a handover unjudged.
    pub manner: Option<&'static Rule>,
}

impl Headings {
    pub const OWN: Headings = Headings { custody: DL_19, budget: DL_20, manner: Some(DL_21) };

    /// Both guarantees under one rule. To hand over in another manner breaks no guarantee, so that is left out.
    pub const fn guarantees_under(rule: &'static Rule) -> Headings {
        Headings { custody: rule, budget: rule, manner: None }
    }
}

pub struct ConcurrentChecker {
    headings: Headings,
    slack: Time,
    processes: BTreeMap<NodeName, Process>,
    groups: BTreeMap<Name, Group>,
    weather: Weather,
    healed_at: Option<Time>,
}

/// How far the run has been disturbed so far.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
enum Weather {
    /// No fault, and no queue has changed hands.
    Calm,
    /// Handovers may fail, but each one that is tried shows on the wire.
    HandoversFail,
    Rough,
}

#[derive(Default)]
struct Group {
    custody: Custody,
    budget: Budget,
    inaction: Inaction,
}

/// The event being judged, and what every concern needs with it.
struct Now<'a> {
    id: EventId,
    at: Time,
    weather: Weather,
    slack: Time,
    headings: Headings,
    ledger: &'a mut Ledger,
}

/// An offset and its queue. Numbers compare faster than names, so they come first.
type Place = (i64, Queue);

fn place(message: &Message) -> Place {
    (message.queue_offset, message.queue.clone())
}

/// What all copies of a message have in common.
fn identity(message: &Message) -> Name {
    message.unique_key().map_or_else(|| message.offset_id(), Name::from)
}

fn describe(message: &Message) -> String {
    format!("{} offset {}", message.queue, message.queue_offset)
}

impl ConcurrentChecker {
    pub fn new(headings: Headings, real_time: bool) -> ConcurrentChecker {
        ConcurrentChecker {
            headings,
            slack: if real_time { Time::secs(2) } else { Time::millis(500) },
            processes: BTreeMap::new(),
            groups: BTreeMap::new(),
            weather: Weather::Calm,
            healed_at: None,
        }
    }

    fn with_process(&mut self, node: NodeName, act: impl FnOnce(&mut Process, &mut Group)) {
        if let Some(process) = self.processes.get_mut(&node) {
            let group = self.groups.entry(process.settings.group.clone()).or_default();
            act(process, group);
        }
    }

    fn note(&mut self, now: &mut Now, note: &Note) {
        match note {
            Note::Starting { node, settings, lacks } if settings.listener == Listener::Concurrent => {
                if self.groups.contains_key(&settings.group) {
                    self.weather = Weather::Rough;
                }
                self.groups.entry(settings.group.clone()).or_default();
                let keeps_own_limit = !lacks.contains_key(&Feature::ShardingKey);
                self.processes.insert(*node, Process::new(settings.clone(), keeps_own_limit, now.at));
            }
            Note::CallBegan { node, call, messages } => {
                self.with_process(*node, |process, group| process.call_began(now, group, *call, messages));
            }
            Note::CallEnded { node, call, reply } => {
                self.with_process(*node, |process, group| process.call_ended(now, group, *call, reply));
            }
            Note::Stopping { node } => {
                self.weather = Weather::Rough;
                self.with_process(*node, |process, _| process.running_since = None);
            }
            Note::Fact(Fact::Stored { message, .. }) => self.stored(now, message),
            Note::Fact(fact) => {
                self.weather = Weather::Rough;
                self.groups.values_mut().for_each(|group| group.custody.excuse(fact));
            }
            _ => {}
        }
    }

    /// A broker has this record, by the simulated cluster's word or because somebody pulled it.
    fn stored(&mut self, now: &mut Now, message: &Arc<Message>) {
        let topic = &message.queue.topic;
        if let Some(group) = topic.strip_prefix(DLQ_PREFIX).and_then(|group| self.groups.get_mut(group)) {
            group.budget.dead_lettered(now, message);
        } else if let Some(group) = topic.strip_prefix(RETRY_PREFIX).and_then(|group| self.groups.get_mut(group))
            && group.budget.is_failing(message)
        {
            group.custody.came_back(now, message);
        }
    }

    fn finish(&self, now: &mut Now) {
        for (name, group) in &self.groups {
            let members = self.processes.values().filter(|process| process.settings.group == *name);
            let latest_start = members.filter_map(|process| process.running_since).max();
            if let Some((started, healed)) = latest_start.zip(self.healed_at) {
                group.custody.finish(now, if now.weather == Weather::Calm { started } else { started.max(healed) });
                group.inaction.finish(now, started.max(healed), now.weather == Weather::Calm);
            }
        }
    }
}

impl Model<Frame, Note> for ConcurrentChecker {
    fn observe(&mut self, entry: &Entry<Frame, Note>, ledger: &mut Ledger) {
        let (weather, slack, headings) = (self.weather, self.slack, self.headings);
        let now = &mut Now { id: entry.id, at: entry.at, weather, slack, headings, ledger };
        match &entry.event {
            Event::Note(note) => self.note(now, note),
            Event::Sent(hop, frame) => {
                self.with_process(hop.from, |process, group| process.sent(now, group, *hop, frame));
            }
            Event::Delivered(hop, frame) => {
                let Frame::Answer { id, answer } = &**frame else { return };
                if let Reply::Pulled(pulled) = &answer.reply {
                    pulled.messages.iter().for_each(|message| self.stored(now, message));
                }
                self.with_process(hop.to, |process, group| process.answered(now, group, (hop.conn, *id), answer));
            }
            Event::Fault(fault, _) => self.weather = self.weather.max(weather_under(fault)),
            Event::Down(node) => {
                self.weather = Weather::Rough;
                self.processes.remove(node);
            }
            Event::Healed => self.healed_at = Some(entry.at),
            Event::Finished => self.finish(now),
            Event::Aborted(how) if !self.processes.is_empty() => {
                now.ledger.broke(headings.custody, &format!("the consumer {how}"), || {
                    Breach::new("the consumer goes on delivering", format!("it {how}")).kind((*how).into())
                });
            }
            _ => {}
        }
    }
}

fn weather_under(fault: &Fault) -> Weather {
    let struck = fault.requests().and_then(|requests| requests.request.as_deref());
    if [Kind::SendBack, Kind::Send].iter().any(|kind| Some(kind.name()) == struck) {
        Weather::HandoversFail
    } else {
        Weather::Rough
    }
}
