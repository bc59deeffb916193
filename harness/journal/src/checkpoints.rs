//! `journal-checkpoints.dat`, which lies beside the archive: JO-30.

use std::path::PathBuf;

use lockstride_models::Breach;
use lockstride_models::journal_ordering::audit::{Flaw, Occurrence, Place};
use lockstride_models::journal_ordering::{JO_29, JO_30, JO_31};

use crate::catalog::long;
use crate::files::Files;
use crate::seek::next_entry;
use crate::{Archive, ArchiveError, Descriptor, Log, Notice, Reader};

pub(crate) const FILE: &str = "journal-checkpoints.dat";
const RECORD_LENGTH: usize = 16;
/// More than the frames of one entry take.
const LOOK_BACK: i64 = 1024;

/// A checkpoint does not name its recording, so it holds if any recording bears it out.
pub(crate) fn judge(archive: &Archive, log: &mut Log) -> Result<(), ArchiveError> {
    let path: PathBuf = match archive.files {
        Files::Disk => archive.folder.join("..").join(FILE),
        Files::Memory(_) => archive.folder.with_file_name(FILE),
    };
    let file = archive.files.read(&path)?.unwrap_or_default();
    let records: Vec<_> = file.chunks_exact(RECORD_LENGTH).map(|record| (long(record, 0), long(record, 8))).collect();
    let end = |recording: &Descriptor| log.ends.get(&(archive.node, recording.id)).copied().unwrap_or(0);
    let ranges: Vec<_> = archive.recordings.iter().map(|recording| (recording, end(recording))).collect();
    // A recording that retention has removed whole may have had any checkpoint.
    let some_removed = archive.catalog.ids.last().is_some_and(|id| *id >= ranges.len() as i64);
    let damaged = [JO_29, JO_31].iter().any(|rule| log.flaws.has_broken(rule))
        || log.notices.iter().any(|(_, notice)| *notice == Notice::PurgedMeanwhile);
    let (mut latest, mut misses) = (0, 0);
    for (index, &(egress_seq, position)) in records.iter().enumerate() {
        let bears_out = |&turn: &usize| {
            let (recording, end) = ranges[turn];
            recording.start < position
                && position <= end
                && entry_ending(archive, recording, position) == Some(egress_seq)
        };
        if let Some(turn) = (latest..ranges.len()).chain(0..latest).find(bears_out) {
            latest = turn;
            log.flaws.checked(JO_30, 1);
            continue;
        }
        // A checkpoint is written before the archive has its entry, and the process may die in between.
        let last_of_process = records.get(index + 1).is_none_or(|(_, next)| *next <= position);
        let lost = |(recording, end): &(&Descriptor, i64)| {
            (1..=recording.start).contains(&position)
                || (last_of_process || recording.stop.is_none()) && position > *end
        };
        if let Some((recording, _)) =
            ranges.get(latest).filter(|_| !some_removed && !damaged && !ranges.iter().any(lost))
        {
            let expected = format!("an entry with egressSeq {egress_seq} that ends at position {position}");
            let observed = format!("no recording has one: {}, offset {}", path.display(), index * RECORD_LENGTH);
            let place = Place {
                node: archive.node,
                recording: recording.id,
                position: position.clamp(recording.start, archive.limit(recording)),
            };
            let occurrence = || Occurrence::new(place, Some(egress_seq), Breach::new(expected, observed));
            log.flaws.broke(JO_30, "a checkpoint that fits no entry", occurrence);
            misses += 1;
        }
        if misses == Flaw::KEPT {
            break;
        }
    }
    Ok(())
}

/// The `egressSeq` of the entry that ends at `position`.
fn entry_ending(archive: &Archive, recording: &Descriptor, position: i64) -> Option<i64> {
    let mut reader = Reader::searching(archive, recording, position - LOOK_BACK, position);
    let last = std::iter::from_fn(|| Some((next_entry(&mut reader)?, reader.end()))).last()?;
    (last.1 == position).then(|| last.0.egress_seq())
}
