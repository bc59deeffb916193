//! An orderly consumer goes through a broker failover under madsim, and its planted bug is found.
//!
//! `cargo madsim-example`

#[cfg(madsim)]
#[path = "../../bridge/demo/connection.rs"]
mod connection;
#[cfg(madsim)]
#[path = "../../bridge/demo/find_the_bug.rs"]
mod find_the_bug;
#[cfg(madsim)]
#[path = "../../bridge/demo/orderly_consumer.rs"]
mod orderly_consumer;

/// All that differs from the example for turmoil.
#[cfg(madsim)]
mod runtime {
    pub use lockstride_madsim::{Exit, Harness, host};
    pub use madsim::net::TcpStream;
    pub use madsim::time::{sleep, timeout};
}

#[cfg(madsim)]
fn main() -> std::process::ExitCode {
    find_the_bug::main()
}

#[cfg(not(madsim))]
fn main() -> std::process::ExitCode {
    eprintln!("error: built without `--cfg madsim`. Run `cargo madsim-example`, with RUSTFLAGS unset");
    std::process::ExitCode::FAILURE
}
