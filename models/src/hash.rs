//! Hashes that are the same in every process.

use std::hash::{Hash, Hasher};

pub use rustc_stable_hash::StableSipHasher128 as StableHasher;

pub fn stable_hash(value: &(impl Hash + ?Sized)) -> u64 {
    let mut hasher = StableHasher::new();
    value.hash(&mut hasher);
    Hasher::finish(&hasher)
}
