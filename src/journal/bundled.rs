//! The recordings that come with Lockstride, as a target that needs no toolchain.

use include_dir::{Dir, include_dir};
use lockstride_journal::{Archive, Image};
use lockstride_reports::TargetResult;

use super::{JournalCheck, KnownFlaws};
use crate::Error;

pub const NAME: &str = "aeron-recordings";
pub const AERON_VERSION: &str = "1.51.0";
pub const ABOUT: &str = "Three nodes' journals, recorded earlier by a real Aeron Archive from a workload of ours. They \
                         show what Aeron and SBE write to disk; no cluster runs";

static NODES: Dir = include_dir!("$CARGO_MANIFEST_DIR/fixtures/journal/nodes");

pub fn judge_bundled() -> Result<TargetResult, Error> {
    let mut archives = vec![];
    for node in NODES.dirs() {
        let files = node.files().chain(node.dirs().flat_map(Dir::files));
        let image: Image = files.map(|file| (file.path().to_string_lossy().into(), file.contents().into())).collect();
        archives.push(Archive::in_memory(node.path().to_string_lossy().parse().map_err(Error::Harness)?, image)?);
    }
    let judged = JournalCheck::default().judge(&archives, &KnownFlaws::default(), vec![])?;
    Ok(TargetResult { name: NAME.into(), version: AERON_VERSION.into(), scope: Some(ABOUT.into()), ..judged })
}
