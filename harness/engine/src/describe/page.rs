//! An adapter protocol as one Markdown page.

use std::fmt::{self, Display, Formatter};

use schemars::SchemaGenerator;
use serde_json::{Value, json};

use super::AdapterProtocol;
use super::shape::{Style, alternatives, is_required, list, name_in};

const TRANSPORT: &str = "\
Each line on the adapter's stdin and stdout is one JSON-RPC 2.0 object, and logs go to stderr. [Adapters](../adapters.md)
has the rest of what all suites share. A member marked `?` may be absent; ignore any that you do not know.";

pub struct ProtocolPage<'a> {
    pub suite: &'a str,
    pub protocol: &'a AdapterProtocol,
}

impl Display for ProtocolPage<'_> {
    fn fmt(&self, f: &mut Formatter) -> fmt::Result {
        let ProtocolPage { suite, protocol } = self;
        writeln!(f, "<!-- Made by `lockstride protocol {suite}`. -->\n\n# The adapter protocol of `{suite}`\n")?;
        writeln!(f, "{TRANSPORT}\n\n{}", protocol.about.trim())?;
        let (mut generator, mut names) = (SchemaGenerator::default(), vec![]);
        for (heading, from_adapter) in [("From the harness", false), ("From the adapter", true)] {
            let mut methods = protocol.methods.iter().filter(|method| method.from_adapter == from_adapter).peekable();
            if methods.peek().is_some() {
                writeln!(f, "\n## {heading}\n\n| Method | Params | Result | Meaning |\n|---|---|---|---|")?;
            }
            for method in methods {
                let params = (method.params)(&mut generator).to_value();
                let result = method.result.map(|result| result(&mut generator).to_value());
                std::iter::once(&params).chain(&result).for_each(|schema| note_names(schema, &mut names));
                let params = if params["type"] == "null" { "none".into() } else { linked(&params) };
                let result = result.as_ref().map_or("none: a notification".into(), linked);
                writeln!(f, "| `{}` | {params} | {result} | {} |", method.name, cell(method.about))?;
            }
        }
        writeln!(f, "\n## Types")?;
        let mut written = 0;
        while let Some(name) = names.get(written) {
            let schema = &generator.definitions()[name];
            write_type(f, name, schema)?;
            note_names(schema, &mut names);
            written += 1;
        }
        Ok(())
    }
}

fn write_type(f: &mut Formatter, name: &str, schema: &Value) -> fmt::Result {
    writeln!(f, "\n### {name}")?;
    if let Some(about) = schema["description"].as_str() {
        writeln!(f, "\n{}", without_rustdoc_links(about))?;
    }
    let has_members = write_members(f, schema)?;
    if alternatives(schema).next().is_some() {
        writeln!(f, "\n| {} | Meaning |\n|---|---|", if has_members { "With one of" } else { "Value" })?;
        for alternative in alternatives(schema) {
            let members = alternative["properties"].as_object().into_iter().flatten();
            let notes = members.filter(|(_, member)| member.get("description").is_some());
            let notes: String = notes.map(|(name, member)| format!(" `{name}`: {}", meaning(member))).collect();
            writeln!(f, "| {} | {}{notes} |", linked(alternative), meaning(alternative))?;
        }
    } else if has_members && name_in(schema).is_some() {
        writeln!(f, "\nIt also has the members of {}.", linked(&json!({"$ref": schema["$ref"]})))?;
    } else if !has_members {
        writeln!(f, "\nType: {}.", linked(schema))?;
    }
    Ok(())
}

/// Returns whether it has any.
fn write_members(f: &mut Formatter, schema: &Value) -> Result<bool, fmt::Error> {
    let Some(members) = schema["properties"].as_object() else { return Ok(false) };
    writeln!(f, "\n| Member | Type | Meaning |\n|---|---|---|")?;
    // Only the required ones are listed in the order of their type.
    let required = list(schema, "required").filter_map(|name| members.get_key_value(name.as_str()?));
    for (name, member) in required.chain(members.iter().filter(|(name, _)| !is_required(schema, name))) {
        let mark = if is_required(schema, name) { "" } else { "?" };
        writeln!(f, "| `{name}`{mark} | {} | {} |", linked(member), meaning(member))?;
    }
    Ok(true)
}

fn linked(schema: &Value) -> String {
    Style::Linked.shape(schema, 0)
}

fn meaning(schema: &Value) -> String {
    cell(schema["description"].as_str().unwrap_or_default())
}

fn cell(text: &str) -> String {
    without_rustdoc_links(text).split_whitespace().collect::<Vec<_>>().join(" ").replace('|', "\\|")
}

fn without_rustdoc_links(text: &str) -> String {
    text.replace("[`", "`").replace("`]", "`")
}

/// Adds the named types that `schema` mentions.
fn note_names(schema: &Value, names: &mut Vec<String>) {
    names.extend(name_in(schema).filter(|name| !names.iter().any(|known| known == name)).map(String::from));
    let inside = schema.as_object().into_iter().flat_map(|members| members.values());
    inside.chain(schema.as_array().into_iter().flatten()).for_each(|inner| note_names(inner, names));
}
