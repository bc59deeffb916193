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
use crate::frame::{self, HEADER_LENGTH, PAGE, aligned};
use crate::{Archive, Descriptor};

/// A window of this size is still in the processor's own cache when it is walked.
pub(crate) const LARGEST_WINDOW: usize = 256 << 10;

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
            ended: false,
        }
    }

    /// Reads the frames between two positions, and keeps quiet about damage.
    pub(crate) fn searching(archive: &'a Archive, recording: &'a Descriptor, from: i64, to: i64) -> Reader<'a> {
        let from = (from & !(HEADER_LENGTH as i64 - 1)).max(recording.start);
        let mut reader = Reader { searching: true, ..Reader::new(archive, recording, from, Rc::default()) };
        reader.window.limit = reader.window.limit.min(to & !(HEADER_LENGTH as i64 - 1));
        reader
    }

    pub(crate) fn with_window(mut self, size: usize) -> Reader<'a> {
        self.window.largest_size = size;
        self
    }

    /// The position just after the current message.
    pub(crate) fn end(&self) -> i64 {
        self.next
    }

    /// Takes the next frame if it is a whole message, in order, inside the window and not torn. Nearly all are.
    #[inline(always)]
    fn take_plain_frame(&mut self) -> Option<()> {
        let (due, at) = (&self.window.due, (self.next - self.window.start) as usize);
        let rest = self.window.bytes.get(at..)?;
        let header = rest.first_chunk::<HEADER_LENGTH>()?;
        let length = int(header, 0) as u32 as usize;
        // Version, flags and type with the term offset; then the stream with the term id.
        let in_order =
            long(header, 4) == long(due, 4).wrapping_add((at as i64) << 32) && long(header, 16) == long(due, 16);
        if !in_order || length.wrapping_sub(HEADER_LENGTH + 1) >= self.plain_payload || aligned(length) > rest.len() {
            return None;
        }
        if self.next as usize % PAGE as usize + length > PAGE as usize
            && frame::blank_from(self.next, &rest[..length]).is_some()
        {
            return None;
        }
        (self.position, self.message) = (self.next, at + HEADER_LENGTH..at + length);
        self.next += aligned(length) as i64;
        self.frames += 1;
        Some(())
    }
}

impl Recording for Reader<'_> {
    fn origin(&self) -> Origin {
        self.origin
    }

    #[inline(always)]
    fn advance(&mut self) -> Next {
        self.take_plain_frame().map_or_else(|| self.advance_with_care(), |()| Next::Message)
    }

    #[inline(always)]
    fn message(&self) -> &[u8] {
        self.joined.as_deref().unwrap_or_else(|| &self.window.bytes[self.message.clone()])
    }

    #[inline(always)]
    fn position(&self) -> i64 {
        self.position
    }
}
