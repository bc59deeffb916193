//! The system's own PostgreSQL, Redis and NATS as nodes of a run.
//!
//! A world calls [`Servers::start`] in its `new`, and offers every input to [`Servers::handle`]. Its protocol has
//! [`Splitter`] as its codec, so that each message between a client and a server crosses the engine's links.

mod find;
mod layout;
mod member;
mod nats;
mod observer;
mod postgres;
mod redis;
mod servers;
mod split;

pub use find::{Installed, Missing};
pub use layout::{Layout, Product, Standby};
pub use lockstride_models::wire::REQUESTS;
pub use member::Login;
pub use observer::{QueryId, Rows, SqlError};
pub use postgres::literal;
pub use servers::{Heard, Servers};
pub use split::{Carries, Splitter, label};
