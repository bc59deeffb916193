//! A type's schema as one line for people.

use schemars::{JsonSchema, SchemaGenerator};
use serde_json::{Map, Value};

/// Objects that lie deeper are only called `object`.
const DEEPEST: usize = 2;
/// Longer lists of alternatives are cut short.
const MOST_ALTERNATIVES: usize = 8;

/// Such as `{"protocol": integer, "lacks"?: object}`.
pub fn shape_of<T: JsonSchema>() -> String {
    let mut generator = SchemaGenerator::default();
    let schema = T::json_schema(&mut generator);
    shape(schema.as_value(), generator.definitions(), 0)
}

fn shape(schema: &Value, definitions: &Map<String, Value>, depth: usize) -> String {
    let inner = |schema: &Value, depth| shape(schema, definitions, depth);
    let list = |key: &str| schema[key].as_array().into_iter().flatten();
    if let Some(named) = schema["$ref"].as_str().and_then(|path| definitions.get(path.rsplit('/').next()?)) {
        return inner(named, depth);
    }
    let mut alternatives: Vec<_> = list("enum").chain(schema.get("const")).map(Value::to_string).collect();
    alternatives.extend(list("oneOf").chain(list("anyOf")).map(|alternative| inner(alternative, depth)));
    if alternatives.is_empty() {
        let kinds = list("type").chain([&schema["type"]]).filter_map(Value::as_str);
        alternatives.extend(kinds.map(|kind| match (kind, schema["properties"].as_object()) {
            ("array", _) if depth <= DEEPEST => format!("[{}]", inner(&schema["items"], depth + 1)),
            ("object", Some(members)) if depth <= DEEPEST && !is_map(schema) => {
                let member = |(name, member): (&String, &Value)| {
                    let optional = if list("required").any(|required| required == name) { "" } else { "?" };
                    format!("{name:?}{optional}: {}", inner(member, depth + 1))
                };
                let members = members.iter().map(member);
                format!("{{{}}}", members.collect::<Vec<_>>().join(", "))
            }
            _ => kind.into(),
        }));
    }
    if alternatives.len() > MOST_ALTERNATIVES {
        alternatives.splice(MOST_ALTERNATIVES.., ["...".into()]);
    }
    if alternatives.is_empty() { "any".into() } else { alternatives.join(" | ") }
}

/// A map whose keys are an enum lists them all as members, each with the same schema.
fn is_map(schema: &Value) -> bool {
    let members = schema["properties"].as_object().map_or(0, Map::len);
    members > MOST_ALTERNATIVES && schema["additionalProperties"] == false && schema.get("required").is_none()
}
