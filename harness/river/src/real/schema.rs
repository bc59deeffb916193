//! River's migrations, read from the crate in which upstream publishes them.
//!
//! The crate is fetched and not linked: it needs a newer Rust than ours, and another sqlx.

use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::sync::LazyLock;
use std::{fs, io};

const CRATE: &str = "riverqueue-migrate";
const VERSION: &str = "0.5.0";
const SCHEMA_PLACEHOLDER: &str = "/* TEMPLATE: schema */";

/// Scripts to run in order, each in its own transaction. The error says why they cannot be had.
pub fn migrations() -> Result<&'static [String], &'static str> {
    static SCRIPTS: LazyLock<Result<Vec<String>, String>> = LazyLock::new(|| {
        let scripts = unpacked().map_or_else(fetch, Ok).and_then(|folder| read(&folder.join("migrations/main")));
        scripts.map_err(|why| format!("cannot get River's migrations with `cargo info {CRATE}@{VERSION}`: {why}"))
    });
    SCRIPTS.as_deref().map_err(String::as_str)
}

fn unpacked() -> Option<PathBuf> {
    let registries = home::cargo_home().ok()?.join("registry/src").read_dir().ok()?;
    let mut folders = registries.flatten().map(|registry| registry.path().join(format!("{CRATE}-{VERSION}")));
    // Cargo writes this file last.
    folders.find(|folder| folder.join(".cargo-ok").exists())
}

fn fetch() -> io::Result<PathBuf> {
    let mut cargo = Command::new("cargo");
    cargo.args(["info", "--quiet", "--color=never", &format!("{CRATE}@{VERSION}")]);
    let output = cargo.current_dir("/").stdin(Stdio::null()).output()?;
    unpacked().ok_or_else(|| io::Error::other(String::from_utf8_lossy(&output.stderr).trim()))
}

fn read(folder: &Path) -> io::Result<Vec<String>> {
    let mut paths = folder.read_dir()?.map(|entry| Ok(entry?.path())).collect::<io::Result<Vec<_>>>()?;
    paths.retain(|path| path.to_string_lossy().ends_with(".up.sql"));
    paths.sort();
    let record =
        format!("INSERT INTO river_migration (line, version) SELECT 'main', generate_series(1, {})", paths.len());
    let scripts = paths.iter().map(|path| Ok(fs::read_to_string(path)?.replace(SCHEMA_PLACEHOLDER, "")));
    scripts.chain([Ok(record)]).collect()
}
