//! An Aeron archive gives only messages that its files hold, and all of them unless it reports damage.
//!
//! The input is a folder: each file is [`MARK`], its path, a newline and its contents.

use bytes::Bytes;
use lockstride_journal::write::{Checksum, Damage, Settings};
use lockstride_journal::{Archive, Bound, Descriptor, Image};
use lockstride_models::NodeName;
use lockstride_models::journal_ordering::audit::Tape;
use lockstride_models::journal_ordering::codec::Layout;
use lockstride_models::journal_ordering::{JO_29, JO_31};

const MARK: &[u8] = b"\xf1LE ";
const NODE: NodeName = NodeName::fixed("n0");
const HEADER: usize = 32;

pub fn check(input: &[u8]) -> bool {
    let starts: Vec<_> = memchr::memmem::find_iter(input, MARK).chain([input.len()]).collect();
    let file = |ends: &[usize]| {
        let mut lines = input[ends[0] + MARK.len()..ends[1]].splitn(2, |byte| *byte == b'\n');
        Some((str::from_utf8(lines.next()?).ok()?.into(), Bytes::copy_from_slice(lines.next()?)))
    };
    let image: Image = starts.windows(2).filter_map(file).collect();
    let judged = super::in_proportion(input, 8 << 20, || {
        let archives = [Archive::in_memory(NODE, image.clone()).ok()?];
        lockstride_journal::check(&archives, Some(Bound::EgressSeq(200))).unwrap();
        Some((lockstride_journal::check(&archives, None).unwrap(), archives))
    });
    let Some((checked, [archive])) = judged else { return false };
    let damaged = checked.audit.flaws.found.iter().any(|flaw| [JO_29.id, JO_31.id].contains(&flaw.rule.id));
    let mut accepted = false;
    for recording in &archive.recordings {
        let (files, messages) = (Files(&archive, recording, &image), Vec::from_iter(archive.messages(recording)));
        assert!(messages.is_sorted_by(|one, next| one.0 < next.0));
        for (position, message) in &messages {
            assert!(message.starts_with(files.frame(*position).unwrap().payload), "at {position}");
        }
        if let Some(stop) = recording.stop.filter(|_| !damaged && checked.notices.is_empty()) {
            assert_eq!(Some(&messages), files.walk(stop).as_ref());
        }
        accepted |= !messages.is_empty();
    }
    accepted
}

/// A second reader, which checks nothing.
struct Files<'a>(&'a Archive, &'a Descriptor, &'a Image);

struct Frame<'a> {
    length: usize,
    flags: u8,
    is_data: bool,
    payload: &'a [u8],
}

impl Files<'_> {
    fn frame(&self, position: i64) -> Option<Frame<'_>> {
        let whereabouts = self.0.whereabouts(self.1, position);
        let (path, offset) = whereabouts.rsplit_once(", offset ")?;
        let bytes = self.2.get(path)?.get(offset.parse().ok()?..)?;
        let (length, is_data) = (u32::from_le_bytes(*bytes.first_chunk()?) as usize, *bytes.get(6)? == 1);
        let payload = bytes.get(HEADER..if is_data { length } else { HEADER })?;
        (length >= HEADER).then_some(Frame { length, flags: bytes[5], is_data, payload })
    }

    fn walk(&self, stop: i64) -> Option<Vec<(i64, Bytes)>> {
        let (mut position, mut messages, mut begun) = (self.1.start, vec![], None);
        while position < stop {
            let frame = self.frame(position)?;
            if frame.is_data {
                if frame.flags & 0x80 != 0 {
                    begun = Some((position, vec![]));
                }
                begun.iter_mut().for_each(|(_, message)| message.extend(frame.payload));
                messages.extend(begun.take_if(|_| frame.flags & 0x40 != 0).map(|(at, message)| (at, message.into())));
            }
            position += frame.length.next_multiple_of(HEADER) as i64;
        }
        Some(messages)
    }
}

pub fn samples() -> Vec<Vec<u8>> {
    let tape = |recording, trades, purged| Tape {
        messages: super::sbe::messages(trades, Layout::B),
        purged,
        ..Tape::new(NODE, recording)
    };
    let small = Settings { term_length: 4096, segment_length: 4096, open: false, ..Settings::default() };
    let images = [
        small.image(&[tape(0, 12, 0)], None),
        Settings { open: true, ..small }.image(&[tape(0, 2, 0), tape(1, 4, 0)], None),
        Settings { mtu: 96, ..small }.image(&[tape(0, 3, 2)], None),
        Settings { checksum: Some(Checksum::Crc32), ..small }.image(&[tape(0, 2, 0)], None),
        Settings::default().image(&[tape(0, 3, 0)], Some(Damage::TornTail)),
    ];
    let file = |(path, contents): (String, Bytes)| [MARK, path.as_bytes(), b"\n", &contents].concat();
    images.map(|image| image.into_iter().flat_map(file).collect()).into()
}
