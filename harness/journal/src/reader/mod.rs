//! Walks a recording's frames, and gives its messages.

mod care;
mod log;
mod window;

use std::cell::RefCell;
use std::ops::Range;
use std::rc::Rc;

use lockstride_models::journal_ordering::audit::{Next, Origin, Recording};

pub use log::{Log, Notice};
use window::Window;

use crate::catalog::{int, long};
use crate::checksum::Checksum;
use crate::frame::{HEADER_LENGTH, PAGE, aligned};
use crate::{Archive, Descriptor};

/// A window of this size is still in the core's own cache when it is walked.
pub(crate) const LARGEST_WINDOW: usize = 128 << 10;

pub struct Reader<'a> {
    window: Window<'a>,
    origin: Origin,
    log: Rc<RefCell<Log>>,
    /// Of the next frame.
    next: i64,
    position: i64,
    /// In the window, unless it was joined from fragments.
    message: Range<usize>,
    joined: Option<Vec<u8>>,
    /// The longest payload that needs no care. It is 0 while every frame does.
    plain_payload: usize,
    /// The position and payload of a message that has begun.
    fragments: Option<(i64, Vec<u8>)>,
    /// It has lost step, or not yet found it. Bytes are passed over until a frame begins.
    searching: bool,
    checksum: Option<Checksum>,
    /// The first frame that fitted neither checksum while it was unknown which one is in use.
    unverified: Option<i64>,
    frames: u64,
    /// It is to stop before the recording does.
    is_cut: bool,
    ended: bool,
}

impl<'a> Reader<'a> {
    /// A frame must begin at `position`. Damage goes into `log`.
    pub fn new(archive: &'a Archive, recording: &'a Descriptor, position: i64, log: Rc<RefCell<Log>>) -> Reader<'a> {
        let (purged, reaches_back) = (recording.start > 0, position > recording.start);
        Reader {
            window: Window::new(archive, recording, archive.limit(recording), LARGEST_WINDOW),
            origin: Origin { node: archive.node, recording: recording.id, purged, reaches_back },
            log,
            next: position,
            position,
            message: 0..0,
            joined: None,
            plain_payload: 0,
            fragments: None,
            searching: false,
            checksum: recording.checksum,
            unverified: None,
            frames: 0,
            is_cut: false,
            ended: false,
        }
    }

    /// Reads the frames between two positions, and keeps quiet about damage.
    pub(crate) fn searching(archive: &'a Archive, recording: &'a Descriptor, from: i64, to: i64) -> Reader<'a> {
        let from = (from & !(HEADER_LENGTH as i64 - 1)).max(recording.start);
        Reader { searching: true, ..Reader::new(archive, recording, from, Rc::default()) }.up_to(to)
    }

    pub(crate) fn up_to(mut self, position: i64) -> Reader<'a> {
        self.is_cut = position <= self.window.limit;
        self.window.limit = self.window.limit.min(position & !(HEADER_LENGTH as i64 - 1));
        self
    }

    pub(crate) fn with_window(mut self, size: usize) -> Reader<'a> {
        self.window.largest_size = size;
        self
    }

    /// The position just after the current message.
    pub(crate) fn end(&self) -> i64 {
        self.next
    }

    fn plain_frames(&self) -> PlainFrames<'_> {
        let (due, at) = (&self.window.due, self.next - self.window.start);
        PlainFrames {
            rest: self.window.from(self.next),
            position: self.next,
            kind_and_offset: long(due, 4).wrapping_add(at << 32),
            stream_and_term: long(due, 16),
            longest_payload: self.plain_payload,
        }
    }
}

/// The next frames that are whole messages, in order, inside the window and not torn. Nearly all are.
struct PlainFrames<'a> {
    rest: &'a [u8],
    position: i64,
    /// The words at offsets 4 and 16 of the header that is due.
    kind_and_offset: i64,
    stream_and_term: i64,
    longest_payload: usize,
}

impl<'a> Iterator for PlainFrames<'a> {
    type Item = (i64, &'a [u8]);

    #[inline(always)]
    fn next(&mut self) -> Option<Self::Item> {
        let header = self.rest.first_chunk::<HEADER_LENGTH>()?;
        let length = int(header, 0) as u32 as usize;
        let in_order = long(header, 4) == self.kind_and_offset && long(header, 16) == self.stream_and_term;
        if !in_order || length.wrapping_sub(HEADER_LENGTH + 1) >= self.longest_payload {
            return None;
        }
        let (frame, rest) = self.rest.split_at_checked(aligned(length))?;
        // A frame that stays in its page has its header tested in place of the page's start, which spares a branch.
        let to_boundary = PAGE as usize - self.position as usize % PAGE as usize;
        if long(frame, std::hint::select_unpredictable(to_boundary < length, to_boundary, 0)) == 0 {
            return None;
        }
        let position = self.position;
        (self.rest, self.position) = (rest, position + frame.len() as i64);
        self.kind_and_offset = self.kind_and_offset.wrapping_add((frame.len() as i64) << 32);
        Some((position, &frame[HEADER_LENGTH..length]))
    }
}

impl Recording for Reader<'_> {
    fn origin(&self) -> Origin {
        self.origin
    }

    #[inline(always)]
    fn advance(&mut self) -> Next {
        let Some((position, _)) = self.plain_frames().next() else { return self.advance_with_care() };
        self.skip(1, position);
        Next::Message
    }

    #[inline(always)]
    fn message(&self) -> &[u8] {
        self.joined.as_deref().unwrap_or_else(|| &self.window.bytes[self.message.clone()])
    }

    #[inline(always)]
    fn position(&self) -> i64 {
        self.position
    }

    #[inline(always)]
    fn upcoming(&self) -> impl Iterator<Item = (i64, &[u8])> {
        self.plain_frames()
    }

    #[inline(always)]
    fn skip(&mut self, messages: usize, position: i64) {
        let at = (position - self.window.start) as usize;
        let length = int(&self.window.bytes, at) as usize;
        (self.position, self.next) = (position, position + aligned(length) as i64);
        (self.message, self.frames) = (at + HEADER_LENGTH..at + length, self.frames + messages as u64);
    }
}
