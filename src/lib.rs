//! Judges real messaging clients and brokers against reference models, on virtual time, while the network fails.
//!
//! One test for each scenario, in a test file with `harness = false`:
//!
//! ```no_run
//! fn main() -> std::process::ExitCode {
//!     lockstride::tests(["my-client.toml"])
//! }
//! ```
//!
//! Or from inside an ordinary `#[test]`:
//!
//! ```
//! lockstride::Run::new("reference").suite("orderly-retry").scenario("three-minutes").seeds(3).assert_conforms();
//! ```
//!
//! A target is `reference`, `mutant:NAME`, a bundled `NAME[@VERSION]` or the path of a target file. [`Run::own`] takes
//! Rust code in the test's own process.

mod each;
mod error;
mod fuzz;
mod init;
pub mod journal;
mod known;
mod out_folder;
mod recording;
mod registry;
mod replay;
mod run;
mod runner;
mod saved_case;
mod selftest;
mod target;
mod test_harness;

pub use error::Error;
pub use fuzz::Budget;
pub use init::Starter;
pub use lockstride_aeron as aeron;
pub use lockstride_engine as engine;
pub use lockstride_engine::OwnCode;
pub use lockstride_models as models;
pub use lockstride_notifier as notifier;
pub use lockstride_reports as reports;
pub use lockstride_reports::{Results, Shard, Status, Verdict};
pub use lockstride_river as river;
pub use lockstride_rocketmq as rocketmq;
pub use lockstride_search as search;
pub use out_folder::OutFolder;
pub use recording::Recording;
pub use registry::Registry;
pub use replay::Replayed;
pub use run::Run;
pub use runner::Observer;
pub use selftest::{Accusation, Catch, Selftest};
pub use target::Target;
pub use test_harness::tests;
