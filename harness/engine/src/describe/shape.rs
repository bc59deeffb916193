//! A type's schema as one line for people.

use schemars::{JsonSchema, SchemaGenerator};
use serde_json::{Map, Value};

/// What lies deeper is only called `object` or `array`, which also ends a type that holds itself.
const DEEPEST: usize = 2;
/// In a message, longer lists of alternatives are cut short.
const MOST_ALTERNATIVES: usize = 8;

/// Such as `{"protocol": integer, "lacks"?: map from string to string}`.
pub fn shape_of<T: JsonSchema>() -> String {
    let mut generator = SchemaGenerator::default();
    let schema = T::json_schema(&mut generator);
    Style::Spelt(generator.definitions()).shape(schema.as_value(), 0)
}

/// How a type that has a name is shown.
#[derive(Clone, Copy)]
pub(super) enum Style<'a> {
    /// In full, from these definitions.
    Spelt(&'a Map<String, Value>),
    /// As a Markdown link to its section.
    Linked,
}

impl Style<'_> {
    pub fn shape(self, schema: &Value, depth: usize) -> String {
        // A tag or a flattened field puts members beside the type that they join.
        let joins = name_in(schema).is_some() || alternatives(schema).next().is_some();
        match self.apart_from_joined(schema, depth) {
            rest if joins && schema.get("properties").is_some() => {
                format!("{} with the members of {rest}", self.of_kind("object", schema, depth))
            }
            whole => whole,
        }
    }

    fn apart_from_joined(self, schema: &Value, depth: usize) -> String {
        match (name_in(schema), self) {
            (Some(name), Style::Spelt(definitions)) => return self.shape(&definitions[name], depth),
            (Some(name), Style::Linked) => return format!("[{name}](#{})", name.to_lowercase()),
            (None, _) => {}
        }
        let mut shapes: Vec<_> = list(schema, "enum").chain(schema.get("const")).map(Value::to_string).collect();
        shapes.extend(alternatives(schema).map(|alternative| self.shape(alternative, depth)));
        if shapes.is_empty() {
            let kinds = list(schema, "type").chain([&schema["type"]]).filter_map(Value::as_str);
            shapes.extend(kinds.map(|kind| self.of_kind(kind, schema, depth)));
        }
        if shapes.len() > MOST_ALTERNATIVES && matches!(self, Style::Spelt(_)) {
            shapes.splice(MOST_ALTERNATIVES.., ["...".into()]);
        }
        if shapes.is_empty() { "any value".into() } else { shapes.join(" or ") }
    }

    fn of_kind(self, kind: &str, schema: &Value, depth: usize) -> String {
        let inner = |schema: &Value| self.shape(schema, depth + 1);
        match (kind, &schema["properties"], &schema["additionalProperties"]) {
            _ if depth > DEEPEST => kind.into(),
            ("array", ..) => match schema["prefixItems"].as_array() {
                Some(items) => format!("[{}]", items.iter().map(inner).collect::<Vec<_>>().join(", ")),
                None => format!("array of {}", inner(&schema["items"])),
            },
            ("object", Value::Object(members), _) => {
                let member = |(name, member): (&String, &Value)| {
                    format!("{name:?}{}: {}", if is_required(schema, name) { "" } else { "?" }, inner(member))
                };
                format!("{{{}}}", members.iter().map(member).collect::<Vec<_>>().join(", "))
            }
            ("object", _, values @ Value::Object(_)) => {
                let keys = schema.get("propertyNames").map_or("string".into(), inner);
                format!("map from {keys} to {}", inner(values))
            }
            _ => kind.into(),
        }
    }
}

/// The name of the type that `schema` refers to.
pub(super) fn name_in(schema: &Value) -> Option<&str> {
    schema["$ref"].as_str()?.rsplit('/').next()
}

pub(super) fn list<'a>(schema: &'a Value, key: &str) -> impl Iterator<Item = &'a Value> + use<'a> {
    schema[key].as_array().into_iter().flatten()
}

pub(super) fn alternatives(schema: &Value) -> impl Iterator<Item = &Value> {
    list(schema, "oneOf").chain(list(schema, "anyOf"))
}

pub(super) fn is_required(schema: &Value, member: &str) -> bool {
    list(schema, "required").any(|required| required == member)
}
