//! `lockstride diff`.

use std::path::PathBuf;

use lockstride::Error;
use lockstride::reports::diff::Diff;
use lockstride::reports::store::read_results;

use super::show;

#[derive(clap::Args)]
pub struct Args {
    /// The folder given to --out, or its result.json
    old: PathBuf,
    /// Likewise
    new: PathBuf,
}

pub fn main(args: Args) -> Result<u8, Error> {
    let diff = Diff::between(&read_results(&args.old)?, &read_results(&args.new)?);
    show(&diff);
    Ok(diff.status().exit_code())
}
