//! Judges the archives of some nodes by all the rules that they can show.

use std::cell::RefCell;
use std::ops::Range;
use std::rc::Rc;

use lockstride_models::journal_ordering::audit::{Audit, Occurrence, Part, Place};
use lockstride_models::journal_ordering::{JO_1, JO_5, JO_6, JO_8, JO_9, JO_12, JO_15, JO_16, JO_29, JO_30, JO_31};
use lockstride_models::{Breach, BreachKind, Rule};

use crate::catalog::{self, CatalogDamage};
use crate::frame::PAGE;
use crate::reader::LARGEST_WINDOW;
use crate::seek::next_entry;
use crate::{Archive, ArchiveError, Bound, Descriptor, Log, Notice, Reader, checkpoints};

/// The rules that [`check`] judges.
pub const JUDGED: [&Rule; 11] = [JO_1, JO_5, JO_6, JO_8, JO_9, JO_12, JO_15, JO_16, JO_29, JO_30, JO_31];

/// What the windows of all recordings may take together, as each restart may add one that overlaps the others.
const ALL_WINDOWS: usize = 32 << 20;

/// A node's journal of this many bytes is worth two threads.
const WORTH_CUTTING: i64 = 4 << 20;

/// The positions of one recording that are to be read.
type Stretch<'a> = (&'a Archive, &'a Descriptor, Range<i64>);

#[derive(Clone, Debug)]
pub struct Checked {
    /// A node that has no recording is not among its nodes.
    pub audit: Audit,
    /// In order of place.
    pub notices: Vec<(Place, Notice)>,
}

/// Each archive must have a node name of its own. With `since`, earlier entries are not read.
pub fn check(archives: &[Archive], since: Option<Bound>) -> Result<Checked, ArchiveError> {
    let recordings = archives.iter().flat_map(|archive| archive.recordings.iter().map(move |own| (archive, own)));
    let whole: Vec<_> = recordings.map(|(archive, own)| (archive, own, archive.seek(own, since)..i64::MAX)).collect();
    let (part, mut log) = read_in_halves(&whole).unwrap_or_else(|| read(&whole));
    let mut audit = part.judge();
    log.error.take().map_or(Ok(()), Err)?;
    for archive in archives {
        archive.judge_catalog(&mut log)?;
        checkpoints::judge(archive, &mut log)?;
    }
    audit.flaws.absorb(log.flaws);
    log.notices.sort_by_key(|(place, _)| *place);
    Ok(Checked { audit, notices: log.notices })
}

fn read(stretches: &[Stretch]) -> (Part, Log) {
    let log = Rc::new(RefCell::new(Log::default()));
    let window = (ALL_WINDOWS / stretches.len().max(1)).clamp(PAGE as usize, LARGEST_WINDOW).next_power_of_two();
    let part = Part::read(stretches.iter().map(|(archive, recording, positions)| {
        Reader::new(archive, recording, positions.start, log.clone()).up_to(positions.end).with_window(window)
    }));
    (part, log.take())
}

/// Each thread copies from the files what it judges. Handing buffers from one core to another costs more than it saves.
fn read_in_halves(whole: &[Stretch]) -> Option<(Part, Log)> {
    let middle = Bound::EgressSeq(middle(whole)?);
    let halve =
        |&(archive, recording, ref positions): &Stretch<'_>| archive.seek(recording, Some(middle)).max(positions.start);
    let halves = whole.iter().map(|stretch @ &(archive, recording, Range { start, end })| {
        let cut = halve(stretch);
        ((archive, recording, start..cut), (archive, recording, cut..end))
    });
    let (first, second): (Vec<_>, Vec<_>) = halves.unzip();
    let ((earlier, log), (later, later_log)) = std::thread::scope(|scope| {
        let later = std::thread::Builder::new().spawn_scoped(scope, || read(&second)).ok()?;
        Some((read(&first), later.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic))))
    })?;
    let log = Some(log.join(later_log)).filter(|log| log.flaws.found.is_empty())?;
    Some((earlier.join(later)?, log))
}

/// The `egressSeq` halfway through the bytes of the node that has the most, if that is enough.
fn middle(whole: &[Stretch]) -> Option<i64> {
    let length = |(archive, recording, positions): &Stretch| (archive.limit(recording) - positions.start).max(0);
    let total = |node: &&[Stretch]| node.iter().map(length).fold(0, i64::saturating_add);
    let node = whole.chunk_by(|one, other| one.0.node == other.0.node).max_by_key(total)?;
    let mut left = Some(total(&node)).filter(|total| *total >= WORTH_CUTTING)? / 2;
    for stretch @ (archive, recording, positions) in node {
        if left < length(stretch) {
            let from = positions.start + left;
            let mut reader = Reader::searching(archive, recording, from, from + WORTH_CUTTING);
            return next_entry(&mut reader).map(|entry| entry.egress_seq());
        }
        left -= length(stretch);
    }
    None
}

impl Archive {
    /// Adds to `log` what the catalog keeps us from reading.
    pub fn judge_catalog(&self, log: &mut Log) -> Result<(), ArchiveError> {
        let place = |recording, position| Place { node: self.node, recording, position };
        for CatalogDamage { recording, offset, what } in &self.catalog.damage {
            let observed = format!("{what}: {}, offset {offset}", self.folder.join(catalog::FILE).display());
            let breach =
                Breach::new("a catalog entry that describes a recording", observed).kind(BreachKind::Malformed);
            log.flaws.broke(JO_29, "a damaged catalog entry", || Occurrence::new(place(*recording, 0), None, breach));
        }
        log.notices.extend(self.catalog.invalid.iter().map(|recording| (place(*recording, 0), Notice::MarkedInvalid)));
        let mut strays: Vec<_> = self.segments.iter().filter(|(id, _)| !self.catalog.ids.contains(id)).collect();
        if !strays.is_empty() {
            // A recording may have begun between our reading the catalog and the folder.
            let now = self.current_catalog()?;
            strays.retain(|(id, _)| !now.ids.contains(id));
        }
        let firsts = strays.into_iter().filter_map(|(recording, bases)| Some(place(*recording, *bases.first()?)));
        log.notices.extend(firsts.map(|place| (place, Notice::Uncatalogued)));
        Ok(())
    }
}
