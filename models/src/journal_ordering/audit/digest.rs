//! The digest of the shared range.
//!
//! It tells accidents apart, not forgeries: nodes are compared byte by byte, and never by it. It is our own because a
//! library's hash, given one short message at a time, takes as long as all the rules together.

use crate::journal_ordering::codec::bytes;

/// 2^64 over the golden ratio. Its multiples give each word of a message a key of its own.
const KEY: u64 = 0x9e37_79b9_7f4a_7c15;

/// A polynomial of the entries' hashes, so that the digests of two stretches can be put together.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Digest {
    pub sum: u64,
    entries: u64,
}

impl Digest {
    #[inline(always)]
    pub fn push(&mut self, entry: &[u8]) {
        let mut hash = entry.len() as u64;
        for pair in 0..entry.len().div_ceil(16) {
            // The last pair of words reaches back into the one before. No entry is shorter than a pair.
            let at = (16 * pair).min(entry.len() - 16);
            let key = |half| KEY.wrapping_mul((2 * pair + half + 1) as u64);
            let word = |half| u128::from(u64::from_le_bytes(bytes(entry, at + 8 * half)) ^ key(half));
            let product = word(0) * word(1);
            hash = hash.wrapping_add(product as u64 ^ (product >> 64) as u64);
        }
        *self = Digest { sum: self.sum.wrapping_mul(KEY).wrapping_add(hash), entries: self.entries + 1 };
    }

    pub fn append(&mut self, later: Digest) {
        let (high, low) = ((later.entries >> 32) as u32, later.entries as u32);
        let shift =
            KEY.wrapping_pow(1 << 16).wrapping_pow(1 << 16).wrapping_pow(high).wrapping_mul(KEY.wrapping_pow(low));
        *self =
            Digest { sum: self.sum.wrapping_mul(shift).wrapping_add(later.sum), entries: self.entries + later.entries };
    }
}
