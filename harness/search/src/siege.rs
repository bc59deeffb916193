//! Sieges: requests of most kinds fail several times in a row, and afterwards the cluster and the workload change.
//!
//! A failed recovery often leaves damage, such as a timer that is never set again, which does no harm until the next
//! failover or the next new member. So the changes come after the failures.

use lockstride_engine::random::{self, Rng, Stream};
use lockstride_engine::{Case, Step};
use lockstride_models::Time;

use crate::spot::Spot;
use crate::storm::shortened;
use crate::{Space, chain};

const MOST_EXTRA_OPERATIONS: usize = 6;

pub fn draw(space: &Space, seed: u64) -> Option<Case> {
    let stream = &mut random::stream(seed, "siege");
    let mut case = space.uniform(seed).ok()?;
    case.steps.retain(|step| !step.is_fault() || stream.random_ratio(1, 4));
    for _ in 0..stream.random_range(0..=MOST_EXTRA_OPERATIONS) {
        case.steps.extend(space.extra_step(stream, |template| !template.is_fault));
    }
    case.steps.extend(failures(space, case.duration / 3, stream));
    case.steps.extend(changes(space, case.duration, stream));
    case.duration += case.duration / 2;
    space.tidy(case)
}

/// Chains that begin together, at the start of the run or as its connections break, so that they overlap.
fn failures(space: &Space, latest: Time, stream: &mut Stream) -> Vec<Step> {
    let since =
        Time::secs(if stream.random_ratio(1, 3) { 0 } else { stream.random_range(0..=latest.as_millis() / 1000) });
    let mut steps = vec![];
    if since > Time::ZERO && stream.random_ratio(2, 3) {
        steps.extend(space.reset_of_all(since));
    }
    let share_struck = stream.random_range(0.5..1.0);
    for kind in space.request_kinds() {
        if stream.random_bool(share_struck) {
            steps.extend(chain::starting_at(space, &Spot::first_request(kind, since), stream));
        }
    }
    steps
}

/// Most of the file's operations and faults on nodes, soon after `earliest`.
fn changes(space: &Space, earliest: Time, stream: &mut Stream) -> Vec<Step> {
    let share_made = stream.random_range(0.4..1.0);
    let mut steps = vec![];
    for (index, template) in space.templates.iter().enumerate() {
        if (template.strikes_a_node || !template.is_fault && template.varies) && stream.random_bool(share_made) {
            let change = space.scenario.draw_step(index, stream, space.real_time).ok();
            steps.extend(change.map(|step| shortened(Step { at: earliest + step.at / 3, ..step }, stream)));
        }
    }
    steps
}
