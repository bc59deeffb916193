//! What the MUST rules leave to a consumer. The usual choices are Java's, and a variant makes others.

use lockstride_engine::Leeway;
use lockstride_models::Time;

#[derive(Clone, Copy)]
pub struct Habits {
    // A consumer's settings override these six.
    pub client_lease: Time,
    pub renewal: Time,
    pub rebalance: Time,
    pub route_poll: Time,
    pub heartbeat: Time,
    pub commit: Time,

    pub first_commit: Time,
    /// For the requests that have no timeout of their own.
    pub timeout: Time,
    pub lock_timeout: Time,
    pub query_timeout: Time,
    pub send_back_timeout: Time,
    /// For all the sends of a publication together.
    pub publication_deadline: Time,
    pub most_sends: u32,

    pub pull_size: i32,
    pub pull_hold: Time,
    pub after_pull_error: Time,
    /// Pulls pause while more messages than this wait for the listener.
    pub read_ahead: usize,
    /// Bounds the batch that the consumer's settings allow.
    pub most_in_a_call: usize,
    pub most_concurrent_calls: u32,

    pub between_rebalances: Time,
    pub wait_for_call: Time,
    pub before_first_pull: Time,
    pub after_grant: Time,
    pub after_refusal: Time,
    pub longer_suspend: Time,
    pub after_failed_handover: Time,

    /// Like cards, where Java gives each member a block.
    pub deals_queues: bool,
    pub ignores_notice_of_members: bool,
    pub queries_offset_once: bool,
    pub drops_refused_queue: bool,
    pub commits_after_each_call: bool,
    pub pulls_without_commit: bool,
    pub shuns_slaves: bool,
    pub keeps_silent_connection: bool,
    pub polls_after_lost_connection: bool,
    pub ignores_set_counter: bool,
    /// A send-back from an orderly listener, and a publication from a concurrent one.
    pub swaps_handovers: bool,
    /// Of a failed batch, only what has not been handed over comes again.
    pub splits_failed_batch: bool,
    /// After a failed handover it tries another, with no call in between.
    pub repeats_handover: bool,
    /// A concurrent listener's messages are retried from memory until the budget is spent.
    pub retries_from_memory: bool,
    pub calls_newest_first: bool,
    pub commits_before_last_unlock: bool,
    pub leaves_without_unlock: bool,
}

impl Habits {
    /// The slowest choices together must still bring progress within the 170 s of OR-41.
    pub fn new(mut leeway: Leeway) -> Habits {
        Habits {
            client_lease: leeway.millis(30_000, [8_000, 60_000]),
            renewal: leeway.millis(20_000, [3_000, 55_000]),
            rebalance: leeway.millis(20_000, [3_000, 30_000]),
            route_poll: leeway.millis(30_000, [5_000, 45_000]),
            heartbeat: leeway.millis(30_000, [5_000, 60_000]),
            commit: leeway.millis(5_000, [1_000, 60_000]),

            first_commit: leeway.millis(10_000, [0, 60_000]),
            timeout: leeway.millis(3_000, [500, 6_000]),
            lock_timeout: leeway.millis(1_000, [300, 6_000]),
            query_timeout: leeway.millis(5_000, [300, 10_000]),
            send_back_timeout: leeway.millis(5_000, [300, 20_000]),
            publication_deadline: leeway.millis(3_000, [300, 15_000]),
            most_sends: leeway.size(3, [1, 8]),

            pull_size: leeway.size(32, [1, 1024]),
            pull_hold: leeway.millis(15_000, [1_000, 20_000]),
            after_pull_error: leeway.millis(1_000, [300, 10_000]),
            read_ahead: leeway.size(usize::MAX, [0, usize::MAX]),
            most_in_a_call: leeway.size(usize::MAX, [1, usize::MAX]),
            most_concurrent_calls: leeway.size(20, [1, 500]),

            between_rebalances: leeway.millis(1_000, [300, 10_000]),
            wait_for_call: leeway.millis(500, [0, 3_000]),
            before_first_pull: leeway.millis(500, [0, 5_000]),
            after_grant: leeway.millis(10, [0, 1_000]),
            after_refusal: leeway.millis(3_000, [500, 20_000]),
            longer_suspend: leeway.millis(0, [0, 4_000]),
            after_failed_handover: leeway.millis(5_000, [500, 60_000]),

            deals_queues: leeway.departs(),
            ignores_notice_of_members: leeway.departs(),
            queries_offset_once: leeway.departs(),
            drops_refused_queue: leeway.departs(),
            commits_after_each_call: leeway.departs(),
            pulls_without_commit: leeway.departs(),
            shuns_slaves: leeway.departs(),
            keeps_silent_connection: leeway.departs(),
            polls_after_lost_connection: leeway.departs(),
            ignores_set_counter: leeway.departs(),
            swaps_handovers: leeway.departs(),
            splits_failed_batch: leeway.departs(),
            repeats_handover: leeway.departs(),
            retries_from_memory: leeway.departs(),
            calls_newest_first: leeway.departs(),
            commits_before_last_unlock: leeway.departs(),
            leaves_without_unlock: leeway.departs(),
        }
    }
}
