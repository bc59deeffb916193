//! A run's whole history as a file, which a model can judge again where the target cannot be run.
//!
//! The file is JSON lines under gzip: a heading with the case, then each event.

use std::fs::File;
use std::io::Write;
use std::path::{Path, PathBuf};

use flate2::Compression;
use flate2::read::GzDecoder;
use flate2::write::GzEncoder;
use lockstride_engine::source::read_text;
use lockstride_engine::{Case, Ending, Outcome};
use lockstride_models::Ledger;
use lockstride_reports::store;
use serde::{Deserialize, Serialize};
use serde_json::json;

use crate::runner::Entrant;
use crate::{Error, Registry, Run};

const LARGEST_UNPACKED_MIB: u64 = 256;

#[derive(Serialize, Deserialize)]
pub struct Recording {
    pub target: String,
    pub version: String,
    pub case: Case,
    #[serde(skip)]
    history: String,
}

impl Run {
    /// Saves each run that has a verdict as a [`Recording`] in `folder`. It needs virtual time.
    pub fn record(self, folder: impl Into<PathBuf>) -> Run {
        Run { record: Some(folder.into()), ..self }
    }
}

impl Recording {
    pub(crate) fn save(folder: &Path, entrant: &Entrant, case: &Case, outcome: &Outcome) -> Result<(), Error> {
        if entrant.setting.real_time {
            return Err(Error::Input("a history can be recorded only on virtual time".into()));
        }
        if !matches!(outcome.ending, Ending::Finished | Ending::Target(..)) {
            return Ok(());
        }
        let (target, version) = (entrant.target.name.clone(), entrant.target.version.clone());
        let name = format!("{target}-{version}-{}-{}", case.scenario, case.seed);
        let name = name.replace(|letter: char| !letter.is_ascii_alphanumeric() && letter != '.', "-");
        let heading = json!(Recording { target, version, case: case.clone(), history: String::new() });
        let events = outcome.history.lines();
        let events = events.map(|line| json!({"id": line.id, "at": line.at, "event": outcome.history.detail(line.id)}));

        let mut packer = GzEncoder::new(vec![], Compression::best());
        let packed = std::iter::once(heading)
            .chain(events)
            .try_for_each(|line| packer.write_all(format!("{line}\n").as_bytes()));
        let packed = packed.and_then(|()| packer.finish()).map_err(|error| Error::Harness(error.to_string()))?;
        Ok(store::write(&folder.join(format!("{name}.jsonl.gz")), &packed)?)
    }

    pub fn read(path: &Path) -> Result<Recording, Error> {
        let read = || -> Result<Recording, Box<dyn std::error::Error>> {
            let text = read_text(GzDecoder::new(File::open(path)?), LARGEST_UNPACKED_MIB)?;
            let (heading, history) = text.split_once('\n').ok_or("it has no heading")?;
            Ok(Recording { history: history.into(), ..serde_json::from_str(heading)? })
        };
        read().map_err(|error| Error::Input(format!("cannot read the recording {}: {error}", path.display())))
    }

    /// What today's model says of it.
    pub fn judge(&self, registry: &Registry) -> Result<Ledger, Error> {
        registry.suite(&self.case.suite)?.judge(&self.case, &self.history).map_err(Error::Input)
    }
}
