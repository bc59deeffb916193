//! Archives in memory: their geometry, and what becomes of damage.

use lockstride_journal::write::{Checksum, Damage, Settings, image};
use lockstride_journal::{Archive, ArchiveError, Bound, Image, Notice, check};
use lockstride_models::journal_ordering::audit::Tape;
use lockstride_models::journal_ordering::{JO_30, JournalEntry};
use rand::Rng;

use crate::{CLEAN, EPOCH, NODES, audited, broken, checked, journal, random, tape, tapes};

const CATALOG: &str = "archive/archive.catalog";
const SECOND_SEGMENT: &str = "archive/0-8192.rec";

fn one_recording(open: bool) -> Image {
    Settings { open, ..Settings::default() }.image(&[tape(0, 0, &journal(1, 300))], None)
}

fn edited(mut image: Image, file: &str, edit: impl FnOnce(&mut Vec<u8>)) -> Image {
    let mut contents = image[file].to_vec();
    edit(&mut contents);
    image.insert(file.into(), contents.into());
    image
}

#[test]
fn messages_come_back_across_padding_fragments_segments_and_a_purge() {
    for (mtu, checksum) in [(1408, None), (64, None), (1408, Some(Checksum::Crc32)), (96, Some(Checksum::Crc32c))] {
        let recordings = [Tape { purged: 100, ..tape(0, 0, &journal(1, 2000)) }];
        let files = Settings { mtu, checksum, segment_length: 16384, ..Settings::default() }.image(&recordings, None);
        let archive = Archive::in_memory(NODES[0], files.clone()).unwrap();
        let messages: Vec<_> = archive.messages(&archive.recordings[0]).map(|(_, message)| message).collect();
        assert_eq!(messages, recordings[0].messages[100..]);
        let checked = checked(files);
        assert_eq!((broken(&checked.audit), checked.notices), (vec![], vec![]));
        assert!(checked.audit.flaws.checks(JO_30) > 10);
    }
}

#[test]
fn each_planted_damage_breaks_its_rule_alone() {
    let expected = [
        (Damage::MissingSegment, &[("JO-29", "a missing segment")][..]),
        (Damage::WrongTermOffset, &[("JO-29", "a wrong term offset")]),
        (Damage::TornFrame, &[("JO-31", "a torn frame before the end")]),
        (Damage::TornTail, &[]),
    ];
    for (seed, (damage, expected)) in (0..40).zip(expected.into_iter().cycle()) {
        let checked =
            checked(image(&tapes(0, &journal(seed, 400), &[0..9, 5..10 * (seed as usize + 1)]), Some(damage)));
        assert_eq!(broken(&checked.audit), expected, "seed {seed}");
        assert_eq!(checked.notices.iter().any(|(_, notice)| *notice == Notice::TornTail), damage == Damage::TornTail);
    }
}

#[test]
fn damage_is_reported_once_with_its_file_and_offset_whether_or_not_the_recording_is_open() {
    type Edit = fn(&mut Vec<u8>);
    let edits: [(Edit, _); 10] = [
        (|file| file[3] = 0x7f, "an impossible frame length"),
        (|file| file[3] = 0xff, "an impossible frame length"),
        (|file| file[0] = 8, "an impossible frame length"),
        (|file| file[..4].fill(0), "a blank frame before the end"),
        (|file| file.fill(0), "a blank frame before the end"),
        (|file| file[4] = 1, "a wrong frame version"),
        (|file| file[6] = 5, "a wrong frame type"),
        (|file| file[16] ^= 1, "a wrong stream id"),
        (|file| file[5] = 0x40, "fragments that make no message"),
        (|file| file.truncate(40), "a segment file that is cut short"),
    ];
    for ((edit, shape), open) in edits.into_iter().flat_map(|edit| [(edit, false), (edit, true)]) {
        let audit = checked(edited(one_recording(open), SECOND_SEGMENT, edit)).audit;
        assert_eq!((broken(&audit), audit.flaws.found[0].count), (vec![("JO-29", shape)], 1));
        assert!(audit.flaws.found[0].occurrences[0].breach.observed.ends_with("0-8192.rec, offset 0"));
        assert!(audit.nodes[0].entries > 200, "{shape} hides what follows");
    }
}

#[test]
fn a_blank_last_page_is_a_fault_only_before_a_stop_position() {
    for (seed, open) in (0..30).flat_map(|seed| [(seed, false), (seed, true)]) {
        let files = Settings { open, ..Settings::default() }.image(&[tape(0, 0, &journal(seed, 50))], None);
        let checked = checked(edited(files, "archive/0-0.rec", |file| file[4096..].fill(0)));
        let rules: Vec<_> = broken(&checked.audit).into_iter().map(|(rule, _)| rule).collect();
        assert!(
            if open { rules.is_empty() } else { rules == ["JO-31", "JO-29"] || rules == ["JO-29"] },
            "{seed}: {rules:?}"
        );
    }
}

#[test]
fn an_open_recording_may_not_lack_a_segment_in_its_middle() {
    let mut files = one_recording(true);
    files.remove(SECOND_SEGMENT);
    assert_eq!(broken(&checked(files).audit), [("JO-29", "a missing segment")]);
}

