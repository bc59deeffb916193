//! Finds a place in a recording without reading all that comes before it.

use std::collections::VecDeque;

use lockstride_models::journal_ordering::audit::{Next, Place, Recording};
use lockstride_models::journal_ordering::{JournalEntry, codec};

use crate::{Archive, Descriptor, Reader};

/// Less than this is read from end to end.
const CLOSE_ENOUGH: i64 = 32 << 10;

/// One end of a range of the journal.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Bound {
    EgressSeq(i64),
    /// In milliseconds since 1970.
    Timestamp(i64),
}

impl Bound {
    /// `Less` for an entry before the bound.
    pub fn compare(self, entry: &JournalEntry) -> std::cmp::Ordering {
        match self {
            Bound::EgressSeq(egress_seq) => entry.egress_seq().cmp(&egress_seq),
            Bound::Timestamp(timestamp) => entry.timestamp().cmp(&timestamp),
        }
    }
}

impl Archive {
    /// The position just after the last entry before `bound`, or the recording's start.
    pub fn seek(&self, recording: &Descriptor, bound: Option<Bound>) -> i64 {
        bound.map_or(recording.start, |bound| self.bisect(recording, |entry| Some(bound.compare(entry).is_lt())).0)
    }

    /// The `egressSeq` of the command that made a trade.
    pub fn find_trade(&self, trade_id: i64) -> Option<i64> {
        let is_earlier = |entry: &JournalEntry| match entry {
            JournalEntry::Trade(trade) => Some(trade.trade_id < trade_id),
            JournalEntry::Terminal(_) => None,
        };
        self.recordings.iter().find_map(|recording| match self.bisect(recording, is_earlier).1? {
            JournalEntry::Trade(trade) if trade.trade_id == trade_id => Some(trade.egress_seq),
            _ => None,
        })
    }

    /// The last few terminals of an order before a place. This reads all that comes before it.
    pub fn terminals_of(
        &self,
        order: i64,
        since: Option<Bound>,
        before: Place,
    ) -> impl Iterator<Item = (Place, JournalEntry)> {
        let mut found = VecDeque::new();
        for recording in self.recordings.iter().take_while(|recording| recording.id <= before.recording) {
            let to = if recording.id == before.recording { before.position } else { i64::MAX };
            let mut reader = Reader::searching(self, recording, self.seek(recording, since), to);
            while let Some(entry) = next_entry(&mut reader) {
                if matches!(entry, JournalEntry::Terminal(terminal) if terminal.order_id == order) {
                    found.push_back((reader.origin().at(reader.position()), entry));
                    found.drain(..found.len().saturating_sub(3));
                }
            }
        }
        found.into_iter()
    }

    /// The end of the last entry that is earlier, and the first that is not. `is_earlier` need not know of each.
    fn bisect(
        &self,
        recording: &Descriptor,
        is_earlier: impl Fn(&JournalEntry) -> Option<bool>,
    ) -> (i64, Option<JournalEntry>) {
        let next = |reader: &mut Reader| {
            std::iter::from_fn(|| next_entry(reader)).find_map(|entry| Some((entry, is_earlier(&entry)?)))
        };
        // A frame gives its own place in its header, so one can be found from anywhere.
        let (mut low, mut high) = (recording.start, self.limit(recording));
        while high - low > CLOSE_ENOUGH {
            let middle = low + (high - low) / 2;
            let mut reader = Reader::searching(self, recording, middle, middle + CLOSE_ENOUGH / 2);
            match next(&mut reader) {
                Some((_, true)) => low = reader.end(),
                _ => high = middle,
            }
        }
        let mut reader = Reader::searching(self, recording, low, i64::MAX);
        loop {
            match next(&mut reader) {
                Some((_, true)) => low = reader.end(),
                first => return (low, first.map(|(entry, _)| entry)),
            }
        }
    }
}

#[inline(always)]
pub(crate) fn next_entry(reader: &mut Reader) -> Option<JournalEntry> {
    loop {
        match reader.advance() {
            Next::Message => {}
            Next::Damage => continue,
            Next::End => return None,
        }
        if let Ok(decoded) = codec::decode(reader.message()) {
            return Some(decoded.entry);
        }
    }
}
