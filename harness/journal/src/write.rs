//! Writes small archives in memory, sound or with a planted fault.

use lockstride_models::journal_ordering::audit::Tape;
use lockstride_models::journal_ordering::codec;
use serde::{Deserialize, Serialize};

pub use crate::checksum::Checksum;
use crate::frame::{BEGIN, END, HEADER_LENGTH, Header, PADDING, PAGE, aligned};
use crate::{Descriptor, Image, STREAM_ID, catalog, checkpoints};

const CATALOG_VERSION: i32 = 0x0003_0100;
const CATALOG_ALIGNMENT: usize = 64;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Damage {
    MissingSegment,
    WrongTermOffset,
    /// Before the stop position.
    TornFrame,
    /// After the last message of the open recording, where it breaks no rule.
    TornTail,
}

/// How an archive is set up. Terms are far smaller than Aeron allows, so that a few entries fill several.
#[derive(Clone, Copy, Debug)]
pub struct Settings {
    pub term_length: i64,
    pub segment_length: i64,
    pub mtu: i32,
    pub checksum: Option<Checksum>,
    /// Whether the last recording has no stop position.
    pub open: bool,
}

impl Default for Settings {
    fn default() -> Settings {
        Settings { term_length: 2 * PAGE, segment_length: 2 * PAGE, mtu: 1408, checksum: None, open: true }
    }
}

/// One node's journal folder, with the default settings.
pub fn image(tapes: &[Tape], damage: Option<Damage>) -> Image {
    Settings::default().image(tapes, damage)
}

impl Settings {
    /// Damage other than a torn tail goes to the middle of the longest recording, which is then a stopped one.
    pub fn image(&self, tapes: &[Tape], damage: Option<Damage>) -> Image {
        let (mut image, mut checkpoints) = (Image::new(), vec![]);
        let next_id = tapes.last().map_or(0, |tape| tape.recording + 1);
        let header =
            [CATALOG_VERSION, catalog::HEADER_LENGTH as i32, next_id as i32, 0, CATALOG_ALIGNMENT as i32, 0, 0, 0];
        let mut catalog = header.map(i32::to_le_bytes).concat();
        let victim = match damage {
            Some(Damage::TornTail) => tapes.last(),
            _ => tapes.iter().max_by_key(|tape| tape.messages.len().saturating_sub(tape.purged)),
        };
        for tape in tapes {
            let damage = damage.filter(|_| victim.is_some_and(|victim| victim.recording == tape.recording));
            let open = self.open && tape.recording + 1 == next_id && matches!(damage, None | Some(Damage::TornTail));
            let mut writer = Writer { recording: self.descriptor(tape.recording), bytes: vec![], struck: None };
            writer.record(tape, damage, &mut checkpoints);
            writer.recording.stop = (!open).then_some(writer.position());
            catalog.extend(catalog_entry(&writer.recording));
            writer.store(&mut image, damage);
        }
        image.insert(format!("archive/{}", catalog::FILE), catalog.into());
        image.insert(checkpoints::FILE.into(), checkpoints.into());
        image
    }

    fn descriptor(&self, id: i64) -> Descriptor {
        Descriptor {
            id,
            start: 0,
            stop: None,
            start_timestamp: id,
            // It wraps in the third term.
            initial_term_id: i32::MAX - 1,
            session_id: 0x1122_3344,
            segment_length: self.segment_length,
            term_length: self.term_length,
            mtu: self.mtu,
            checksummed: self.checksum.is_some(),
            checksum: self.checksum,
        }
    }
}

struct Writer {
    recording: Descriptor,
    /// From position 0.
    bytes: Vec<u8>,
    /// Where the damage is.
    struck: Option<i64>,
}

impl Writer {
    fn position(&self) -> i64 {
        self.bytes.len() as i64
    }

    fn record(&mut self, tape: &Tape, damage: Option<Damage>, checkpoints: &mut Vec<u8>) {
        let (middle, mut segment) = (tape.purged.midpoint(tape.messages.len()), None);
        for (index, message) in tape.messages.iter().enumerate() {
            if index == tape.purged && index > 0 {
                // Retention removes whole segments.
                self.pad_to((self.position() as u64).next_multiple_of(self.recording.segment_length as u64) as i64);
                self.recording.start = self.position();
            }
            match damage.filter(|damage| index == middle && *damage != Damage::TornTail) {
                Some(Damage::TornFrame) => self.append_torn(message),
                struck => {
                    let position = self.append(message);
                    self.struck = self.struck.or(struck.map(|_| position));
                }
            }
            let entered = Some(self.position() / self.recording.segment_length);
            if let Some(decoded) = codec::decode(message).ok().filter(|_| entered != segment) {
                checkpoints.extend([decoded.entry.egress_seq(), self.position()].map(i64::to_le_bytes).concat());
                segment = entered;
            }
        }
        if tape.purged >= tape.messages.len() {
            self.recording.start = self.position();
        }
        match (damage, self.struck, tape.messages.last()) {
            (Some(Damage::WrongTermOffset), Some(position), _) => self.bytes[position as usize + 8] ^= 0x20,
            (Some(Damage::TornTail), _, Some(message)) => self.append_torn(message),
            // A whole last frame that ends in zeros would be left out as torn.
            _ if self.position() % PAGE < 160 && self.position() > self.recording.start => self.pad(HEADER_LENGTH),
            _ => {}
        }
    }

