//! Ends a build command and all that it has started, however we end.

use std::fs::File;
use std::io;
use std::os::unix::process::CommandExt;
use std::process::{Child, Command, Stdio};

/// When its stdin closes, it gives its process group a Ctrl-C and a moment to tidy up, and then kills it. A command
/// that asks at the terminal would be stopped for good, since the group is not in the foreground.
const SCRIPT: &str = "\
    trap '' HUP INT TERM
    trap 'echo \"a build cannot ask at the terminal; run this command yourself once\" >&2; kill -s KILL 0' TTIN TTOU
    read -r _; kill -s INT 0; sleep 1; kill -s KILL 0";

/// The leader of a process group, which goes when this is dropped.
pub(crate) struct Keeper(Child);

impl Keeper {
    /// It shares the build's `lock`, so that the next build waits until this one is dead.
    pub fn start(lock: &File, log: &File) -> io::Result<Keeper> {
        let mut shell = Command::new("/bin/sh");
        shell.args(["-c", SCRIPT]).env_clear().process_group(0);
        shell.stdin(Stdio::piped()).stdout(lock.try_clone()?).stderr(log.try_clone()?).spawn().map(Keeper)
    }

    pub fn spawn(&self, command: &mut Command) -> io::Result<Child> {
        command.process_group(self.0.id() as i32).spawn()
    }

    /// For a command that has ended by itself. What it has left running, such as a compiler's daemon, is meant to stay.
    pub fn dismiss(mut self) {
        let _ = self.0.kill();
    }
}

impl Drop for Keeper {
    fn drop(&mut self) {
        // This closes its stdin first.
        let _ = self.0.wait();
    }
}
