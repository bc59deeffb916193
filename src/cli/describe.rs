//! `lockstride protocol` and `lockstride schema`.

use lockstride::engine::describe::ProtocolPage;
use lockstride::reports::store;
use lockstride::{Error, Registry};

use super::show;

#[derive(clap::Args)]
pub struct ProtocolArgs {
    /// Such as orderly-retry
    suite: String,
}

#[derive(clap::Args)]
pub struct SchemaArgs {
    file: File,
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
