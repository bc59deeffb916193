//! The folders in which programs live.

use std::fs::{self, DirBuilder};
use std::io;
use std::os::unix::fs::{DirBuilderExt, lchown};
use std::path::Path;

use lockstride_sandbox::ORDINARY_ID;

/// Creates a folder that only its owner can enter, unless it exists.
pub(crate) fn create_private(folder: &Path) -> io::Result<()> {
    DirBuilder::new().recursive(true).mode(0o700).create(folder)
}

/// The copy is private.
pub fn copy_folder(from: &Path, to: &Path) -> io::Result<()> {
    create_private(to)?;
    for entry in fs::read_dir(from)? {
        let entry = entry?;
        let copy = to.join(entry.file_name());
        if entry.file_type()?.is_dir() {
            copy_folder(&entry.path(), &copy)
        } else {
            fs::copy(entry.path(), copy).map(drop)
        }?;
    }
    Ok(())
}

/// For root: makes [`ORDINARY_ID`] the owner of `path` and of all in it.
pub fn give_away(path: &Path) -> io::Result<()> {
    if path.symlink_metadata()?.is_dir() {
        fs::read_dir(path)?.try_for_each(|entry| give_away(&entry?.path()))?;
    }
    lchown(path, Some(ORDINARY_ID), Some(ORDINARY_ID))
}
