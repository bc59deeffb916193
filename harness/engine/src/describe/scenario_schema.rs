//! The JSON Schema of scenario files.

use std::collections::{BTreeMap, BTreeSet};

use lockstride_models::{Fault, Links, NodeName, Requests, Time};
use schemars::generate::SchemaSettings;
use schemars::transform::transform_subschemas;
use schemars::{JsonSchema, Schema, SchemaGenerator};
use serde_json::{Map, Value, json};

use super::Vocabulary;
use super::shape::{alternatives, list, name_in};
use crate::scenario::File;
use crate::{Suite, Trigger};

/// For editors, so in the draft that they all read. It knows names and types; limits are checked when a file is run.
pub fn scenario_schema(suites: &[&dyn Suite]) -> Value {
    let mut generator = SchemaSettings::draft07().into_generator();
    let mut root = File::json_schema(&mut generator).to_value();
    root["properties"]["suite"]["enum"] = suites.iter().map(|suite| suite.name()).collect();
    root["properties"]["duration"] = described(open(generator.subschema_for::<Time>()), "When all faults heal.");
    root["properties"]["step"]["items"] = step(&mut generator);
    root["allOf"] = suites.iter().map(|suite| for_suite(*suite, &mut generator)).collect();

    let mut definitions = generator.take_definitions(true);
    definitions.values_mut().filter_map(|schema| schema.try_into().ok()).for_each(open_members);
    definitions.insert("Choice".into(), choice());
    root["definitions"] = definitions.into();
    root["$schema"] = json!(generator.settings().meta_schema);
    root["title"] = "Lockstride scenario".into();
    root
}

fn choice() -> Value {
    let table = |members: Value| {
        let keys: Vec<_> = members.as_object().into_iter().flat_map(Map::keys).collect();
        json!({"type": "object", "required": keys, "properties": members, "additionalProperties": false})
    };
    json!({"description": "A value that is left to the seed.", "anyOf": [
        table(json!({"between": {"type": "array", "items": {"type": ["integer", "string"]}, "minItems": 2, "maxItems": 2}})),
        table(json!({"one-of": {"type": "array", "minItems": 1}})),
        table(json!({"virtual": true, "real": true})),
    ]})
}

/// The value, or a choice in its place.
fn open(schema: impl Into<Value>) -> Value {
    let mut schema = schema.into();
    let about = schema.as_object_mut().and_then(|members| members.remove("description"));
    let mut open = json!({"anyOf": [schema, {"$ref": "#/definitions/Choice"}]});
    about.into_iter().for_each(|about| open["description"] = about);
    open
}

/// Allows a choice for every member and item, at any depth.
fn open_members(schema: &mut Schema) {
    transform_subschemas(&mut open_members, schema);
    for (key, inner) in schema.as_object_mut().into_iter().flatten() {
        match (key.as_str(), inner) {
            ("properties", Value::Object(members)) => {
                members.values_mut().for_each(|member| *member = open(member.take()))
            }
            ("items", Value::Array(items)) => items.iter_mut().for_each(|item| *item = open(item.take())),
            ("items" | "additionalProperties", inner @ Value::Object(_)) => *inner = open(inner.take()),
            _ => {}
        }
    }
}

fn described(mut schema: Value, about: &str) -> Value {
    schema["description"] = about.into();
    schema
}

/// What the steps of all suites share.
fn step(generator: &mut SchemaGenerator) -> Value {
    let faults = Fault::KINDS.map(|kind| when_doing(kind, vec![fault_keys(kind, generator)]));
    json!({"type": "object", "allOf": faults, "anyOf": [{"required": ["do"]}, {"required": ["one-of"]}, {"required": ["virtual"]}], "properties": {
        "do": described(open(json!({"type": "string"})), "An operation of the suite, or a fault."),
        "at": described(open(generator.subschema_for::<Time>()), "When it happens; at the start by default."),
        "on": open(generator.subschema_for::<Trigger>()),
        "repeat": described(open(json!({"type": "integer", "minimum": 0})), "How many steps to draw from this one."),
    }})
}

/// A step that does `action` has the keys of one of these tables.
fn when_doing(action: &str, mut tables: Vec<Value>) -> Value {
    for table in &mut tables {
        <&mut Schema>::try_from(&mut *table).into_iter().for_each(open_members);
        ["do", "at", "on", "repeat"].into_iter().for_each(|key| table["properties"][key] = true.into());
    }
    json!({"if": {"required": ["do"], "properties": {"do": {"const": action}}}, "then": any_of(tables)})
}

