//! An orderly consumer goes through a broker failover under turmoil, and its planted bug is found.
//!
//! `cargo run -p lockstride-turmoil --example turmoil_failover`

#[path = "../../bridge/demo/connection.rs"]
mod connection;
#[path = "../../bridge/demo/find_the_bug.rs"]
mod find_the_bug;
#[path = "../../bridge/demo/orderly_consumer.rs"]
mod orderly_consumer;

/// All that differs from the example for madsim.
mod runtime {
    pub use lockstride_turmoil::{Exit, Harness, host};
    pub use tokio::time::{sleep, timeout};
    pub use turmoil::net::TcpStream;
}

fn main() -> std::process::ExitCode {
    find_the_bug::main()
}
