//! The format of a target file.

use std::collections::BTreeMap;

use lockstride_engine::source::{Diagnostic, Key, Source};
use schemars::generate::SchemaSettings;
use schemars::{JsonSchema, Schema};
use serde::Deserialize;

use crate::{Kind, Tool};

/// The name of the program under `[run]`.
pub const MAIN_PROGRAM: &str = "main";
/// The name of that program with what `[warm-up]` adds to it.
pub const WARM_UP_PROGRAM: &str = "[warm-up]";

pub(crate) const PLAIN_WORD: &str =
    "must be 1 to 100 letters, digits, `.`, `-`, `_` or `+`, and begin with a letter or digit";

#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
#[schemars(title = "Lockstride target")]
pub(crate) struct TargetFile {
    /// Shown in reports.
    pub name: String,
    /// One line about the target.
    #[serde(default)]
    pub description: String,
    /// What its verdicts are about, if its name could mislead. Every report repeats it.
    pub scope: Option<String>,
    /// Shown in reports.
    #[serde(default = "local")]
    pub version: String,
    #[serde(default)]
    pub kind: Kind,
    /// For a bundled target: its package does not resolve everywhere, so `run` leaves it out unless asked.
    #[serde(default, rename = "by-hand")]
    pub by_hand: bool,
    /// The suites that apply.
    pub suites: Vec<String>,
    /// The parts that it plays, which select its rules.
    #[serde(default = "client")]
    pub roles: Vec<String>,
    /// Programs that must be on `PATH`.
    #[serde(default, rename = "tool")]
    pub tools: Vec<Tool>,
    /// Commands that run in order, in the folder of this file.
    #[serde(default)]
    pub build: Vec<Step>,
    /// The adapter.
    run: Option<Run>,
    /// Starts the adapter once, and each process of a run as a copy of that one.
    #[serde(rename = "warm-up")]
    warm_up: Option<WarmUp>,
    /// Like `run`, for a target with several processes.
    #[serde(default, rename = "program")]
    named_programs: BTreeMap<String, Run>,
}

#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(crate) struct Step {
    /// The program and its arguments. No shell reads them.
    pub command: Vec<String>,
    /// Added to your environment.
    #[serde(default)]
    pub env: BTreeMap<String, String>,
    /// It downloads packages, so its failure is a skip.
    #[serde(default)]
    pub fetches: bool,
    #[serde(default)]
    pub when: When,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub(crate) enum When {
    #[default]
    Always,
    /// `@VERSION` asks for another version than the file's.
    OtherVersion,
}

#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(crate) struct Run {
    /// The program and its arguments. No shell reads them.
    pub command: Vec<String>,
    /// The whole environment, apart from `HOME`.
    #[serde(default)]
    pub env: BTreeMap<String, String>,
}

/// What is added to `[run]` for the process that is copied.
#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct WarmUp {
    /// More arguments, which tell the adapter to exercise its library before it reads stdin.
    #[serde(default)]
    args: Vec<String>,
    /// More variables.
    #[serde(default)]
    env: BTreeMap<String, String>,
}

/// The JSON Schema of target files, in the draft that all editors read.
pub fn schema(suites: &[&str], roles: &[&str]) -> Schema {
    let mut schema = SchemaSettings::draft07().into_generator().into_root_schema_for::<TargetFile>();
    for (key, names) in [("suites", suites), ("roles", roles)] {
        let items = schema.pointer_mut(&format!("/properties/{key}/items"));
        items.into_iter().for_each(|items| items["enum"] = names.into());
    }
    schema
}

fn local() -> String {
    "local".into()
}

fn client() -> Vec<String> {
    vec!["client".into()]
}

impl TargetFile {
    pub fn parse(source: &Source) -> Result<TargetFile, Diagnostic> {
        let file: TargetFile = source.parse()?;
        file.check().map_err(|(path, message)| source.mistake(&path, &message))?;
        Ok(file)
    }

    pub fn from_json(file: serde_json::Value) -> Result<TargetFile, String> {
        let file: TargetFile = serde_json::from_value(file).map_err(|error| error.to_string())?;
        file.check().map(|()| file).map_err(|(_, message)| message)
    }

    pub fn programs(&self) -> impl Iterator<Item = (&str, Run)> {
        let named = self.named_programs.iter().map(|(name, run)| (name.as_str(), run.clone()));
        let warming = self.warming().map(|run| (WARM_UP_PROGRAM, run));
        self.run.iter().map(|run| (MAIN_PROGRAM, run.clone())).chain(warming).chain(named)
    }

    fn warming(&self) -> Option<Run> {
        let (mut run, WarmUp { args, env }) = self.run.clone().zip(self.warm_up.clone())?;
        run.command.extend(args);
        run.env.extend(env);
        Some(run)
    }

    fn check(&self) -> Result<(), (Vec<Key>, String)> {
        for (key, value) in [("name", &self.name), ("version", &self.version)] {
            require(is_plain_word(value), [key.into()], format!("the {key} {PLAIN_WORD}"))?;
        }
        for (key, list) in [("suites", &self.suites), ("roles", &self.roles)] {
            require(!list.is_empty(), [key.into()], format!("a target needs at least one entry in `{key}`"))?;
        }
        for (index, tool) in self.tools.iter().enumerate() {
            let path = ["tool".into(), Key::Index(index), "minimum".into()];
            require(tool.has_valid_minimum(), path, "the minimum must be numbers and dots, such as \"1.19\"")?;
        }
        for (index, step) in self.build.iter().enumerate() {
            check_command(&["build".into(), Key::Index(index)], &step.command, &step.env)?;
        }
        require(self.programs().next().is_some(), [], "a target needs `[run]` with a `command`")?;
        if let Some(run) = &self.run {
            check_command(&["run".into()], &run.command, &run.env)?;
        }
        require(self.run.is_some() || self.warm_up.is_none(), ["warm-up".into()], "a warm-up needs `[run]`")?;
        if let Some(run) = self.warming() {
            check_command(&["warm-up".into()], &run.command, &run.env)?;
        }
        for (name, run) in &self.named_programs {
            let path = ["program".into(), name.as_str().into()];
            require(name != MAIN_PROGRAM && name != WARM_UP_PROGRAM, path.clone(), "this name belongs to `[run]`")?;
            check_command(&path, &run.command, &run.env)?;
        }
        Ok(())
    }
}

fn check_command(table: &[Key], command: &[String], env: &BTreeMap<String, String>) -> Result<(), (Vec<Key>, String)> {
    let path = |key: &str| [table, &[key.into()]].concat();
    let has_program = command.first().is_some_and(|program| !program.is_empty());
    require(has_program, path("command"), "a command is a program, then its arguments")?;
    require(!command.iter().any(|word| word.contains('\0')), path("command"), "a command cannot hold a NUL")?;
    let valid =
        |(name, value): (&String, &String)| !name.is_empty() && !name.contains(['=', '\0']) && !value.contains('\0');
    require(env.iter().all(valid), path("env"), "a variable needs a name without `=`, and cannot hold a NUL")
}

fn require(holds: bool, path: impl Into<Vec<Key>>, message: impl Into<String>) -> Result<(), (Vec<Key>, String)> {
    if holds { Ok(()) } else { Err((path.into(), message.into())) }
}

/// Safe as a folder name, as an argument, and inside TOML, XML or `go.mod`.
pub(crate) fn is_plain_word(word: &str) -> bool {
    word.len() <= 100
        && word.starts_with(|first: char| first.is_ascii_alphanumeric())
        && word.chars().all(|letter| letter.is_ascii_alphanumeric() || ".-_+".contains(letter))
}
