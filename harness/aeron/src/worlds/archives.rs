//! The nodes' journal folders, simulated or real, read as `lockstride journal check` reads them.

use lockstride_journal::{Archive, Descriptor, Image, check};
use lockstride_models::NodeName;
use lockstride_models::journal_ordering::history::{Findings, NODES, Note, Recorded};
use lockstride_models::journal_ordering::{JournalEntry, codec};

use crate::Sim;

/// In a real node's home.
const FOLDER: &str = "journal";

pub struct Archives(Vec<Archive>);

impl Archives {
    /// None if a folder is no archive, which ends the run.
    pub fn open(sim: &mut Sim, mut image: impl FnMut(&mut Sim, usize) -> Option<Image>) -> Option<Archives> {
        let open = |(member, node): (usize, NodeName)| {
            let opened = Archive::in_memory(node, image(sim, member)?);
            opened.map_err(|error| sim.harness_fault(format!("in {{home}}/{FOLDER} of {node}: {error}"))).ok()
        };
        NODES.into_iter().enumerate().map(open).collect::<Option<_>>().map(Archives)
    }

    /// Those of real nodes, as they are now.
    pub fn collect(sim: &mut Sim) -> Option<Archives> {
        Archives::open(sim, |sim, member| {
            Some(
                sim.read_folder(NODES[member], FOLDER)?.into_iter().map(|(path, bytes)| (path, bytes.into())).collect(),
            )
        })
    }

    /// Each node's highest `egressSeq`, or 0.
    pub fn ends(&self) -> Vec<i64> {
        let end = |archive: &Archive| {
            let all = archive.recordings.iter().flat_map(|recording| entries(archive, recording));
            all.map(|entry| entry.egress_seq()).max().unwrap_or_default()
        };
        self.0.iter().map(end).collect()
    }

    /// Puts them in the history, and ends the run.
    pub fn judge(&self, sim: &mut Sim) {
        let checked = match check(&self.0, None) {
            Ok(checked) => checked,
            Err(error) => return sim.harness_fault(error.to_string()),
        };
        let doubt = checked.notices.iter().find(|(_, notice)| notice.leaves_doubt());
        if let Some((place, notice)) = doubt.filter(|_| checked.audit.flaws.found.is_empty()) {
            return sim.harness_fault(format!("the archives cannot be judged whole: {place}: {notice}"));
        }
        for archive in &self.0 {
            let read =
                |own: &Descriptor| Recorded { id: own.id, start: own.start, entries: entries(archive, own).collect() };
            sim.note(Note::Archived(archive.node, archive.recordings.iter().map(read).collect()));
        }
        sim.note(Note::Audited(Findings(checked.audit.flaws)));
        sim.finish();
    }
}

fn entries<'a>(archive: &'a Archive, recording: &'a Descriptor) -> impl Iterator<Item = JournalEntry> + 'a {
    archive.messages(recording).filter_map(|(_, message)| Some(codec::decode(&message).ok()?.entry))
}