fn any_of(mut schemas: Vec<Value>) -> Value {
    if schemas.len() == 1 { schemas.remove(0) } else { json!({"anyOf": schemas}) }
}

fn fault_keys(kind: &str, generator: &mut SchemaGenerator) -> Value {
    let mut table = match kind {
        "crash" | "restart" | "pause" | "promote" | "stale-route" => json!({"additionalProperties": false}),
        "error" | "lose-request" | "lose-answer" | "delay-answer" => Requests::json_schema(generator).into(),
        _ => Links::json_schema(generator).into(),
    };
    let own = match kind {
        "delay" | "join" | "reorder" | "delay-answer" => Some(("by", generator.subschema_for::<Time>())),
        "lose" | "duplicate" => Some(("percent", generator.subschema_for::<u8>())),
        "crash" | "restart" | "pause" | "promote" => Some(("node", generator.subschema_for::<NodeName>())),
        "error" => Some(("code", generator.subschema_for::<i32>())),
        _ => None,
    };
    if let Some((key, schema)) = own {
        (table["properties"][key], table["required"]) = (schema.into(), json!([key]));
    }
    match kind {
        "reset" => {}
        "promote" => table["properties"]["lose-tail"] = generator.subschema_for::<bool>().into(),
        _ => table["properties"]["for"] = generator.subschema_for::<Time>().into(),
    }
    table
}

fn for_suite(suite: &dyn Suite, generator: &mut SchemaGenerator) -> Value {
    let rules: Vec<_> = suite.rules().iter().map(|rule| rule.id).collect();
    let roles: BTreeSet<_> = suite.rules().iter().map(|rule| rule.role).collect();
    let mut keys = json!({"rules": {"items": {"enum": rules}}, "role": {"enum": roles}});
    let worlds = suite.vocabularies();
    if !worlds.is_empty() {
        keys["topology"] = open(any_of(worlds.iter().map(|world| (world.topology)(generator).into()).collect()));
        keys["step"] = json!({"items": suite_step(&worlds, generator)});
    }
    json!({"if": {"required": ["suite"], "properties": {"suite": {"const": suite.name()}}}, "then": {"properties": keys}})
}

fn suite_step(worlds: &[Vocabulary], generator: &mut SchemaGenerator) -> Value {
    let mut ops: BTreeMap<String, Vec<Value>> = BTreeMap::new();
    let (mut requests, mut events) = (BTreeSet::new(), BTreeSet::new());
    for world in worlds {
        for (name, table) in operations(&(world.op)(generator).into(), generator.definitions()) {
            ops.entry(name).or_default().push(table);
        }
        requests.extend(world.requests.iter().map(ToString::to_string));
        events.extend(world.notes.iter().map(ToString::to_string));
    }
    events.extend(requests.iter().flat_map(|request| [request.clone(), format!("{request}-answer")]));
    let actions: Vec<_> = ops.keys().map(String::as_str).chain(Fault::KINDS).collect();
    let keys = json!({
        "do": open(json!({"enum": actions})),
        "on": {"properties": {"event": open(json!({"enum": events}))}},
    });
    let request = json!({
        "if": {"required": ["do"], "properties": {"do": {"enum": Fault::KINDS}}},
        "then": {"properties": {"request": open(json!({"enum": requests}))}},
    });
    let steps = ops.into_iter().map(|(name, tables)| when_doing(&name, tables));
    json!({"properties": keys, "allOf": steps.chain([request]).collect::<Vec<_>>()})
}

/// Each variant of an enum of operations, with the table of its fields.
fn operations(op: &Value, definitions: &Map<String, Value>) -> Vec<(String, Value)> {
    let resolved = |schema: &Value| name_in(schema).map_or(schema, |name| &definitions[name]).clone();
    let op = resolved(op);
    if alternatives(&op).next().is_some() {
        return alternatives(&op).flat_map(|variant| operations(variant, definitions)).collect();
    }
    let variant = |name: &str| {
        let mut table = resolved(&op["properties"][name]);
        op.get("description").into_iter().for_each(|about| table["description"] = about.clone());
        (name.into(), table)
    };
    list(&op, "required").filter_map(Value::as_str).map(variant).collect()
}
