//! Finds a place in a recording without reading all that comes before it.

use lockstride_models::journal_ordering::audit::{Next, Recording};
use lockstride_models::journal_ordering::{JournalEntry, codec};

use crate::{Archive, Descriptor, Reader};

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

    /// The end of the last entry that is earlier, and the first that is not. `is_earlier` need not know of each.
    fn bisect(
        &self,
        recording: &Descriptor,
        is_earlier: impl Fn(&JournalEntry) -> Option<bool>,
    ) -> (i64, Option<JournalEntry>) {
        let next = |reader: &mut Reader| loop {
            match reader.advance() {
                Next::Message => {
                    let entry = codec::decode(reader.message()).ok().map(|decoded| decoded.entry);
                    if let Some(judged) = entry.and_then(|entry| Some((entry, is_earlier(&entry)?))) {
                        return Some(judged);
                    }
                }
                Next::Damage => {}
                Next::End => return None,
            }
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

/// Less than this is read from end to end.
const CLOSE_ENOUGH: i64 = 32 << 10;
