//! The jobs that are one step simpler than a given one.

use std::collections::{BTreeMap, BTreeSet};

use lockstride_models::Time;
use lockstride_models::unique_keys::key::{Feature, Features, Json, Question, Text, as_go_encodes, compact};
use lockstride_models::unique_keys::{Abilities, Job, Moment, Probe, Route};
use smol_str::SmolStr;

use super::spaced;

/// The work grows faster than the args, so longer ones are left as they are.
const LONGEST_ARGS: usize = 8 << 10;
/// More than this many items are first cut down, and only then made simpler inside.
const FEW: usize = 6;
const HOUR: Time = Time::secs(3600);

/// The simplest first. Each is lighter than `probe`, so following them always ends.
pub fn simpler(probe: &Probe, route: Route, abilities: &Abilities) -> Vec<Probe> {
    let jobs = with_fewer_options(&probe.job).into_iter().chain(with_simpler_args(&probe.job));
    let probes = jobs.map(|job| Probe { job, now: probe.now }).chain(with_simpler_times(probe));
    let fitted = probes.filter_map(|probe| Some(Probe { job: abilities.fit(route, &probe.job)?, ..probe }));
    let limit = weight(probe, route);
    let weighed = fitted.filter(|probe| probe.job.open_point().is_none()).map(|probe| (weight(&probe, route), probe));
    weighed.filter(|(weight, _)| *weight < limit).collect::<BTreeMap<_, _>>().into_values().collect()
}

/// Its length, with more for each feature, since the features that remain will name the cause.
fn weight(probe: &Probe, route: Route) -> (usize, String) {
    let features = Features::of(&Question { route, ..Question::of(probe) }).0;
    let cost = |feature: &Feature| match feature {
        Feature::Encoding => LONGEST_ARGS,
        Feature::Args => 2,
        _ => 8,
    };
    let args = Some(probe.job.encoded_args().into());
    // An insert reads the real clock, so there is none to make simpler.
    let now = if route == Route::Key { probe.now } else { Moment::default() };
    let text = format!("{} {now}", Job { args, message: SmolStr::default(), ..probe.job.clone() });
    (text.len() + features.iter().map(cost).sum::<usize>(), text)
}

fn changed(job: &Job, change: impl FnOnce(&mut Job)) -> Job {
    let mut job = job.clone();
    change(&mut job);
    job
}

fn with_fewer_options(job: &Job) -> Vec<Job> {
    let changes: [fn(&mut Job); 16] = [
        |job| *job = Job { by_args: true, args: Some("{}".into()), ..Job::default() },
        |job| *job = Job { by_args: true, ..Job::default() },
        |job| (job.by_args, job.by_queue, job.by_period, job.args) = (true, false, Time::ZERO, Some("{}".into())),
        |job| job.kind = None,
        |job| job.message = SmolStr::default(),
        |job| job.queue = None,
        |job| job.queue = Some("a".into()),
        |job| job.scheduled_at = None,
        |job| (job.pending, job.priority, job.max_attempts, job.tags) = Default::default(),
        |job| (job.by_args, job.paths, job.types, job.args) = (false, vec![], vec![], Some("{}".into())),
        |job| job.by_period = Time::ZERO,
        |job| (job.by_queue, job.queue) = (false, None),
        |job| job.by_state = None,
        |job| job.exclude_kind = false,
        |job| (job.paths, job.types) = Default::default(),
        |job| job.args = job.args.as_deref().map(as_go_encodes),
    ];
    let mut jobs: Vec<_> = changes.into_iter().map(|change| changed(job, change)).collect();
    jobs.extend(shorter(&job.types).map(|types| Job { types, ..job.clone() }));
    jobs.extend(shorter(&job.paths).map(|paths| Job { paths, ..job.clone() }));
    jobs.extend(
        job.by_state.iter().flat_map(|names| shorter(names)).map(|names| Job { by_state: Some(names), ..job.clone() }),
    );
    let message: Vec<_> = job.message.chars().collect();
    jobs.extend(shorter(&message).map(|message| Job { message: message.into_iter().collect(), ..job.clone() }));
    jobs
}

