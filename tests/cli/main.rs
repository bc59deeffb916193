//! The command line, as a user meets it.

mod as_saved;
#[cfg(target_os = "linux")]
mod crashes;
mod init;
mod journal;
mod journal_java;
mod key;
mod known_failures;
mod limits;
mod manual;
mod misbehaving;
mod notifier;
mod out_folder;
mod released;
mod running;
mod schemas;
mod sent_files;
#[path = "../support/mod.rs"]
mod support;
mod warm;

use std::path::PathBuf;
use std::process::Command;

use serde_json::Value;
use tempfile::TempDir;

/// A mutant, and a scenario in which it breaks OR-29.
const FAILING: &str = "run mutant:moves-on-after-failed-sends --scenario handover-refused --seeds 2";

/// An empty working folder.
struct Desk(TempDir);

struct Ran {
    code: i32,
    /// Stdout, then stderr.
    text: String,
}

impl Desk {
    fn new() -> Desk {
        Desk(tempfile::Builder::new().prefix("my café ").tempdir().unwrap())
    }

    fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    fn write(&self, name: &str, text: &str) {
        std::fs::write(self.path(name), text).unwrap();
    }

    fn read(&self, name: &str) -> String {
        std::fs::read_to_string(self.path(name)).unwrap()
    }

    fn json(&self, name: &str) -> Value {
        serde_json::from_str(&self.read(name)).unwrap()
    }

    fn command(&self, line: &str) -> Command {
        let mut command = Command::new(env!("CARGO_BIN_EXE_lockstride"));
        command.args(shlex::split(line).unwrap()).current_dir(&self.0).env_remove("LOCKSTRIDE_REQUIRED");
        command
    }

    fn run(&self, line: &str) -> Ran {
        let output = self.command(line).output().unwrap();
        Ran {
            code: output.status.code().unwrap(),
            text: String::from_utf8([output.stdout, output.stderr].concat()).unwrap(),
        }
    }
}

impl Ran {
    #[track_caller]
    fn exits(self, code: i32) -> Ran {
        assert_eq!(self.code, code, "{}", self.text);
        self
    }

    #[track_caller]
    fn says(self, words: &str) -> Ran {
        assert!(self.text.contains(words), "{words:?} is not in:\n{}", self.text);
        self
    }
}
