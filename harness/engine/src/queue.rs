//! The event queue.

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use lockstride_models::Time;

/// Gives its items by deadline, and ties in the order in which they were pushed.
pub struct EventQueue<T> {
    /// Only small keys are sifted; the items stay in their slots.
    order: BinaryHeap<Reverse<(Time, u64, usize)>>,
    slots: Vec<Option<T>>,
    free: Vec<usize>,
    pushed: u64,
}

impl<T> EventQueue<T> {
    pub fn new() -> Self {
        EventQueue { order: BinaryHeap::new(), slots: vec![], free: vec![], pushed: 0 }
    }

    pub fn push(&mut self, at: Time, item: T) {
        let slot = self.free.pop().unwrap_or_else(|| {
            self.slots.push(None);
            self.slots.len() - 1
        });
        self.slots[slot] = Some(item);
        self.pushed += 1;
        self.order.push(Reverse((at, self.pushed, slot)));
    }

    pub fn next_deadline(&self) -> Option<Time> {
        self.order.peek().map(|Reverse((at, ..))| *at)
    }

    pub fn pop(&mut self) -> Option<T> {
        let Reverse((.., slot)) = self.order.pop()?;
        self.free.push(slot);
        self.slots[slot].take()
    }
}
