//! `lockstride explain`.

use lockstride::engine::scenario::Scenario;
use lockstride::reports::terminal::RuleReport;
use lockstride::{Error, Registry, Target};

use super::show;

#[derive(clap::Args)]
pub struct Args {
    /// Such as OR-29
    rule: String,
}

pub fn main(args: Args) -> Result<u8, Error> {
    let registry = Registry::bundled();
    let rule = registry.rule(&args.rule)?;
    show(format_args!("{}\nIt binds a {} in the suite {}.\n", RuleReport(&rule.into()), rule.role, rule.suite));
    let scenarios = Scenario::bundled(&**registry.suite(rule.suite)?)?.into_iter();
    let scenarios = scenarios.filter(|scenario| scenario.file.rules.iter().any(|aim| aim == rule.id));
    show_list("Scenarios written for it", scenarios.map(|scenario| (scenario.name, scenario.file.about)));
    let mutants = Target::all(&registry).into_iter().filter(|target| target.caught_by().contains(&rule));
    show_list("Planted faults that it must catch", mutants.map(|target| (target.name, target.about)));
    Ok(0)
}

fn show_list(heading: &str, items: impl Iterator<Item = (String, String)>) {
    let rows: String = items.map(|(name, about)| format!("  {name}: {}\n", about.trim())).collect();
    if !rows.is_empty() {
        show(format_args!("\n{heading}:\n{rows}"));
    }
}
