//! `lockstride exec`.

use std::ffi::OsString;

use lockstride::Error;
use lockstride_hosts::Level;

use super::tell;

#[derive(clap::Args)]
pub struct Args {
    /// Seeds the program's random bytes
    #[arg(long, value_name = "N", default_value_t = 1)]
    seed: u64,
    /// The program and its arguments
    #[arg(required = true, trailing_var_arg = true)]
    command: Vec<OsString>,
}

pub fn main(args: Args) -> Result<u8, Error> {
    let probe = lockstride_hosts::level().map_err(|message| Error::Input(message.into()))?;
    if probe.level == Level::None {
        let why = probe.reasons.join("; ");
        return Err(Error::Harness(format!("virtual time needs the sandbox: {why}; see `lockstride doctor`")));
    }
    if let Some(shortfall) = probe.shortfall() {
        tell(format_args!("note: {shortfall}\n"));
    }
    run(probe.level, args)
}

#[cfg(all(target_os = "linux", target_arch = "x86_64"))]
fn run(level: Level, Args { seed, command }: Args) -> Result<u8, Error> {
    lockstride_sandbox::exec(level, command, seed).map_err(|error| match error {
        lockstride_sandbox::Error::Spawn { .. } => Error::Input(error.to_string()),
        _ => Error::Harness(error.to_string()),
    })
}

#[cfg(not(all(target_os = "linux", target_arch = "x86_64")))]
fn run(level: Level, _: Args) -> Result<u8, Error> {
    unreachable!("the {level} level was found on a system without a sandbox")
}
