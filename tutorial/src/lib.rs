//! A client of a counter, and a suite that judges it. `docs/tutorial.md` goes through both.

pub mod client;
mod model;
mod protocol;
mod reference;
mod suite;
mod world;

pub use suite::Tally;
