//! Reads and writes our files, so that a reader never meets half of one.

use std::io;
use std::path::{Path, PathBuf};

use lockstride_engine::source::read_file;
use serde::Serialize;
use serde::de::DeserializeOwned;

pub use crate::draft::remove_abandoned_drafts;
use crate::{FORMAT, Results};

pub const RESULT_FILE: &str = "result.json";
const LARGEST_FILE_MIB: u64 = 256;

#[derive(Debug, thiserror::Error)]
pub enum StoreError {
    #[error("cannot read {}: {}", .0.display(), .1)]
    Read(PathBuf, io::Error),
    #[error("cannot write {}: {}", .0.display(), .1)]
    Write(PathBuf, io::Error),
    #[error("{} is not a {} file: {}", .0.display(), .1, .2)]
    Content(PathBuf, &'static str, String),
    #[error("{} has format {}, which needs a newer Lockstride; this one reads format {FORMAT}", .0.display(), .1)]
    Format(PathBuf, u32),
}

/// Writes the whole file or leaves the old one, even if the disk is full or we are killed.
pub fn write(path: &Path, contents: &[u8]) -> Result<(), StoreError> {
    crate::draft::write(path, contents).map_err(|error| StoreError::Write(path.into(), error))
}

pub fn to_json(value: &impl Serialize) -> String {
    crate::text::plain_json(serde_json::to_string_pretty(value).expect("our formats have only text as keys") + "\n")
}

/// Reads a JSON file of ours. `what` names its kind for messages.
pub fn read<T: DeserializeOwned>(path: &Path, what: &'static str) -> Result<T, StoreError> {
    parse(&read_text(path)?, path, what)
}

/// The first half of [`read`].
pub fn read_text(path: &Path) -> Result<String, StoreError> {
    read_file(path, LARGEST_FILE_MIB).map_err(|error| StoreError::Read(path.into(), error))
}

/// As [`read`], for text that came from `path`.
pub fn parse<T: DeserializeOwned>(text: &str, path: &Path, what: &'static str) -> Result<T, StoreError> {
    #[derive(serde::Deserialize)]
    struct Versioned {
        format: u32,
    }
    let text = text.trim_start_matches('\u{feff}');
    let wrong = |problem: String| StoreError::Content(path.into(), what, problem);
    let unreadable = |error: serde_json::Error| {
        wrong(if error.is_eof() { format!("it is cut off at line {}", error.line()) } else { error.to_string() })
    };
    match serde_json::from_str(text).map_err(unreadable)? {
        Versioned { format: FORMAT } => serde_json::from_str(text).map_err(unreadable),
        Versioned { format } => Err(StoreError::Format(path.into(), format)),
    }
}

/// `path` is the folder given to `--out`, or the result file itself.
pub fn read_results(path: &Path) -> Result<Results, StoreError> {
    read(&if path.is_dir() { path.join(RESULT_FILE) } else { path.into() }, "result")
}
