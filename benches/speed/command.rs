//! Times the `lockstride` command.

use std::path::Path;

use lockstride::Results;
use tempfile::TempDir;

use crate::stopwatch::{self, Cost, Fallible};

pub const LOCKSTRIDE: &str = env!("CARGO_BIN_EXE_lockstride");
pub const ROOT: &str = env!("CARGO_MANIFEST_DIR");
/// Far from the seeds with which the clients were tuned.
pub const FIRST_SEED: u64 = 7_000_001;
/// Real code may break a rule. It must get a verdict.
pub const VERDICT: &[i32] = &[0, 1];

pub fn scratch() -> Fallible<TempDir> {
    Ok(tempfile::tempdir_in(env!("CARGO_TARGET_TMPDIR"))?)
}

pub fn quoted(path: &Path) -> Fallible<String> {
    Ok(shlex::try_quote(&path.to_string_lossy())?.into())
}

/// `args` are split as a shell would.
pub fn lockstride(args: &str) -> Fallible<Cost> {
    let args = shlex::split(args).ok_or("a quote is open")?;
    stopwatch::measure(&[vec![LOCKSTRIDE.into()], args].concat(), VERDICT)
}

/// A command that writes a result, and the virtual seconds that it covers.
pub fn judging(args: &str) -> Fallible<(Cost, f64)> {
    let out = scratch()?;
    let cost = lockstride(&format!("{args} --out {}", quoted(out.path())?))?;
    let results: Results = serde_json::from_slice(&std::fs::read(out.path().join("result.json"))?)?;
    // The system does not count guests that die with their namespace. The result does.
    let cpu = cost.cpu.max(results.targets.iter().map(|target| target.cpu_seconds).sum());
    Ok((Cost { cpu, ..cost }, results.targets.iter().map(|target| target.virtual_seconds).sum()))
}

/// So that no round pays for it.
pub fn build(target: &str) -> Fallible {
    Ok(lockstride_targets::Target::resolve(target, &[])?.build().map(drop)?)
}
