//! The madsim host. `cargo madsim-test` runs these.
#![cfg(madsim)]

#[path = "../../../bridge/demo/connection.rs"]
mod connection;
#[path = "../../../bridge/demo/misbehaving.rs"]
mod misbehaving;
#[path = "../../../bridge/demo/reference_adapter.rs"]
mod reference_adapter;
#[path = "../../../bridge/demo/same_verdicts.rs"]
mod same_verdicts;

mod runtime {
    use lockstride::engine::Step;
    pub use lockstride_madsim::{Exit, Harness, host};
    pub use madsim::net::TcpStream;
    pub use madsim::task::spawn;
    pub use madsim::time::{Instant, sleep};

    pub const UNREACHABLE: fn(&Step) -> bool = |_| false;
}
