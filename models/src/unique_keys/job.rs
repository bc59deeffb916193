//! A job as its producer describes it.

use std::fmt;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use smol_str::SmolStr;

use super::Moment;
use crate::Time;

pub const DEFAULT_QUEUE: &str = "default";
/// The only kind that an adapter of upstream's profile inserts.
pub const ECHO_KIND: &str = "conformance_echo";

/// Literal member names, outermost first.
pub type Path = Vec<SmolStr>;

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize, JsonSchema)]
#[serde(default, rename_all = "kebab-case", deny_unknown_fields)]
pub struct Job {
    /// [`ECHO_KIND`] if absent.
    #[serde(skip_serializing_if = "is_default")]
    pub kind: Option<SmolStr>,
    /// JSON text. If absent, the client encodes `{"behavior":"","duration_ms":0,"message":MESSAGE}` by itself.
    #[serde(skip_serializing_if = "is_default")]
    pub args: Option<String>,
    #[serde(skip_serializing_if = "is_default")]
    pub message: SmolStr,
    /// The members that `by_args` looks at; all if there are none.
    #[serde(skip_serializing_if = "is_default")]
    pub paths: Vec<Path>,
    #[serde(skip_serializing_if = "is_default")]
    pub types: Vec<TypeStyle>,
    #[serde(skip_serializing_if = "is_default")]
    pub queue: Option<SmolStr>,
    #[serde(skip_serializing_if = "is_default")]
    pub scheduled_at: Option<Moment>,
    #[serde(skip_serializing_if = "is_default")]
    pub pending: bool,
    #[serde(skip_serializing_if = "is_default")]
    pub priority: Option<u8>,
    #[serde(skip_serializing_if = "is_default")]
    pub max_attempts: Option<u16>,
    #[serde(skip_serializing_if = "is_default")]
    pub tags: Vec<SmolStr>,
    #[serde(skip_serializing_if = "is_default")]
    pub by_args: bool,
    /// Zero is off.
    #[serde(skip_serializing_if = "is_default")]
    pub by_period: Time,
    #[serde(skip_serializing_if = "is_default")]
    pub by_queue: bool,
    /// Names, since an unknown one must be refused.
    #[serde(skip_serializing_if = "is_default")]
    pub by_state: Option<Vec<SmolStr>>,
    #[serde(skip_serializing_if = "is_default")]
    pub exclude_kind: bool,
}

fn is_default<T: Default + PartialEq>(value: &T) -> bool {
    *value == T::default()
}

/// Where selected paths come from types, one way in which users write those. None of them may change the key.
///
/// With none, each nested object has a struct type of its own, held by value.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum TypeStyle {
    /// Nested objects with the same selected members have one type, as `From, To Address` do.
    Shared,
    /// Nested structs are held by pointer.
    Pointers,
    /// The selected fields of each struct come from a struct that it embeds.
    Embedded,
    /// Tags carry options, such as `omitempty`.
    TagOptions,
}

impl Job {
    pub fn kind(&self) -> &str {
        self.kind.as_deref().unwrap_or(ECHO_KIND)
    }

    pub fn queue(&self) -> &str {
        self.queue.as_deref().unwrap_or(DEFAULT_QUEUE)
    }

    pub fn has_period(&self) -> bool {
        self.by_period != Time::ZERO
    }

    /// Whether any of the five unique options is given.
    pub fn has_options(&self) -> bool {
        self.by_args || self.has_period() || self.by_queue || self.by_state.is_some() || self.exclude_kind
    }
}

impl fmt::Display for Job {
    /// The members that are set. The args stand as they are, with no second layer of escapes.
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let members = serde_json::to_value(Job { args: None, ..self.clone() }).unwrap_or_default();
        let members = members.as_object().into_iter().flatten().map(|(name, value)| match value.as_bool() {
            Some(_) => name.clone(),
            None => format!("{name}={value}"),
        });
        let words: Vec<_> = self.args.iter().map(|args| format!("args={args}")).chain(members).collect();
        write!(f, "({})", words.join(" "))
    }
}
