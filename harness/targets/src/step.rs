//! Runs one command of a build.

use std::fs::File;
use std::io::{self, Read, Seek, SeekFrom, Write};
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::time::Duration;

use lockstride_engine::interrupt;

use crate::error::cannot;
use crate::file::Step;
use crate::keeper::Keeper;
use crate::placeholders::Placeholders;
use crate::{BuildError, Skip};

const LOG_LINES: usize = 30;
const LOG_BYTES: u64 = 8 << 10;
/// A download that fails with these words is no missing package, and must not pass as a skip.
const FULL_DISK: [&str; 2] = ["no space left on device", "quota exceeded"];

/// Cargo sets these for a test or `cargo run`. Some build scripts watch them, and would rebuild for each caller.
const CALLER_VARIABLES: [&str; 4] = ["CARGO_PKG_", "CARGO_MANIFEST_", "CARGO_BIN_", "OUT_DIR"];

pub(crate) struct Workplace<'a> {
    /// What messages call the target.
    pub label: String,
    pub folder: &'a Path,
    pub placeholders: Placeholders<'a>,
    /// Where commands put their temporary files, if not in the user's own folder for those.
    pub scratch: Option<PathBuf>,
}

impl Workplace<'_> {
    /// A name with a slash is relative to the folder. Any other is looked up on PATH.
    pub fn locate(&self, program: &str) -> Result<PathBuf, BuildError> {
        let program = self.placeholders.fill(program);
        match which::which_in(&program, std::env::var_os("PATH"), self.folder) {
            Ok(path) => std::path::absolute(&path).map_err(cannot("find", &path)),
            Err(_) if program.contains('/') => Err(BuildError::NoProgram { target: self.label.clone(), program }),
            Err(_) => Err(Skip::MissingTool { tool: program, install: "install it".into() }.into()),
        }
    }

    pub fn run(&self, step: &Step, lock: &File) -> Result<(), BuildError> {
        let program = self.locate(&step.command[0])?;
        let words = self.placeholders.fill_all(&step.command);
        tracing::debug!(of = self.label, folder = ?self.folder, command = ?words, "build step");
        let mut command = Command::new(&program);
        for (name, _) in std::env::vars_os() {
            if CALLER_VARIABLES.iter().any(|prefix| name.to_string_lossy().starts_with(prefix)) {
                command.env_remove(name);
            }
        }
        command
            .envs(self.scratch.iter().map(|scratch| ("TMPDIR", scratch)))
            .envs(self.placeholders.fill_env(&step.env));
        command.args(&words[1..]).current_dir(self.folder).stdin(Stdio::null());

        let temporary = std::env::temp_dir();
        let mut output = tempfile::tempfile().map_err(cannot("write a build log in", &temporary))?;
        let keeper = Keeper::start(lock, &output).map_err(cannot("start", Path::new("/bin/sh")))?;
        let mut start = || keeper.spawn(command.stdout(output.try_clone()?).stderr(output.try_clone()?));
        let mut child = start().map_err(cannot("start", &program))?;
        let status = match poll(|| child.try_wait().map_err(cannot("wait for", &program))) {
            Ok(status) => status,
            Err(error) => {
                drop(keeper);
                let _ = child.kill().and_then(|()| child.wait());
                return Err(error);
            }
        };
        keeper.dismiss();
        if status.success() {
            return Ok(());
        }

        let log = end_of(&mut output).map_err(cannot("read the output of", &program))?;
        // A log that could not be written does not say why.
        output.write_all(&[0; LOG_BYTES as usize]).map_err(cannot("write a build log in", &temporary))?;
        let (target, command) = (self.label.clone(), printable(&words.join(" ")));
        let disk_is_full = FULL_DISK.iter().any(|words| log.to_lowercase().contains(words));
        Err(match step.fetches && !disk_is_full {
            true => Skip::MissingPackage { target, command, log }.into(),
            false => BuildError::Failed { target, command, status: status.to_string(), log },
        })
    }
}

/// Waits for something slow, unless Ctrl-C comes first.
pub(crate) fn poll<T>(mut attempt: impl FnMut() -> Result<Option<T>, BuildError>) -> Result<T, BuildError> {
    let mut pause = Duration::from_millis(1);
    loop {
        let result = attempt()?;
        if interrupt::requested() {
            return Err(BuildError::Interrupted);
        }
        match result {
            Some(done) => return Ok(done),
            None => std::thread::sleep(pause),
        }
        pause = Duration::from_millis(50).min(pause * 2);
    }
}

fn end_of(log: &mut File) -> io::Result<String> {
    log.seek(SeekFrom::Start(log.metadata()?.len().saturating_sub(LOG_BYTES)))?;
    let mut bytes = Vec::new();
    log.take(LOG_BYTES).read_to_end(&mut bytes)?;
    let text = printable(&anstream::adapter::strip_str(&String::from_utf8_lossy(&bytes)).to_string());
    let lines: Vec<&str> = text.trim_end().lines().collect();
    Ok(lines[lines.len().saturating_sub(LOG_LINES)..].join("\n"))
}

fn printable(text: &str) -> String {
    text.chars().filter(|letter| !letter.is_control() || matches!(letter, '\n' | '\t')).collect()
}
