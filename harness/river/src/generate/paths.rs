//! Selected paths, with args that have them, lack them or repeat them.

use std::collections::BTreeMap;

use lockstride_engine::random::{Rng, Stream};
use lockstride_models::unique_keys::key::Json;
use lockstride_models::unique_keys::{Job, PROFILE_KINDS, Path, TypeStyle, profile_paths};
use rand::seq::SliceRandom;
use smol_str::SmolStr;

use super::args::{ODD_NAMES, PLAIN_NAMES, PUNCTUATED_NAMES, small_number, spell, value};
use super::pick;

/// Joined by dots, these sort otherwise than name by name.
const ENTANGLED: [&[&str]; 7] = [&["a-b"], &["a", "c"], &["a.c"], &["a", "d"], &["a.b", "c"], &["a", "b.c"], &["a/"]];
const STYLES: [TypeStyle; 4] = [TypeStyle::Shared, TypeStyle::Pointers, TypeStyle::Embedded, TypeStyle::TagOptions];

fn name(stream: &mut Stream) -> SmolStr {
    let names = pick(stream, &[&PLAIN_NAMES[..], &PLAIN_NAMES, &PLAIN_NAMES, &PUNCTUATED_NAMES, &ODD_NAMES]);
    pick(stream, names).into()
}

fn path(stream: &mut Stream) -> Path {
    (0..pick(stream, &[1, 1, 2, 2, 3])).map(|_| name(stream)).collect()
}

/// Gives the job paths, and returns args for them.
pub fn select(stream: &mut Stream, job: &mut Job) -> Json {
    job.paths = match stream.random_range(0..6) {
        0 => ENTANGLED
            .iter()
            .filter(|_| stream.random())
            .map(|path| path.iter().map(|name| (*name).into()).collect())
            .collect(),
        // As in `From, To Address`.
        1 => {
            let inside = path(stream);
            ["from", "to"].map(|parent| [parent.into()].into_iter().chain(inside.clone()).collect()).into()
        }
        _ => (0..stream.random_range(1..=3)).map(|_| path(stream)).collect(),
    };
    job.paths.shuffle(stream);
    job.types = STYLES.into_iter().filter(|_| stream.random_ratio(1, 4)).collect();
    args_for(stream, &job.paths.iter().map(Vec::as_slice).collect::<Vec<_>>())
}

/// The same for one of the two kinds whose paths upstream's profile fixes.
pub fn of_profile(stream: &mut Stream, job: &mut Job) -> Json {
    let kind = pick(stream, &PROFILE_KINDS[3..]);
    (job.kind, job.paths) = (Some(kind.into()), profile_paths(kind));
    args_for(stream, &job.paths.iter().map(Vec::as_slice).collect::<Vec<_>>())
}

fn args_for(stream: &mut Stream, paths: &[&[SmolStr]]) -> Json {
    let mut below = BTreeMap::<_, Vec<_>>::new();
    for (name, rest) in paths.iter().filter_map(|path| path.split_first()) {
        below.entry(name.clone()).or_default().extend((!rest.is_empty()).then_some(rest));
    }
    if stream.random_ratio(1, 3) {
        below.entry(name(stream)).or_default();
    }
    let mut members = vec![];
    for (name, rests) in below {
        for _ in 0..pick(stream, &[0, 0, 1, 1, 1, 1, 1, 1, 1, 2]) {
            let inside = match stream.random_range(0..8) {
                0 => value(stream, 1),
                _ if !rests.is_empty() => args_for(stream, &rests),
                1..3 => value(stream, 1),
                3..6 => Json::String(spell(stream, "text")),
                _ => small_number(stream),
            };
            members.push((spell(stream, &name), inside));
        }
    }
    members.shuffle(stream);
    Json::Object(members)
}
