//! Unique options, periods, their boundaries, and zones.

use jiff::tz::Offset;
use lockstride_engine::random::{Rng, Stream};
use lockstride_models::Time;
use lockstride_models::unique_keys::key::{REQUIRED_STATES, YEAR_ONE};
use lockstride_models::unique_keys::{Job, Moment, Probe, Route, State};
use rand::seq::SliceRandom;
use smol_str::SmolStr;

use super::pick;

const SECOND: i128 = 1_000_000_000;
const YEAR: i128 = 365 * 24 * 3600 * SECOND;
const HOUR: Time = Time::secs(3600);
const ROUND_PERIODS: [Time; 5] = [Time::secs(1), Time::secs(60), Time::secs(900), HOUR, Time::secs(24 * 3600)];
const ODD_PERIODS: [Time; 7] = [
    Time::millis(1500),
    Time::nanos(1_000_000_001),
    Time::secs(7),
    Time::secs(7 * 60),
    Time::secs(7 * 24 * 3600),
    Time::secs(30 * 24 * 3600),
    Time::secs(100 * 365 * 24 * 3600),
];
/// In minutes.
const OFFSETS: [i32; 6] = [-12 * 60, -5 * 60, 60, 5 * 60 + 30, 5 * 60 + 45, 14 * 60];

pub fn vary(stream: &mut Stream, job: &mut Job) {
    (job.by_args, job.by_queue, job.exclude_kind) = (stream.random(), stream.random(), stream.random_ratio(1, 4));
    job.by_period = if stream.random_ratio(1, 3) { HOUR } else { Time::ZERO };
    job.queue = stream.random_ratio(1, 2).then(|| pick(stream, &["default", "mail", "high_priority-2"]).into());
    job.by_state = stream.random_ratio(1, 2).then(|| states(stream));
    if stream.random_ratio(1, 4) {
        job.priority = stream.random_ratio(1, 2).then(|| stream.random_range(1..=4));
        job.max_attempts = stream.random_ratio(1, 2).then(|| stream.random_range(1..100));
        job.tags = stream.random_ratio(1, 2).then(|| "urgent".into()).into_iter().collect();
        job.pending = stream.random_ratio(1, 3);
    }
}

fn states(stream: &mut Stream) -> Vec<SmolStr> {
    let states = State::ALL.into_iter().filter(|state| REQUIRED_STATES.contains(state) || stream.random());
    let mut names: Vec<SmolStr> = states.map(|state| state.name().into()).collect();
    names.shuffle(stream);
    match stream.random_range(0..16) {
        0 => names.clear(),
        1 => names.push(names[0].clone()),
        2 => names.push(pick(stream, &["archived", "Available"]).into()),
        3..5 => {
            let required = pick(stream, &REQUIRED_STATES);
            names.retain(|name| name != required.name());
        }
        _ => {}
    }
    names
}

pub fn period(stream: &mut Stream, probe: &mut Probe, route: Route) {
    let job = &mut probe.job;
    job.by_period = match stream.random_range(0..16) {
        0 => pick(stream, &[Time::nanos(1), Time::millis(1), Time::millis(999), Time::nanos(999_999_999)]),
        1..3 => Time::millis(stream.random_range(1000..1_000_000_000)),
        3..8 => pick(stream, &ODD_PERIODS),
        _ => pick(stream, &ROUND_PERIODS),
    };
    probe.now = moment(stream, job.by_period, route);
    job.scheduled_at = stream.random_ratio(1, 2).then(|| moment(stream, job.by_period, route));
}

/// Mostly at the edge of a period.
fn moment(stream: &mut Stream, period: Time, route: Route) -> Moment {
    let years = if stream.random_ratio(1, 8) { -1700 * YEAR..7900 * YEAR } else { 30 * YEAR..130 * YEAR };
    let (anywhere, period) = (stream.random_range(years), i128::from(period.as_nanos()));
    // The column holds microseconds.
    let tick = if route == Route::Insert { 1000 } else { 1 };
    let start = anywhere - (anywhere - YEAR_ONE) % period;
    let nanos = pick(stream, &[start, start, start - tick, start + tick, start + period / 2, anywhere]);
    let instant = Moment::from_nanos(nanos - nanos.rem_euclid(tick)).unwrap_or_default();
    let minutes = if stream.random_ratio(1, 3) { pick(stream, &OFFSETS) } else { 0 };
    Moment { offset: Offset::from_seconds(minutes * 60).unwrap_or(Offset::UTC), ..instant }
}

/// The same job with periods of a second, for a time at which one of its own periods starts.
pub fn twin(Probe { job, now }: &Probe) -> Option<Probe> {
    let is_at_start = || (now.nanos() - YEAR_ONE) % i128::from(job.by_period.as_nanos()) == 0;
    (ROUND_PERIODS[1..].contains(&job.by_period) && job.scheduled_at.is_none() && is_at_start())
        .then(|| Probe { job: Job { by_period: ROUND_PERIODS[0], ..job.clone() }, now: *now })
}
