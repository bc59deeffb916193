//! What the MUST rules leave to a writer, a reader and a consumer. A variant makes other choices than the usual ones.

use lockstride_engine::Leeway;
use lockstride_models::Time;
use lockstride_models::journal_ordering::codec::Layout;

use crate::Sim;

#[derive(Clone, Copy)]
pub struct WriterHabits {
    /// A leader is heard from about this often, and is replaced after five to ten times as long.
    pub heartbeat: Time,
    /// Each entry of the log takes this many bytes, so `egressSeq` is sparse.
    pub log_entry_length: i64,
    /// Usually small, so that a short stall fills it.
    pub ring_capacity: usize,
    /// Usually fewer than many a group has, so that a recording can end inside one.
    pub messages_per_flush: usize,
    pub flush_period: Time,

    pub layout: Layout,
    /// A group has all its trades before its first terminal.
    pub trades_first: bool,
    pub ignores_unknown_orders: bool,
    pub records_anew_at_snapshot: bool,
    pub replays_whole_log: bool,
    pub never_purges: bool,
}

impl WriterHabits {
    pub fn of(sim: &Sim) -> WriterHabits {
        let mut leeway = Leeway::of(sim, "the writers' habits");
        WriterHabits {
            heartbeat: leeway.millis(200, [80, 1_000]),
            log_entry_length: leeway.size(96, [32, 1 << 33]),
            ring_capacity: leeway.size(16, [1, 4096]),
            messages_per_flush: leeway.size(3, [1, 1024]),
            flush_period: leeway.millis(1, [0, 900]),

            layout: if leeway.departs() { Layout::A } else { Layout::B },
            trades_first: leeway.departs(),
            ignores_unknown_orders: leeway.departs(),
            records_anew_at_snapshot: leeway.departs(),
            replays_whole_log: leeway.departs(),
            never_purges: leeway.departs(),
        }
    }
}

#[derive(Clone, Copy)]
pub struct ReaderHabits {
    /// Between epochs, and between the probes of one.
    pub tick: Time,
    /// A source that is silent for this many ticks counts as dead.
    pub silent_ticks: u32,

    pub tries_nodes_backwards: bool,
    pub forwards_every_terminal: bool,
    /// Trades wait in their batch for a terminal or the next tick.
    pub holds_batch: bool,
    pub passes_broken_message: bool,
}

impl ReaderHabits {
    pub fn of(sim: &Sim) -> ReaderHabits {
        let mut leeway = Leeway::of(sim, "the reader's habits");
        ReaderHabits {
            tick: leeway.millis(1_000, [200, 10_000]),
            silent_ticks: leeway.size(3, [1, 3]),

            tries_nodes_backwards: leeway.departs(),
            forwards_every_terminal: leeway.departs(),
            holds_batch: leeway.departs(),
            passes_broken_message: leeway.departs(),
        }
    }
}

#[derive(Clone, Copy, Default)]
pub struct ConsumerHabits {
    /// It comes back from a restart with all that it had, and not with its last snapshot.
    pub saves_each_change: bool,
    /// Its balances come in another order, and without those that are zero.
    pub lists_balances_backwards: bool,
}

impl ConsumerHabits {
    pub fn of(sim: &Sim) -> ConsumerHabits {
        let mut leeway = Leeway::of(sim, "the consumer's habits");
        ConsumerHabits { saves_each_change: leeway.departs(), lists_balances_backwards: leeway.departs() }
    }
}
