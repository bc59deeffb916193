//! The JSON descriptor of an adapter written for upstream's harness, as a target file.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use lockstride_engine::ForeignTarget;
use lockstride_engine::source::{AnyCase, Diagnostic, Source};
use serde::Deserialize;
use serde::de::IgnoredAny;
use serde_json::json;

use super::{APPLICATION_NAME, DATABASE_URL};

/// Upstream's harness sets it, so an adapter that has it may count on a database from its start.
pub const DATABASE_KIND: &str = "RIVER_CONFORMANCE_DATABASE_KIND";
pub const EXPECTED_VERSION: &str = "LOCKSTRIDE_EXPECTED_VERSION";
pub const RESTART_PROGRAM: &str = "restart";
const PROFILE: &str = "RIVER_CONFORMANCE_PROFILE";
const INSERT_ONLY: &str = "insert-only-v1";
/// It has every method of the other, and is what an adapter speaks if no profile is set.
const FULL: &str = "postgres-full-v1";

type Variables = BTreeMap<String, String>;

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Descriptor {
    implementation: String,
    command: Vec<String>,
    version: Option<String>,
    profiles: Option<Vec<String>>,
    build_command: Option<Vec<String>>,
    restart_command: Option<Vec<String>>,
    #[serde(rename = "$schema")]
    _schema: Option<IgnoredAny>,
    #[serde(rename = "application_name")]
    _application_name: Option<IgnoredAny>,
    #[serde(rename = "release_build_command")]
    _release_build_command: Option<IgnoredAny>,
    #[serde(rename = "release_command")]
    _release_command: Option<IgnoredAny>,
    #[serde(rename = "start_options")]
    _start_options: Option<IgnoredAny>,
    #[serde(rename = "performance")]
    _performance: Option<IgnoredAny>,
}

pub fn read_descriptor(path: &Path, suite: &str) -> Result<ForeignTarget, Diagnostic> {
    let source = Source::read(path)?;
    let wrong = |problem: String| Diagnostic(format!("{} is not a valid River descriptor: {problem}", source.name));
    let AnyCase::<Descriptor>(descriptor) =
        serde_json::from_str(&source.text).map_err(|error| wrong(error.to_string()))?;
    let inherited =
        std::env::vars_os().filter_map(|(name, value)| name.into_string().ok().zip(value.into_string().ok()));
    let path = path.canonicalize().map_err(|error| wrong(error.to_string()))?;
    descriptor.into_target(&path, suite, inherited.filter(|(name, _)| is_inherited(name)).collect()).map_err(wrong)
}

/// Leaves out whatever could lead an adapter to a database other than ours.
fn is_inherited(name: &str) -> bool {
    let ours = [APPLICATION_NAME, PROFILE, EXPECTED_VERSION];
    !(name.is_empty() || name.starts_with("PG") || name.ends_with("DATABASE_URL") || ours.contains(&name))
}

impl Descriptor {
    fn into_target(self, path: &Path, suite: &str, mut env: Variables) -> Result<ForeignTarget, String> {
        let offers =
            |profile| self.profiles.as_ref().map_or(profile == FULL, |all| all.iter().any(|one| one == profile));
        if offers(INSERT_ONLY) {
            env.insert(PROFILE.into(), INSERT_ONLY.into());
        } else if !offers(FULL) {
            return Err(format!("its `profiles` have neither {INSERT_ONLY} nor {FULL}"));
        }
        env.insert(DATABASE_KIND.into(), "postgres".into());
        env.extend(self.version.clone().map(|version| (EXPECTED_VERSION.into(), version)));

        let expanded = |words: Vec<String>| words.iter().map(|word| expand(word, &env)).collect::<Result<Vec<_>, _>>();
        let command = expanded(self.command)?;
        let build = self.build_command.map(expanded).transpose()?;
        let restart = self.restart_command.map(expanded).transpose()?;
        let folder = working_folder(path, build.iter().flatten().chain(&command));
        let build = build.map(|command| json!({"command": command, "env": {DATABASE_URL: ""}}));
        let restart = restart.map(|command| (RESTART_PROGRAM, json!({"command": command, "env": env})));
        let file = json!({
            "name": self.implementation,
            "description": format!("An adapter of River's profile {INSERT_ONLY}"),
            "version": self.version.as_deref().unwrap_or("local"),
            "suites": [suite],
            "build": Vec::from_iter(build),
            "run": {"command": command, "env": env},
            "program": BTreeMap::from_iter(restart),
        });
        Ok(ForeignTarget { file, folder })
    }
}

/// Fills in `${NAME}` and `${NAME:-default}`.
fn expand(mut word: &str, env: &Variables) -> Result<String, String> {
    let mut expanded = String::new();
    while let Some((before, rest)) = word.split_once("${") {
        let (inside, after) = rest.split_once('}').ok_or_else(|| format!("{word:?} has a `${{` with no `}}`"))?;
        let (name, default) = inside.split_once(":-").map_or((inside, None), |(name, default)| (name, Some(default)));
        let value = env.get(name).map(String::as_str).filter(|value| !value.is_empty() || default.is_none());
        let value =
            value.or(default).ok_or_else(|| format!("a command needs the variable {name}, which is not set"))?;
        expanded.extend([before, value]);
        word = after;
    }
    Ok(expanded + word)
}

/// Upstream runs commands from the root of its repository, and keeps its descriptors below that. So this is the
/// nearest folder, from the descriptor's upwards and then the current one, that has a file which the commands name.
fn working_folder<'a>(descriptor: &Path, words: impl Iterator<Item = &'a String>) -> PathBuf {
    let is_relative_path = |word: &&String| word.trim_matches('.').contains(['/', '.']) && !word.starts_with('/');
    let paths: Vec<_> = words.filter(is_relative_path).collect();
    let mut folders = descriptor.ancestors().skip(1).map(Path::to_path_buf).chain(std::env::current_dir());
    let found = folders.find(|folder| paths.iter().any(|path| folder.join(path).exists()));
    found.unwrap_or_else(|| descriptor.with_file_name(""))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn expands_variables_and_defaults() {
        let env = Variables::from([("A".into(), "${B}".into()), ("EMPTY".into(), String::new())]);
        assert_eq!(expand("$A/${A}/${B:-b}/${EMPTY:-e}/${EMPTY}", &env).unwrap(), "$A/${B}/b/e/");
        assert!(expand("${B}", &env).unwrap_err().contains("variable B"));
        assert!(expand("${A", &env).unwrap_err().contains("no `}`"));
    }
}
