//! Stdout, stderr and the log. Colour is dropped under `NO_COLOR`, and where no terminal reads it.

use std::fmt::Display;
use std::io::{self, ErrorKind, Write};
use std::sync::OnceLock;

use lockstride::Error;
use lockstride::reports::text::plain;
use tracing_subscriber::filter::Targets;
use tracing_subscriber::fmt::time::Uptime;
use tracing_subscriber::prelude::*;

static FAILED_WRITE: OnceLock<io::Error> = OnceLock::new();

/// Prints on stdout. A failure does not stop the work, whose results are saved too: [`check`] reports it.
pub fn show(text: impl Display) {
    let mut stdout = anstream::stdout();
    if let Err(error) = stdout.write_all(text.to_string().as_bytes()).and_then(|()| stdout.flush()) {
        FAILED_WRITE.set(error).ok();
    }
}

/// Prints on stderr.
pub fn tell(text: impl Display) {
    anstream::stderr().write_all(text.to_string().as_bytes()).ok();
}

/// Fails if output was lost, as on a full disk. A reader that has gone, such as `head`, has what it wanted.
pub fn check() -> Result<(), Error> {
    match FAILED_WRITE.get() {
        Some(error) if error.kind() != ErrorKind::BrokenPipe => {
            Err(Error::Harness(format!("cannot write to stdout: {error}")))
        }
        _ => Ok(()),
    }
}

/// Whether stderr is kept as a log, which a progress bar would garble. Some CI services give their jobs a terminal.
pub fn is_logged() -> bool {
    variable("CI").is_some() || variable("RUST_LOG").is_some()
}

/// Sends the events that `RUST_LOG` asks for to stderr.
pub fn start_log() {
    match variable("RUST_LOG").map(|filter| filter.parse::<Targets>()) {
        Some(Ok(filter)) => {
            let lines = tracing_subscriber::fmt::layer().with_writer(io::stderr).with_timer(Uptime::default());
            tracing_subscriber::registry().with(lines.log_internal_errors(false)).with(filter).init();
        }
        // It may be meant for another program.
        Some(Err(error)) => tell(format_args!("note: RUST_LOG is ignored: {}\n", plain(&error.to_string()))),
        None => {}
    }
}

fn variable(name: &str) -> Option<String> {
    std::env::var(name).ok().filter(|value| !value.is_empty())
}
