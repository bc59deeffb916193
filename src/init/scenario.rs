//! A scenario file to start from.

use lockstride_engine::scenario::Scenario;
use lockstride_models::Fault;

use crate::{Error, Registry, Target};

/// Each goes above the first line that starts in one of these ways.
const COMMENTS: [(&[&str], &str); 5] = [
    (&["about"], "One sentence, for people."),
    (&["rules"], "The rules that it is written to exercise. Every rule is checked in every run anyway."),
    (&["duration"], "When all faults heal. The run goes on until the target has made the progress that is due."),
    (&["topology", "[topology"], "The nodes and their settings. What is left out keeps its default."),
    (
        &["step", "[[step]]"],
        "A step's `do` is an operation of the suite, or a fault such as \"crash\", \"partition\" or \"lose-answer\".\n\
         # It happens `at` a time, or waits `on` an event. A fault lasts `for` a time, or until the run heals.\n\
         # Any value may be left to the seed: { between = [\"1s\", \"5s\"] } or { one-of = [1, 14] }.",
    ),
];

/// The shortest of the target's bundled scenarios that has a fault, with a comment on each part.
pub fn commented(target: &Target, registry: &Registry) -> Result<String, Error> {
    let mut fitting = vec![];
    for suite in target.suites.iter().take(1) {
        fitting.extend(Scenario::bundled(&**registry.suite(suite)?)?);
    }
    fitting.retain(|scenario| target.plays(scenario.suite, scenario.role) && scenario.file.simulated_only.is_none());
    let has_fault = |scenario: &Scenario| {
        scenario.file.steps.iter().filter_map(|step| step.get("do")?.as_str()).any(|kind| Fault::KINDS.contains(&kind))
    };
    let scenario = fitting.iter().min_by_key(|scenario| (!has_fault(scenario), scenario.text().len()));
    let scenario = scenario.ok_or_else(|| Error::Harness(format!("no bundled scenario is for {}", target.name)))?;

    let mut text = format!(
        "#:schema schemas/scenario.schema.json\n\
         # A scenario to change as you like: lockstride run target.toml --scenario scenario.toml --seeds 5\n\
         # Lockstride's docs/scenarios.md lists the faults, and docs/{0}.md the operations.\n\n\
         suite = \"{0}\"\n",
        scenario.suite
    );
    let mut comments = COMMENTS.to_vec();
    for line in scenario.text().lines().filter(|line| !line.starts_with("suite ")) {
        let place = comments.iter().position(|(starts, _)| starts.iter().any(|start| line.starts_with(start)));
        if let Some(place) = place {
            text = format!("{}\n\n# {}\n", text.trim_end(), comments.remove(place).1);
        }
        text.extend([line, "\n"]);
    }
    Ok(text)
}
