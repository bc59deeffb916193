//! Guided runs: a case from the corpus, changed at the point where it reached something rare.
//!
//! The seed stays, so the run is the same up to the first change, and a new fault can be aimed at one frame.

use lockstride_engine::random::{Rng, Stream};
use lockstride_engine::{Case, Step};
use lockstride_models::Time;

use crate::space::{any_scale, one_of};
use crate::spot::Spot;
use crate::{Space, chain};

const MOST_STEPS: usize = 60;
const MOST_CHAINS: usize = 4;
/// How long after its lead a change may come, and how long the faults then have to work.
const REACH: Time = Time::secs(40);

pub fn mutate(space: &Space, mut case: Case, lead: Option<Spot>, stream: &mut Stream) -> Option<Case> {
    match lead {
        Some(spot) if stream.random_ratio(4, 5) => carry_on(space, &mut case, &spot, stream),
        _ => {
            for _ in 0..stream.random_range(1..=3) {
                shake(space, &mut case, stream);
            }
        }
    }
    while case.steps.len() > MOST_STEPS && case.steps.iter().any(Step::is_fault) {
        remove_fault(&mut case, stream);
    }
    space.tidy(case)
}

/// Keeps what led to `spot`, and makes something else go wrong there.
fn carry_on(space: &Space, case: &mut Case, spot: &Spot, stream: &mut Stream) {
    case.steps.retain(|step| step.at <= spot.since || !step.is_fault() || stream.random());
    let strikes = spot.is_request() && stream.random_ratio(2, 3);
    if strikes {
        case.steps.extend(chain::starting_at(space, spot, stream));
    }
    if stream.random() {
        let chains = stream.random_range(1..=MOST_CHAINS);
        case.steps.extend(chain::several(space, chains, spot.since, spot.since + REACH / 2, stream));
    }
    let extras = stream.random_range(0..=2) + usize::from(!strikes);
    for _ in 0..extras {
        let after = if stream.random() { Time::ZERO } else { any_scale(REACH, stream) };
        case.steps.extend(space.extra_step(stream, |_| true).map(|step| spot.then(after, step)));
    }
    case.duration = case.duration.max(spot.since + REACH);
}

/// One change anywhere in the case.
fn shake(space: &Space, case: &mut Case, stream: &mut Stream) -> Option<()> {
    match stream.random_range(0..6) {
        0 => remove_fault(case, stream),
        1 => case.seed = stream.random::<u32>().into(),
        2 => {
            let other = space.scenario.draw_setting(case.seed, stream, space.real_time).ok()?.topology;
            let (key, value) = *one_of(&other.iter().collect::<Vec<_>>(), stream)?;
            case.topology.insert(key.clone(), value.clone());
        }
        3 => {
            let step = *one_of(&faults(case), stream)?;
            case.steps[step].at = one_of(&case.steps, stream)?.at + any_scale(REACH, stream);
        }
        _ => case.steps.push(space.extra_step(stream, |_| true)?),
    }
    Some(())
}

fn faults(case: &Case) -> Vec<usize> {
    (0..case.steps.len()).filter(|index| case.steps[*index].is_fault()).collect()
}

fn remove_fault(case: &mut Case, stream: &mut Stream) {
    if let Some(index) = one_of(&faults(case), stream) {
        case.steps.remove(*index);
    }
}
