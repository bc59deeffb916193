//! Replaces a file by way of a draft beside it. Its writer holds a lock on the draft, so one without is abandoned.

use std::collections::BTreeSet;
use std::fs::{self, File};
use std::io::{self, Write};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::sync::Mutex;

use tempfile::NamedTempFile;

const PREFIX: &str = ".lockstride-draft-";

pub(crate) fn write(path: &Path, contents: &[u8]) -> io::Result<()> {
    let folder = path.parent().filter(|folder| *folder != Path::new("")).unwrap_or(Path::new("."));
    if is_stream(path, folder) {
        return fs::write(path, contents);
    }
    fs::create_dir_all(folder)?;
    sweep_once(folder);
    let mut draft = locked_draft(folder)?;
    draft.as_file_mut().write_all(contents)?;
    draft.as_file().sync_data()?;
    draft.persist(path).map(drop).map_err(|failure| failure.error)
}

/// A device or a pipe cannot be replaced, nor can the system's links, such as `/dev/stdout`. Any other link is
/// replaced and not followed, since it may have come in a folder that someone sent.
fn is_stream(path: &Path, folder: &Path) -> bool {
    path.symlink_metadata().is_ok_and(|found| match found.is_symlink() {
        true => folder == Path::new("/dev") || folder == Path::new("/dev/fd") || folder.starts_with("/proc"),
        false => !found.is_file(),
    })
}

fn locked_draft(folder: &Path) -> io::Result<NamedTempFile> {
    loop {
        let draft = tempfile::Builder::new().prefix(PREFIX).make_in(folder, |path| File::create_new(path))?;
        // Until the lock is ours, another process may take it for abandoned. Where there are no locks, none can.
        if draft.as_file().lock().is_err() || draft.as_file().metadata()?.nlink() > 0 {
            return Ok(draft);
        }
    }
}

/// Once for each folder, or filling one would take quadratic time.
fn sweep_once(folder: &Path) {
    static SWEPT: Mutex<BTreeSet<PathBuf>> = Mutex::new(BTreeSet::new());
    if SWEPT.lock().is_ok_and(|mut swept| swept.insert(folder.into())) {
        remove_abandoned_drafts(folder);
    }
}

/// Removes what killed writers have left in `folder`, as far as it can.
pub fn remove_abandoned_drafts(folder: &Path) {
    for entry in folder.read_dir().into_iter().flatten().flatten() {
        if entry.file_name().as_encoded_bytes().starts_with(PREFIX.as_bytes())
            && entry.file_type().is_ok_and(|kind| kind.is_file())
            && let Ok(draft) = File::options().write(true).open(entry.path())
            && draft.try_lock().is_ok()
        {
            fs::remove_file(entry.path()).ok();
        }
    }
}
