//! Works out the committed log from what each node was handed, and judges JO-13.

use std::collections::{BTreeMap, BTreeSet};

use super::{Applied, Command};
use crate::journal_ordering::JO_13;
use crate::{Breach, BreachKind, EventId, Ledger, NodeName};

#[derive(Default)]
pub(super) struct Witnesses {
    submitted: BTreeSet<Command>,
    acknowledged: BTreeMap<i64, EventId>,
    /// Who has applied each, and the event of the first.
    applied: BTreeMap<Applied, (BTreeSet<NodeName>, EventId)>,
    /// Each pair of positions that a node applied one after the other.
    steps: BTreeMap<(i64, i64), (NodeName, EventId)>,
    /// Each node's last position since it started, and the highest ever.
    reached: BTreeMap<NodeName, (Option<i64>, i64)>,
    pub leaders: Vec<EventId>,
    pub healed: Option<EventId>,
}

/// What most nodes have applied.
pub(super) struct Log {
    /// By position.
    pub commands: BTreeMap<i64, (Applied, EventId)>,
    /// What one node has applied, and the others have gone past.
    pub strays: Vec<(NodeName, Applied, EventId)>,
}

impl Witnesses {
    pub fn submit(&mut self, command: Command) {
        self.submitted.insert(command);
    }

    pub fn acknowledge(&mut self, id: i64, event: EventId) {
        self.acknowledged.insert(id, event);
    }

    /// Returns whether the node has been there before.
    pub fn apply(&mut self, node: NodeName, applied: Applied, event: EventId) -> bool {
        self.applied.entry(applied).or_insert((BTreeSet::new(), event)).0.insert(node);
        let (last, highest) = self.reached.entry(node).or_default();
        if let Some(last) = last.replace(applied.position) {
            self.steps.entry((last, applied.position)).or_insert((node, event));
        }
        std::mem::replace(highest, applied.position.max(*highest)) >= applied.position
    }

    pub fn restart(&mut self, node: NodeName) {
        self.reached.entry(node).or_default().0 = None;
    }

    pub fn highest(&self, node: NodeName) -> i64 {
        self.reached.get(&node).map_or(0, |(_, highest)| *highest)
    }

    pub fn log(&self) -> Log {
        let agreed = self.applied.iter().filter(|(_, (nodes, _))| nodes.len() > 1);
        let commands: BTreeMap<_, _> = agreed.map(|(applied, (_, at))| (applied.position, (*applied, *at))).collect();
        let end = commands.last_key_value().map_or(0, |(position, _)| *position);
        let lone = self.applied.iter().filter(|(applied, (nodes, _))| nodes.len() == 1 && applied.position <= end);
        let strays = lone.filter_map(|(applied, (nodes, at))| Some((*nodes.first()?, *applied, *at))).collect();
        Log { commands, strays }
    }

    /// All of JO-13 but for what strays have left in archives.
    pub fn judge(&self, log: &Log, nodes: &[NodeName], ledger: &mut Ledger) {
        self.leaders.iter().skip(1).for_each(|_| ledger.held(JO_13));
        let mut unused = self.submitted.clone();
        for (applied, event) in log.commands.values().filter(|(applied, _)| !unused.remove(&applied.command)) {
            ledger.broke(JO_13, "the log has a command that was not sent, or has it twice", || {
                Breach::new("each command at most once, as it was sent", applied.command.to_string()).because([*event])
            });
        }
        let known: BTreeSet<_> = self.applied.keys().map(|applied| applied.command.id).collect();
        let retracted: BTreeSet<_> = log.strays.iter().map(|(_, applied, _)| applied.command.id).collect();
        for (id, event) in self.acknowledged.iter().filter(|(id, _)| !known.contains(id) || retracted.contains(id)) {
            ledger.broke(JO_13, "an acknowledged command is lost", || {
                Breach::new(format!("command {id} in the committed log"), "it is not there").because([*event])
            });
        }
        for (&(from, to), &(node, event)) in &self.steps {
            let next = log.commands.range(from + 1..).next().map(|(position, _)| *position);
            if next.is_some_and(|next| next != to) && log.strays.iter().all(|(stray, ..)| *stray != node) {
                ledger.broke(JO_13, "a node skips or reorders the log", || {
                    let expected = format!("the command at {} after that at {from}", next.unwrap_or_default());
                    Breach::new(expected, format!("{node} went on with that at {to}")).because([event])
                });
            }
        }
        self.judge_progress(log, nodes, ledger);
    }

    fn judge_progress(&self, log: &Log, nodes: &[NodeName], ledger: &mut Ledger) {
        let last = log.commands.last_key_value().filter(|(_, (_, event))| Some(*event) > self.healed);
        let Some((&end, &(_, event))) = last else {
            return ledger.broke(JO_13, "nothing is committed after the faults", || {
                Breach::new("a leader, and new commands in the log", "none was committed").kind(BreachKind::NoProgress)
            });
        };
        for &node in nodes.iter().filter(|node| self.highest(**node) < end) {
            ledger.broke(JO_13, "a node never catches up", || {
                let observed = format!("{node} has got to {}", self.highest(node));
                Breach::new(format!("every node at {end}"), observed).kind(BreachKind::NoProgress).because([event])
            });
        }
    }
}
