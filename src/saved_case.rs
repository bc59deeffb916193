//! A case as a file, with what it showed.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use lockstride_engine::scenario::MOST_STEPS;
use lockstride_engine::source::unknown;
use lockstride_engine::{Case, Suite};
use lockstride_models::stable_hash;
use lockstride_reports::{Digest, store};
use serde::de::IgnoredAny;
use serde::{Deserialize, Serialize};

use crate::{Error, Registry};

const WHAT: &str = "case";

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct SavedCase {
    pub format: u32,
    /// What it was run on. Never a path: a case file names no command.
    pub target: String,
    pub version: String,
    pub host: String,
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub real_time: bool,
    /// What broke. Absent for a run that ended without a verdict.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub rule: Option<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub shape: Option<String>,
    /// Of its history, on the machine that saved it.
    pub hash: Digest,
    #[serde(flatten)]
    pub case: Case,
}

impl SavedCase {
    pub fn read(path: &Path) -> Result<SavedCase, Error> {
        SavedCase::parse(&store::read_text(path)?, path)
    }

    pub fn parse(text: &str, name: &Path) -> Result<SavedCase, Error> {
        // Counting takes no memory, and reading them would take many times the file's size.
        #[derive(Deserialize)]
        struct Counted {
            #[serde(default)]
            steps: Vec<IgnoredAny>,
        }
        if store::parse::<Counted>(text, name, WHAT)?.steps.len() > MOST_STEPS {
            return Err(Error::Input(format!("{}: a case has at most {MOST_STEPS} steps", name.display())));
        }
        Ok(store::parse(text, name, WHAT)?)
    }

    /// In order of name. A folder that does not exist has none.
    pub fn in_folder(folder: &Path) -> Result<Vec<(PathBuf, SavedCase)>, Error> {
        if !folder.exists() {
            return Ok(vec![]);
        }
        let listed: Result<Vec<_>, _> =
            folder.read_dir().and_then(|entries| entries.map(|entry| Ok(entry?.path())).collect());
        let mut paths = listed.map_err(|error| store::StoreError::Read(folder.into(), error))?;
        paths.retain(|path| path.extension().is_some_and(|ending| ending == "json"));
        paths.sort();
        // A test that runs beside this one replaces its case with a shorter one.
        let read = paths.into_iter().map(|path| (SavedCase::read(&path), path));
        let still_there = read.filter(|(saved, path)| saved.is_ok() || path.symlink_metadata().is_ok());
        still_there.map(|(saved, path)| Ok((path, saved?))).collect()
    }

    /// Its suite, which has found nothing wrong with it. `path` is for messages.
    pub fn checked_suite(&self, registry: &Registry, path: &Path) -> Result<Arc<dyn Suite>, Error> {
        let wrong = |problem: &dyn std::fmt::Display| Error::Input(format!("{}: {problem}", path.display()));
        let suite = registry.suite(&self.case.suite).map_err(|error| wrong(&error))?;
        let roles = || suite.rules().iter().map(|rule| rule.role);
        if suite.name() != self.case.suite {
            return Err(wrong(&unknown("suite", &self.case.suite, [suite.name()])));
        }
        if !roles().any(|role| role == self.case.role) {
            return Err(wrong(&unknown("role", &self.case.role, roles())));
        }
        suite.check(&self.case).map_err(|mistake| wrong(&mistake))?;
        Ok(suite.clone())
    }

    /// Different cases get different names, so that saving one never replaces another.
    pub fn file_stem(&self) -> String {
        let words = format!("{}-{}", self.target, self.rule.as_deref().unwrap_or("no-verdict"));
        let content = serde_json::json!([self.shape, self.case]).to_string();
        format!("{}-{:08x}", fit_for_file_name(&words), stable_hash(&content) as u32)
    }
}

pub(crate) fn fit_for_file_name(words: &str) -> String {
    words.chars().map(|c| if c.is_ascii_alphanumeric() { c.to_ascii_lowercase() } else { '-' }).collect()
}
