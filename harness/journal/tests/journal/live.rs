//! Archives on disk that change while they are read.

use std::fs::{self, File};
use std::os::unix::fs::FileExt;
use std::path::Path;

use lockstride_journal::write::{Settings, image};
use lockstride_journal::{Archive, Image, Notice, check};
use lockstride_models::journal_ordering::audit::Tape;

use crate::{CLEAN, NODES, broken, journal, tape};

fn store(image: &Image, folder: &Path) {
    fs::create_dir_all(folder.join("archive")).unwrap();
    image.iter().for_each(|(name, contents)| fs::write(folder.join(name), contents).unwrap());
}

#[test]
fn a_recording_that_grows_page_by_page_is_never_at_fault() {
    let (folder, length) = (tempfile::tempdir().unwrap(), 1 << 18);
    let settings = Settings { term_length: length / 4, segment_length: length, ..Settings::default() };
    let mut files = settings.image(&[tape(0, 0, &journal(1, 2000))], None);
    let segment = files.insert("archive/0-0.rec".into(), vec![0; length as usize].into()).unwrap();
    store(&files, folder.path());
    let file = File::options().write(true).open(folder.path().join("archive/0-0.rec")).unwrap();
    let entries = || {
        let audit = check(&[Archive::open(NODES[0], folder.path()).unwrap()], None).unwrap().audit;
        assert_eq!(broken(&audit), CLEAN);
        audit.nodes[0].entries
    };
    std::thread::scope(|scope| {
        let writer = scope.spawn(|| {
            for (offset, page) in (0..).step_by(4096).zip(segment.chunks(4096)) {
                file.write_all_at(page, offset).unwrap();
                std::thread::sleep(std::time::Duration::from_millis(3));
            }
        });
        let mut seen = 0;
        while !writer.is_finished() {
            assert!(std::mem::replace(&mut seen, entries()) <= seen);
        }
    });
    assert_eq!(entries(), 2000);
}

#[test]
fn a_purge_after_the_catalog_was_read_is_no_damage() {
    let (folder, recording) = (tempfile::tempdir().unwrap(), tape(0, 0, &journal(1, 300)));
    let (before, after) =
        (image(std::slice::from_ref(&recording), None), image(&[Tape { purged: 20, ..recording }], None));
    store(&before, folder.path());
    let archives = [Archive::open(NODES[0], folder.path()).unwrap()];
    fs::remove_file(folder.path().join("archive/0-0.rec")).unwrap();
    assert_eq!(broken(&check(&archives, None).unwrap().audit), [("JO-29", "a missing segment")]);
    fs::write(folder.path().join("archive/archive.catalog"), &after["archive/archive.catalog"]).unwrap();
    let checked = check(&archives, None).unwrap();
    assert_eq!((broken(&checked.audit), checked.notices[0].1), (CLEAN.into(), Notice::PurgedMeanwhile));
    assert!(checked.audit.nodes[0].entries > 200);
}
