//! Measures `lockstride journal check` on a recording that real Aeron makes, beside a Java loop that only decodes it
//! and Aeron's own `ArchiveTool verify -a`: `cargo bench --bench journal`. With `-- 10` it goes on to ten times the size.

#[path = "support/stopwatch.rs"]
mod stopwatch;

use std::ffi::OsString;
use std::path::Path;

use lockstride::engine::Program;
use lockstride_targets::Target;

use crate::stopwatch::{Cost, Fallible, measure};

/// About 1 GB.
const ENTRIES: u64 = 8_300_000;
const ROUNDS: usize = 5;

type Words = Vec<OsString>;

fn main() -> Fallible {
    stopwatch::serve().unwrap_or_else(compare)
}

fn compare() -> Fallible {
    let args: Vec<_> = std::env::args().skip(1).filter(|arg| arg != "--bench").collect();
    let factor: Option<u64> = args.first().map(|factor| factor.parse()).transpose()?;
    let tools = concat!(env!("CARGO_MANIFEST_DIR"), "/fixtures/journal/tools/target.toml");
    let tools = &Target::resolve(tools, &[])?.build()?["main"];
    println!("{:<36}{:>10}{:>10}{:>16}", "", "wall s", "CPU s", "peak RSS, MB");

    let folder = record(tools, ENTRIES)?;
    let archive = folder.path().join("archive");
    let contenders = [check(folder.path()), java(tools, "DecodeLoop", &[&archive], "")];
    let [ours, decode] = medians(["journal check", "Java, map and decode"], &contenders)?;
    let verify = java(tools, "io.aeron.archive.ArchiveTool", &[&archive], "verify -a");
    let verify = show("ArchiveTool verify -a", measure(&verify, &[0])?);
    println!(
        "\njournal check takes {:.2} of the Java loop's wall time, and 1/{:.0} of ArchiveTool's\n",
        ours.wall / decode.wall,
        verify.wall / ours.wall
    );
    drop(folder);

    if let Some(factor) = factor {
        let folder = record(tools, factor * ENTRIES)?;
        let [larger] = medians([&format!("journal check, {factor} times the size")], &[check(folder.path())])?;
        println!(
            "\nit takes {:.1} times the wall time, and {:.1} times the CPU",
            larger.wall / ours.wall,
            larger.cpu / ours.cpu
        );
    }
    Ok(())
}

fn record(tools: &Program, entries: u64) -> Fallible<tempfile::TempDir> {
    let folder = tempfile::tempdir_in(env!("CARGO_TARGET_TMPDIR"))?;
    let settings = format!("entries=0-{entries} term={0} segment={0}", 64 << 20);
    measure(&java(tools, "Recorder", &[folder.path(), folder.path()], &settings), &[0])?;
    // Writing to disk would take a core from the contenders.
    rustix::fs::sync();
    Ok(folder)
}

fn check(folder: &Path) -> Words {
    let words = [env!("CARGO_BIN_EXE_lockstride"), "journal", "check"].map(OsString::from);
    words.into_iter().chain([folder.into(), "--out".into(), folder.join("out").into()]).collect()
}

fn java(tools: &Program, class: &str, paths: &[&Path], settings: &str) -> Words {
    let mut words: Words = vec![tools.command.clone().into()];
    words.extend(tools.args.iter().map(String::as_str).chain([class]).map(OsString::from));
    words.extend(paths.iter().map(OsString::from).chain(settings.split_whitespace().map(OsString::from)));
    words
}

/// The commands take turns. A first round, which fills the page cache, is not counted.
fn medians<const N: usize>(names: [&str; N], commands: &[Words; N]) -> Fallible<[Cost; N]> {
    let mut rounds = [(); N].map(|()| vec![]);
    for round in 0..=ROUNDS {
        for (command, kept) in commands.iter().zip(&mut rounds) {
            kept.extend(Some(measure(command, &[0])?).filter(|_| round > 0));
        }
    }
    Ok(std::array::from_fn(|index| {
        rounds[index].sort_by(|one, other| one.wall.total_cmp(&other.wall));
        show(names[index], rounds[index][ROUNDS / 2])
    }))
}

fn show(name: &str, cost: Cost) -> Cost {
    println!("{name:<36}{:>10.3}{:>10.3}{:>16.0}", cost.wall, cost.cpu, cost.megabytes);
    cost
}
