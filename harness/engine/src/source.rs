//! TOML files that people write, and their mistakes, shown with line and column.

use std::io::Read;
use std::ops::Range;
use std::path::Path;

use annotate_snippets::{AnnotationKind, Level, Renderer, Snippet};
use serde::de::DeserializeOwned;
use serde_path_to_error::Segment;
use toml::de::{DeTable, DeValue};

const LARGEST_FILE: u64 = 4 << 20;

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
        let mut text = String::new();
        let read = std::fs::File::open(path).and_then(|file| file.take(LARGEST_FILE + 1).read_to_string(&mut text));
        match read {
            Ok(length) if length as u64 <= LARGEST_FILE => Ok(Source::new(path.display().to_string(), &text)),
            Ok(_) => Err(Diagnostic(format!("{} is past the limit of {} MiB", path.display(), LARGEST_FILE >> 20))),
            Err(error) => Err(Diagnostic(format!("cannot read {}: {error}", path.display()))),
        }
    }

    pub fn parse<T: DeserializeOwned>(&self) -> Result<T, Diagnostic> {
        toml::from_str(&self.text).map_err(|error| self.show(error.span(), &with_suggestion(error.message())))
    }

    /// Points at the value at `path`, or at as much of the path as the file has.
    pub fn mistake(&self, path: &[Key], message: &str) -> Diagnostic {
        let root = DeTable::parse(&self.text).ok().map(|table| DeValue::Table(table.into_inner()));
        let (mut value, mut span) = (root.as_ref(), None);
        for key in path {
            let found = value.and_then(|value| match key {
                Key::Name(name) => value.get(name.as_str()),
                Key::Index(index) => value.get(*index),
            });
            (value, span) = (found.map(|found| found.get_ref()), found.map(|found| found.span()).or(span));
        }
        self.show(span, message)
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
