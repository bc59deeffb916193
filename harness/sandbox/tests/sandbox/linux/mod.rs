//! The list of tests, and the roles in which they run this executable again.

mod guests;
mod programs;
mod supervising;

use libtest_mimic::{Arguments, Trial};
use lockstride_sandbox::{LEVEL_VARIABLE, Level, probe};
use std::path::{Path, PathBuf};
use std::process::{Command, ExitCode, Stdio};

/// A test's name, the tool that it needs, and its body.
type Test = (&'static str, &'static str, fn(Level));

pub fn main() -> ExitCode {
    let args: Vec<String> = std::env::args().skip(1).collect();
    let level = || probe().unwrap().level;
    match args.iter().map(String::as_str).collect::<Vec<_>>()[..] {
        ["--probe"] => println!("{:?}", probe()),
        ["--guest", name] => guests::run(name),
        ["--supervise", name] => supervising::TESTS.iter().find(|test| test.0 == name).unwrap().2(level()),
        ["--exec", seed, ref command @ ..] => {
            let command = command.iter().map(Into::into).collect();
            return lockstride_sandbox::exec(level(), command, seed.parse().unwrap()).unwrap().into();
        }
        _ => return libtest_mimic::run(&Arguments::from_args(), trials()).exit_code(),
    }
    ExitCode::SUCCESS
}

fn trials() -> Vec<Trial> {
    let reached = probe().unwrap();
    let mut trials = Vec::new();
    for level in [Level::Full, Level::Reduced] {
        let mut add = |name: &str, tool: &str, body: Box<dyn FnOnce() + Send>| {
            let lack = if level > reached.level {
                Some(reached.reasons.join("; "))
            } else {
                which(tool).is_none().then(|| format!("install {tool}"))
            };
            trials.push(trial(format!("{level}::{name}"), lack, body));
        };
        for &(name, tool, body) in programs::TESTS {
            add(name, tool, Box::new(move || body(level)));
        }
        for name in programs::CALL_CHECKS {
            add(name, "python3", Box::new(move || programs::check_calls(level, name)));
        }
        for &(name, tool, _) in supervising::TESTS {
            add(name, tool, Box::new(move || drop(output_of(again(level).args(["--supervise", name])))));
        }
    }
    trials
}

fn trial(name: String, lack: Option<String>, body: Box<dyn FnOnce() + Send>) -> Trial {
    let Some(lack) = lack else {
        return Trial::test(name, || {
            body();
            Ok(())
        });
    };
    let required = std::env::var("LOCKSTRIDE_REQUIRED").is_ok_and(|value| value == "1");
    Trial::test(format!("{name} ({lack})"), || Err(lack.into())).with_ignored_flag(!required)
}

fn which(tool: &str) -> Option<String> {
    let path = std::env::var_os("PATH")?;
    let file = std::env::split_paths(&path).map(|folder| folder.join(tool)).find(|file| file.is_file())?;
    Some(file.to_str()?.into())
}

/// This executable, held to a level.
fn again(level: Level) -> Command {
    let mut command = Command::new(this_executable());
    command.env(LEVEL_VARIABLE, level.to_string()).stdin(Stdio::null());
    command
}

fn this_executable() -> String {
    std::env::current_exe().unwrap().to_str().unwrap().into()
}

/// The stdout of a command that must succeed and have no complaint, such as one about escapes.
fn output_of(command: &mut Command) -> String {
    let output = command.output().unwrap();
    let (stdout, stderr) = (String::from_utf8_lossy(&output.stdout), String::from_utf8_lossy(&output.stderr));
    assert!(output.status.success() && !stderr.contains("lockstride:"), "{}\n{stdout}{stderr}", output.status);
    stdout.into()
}

fn guest_source(name: &str) -> String {
    format!("{}/tests/guests/{name}", env!("CARGO_MANIFEST_DIR"))
}

fn build_go_guest(directory: &Path) -> PathBuf {
    let program = directory.join("timers");
    output_of(
        Command::new("go").args(["build", "-o"]).arg(&program).arg(guest_source("timers.go")).env("CGO_ENABLED", "0"),
    );
    program
}

/// The folder of its classes.
fn build_java_guest() -> tempfile::TempDir {
    let classes = tempfile::tempdir().unwrap();
    output_of(
        Command::new("javac").args(["-Xlint", "-Werror", "-d"]).arg(classes.path()).arg(guest_source("Timers.java")),
    );
    classes
}
