//! A copy of a bundled adapter, with what it takes to judge a build of one's own.

mod scenario;

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use lockstride_reports::store;

use crate::{Error, Registry, Target};

const TARGET_FILE: &str = "target.toml";
const KNOWN_FILE: &str = "known.toml";
const SCENARIO_FILE: &str = "scenario.toml";
const WORKFLOW_FILE: &str = ".github/workflows/lockstride.yml";
const WORKFLOW: &str = include_str!("workflow.yml");
/// How a bundled target file begins its advice.
const ADVICE: &str = "# To judge your own";

/// What `lockstride init` writes.
pub struct Starter {
    folder: PathBuf,
    /// By path inside the folder.
    files: BTreeMap<PathBuf, Vec<u8>>,
}

impl Starter {
    /// `target` is a bundled `NAME[@VERSION]`.
    pub fn new(target: &str, folder: impl Into<PathBuf>) -> Result<Starter, Error> {
        let (registry, folder) = (Registry::bundled(), folder.into());
        let target = Target::resolve(target, &registry)?;
        let Some(mut files) = target.file().and_then(|file| file.copy()) else {
            let names: Vec<_> = Target::bundled().map(|target| target.name).collect();
            return Err(Error::Input(format!("only a bundled real target can be copied: {}", names.join(", "))));
        };
        files.entry(TARGET_FILE.into()).or_default().splice(..0, *b"#:schema schemas/target.schema.json\n");
        let known =
            if files.contains_key(Path::new(KNOWN_FILE)) { format!(" --known {KNOWN_FILE}") } else { "".into() };
        let made = [
            (SCENARIO_FILE, scenario::commented(&target, &registry)?),
            (WORKFLOW_FILE, workflow(&folder, &known)?),
            ("schemas/scenario.schema.json", store::to_json(&registry.scenario_schema())),
            ("schemas/target.schema.json", store::to_json(&registry.target_schema())),
        ];
        files.extend(made.map(|(path, text)| (path.into(), text.into())));
        Ok(Starter { folder, files })
    }

    /// Writes nothing if any of the files exists.
    pub fn write(&self) -> Result<(), Error> {
        let paths = || self.files.keys().map(|path| self.folder.join(path));
        if self.folder.exists() && !self.folder.is_dir() {
            return Err(Error::Input(format!("{} is not a folder", self.folder.display())));
        }
        if let Some(taken) = paths().find(|path| path.symlink_metadata().is_ok()) {
            return Err(Error::Input(format!("{} exists already, so nothing was written", taken.display())));
        }
        Ok(paths().zip(self.files.values()).try_for_each(|(path, contents)| store::write(&path, contents))?)
    }

    /// In words, with the commands.
    pub fn next_steps(&self) -> String {
        // Without its `./`, a folder that begins with a dash would be read as an option.
        let folder = if self.folder.to_string_lossy().starts_with('-') { Path::new(".") } else { Path::new("") };
        let path = |name| {
            shlex::try_quote(&folder.join(&self.folder).join(name).to_string_lossy()).unwrap_or_default().into_owned()
        };
        let text = String::from_utf8_lossy(&self.files[Path::new(TARGET_FILE)]);
        let advice =
            text.lines().skip_while(|line| !line.starts_with(ADVICE)).map_while(|line| line.strip_prefix("# "));
        let advice: String = advice.map(|line| format!("{line}\n")).collect();
        let known = self.files.contains_key(Path::new(KNOWN_FILE)).then(|| format!(" --known {}", path(KNOWN_FILE)));
        let run = format!("lockstride run {}{}", path(TARGET_FILE), known.unwrap_or_default());
        format!(
            "{advice}\nThen run every scenario, or one of your own:\n    {run}\n    {run} --scenario {}\n\n\
             For pull requests, {} belongs in the .github/workflows at the top of your repository.",
            path(SCENARIO_FILE),
            path(WORKFLOW_FILE),
        )
    }
}

fn workflow(folder: &Path, options: &str) -> Result<String, Error> {
    let folder = std::path::absolute(folder)
        .map_err(|error| Error::Input(format!("cannot use the folder {folder:?}: {error}")))?;
    let top = folder.ancestors().find(|top| top.join(".git").exists()).unwrap_or(&folder);
    let inside = Path::new(".").join(folder.strip_prefix(top).unwrap_or(Path::new("")));
    // A JSON string is a YAML string too, but GitHub evaluates `${{` anywhere.
    let quoted = serde_json::json!(inside.to_string_lossy()).to_string().replace("${{", "${{ '${{' }}");
    Ok(WORKFLOW.replace("{options}", options).replace("{folder}", &quoted))
}
