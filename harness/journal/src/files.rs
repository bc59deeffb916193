//! Files on disk or in memory, read only.

use std::collections::BTreeMap;
use std::fs::{self, File};
use std::io::{self, ErrorKind};
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use bytes::Bytes;

use crate::ArchiveError;

/// A folder in memory: each file's path inside it, and its contents.
pub type Image = BTreeMap<String, Bytes>;

const LARGEST_WHOLE_FILE: u64 = 256 << 20;

#[derive(Clone, Debug)]
pub(crate) enum Files {
    Disk,
    Memory(Arc<Image>),
}

impl Files {
    /// The paths of all that `folder` holds, in order.
    pub fn list(&self, folder: &Path) -> Result<Vec<PathBuf>, ArchiveError> {
        let mut paths: Vec<PathBuf> = match self {
            Files::Disk => fs::read_dir(folder)
                .and_then(|entries| entries.map(|entry| Ok(entry?.path())).collect())
                .map_err(|error| ArchiveError::Read(folder.into(), error))?,
            Files::Memory(image) => {
                let child =
                    |path: &String| Some(folder.join(Path::new(path).strip_prefix(folder).ok()?.iter().next()?));
                image.keys().filter_map(child).collect()
            }
        };
        paths.sort();
        paths.dedup();
        Ok(paths)
    }

    /// None if there is no such file. A pipe or a device, which might never end, is not one.
    pub fn length(&self, path: &Path) -> Result<Option<u64>, ArchiveError> {
        match self {
            Files::Disk => Ok(found(path, fs::metadata(path))?.filter(fs::Metadata::is_file).map(|file| file.len())),
            Files::Memory(image) => Ok(in_image(image, path).map(|contents| contents.len() as u64)),
        }
    }

    /// Fills `buffer` as far as the file goes, and returns how far that is. None if there is no such file.
    ///
    /// No file stays open, as thousands of recordings may be read side by side.
    pub fn read_at(&self, path: &Path, offset: u64, buffer: &mut [u8]) -> Result<Option<usize>, ArchiveError> {
        match self {
            Files::Disk => found(path, File::open(path).and_then(|file| fill(&file, offset, buffer))),
            Files::Memory(image) => Ok(in_image(image, path).map(|contents| {
                let rest = contents.get(offset as usize..).unwrap_or_default();
                let length = rest.len().min(buffer.len());
                buffer[..length].copy_from_slice(&rest[..length]);
                length
            })),
        }
    }

    pub fn read(&self, path: &Path) -> Result<Option<Vec<u8>>, ArchiveError> {
        let Some(length) = self.length(path)? else { return Ok(None) };
        if length > LARGEST_WHOLE_FILE {
            let problem = format!("it is past the limit of {} MiB", LARGEST_WHOLE_FILE >> 20);
            return Err(ArchiveError::Read(path.into(), io::Error::other(problem)));
        }
        let mut contents = vec![0; length as usize];
        let Some(length) = self.read_at(path, 0, &mut contents)? else { return Ok(None) };
        contents.truncate(length);
        Ok(Some(contents))
    }
}

fn in_image<'a>(image: &'a Image, path: &Path) -> Option<&'a Bytes> {
    image.get(path.to_str()?)
}

fn found<T>(path: &Path, result: io::Result<T>) -> Result<Option<T>, ArchiveError> {
    match result {
        Ok(value) => Ok(Some(value)),
        Err(error) if matches!(error.kind(), ErrorKind::NotFound | ErrorKind::NotADirectory) => Ok(None),
        Err(error) => Err(ArchiveError::Read(path.into(), error)),
    }
}

fn fill(file: &File, offset: u64, buffer: &mut [u8]) -> io::Result<usize> {
    let mut filled = 0;
    while filled < buffer.len() {
        match file.read_at(&mut buffer[filled..], offset + filled as u64) {
            Ok(0) => break,
            Ok(length) => filled += length,
            Err(error) if error.kind() == ErrorKind::Interrupted => {}
            Err(error) => return Err(error),
        }
    }
    Ok(filled)
}
