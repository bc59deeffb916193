//! The real name server and brokers. `LOCKSTRIDE_BROKER` names another release, as in `rocketmq-broker@5.4.0`.

mod faults;
mod same_verdicts;
#[path = "../support/mod.rs"]
mod support;

use lockstride::engine::Programs;
use lockstride_hosts::Level;

fn target() -> String {
    std::env::var("LOCKSTRIDE_BROKER").unwrap_or("rocketmq-broker".into())
}

/// `None` is a visible skip.
fn servers() -> Option<Programs> {
    let probe = lockstride_hosts::level().unwrap();
    if probe.level < Level::Full {
        support::skip(&target(), &probe.reasons.join("; "))
    } else {
        support::build(&target())
    }
}
