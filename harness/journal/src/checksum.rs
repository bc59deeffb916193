//! The two checksums that come with Aeron. An archive does not say which it uses.

use crc::{CRC_32_ISCSI, Crc, Table};

static CASTAGNOLI: Crc<u32, Table<16>> = Crc::<u32, Table<16>>::new(&CRC_32_ISCSI);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Checksum {
    Crc32,
    Crc32c,
}

impl Checksum {
    pub fn of(self, bytes: &[u8]) -> i32 {
        match self {
            Checksum::Crc32 => crc32fast::hash(bytes) as i32,
            Checksum::Crc32c => CASTAGNOLI.checksum(bytes) as i32,
        }
    }

    pub(crate) fn that_gives(sum: i32, bytes: &[u8]) -> Option<Checksum> {
        [Checksum::Crc32, Checksum::Crc32c].into_iter().find(|checksum| checksum.of(bytes) == sum)
    }
}
