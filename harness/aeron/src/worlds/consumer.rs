//! The world that judges consumers: it funds orders and delivers entries, one instruction at a time.

use std::collections::{BTreeSet, VecDeque};
use std::ops::RangeInclusive;

use lockstride_engine::rpc::Message;
use lockstride_engine::{Launch, Program, Setting, Subject, World};
use lockstride_models::journal_ordering::history::*;
use lockstride_models::journal_ordering::{JournalEntry, Status, Terminal, Trade};
use lockstride_models::{Model, NodeName, Time};
use schemars::JsonSchema;
use serde::Deserialize;

use crate::consumer::{Accounts, Consumer, Maker};
use crate::habits::ConsumerHabits;
use crate::mutant::Planted;
use crate::protocol::{Frame, Journaling, Timer};
use crate::real::{PATIENCE, sole};
use crate::{Input, Sim};

// With these, no balance can overflow in a case of any length.
const ORDERS: RangeInclusive<i64> = 1..=100;
const AMOUNTS: RangeInclusive<i64> = 1..=100_000 * UNIT;
const QUANTITIES: RangeInclusive<i64> = 1..=1_000 * UNIT;

const FIRST_OMS_ID: i64 = 9000;
const GROUP_DISTANCE: i64 = 96;

#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case", deny_unknown_fields)]
#[schemars(rename = "JournalConsumerTopology")]
pub struct Topology {
    /// Entries have no OMS ids, and holds go by `orderId`.
    #[serde(default)]
    layout_a: bool,
}

/// Orders are numbered from 1 to 100, and each belongs to one of three users. Amounts are scaled by 10^8.
#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case", rename_all_fields = "kebab-case", deny_unknown_fields)]
#[schemars(rename = "JournalConsumerOp")]
pub enum Op {
    /// Adds to the available balance of the order's owner.
    Deposit {
        order: i64,
        asset: Asset,
        amount: i64,
    },
    /// Deposits this much, and holds it for the order, unless that has had a hold before.
    Hold {
        order: i64,
        asset: Asset,
        amount: i64,
        /// Order management releases it.
        #[serde(default)]
        managed: bool,
    },
    /// Delivers the next trade, between these two orders. The one with the higher number is the taker.
    Trade {
        buy: i64,
        sell: i64,
        price: i64,
        quantity: i64,
    },
    Terminal {
        order: i64,
        status: Status,
    },
    /// Delivers once more the entry that is this far from the end; 1 is the last.
    Repeat {
        back: usize,
    },
    Snapshot {},
}

pub struct ConsumerWorld {
    layout_a: bool,
    habits: ConsumerHabits,
    player: Player,
    waiting: VecDeque<Instruction>,
    is_busy: bool,
    is_healed: bool,
    held: BTreeSet<i64>,
    entries: Vec<JournalEntry>,
    trades: i64,
}

enum Player {
    /// The one that runs, and what a restart would give.
    InProcess {
        running: Box<dyn Consumer>,
        saved: Box<dyn Consumer>,
    },
    Real(Program),
    Missing,
}

fn owner(order: i64) -> i64 {
    100 + order % 3
}

impl World for ConsumerWorld {
    type Protocol = Journaling;
    type Topology = Topology;
    type Op = Op;

    fn nodes(_: &Topology) -> Vec<NodeName> {
        vec![CONSUMER]
    }

    fn check(_: &Topology, op: &Op) -> Result<(), String> {
        let limits = match *op {
            Op::Deposit { order, amount, .. } | Op::Hold { order, amount, .. } => {
                vec![("order", order, ORDERS), ("amount", amount, AMOUNTS)]
            }
            Op::Trade { buy, sell, price, quantity } => vec![
                ("buy", buy, ORDERS),
                ("sell", sell, ORDERS),
                ("price", price, AMOUNTS),
                ("quantity", quantity, QUANTITIES),
            ],
            Op::Terminal { order, .. } => vec![("order", order, ORDERS)],
            Op::Repeat { .. } | Op::Snapshot {} => vec![],
        };
        let beyond = limits.into_iter().find(|(_, value, range)| !range.contains(value));
        beyond.map_or(Ok(()), |(key, _, range)| Err(format!("`{key}` is from {} to {}", range.start(), range.end())))
    }

    fn model(_: &Topology, _: &Setting) -> Box<dyn Model<Frame, Note>> {
        Box::<ConsumerChecker>::default()
    }

    fn new(sim: &mut Sim, Topology { layout_a }: Topology, subject: &Subject) -> Self {
        let in_process = |make: &dyn Fn() -> Box<dyn Consumer>| Player::InProcess { running: make(), saved: make() };
        let habits = ConsumerHabits::of(sim);
        let player = match (sim.own_code::<Maker>(), subject) {
            (Some(Maker(make)), _) => sim.call_own_code(CONSUMER, |_| in_process(&*make)),
            (None, Subject::Real(programs)) => sole(programs, "consumer").cloned().map(Player::Real),
            (None, _) => Some(in_process(&|| Box::new(Accounts::new(Planted::of(subject), habits)))),
        };
        let player = player.unwrap_or_else(|| {
            sim.harness_fault("a consumer's target file needs `[program.consumer]` or `[run]`");
            Player::Missing
        });
        if let Player::Real(_) = player {
            sim.add_real_node(CONSUMER)
        } else {
            sim.add_node(CONSUMER)
        }
        let (waiting, held, entries) = Default::default();
        let mut world = ConsumerWorld {
            layout_a,
            habits,
            player,
            waiting,
            is_busy: false,
            is_healed: false,
            held,
            entries,
            trades: 0,
        };
        world.start(sim);
        world
    }

