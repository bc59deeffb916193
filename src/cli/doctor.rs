//! `lockstride doctor`.

use anstyle::{AnsiColor, Style};
use lockstride::Error;
use lockstride::reports::text::plain;
use lockstride_hosts::Level;
use lockstride_servers::Product;
use lockstride_targets::{FoundTool, Target, cache_folder};

use super::show;

const GOOD: Style = AnsiColor::Green.on_default().bold();
const LACKING: Style = AnsiColor::Yellow.on_default().bold();

#[derive(clap::Args)]
pub struct Args {
    /// A bundled NAME[@VERSION] or a target file [default: every bundled target]
    #[arg(value_name = "TARGET")]
    targets: Vec<String>,
}

pub fn main(args: Args) -> Result<u8, Error> {
    let targets = match args.targets.is_empty() {
        true => Target::bundled(),
        false => args.targets.iter().map(|wanted| Target::resolve(wanted, &[])).collect::<Result<_, _>>()?,
    };
    show_sandbox()?;
    match cache_folder() {
        Ok(folder) => show(format_args!("Cache: {}\n", plain(&folder.to_string_lossy()))),
        Err(error) => show(format_args!("Cache: {LACKING}none{LACKING:#}: {error}\n")),
    }
    Product::ALL.into_iter().for_each(show_server);
    targets.iter().for_each(show_target);
    Ok(0)
}

fn show_sandbox() -> Result<(), Error> {
    let probe = lockstride_hosts::level().map_err(|mistake| Error::Input(mistake.into()))?;
    let (style, meaning, advice) = match probe.level {
        Level::Full => (GOOD, "real programs run on virtual time, in a network of their own", None),
        Level::Reduced => (
            LACKING,
            "real programs run on virtual time, but with this machine's ports and process ids",
            Some(
                "The full level needs Linux 5.19, user namespaces with their own /proc, and pidfd_getfd. A container's \
                 seccomp profile usually forbids those; Ubuntu allows them if \
                 kernel.apparmor_restrict_unprivileged_userns is 0.",
            ),
        ),
        Level::None => (
            LACKING,
            "real programs run in real time, so long scenarios are left out and no run replays exactly",
            Some(
                "Virtual time needs Linux on x86_64 that allows ptrace, seccomp and sched_setaffinity, with \
                 kernel.yama.ptrace_scope at most 1 and no debugger attached.",
            ),
        ),
    };
    show(format_args!("Sandbox: {style}{}{style:#}; {meaning}\n", probe.level));
    for line in probe.reasons.iter().map(String::as_str).chain(advice) {
        show(format_args!("  {line}\n"));
    }
    Ok(())
}

fn show_server(product: Product) {
    match product.find() {
        Ok(installed) => {
            let version = installed.version().unwrap_or_else(|| "of unknown version".into());
            let place = plain(&installed.program.to_string_lossy()).to_string();
            show(format_args!("{product}: {GOOD}{version}{GOOD:#} at {place}\n"));
        }
        Err(missing) => {
            show(format_args!("{product}: {LACKING}its scenarios would be skipped{LACKING:#}\n  {missing}\n"))
        }
    }
}

fn show_target(target: &Target) {
    let tools: Vec<_> = target.check_tools().collect();
    let (style, state) = match (tools.iter().all(|(_, found)| found.is_ok()), target.is_built()) {
        (false, _) => (LACKING, "would be skipped"),
        (true, false) => (GOOD, "has its tools; the next run builds it"),
        (true, true) => (GOOD, "ready"),
    };
    show(format_args!("\n{}@{}: {style}{state}{style:#}\n", target.name(), target.version()));
    for (tool, found) in tools {
        let line = match found {
            Ok(FoundTool { path, version: Some(version) }) => format!("{} {version} at {}", tool.name, path.display()),
            Ok(FoundTool { path, version: None }) => format!("{} at {}", tool.name, path.display()),
            Err(skip) => skip.to_string(),
        };
        show(format_args!("  {}\n", plain(&line)));
    }
}
