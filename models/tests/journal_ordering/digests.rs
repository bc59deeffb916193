//! The digest of the shared range.

// No recording in a test can have 2^32 entries, so the private type is compiled in here too.
#[path = "../../src/journal_ordering/audit/digest.rs"]
mod digest;

use self::digest::Digest;
use super::*;

#[test]
fn a_digest_is_of_the_shared_entries_however_many_nodes_have_them() {
    let alone = audit_all(&[trades(0, 0, &[4, 5, 6, 7])]).nodes[0].digest;
    let audit = audit_all(&[trades(0, 0, &[1, 2, 3, 4, 5, 6, 7]), trades(1, 0, &[4, 5, 6, 7, 8, 9, 10])]);
    assert_eq!(Vec::from_iter(audit.nodes.iter().map(|node| node.digest)), [alone; 2]);
}

#[test]
fn a_digest_is_the_same_wherever_billions_of_entries_are_cut() {
    let [first, mut stretch] = [1, 2].map(|number| {
        let mut digest = Digest::default();
        digest.push(&message(trade(number)));
        digest
    });
    for power in 1..=40 {
        let (mut in_halves, mut at_once) = (first, first);
        in_halves.append(stretch);
        in_halves.append(stretch);
        stretch.append(stretch);
        at_once.append(stretch);
        assert_eq!(in_halves.sum, at_once.sum, "2^{power} entries");
    }
}
