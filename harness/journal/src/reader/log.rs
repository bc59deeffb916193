//! What readers meet besides messages.

use std::collections::BTreeMap;
use std::fmt;

use lockstride_models::NodeName;
use lockstride_models::journal_ordering::audit::{Flaws, Place};

use crate::ArchiveError;

#[derive(Debug, Default)]
pub struct Log {
    pub flaws: Flaws,
    pub notices: Vec<(Place, Notice)>,
    /// The first file that could not be read. Its recording ended there.
    pub error: Option<ArchiveError>,
    /// Where each recording was read to.
    pub(crate) ends: BTreeMap<(NodeName, i64), i64>,
}

impl Log {
    /// Adds that of a later part of the same recordings.
    pub(crate) fn join(mut self, later: Log) -> Log {
        self.flaws.absorb(later.flaws);
        self.notices.extend(later.notices);
        Log { error: self.error.or(later.error), ends: later.ends, ..self }
    }
}

/// What breaks no rule, but should be said.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Notice {
    TornTail,
    UnfinishedMessage,
    NoFurtherFile,
    UnknownChecksum,
    MarkedInvalid,
    PurgedMeanwhile,
    Uncatalogued,
}

impl Notice {
    /// Whether entries may have gone unjudged that the node still counts on.
    pub fn leaves_doubt(self) -> bool {
        matches!(self, Notice::Uncatalogued | Notice::MarkedInvalid)
    }
}

impl fmt::Display for Notice {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(match self {
            Notice::TornTail => "the last frame of this open recording may be torn, and is left out (JO-31)",
            Notice::UnfinishedMessage => "the last message lacks its final fragment, and is left out",
            Notice::NoFurtherFile => {
                "this open recording ends where its files did: it is still growing, or was copied in part"
            }
            Notice::UnknownChecksum => "its checksums are neither CRC-32 nor CRC-32C, and are not verified",
            Notice::MarkedInvalid => "the catalog marks this recording as invalid, so it is not read",
            Notice::PurgedMeanwhile => "this part was purged or truncated while it was being read",
            Notice::Uncatalogued => "the catalog does not list this segment file's recording, so it is not read",
        })
    }
}
