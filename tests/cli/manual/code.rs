//! The blocks of code and of files in the manual.

use std::io::{BufRead, BufReader};
use std::path::Path;
use std::process::{Command, Stdio};

use super::pages::{ROOT, assert_none, blocks, files_below, pages};
use crate::{Desk, support};

const LANGUAGES: [&str; 8] = ["sh", "console", "rust", "toml", "json", "js", "text", "mermaid"];
/// All Rust in these folders is compiled by `cargo test`.
const TESTED: [&str; 4] = ["tutorial", "tests", "harness/turmoil/tests", "harness/bridge/demo"];

#[test]
fn every_block_is_in_a_language_that_a_test_knows() {
    let mut unknown = vec![];
    for page in pages() {
        let languages = page.blocks.iter().map(|block| &*block.language).filter(|name| !LANGUAGES.contains(name));
        unknown.extend(languages.map(|name| format!("{}: {name:?} is none of {LANGUAGES:?}", page.path.display())));
    }
    assert_none(unknown);
}

/// Without its comments and spacing.
fn bare(code: &str) -> String {
    code.lines().filter(|line| !line.trim().starts_with("//")).flat_map(str::split_whitespace).collect()
}

/// A line `// ...` stands for what is left out.
#[test]
fn rust_is_quoted_from_the_tests() {
    let files = TESTED.into_iter().flat_map(|folder| files_below(&Path::new(ROOT).join(folder), "rs"));
    let sources: Vec<_> = files.map(|file| bare(&std::fs::read_to_string(file).unwrap())).collect();
    let is_quoted = |block: &str| {
        let pieces: Vec<_> = block.split("// ...\n").map(bare).collect();
        sources.iter().any(|source| pieces.iter().all(|piece| source.contains(piece)))
    };
    let strays = blocks("rust").into_iter().filter(|(_, block)| !is_quoted(block));
    assert_none(strays.map(|(page, block)| format!("{page}: this is in no file below {TESTED:?}:\n{block}")));
}

#[test]
fn json_parses() {
    let mistake = |(page, block): (String, String)| {
        let error =
            serde_json::Deserializer::from_str(&block).into_iter::<serde_json::Value>().find_map(Result::err)?;
        Some(format!("{page}: {error}"))
    };
    assert_none(blocks("json").into_iter().filter_map(mistake));
}

/// Its keys say what kind of file a block is. Parts of files, and Cargo's, are only parsed.
#[test]
fn toml_is_taken_by_the_command_that_it_is_for() {
    let mut refused = vec![];
    for (page, block) in blocks("toml") {
        let table: toml::Table = block.parse().unwrap_or_else(|error| panic!("{page}: {error}"));
        let desk = Desk::new();
        desk.write("example.toml", &block);
        let has = |key| table.contains_key(key);
        let ran = if page == "docs/tutorial.md" && has("step") {
            assert!(std::fs::read_to_string(format!("{ROOT}/tutorial/scenarios/lost-frames.toml")).unwrap() == block);
            continue;
        } else if has("suite") {
            desk.run("run reference --scenario example.toml --seeds 2")
        } else if has("suites") {
            desk.run("doctor example.toml")
        } else if has("known") && table["known"][0].get("target").is_some() {
            write_case(&desk, table["known"][0]["case"].as_str().unwrap());
            desk.run("run reference --scenario in-order --seeds 1 --known example.toml")
        } else if has("known") {
            let node = format!("{ROOT}/fixtures/journal/nodes/node0");
            desk.run(&format!("journal check {} --known example.toml", shlex::try_quote(&node).unwrap()))
        } else if has("duration") {
            refused.extend((!is_served(&desk)).then(|| format!("{page}: `serve` refuses\n{block}")));
            continue;
        } else {
            continue;
        };
        // The known failures of a journal are not those of ours.
        if ran.code != 0 && !(ran.code == 1 && has("known")) {
            refused.push(format!("{page}: exit code {} for\n{block}{}", ran.code, ran.text));
        }
    }
    assert_none(refused);
}

/// Saves a failing case under this name.
pub fn write_case(desk: &Desk, name: &str) {
    if !desk.path("lockstride-out").exists() {
        desk.run(crate::FAILING).exits(1);
    }
    let result = desk.json("lockstride-out/result.json");
    let case = result["targets"][0]["findings"][0]["saved_case"].to_string();
    lockstride::reports::store::write(&desk.path(name), case.as_bytes()).unwrap();
}

fn is_served(desk: &Desk) -> bool {
    let mut command = desk.command("serve --listen 127.0.0.1:0 --scenario example.toml");
    let mut server = command.stdout(Stdio::piped()).spawn().unwrap();
    let first = BufReader::new(server.stdout.take().unwrap()).lines().next();
    server.kill().and_then(|()| server.wait()).unwrap();
    first.is_some_and(|line| line.unwrap().starts_with("ready"))
}

#[test]
fn the_node_adapter_gets_a_verdict() {
    if Command::new("node").arg("--version").output().is_err() {
        return support::skip("the adapter of docs/adapters.md", "install Node.js").unwrap_or(());
    }
    let of_the_page = |language| blocks(language).into_iter().find(|(page, _)| page == "docs/adapters.md").unwrap().1;
    let desk = Desk::new();
    desk.write("adapter.js", &of_the_page("js"));
    desk.write("my-client.toml", &of_the_page("toml"));
    desk.write("key.js", "exports.key = () => ({ sha256: '0'.repeat(64), state_mask: 245 });");
    let few = "suite = 'unique-keys'\nduration = '1s'\ntopology.database = false\nstep = [{ do = 'keys', count = 1 }]";
    desk.write("few.toml", few);
    desk.run("run my-client.toml --scenario few.toml --jobs 1").exits(1).says("FAIL my-client");
}
