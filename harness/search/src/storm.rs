//! Storms: nodes fail, come back and change roles many times in one busy run.
//!
//! A fault that needs one node to be promoted and then restarted, with work in between, takes too many lucky draws
//! when a run has only a few outages, each of them long.

use lockstride_engine::random::{self, Rng, Stream};
use lockstride_engine::{Case, Step};
use lockstride_models::Time;

use crate::Space;
use crate::space::any_scale;

const OUTAGES: std::ops::RangeInclusive<usize> = 6..=16;
const MOST_OPERATIONS: usize = 40;
const LONGEST_OUTAGE: Time = Time::secs(10);

/// Nothing if the file has no fault on a node.
pub fn draw(space: &Space, seed: u64) -> Option<Case> {
    let mut stream = random::stream(seed, "storm");
    let mut case = space.uniform(seed).ok()?;
    case.steps.retain(|step| !step.is_fault());
    for _ in 0..stream.random_range(OUTAGES) {
        let outage = space.extra_step(&mut stream, |template| template.strikes_a_node)?;
        case.steps.push(shortened(outage, &mut stream));
    }
    for _ in 0..stream.random_range(0..=MOST_OPERATIONS) {
        case.steps.extend(space.extra_step(&mut stream, |template| !template.is_fault));
    }
    space.tidy(case)
}

/// The step with a short length, if it has a length.
pub fn shortened(mut step: Step, stream: &mut Stream) -> Step {
    if let Some(length) = step.fields.get_mut("for") {
        *length = serde_json::json!(any_scale(LONGEST_OUTAGE, stream));
    }
    step
}
