//! The pages of the manual that are made from the program, or that it must accept.

mod code;
mod commands;
mod links;
mod not_run;
mod pages;
mod snippets;
mod terminal;

use std::path::{Path, PathBuf};

use lockstride::Registry;
use lockstride::reports::store;

use crate::Desk;

fn path_of(name: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("docs").join(name)
}

pub fn page(name: &str) -> String {
    std::fs::read_to_string(path_of(name)).unwrap()
}

#[track_caller]
fn is_made_by(name: &str, command: &str) {
    let fresh = Desk::new().run(command).exits(0).text;
    if std::env::var_os("LOCKSTRIDE_UPDATE").is_some() {
        store::write(&path_of(name), fresh.as_bytes()).unwrap();
    }
    let is_fresh = path_of(name).exists() && page(name) == fresh;
    assert!(is_fresh, "docs/{name} is out of date. Run: LOCKSTRIDE_UPDATE=1 cargo test --test cli manual");
}

#[test]
fn the_rule_pages_are_the_catalogue() {
    for suite in Registry::bundled().suites().iter().map(|suite| suite.name()) {
        is_made_by(&format!("rules/{suite}.md"), &format!("list rules --suite {suite} --markdown"));
    }
}

#[test]
fn the_protocol_pages_and_schemas_are_the_types() {
    for suite in Registry::bundled().suites().iter().map(|suite| suite.name()) {
        is_made_by(&format!("protocols/{suite}.md"), &format!("protocol {suite}"));
    }
    for file in ["scenario", "target"] {
        is_made_by(&format!("schemas/{file}.schema.json"), &format!("schema {file}"));
    }
}
