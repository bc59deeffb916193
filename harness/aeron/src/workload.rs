//! Plays a scenario's operations on a cluster, and finds out when the cluster has come to rest.

use lockstride_engine::random::{Rng, Stream};
use lockstride_models::journal_ordering::history::{Command, CommandKind, NODES, Note, UNIT};
use lockstride_models::{Fault, Links, NodeName, Time};

use crate::op::{Blow, FOLLOWER, LEADER, Op, Side};
use crate::protocol::{Timer, member};
use crate::{Input, Sim};

pub const SETTLE_PERIOD: Time = Time::millis(500);
/// How long a target has, after the faults, to catch up.
pub const PATIENCE: Time = Time::secs(60);

/// Commands are numbered far below this, so no order has such an id.
const NO_SUCH_ORDER: i64 = 1 << 40;
const FIRST_OMS_ID: i64 = 1 << 32;
/// Cancels and amends name one of this many latest orders.
const RECENT: usize = 12;

/// Three nodes that run Lockstride's engine, simulated or real. A node that is down ignores what it is asked.
pub trait Nodes {
    fn submit(&mut self, sim: &mut Sim, command: Command);
    /// The last member to have become leader.
    fn leader(&self) -> usize;
    /// The id of the last command that each has applied since it started.
    fn applied(&self) -> [i64; 3];
    /// How many messages are known to be on their way to an archive.
    fn unrecorded(&self) -> usize {
        0
    }
    fn snapshot(&mut self, sim: &mut Sim);
    fn stall(&mut self, sim: &mut Sim, member: usize, stalled: bool);
    fn reconnect(&mut self, sim: &mut Sim, member: usize);
}

pub struct Workload {
    stream: Stream,
    last_id: i64,
    orders: Vec<Command>,
    settling: Option<Settling>,
}

struct Settling {
    /// When the faults ended, or the nodes last got any further.
    since: Time,
    progress: ([i64; 3], usize),
    /// Commands after this one were submitted after the faults.
    last_id: i64,
    next_probe: Time,
    seen: [i64; 3],
}

impl Workload {
    pub fn new(sim: &Sim) -> Workload {
        Workload { stream: sim.stream("orders"), last_id: 0, orders: vec![], settling: None }
    }

