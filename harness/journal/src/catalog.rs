//! `archive.catalog`: a header, and then an entry for each recording.

use std::collections::BTreeSet;

use lockstride_models::journal_ordering::codec::bytes;

use crate::STREAM_ID;
use crate::checksum::Checksum;
use crate::frame::{self, PAGE};

pub(crate) const FILE: &str = "archive.catalog";
pub(crate) const HEADER_LENGTH: usize = 32;
pub(crate) const VALID: i32 = 1;
const INVALID: i32 = 0;
const NEWEST_MAJOR_VERSION: i32 = 3;
/// Before the header had an alignment, each entry had a slot of this size.
const OLD_ALIGNMENT: usize = 1024;
/// The part of a descriptor before its strings.
const DESCRIPTOR_LENGTH: usize = 80;
/// Far beyond any real one, and low enough that no sum of positions and lengths overflows.
pub(crate) const HIGHEST_POSITION: i64 = 1 << 62;

/// A recording of the journal's stream.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Descriptor {
    pub id: i64,
    pub start: i64,
    /// None while it is being written, and after a crash.
    pub stop: Option<i64>,
    pub(crate) start_timestamp: i64,
    pub(crate) initial_term_id: i32,
    pub(crate) session_id: i32,
    pub(crate) segment_length: i64,
    pub(crate) term_length: i64,
    pub(crate) mtu: i32,
    pub(crate) checksummed: bool,
    /// Known if the entry's own checksum is up to date.
    pub(crate) checksum: Option<Checksum>,
}

impl Descriptor {
    /// The position at which the file that holds `position` begins.
    pub(crate) fn segment_base(&self, position: i64) -> i64 {
        position - (position - self.term_start(self.start)) % self.segment_length
    }

    pub(crate) fn term_start(&self, position: i64) -> i64 {
        position & !(self.term_length - 1)
    }

    pub(crate) fn term_end(&self, position: i64) -> i64 {
        self.term_start(position) + self.term_length
    }

    pub(crate) fn term_id(&self, position: i64) -> i32 {
        self.initial_term_id.wrapping_add((position / self.term_length) as i32)
    }

    pub(crate) fn segment_name(&self, base: i64) -> String {
        format!("{}-{base}.rec", self.id)
    }

    /// Whether both describe one act of recording, which another node cannot share.
    pub fn is_copy_of(&self, other: &Descriptor) -> bool {
        let birth = |own: &Descriptor| (own.start_timestamp, own.session_id, own.initial_term_id);
        birth(self) == birth(other)
    }

    fn read(entry: &[u8], sum: i32) -> Descriptor {
        Descriptor {
            id: long(entry, 16),
            start_timestamp: long(entry, 24),
            start: long(entry, 40),
            stop: Some(long(entry, 48)).filter(|stop| *stop != -1),
            initial_term_id: int(entry, 56),
            segment_length: int(entry, 60).into(),
            term_length: int(entry, 64).into(),
            mtu: int(entry, 68),
            session_id: int(entry, 72),
            checksummed: sum != 0,
            checksum: Checksum::that_gives(sum, entry),
        }
    }

    fn mistake(&self) -> Option<String> {
        let Descriptor { id, start, segment_length, term_length, .. } = *self;
        let stop = self.stop.unwrap_or(start);
        let sizes = [term_length, segment_length].iter().all(|size| *size >= PAGE && size.count_ones() == 1);
        if !sizes || segment_length < term_length {
            return Some(format!("recording {id} has terms of {term_length} bytes in segments of {segment_length}"));
        }
        let aligned = (start | stop) % frame::HEADER_LENGTH as i64 == 0;
        (!aligned || !(0..=stop).contains(&start) || stop > HIGHEST_POSITION)
            .then(|| format!("recording {id} runs from position {start} to {}", self.stop.unwrap_or(-1)))
    }
}

