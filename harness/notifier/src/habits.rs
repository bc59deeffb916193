//! What the MUST rules leave to a router and its subscriptions. The usual choices are substrate's, and a variant makes
//! others.

use lockstride_engine::Leeway;
use lockstride_models::Time;

use crate::Sim;

#[derive(Clone, Copy)]
pub(crate) struct Habits {
    pub poll: Time,
    pub redial: Time,
    pub stop_deadline: Time,
    /// Bounds the entries that a journal subscription buffers, below the topology's `queue`.
    pub read_ahead: usize,

    pub calls_newest_first: bool,
    /// A dispatch leaves out a handler that is cancelled on the way.
    pub heeds_late_cancel: bool,
    /// Its payloads have another order, spaces and a member more.
    pub writes_other_json: bool,
    /// It drops a payload whose members are not strings.
    pub reads_strictly: bool,
    pub drops_while_disconnected: bool,
    /// Notifications do not wake its subscriptions.
    pub only_polls: bool,
    /// It believes a Deleted notification only if the store agrees.
    pub checks_deleted: bool,
    pub keeps_every_atom_value: bool,
    pub cancel_drops_buffer: bool,
    pub outlives_failed_read: bool,
}

impl Habits {
    pub fn of(sim: &Sim) -> Habits {
        let mut leeway = Leeway::of(sim, "the routers' habits");
        Habits {
            poll: leeway.millis(1_000, [200, 25_000]),
            redial: leeway.millis(1_000, [100, 25_000]),
            stop_deadline: leeway.millis(5_000, [0, 5_000]),
            read_ahead: leeway.size(usize::MAX, [1, usize::MAX]),

            calls_newest_first: leeway.departs(),
            heeds_late_cancel: leeway.departs(),
            writes_other_json: leeway.departs(),
            reads_strictly: leeway.departs(),
            drops_while_disconnected: leeway.departs(),
            only_polls: leeway.departs(),
            checks_deleted: leeway.departs(),
            keeps_every_atom_value: leeway.departs(),
            cancel_drops_buffer: leeway.departs(),
            outlives_failed_read: leeway.departs(),
        }
    }
}
