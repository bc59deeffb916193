//! What the MUST rules leave to a producer. The usual choices are Go's, and a variant makes others.

use lockstride_engine::Leeway;
use lockstride_models::Time;

#[derive(Clone, Copy)]
pub struct Habits {
    pub between_statements: Time,
    /// UK-29 excuses no longer one than the usual.
    pub notify_cooldown: Time,
    pub scheduler_delay: Time,

    pub connects_for_each_call: bool,
    /// It finds a key that a batch repeats by itself, and does not leave that to the database.
    pub checks_batch: bool,
    /// A batch takes one statement for each job, and the last job goes first.
    pub inserts_backwards: bool,
    pub notifies_before_insert: bool,
    pub notifies_for_any_state: bool,
    /// Outside a caller's transaction, it starts again if it has lost a deadlock.
    pub outlives_deadlock: bool,
    /// Likewise, once, if the connection is lost before the commit has been sent.
    pub outlives_cut: bool,
}

impl Habits {
    pub fn new(mut leeway: Leeway) -> Habits {
        Habits {
            between_statements: leeway.millis(0, [0, 400]),
            notify_cooldown: leeway.millis(100, [0, 100]),
            scheduler_delay: leeway.millis(2_000, [0, 14_000]),

            connects_for_each_call: leeway.departs(),
            checks_batch: leeway.departs(),
            inserts_backwards: leeway.departs(),
            notifies_before_insert: leeway.departs(),
            notifies_for_any_state: leeway.departs(),
            outlives_deadlock: leeway.departs(),
            outlives_cut: leeway.departs(),
        }
    }
}
