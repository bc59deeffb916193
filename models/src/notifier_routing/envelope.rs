//! Reads a payload as the rules do.

use std::fmt;

use serde::de::{MapAccess, Visitor};
use serde::{Deserialize, Deserializer};
use serde_json::Value;

use super::adapter::{Kind, Route, Signal};

const KINDS: [(&str, Kind); 3] = [("ATOM", Kind::Atom), ("JOURNAL", Kind::Journal), ("MAILBOX", Kind::Mailbox)];
const SIGNALS: [(&str, Signal); 3] =
    [("CHANGED", Signal::Changed), ("COMPLETED", Signal::Completed), ("DELETED", Signal::Deleted)];

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Envelope {
    pub route: Route,
    pub signal: Signal,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Reading {
    Sound(Envelope),
    /// Only NR-9 speaks of it: this is what the reference makes of it.
    Lenient(Option<Envelope>),
    /// With what is wrong.
    Malformed(&'static str),
}

impl Reading {
    pub fn of(payload: &[u8]) -> Reading {
        let text = payload.strip_prefix("\u{feff}".as_bytes()).unwrap_or(payload);
        let mut parser = serde_json::Deserializer::from_slice(text);
        let Ok(Members(members)) = Members::deserialize(&mut parser) else {
            return Reading::Malformed(match serde_json::from_slice(text) {
                Ok(Value::Null) => "JSON null",
                Ok(_) => "JSON that is no object",
                Err(_) => "text that is no JSON",
            });
        };
        if parser.end().is_err() {
            return Reading::Lenient(None);
        }
        let last = |name| members.iter().rfind(|member| member.0 == name).map(|member| &member.1);
        let given = |name| last(name).filter(|value| !value.is_null());
        let (Some(key), Some(kind), Some(signal)) = (given("key"), given("primitiveType"), given("eventType")) else {
            return Reading::Malformed("an absent or null member");
        };
        let (Some((kind, plain_kind)), Some((signal, plain_signal))) = (named(kind, KINDS), named(signal, SIGNALS))
        else {
            return Reading::Malformed("an unknown name");
        };
        let plain = plain_kind && plain_signal && key.is_string() && members.len() == 3 && text.len() == payload.len();
        let key = match key {
            Value::String(key) => key.into(),
            Value::Number(_) | Value::Bool(_) => key.to_string().into(),
            _ => return Reading::Malformed("a key that is no text"),
        };
        let envelope = Envelope { route: Route { kind, key }, signal };
        match plain && (signal != Signal::Completed || kind == Kind::Journal) {
            true => Reading::Sound(envelope),
            false => Reading::Lenient(Some(envelope)),
        }
    }

    pub fn envelope(&self) -> Option<&Envelope> {
        match self {
            Reading::Sound(envelope) | Reading::Lenient(Some(envelope)) => Some(envelope),
            _ => None,
        }
    }
}

/// What `value` stands for, and whether it is that name exactly.
fn named<T: Copy>(value: &Value, names: [(&str, T); 3]) -> Option<(T, bool)> {
    let text = value.as_str().map_or_else(|| value.to_string(), |text| text.trim().into());
    let place = names.iter().position(|(name, _)| *name == text).or_else(|| text.parse().ok())?;
    names.get(place).map(|(name, meaning)| (*meaning, value == name))
}

impl Envelope {
    /// The bytes of NR-2.
    pub fn canonical(&self) -> String {
        let escape = |letter: char| match letter {
            '\0'..='\x1f' if !"\x08\t\n\x0c\r".contains(letter) => format!("\\u{:04X}", letter as u32),
            '"' | '\\' | '\t' | '\n' | '\r' => letter.escape_default().collect(),
            '\x08' => "\\b".into(),
            '\x0c' => "\\f".into(),
            _ => letter.to_string(),
        };
        let key: String = self.route.key.chars().map(escape).collect();
        let (kind, signal) = (KINDS[self.route.kind as usize].0, SIGNALS[self.signal as usize].0);
        format!(r#"{{"key":"{key}","primitiveType":"{kind}","eventType":"{signal}"}}"#)
    }
}

/// An object's members, with any repeats.
struct Members(Vec<(String, Value)>);

impl<'de> Deserialize<'de> for Members {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Members, D::Error> {
        deserializer.deserialize_map(Members(vec![]))
    }
}

impl<'de> Visitor<'de> for Members {
    type Value = Members;

    fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str("an object")
    }

    fn visit_map<A: MapAccess<'de>>(mut self, mut map: A) -> Result<Members, A::Error> {
        while let Some(member) = map.next_entry()? {
            self.0.push(member);
        }
        Ok(self)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn atom(key: &str) -> Envelope {
        Envelope { route: Route { kind: Kind::Atom, key: key.into() }, signal: Signal::Changed }
    }

    #[test]
    fn canonical_bytes_escape_only_what_json_must() {
        let envelope = atom("\"\\\n\x1f/\x7fé😀");
        let expected = "{\"key\":\"\\\"\\\\\\n\\u001F/\x7fé😀\",\"primitiveType\":\"ATOM\",\"eventType\":\"CHANGED\"}";
        assert_eq!(envelope.canonical(), expected);
        assert_eq!(Reading::of(expected.as_bytes()), Reading::Sound(envelope));
    }

    #[test]
    fn tells_sound_from_lenient_and_malformed() {
        let lenient = |key| Reading::Lenient(Some(atom(key)));
        for (payload, reading) in [
            (r#" { "eventType":"CHANGED", "key":"a", "primitiveType":"ATOM" } "#, Reading::Sound(atom("a"))),
            (r#"{"key":"b","key":"a","primitiveType":"ATOM","eventType":"CHANGED"}"#, lenient("a")),
            (r#"{"key":7,"primitiveType":0,"eventType":" CHANGED"}"#, lenient("7")),
            (r#"{"key":"a","primitiveType":"ATOM","eventType":"CHANGED"}x"#, Reading::Lenient(None)),
            (r#"{"key":"a","primitiveType":"atom","eventType":"CHANGED"}"#, Reading::Malformed("an unknown name")),
            (r#"{"key":"a","primitiveType":3,"eventType":"CHANGED"}"#, Reading::Malformed("an unknown name")),
            (r#"{"key":"a","primitiveType":"ATOM"}"#, Reading::Malformed("an absent or null member")),
            (r#"{"key":"a""#, Reading::Malformed("text that is no JSON")),
            ("null", Reading::Malformed("JSON null")),
        ] {
            assert_eq!(Reading::of(payload.as_bytes()), reading, "{payload}");
        }
    }
}
