//! River's unique jobs: the key, and the table that refuses a second job with it.

mod abilities;
mod call;
mod checker;
mod job;
pub mod key;
mod moment;
mod note;
mod op;
mod row;
mod rules;
mod state;

pub use abilities::{Abilities, PROFILE_KINDS, Route, profile_paths};
pub use call::{Call, Change, Chore, Failure, FailureKind, Inserted, KeyAnswer, Probe, Reply, Ticket};
pub use checker::Checker;
pub use job::{DEFAULT_QUEUE, ECHO_KIND, Job, Path, TypeStyle};
pub use moment::Moment;
pub use note::Note;
pub use op::{Aim, CLIENTS, OBSERVER, Op, PRIMARY, Replication, STANDBY, Topology};
pub use row::{Key, NOTIFY_CHANNEL, Row, Sight, TOKEN_MEMBER, Token};
pub use rules::*;
pub use state::{Mask, State};
