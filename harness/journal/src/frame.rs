//! Aeron's data frames, as they lie in a segment file.

use lockstride_models::journal_ordering::codec;

use crate::catalog::int;
use crate::{Descriptor, STREAM_ID};

/// Also the alignment of frames.
pub(crate) const HEADER_LENGTH: usize = 32;
/// A write that is cut short ends at a multiple of this.
pub(crate) const PAGE: i64 = 4096;
pub(crate) const BEGIN: u8 = 0x80;
pub(crate) const END: u8 = 0x40;
pub(crate) const PADDING: u16 = 0;
pub(crate) const DATA: u16 = 1;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Header {
    /// With the header, and not yet aligned.
    pub length: i32,
    pub version: u8,
    pub flags: u8,
    pub kind: u16,
    pub term_offset: i32,
    /// With checksums on, a data frame has its checksum here.
    pub session_id: i32,
    pub stream_id: i32,
    pub term_id: i32,
}

/// A shape of JO-29, what was expected, and what is there.
pub(crate) type Mistake = (&'static str, String, String);

impl Header {
    pub fn read(header: &[u8]) -> Header {
        Header {
            length: int(header, 0),
            version: header[4],
            flags: header[5],
            kind: u16::from_le_bytes(codec::bytes(header, 6)),
            term_offset: int(header, 8),
            session_id: int(header, 12),
            stream_id: int(header, 16),
            term_id: int(header, 20),
        }
    }

    /// That of a whole message at `position`.
    pub fn at(recording: &Descriptor, position: i64, length: usize) -> Header {
        Header {
            length: length as i32,
            version: 0,
            flags: BEGIN | END,
            kind: DATA,
            term_offset: (position - recording.term_start(position)) as i32,
            session_id: recording.session_id,
            stream_id: STREAM_ID,
            term_id: recording.term_id(position),
        }
    }

    pub fn to_bytes(self) -> [u8; HEADER_LENGTH] {
        let kind = i32::from(self.version) | i32::from(self.flags) << 8 | i32::from(self.kind) << 16;
        let words = [self.length, kind, self.term_offset, self.session_id, self.stream_id, self.term_id, 0, 0];
        codec::bytes(words.map(i32::to_le_bytes).as_flattened(), 0)
    }

    /// The room that the frame takes.
    pub fn aligned_length(&self) -> i64 {
        aligned(self.length as u32 as usize) as i64
    }

    pub fn mistake(&self, recording: &Descriptor, position: i64) -> Option<Mistake> {
        let room = recording.term_end(position).min(recording.stop.unwrap_or(i64::MAX)) - position;
        let longest = if self.kind == DATA { room.min(recording.mtu.into()) } else { room };
        if !(HEADER_LENGTH as i64..=longest).contains(&self.length.into()) {
            let shape = if self.length == 0 { "a blank frame before the end" } else { "an impossible frame length" };
            let expected = format!("a frameLength from {HEADER_LENGTH} to {longest}");
            return Some((shape, expected, format!("frameLength {}", self.length)));
        }
        let due = Header::at(recording, position, 0);
        let fields = [
            ("a wrong frame version", "version", 0, self.version.into()),
            ("a wrong frame type", "type", self.kind.min(DATA).into(), self.kind.into()),
            ("a wrong term offset", "termOffset", due.term_offset, self.term_offset),
            ("a wrong term id", "termId", due.term_id, self.term_id),
            ("a wrong stream id", "streamId", due.stream_id, self.stream_id),
        ];
        let (shape, name, due, found) = fields.into_iter().find(|(.., due, found)| due != found)?;
        Some((shape, format!("{name} {due}"), format!("{name} {found}")))
    }
}

#[inline(always)]
pub(crate) const fn aligned(length: usize) -> usize {
    (length + HEADER_LENGTH - 1) & !(HEADER_LENGTH - 1)
}

pub(crate) fn is_blank(bytes: &[u8]) -> bool {
    bytes.iter().fold(0, |all, byte| all | byte) == 0
}

/// If the frame is all zero from a page boundary on, how much of its payload comes before the first such boundary.
pub(crate) fn blank_from(position: i64, frame: &[u8]) -> Option<usize> {
    let mut boundaries = ((PAGE - position % PAGE) as usize..frame.len()).step_by(PAGE as usize);
    boundaries.find(|boundary| is_blank(&frame[*boundary..])).map(|boundary| boundary - HEADER_LENGTH)
}

/// Whether no whole message is blank after its first `kept` bytes. An entry may end in zeros, but not its timestamp.
pub(crate) fn is_surely_torn(message: &[u8], kept: usize) -> bool {
    match codec::decode(message) {
        Ok(decoded) => decoded.entry.timestamp() == 0 && kept < codec::HEADER_LENGTH + codec::Layout::A.trade_block(),
        Err(codec::Undecoded::Enum { value, .. }) => value == 0,
        Err(_) => kept == 0,
    }
}
