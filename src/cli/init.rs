//! `lockstride init`.

use std::path::PathBuf;

use lockstride::reports::text::{indented, plain};
use lockstride::{Error, Starter};

use super::show;

#[derive(clap::Args)]
pub struct Args {
    /// A bundled NAME[@VERSION]
    target: String,
    /// Where the copy goes. No file there is replaced
    dir: PathBuf,
}

pub fn main(args: Args) -> Result<u8, Error> {
    let starter = Starter::new(&args.target, &args.dir)?;
    starter.write()?;
    show(format_args!("Copied {} to {}.\n\n", plain(&args.target), plain(&args.dir.to_string_lossy())));
    show(indented(&starter.next_steps(), ""));
    Ok(0)
}
