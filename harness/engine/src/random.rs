//! Seeded randomness.

use lockstride_models::{Time, stable_hash};
pub use rand::Rng;
use rand::SeedableRng;
pub use rand_chacha::ChaCha8Rng as Stream;

/// Each concern has a stream of its own, so that a new draw in one does not shift the others.
pub fn stream(seed: u64, concern: &str) -> Stream {
    let mut stream = Stream::seed_from_u64(seed);
    stream.set_stream(stable_hash(concern));
    stream
}

/// A time from `low` to `high`, both included.
pub fn time_between(stream: &mut Stream, low: Time, high: Time) -> Time {
    Time::nanos(stream.random_range(low.as_nanos()..=high.max(low).as_nanos()))
}
