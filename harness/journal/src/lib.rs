//! Reads the settlement journal from Aeron Archive folders, and judges their files: JO-29, JO-30 and JO-31.
//!
//! Files are copied into buffers, never mapped, so an archive that is written or purged meanwhile cannot crash us.

mod archive;
mod catalog;
mod check;
mod checkpoints;
mod checksum;
mod files;
mod frame;
mod reader;
mod seek;
pub mod write;

use std::io;
use std::path::PathBuf;

pub use archive::Archive;
pub use catalog::Descriptor;
pub use check::{Checked, JUDGED, check};
pub use files::Image;
pub use reader::{Log, Notice, Reader};
pub use seek::Bound;

/// The stream on which the journal is recorded.
pub const STREAM_ID: i32 = 4001;

#[derive(Debug, thiserror::Error)]
pub enum ArchiveError {
    #[error("cannot read {}: {}", .0.display(), .1)]
    Read(PathBuf, io::Error),
    #[error("{} is not an Aeron archive: {}", .0.display(), .1)]
    NoArchive(PathBuf, String),
    #[error("{} holds no journal: it has recordings of stream {}, but none of stream {STREAM_ID}", .0.display(), .1)]
    NoJournal(PathBuf, String),
    #[error("{} holds several journals. Name one folder for each node: {}", .0.display(), .1)]
    Ambiguous(PathBuf, String),
}
