//! `lockstride journal`.

mod check;
mod dump;

use lockstride::Error;

use super::examples::{JOURNAL_CHECK, JOURNAL_DUMP};

const POINTS: &str = "\
A POINT is an egressSeq (4096), the command that made a trade (trade:17), a time (2026-07-10T08:00:00Z, 2026-07-10 or \
ms:1783670400000; UTC unless it has an offset) or a time ago (36h).";

#[derive(clap::Subcommand)]
pub enum Command {
    /// Judge the journals of one or more nodes, and compare them. Archives are only read, and may be in use
    #[command(after_help = format!("{JOURNAL_CHECK}\n\n{POINTS}"))]
    Check(check::Args),
    /// Print a journal's entries as JSON lines
    #[command(after_help = format!("{JOURNAL_DUMP}\n\n{POINTS}"))]
    Dump(dump::Args),
}

pub fn main(command: Command) -> Result<u8, Error> {
    match command {
        Command::Check(args) => check::main(args),
        Command::Dump(args) => dump::main(args),
    }
}