    /// Gives the operation back if it is not about the load or the nodes alone.
    pub fn apply(&mut self, sim: &mut Sim, nodes: &mut dyn Nodes, op: Op) -> Option<Op> {
        match op {
            Op::Orders { count, over } => {
                self.draw_next(sim, nodes, count, Time::nanos(over.as_nanos() / u64::from(count.max(1))))
            }
            Op::Order { side, price, quantity, take } => {
                let kind = if take { CommandKind::Take } else { CommandKind::Limit };
                self.submit(sim, nodes, self.order(kind, 1, side == Side::Buy, price, quantity));
            }
            Op::Cancel { order } => self.submit(sim, nodes, self.about(CommandKind::Cancel, order.into(), 0, 0)),
            Op::Amend { order, price, quantity } => {
                self.submit(sim, nodes, self.about(CommandKind::Amend, order.into(), price, quantity))
            }
            Op::Snapshot {} => nodes.snapshot(sim),
            Op::Strike { node, with, r#for } => strike(sim, NODES[resolve(node, nodes)], with, r#for),
            Op::StallArchive { node, r#for } => {
                let member = resolve(node, nodes);
                nodes.stall(sim, member, true);
                sim.set_timer(NodeName::HARNESS, r#for, Timer::StallEnds(NODES[member]));
            }
            Op::Reconnect { node } => nodes.reconnect(sim, resolve(node, nodes)),
            other => return Some(other),
        }
        None
    }

    /// After the faults, says at each [`SETTLE_PERIOD`] whether all nodes have stood for a while on one new command.
    pub fn handle(&mut self, sim: &mut Sim, nodes: &mut dyn Nodes, input: &Input) -> Option<bool> {
        match *input {
            Input::Timer(_, Timer::Orders { left, gap }) if self.settling.is_none() => {
                self.draw_next(sim, nodes, left, gap)
            }
            Input::Timer(_, Timer::StallEnds(node)) => nodes.stall(sim, resolve(node, nodes), false),
            Input::Heal => {
                (0..NODES.len()).for_each(|member| nodes.stall(sim, member, false));
                let (since, last_id) = (sim.now(), self.last_id);
                self.settling =
                    Some(Settling { since, progress: Default::default(), last_id, next_probe: since, seen: [0; 3] });
                return self.settle(sim, nodes);
            }
            Input::Timer(_, Timer::Settle) => return self.settle(sim, nodes),
            _ => {}
        }
        None
    }

    pub fn is_out_of_patience(&self, sim: &Sim) -> bool {
        self.settling.as_ref().is_some_and(|settling| sim.now() - settling.since >= PATIENCE)
    }

    fn settle(&mut self, sim: &mut Sim, nodes: &mut dyn Nodes) -> Option<bool> {
        sim.set_timer(NodeName::HARNESS, SETTLE_PERIOD, Timer::Settle);
        let (settling, applied) = (self.settling.as_mut()?, nodes.applied());
        let progress = (applied, nodes.unrecorded());
        if std::mem::replace(&mut settling.progress, progress) != progress {
            settling.since = sim.now();
        }
        let is_new = applied.iter().any(|id| *id > settling.last_id);
        let at_rest = is_new && std::mem::replace(&mut settling.seen, applied) == [applied[0]; 3];
        if !is_new && sim.now() >= settling.next_probe {
            settling.next_probe = sim.now() + Time::secs(2);
            // Between them these make a trade, whatever the book holds.
            for buy in [false, true] {
                self.submit(sim, nodes, self.order(CommandKind::Limit, 1, buy, 100, 1));
            }
        }
        Some(at_rest && progress == ([applied[0]; 3], 0))
    }

    fn draw_next(&mut self, sim: &mut Sim, nodes: &mut dyn Nodes, left: u32, gap: Time) {
        if left == 0 {
            return;
        }
        let stream = &mut self.stream;
        let price = stream.random_range(98..=102);
        let quantity = if stream.random_ratio(1, 15) { 0 } else { stream.random_range(1..=5) };
        let market = if stream.random_ratio(1, 30) { 3 } else { 1 + i32::from(stream.random_ratio(1, 3)) };
        let recent = self.orders.iter().rev().nth(stream.random_range(0..RECENT)).map_or(0, |order| order.id);
        let command = match (stream.random_range(0..10), stream.random()) {
            (0, _) => self.about(CommandKind::Cancel, recent, 0, 0),
            (1 | 2, _) => self.about(CommandKind::Amend, recent, price, quantity),
            (3, buy) => self.order(CommandKind::Take, market, buy, price, quantity),
            (_, buy) => self.order(CommandKind::Limit, market, buy, price, quantity),
        };
        self.submit(sim, nodes, command);
        sim.set_timer(NodeName::HARNESS, gap, Timer::Orders { left: left - 1, gap });
    }

    fn order(&self, kind: CommandKind, market: i32, buy: bool, price: u16, quantity: u16) -> Command {
        let (id, price, quantity) = (self.last_id + 1, i64::from(price) * UNIT, i64::from(quantity) * UNIT);
        Command { id, kind, order: 0, oms: FIRST_OMS_ID + id, user: 100 + id % 5, market, buy, price, quantity }
    }

    /// A cancel or an amend, from the order's owner. It never names an order that may yet come to exist.
    fn about(&self, kind: CommandKind, order: i64, price: u16, quantity: u16) -> Command {
        let command = self.order(kind, 1, false, price, quantity);
        match self.orders.binary_search_by_key(&order, |order| order.id).map(|place| self.orders[place]) {
            Ok(Command { user, market, buy, .. }) => Command { order, user, market, buy, ..command },
            Err(_) => Command { order: NO_SUCH_ORDER + order, ..command },
        }
    }

    fn submit(&mut self, sim: &mut Sim, nodes: &mut dyn Nodes, command: Command) {
        self.last_id = command.id;
        self.orders.extend((command.kind != CommandKind::Cancel).then_some(command));
        sim.note(Note::Submitted(command));
        nodes.submit(sim, command);
    }
}

pub fn resolve(node: NodeName, nodes: &dyn Nodes) -> usize {
    match node {
        LEADER => nodes.leader(),
        FOLLOWER => (nodes.leader() + 1) % NODES.len(),
        _ => member(node).unwrap_or_default(),
    }
}

fn strike(sim: &mut Sim, node: NodeName, blow: Blow, length: Time) {
    let fault = match blow {
        Blow::Crash => Fault::Crash(node),
        Blow::Restart => Fault::Restart(node),
        Blow::Pause => Fault::Pause(node),
        Blow::Partition => Fault::Partition(Links { from: Some(node), to: Some(NodeName::fixed("n")), one_way: false }),
    };
    sim.inject(fault, Some(length));
}
