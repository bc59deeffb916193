//! The end of a run: everybody reads, probes show who still hears, and the target gets its time to recover.
//!
//! Clients back off while a server is away, each wait up to twice the last. So the time to recover grows with the
//! time that the faults took.

use lockstride_models::Fault;
use smol_str::{SmolStr, format_smolstr};

use super::*;

const TICK: Time = Time::secs(1);
/// Nothing is owed any more once nothing has happened for this long.
const QUIET: Time = Time::secs(5);
/// The same while a subscription is not seen to poll. NR-26 gives it this long.
const QUIET_FOR_SLOW_POLLS: Time = Time::secs(31);
/// One poll may take this many reads.
const READS_IN_A_POLL: usize = 3;
const TIME_TO_READ_AGAIN: Time = Time::secs(10);
const TIME_TO_HEAR_AGAIN: Time = Time::secs(30);
/// Twice the longest default timeout of a client.
const TIME_TO_RETURN: Time = Time::secs(120);
/// No client that we know waits longer between two attempts.
const LONGEST_BACKOFF: Time = Time::secs(600);
const LONGEST_PROBE_GAP: Time = Time::secs(8);

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Ear {
    Node(NodeName),
    Handler(Id),
}

#[derive(Default)]
pub(super) struct Tail {
    pub last_activity: Time,
    first_fault: Option<Time>,
    longest_delay: Time,
    healed: Option<Time>,
    rounds: u32,
    /// The first call of the last round of probes, its key, and who has yet to hear it.
    round: (CallId, SmolStr),
    unheard: BTreeSet<Ear>,
    /// How many rounds in a row everybody has heard.
    clear_rounds: u32,
    next_round: Time,
    probed: bool,
    /// When each node has read each key, since the faults ended.
    reads: BTreeMap<(NodeName, SmolStr), Vec<Time>>,
}

impl Tail {
    pub fn has_begun(&self) -> bool {
        self.healed.is_some()
    }

    pub fn hear(&mut self, now: Time, node: NodeName, report: &Report) {
        match report {
            Report::Read { key } if self.has_begun() => self.reads.entry((node, key.clone())).or_default().push(now),
            _ if self.unheard.is_empty() => {}
            Report::Received { payload } if String::from_utf8_lossy(&payload.0).contains(self.round.1.as_str()) => {
                self.unheard.remove(&Ear::Node(node));
            }
            Report::Handled { handler, message: Some(call), .. } if *call >= self.round.0 => {
                self.unheard.remove(&Ear::Handler(*handler));
            }
            _ => {}
        }
    }

    /// When the target's time is up, if it has `allowance` to recover from a fault.
    fn deadline(&self, allowance: Time) -> Time {
        let healed = self.healed.unwrap_or(Time::NEVER);
        let backoff = |first| ((healed - first) * 2).min(LONGEST_BACKOFF);
        self.first_fault.map_or(healed, |first| healed + self.longest_delay + allowance + backoff(first))
    }
}

impl Workload {
    pub fn note_fault(&mut self, now: Time, fault: &Fault) {
        if let Fault::Delay(_, by) | Fault::Join(_, by) | Fault::Reorder(_, by) | Fault::DelayAnswer(_, by) = fault {
            self.tail.longest_delay += *by;
        }
        if self.backend != Backend::Simulated {
            self.tail.first_fault.get_or_insert(now);
        }
    }

    pub fn heal(&mut self, sim: &mut Sim) {
        (self.tail.healed, self.tail.last_activity) = (Some(sim.now()), sim.now());
        for (node, part) in self.sabotaged.clone() {
            self.do_chore(sim, Chore::Repair(node, part));
        }
        for id in self.readers.keys().copied().collect::<Vec<_>>() {
            self.begin_reading(sim, id);
        }
        later(sim, TICK, Chore::Tick);
    }

    pub(super) fn tick(&mut self, sim: &mut Sim) {
        let (now, healed) = (sim.now(), self.tail.healed.unwrap_or_default());
        let calling = self.open.values().any(|open| !matches!(open.command, Command::Next { .. }));
        let waits_for_calls = calling && now < self.tail.deadline(Time::ZERO).max(healed) + TIME_TO_RETURN;
        if !self.tail.probed && !waits_for_calls && now >= self.tail.next_round {
            self.probe(sim);
        }
        let recovering = !self.readers.is_empty() && now < self.tail.deadline(TIME_TO_READ_AGAIN);
        if self.tail.probed && !waits_for_calls && !recovering && self.is_quiet(now) {
            return sim.finish();
        }
        later(sim, TICK, Chore::Tick);
    }

    fn is_quiet(&self, now: Time) -> bool {
        let since = self.tail.last_activity;
        let has_polled = |(place, pollers): (&_, &usize)| {
            let reads = self.tail.reads.get(place).into_iter().flatten().filter(|at| **at > since);
            reads.count() >= pollers * READS_IN_A_POLL
        };
        now >= since + QUIET && (self.pollers().iter().all(has_polled) || now >= since + QUIET_FOR_SLOW_POLLS)
    }

    /// After a fault it goes on until two rounds in a row have reached everybody, or the time is up.
    fn probe(&mut self, sim: &mut Sim) {
        let (now, tapped) = (sim.now(), self.has(Feature::Envelope));
        let tail = &mut self.tail;
        tail.clear_rounds = if tail.rounds > 0 && tail.unheard.is_empty() { tail.clear_rounds + 1 } else { 0 };
        if tail.clear_rounds == 2 {
            tail.probed = true;
            return;
        }
        tail.probed = now >= tail.deadline(TIME_TO_HEAR_AGAIN);
        tail.rounds += 1;
        tail.round = (self.calls_made + 1, format_smolstr!("probe {}.", tail.rounds));
        tail.next_round = now + (TICK * u64::from(tail.rounds / 2)).min(LONGEST_PROBE_GAP);
        tail.last_activity = now;
        let live = || self.registrations.values().filter(|registration| registration.is_live());
        let mut routes: BTreeSet<_> = live().map(|registration| registration.route.clone()).collect();
        tail.unheard = match tapped {
            true => self.nodes.iter().copied().map(Ear::Node).collect(),
            false => live().map(|registration| Ear::Handler(registration.handler)).collect(),
        };
        if tapped && self.backend != Backend::Simulated {
            routes.insert(Route { kind: Kind::Atom, key: tail.round.1.clone() });
        }
        let sender = self.nodes[(tail.rounds as usize - 1) % self.nodes.len()];
        routes
            .into_iter()
            .for_each(|route| _ = self.call(sim, sender, Command::Notify { route, signal: Signal::Changed }));
    }
}
