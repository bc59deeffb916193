//! Faults that follow each other: a request fails, and so does what the target tries next.
//!
//! Code that recovers from one fault is the least tested against a second, and faults drawn apart seldom meet there.

use lockstride_engine::Step;
use lockstride_engine::random::{Rng, Stream};
use lockstride_models::Time;

use crate::Space;
use crate::space::one_of;
use crate::spot::Spot;

const LONGEST: usize = 5;

/// Fails the request at `first` and the next few of its kind, each in a way of its own. After any of them, the next
/// request of some other kind may fail too.
pub fn starting_at(space: &Space, first: &Spot, stream: &mut Stream) -> Vec<Step> {
    let (mut steps, mut spot) = (vec![], first.clone());
    for _ in 0..stream.random_range(2..=LONGEST) {
        let failure = match stream.random_range(0..9) {
            0 => space.extra_step(stream, |template| template.is_outage).map(|step| spot.then(Time::ZERO, step)),
            1 | 2 => spot.reset(space),
            _ => None,
        };
        steps.extend(failure.or_else(|| strike(space, &spot, stream)));
        if stream.random_ratio(1, 3) {
            let other = space.next_request(Time::ZERO, stream).and_then(|other| strike(space, &other, stream));
            steps.extend(other.map(|step| spot.then(Time::ZERO, step)));
        }
        spot = spot.next_of_its_kind();
    }
    steps
}

/// Chains on `count` kinds of request, each from `earliest` or from some time up to `latest`.
pub fn several(space: &Space, count: usize, earliest: Time, latest: Time, stream: &mut Stream) -> Vec<Step> {
    let mut steps = vec![];
    for _ in 0..count {
        let wait = if stream.random() { 0 } else { stream.random_range(0..=(latest - earliest).as_millis() / 1000) };
        let first = space.next_request(earliest + Time::secs(wait), stream);
        steps.extend(first.iter().flat_map(|first| starting_at(space, first, stream)));
    }
    steps
}

/// An error is as likely as a loss, however many codes there are.
fn strike(space: &Space, spot: &Spot, stream: &mut Stream) -> Option<Step> {
    let (errors, losses): (Vec<_>, Vec<_>) = spot.strikes(space).into_iter().partition(|step| step.action == "error");
    let ways = if losses.is_empty() || !errors.is_empty() && stream.random() { errors } else { losses };
    let mut step = one_of(&ways, stream)?.clone();
    if stream.random_ratio(1, 6) {
        step.fields.insert("times".into(), stream.random_range(2..=6).into());
    }
    Some(step)
}
