//! The command line: a thin caller of the library.

mod describe;
mod diff;
mod doctor;
mod examples;
mod exec;
mod explain;
mod fuzz;
mod init;
mod journal;
mod key;
mod list;
mod output;
mod progress;
mod replay;
mod report;
mod run;
mod selftest;
mod serve;

use std::process::ExitCode;

use anstyle::AnsiColor;
use clap::{Parser, Subcommand};
use lockstride::Error;
use lockstride::engine::interrupt;
use lockstride::reports::text::indented;
use signal_hook::consts::{SIGHUP, SIGINT, SIGTERM};

use self::output::{show, tell};

/// What a shell reports for a program ended by Ctrl-C.
const INTERRUPTED: u8 = 130;

/// Judges real messaging clients and brokers against reference models, on virtual time, while the network fails.
#[derive(Parser)]
#[command(version, after_help = examples::ALL)]
struct Cli {
    #[command(subcommand)]
    command: Command,
}

#[derive(Subcommand)]
enum Command {
    /// Take targets through scenario suites, and give a verdict on each rule
    #[command(after_help = examples::RUN)]
    Run(run::Args),
    /// Search for failures that no scenario scripts, and shrink them
    #[command(after_help = examples::FUZZ)]
    Fuzz(fuzz::Args),
    /// Run one saved case again, and show its timeline
    #[command(after_help = examples::REPLAY)]
    Replay(replay::Args),
    /// Render results as HTML, Markdown, JUnit XML or a badge, or merge them
    #[command(after_help = examples::REPORT)]
    Report(report::Args),
    /// Show what changed between two results
    #[command(after_help = examples::DIFF)]
    Diff(diff::Args),
    /// Check that every planted fault is caught by its rule
    #[command(after_help = examples::SELFTEST)]
    Selftest(selftest::Args),
    /// Copy a bundled adapter and its target file, to point at your own build
    #[command(after_help = examples::INIT)]
    Init(init::Args),
    /// Print a suite's adapter protocol, as Markdown
    #[command(after_help = examples::PROTOCOL)]
    Protocol(describe::ProtocolArgs),
    /// Print the JSON Schema of scenario files or of target files
    #[command(after_help = examples::SCHEMA)]
    Schema(describe::SchemaArgs),
    /// Run the simulated RocketMQ cluster in real time, for any client's own tests
    #[command(after_help = examples::SERVE)]
    Serve(serve::Args),
    /// Run any program on virtual time
    #[command(after_help = examples::EXEC)]
    Exec(exec::Args),
    /// Compute the unique key of a River job, with its state mask and preimage
    Key(key::Args),
    /// Check Aeron settlement journals on disk, or print their entries
    #[command(subcommand, after_help = examples::JOURNAL)]
    Journal(journal::Command),
    /// List targets, scenarios or rules
    #[command(after_help = examples::LIST)]
    List(list::Args),
    /// Show a rule's text, and the scenarios and mutants that go with it
    #[command(after_help = examples::EXPLAIN)]
    Explain(explain::Args),
    /// Show the sandbox level and toolchains of this machine, and how to get what is missing
    #[command(after_help = examples::DOCTOR)]
    Doctor(doctor::Args),
    /// Print a completion script for a shell
    #[command(after_help = examples::COMPLETIONS)]
    Completions(describe::CompletionsArgs),
}

pub fn main() -> ExitCode {
    let command = Cli::parse().command;
    output::start_log();
    let outcome = match command {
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
        Command::Completions(args) => describe::completions(args),
    };
    let code = outcome.and_then(|code| output::check().map(|()| code)).unwrap_or_else(|error| {
        let red = AnsiColor::Red.on_default().bold();
        tell(format_args!("{red}error{red:#}: {}", indented(&error.to_string(), "")));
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