    fn apply(&mut self, sim: &mut Sim, op: Op) {
        let (egress_seq, timestamp) =
            ((self.entries.len() as i64 + 1) * GROUP_DISTANCE, sim.setting().wall_millis(sim.now()));
        let oms = |order| if self.layout_a { 0 } else { FIRST_OMS_ID + order };
        match op {
            Op::Deposit { order, asset, amount } => {
                self.waiting.push_back(Instruction::Deposit(Deposit { user: owner(order), asset, amount }))
            }
            Op::Hold { order, asset, amount, managed } if self.held.insert(order) => {
                let (user, key) = (owner(order), if self.layout_a { order } else { oms(order) });
                self.waiting.push_back(Instruction::Deposit(Deposit { user, asset, amount }));
                self.waiting.push_back(Instruction::Hold(Hold { user, key, asset, amount, managed }));
            }
            Op::Trade { buy, sell, price, quantity } if buy != sell => {
                let (taker, maker) = (buy.max(sell), buy.min(sell));
                self.trades += 1;
                self.deliver(JournalEntry::Trade(Trade {
                    egress_seq,
                    timestamp,
                    price,
                    quantity,
                    market_id: 1,
                    trade_id: self.trades,
                    taker_is_buy: taker == buy,
                    taker_user_id: owner(taker),
                    maker_user_id: owner(maker),
                    taker_oms_order_id: oms(taker),
                    maker_oms_order_id: oms(maker),
                    taker_order_id: taker,
                    maker_order_id: maker,
                }));
            }
            Op::Terminal { order: order_id, status } => {
                let (user_id, oms_order_id) = (owner(order_id), oms(order_id));
                let terminal =
                    Terminal { egress_seq, order_id, user_id, market_id: 1, status, timestamp, oms_order_id };
                self.deliver(JournalEntry::Terminal(terminal));
            }
            Op::Repeat { back } => self
                .waiting
                .extend(self.entries.iter().rev().nth(back.saturating_sub(1)).copied().map(Instruction::Apply)),
            Op::Snapshot {} => self.waiting.push_back(Instruction::Snapshot {}),
            Op::Hold { .. } | Op::Trade { .. } => {}
        }
        self.go_on(sim);
    }

    fn handle(&mut self, sim: &mut Sim, input: Input) {
        match input {
            Input::Adapter(_, Message::Answer { method, result }) => {
                let state = result.map(|result| sim.read_result(CONSUMER, method, &result));
                let Some(answer) = state.map_err(|error| error.message).transpose() else { return };
                sim.note(Note::Answered(answer));
                self.is_busy = false;
            }
            Input::Adapter(_, Message::Call { method, .. }) => sim.refuse_method(CONSUMER, &method, &[]),
            Input::Stopping(_) => {
                self.is_busy = true;
                sim.terminate(CONSUMER);
            }
            Input::Started(_) => self.start(sim),
            Input::Heal => self.is_healed = true,
            _ => {}
        }
        self.go_on(sim);
    }
}

impl ConsumerWorld {
    fn deliver(&mut self, entry: JournalEntry) {
        self.entries.push(entry);
        self.waiting.push_back(Instruction::Apply(entry));
    }

    fn start(&mut self, sim: &mut Sim) {
        match &mut self.player {
            Player::InProcess { running, saved } => drop(sim.call_own_code(CONSUMER, |_| *running = saved.snapshot())),
            Player::Real(program) => sim.launch(CONSUMER, Launch::adapter(program.clone())),
            Player::Missing => {}
        }
        self.is_busy = false;
        self.waiting.push_front(Instruction::State {});
        self.go_on(sim);
    }

    fn go_on(&mut self, sim: &mut Sim) {
        if sim.is_paused(CONSUMER) {
            return sim.set_timer(CONSUMER, Time::ZERO, Timer::Consumer);
        }
        while !self.is_busy && sim.is_up(CONSUMER) {
            match self.waiting.pop_front() {
                Some(instruction) => self.instruct(sim, instruction),
                None if self.is_healed => return sim.finish(),
                None => return,
            }
        }
    }

    fn instruct(&mut self, sim: &mut Sim, instruction: Instruction) {
        sim.note(Note::Instructed(instruction));
        let Player::InProcess { running, saved } = &mut self.player else {
            let method = match instruction {
                Instruction::Deposit(_) => "deposit",
                Instruction::Hold(_) => "hold",
                Instruction::Apply(_) => "apply",
                Instruction::Snapshot {} => "save",
                Instruction::State {} => "state",
            };
            self.is_busy = true;
            return sim.request(CONSUMER, method, &instruction, PATIENCE);
        };
        let answer = sim.call_own_code(CONSUMER, |_| {
            let mut fault = false;
            match instruction {
                Instruction::Deposit(deposit) => running.deposit(deposit),
                Instruction::Hold(hold) => running.hold(hold),
                Instruction::Apply(entry) => fault = running.apply(entry)?,
                Instruction::Snapshot {} => *saved = running.snapshot(),
                Instruction::State {} => {}
            }
            if self.habits.saves_each_change {
                *saved = running.snapshot();
            }
            Ok(State { fault, ..running.state() })
        });
        self.is_busy = answer.is_none();
        answer.into_iter().for_each(|answer| sim.note(Note::Answered(answer)));
    }
}
