//! Names of nodes.

use std::borrow::Cow;
use std::fmt;
use std::str::FromStr;

use schemars::{JsonSchema, Schema, SchemaGenerator, json_schema};
use serde::{Deserialize, Deserializer, Serialize, Serializer, de};
use tinystr::TinyAsciiStr;

/// A server or client of a run, such as `ns`, `a0` or `c1`.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct NodeName(TinyAsciiStr<8>);

impl NodeName {
    /// Owns the timers of the workload. No fault touches it.
    pub const HARNESS: NodeName = NodeName::fixed("harness");

    /// For names in code. Panics unless `name` is at most 8 ASCII characters; use `parse` for input.
    pub const fn fixed(name: &str) -> NodeName {
        match TinyAsciiStr::try_from_str(name) {
            Ok(name) => NodeName(name),
            Err(_) => panic!("a node name has at most 8 ASCII characters"),
        }
    }

    pub fn as_str(&self) -> &str {
        self.0.as_str()
    }

    /// The name without its number: `a` for `a0`.
    pub fn family(&self) -> &str {
        self.as_str().trim_end_matches(|c: char| c.is_ascii_digit())
    }

    /// Whether a fault that names `self` applies to `node`: `a0` selects itself, and `a` all of `a0`, `a1` and so on.
    pub fn selects(self, node: NodeName) -> bool {
        self == node || self.as_str() == node.family()
    }
}

impl FromStr for NodeName {
    type Err = String;
    fn from_str(text: &str) -> Result<NodeName, String> {
        let plain = !text.is_empty() && text.bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b'-');
        match TinyAsciiStr::try_from_str(text) {
            Ok(name) if plain => Ok(NodeName(name)),
            _ => Err(format!("{text:?} is not a node name: use 1 to 8 letters, digits or dashes")),
        }
    }
}

impl fmt::Display for NodeName {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.pad(self.as_str())
    }
}

impl fmt::Debug for NodeName {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

impl Serialize for NodeName {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_str(self.as_str())
    }
}

impl<'de> Deserialize<'de> for NodeName {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<NodeName, D::Error> {
        String::deserialize(deserializer)?.parse().map_err(de::Error::custom)
    }
}

impl JsonSchema for NodeName {
    fn schema_name() -> Cow<'static, str> {
        "NodeName".into()
    }

    fn json_schema(_: &mut SchemaGenerator) -> Schema {
        json_schema!({"type": "string", "pattern": "^[A-Za-z0-9-]{1,8}$", "description": "The name of a node, such as `c1`."})
    }
}
