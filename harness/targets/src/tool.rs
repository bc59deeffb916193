//! The programs that a target needs on this machine.

use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use schemars::JsonSchema;
use serde::Deserialize;

use crate::Skip;

#[derive(Clone, Debug, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, rename_all = "kebab-case")]
pub struct Tool {
    pub name: String,
    /// Advice for someone who lacks it.
    pub install: String,
    /// The oldest usable version.
    pub minimum: Option<String>,
    /// What makes it print its version.
    #[serde(default = "version_flag")]
    version_args: Vec<String>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct FoundTool {
    pub path: PathBuf,
    /// Asked for only if the tool has a minimum.
    pub version: Option<String>,
}

fn version_flag() -> Vec<String> {
    vec!["--version".into()]
}

impl Tool {
    pub(crate) fn locate(&self) -> Result<PathBuf, Skip> {
        let missing = || Skip::MissingTool { tool: self.name.clone(), install: self.install.clone() };
        std::path::absolute(which::which(&self.name).map_err(|_| missing())?).map_err(|_| missing())
    }

    /// Finds the tool and, if it has a minimum, runs it to learn its version.
    ///
    /// It runs in `folder`, because version managers choose a toolchain by the working folder.
    pub(crate) fn check(&self, folder: &Path) -> Result<FoundTool, Skip> {
        let path = self.locate()?;
        let Some(minimum) = &self.minimum else { return Ok(FoundTool { path, version: None }) };
        let unusable = |problem| Skip::UnusableTool { tool: self.name.clone(), problem, install: self.install.clone() };
        let output = Command::new(&path).args(&self.version_args).current_dir(folder).stdin(Stdio::null()).output();
        let text =
            output.ok().filter(|output| output.status.success()).map(|output| [output.stdout, output.stderr].concat());
        let text = text.unwrap_or_default();
        let text = String::from_utf8_lossy(&text);
        let version = first_version(&text).ok_or_else(|| unusable("does not tell its version".into()))?;
        if numbers(version) < numbers(minimum) {
            return Err(unusable(format!("is {version}, older than {minimum}")));
        }
        Ok(FoundTool { path, version: Some(version.into()) })
    }

    pub(crate) fn has_valid_minimum(&self) -> bool {
        self.minimum.as_deref().is_none_or(|minimum| numbers(minimum).is_some())
    }
}

fn first_version(text: &str) -> Option<&str> {
    let words = text.split(|letter: char| !letter.is_ascii_digit() && letter != '.');
    words.map(|word| word.trim_matches('.')).find(|word| numbers(word).is_some())
}

/// Without trailing zeros, so that 17 is not older than 17.0.
fn numbers(version: &str) -> Option<Vec<u64>> {
    let mut numbers: Vec<u64> = version.split('.').map(|number| number.parse().ok()).collect::<Option<_>>()?;
    while numbers.pop_if(|last| *last == 0).is_some() {}
    Some(numbers)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn finds_the_version_in_what_toolchains_print() {
        assert_eq!(first_version("go version go1.26.8 linux/amd64"), Some("1.26.8"));
        assert_eq!(first_version("openjdk 21 2023-09-19"), Some("21"));
        assert_eq!(first_version("cargo 1.95.0-nightly (f2d3ce0bd 2026-03-21)"), Some("1.95.0"));
        assert_eq!(first_version("Unable to locate a Java Runtime."), None);
    }

    #[test]
    fn compares_versions_by_number() {
        assert!(numbers("1.9") < numbers("1.19"));
        assert_eq!(numbers("17"), numbers("17.0.0"));
    }
}