#[test]
fn a_checksum_finds_a_changed_byte_even_if_the_catalog_is_stale() {
    for (stale, file) in [(false, SECOND_SEGMENT), (true, SECOND_SEGMENT), (true, "archive/0-0.rec")] {
        let settings = Settings { checksum: Some(Checksum::Crc32c), ..Settings::default() };
        let files =
            edited(settings.image(&[tape(0, 0, &journal(1, 300))], None), CATALOG, |file| file[64] ^= u8::from(stale));
        assert_eq!(broken(&checked(files.clone()).audit), CLEAN);
        let files = edited(files, file, |file| file[56] ^= 1);
        assert_eq!(broken(&checked(files).audit), [("JO-29", "a frame that fails its checksum")]);
    }
}

#[test]
fn a_damaged_catalog_is_a_finding_and_a_foreign_one_an_error() {
    let with_catalog = |edit: fn(&mut Vec<u8>)| edited(one_recording(false), CATALOG, edit);
    let damaged: [fn(&mut Vec<u8>); 4] =
        [|file| file.truncate(100), |file| file[35] = 0x7f, |file| file[128..132].fill(0), |file| file[119] = 0x7f];
    for edit in damaged {
        assert_eq!(broken(&checked(with_catalog(edit)).audit), [("JO-29", "a damaged catalog entry")]);
    }
    let emptied = checked(with_catalog(|file| file[32..].fill(0)));
    assert_eq!(emptied.notices.iter().map(|(_, notice)| *notice).collect::<Vec<_>>(), [Notice::Uncatalogued]);
    let open = |edit| Archive::in_memory(NODES[0], with_catalog(edit)).unwrap_err();
    assert!(matches!(open(|file| file.fill(b'x')), ArchiveError::NoArchive(..)));
    assert!(matches!(open(|file| file[140] = 100), ArchiveError::NoJournal(..)));
}

#[test]
fn a_wrong_checkpoint_differs_and_a_torn_one_is_ignored() {
    let with_checkpoints =
        |edit: fn(&mut Vec<u8>)| broken(&checked(edited(one_recording(true), "journal-checkpoints.dat", edit)).audit);
    assert_eq!(with_checkpoints(|file| file[16] ^= 1), [("JO-30", "a checkpoint that fits no entry")]);
    assert_eq!(with_checkpoints(|file| file.extend([7; 15])), CLEAN);
}

#[test]
fn no_changed_byte_makes_us_panic_or_changes_an_entry_unnoticed_beside_a_sound_node() {
    let recordings = tapes(0, &journal(7, 150), &[0..90, 60..150]);
    let sound = Settings { open: false, ..Settings::default() }.image(&recordings, None);
    let messages = |archive: &Archive| -> Vec<_> {
        archive.recordings.iter().flat_map(|own| archive.messages(own)).map(|(_, message)| message).collect()
    };
    let (witness, mut random) = (Archive::in_memory(NODES[1], sound.clone()).unwrap(), random(7));
    for round in 0..600 {
        let name = sound.keys().nth(random.random_range(0..sound.len())).unwrap();
        let at = random.random_range(0..sound[name].len().min([200, 2000][round % 2]));
        let files = edited(sound.clone(), name, |file| file[at] = [0, 0x7f, 0xff, random.random()][round / 2 % 4]);
        let Ok(archive) = Archive::in_memory(NODES[0], files) else { continue };
        let same = name == CATALOG || messages(&archive) == messages(&witness);
        let checked = check(&[archive, witness.clone()], None).unwrap();
        let noticed = !checked.audit.flaws.found.is_empty() || checked.audit.nodes[0].unjudged.foreign > 0;
        assert!(same || noticed, "{name} at {at}");
    }
}

#[test]
fn since_reads_from_a_command_or_a_time_and_leaves_earlier_faults_behind() {
    let mut entries = journal(8, 3000);
    entries.drain(100..110);
    let archives = [Archive::in_memory(NODES[0], image(&tapes(0, &entries, &[0..900, 500..2990]), None)).unwrap()];
    assert_eq!(broken(&check(&archives, None).unwrap().audit), [("JO-6", "a gap in tradeId")]);
    for from in [120, 700, 2500].map(|index| entries[index].egress_seq()) {
        for bound in [Bound::EgressSeq(from), Bound::Timestamp(EPOCH + from)] {
            let audit = check(&archives, Some(bound)).unwrap().audit;
            let later = entries.iter().filter(|entry| entry.egress_seq() >= from).count();
            assert_eq!((broken(&audit), audit.nodes[0].entries), (vec![], later as u64));
        }
    }
}

#[test]
fn a_journal_that_is_long_enough_for_two_threads_is_judged_as_in_one_piece() {
    let settings = Settings { term_length: 1 << 16, segment_length: 1 << 18, ..Settings::default() };
    let mut entries = journal(9, 40_000);
    for faulty in [false, true] {
        let first_filled = entries.iter().find_map(|entry| match entry {
            JournalEntry::Trade(trade) => Some(trade.maker_order_id),
            JournalEntry::Terminal(_) => None,
        });
        let last = entries[entries.len() - 1].egress_seq();
        entries.extend(faulty.then(|| crate::end(last + 64, first_filled.unwrap(), super::Status::Filled)));
        let recordings = tapes(0, &entries, &[0..3000, 2000..entries.len()]);
        let (halved, whole) = (checked(settings.image(&recordings, None)).audit, audited(&recordings));
        assert_eq!(
            (broken(&halved), halved.shared, halved.nodes[0].digest),
            (broken(&whole), whole.shared, whole.nodes[0].digest)
        );
        assert_eq!(broken(&halved).len(), usize::from(faulty));
    }
}
