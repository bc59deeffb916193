//! Histories of targets that CI cannot run, judged by today's models.

use std::path::{Path, PathBuf};

use lockstride::{Recording, Registry, Run};

fn sorted_entries(folder: &Path) -> Vec<PathBuf> {
    let mut paths: Vec<_> = folder.read_dir().unwrap().map(|entry| entry.unwrap().path()).collect();
    paths.sort();
    paths
}

#[test]
fn real_histories_keep_their_verdicts() {
    let (registry, root) = (Registry::bundled(), Path::new(env!("CARGO_MANIFEST_DIR")).join("fixtures/histories"));
    for folder in sorted_entries(&root).into_iter().filter(|path| path.is_dir()) {
        let mut verdicts = vec![];
        for path in sorted_entries(&folder).into_iter().filter(|path| path.extension().is_some_and(|end| end == "gz")) {
            let recording = Recording::read(&path).unwrap();
            let ledger = recording.judge(&registry).unwrap_or_else(|error| panic!("{}: {error}", path.display()));
            assert!(ledger.tallies.values().any(|tally| tally.checks > 0), "{}", path.display());
            let Recording { target, version, case, .. } = recording;
            let kept = if ledger.violations.is_empty() { ": breaks no rule" } else { "" };
            verdicts.push(format!("{target} {version}, {} with seed {}{kept}", case.scenario, case.seed));
            let breaches = ledger.violations.iter();
            verdicts
                .extend(breaches.map(|breach| format!("  {} {}: {}", breach.rule.id, breach.rule.level, breach.shape)));
        }
        insta::assert_snapshot!(folder.file_name().unwrap().to_str().unwrap(), verdicts.join("\n"));
    }
}

#[test]
fn a_recording_gets_the_verdicts_of_its_run() {
    let folder = tempfile::tempdir().unwrap();
    let run = Run::new("reference").suite("orderly-retry").scenario("three-minutes").seeds(1);
    let results = run.record(folder.path()).run().unwrap();
    let [path] = &sorted_entries(folder.path())[..] else { panic!("one run makes one file") };
    let ledger = Recording::read(path).unwrap().judge(&Registry::bundled()).unwrap();
    let checked: Vec<_> = results.targets[0].rules.iter().filter(|rule| rule.checks > 0).collect();
    assert!(checked.len() > 10);
    checked.iter().for_each(|rule| assert_eq!(ledger.tallies[rule.id.as_str()].checks, rule.checks, "{}", rule.id));

    std::fs::write(path, "junk").unwrap();
    assert!(Recording::read(path).is_err_and(|error| error.to_string().starts_with("cannot read the recording")));
}