#[derive(Clone, Debug, Default)]
pub(crate) struct Catalog {
    /// In order of id.
    pub recordings: Vec<Descriptor>,
    /// Of every entry, whatever its state and stream.
    pub ids: BTreeSet<i64>,
    pub other_streams: BTreeSet<i32>,
    /// Recordings of the journal that are marked invalid.
    pub invalid: Vec<i64>,
    pub damage: Vec<CatalogDamage>,
}

#[derive(Clone, Debug)]
pub(crate) struct CatalogDamage {
    pub recording: i64,
    pub offset: usize,
    pub what: String,
}

impl Catalog {
    /// Fails, with the reason, if the file is no catalog at all.
    pub fn parse(file: &[u8]) -> Result<Catalog, String> {
        let (mut offset, alignment) = layout(file)?;
        let mut catalog = Catalog::default();
        while let Some(rest) = file.get(offset..).filter(|rest| rest.iter().take(4).any(|byte| *byte != 0)) {
            let length = rest.get(..4).map_or(0, |length| int(length, 0));
            let entry = usize::try_from(length).ok().and_then(|length| rest.get(HEADER_LENGTH..HEADER_LENGTH + length));
            let Some(entry) = entry.filter(|entry| entry.len() >= DESCRIPTOR_LENGTH) else {
                let recording = catalog.ids.last().map_or(0, |id| id.saturating_add(1));
                let what = format!("an entry of {length} bytes, where the file has {} left", rest.len());
                catalog.damage.push(CatalogDamage { recording, offset, what });
                break;
            };
            catalog.add(Descriptor::read(entry, int(rest, 8)), int(rest, 4), int(entry, 76), offset);
            offset += (HEADER_LENGTH + entry.len()).next_multiple_of(alignment);
        }
        catalog.recordings.sort_by_key(|recording| recording.id);
        Ok(catalog)
    }

    fn add(&mut self, descriptor: Descriptor, state: i32, stream: i32, offset: usize) {
        let recording = descriptor.id;
        let repeated = (!self.ids.insert(recording)).then(|| format!("a second entry for recording {recording}"));
        let mistake = match (state, stream) {
            (VALID, STREAM_ID) => repeated.or_else(|| descriptor.mistake()),
            (INVALID, STREAM_ID) => return self.invalid.push(recording),
            (..INVALID | 3.., STREAM_ID) => Some(format!("recording {recording} is in state {state}")),
            (_, STREAM_ID) => return,
            _ => return self.other_streams.extend([stream]),
        };
        match mistake {
            Some(what) => self.damage.push(CatalogDamage { recording, offset, what }),
            None => self.recordings.push(descriptor),
        }
    }

    pub fn has_journal(&self) -> bool {
        !self.recordings.is_empty() || !self.invalid.is_empty()
    }
}

/// Where the first entry is, and how entries are aligned.
fn layout(file: &[u8]) -> Result<(usize, usize), String> {
    let header = file.get(..HEADER_LENGTH).ok_or_else(|| format!("its {FILE} has only {} bytes", file.len()))?;
    let (version, length, alignment) = (int(header, 0), int(header, 4), int(header, 16));
    let plausible = (1..1 << 24).contains(&version) && length > 0;
    match alignment {
        _ if plausible && version >> 16 > NEWEST_MAJOR_VERSION => {
            Err(format!("its {FILE} has format {}, and we read up to {NEWEST_MAJOR_VERSION}", version >> 16))
        }
        0 if plausible => Ok((OLD_ALIGNMENT, OLD_ALIGNMENT)),
        1.. if plausible && length == HEADER_LENGTH as i32 && alignment.count_ones() == 1 => {
            Ok((HEADER_LENGTH, alignment as usize))
        }
        _ => Err(format!("its {FILE} does not begin with a catalog's header")),
    }
}

#[inline(always)]
pub(crate) fn int(block: &[u8], at: usize) -> i32 {
    i32::from_le_bytes(bytes(block, at))
}

#[inline(always)]
pub(crate) fn long(block: &[u8], at: usize) -> i64 {
    i64::from_le_bytes(bytes(block, at))
}
