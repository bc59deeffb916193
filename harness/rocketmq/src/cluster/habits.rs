//! What the MUST rules leave to a broker. The usual choices are the real one's, and a variant makes others.

use lockstride_engine::Leeway;
use lockstride_models::Time;

#[derive(Clone, Copy)]
pub struct Habits {
    /// How often it looks for delayed messages that are due. DL-12 allows a copy to be half a second late.
    pub schedule_scan: Time,
    pub schedule_flush: Time,
    /// How often it looks for held pulls whose time is up.
    pub hold_scan: Time,
    pub most_in_a_pull: usize,
    /// How long it really takes to flush or copy offsets, in percent of the period. DL-22 allows up to three periods.
    pub period_percent: u64,

    pub frees_locks_on_disconnect: bool,
    /// A group's lock does not send its messages to the dead-letter queue.
    pub counts_only: bool,
    pub releases_longest_delay_first: bool,
    pub adds_no_region: bool,
    /// A send-back's origin is the message's own id, and not its offset id.
    pub origin_is_unique_key: bool,
    pub retries_in_last_queue: bool,
}

impl Habits {
    pub fn new(mut leeway: Leeway) -> Habits {
        Habits {
            schedule_scan: leeway.millis(100, [1, 450]),
            schedule_flush: leeway.millis(10_000, [1, 60_000]),
            hold_scan: leeway.millis(5_000, [10, 10_000]),
            most_in_a_pull: leeway.size(32, [1, 1024]),
            period_percent: leeway.size(100, [10, 295]),

            frees_locks_on_disconnect: leeway.departs(),
            counts_only: leeway.departs(),
            releases_longest_delay_first: leeway.departs(),
            adds_no_region: leeway.departs(),
            origin_is_unique_key: leeway.departs(),
            retries_in_last_queue: leeway.departs(),
        }
    }

    pub fn stretch(&self, period: Time) -> Time {
        if self.period_percent == 100 { period } else { period / 100 * self.period_percent }
    }
}
