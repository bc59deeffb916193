//! `lockstride list`.

use lockstride::engine::scenario::Scenario;
use lockstride::reports::markdown::RulePage;
use lockstride::reports::store;
use lockstride::{Error, Registry, Target};
use serde_json::{Value, json};

use super::show;

#[derive(clap::Args)]
pub struct Args {
    what: What,
    /// Only what belongs to this suite
    #[arg(long, value_name = "S")]
    suite: Option<String>,
    /// Print an array of objects
    #[arg(long)]
    json: bool,
    /// Print the rules' whole texts, as a page for each suite
    #[arg(long, conflicts_with = "json")]
    markdown: bool,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum What {
    Targets,
    Scenarios,
    Rules,
}

/// An item as columns of text, and as JSON.
type Row = ([String; 3], Value);

pub fn main(args: Args) -> Result<u8, Error> {
    let registry = Registry::bundled();
    let only = args.suite.map(|name| registry.suite(&name).map(|suite| suite.name())).transpose()?;
    let chosen = |suite: &str| only.is_none_or(|only| only == suite);
    let mut rows: Vec<Row> = vec![];
    match args.what {
        What::Rules if args.markdown => {
            for suite in registry.suites().iter().filter(|suite| chosen(suite.name())) {
                let rules: Vec<_> = suite.rules().iter().map(|rule| (*rule).into()).collect();
                show(RulePage { suite: suite.name(), rules: &rules });
            }
        }
        _ if args.markdown => return Err(Error::Input("only rules can be listed as Markdown".into())),
        What::Targets => {
            let targets = Target::all(&registry).into_iter();
            rows.extend(targets.filter(|target| target.suites.iter().any(|suite| chosen(suite))).map(target_row));
        }
        What::Scenarios => {
            for suite in registry.suites().iter().filter(|suite| chosen(suite.name())) {
                rows.extend(Scenario::bundled(&**suite)?.into_iter().map(scenario_row));
            }
        }
        What::Rules => rows.extend(registry.rules().filter(|rule| chosen(rule.suite)).map(|rule| {
            ([rule.id.into(), format!("{:<6} {}", rule.level, rule.suite), rule.title.into()], json!(rule))
        })),
    }
    let (columns, objects): (Vec<_>, Vec<_>) = rows.into_iter().unzip();
    if args.json {
        show(store::to_json(&objects));
    } else {
        let [first, second] = [0, 1].map(|column| columns.iter().map(|row| row[column].len()).max().unwrap_or(0));
        show(columns.iter().map(|[a, b, c]| format!("{a:<first$}  {b:<second$}  {c}\n")).collect::<String>());
    }
    Ok(0)
}

fn target_row(target: Target) -> Row {
    let rules: Vec<_> = target.caught_by().iter().map(|rule| rule.id).collect();
    let scope = target.scope().map(String::from);
    let by_hand = target.is_by_hand();
    let Target { name, version, kind, about, suites, roles, .. } = target;
    let mut object =
        json!({"name": name, "kind": kind, "version": version, "suites": suites, "roles": roles, "about": about});
    scope.iter().for_each(|scope| object["scope"] = json!(scope));
    if by_hand {
        object["by_hand"] = json!(true);
    }
    if rules.is_empty() {
        let text = scope.map_or(about.clone(), |scope| format!("{about}. {}", scope.trim()));
        return ([name, format!("{kind} {version}"), text], object);
    }
    object["rules"] = json!(rules);
    ([name, rules.join(" "), about], object)
}

fn scenario_row(Scenario { name, suite, role, file, .. }: Scenario) -> Row {
    let object = json!({"name": name, "suite": suite, "role": role, "rules": file.rules, "about": file.about});
    ([name, suite.into(), file.about.split_whitespace().collect::<Vec<_>>().join(" ")], object)
}
