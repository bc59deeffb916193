//! The schemas take the files that the program takes, and refuse its usual mistakes.

use lockstride::Registry;
use lockstride::engine::scenario::Scenario;
use lockstride::engine::source::Source;
use lockstride::models::Fault;
use serde_json::Value;

pub struct Validator(boon::Schemas, boon::SchemaIndex);

impl Validator {
    pub fn new(schema: Value) -> Validator {
        let (mut compiler, mut schemas) = (boon::Compiler::new(), boon::Schemas::new());
        compiler.add_resource("schema.json", schema).unwrap();
        let index = compiler.compile("schema.json", &mut schemas).unwrap_or_else(|error| panic!("{error:#}"));
        Validator(schemas, index)
    }

    pub fn check(&self, text: &str) -> Result<(), String> {
        self.0.validate(&toml::from_str(text).unwrap(), self.1).map_err(|error| format!("{error:#}\n{text}"))
    }
}

#[test]
fn every_bundled_scenario_fits_its_schema() {
    let registry = Registry::bundled();
    let validator = Validator::new(registry.scenario_schema());
    for suite in registry.suites() {
        assert!(!suite.vocabularies().is_empty(), "{} does not describe its steps", suite.name());
        for scenario in
            [Scenario::bundled(&**suite), Scenario::search_spaces(&**suite)].into_iter().flat_map(Result::unwrap)
        {
            let heading =
                if scenario.file.suite.is_some() { "".into() } else { format!("suite = '{}'\n", suite.name()) };
            validator.check(&(heading + scenario.text())).unwrap_or_else(|error| panic!("{}: {error}", scenario.name));
        }
    }
}

#[test]
fn the_schema_and_the_program_agree_on_steps() {
    let registry = Registry::bundled();
    let (validator, suite) = (Validator::new(registry.scenario_schema()), registry.suite("orderly-retry").unwrap());
    let keys = ["", ", by = '1s'", ", node = 'a0'", ", code = 1", ", request = 'lock'", ", one-way = true"];
    let more = ["", ", for = '1s'", ", lose-tail = true", ", nth = 2"];
    // The schema does not know which faults a suite's transport allows.
    let kinds = Fault::KINDS.into_iter().filter(|kind| !["lose", "duplicate", "reorder"].contains(kind));
    let faults = kinds.flat_map(|kind| keys.map(|key| more.map(|more| format!("do = '{kind}'{key}{more}")))).flatten();
    let others = [
        "do = 'publish', count = { between = [1, 2] }, at = { one-of = ['1s', '2s'] }, repeat = 2",
        "do = 'publish', cuont = 1",
        "do = 'publish', count = 'many'",
        "do = 'publish', at = 5",
        "do = 'pubilsh'",
        "do = 'trim'",
        "do = 'start-consumer', settings = { budget = { one-of = [1, 2] } }",
        "do = 'start-consumer', settings = { way = 'magic' }",
        "do = 'reset', on = { event = 'lock-answer' }",
        "do = 'reset', on = { event = 'lokc' }",
        "do = 'lose-answer', request = 'lokc'",
        "do = { one-of = ['crash', 'pause'] }, node = 'a0'",
        "at = '1s'",
    ];
    for step in faults.chain(others.map(String::from)) {
        let text = format!("suite = 'orderly-retry'\nduration = '9s'\nstep = [{{ {step} }}]");
        let loads = Scenario::load(Source::new("mine.toml", &text), &[&**suite]).is_ok();
        assert_eq!(validator.check(&text).is_ok(), loads, "{step}");
    }
}

#[test]
fn the_target_schema_takes_each_bundled_file_and_no_misspelt_one() {
    let validator = Validator::new(Registry::bundled().target_schema());
    for target in lockstride_targets::Target::bundled() {
        validator.check(target.bundled_file("target.toml").unwrap()).unwrap_or_else(|error| panic!("{error}"));
    }
    let file = "name = 'mine'\nsuites = ['orderly-retry']\nrun.command = ['true']";
    assert_eq!(validator.check(file), Ok(()));
    for (right, wrong) in [("name", "nmae"), ("orderly", "ordrely"), ("command", "cmd"), ("['true']", "'true'")] {
        assert!(validator.check(&file.replace(right, wrong)).is_err(), "{wrong}");
    }
}
