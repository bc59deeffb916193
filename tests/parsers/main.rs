//! Seeded runs of the parsers' properties, on valid samples and on small changes to them.

mod properties;

use std::path::Path;

use properties::{archive, frames, json_args, sbe, splitting, stored_messages};
use rand::seq::IndexedRandom;
use rand::{Rng, SeedableRng};
use rand_chacha::ChaCha8Rng;

/// Each name is also that of a target in `.fuzz/`.
macro_rules! parsers {
    ($($name:ident: $check:path, $samples:path, $rounds:literal;)*) => {
        $(#[test]
        fn $name() {
            holds_near($check, &$samples(), $rounds);
        })*

        #[test]
        #[ignore = "writes files for the fuzzers to start from"]
        fn write_corpora() {
            let folder = std::env::var_os("CORPORA").expect("CORPORA names a folder");
            $(write_corpus(&Path::new(&folder).join(stringify!($name)), &$samples());)*
        }
    };
}

parsers! {
    frames: frames::check, frames::samples, 5000;
    stored_messages: stored_messages::check, stored_messages::samples, 3000;
    archive: archive::check, archive::samples, 1000;
    sbe: sbe::check, sbe::samples, 2000;
    json_args: json_args::check, json_args::samples, 10_000;
    postgres: splitting::check_postgres, splitting::postgres_samples, 3000;
    redis_and_nats: splitting::check_redis_and_nats, splitting::redis_and_nats_samples, 3000;
}

fn holds_near(check: fn(&[u8]) -> bool, samples: &[Vec<u8>], rounds: usize) {
    assert!(samples.iter().all(|sample| check(sample)), "a sample is not valid");
    let (mut random, mut accepted) = (ChaCha8Rng::seed_from_u64(1), 0);
    for _ in 0..rounds {
        let mut input = samples.choose(&mut random).unwrap().clone();
        (0..random.random_range(1..4)).for_each(|_| change(&mut input, &mut random));
        let verdict = std::panic::catch_unwind(|| check(&input));
        accepted += usize::from(verdict.unwrap_or_else(|_| panic!("the input was b\"{}\"", input.escape_ascii())));
    }
    assert!(accepted > rounds / 20, "only {accepted} of {rounds} changed inputs were accepted");
}

fn change(input: &mut Vec<u8>, random: &mut impl Rng) {
    // Headers come first, so half of the changes are near the start.
    let reach = if random.random() { input.len() } else { input.len().min(400) };
    let (at, other) = (random.random_range(0..reach), input[random.random_range(0..input.len())]);
    match random.random_range(0..8) {
        0 => input.insert(at, other),
        1 if input.len() > 1 => drop(input.remove(at)),
        2 => input[at..].iter_mut().take(8).for_each(|byte| *byte = 0xff),
        3 => input[at] ^= 1 << random.random_range(0..8),
        4 => input[at] = other,
        _ => input[at] = *[0, 0x7f, 0x80, random.random()].choose(random).unwrap(),
    }
}

fn write_corpus(folder: &Path, samples: &[Vec<u8>]) {
    std::fs::create_dir_all(folder).unwrap();
    for (number, sample) in samples.iter().enumerate() {
        std::fs::write(folder.join(format!("sample-{number}")), sample).unwrap();
    }
}
