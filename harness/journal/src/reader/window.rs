//! The part of a recording that is in memory. It lies inside one term.

use crate::frame::{Header, is_blank};
use crate::{Archive, ArchiveError, Descriptor};

/// More than any entry's frame, so data never looks blank for this long.
const PROBE: usize = 256;
/// The stretch after an open recording's end that is read whole, and the step of the probes beyond it.
const STRIDE: i64 = 1 << 20;
const MOST_REREADS: usize = 100;

pub(super) struct Window<'a> {
    pub archive: &'a Archive,
    pub recording: &'a Descriptor,
    /// Where reading ends at the latest.
    pub limit: i64,
    /// The position of the first byte.
    pub start: i64,
    pub bytes: Vec<u8>,
    /// The header of a whole message at `start`.
    pub due: [u8; 32],
    size: usize,
    pub largest_size: usize,
}

impl<'a> Window<'a> {
    pub fn new(archive: &'a Archive, recording: &'a Descriptor, limit: i64, largest_size: usize) -> Window<'a> {
        Window { archive, recording, limit, start: 0, bytes: vec![], due: [0; 32], size: 2048, largest_size }
    }

    /// Up to `length` bytes from `position`: fewer where the file ends, and nothing if there is no file.
    pub fn get(&mut self, position: i64, length: usize) -> Result<Option<&[u8]>, ArchiveError> {
        let inside = position >= self.start && position + length as i64 <= self.start + self.bytes.len() as i64;
        if !inside && !self.load(position, length)? {
            return Ok(None);
        }
        let rest = self.from(position);
        Ok(Some(&rest[..length.min(rest.len())]))
    }

    pub fn from(&self, position: i64) -> &[u8] {
        self.bytes.get((position - self.start) as usize..).unwrap_or_default()
    }

    fn load(&mut self, position: i64, least: usize) -> Result<bool, ArchiveError> {
        // It starts small, since a search wants only a few entries and many recordings wait for their turn.
        self.size = (2 * self.size).min(self.largest_size);
        let room = self.recording.term_end(position).min(self.limit) - position;
        let length = (self.size as i64).min(room).max(least as i64) as usize;
        // What a writer has gone past before we read is whole. Any other part must hold still for two reads.
        let settled = self.recording.stop.is_some() || self.probe(position + length as i64, PROBE)?;
        (self.start, self.due) = (position, Header::at(self.recording, position, 0).to_bytes());
        let mut found = self.read(length)?;
        for _ in 0..if settled { 0 } else { MOST_REREADS } {
            let before = std::mem::take(&mut self.bytes);
            found = self.read(length)?;
            if before == self.bytes {
                break;
            }
        }
        Ok(found)
    }

    fn read(&mut self, length: usize) -> Result<bool, ArchiveError> {
        self.bytes.resize(length, 0);
        let filled = self.archive.read_at(self.recording, self.start, &mut self.bytes)?;
        self.bytes.truncate(filled.unwrap_or(0));
        Ok(filled.is_some())
    }

    /// Whether the file has anything but zeros there by now.
    fn probe(&self, position: i64, length: usize) -> Result<bool, ArchiveError> {
        let mut bytes = vec![0; length];
        self.archive.read_at(self.recording, position, &mut bytes)?;
        Ok(!is_blank(&bytes))
    }

    /// Whether an open recording had nothing after `end` when the bytes from `position` to there were read.
    pub fn was_last(&self, position: i64, end: i64) -> Result<bool, ArchiveError> {
        if !self.has_data_from(end)? {
            return Ok(true);
        }
        // Either there is a hole, or the writer has gone on since.
        let mut now = vec![0; (end - position) as usize];
        let filled = self.archive.read_at(self.recording, position, &mut now)?.unwrap_or(0);
        Ok(!self.from(position).starts_with(&now[..filled]))
    }

    fn has_data_from(&self, position: i64) -> Result<bool, ArchiveError> {
        if self.probe(position, PROBE)? {
            return Ok(true);
        }
        let segment = self.recording.segment_length;
        for base in self.archive.segments_from(self.recording, position) {
            let (mut from, mut length) = (position.max(base), STRIDE.min(segment) as usize);
            while from < base + segment {
                if self.probe(from, length)? {
                    return Ok(true);
                }
                (from, length) = (from + STRIDE, PROBE);
            }
        }
        Ok(false)
    }
}
