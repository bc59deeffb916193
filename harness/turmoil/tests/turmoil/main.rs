//! The turmoil host.

mod bursts;
#[path = "../../../bridge/demo/connection.rs"]
mod connection;
mod joining;
#[path = "../../../bridge/demo/misbehaving.rs"]
mod misbehaving;
#[path = "../../../bridge/demo/reference_adapter.rs"]
mod reference_adapter;
#[path = "../../../bridge/demo/same_verdicts.rs"]
mod same_verdicts;

mod runtime {
    use lockstride::engine::Step;
    pub use lockstride_turmoil::{Exit, Harness, host};
    pub use tokio::spawn;
    pub use tokio::time::{Instant, sleep};
    pub use turmoil::net::TcpStream;

    /// turmoil cannot pause a client.
    pub const UNREACHABLE: fn(&Step) -> bool =
        |step| step.action == "pause" && step.fields["node"].as_str().is_some_and(|node| node.starts_with('c'));
}
