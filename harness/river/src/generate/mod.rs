//! Jobs aimed at the parts of a key that clients get wrong, and simpler forms of a job.

mod args;
mod options;
mod paths;
mod simpler;

use lockstride_engine::random::{Rng, Stream};
use lockstride_models::unique_keys::key::{Json, as_go_encodes};
use lockstride_models::unique_keys::{Abilities, Aim, Job, Moment, Probe, Route};
use rand::seq::IndexedRandom;

pub use self::simpler::simpler;

const AIMS: [Aim; 7] = [Aim::Options, Aim::Names, Aim::Names, Aim::Values, Aim::Paths, Aim::Paths, Aim::Periods];
/// An adapter in a typed language has to name each kind that it can insert.
const INSERTED_KINDS: [&str; 2] = ["conformance_other", "email"];
const KINDS: [&str; 5] = ["email", "Sync.v2", "a-b_c", "billing/invoice:send", "report<daily>"];

/// At least one job that the client can be asked for. A second one differs only in what UK-2 leaves out of the key.
pub fn probes(stream: &mut Stream, aim: Option<Aim>, route: Route, abilities: &Abilities) -> Vec<Probe> {
    loop {
        let aim = aim.unwrap_or_else(|| pick(stream, &AIMS));
        let mut drawn = vec![draw(stream, aim, route, abilities)];
        drawn.extend(options::twin(&drawn[0]));
        let fit = |probe: Probe| Some(Probe { job: abilities.fit(route, &probe.job)?, ..probe });
        let fitted: Vec<_> =
            drawn.into_iter().filter_map(fit).filter(|probe| probe.job.open_point().is_none()).collect();
        if !fitted.is_empty() {
            return fitted;
        }
    }
}

fn draw(stream: &mut Stream, aim: Aim, route: Route, abilities: &Abilities) -> Probe {
    let mut probe = Probe { job: Job { by_args: true, ..Job::default() }, now: Moment::default() };
    if aim == Aim::Options || stream.random_ratio(1, 10) {
        options::vary(stream, &mut probe.job);
    }
    if aim == Aim::Periods || probe.job.has_period() {
        options::period(stream, &mut probe, route);
    }
    let job = &mut probe.job;
    if route == Route::Insert && (!abilities.any_job || stream.random_ratio(1, 8)) {
        job.message = args::characters(stream).replace('\0', "").into();
        return probe;
    }
    job.kind = Some(pick(stream, if route == Route::Insert { &INSERTED_KINDS } else { &KINDS }).into());
    let args = match aim {
        Aim::Names => args::with_odd_names(stream),
        Aim::Values => args::with_odd_values(stream, job.by_args),
        Aim::Paths if route == Route::Key && (!abilities.any_job || stream.random_ratio(1, 8)) => {
            paths::of_profile(stream, job)
        }
        Aim::Paths => paths::select(stream, job),
        Aim::Options | Aim::Periods => args::plain(stream),
    };
    let text = match stream.random_range(0..16) {
        0 => spaced(&args, false, true),
        1 => spaced(&args, true, false),
        _ => args.to_string(),
    };
    // Most inserts have text that no encoder would change, since only that puts a MUST rule to the test.
    let text = if route == Route::Insert && !stream.random_ratio(1, 10) { as_go_encodes(&text) } else { text };
    job.args = Some(if route == Route::Insert { text.replace("\\u0000", "\\u0001") } else { text });
    probe
}

fn pick<T: Copy>(stream: &mut Stream, items: &[T]) -> T {
    *items.choose(stream).expect("the lists to pick from are not empty")
}

/// With whitespace around the top-level members, inside their values, or both.
fn spaced(json: &Json, outer: bool, inner: bool) -> String {
    let gap = if outer { " " } else { "" };
    let (items, [open, close]): (Vec<_>, _) = match json {
        Json::Array(items) => (items.iter().map(|item| spaced(item, inner, inner)).collect(), ['[', ']']),
        Json::Object(members) => {
            let text = |(name, value): &(_, Json)| {
                format!("{}{gap}:{gap}{}", Json::String(Clone::clone(name)), spaced(value, inner, inner))
            };
            (members.iter().map(text).collect(), ['{', '}'])
        }
        scalar => return scalar.to_string(),
    };
    // UK-8 knows `[]` only in that spelling.
    let gap = if items.is_empty() { "" } else { gap };
    format!("{open}{gap}{}{gap}{close}", items.join(if outer { ",\n\t" } else { "," }))
}
