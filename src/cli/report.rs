//! `lockstride report`.

use std::path::PathBuf;

use lockstride::Error;
use lockstride::reports::{merge, store};

use super::show;

#[derive(clap::Args)]
pub struct Args {
    /// Folders given to --out. The shards of a run must all be there, once each
    #[arg(value_name = "DIR", required = true)]
    folders: Vec<PathBuf>,
    #[arg(long, value_enum)]
    format: Format,
    /// The file to write, or a folder to write it in [default: stdout]
    #[arg(long, value_name = "PATH")]
    out: Option<PathBuf>,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum Format {
    Json,
}

pub fn main(args: Args) -> Result<u8, Error> {
    let parts = args.folders.iter().map(|folder| store::read_results(folder)).collect::<Result<_, _>>()?;
    let results = merge(parts)?;
    let (text, file_name) = match args.format {
        Format::Json => (store::to_json(&results), store::RESULT_FILE),
    };
    match args.out {
        Some(folder) if folder.is_dir() => store::write(&folder.join(file_name), text.as_bytes())?,
        Some(file) => store::write(&file, text.as_bytes())?,
        None => show(text),
    }
    Ok(0)
}
