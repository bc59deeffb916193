//! Where one recording ends and the next begins.

use super::*;

const HOLE: (&str, &str) = ("JO-16", "a hole between recordings");

#[test]
fn damage_excuses_a_hole_only_if_it_lies_at_the_seam() {
    let seam = |first, second| shapes(&audit_all(&[trades(0, 0, first), trades(0, 1, second)]));
    assert_eq!(seam(&[1, 2, 3], &[4, 5]), []);
    assert_eq!(seam(&[1, 2, 3], &[5, 6]), [HOLE]);
    assert_eq!(seam(&[1, 2, 3, DAMAGE], &[5, 6]), []);
    assert_eq!(seam(&[1, 2, 3], &[DAMAGE, 5, 6]), []);
    assert_eq!(seam(&[1, DAMAGE, 3], &[5, 6]), [HOLE]);
    assert_eq!(seam(&[1, 2, 3], &[5, DAMAGE, 7]), [HOLE]);
}

#[test]
fn a_node_with_entries_from_before_the_range_must_have_its_start() {
    let beside_a_whole_node = |numbers, reaches_back| {
        let (whole, own) = (trades(0, 0, &[1, 2, 3]), trades(1, 0, numbers));
        shapes(&audit([worn(&whole), Worn { reaches_back, ..worn(&own) }]))
    };
    assert_eq!(beside_a_whole_node(&[1, 2, 3], true), []);
    assert_eq!(beside_a_whole_node(&[2, 3], true), [HOLE]);
    assert_eq!(beside_a_whole_node(&[2, 3], false), []);
    assert_eq!(beside_a_whole_node(&[DAMAGE, 2, 3], true), []);
}

#[test]
fn a_seam_is_blind_only_if_no_recording_reaches_across_it() {
    let blind = |second, other| {
        let audit = audit_all(&[trades(0, 0, &[1, 2]), trades(0, 1, second), trades(1, 0, other)]);
        assert_eq!(shapes(&audit), []);
        audit.nodes[0].unjudged.blind_seams
    };
    assert_eq!(blind(&[3, 4], &[]), 1);
    assert_eq!(blind(&[3, 4], &[1, 2]), 1);
    assert_eq!(blind(&[3, 4], &[2, 3]), 0);
    assert_eq!(blind(&[2, 3], &[]), 0);
    assert_eq!(blind(&[1, 2, 3], &[]), 0);
}
