//! Known failures: each names a rule, its circumstances and a case that shows it.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use lockstride_engine::Suite;
use lockstride_engine::source::{Key, Source};
use lockstride_reports::{FORMAT, Results, store};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::saved_case::SavedCase;
use crate::{Error, Registry, Target};

const HEADING: &str = "\
# Known failures. Each entry excuses one rule in one shape, and its case must go on showing it.
# Made by `lockstride run --write-known`.

";

#[derive(Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct File {
    format: u32,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    known: Vec<Entry>,
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(crate) struct Entry {
    pub target: String,
    pub rule: String,
    pub shape: String,
    /// Relative to the file.
    pub case: String,
    /// For people. It is kept when the file is written again.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    note: Option<String>,
}

#[derive(Clone)]
pub(crate) struct Known {
    pub entry: Entry,
    pub suite: Arc<dyn Suite>,
    pub saved: SavedCase,
}

impl Known {
    pub fn read(path: &Path, registry: &Registry) -> Result<Vec<Known>, Error> {
        Known::parse(&Source::read(path)?, registry, |case| SavedCase::read(&folder_of(path).join(case)))
    }

    /// The confirmed faults of a bundled target's pinned release.
    pub fn bundled(target: &Target, registry: &Registry) -> Result<Vec<Known>, Error> {
        let Some((file, source)) = target.file().and_then(|file| Some((file, file.known_failures()?))) else {
            return Ok(vec![]);
        };
        Known::parse(&source, registry, |case| SavedCase::parse(file.bundled_file(case).unwrap_or(""), case.as_ref()))
    }

    fn parse(
        source: &Source,
        registry: &Registry,
        load: impl Fn(&str) -> Result<SavedCase, Error>,
    ) -> Result<Vec<Known>, Error> {
        let read = |(index, mut entry): (usize, Entry)| {
            let at = |key: &str, error: Error| {
                Error::from(source.mistake(&["known".into(), Key::Index(index), key.into()], &error.to_string()))
            };
            entry.rule = registry.rule(&entry.rule).map_err(|error| at("rule", error))?.id.into();
            let saved = load(&entry.case).map_err(|error| at("case", error))?;
            let suite = saved.checked_suite(registry, entry.case.as_ref()).map_err(|error| at("case", error))?;
            Ok(Known { entry, suite, saved })
        };
        File::parse(source)?.known.into_iter().enumerate().map(read).collect()
    }

    pub fn excuses(&self, rule: &str, shape: &str) -> bool {
        self.entry.excuses(rule, shape)
    }
}

impl Entry {
    pub fn is_for(&self, target: &str) -> bool {
        self.target.eq_ignore_ascii_case(target)
    }

    fn excuses(&self, rule: &str, shape: &str) -> bool {
        self.rule.eq_ignore_ascii_case(rule) && same_words(&self.shape, shape)
    }
}

impl File {
    fn parse(source: &Source) -> Result<File, Error> {
        let file: File = source.parse()?;
        require_format(source, file.format).map(|()| file)
    }
}

/// A shape that was copied from a report may have other spaces in it, or another letter case.
pub(crate) fn same_words(one: &str, other: &str) -> bool {
    let words = |text| str::split_whitespace(text).map(str::to_lowercase);
    words(one).eq(words(other))
}

pub(crate) fn require_format(source: &Source, format: u32) -> Result<(), Error> {
    match format {
        FORMAT => Ok(()),
        _ => Err(source.mistake(&["format".into()], &format!("this Lockstride reads format {FORMAT}")).into()),
    }
}

fn folder_of(path: &Path) -> PathBuf {
    path.parent().unwrap_or(path).into()
}

/// Adds what `results` found to the file at `path`, with its cases in `cases/` beside it.
///
/// An entry is removed only if its own case was run and no longer shows it: this run may have been a narrow one.
pub(crate) fn write(path: &Path, results: &Results) -> Result<(), Error> {
    let mut known = if path.exists() { File::parse(&Source::read(path)?)?.known } else { vec![] };
    for target in &results.targets {
        let names = |entry: &Entry, rule: &str, shape: &str| entry.is_for(&target.name) && entry.excuses(rule, shape);
        known.retain(|entry| !target.no_longer_failing.iter().any(|fixed| names(entry, &fixed.rule, &fixed.shape)));
        for finding in target.findings.iter().chain(target.differences.iter().filter(|_| results.strict)) {
            if known.iter().any(|entry| names(entry, &finding.rule, &finding.shape)) {
                continue;
            }
            let case = format!("cases/{}", finding.case_name());
            let saved = SavedCase::parse(&finding.saved_case.to_string(), case.as_ref())?;
            store::write(&folder_of(path).join(&case), store::to_json(&saved).as_bytes())?;
            let (rule, shape) = (finding.rule.clone(), finding.shape.clone());
            known.push(Entry { target: target.name.clone(), rule, shape, case, note: None });
        }
    }
    let text = toml::to_string(&File { format: FORMAT, known }).map_err(|error| Error::Harness(error.to_string()))?;
    Ok(store::write(path, format!("{HEADING}{text}").as_bytes())?)
}
