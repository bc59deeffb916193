//! `lockstride protocol`, `schema` and `completions`, which describe the program to other tools.

use clap::CommandFactory;
use lockstride::engine::describe::ProtocolPage;
use lockstride::reports::store;
use lockstride::{Error, Registry};

use super::{Cli, show};

#[derive(clap::Args)]
pub struct ProtocolArgs {
    /// Such as orderly-retry
    suite: String,
}

#[derive(clap::Args)]
pub struct SchemaArgs {
    file: File,
}

#[derive(clap::Args)]
pub struct CompletionsArgs {
    shell: clap_complete::Shell,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum File {
    Scenario,
    Target,
}

pub fn protocol(args: ProtocolArgs) -> Result<u8, Error> {
    let registry = Registry::bundled();
    let suite = registry.suite(&args.suite)?;
    let protocol = suite.adapter_protocol().ok_or_else(|| Error::Input(format!("{} has no adapters", suite.name())))?;
    show(ProtocolPage { suite: suite.name(), protocol: &protocol });
    Ok(0)
}

pub fn schema(args: SchemaArgs) -> Result<u8, Error> {
    show(store::to_json(&match args.file {
        File::Scenario => Registry::bundled().scenario_schema(),
        File::Target => Registry::bundled().target_schema(),
    }));
    Ok(0)
}

pub fn completions(args: CompletionsArgs) -> Result<u8, Error> {
    let mut script = vec![];
    clap_complete::generate(args.shell, &mut Cli::command(), env!("CARGO_BIN_NAME"), &mut script);
    show(String::from_utf8_lossy(&script));
    Ok(0)
}
