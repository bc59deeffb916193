//! The pages of the manual that are made from the program, or that it must accept.

use std::path::Path;

use lockstride::Registry;

use crate::Desk;

fn page(name: &str) -> String {
    std::fs::read_to_string(Path::new(env!("CARGO_MANIFEST_DIR")).join("docs").join(name)).unwrap()
}

#[test]
fn the_rule_pages_are_the_catalogue() {
    for suite in Registry::bundled().suites().iter().map(|suite| suite.name()) {
        let command = format!("list rules --suite {suite} --markdown");
        let fresh = Desk::new().run(&command).exits(0).text == page(&format!("rules/{suite}.md"));
        assert!(fresh, "run: lockstride {command} > docs/rules/{suite}.md");
    }
}

#[test]
fn the_example_scenarios_run() {
    for name in ["scenarios.md", "orderly-retry.md", "dlq-redirect.md"] {
        let desk = Desk::new();
        desk.write("example.toml", page(name).split("```toml").nth(1).unwrap().split("```").next().unwrap());
        desk.run("run reference --scenario example.toml --seeds 2").exits(0);
    }
}
