//! The recordings in `fixtures/journal`, which real Aeron wrote.

use std::path::Path;

use lockstride_journal::{Archive, JUDGED, check};
use lockstride_models::journal_ordering::JournalEntry;
use lockstride_models::journal_ordering::codec::{self, Layout};

use crate::{CLEAN, NODES, broken};

fn fixture(node: usize, name: &str) -> Archive {
    Archive::open(NODES[node], &Path::new(env!("CARGO_MANIFEST_DIR")).join("../../fixtures/journal").join(name))
        .unwrap()
}

#[test]
fn a_restarted_a_purged_and_a_killed_node_keep_each_rule() {
    let archives = [0, 1, 2].map(|node| fixture(node, &format!("nodes/node{node}")));
    let checked = check(&archives, None).unwrap();
    assert_eq!((broken(&checked.audit), checked.notices), (CLEAN.into(), vec![]));
    assert!(JUDGED.iter().all(|rule| checked.audit.flaws.checks(rule) > 0));
    let nodes: Vec<_> = checked.audit.nodes.iter().map(|node| (node.entries, node.behind)).collect();
    assert_eq!((nodes, checked.audit.shared.entries), (vec![(1200, 0), (669, 0), (1100, 100)], 569));
    assert_eq!((archives[1].recordings[0].start, archives[2].recordings[0].stop), (65536, None));
}

#[test]
fn layout_a_has_the_same_entries_around_a_message_in_fragments() {
    let messages =
        |archive: Archive| -> Vec<_> { archive.messages(&archive.recordings[0]).map(|(_, bytes)| bytes).collect() };
    let mut in_a = messages(fixture(0, "layout-a"));
    assert_eq!(in_a.remove(300).len(), 3000);
    let entries: Vec<JournalEntry> =
        messages(fixture(0, "nodes/node0")).iter().map(|bytes| codec::decode(bytes).unwrap().entry).collect();
    assert_eq!(in_a, entries[..600].iter().map(|entry| codec::encode(entry, Layout::A)).collect::<Vec<_>>());
}
