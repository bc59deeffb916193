//! The folder given to `--out`, which one command uses at a time.

use std::fs::{self, File, TryLockError};
use std::io::{self, ErrorKind};
use std::path::{Path, PathBuf};
use std::time::Duration;

use lockstride_engine::interrupt;
use lockstride_reports::Results;
use lockstride_reports::store::{self, RESULT_FILE, StoreError};
use serde::Deserialize;
use serde::de::IgnoredAny;

use crate::Error;

const PREVIOUS_FILE: &str = "previous-result.json";
const LOCK_FILE: &str = ".lockstride-lock";
const SUBFOLDERS: [&str; 6] = ["cases", "corpus", "differences", "findings", "histories", "problems"];
const LOCK_PERIOD: Duration = Duration::from_millis(50);

/// The right to write in a folder of results, until this is dropped or the process ends.
pub struct OutFolder {
    path: PathBuf,
    /// Whether `result.json` is that of an earlier command, which ran to its end.
    holds_earlier_result: bool,
    _lock: File,
}

/// As much of a result as tells it from someone else's file of the same name.
#[derive(Deserialize)]
struct Outline {
    complete: bool,
    #[serde(rename = "catalogue")]
    _catalogue: IgnoredAny,
}

impl OutFolder {
    /// Waits while another command has the folder, and says so to `notice`.
    pub fn claim(path: &Path, notice: impl FnOnce(&str)) -> Result<OutFolder, Error> {
        refuse_links(path)?;
        let lock = lock(path, notice).map_err(|error| StoreError::Write(path.into(), error))?;
        let holds_earlier_result = outline(&path.join(RESULT_FILE))?.is_some_and(|earlier| earlier.complete);
        outline(&path.join(PREVIOUS_FILE))?;
        SUBFOLDERS.iter().for_each(|name| store::remove_abandoned_drafts(&path.join(name)));
        store::remove_abandoned_drafts(path);
        Ok(OutFolder { path: path.into(), holds_earlier_result, _lock: lock })
    }

    pub fn path(&self) -> &Path {
        &self.path
    }

    /// Replaces `result.json`. An earlier command's whole result is kept beside it, since this one may not finish.
    pub fn save(&mut self, results: &Results) -> Result<(), Error> {
        let path = self.path.join(RESULT_FILE);
        if self.holds_earlier_result {
            let earlier = fs::read(&path).map_err(|error| StoreError::Read(path.clone(), error))?;
            store::write(&self.path.join(PREVIOUS_FILE), &earlier)?;
            self.holds_earlier_result = false;
        }
        Ok(store::write(&path, store::to_json(results).as_bytes())?)
    }
}

/// In a folder that someone sent, a link would have us read and write wherever they chose.
fn refuse_links(folder: &Path) -> Result<(), Error> {
    let ours = [RESULT_FILE, PREVIOUS_FILE, LOCK_FILE].into_iter().chain(SUBFOLDERS);
    match ours.map(|name| folder.join(name)).find(|path| path.is_symlink()) {
        Some(link) => Err(Error::Input(format!("{} is a link; remove it, or choose another --out", link.display()))),
        None => Ok(()),
    }
}

fn lock(folder: &Path, notice: impl FnOnce(&str)) -> io::Result<File> {
    fs::create_dir_all(folder)?;
    let file = File::options().append(true).create(true).open(folder.join(LOCK_FILE))?;
    // Some cluster file systems have no locks, and must still take results.
    let is_busy = || matches!(file.try_lock(), Err(TryLockError::WouldBlock));
    if is_busy() {
        notice(&format!(
            "waiting for another command to finish with {}; each can have its own --out",
            folder.display()
        ));
        while is_busy() {
            if interrupt::requested() {
                return Err(io::Error::new(ErrorKind::Interrupted, "another command is still using it"));
            }
            std::thread::sleep(LOCK_PERIOD);
        }
    }
    Ok(file)
}

/// Nothing if there is no such file, and an error if it is not ours to replace.
fn outline(path: &Path) -> Result<Option<Outline>, Error> {
    let foreign = |error| Error::Input(format!("{error}\nIt would be replaced: move it away, or choose another --out"));
    path.exists().then(|| store::read(path, "result")).transpose().map_err(foreign)
}
