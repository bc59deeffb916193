//! One node's archive: where it is, and what it lists.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use bytes::Bytes;
use lockstride_models::NodeName;
use lockstride_models::journal_ordering::audit::{Next, Recording};

use crate::catalog::{self, Catalog};
use crate::files::Files;
use crate::{ArchiveError, Descriptor, Image, Reader};

/// How far below the given folder an archive is looked for.
const DEPTH: usize = 3;
/// A search that would open more folders than this has been given the wrong one.
const MOST_FOLDERS: usize = 10_000;

#[derive(Clone, Debug)]
pub struct Archive {
    pub node: NodeName,
    /// The folder that holds the catalog.
    pub folder: PathBuf,
    /// Those of the journal's stream, in order of id.
    pub recordings: Vec<Descriptor>,
    pub(crate) files: Files,
    pub(crate) catalog: Catalog,
    /// The base positions of each recording's files, as they were just after the catalog was read.
    pub(crate) segments: BTreeMap<i64, BTreeSet<i64>>,
}

impl Archive {
    /// `folder` is the archive's own, or has exactly one archive with a journal below it.
    pub fn open(node: NodeName, folder: &Path) -> Result<Archive, ArchiveError> {
        Archive::find(node, Files::Disk, folder)
    }

    pub fn in_memory(node: NodeName, image: Image) -> Result<Archive, ArchiveError> {
        Archive::find(node, Files::Memory(Arc::new(image)), Path::new(""))
    }

    fn find(node: NodeName, files: Files, given: &Path) -> Result<Archive, ArchiveError> {
        let mut found = vec![];
        for folder in folders_with_catalogs(&files, given)? {
            found.push((read_catalog(&files, &folder)?, folder));
        }
        // A node also has an archive for the cluster's log.
        if found.iter().any(|(catalog, _)| catalog.has_journal()) {
            found.retain(|(catalog, _)| catalog.has_journal());
        }
        if found.len() > 1 {
            let folders: Vec<_> = found.iter().map(|(_, folder)| folder.display().to_string()).collect();
            return Err(ArchiveError::Ambiguous(given.into(), folders.join(" ")));
        }
        let missing = || format!("neither it nor a folder up to {DEPTH} levels below has an {}", catalog::FILE);
        let (mut catalog, folder) = found.pop().ok_or_else(|| ArchiveError::NoArchive(given.into(), missing()))?;
        if !catalog.has_journal() && catalog.damage.is_empty() && !catalog.other_streams.is_empty() {
            let streams: Vec<_> = catalog.other_streams.iter().map(i32::to_string).collect();
            return Err(ArchiveError::NoJournal(folder, streams.join(", ")));
        }
        let mut segments = BTreeMap::<_, BTreeSet<_>>::new();
        for path in files.list(&folder)? {
            if let Some((recording, base)) = segment_of(&path)
                && files.length(&path)?.is_some()
            {
                segments.entry(recording).or_default().insert(base);
            }
        }
        Ok(Archive { node, folder, recordings: std::mem::take(&mut catalog.recordings), files, catalog, segments })
    }

    /// The catalog as it is by now.
    pub(crate) fn current_catalog(&self) -> Result<Catalog, ArchiveError> {
        read_catalog(&self.files, &self.folder)
    }

    /// The base positions of the files that belong to `recording`, from the one that holds `position`.
    pub(crate) fn segments_from<'a>(
        &'a self,
        recording: &'a Descriptor,
        position: i64,
    ) -> impl DoubleEndedIterator<Item = i64> + 'a {
        let listed = self.segments.get(&recording.id).into_iter();
        let bases = listed.flat_map(move |bases| bases.range(recording.segment_base(position)..).copied());
        bases.filter(|base| recording.segment_base(*base) == *base)
    }

    /// Where reading ends at the latest. A file that is added later is not read, so a busy writer cannot keep us.
    pub(crate) fn limit(&self, recording: &Descriptor) -> i64 {
        let last = || self.segments_from(recording, recording.start).next_back();
        recording.stop.unwrap_or_else(|| last().map_or(recording.start, |base| base + recording.segment_length))
    }

    /// As [`Files::read_at`], inside the one segment file that holds `position`.
    pub(crate) fn read_at(
        &self,
        recording: &Descriptor,
        position: i64,
        buffer: &mut [u8],
    ) -> Result<Option<usize>, ArchiveError> {
        let base = recording.segment_base(position);
        if !self.segments.get(&recording.id).is_some_and(|bases| bases.contains(&base)) {
            return Ok(None);
        }
        self.files.read_at(&self.folder.join(recording.segment_name(base)), (position - base) as u64, buffer)
    }

    /// The file that holds a position, and the offset in it, in words.
    pub fn whereabouts(&self, recording: &Descriptor, position: i64) -> String {
        let base = recording.segment_base(position);
        format!("{}, offset {}", self.folder.join(recording.segment_name(base)).display(), position - base)
    }

    pub fn recording(&self, id: i64) -> Option<&Descriptor> {
        self.recordings.binary_search_by_key(&id, |recording| recording.id).ok().map(|index| &self.recordings[index])
    }

    /// Each message that can be read, with its position. [`crate::check`] tells what cannot.
    pub fn messages<'a>(&'a self, recording: &'a Descriptor) -> impl Iterator<Item = (i64, Bytes)> + 'a {
        self.messages_from(recording, recording.start)
    }

    /// From the first frame at or after `position`.
    pub fn messages_from<'a>(
        &'a self,
        recording: &'a Descriptor,
        position: i64,
    ) -> impl Iterator<Item = (i64, Bytes)> + 'a {
        let mut reader = Reader::searching(self, recording, position, i64::MAX);
        std::iter::from_fn(move || {
            loop {
                match reader.advance() {
                    Next::Message => return Some((reader.position(), Bytes::copy_from_slice(reader.message()))),
                    Next::Damage => {}
                    Next::End => return None,
                }
            }
        })
    }
}

fn read_catalog(files: &Files, folder: &Path) -> Result<Catalog, ArchiveError> {
    let contents = files.read(&folder.join(catalog::FILE))?.unwrap_or_default();
    Catalog::parse(&contents).map_err(|reason| ArchiveError::NoArchive(folder.into(), reason))
}

fn folders_with_catalogs(files: &Files, given: &Path) -> Result<Vec<PathBuf>, ArchiveError> {
    let has_catalog = |folder: &Path| files.length(&folder.join(catalog::FILE)).map(|length| length.is_some());
    if has_catalog(given)? {
        return Ok(vec![given.into()]);
    }
    let (mut level, mut found) = (files.list(given)?, vec![]);
    for depth in 1..=DEPTH {
        let mut below = vec![];
        // What may not be read, such as `lost+found`, is passed over.
        for path in level {
            if has_catalog(&path).unwrap_or(false) {
                found.push(path);
            } else if depth < DEPTH {
                below.extend(files.list(&path).unwrap_or_default());
            }
            if below.len() > MOST_FOLDERS {
                let reason = format!("it has no {}, and too many files to search for one", catalog::FILE);
                return Err(ArchiveError::NoArchive(given.into(), reason));
            }
        }
        level = below;
    }
    Ok(found)
}

/// The recording and base position that a segment file is named for.
fn segment_of(path: &Path) -> Option<(i64, i64)> {
    let (recording, base) = path.file_name()?.to_str()?.strip_suffix(".rec")?.split_once('-')?;
    Some((recording.parse().ok()?, base.parse().ok().filter(|base| *base <= catalog::HIGHEST_POSITION)?))
}