fn with_simpler_times(Probe { job, now }: &Probe) -> Vec<Probe> {
    let usual = Moment::default();
    let simpler = |moment: Moment| {
        let down_to =
            |unit: i128| Moment::from_nanos(moment.nanos() - moment.nanos().rem_euclid(unit)).unwrap_or(moment);
        let seconds = [1, 60, 3600].map(|seconds| Moment { offset: moment.offset, ..down_to(seconds * 1_000_000_000) });
        [usual, Moment::utc(moment.instant), Moment { offset: moment.offset, ..usual }].into_iter().chain(seconds)
    };
    let probe = |by_period, scheduled_at, now| Probe { job: Job { by_period, scheduled_at, ..job.clone() }, now };
    let mut probes: Vec<_> = simpler(*now).map(|now| probe(job.by_period, job.scheduled_at, now)).collect();
    if !job.has_period() {
        return probes;
    }
    // Both at the start of an hour, years apart.
    let (long_ago, late) =
        (Moment::from_nanos(0), Moment::from_nanos(usual.nanos() + 2_700_000_000_000).unwrap_or(usual));
    probes.extend(
        [HOUR, Time::secs(1), Time::secs(7), Time::secs(7 * 24 * 3600)]
            .map(|period| probe(period, job.scheduled_at, *now)),
    );
    probes.extend([
        probe(HOUR, None, usual),
        probe(HOUR, None, late),
        probe(HOUR, long_ago, usual),
        probe(HOUR, Some(late), usual),
    ]);
    if let Some(scheduled_at) = job.scheduled_at {
        probes.push(probe(job.by_period, None, scheduled_at));
        probes.extend(simpler(scheduled_at).map(|at| probe(job.by_period, Some(at), *now)));
    }
    probes
}

fn with_simpler_args(job: &Job) -> Vec<Job> {
    let text = job.encoded_args();
    let Some(args) = Json::parse(&text).ok().filter(|_| text.len() <= LONGEST_ARGS) else { return vec![] };
    let mut pairs: Vec<_> = smaller(&args).into_iter().map(|args| (args, job.paths.clone())).collect();
    pairs.push((args.clone(), job.paths.clone()));
    for (name, inside) in args.members() {
        let below = job.paths.iter().filter_map(|path| path.strip_prefix(&[SmolStr::from(&name.decoded)]));
        pairs.push((inside.clone(), below.map(Vec::from).collect()));
    }
    let mut names: BTreeSet<_> = job.paths.iter().flatten().map(SmolStr::to_string).collect();
    collect_names(&args, &mut names);
    for renaming in renamings(&names) {
        let rename = |name: &SmolStr| renaming.get(name.as_str()).map_or(name.clone(), SmolStr::from);
        pairs.push((
            renamed(&args, &renaming),
            job.paths.iter().map(|path| path.iter().map(rename).collect()).collect(),
        ));
    }
    for depth in 1..job.paths.iter().map(Vec::len).max().unwrap_or_default().min(FEW) {
        let cut = job.paths.iter().map(|path| path.iter().take(depth).cloned().collect());
        pairs.push((pruned(&args, depth), cut.collect()));
    }
    for (place, path) in job.paths.iter().enumerate().filter(|_| job.paths.len() <= FEW) {
        let short = path.split_last().map_or(vec![], |(_, parents)| parents.to_vec());
        pairs.push((args.clone(), replaced(&job.paths, place, short)));
    }
    pairs.retain(|(simpler, _)| matches!(simpler, Json::Object(_)) || !matches!(args, Json::Object(_)));
    let styles: &[_] =
        if compact(&text) == text { &[(false, false)] } else { &[(false, false), (true, false), (false, true)] };
    let written = |(args, paths): &(Json, Vec<_>), (outer, inner)| Job {
        args: Some(spaced(args, outer, inner)),
        paths: paths.clone(),
        message: SmolStr::default(),
        ..job.clone()
    };
    pairs.iter().flat_map(|pair| styles.iter().map(|style| written(pair, *style))).collect()
}

/// Without one half or, once it is short, without one item.
fn shorter<T: Clone>(items: &[T]) -> impl Iterator<Item = Vec<T>> {
    const MOST_PIECES: usize = 16;
    let sizes = BTreeSet::from([items.len().div_ceil(2), items.len().div_ceil(MOST_PIECES)]);
    let gaps =
        sizes.into_iter().flat_map(|size| (0..items.len()).step_by(size.max(1)).map(move |start| start..start + size));
    gaps.map(|gap| {
        items.iter().enumerate().filter(|(place, _)| !gap.contains(place)).map(|(_, item)| item.clone()).collect()
    })
}

