//! Judges the archives of some nodes by all the rules that they can show.

use std::cell::RefCell;
use std::rc::Rc;

use lockstride_models::journal_ordering::audit::{Audit, Occurrence, Place, audit};
use lockstride_models::journal_ordering::{JO_1, JO_5, JO_6, JO_8, JO_9, JO_12, JO_15, JO_16, JO_29, JO_30, JO_31};
use lockstride_models::{Breach, BreachKind, Rule};

use crate::catalog::{self, CatalogDamage};
use crate::frame::PAGE;
use crate::reader::LARGEST_WINDOW;
use crate::{Archive, ArchiveError, Bound, Log, Notice, Reader, checkpoints};

/// The rules that [`check`] judges.
pub const JUDGED: [&Rule; 11] = [JO_1, JO_5, JO_6, JO_8, JO_9, JO_12, JO_15, JO_16, JO_29, JO_30, JO_31];

/// What the windows of all recordings may take together, as each restart may add one that overlaps the others.
const ALL_WINDOWS: usize = 32 << 20;

#[derive(Clone, Debug)]
pub struct Checked {
    /// A node that has no recording is not among its nodes.
    pub audit: Audit,
    /// In order of place.
    pub notices: Vec<(Place, Notice)>,
}

/// Each archive must have a node name of its own. With `since`, earlier entries are not read.
pub fn check(archives: &[Archive], since: Option<Bound>) -> Result<Checked, ArchiveError> {
    let log = Rc::new(RefCell::new(Log::default()));
    let recordings = archives.iter().flat_map(|archive| archive.recordings.iter().map(move |own| (archive, own)));
    let window = (ALL_WINDOWS / recordings.clone().count().max(1)).clamp(PAGE as usize, LARGEST_WINDOW);
    let mut audit = audit(recordings.map(|(archive, recording)| {
        let reader = Reader::new(archive, recording, archive.seek(recording, since), log.clone());
        reader.with_window(window / PAGE as usize * PAGE as usize)
    }));
    let mut log = log.take();
    log.error.take().map_or(Ok(()), Err)?;
    for archive in archives {
        archive.judge_catalog(&mut log)?;
        checkpoints::judge(archive, &mut log)?;
    }
    audit.flaws.absorb(log.flaws);
    log.notices.sort_by_key(|(place, _)| *place);
    Ok(Checked { audit, notices: log.notices })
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
