//! One unbroken hold of a queue, and the messages pulled under it.

use std::collections::{BTreeMap, VecDeque};
use std::sync::Arc;

use bytes::Bytes;
use lockstride_models::Time;
use lockstride_models::rocketmq::{Message, Queue};

use super::listener::plain_body;
use super::timers::TimerKey;
use super::{Client, Life};

const MOST_BUFFERED: usize = 1000;
const MOST_BUFFERED_BYTES: usize = 100 << 20;

/// What is left over from an earlier tenure of a queue finds nothing under its old id.
pub type TenureId = u64;

pub struct Tenure {
    pub queue: Queue,
    pub phase: Phase,
    /// When it asked for the latest lock that it got. `None` after a refusal.
    pub locked_at: Option<Time>,
    /// A grant that was asked for before this is out of date.
    pub refused_at: Time,
    pub next_pull: i64,
    /// No pull is open or due, until the lock is back or the buffer has room.
    pub pull_parked: bool,
    /// The offset to commit.
    pub position: Option<i64>,
    /// What is next for the listener.
    pub waiting: VecDeque<Held>,
    /// What an orderly listener has seen, with auto-commit off, since its last `COMMIT`.
    pub uncommitted: Vec<Held>,
    /// The size of each message that is pulled and not settled, by offset.
    unsettled: BTreeMap<i64, usize>,
    unsettled_bytes: usize,
    /// The offset after the highest settled message.
    settled_up_to: i64,
    /// Its share of [`Client::working`].
    pub working: u32,
    /// An orderly queue rests until this timer, after a failure or between requests for its lock.
    pub rest: Option<TimerKey>,
    pub relocking: bool,
    /// A rebalance waits for the work to end, at most until this timer.
    pub awaited: Option<TimerKey>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Phase {
    Held,
    /// To be released once its work is done.
    Leaving,
    /// The same after pull result 21, which has fixed the position.
    Displaced,
}

/// A message in the client's memory.
#[derive(Clone)]
pub struct Held {
    pub stored: Arc<Message>,
    /// Decompressed once, since the history keeps the body of every delivery.
    pub body: Bytes,
    pub counter: i32,
}

impl Held {
    pub fn count_failure(&mut self) {
        self.counter = self.counter.saturating_add(1);
    }
}

impl Tenure {
    pub fn new(queue: Queue, locked_at: Time) -> Tenure {
        Tenure {
            queue,
            phase: Phase::Held,
            locked_at: Some(locked_at),
            refused_at: locked_at,
            next_pull: 0,
            pull_parked: false,
            position: None,
            waiting: VecDeque::new(),
            uncommitted: vec![],
            unsettled: BTreeMap::new(),
            unsettled_bytes: 0,
            settled_up_to: 0,
            working: 0,
            rest: None,
            relocking: false,
            awaited: None,
        }
    }

    pub fn buffer(&mut self, stored: Arc<Message>) {
        if self.unsettled.insert(stored.queue_offset, stored.body.len()).is_none() {
            self.unsettled_bytes += stored.body.len();
            self.waiting.push_back(Held { body: plain_body(&stored), counter: stored.reconsume_times, stored });
        }
    }

    pub fn is_empty(&self) -> bool {
        self.unsettled.is_empty()
    }

    pub fn is_full(&self) -> bool {
        self.unsettled.len() > MOST_BUFFERED || self.unsettled_bytes > MOST_BUFFERED_BYTES
    }

    pub fn next_batch(&mut self, most: usize) -> Vec<Held> {
        self.waiting.drain(..most.min(self.waiting.len())).collect()
    }

    pub fn put_back(&mut self, batch: Vec<Held>) {
        batch.into_iter().rev().for_each(|held| self.waiting.push_front(held));
    }

    pub fn settle(&mut self, held: &Held) {
        let offset = held.stored.queue_offset;
        self.unsettled_bytes -= self.unsettled.remove(&offset).unwrap_or(0);
        self.settled_up_to = self.settled_up_to.max(offset + 1);
        let lowest_unsettled = self.unsettled.keys().next().copied().unwrap_or(i64::MAX);
        self.advance(self.settled_up_to.min(lowest_unsettled));
    }

    pub fn advance(&mut self, position: i64) {
        if self.phase != Phase::Displaced {
            self.position = self.position.max(Some(position));
        }
    }
}

impl Client {
    /// The tenure, if new pulls and calls may start under it.
    pub(super) fn active(&mut self, id: TenureId) -> Option<&mut Tenure> {
        self.tenures.get_mut(&id).filter(|tenure| tenure.phase == Phase::Held && self.life == Life::Running)
    }

    pub(super) fn settle(&mut self, id: TenureId, messages: &[Held]) {
        if let Some(tenure) = self.tenures.get_mut(&id) {
            messages.iter().for_each(|held| tenure.settle(held));
        }
    }
}
