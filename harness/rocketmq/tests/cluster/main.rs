//! The simulated cluster and the codec, as their users meet them.

mod bench;
mod differential;
mod failover;
mod requests;
mod serving;
mod steps;
mod wire;