fn shorter_text(text: &str) -> Vec<String> {
    shorter(&text.chars().collect::<Vec<_>>()).map(String::from_iter).collect()
}

/// With the spelling of the characters that stay.
fn smaller_string(text: &Text) -> Vec<Text> {
    let spellings = shorter_text(&text.spelled).into_iter().map(|spelled| Json::parse(&format!("\"{spelled}\"")));
    let cut = spellings.filter_map(|json| if let Ok(Json::String(text)) = json { Some(text) } else { None });
    let escapes = text
        .spelled
        .match_indices("\\u")
        .filter_map(|(at, _)| Json::parse(&format!("\"{}\"", text.spelled.get(at..at + 6)?)).ok());
    let alone = escapes.filter_map(|json| if let Json::String(text) = json { Some(text) } else { None }).take(8);
    let plain =
        shorter_text(&text.decoded).into_iter().chain([text.decoded.clone()]).map(|decoded| Text::plainly(&decoded));
    cut.chain(alone).chain(plain).collect()
}

fn smaller(json: &Json) -> Vec<Json> {
    let mut all = vec![Json::Word("0".into()), Json::Word("1".into())];
    match json {
        Json::Word(word) => all.extend(shorter_text(word).iter().filter_map(|word| Json::parse(word).ok())),
        Json::String(text) => all.extend(smaller_string(text).into_iter().map(Json::String)),
        Json::Array(items) => {
            all.extend(items.iter().cloned().chain(shorter(items).map(Json::Array)));
            for (place, item) in items.iter().enumerate().filter(|_| items.len() <= FEW) {
                all.extend(smaller(item).into_iter().map(|item| Json::Array(replaced(items, place, item))));
            }
        }
        Json::Object(members) => {
            all.extend(members.iter().map(|(_, value)| value.clone()).chain(shorter(members).map(Json::Object)));
            for (place, (name, value)) in members.iter().enumerate().filter(|_| members.len() <= FEW) {
                let values = smaller(value).into_iter().map(|value| (name.clone(), value));
                let names = smaller_string(name).into_iter().map(|name| (name, value.clone()));
                all.extend(values.chain(names).map(|member| Json::Object(replaced(members, place, member))));
            }
        }
    }
    all
}

/// With 0 for each object below this depth.
fn pruned(json: &Json, depth: usize) -> Json {
    match json {
        Json::Object(_) if depth == 0 => Json::Word("0".into()),
        Json::Object(members) => {
            Json::Object(members.iter().map(|(name, value)| (name.clone(), pruned(value, depth - 1))).collect())
        }
        other => other.clone(),
    }
}

fn replaced<T: Clone>(items: &[T], place: usize, item: T) -> Vec<T> {
    let mut items = items.to_vec();
    items[place] = item;
    items
}

fn collect_names(json: &Json, names: &mut BTreeSet<String>) {
    for (name, value) in json.members() {
        names.insert(name.decoded.clone());
        collect_names(value, names);
    }
}

/// All names to letters in the same order, one name to a free letter, or one name to a part of itself.
fn renamings(names: &BTreeSet<String>) -> Vec<BTreeMap<&str, String>> {
    let letters = || ('a'..='z').map(String::from);
    let mut renamings = vec![names.iter().map(String::as_str).zip(letters()).collect()];
    let free: Vec<_> = letters().filter(|letter| !names.contains(letter)).collect();
    for name in names.iter().take(8) {
        let others = free.first().into_iter().chain(free.last()).cloned().chain(shorter_text(name));
        renamings.extend(others.map(|other| BTreeMap::from([(name.as_str(), other)])));
    }
    renamings
}

fn renamed(json: &Json, renaming: &BTreeMap<&str, String>) -> Json {
    let Json::Object(members) = json else { return json.clone() };
    let rename = |name: &Text| renaming.get(name.decoded.as_str()).map_or(name.clone(), |other| Text::plainly(other));
    Json::Object(members.iter().map(|(name, value)| (rename(name), renamed(value, renaming))).collect())
}
