//! Known failures of a journal. A recording cannot be mended, so each may be tied to where it stands.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use lockstride_engine::source::{Key, Source, unknown};
use lockstride_models::Level;
use lockstride_models::journal_ordering::RULES;
use lockstride_models::journal_ordering::audit::{Flaw, Flaws, Occurrence, TRADE_AFTER_REJECTED};
use lockstride_reports::{FORMAT, store};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::Error;
use crate::known::{require_format, same_words};

const HEADING: &str = "\
# Known failures of a journal. Each entry excuses one rule in one shape: at the listed places or, with none, everywhere.
# Made by `lockstride journal check --write-known`.

";

#[derive(Default, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct KnownFlaws {
    format: u32,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    known: Vec<Entry>,
}

#[derive(Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct Entry {
    rule: String,
    shape: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    at: Option<BTreeSet<String>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    note: Option<String>,
    /// These two let an entry be copied from a file of `run`.
    #[serde(skip_serializing_if = "Option::is_none")]
    target: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    case: Option<String>,
}

impl Entry {
    fn is_for(&self, flaw: &Flaw) -> bool {
        self.rule.eq_ignore_ascii_case(flaw.rule.id) && same_words(&self.shape, flaw.shape)
    }
}

/// An entry has its `egressSeq` on every node and in every replay. Damage has only its place.
fn key(occurrence: &Occurrence) -> String {
    occurrence.egress_seq.map_or_else(|| occurrence.place.to_string(), |egress_seq| format!("egressSeq {egress_seq}"))
}

impl KnownFlaws {
    pub fn read(paths: &[PathBuf]) -> Result<KnownFlaws, Error> {
        let mut all = KnownFlaws { format: FORMAT, known: vec![] };
        for path in paths {
            let source = Source::read(path)?;
            let file: KnownFlaws = source.parse()?;
            require_format(&source, file.format)?;
            let stranger = |entry: &Entry| !RULES.iter().any(|rule| rule.id.eq_ignore_ascii_case(&entry.rule));
            if let Some(index) = file.known.iter().position(stranger) {
                let message = unknown("rule", &file.known[index].rule, RULES.iter().map(|rule| rule.id));
                return Err(source.mistake(&["known".into(), Key::Index(index), "rule".into()], &message).into());
            }
            all.known.extend(file.known);
        }
        Ok(all)
    }

    /// The first occurrence that nothing excuses. If there are more than were kept, the last kept stands for those.
    pub fn first_new<'a>(&self, flaw: &'a Flaw) -> Option<&'a Occurrence> {
        let entries = self.known.iter().filter(|entry| entry.is_for(flaw));
        let places: Vec<_> = entries.map(|entry| entry.at.as_ref()).collect::<Option<_>>()?;
        let places: BTreeSet<_> = places.into_iter().flatten().map(|place| place.to_ascii_lowercase()).collect();
        let new = flaw.occurrences.iter().find(|one| !places.contains(&key(one).to_ascii_lowercase()));
        new.or(flaw.occurrences.last().filter(|_| flaw.count > flaw.occurrences.len() as u64))
    }

    /// Retention and `--since` leave old failures behind, so one that no longer shows fails nothing.
    pub fn unused<'a>(&'a self, flaws: &'a Flaws) -> impl Iterator<Item = String> + 'a {
        let unused = self.known.iter().filter(|entry| !flaws.found.iter().any(|flaw| entry.is_for(flaw)));
        unused.map(|entry| format!("the known failure of {} ({}) does not show", entry.rule, entry.shape))
    }
}

pub(super) fn write(path: &Path, flaws: &Flaws, strict: bool) -> Result<(), Error> {
    let mut file = KnownFlaws::read(Vec::from_iter(path.exists().then(|| path.into())).as_slice())?;
    for flaw in flaws.found.iter().filter(|flaw| strict || flaw.rule.level == Level::Must) {
        let places = flaw.occurrences.iter().map(key);
        match file.known.iter_mut().find(|entry| entry.is_for(flaw)) {
            Some(entry) => entry.at.iter_mut().for_each(|at| at.extend(places.clone())),
            None => {
                // A writer that journals refused amends as REJECTED does so every day.
                let at = (flaw.shape != TRADE_AFTER_REJECTED).then(|| places.collect());
                let (rule, shape) = (flaw.rule.id.into(), flaw.shape.into());
                file.known.push(Entry { rule, shape, at, note: None, target: None, case: None });
            }
        }
    }
    let text = toml::to_string(&file).map_err(|error| Error::Harness(error.to_string()))?;
    Ok(store::write(path, format!("{HEADING}{text}").as_bytes())?)
}
