//! Files that people write, and their mistakes, shown with line and column.

mod any_case;
mod spelling;
mod text;

use std::ops::Range;
use std::path::Path;

use annotate_snippets::{AnnotationKind, Level, Renderer, Snippet};
use schemars::JsonSchema;
use serde::de::DeserializeOwned;
use serde_json::Value;
use serde_path_to_error::Segment;
use toml::Spanned;
use toml::de::{DeTable, DeValue};

pub use self::any_case::AnyCase;
use self::spelling::Spelling;
pub use self::spelling::{meant, same_name};
pub use self::text::{read_file, read_text};

const LARGEST_FILE_MIB: u64 = 4;
/// Two bytes of TOML can make a table, which takes a kilobyte once it is parsed.
const MOST_TABLES: usize = 250_000;
const DEEPEST: usize = 80;

/// A whole message, ready to print.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{0}")]
pub struct Diagnostic(pub String);

/// One step of a path into a file.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Key {
    Name(String),
    Index(usize),
}

impl From<&str> for Key {
    fn from(name: &str) -> Key {
        Key::Name(name.into())
    }
}

#[derive(Clone, Debug)]
pub struct Source {
    /// What messages call the file.
    pub name: String,
    pub text: String,
}

impl Source {
    pub fn new(name: impl Into<String>, text: &str) -> Source {
        Source { name: name.into(), text: text.trim_start_matches('\u{feff}').into() }
    }

    pub fn read(path: &Path) -> Result<Source, Diagnostic> {
        let text = read_file(path, LARGEST_FILE_MIB)
            .map_err(|error| Diagnostic(format!("cannot read {}: {error}", path.display())))?;
        Ok(Source::new(path.display().to_string(), &text))
    }

    /// Reads TOML in which keys and fixed words may be in any letter case.
    pub fn parse<T: DeserializeOwned + JsonSchema>(&self) -> Result<T, Diagnostic> {
        self.parse_by(schemars::schema_for!(T).as_value())
    }

    /// As [`Source::parse`], with a schema that says more than `T` does.
    pub(crate) fn parse_by<T: DeserializeOwned>(&self, schema: &Value) -> Result<T, Diagnostic> {
        if self.text.bytes().filter(|byte| b"[{.".contains(byte)).count() > MOST_TABLES {
            let counted = format!("more than {MOST_TABLES} of `[`, `{{` and `.`");
            return Err(Diagnostic(format!("{} is past the limit on tables and lists: it has {counted}", self.name)));
        }
        let mut file = DeTable::parse(&self.text).map_err(|error| self.show_error(error))?;
        // The parser limits brackets and dotted keys apart, so that together they could still overflow a stack.
        if let Some(span) = file.get_ref().values().find_map(|value| below(value, DEEPEST)) {
            return Err(self.show(Some(span), &too_deep()));
        }
        Spelling(schema).respell(file.get_mut()).map_err(|(span, message)| self.show(Some(span), &message))?;
        T::deserialize(toml::de::Deserializer::from(file)).map_err(|error| self.show_error(error))
    }

    /// For our own files, of which every start reads hundreds.
    pub(crate) fn parse_exactly<T: DeserializeOwned>(&self) -> Result<T, Diagnostic> {
        toml::from_str(&self.text).map_err(|error| self.show_error(error))
    }

    /// Points at the value at `path`, or at as much of the path as the file has.
    pub fn mistake(&self, path: &[Key], message: &str) -> Diagnostic {
        let root = DeTable::parse(&self.text).ok().map(|table| DeValue::Table(table.into_inner()));
        let (mut value, mut span) = (root.as_ref(), None);
        for key in path {
            let found = value.and_then(|value| match key {
                Key::Name(name) => value.get(name.as_str()).or_else(|| {
                    value.as_table()?.iter().find(|(key, _)| same_name(key.get_ref(), name)).map(|(_, found)| found)
                }),
                Key::Index(index) => value.get(*index),
            });
            (value, span) = (found.map(|found| found.get_ref()), found.map(|found| found.span()).or(span));
        }
        self.show(span, message)
    }

    fn show_error(&self, error: toml::de::Error) -> Diagnostic {
        match error.message() {
            message if message.contains("recursion") => self.show(error.span(), &too_deep()),
            message => self.show(error.span(), &with_suggestion(message)),
        }
    }

    fn show(&self, span: Option<Range<usize>>, message: &str) -> Diagnostic {
        let snippet = Snippet::source(&self.text).path(&self.name);
        let report = Level::ERROR
            .no_name()
            .primary_title(message)
            .element(snippet.annotation(AnnotationKind::Primary.span(span.unwrap_or_default())));
        Diagnostic(Renderer::plain().render(&[report]))
    }
}

/// The place of something that lies more than `levels` tables and lists inside `value`.
fn below(value: &Spanned<DeValue>, levels: usize) -> Option<Range<usize>> {
    match value.get_ref() {
        DeValue::Table(_) | DeValue::Array(_) if levels == 0 => Some(value.span()),
        DeValue::Table(table) => table.values().find_map(|member| below(member, levels - 1)),
        DeValue::Array(items) => items.iter().find_map(|item| below(item, levels - 1)),
        _ => None,
    }
}

fn too_deep() -> String {
    format!("this is nested too deeply: the limit is {DEEPEST} levels")
}

pub(crate) fn path_of(path: &serde_path_to_error::Path) -> Vec<Key> {
    let keys = path.iter().filter_map(|segment| match segment {
        Segment::Seq { index } => Some(Key::Index(*index)),
        Segment::Map { key } | Segment::Enum { variant: key } => Some(Key::Name(key.clone())),
        Segment::Unknown => None,
    });
    keys.collect()
}

/// Says that `name` is no known `what`, and which known one is nearest.
pub fn unknown(what: &str, name: &str, known: impl IntoIterator<Item = impl AsRef<str>>) -> String {
    match nearest(name, known) {
        Some(nearest) => format!("unknown {what} `{name}`; the nearest is `{nearest}`"),
        None => format!("unknown {what} `{name}`"),
    }
}

fn nearest(name: &str, known: impl IntoIterator<Item = impl AsRef<str>>) -> Option<String> {
    let name: String = name.to_lowercase().chars().take(100).collect();
    let likeness = |known: &str| strsim::jaro_winkler(&name, &known.to_lowercase());
    let scored = known.into_iter().map(|known| (likeness(known.as_ref()), known));
    scored.min_by(|a, b| b.0.total_cmp(&a.0)).map(|(_, known)| known.as_ref().into())
}

/// Adds the nearest name to serde's "unknown field `x`, expected one of `a`, `b`".
pub(crate) fn with_suggestion(message: &str) -> String {
    let mut names = message.split('`').skip(1).step_by(2);
    match names.next().filter(|_| message.starts_with("unknown ")).and_then(|name| nearest(name, names)) {
        Some(nearest) => format!("{message}; the nearest is `{nearest}`"),
        None => message.into(),
    }
}
