//! From the folders that a user names to archives with names.

use std::collections::BTreeSet;
use std::fs;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use lockstride_journal::{Archive, ArchiveError};
use lockstride_models::NodeName;

use crate::Error;

/// The archive in `folder`, or the only one with a journal below it.
pub fn open(folder: &Path) -> Result<Archive, Error> {
    Ok(open_all(&[folder.into()])?.0.remove(0))
}

/// Each archive once, and a sentence for each that is given again.
pub(super) fn open_all(folders: &[PathBuf]) -> Result<(Vec<Archive>, Vec<String>), Error> {
    let (mut archives, mut identities, mut repeated) = (vec![], vec![], vec![]);
    for (index, folder) in folders.iter().enumerate() {
        let archive = Archive::open(format!("dir{}", index + 1).parse().map_err(Error::Input)?, folder)?;
        let found = fs::metadata(&archive.folder).map_err(|error| ArchiveError::Read(folder.clone(), error))?;
        let identity = (found.dev(), found.ino());
        if let Some((_, earlier)) = identities.iter().find(|(known, _)| *known == identity) {
            let [earlier, folder] = [earlier, &folder].map(|folder: &&PathBuf| folder.display());
            repeated.push(format!("the same archive is given twice, as {earlier} and as {folder}"));
        } else {
            identities.push((identity, folder));
            archives.push(archive);
        }
    }
    let names = names_from_paths(&archives).into_iter().flatten();
    archives.iter_mut().zip(names.collect::<Vec<_>>()).for_each(|(archive, name)| archive.node = name);
    Ok((archives, repeated))
}

/// From the last level of their paths that tells the archives apart, such as `node0` in `node0/archive`.
fn names_from_paths(archives: &[Archive]) -> Option<Vec<NodeName>> {
    let paths = archives.iter().map(|archive| fs::canonicalize(&archive.folder).ok()).collect::<Option<Vec<_>>>()?;
    let level = |up| paths.iter().map(|path| path.iter().rev().nth(up)?.to_str()).collect::<Option<Vec<_>>>();
    let mut levels = (0..).map_while(level).filter(|names| names != &["archive"]);
    let names = levels.find(|names| names.iter().collect::<BTreeSet<_>>().len() == names.len())?;
    names.into_iter().map(|name| name.parse().ok()).collect()
}
