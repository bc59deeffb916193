//! The command line: a thin caller of the library.

mod describe;
mod diff;
mod doctor;
mod exec;
mod explain;
mod fuzz;
mod init;
mod journal;
mod key;
mod list;
mod progress;
mod replay;
mod report;
mod run;
mod selftest;
mod serve;

use std::fmt::Display;
use std::io::Write;
use std::process::ExitCode;

use anstyle::AnsiColor;
use clap::{Parser, Subcommand};
use lockstride::Error;
use lockstride::engine::interrupt;
use lockstride::reports::text::indented;
use signal_hook::consts::{SIGHUP, SIGINT, SIGTERM};

/// What a shell reports for a program ended by Ctrl-C.
const INTERRUPTED: u8 = 130;

const EXAMPLES: &str = "\
Examples:
  lockstride run                                       the reference, and every client that builds here
  lockstride run rocketmq-go@v2.1.0 --suite orderly-retry
  lockstride run my-client.toml --seeds 20 --known known.toml
  lockstride fuzz my-client.toml --for 8h
  lockstride explain OR-29

Exit codes: 0 conforms, 1 a MUST rule broke, 2 wrong usage or input, 3 no full verdict.";

/// Judges real messaging clients and brokers against reference models, on virtual time, while the network fails.
#[derive(Parser)]
#[command(version, after_help = EXAMPLES)]
struct Cli {
    #[command(subcommand)]
    command: Command,
}

#[derive(Subcommand)]
enum Command {
    /// Take targets through scenario suites, and give a verdict on each rule
    Run(run::Args),
    /// Search for failures that no scenario scripts, and shrink them
    Fuzz(fuzz::Args),
    /// Run one saved case again, and show its timeline
    Replay(replay::Args),
    /// Render results as HTML, Markdown, JUnit XML or a badge, or merge them
    Report(report::Args),
    /// Show what changed between two results
    Diff(diff::Args),
    /// Check that every planted fault is caught by its rule
    Selftest(selftest::Args),
    /// Copy a bundled adapter and its target file, to point at your own build
    Init(init::Args),
    /// Print a suite's adapter protocol, as Markdown
    Protocol(describe::ProtocolArgs),
    /// Print the JSON Schema of scenario files or of target files
    Schema(describe::SchemaArgs),
    /// Run the simulated RocketMQ cluster in real time, for any client's own tests
    Serve(serve::Args),
    /// Run any program on virtual time
    Exec(exec::Args),
    /// Compute the unique key of a River job, with its state mask and preimage
    Key(key::Args),
    /// Check Aeron settlement journals on disk, or print their entries
    #[command(subcommand)]
    Journal(journal::Command),
    /// List targets, scenarios or rules
    List(list::Args),
    /// Show a rule's text, and the scenarios and mutants that go with it
    Explain(explain::Args),
    /// Show the sandbox level and toolchains of this machine, and how to get what is missing
    Doctor(doctor::Args),
}

pub fn main() -> ExitCode {
    let outcome = match Cli::parse().command {
        Command::Run(args) => run::main(args),
        Command::Fuzz(args) => fuzz::main(args),
        Command::Replay(args) => replay::main(args),
        Command::Report(args) => report::main(args),
        Command::Diff(args) => diff::main(args),
        Command::Selftest(args) => selftest::main(args),
        Command::Init(args) => init::main(args),
        Command::Protocol(args) => describe::protocol(args),
        Command::Schema(args) => describe::schema(args),
        Command::Serve(args) => serve::main(args),
        Command::Exec(args) => exec::main(args),
        Command::Key(args) => key::main(args),
        Command::Journal(command) => journal::main(command),
        Command::List(args) => list::main(args),
        Command::Explain(args) => explain::main(args),
        Command::Doctor(args) => doctor::main(args),
    };
    let code = outcome.unwrap_or_else(|error| {
        let red = AnsiColor::Red.on_default().bold();
        anstream::eprint!("{red}error{red:#}: {}", indented(&error.to_string(), ""));
        error.exit_code()
    });
    code.into()
}

/// The first signal lets the work stop and save what it has. A second one ends us at once.
fn stop_gently_on_signals() -> Result<(), Error> {
    for signal in [SIGINT, SIGTERM, SIGHUP] {
        signal_hook::flag::register_conditional_shutdown(signal, INTERRUPTED.into(), interrupt::flag())
            .and_then(|_| signal_hook::flag::register(signal, interrupt::flag()))
            .map_err(|error| Error::Harness(format!("cannot handle signals: {error}")))?;
    }
    Ok(())
}

/// Prints on stdout. A reader that has gone, such as `head`, does not stop the work.
fn show(text: impl Display) {
    anstream::stdout().write_all(text.to_string().as_bytes()).ok();
}
