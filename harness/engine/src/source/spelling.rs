//! Gives the keys and fixed words of a file the spelling that its schema has for them.
//!
//! What the schema leaves to the user, such as a topic or a variable's name, stays as it is written.

use std::ops::Range;

use serde_json::Value;
use toml::Spanned;
use toml::de::{DeTable, DeValue};

/// The keys of each form of choice in a scenario file.
const CHOICES: [&[&str]; 3] = [&["between"], &["one-of"], &["virtual", "real"]];

/// Whether two names differ at most in letter case, `-` and `_`, as `one-way`, `ONE_WAY` and `oneWay` do.
pub fn same_name(one: &str, other: &str) -> bool {
    let letters = |name| str::bytes(name).filter(|byte| !b"-_".contains(byte)).map(|byte| byte.to_ascii_lowercase());
    letters(one).eq(letters(other))
}

/// The one of `known` that `name` is or, failing that, stands for.
pub fn meant<'a>(name: &str, mut known: impl Iterator<Item = &'a str> + Clone) -> Option<&'a str> {
    known.clone().find(|known| *known == name).or_else(|| known.find(|known| same_name(known, name)))
}

/// Where a table has one key for the second time, and a message.
type Twice = (Range<usize>, String);

/// A whole JSON Schema.
#[derive(Clone, Copy)]
pub(super) struct Spelling<'s>(pub &'s Value);

impl<'s> Spelling<'s> {
    pub fn respell(self, file: &mut DeTable) -> Result<(), Twice> {
        self.table(file, &[self.0])
    }

    fn value(self, value: &mut DeValue, schemas: &[&'s Value]) -> Result<(), Twice> {
        match value {
            DeValue::Table(table) => return self.table(table, schemas),
            DeValue::Array(items) => {
                let schemas: Vec<_> = self.parts(schemas, None).iter().filter_map(|part| part.get("items")).collect();
                return items.iter_mut().try_for_each(|item| self.value(item.get_mut(), &schemas));
            }
            DeValue::String(text) => {
                let parts = self.parts(schemas, None);
                if let Some(word) = meant(text, words(&parts).into_iter()) {
                    *text = word.to_owned().into();
                } else if parts.iter().any(|part| part["$ref"].as_str().is_some_and(|to| to.ends_with("/NodeName"))) {
                    *text = text.to_ascii_lowercase().into();
                }
            }
            // Our files hold instants as text, but TOML invites leaving out the quotes.
            DeValue::Datetime(instant) => *value = DeValue::String(instant.to_string().into()),
            _ => {}
        }
        Ok(())
    }

    fn table(self, table: &mut DeTable, schemas: &[&'s Value]) -> Result<(), Twice> {
        let choice = self.choice_in(table);
        let parts = self.parts(schemas, Some(table));
        let mut names =
            words(&self.parts(&Vec::from_iter(parts.iter().filter_map(|part| part.get("propertyNames"))), None));
        names.extend(
            parts.iter().filter_map(|part| part["properties"].as_object()).flatten().map(|(name, _)| name.as_str()),
        );
        names.extend(choice);
        for (key, mut value) in std::mem::take(table) {
            let name = meant(key.get_ref(), names.iter().copied()).unwrap_or(key.get_ref()).to_owned();
            match value.get_mut() {
                // Each alternative stands where the choice does.
                DeValue::Array(items) if choice == [name.as_str()] => {
                    items.iter_mut().try_for_each(|item| self.value(item.get_mut(), schemas))?
                }
                alternative if choice.contains(&name.as_str()) => self.value(alternative, schemas)?,
                member => {
                    let schema_of =
                        |part: &&'s Value| part["properties"].get(&name).or(part.get("additionalProperties"));
                    self.value(member, &Vec::from_iter(parts.iter().filter_map(schema_of)))?
                }
            }
            if table.insert(Spanned::new(key.span(), name.clone().into()), value).is_some() {
                return Err((key.span(), format!("`{name}` is here in two spellings; use one")));
            }
        }
        Ok(())
    }

    /// The keys of the choice that `table` is, if it is one. A step that is a choice may have `repeat` beside them.
    fn choice_in(self, table: &DeTable) -> &'static [&'static str] {
        let has = |name: &str| table.keys().any(|key| same_name(key.get_ref(), name));
        let is =
            |keys: &&[&str]| keys.iter().all(|key| has(key)) && table.len() == keys.len() + usize::from(has("repeat"));
        CHOICES.into_iter().find(is).filter(|_| self.0["definitions"].get("Choice").is_some()).unwrap_or_default()
    }

    /// `schemas` and all that they refer to or are made of, with the conditional parts that apply to `table`.
    fn parts(self, schemas: &[&'s Value], table: Option<&DeTable>) -> Vec<&'s Value> {
        let (mut parts, mut next) = (schemas.to_vec(), 0);
        while let Some(&part) = parts.get(next) {
            let target = part["$ref"].as_str().filter(|to| !to.ends_with("/Choice"));
            let target = target.and_then(|to| self.0.pointer(to.strip_prefix('#')?));
            // A type may hold itself.
            parts.extend(target.filter(|target| !parts.iter().any(|seen| std::ptr::eq(*seen, *target))));
            parts.extend(["allOf", "anyOf", "oneOf"].iter().filter_map(|key| part[key].as_array()).flatten());
            if part.get("if").zip(table).is_some_and(|(condition, table)| may_hold(condition, table)) {
                parts.extend([&part["if"], &part["then"]]);
            }
            next += 1;
        }
        parts
    }
}

fn words<'s>(parts: &[&'s Value]) -> Vec<&'s str> {
    let listed = |part: &&'s Value| part["enum"].as_array().into_iter().flatten().chain(part.get("const"));
    parts.iter().flat_map(listed).filter_map(Value::as_str).collect()
}

/// Our conditions say which word a key has, such as which `do`. A key that is absent rules nothing out.
fn may_hold(condition: &Value, table: &DeTable) -> bool {
    condition["properties"].as_object().into_iter().flatten().all(|(name, wanted)| {
        let found = table.iter().find(|(key, _)| same_name(key.get_ref(), name));
        found.is_none_or(|(_, value)| may_be(value.get_ref(), &words(&[wanted])))
    })
}

/// Looks into choices too.
fn may_be(value: &DeValue, words: &[&str]) -> bool {
    match value {
        DeValue::String(text) => words.iter().any(|word| same_name(word, text)),
        DeValue::Array(items) => items.iter().any(|item| may_be(item.get_ref(), words)),
        DeValue::Table(table) => table.values().any(|member| may_be(member.get_ref(), words)),
        _ => false,
    }
}
