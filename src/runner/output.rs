//! The result so far, and the folders that it is saved in.

use std::collections::BTreeSet;
use std::path::PathBuf;

use lockstride_models::{Rule, journal_ordering};
use lockstride_reports::store;
use lockstride_reports::{Results, TargetResult};

use super::evidence::Files;
use crate::{Error, OutFolder, Run, journal};

pub(super) struct Output {
    pub results: Results,
    out: Option<OutFolder>,
    cases: Option<PathBuf>,
    /// Files that did not exist before this run. No other is ever deleted.
    created: BTreeSet<PathBuf>,
    /// Those of them that no finding needs any more. They go once `result.json` no longer names them.
    outdated: BTreeSet<PathBuf>,
}

impl Output {
    pub fn new(run: &Run, results: Results) -> Result<Output, Error> {
        let out = run.out.as_ref().map(|out| OutFolder::claim(out, |text| run.observer.notice(text))).transpose()?;
        Ok(Output { results, out, cases: run.cases.clone(), created: BTreeSet::new(), outdated: BTreeSet::new() })
    }

    /// Adds a target, and the text of its rules.
    pub fn add_target(&mut self, run: &Run, target: TargetResult, rules: &[&Rule]) {
        let listed = run.registry.rules().filter(|rule| rules.contains(rule) || self.results.rule(rule.id).is_some());
        self.results.catalogue = listed.map(Into::into).collect();
        self.results.targets.push(target);
    }

    /// Only the first shard reads them.
    pub fn add_recordings(&mut self, run: &Run) -> Result<(), Error> {
        let mut target = journal::judge_bundled()?;
        if run.shard.is_some_and(|shard| shard.index > 1) {
            let TargetResult { name, version, scope, host, .. } = target;
            target = TargetResult { name, version, scope, host, ..TargetResult::default() };
        }
        self.add_target(run, target, journal_ordering::RULES);
        Ok(())
    }

    /// Writes the files of a finding, and returns where. A `new_failure`'s case also joins the regression cases.
    pub fn write(&mut self, files: &Files, new_failure: bool) -> Result<Vec<PathBuf>, Error> {
        let mut paths = vec![];
        for (name, contents) in files {
            let regression = self.cases.as_deref().filter(|_| new_failure).zip(name.strip_prefix("cases/"));
            for (folder, name) in self.out.as_ref().map(|out| (out.path(), name.as_str())).into_iter().chain(regression)
            {
                let path = folder.join(name);
                if path.symlink_metadata().is_err() {
                    self.created.insert(path.clone());
                }
                store::write(&path, contents.as_bytes())?;
                self.outdated.remove(&path);
                paths.push(path);
            }
        }
        Ok(paths)
    }

    /// Lets go of a finding's `old` files, once its `new` ones are whole.
    pub fn retire(&mut self, old: &[PathBuf], new: &[PathBuf]) {
        self.outdated.extend(old.iter().filter(|path| self.created.contains(*path) && !new.contains(path)).cloned());
    }

    pub fn is_kept(&self) -> bool {
        self.out.is_some()
    }

    pub fn save(&mut self) -> Result<(), Error> {
        self.out.iter_mut().try_for_each(|out| out.save(&self.results))?;
        for path in std::mem::take(&mut self.outdated) {
            // One that is left behind is only a longer case of the same failure.
            std::fs::remove_file(path).ok();
        }
        Ok(())
    }
}