    /// Returns the position of its first frame.
    fn append(&mut self, message: &[u8]) -> i64 {
        let fragments: Vec<_> = message.chunks(self.recording.mtu as usize - HEADER_LENGTH).collect();
        let length: usize = fragments.iter().map(|fragment| aligned(HEADER_LENGTH + fragment.len())).sum();
        let term_end = self.recording.term_end(self.position());
        if self.position() + length as i64 > term_end {
            self.pad_to(term_end);
        }
        let start = self.position();
        for (index, fragment) in fragments.iter().enumerate() {
            let mut payload = fragment.to_vec();
            payload.resize(aligned(fragment.len()), 0);
            let mut header = Header::at(&self.recording, self.position(), HEADER_LENGTH + fragment.len());
            header.flags = if index == 0 { BEGIN } else { 0 } | if index + 1 == fragments.len() { END } else { 0 };
            header.session_id = self.recording.checksum.map_or(header.session_id, |checksum| checksum.of(&payload));
            self.bytes.extend(header.to_bytes().into_iter().chain(payload));
        }
        start
    }

    /// Puts the message across a page boundary inside a term, and leaves what is beyond that blank.
    fn append_torn(&mut self, message: &[u8]) {
        let kept = 2 * HEADER_LENGTH as i64;
        let mut boundaries = ((self.position() + kept + PAGE - 1) / PAGE..).map(|page| page * PAGE);
        let boundary = boundaries.find(|position| position % self.recording.term_length != 0).unwrap_or(0);
        self.pad_to(boundary - kept);
        self.append(message);
        self.bytes.iter_mut().skip(boundary as usize).for_each(|byte| *byte = 0);
    }

    fn pad_to(&mut self, position: i64) {
        while self.position() < position {
            self.pad((self.recording.term_end(self.position()).min(position) - self.position()) as usize);
        }
    }

    fn pad(&mut self, length: usize) {
        let header = Header { kind: PADDING, ..Header::at(&self.recording, self.position(), length) };
        self.bytes.extend(header.to_bytes());
        self.bytes.resize(self.bytes.len() + length - HEADER_LENGTH, 0);
    }

    fn store(mut self, image: &mut Image, damage: Option<Damage>) {
        let (recording, length) = (&self.recording, self.recording.segment_length as usize);
        let (first, last) = (recording.segment_base(recording.start), recording.segment_base(self.position()));
        let missing =
            self.struck.filter(|_| damage == Some(Damage::MissingSegment)).map(|at| recording.segment_base(at));
        self.bytes.resize(last as usize + length, 0);
        let bytes = bytes::Bytes::from(self.bytes);
        for base in (first..=last).step_by(length).filter(|base| Some(*base) != missing) {
            let name = format!("archive/{}", recording.segment_name(base));
            image.insert(name, bytes.slice(base as usize..base as usize + length));
        }
    }
}

fn catalog_entry(recording: &Descriptor) -> Vec<u8> {
    let Descriptor { id, start, start_timestamp, initial_term_id, session_id, mtu, .. } = *recording;
    let (stop, stop_timestamp) = recording.stop.map_or((-1, -1), |stop| (stop, start_timestamp));
    let (segment_length, term_length) = (recording.segment_length as i32, recording.term_length as i32);
    let mut descriptor = [0, 0, id, start_timestamp, stop_timestamp, start, stop].map(i64::to_le_bytes).concat();
    descriptor.extend(
        [initial_term_id, segment_length, term_length, mtu, session_id, STREAM_ID].map(i32::to_le_bytes).concat(),
    );
    // The rest is three empty strings.
    descriptor.resize(2 * CATALOG_ALIGNMENT - catalog::HEADER_LENGTH, 0);
    let sum = recording.checksum.map_or(0, |checksum| checksum.of(&descriptor));
    [[descriptor.len() as i32, catalog::VALID, sum, 0, 0, 0, 0, 0].map(i32::to_le_bytes).concat(), descriptor].concat()
}
